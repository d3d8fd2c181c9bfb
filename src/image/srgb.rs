//! The sRGB transfer function, within 2^-14: a sixtieth of an 8-bit step.

use crate::ir::maths::polynomial;
use crate::ir::{Expr, Type};

/// s^0.8, for the square roots of the curved part's bases. It is a little above 1 at 1.
const FOUR_FIFTHS_POWER: [f64; 6] =
    [0.03589723, 1.3350191, -0.79767555, 0.7521784, -0.4317052, 0.10629678];
/// The curved part of the inverse, in the fourth root of its argument.
const ENCODING: [f64; 5] = [-0.06461154, 0.19613588, 1.1226816, -0.33550155, 0.08132997];
const SLOPE: f64 = 12.92;

/// From an 8-bit number to linear light. This is quicker than gathering from a table.
pub fn decode(value: Expr<'_>) -> Expr<'_> {
    let value = value.signed_to_float(Type::F32);
    let base = value.mul_add(1.0 / 255.0 / 1.055, 0.055 / 1.055);
    let curved = (base * base * polynomial(base.sqrt(), &FOUR_FIFTHS_POWER)).min(1.0);
    value.le(0.04045 * 255.0).select(value * (1.0 / 255.0 / SLOPE), curved)
}

/// From linear light to a number that is yet to be clamped to [0, 1]. It has no `mul_add`, so that
/// a constant colour folds.
pub fn encode(x: Expr<'_>) -> Expr<'_> {
    let root = x.min(1.0).sqrt().sqrt();
    let curved =
        ENCODING[..4].iter().rev().fold(x.like(ENCODING[4]), |sum, &term| sum * root + term);
    x.gt(0.0031308).select(curved, x * SLOPE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::evaluate::float;
    use crate::ir::interpret::apply;

    #[test]
    fn every_byte_decodes_closely_and_comes_back() {
        let bytes: Vec<_> = (0..256).map(|byte| vec![byte]).collect();
        let results = apply(&[Type::I32], &bytes, |v| vec![decode(v[0]), encode(decode(v[0]))]);
        for (byte, got) in results.iter().enumerate() {
            let x = byte as f64 / 255.0;
            let exact = if x <= 0.04045 { x / 12.92 } else { ((x + 0.055) / 1.055).powf(2.4) };
            assert!((float(Type::F32, got[0]) - exact).abs() <= exact / 65_536.0, "{byte}");
            assert!((float(Type::F32, got[1]) - x).abs() <= 1.0 / 16_384.0, "{byte}");
        }
        assert_eq!(float(Type::F32, results[255][0]), 1.0);
    }
}
