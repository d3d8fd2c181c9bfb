//! Compares the library with `f64` arithmetic, on special values and seeded random ones.

use std::f32::consts::{FRAC_PI_2, PI};

use half::f16;

use super::*;
use crate::ir::Type::{self, F32, F64, I16, I32};
use crate::ir::evaluate::{float, float_bits};
use crate::ir::interpret::{apply, apply_unfused};

type Function = for<'b> fn(Expr<'b>) -> Expr<'b>;

const SPECIAL: [f32; 12] = [
    0.0,
    1e-45,
    1e-40,
    f32::MIN_POSITIVE,
    0.5,
    1.0,
    2.0,
    89.0,
    1e30,
    f32::MAX,
    f32::INFINITY,
    f32::NAN,
];

fn special() -> impl Iterator<Item = f32> + Clone {
    SPECIAL.into_iter().flat_map(|x| [x, -x])
}

fn between(low: f32, high: f32) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..1000).map(|_| low + (high - low) * rng.f32()).collect()
}

/// The special values, any bit patterns, and many in a range.
fn anything_and(low: f32, high: f32) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(2);
    let patterns = (0..400).map(|_| f32::from_bits(rng.u32(..)));
    special().chain(patterns).chain(between(low, high)).collect()
}

/// Each input with its result, first with FMA and then without.
fn results(function: Function, inputs: &[f32]) -> Vec<(f32, f32)> {
    let rows: Vec<_> = inputs.iter().map(|x| vec![x.to_bits().into()]).collect();
    let fused = apply(&[F32], &rows, |x| vec![function(x[0])]);
    let unfused = apply_unfused(&[F32], &rows, |x| vec![function(x[0])]);
    let outputs = fused.iter().chain(&unfused).map(|row| f32::from_bits(row[0] as u32));
    inputs.iter().copied().cycle().zip(outputs).collect()
}

fn is_near(got: f32, exact: f64, ulps: f64, absolute: f64) -> bool {
    let ulp = 2f64.powf(exact.abs().log2().floor().max(-126.0) - 23.0);
    match (exact as f32).is_finite() {
        true => (f64::from(got) - exact).abs() <= (ulps * ulp).max(absolute),
        false => got == exact as f32 || got.is_nan() && exact.is_nan(),
    }
}

#[track_caller]
fn check(function: Function, exact: fn(f64) -> f64, inputs: &[f32], ulps: f64, absolute: f64) {
    for (x, got) in results(function, inputs) {
        let exact = exact(x.into());
        assert!(is_near(got, exact, ulps, absolute), "{x:e} gave {got:e}, not {exact:e}");
    }
}

#[track_caller]
fn assert_same(ty: Type, got: u64, expected: f64, inputs: &[u64]) {
    let is_same = got == float_bits(ty, expected) || float(ty, got).is_nan() && expected.is_nan();
    assert!(is_same, "{inputs:x?} gave {:e}, not {expected:e}", float(ty, got));
}

#[test]
fn exponentials() {
    for range in [1.0, 160.0] {
        check(exp, f64::exp, &anything_and(-range, range), 3.0, 0.0);
        check(exp2, f64::exp2, &anything_and(-range, range), 3.0, 0.0);
    }
    let whole: Vec<f32> = (-149..=128).map(|n| n as f32).collect();
    check(exp2, f64::exp2, &whole, 0.0, 0.0);
    check(exp, f64::exp, &[0.0, f32::NEG_INFINITY], 0.0, 0.0);
}

#[test]
fn logarithms() {
    let mut outside = [anything_and(2.0, 8.0), between(0.1, 0.5)].concat();
    outside.retain(|x| !(0.5..2.0).contains(x));
    for (function, exact) in [(log as Function, f64::ln as fn(_) -> _), (log2, f64::log2)] {
        check(function, exact, &outside, 3.0, 0.0);
        check(function, exact, &between(0.5, 2.0), 0.0, 2f64.powi(-22));
        check(function, exact, &[1.0], 0.0, 0.0);
    }
    let powers: Vec<f32> = (-149..128).map(|n| 2f64.powi(n) as f32).collect();
    check(log2, f64::log2, &powers, 0.0, 0.0);
}

#[test]
fn powers() {
    let bases = [between(0.0, 4.0), vec![0.0, f32::INFINITY]].concat();
    check(|x| pow(x, x.like(2.25)), |x| x.powf(2.25), &bases, 32.0, 0.0);
    check(|x| pow(x, x.like(-1.0)), f64::recip, &bases, 16.0, 0.0);
    check(|x| pow(x, x.like(0.5)), f64::sqrt, &bases, 0.5, 0.0);
    check(|x| pow(x, x.like(0.0)), |_| 1.0, &bases, 0.0, 0.0);
    check(|x| pow(x, x.like(11.0)), |x| x.powi(11), &between(-4.0, 4.0), 10.0, 0.0);
}

#[test]
fn circular_functions() {
    for range in [PI, 3e4, 1e6, 1e17] {
        let angles = [between(-range, range), vec![f32::INFINITY, f32::NAN]].concat();
        check(sin, f64::sin, &angles, 0.0, 2f64.powi(-21));
        check(cos, f64::cos, &angles, 0.0, 2f64.powi(-21));
    }
    check(sin, f64::sin, &[between(-PI, PI), vec![1e-40, 1e-10]].concat(), 3.0, 0.0);
    check(tan, f64::tan, &between(-PI, PI), 4.0, 0.0);
    check(sin, f64::sin, &[0.0, FRAC_PI_2], 0.1, 0.0);
    check(cos, f64::cos, &[0.0, PI], 0.1, 0.0);
    for function in [sin, cos] {
        for (x, got) in results(function, &anything_and(1.57, 1.572)) {
            assert!(got.abs() <= 1.0 || !x.is_finite(), "{x:e} gave {got:e}");
        }
    }
}

#[test]
fn inverse_circular_functions() {
    check(asin, f64::asin, &anything_and(-1.0, 1.0), 6.0, 0.0);
    check(acos, f64::acos, &anything_and(-1.0, 1.0), 4.0, 0.0);
    check(atan, f64::atan, &anything_and(-3.0, 3.0), 4.0, 0.0);
    let numbers = between(-3.0, 3.0);
    let pairs = special().flat_map(|y| special().map(move |x| [y, x]));
    let pairs: Vec<_> = pairs.chain(numbers.windows(2).map(|pair| [pair[0], pair[1]])).collect();
    let rows: Vec<_> = pairs.iter().map(|pair| pair.map(|x| x.to_bits().into()).to_vec()).collect();
    for ([y, x], got) in pairs.iter().zip(apply(&[F32; 2], &rows, |v| vec![atan2(v[0], v[1])])) {
        let got = f32::from_bits(got[0] as u32);
        assert!(is_near(got, f64::from(*y).atan2((*x).into()), 4.0, 0.0), "{y}, {x} gave {got}");
    }
}

#[test]
fn hyperbolic_functions() {
    fn overflowing(x: f64) -> f64 {
        if x.abs().exp() > f32::MAX.into() { x * f64::INFINITY } else { x }
    }
    check(cosh, |_| f64::INFINITY, &[88.8, -89.4], 0.0, 0.0);
    for range in [2.0, 95.0, 2e4] {
        let inputs = anything_and(-range, range);
        check(sinh, |x| overflowing(x).sinh(), &inputs, 8.0, 0.0);
        check(cosh, |x| overflowing(x).cosh(), &inputs, 8.0, 0.0);
        check(tanh, f64::tanh, &inputs, 8.0, 0.0);
        check(asinh, f64::asinh, &inputs, 8.0, 0.0);
        check(acosh, f64::acosh, &inputs, 8.0, 0.0);
    }
    check(atanh, f64::atanh, &anything_and(-1.0, 1.0), 8.0, 0.0);
    check(tanh, f64::signum, &[20.0, -1e30], 0.0, 0.0);
}

/// A float with few bits set or clear, often at the ends of the range: sums of such hit ties.
fn awkward(rng: &mut fastrand::Rng, ty: Type) -> u64 {
    let (fraction_bits, top) = if ty == F32 { (23, 255) } else { (52, 2047) };
    let fraction = match rng.u8(..4) {
        0 => rng.u64(..),
        1 => 0,
        2 => 1 << rng.u32(..fraction_bits) | 1 << rng.u32(..fraction_bits),
        _ => u64::MAX << rng.u32(..fraction_bits),
    };
    let exponent = match rng.u8(..8) {
        0 | 1 => rng.u64(..3),
        2 => rng.u64(top - 1..=top),
        3 => rng.u64(..top),
        _ => rng.u64(top / 2 - 3..top / 2 + 3),
    };
    let sign = u64::from(rng.bool()) << (ty.bits() - 1);
    sign | exponent << fraction_bits | fraction & ((1 << fraction_bits) - 1)
}

#[test]
fn soft_fma_rounds_once() {
    let mut rng = fastrand::Rng::with_seed(3);
    for ty in [F32, F64] {
        let row = |_| {
            let [a, b, c] = [(); 3].map(|()| awkward(&mut rng, ty));
            let cancelling = float_bits(ty, -float(ty, a) * float(ty, b));
            vec![a, b, if rng.u8(..4) == 0 { cancelling } else { c }]
        };
        let rows: Vec<_> = (0..6000).map(row).collect();
        let both =
            apply(&[ty; 3], &rows, |v| vec![soft_fma(v[0], v[1], v[2]), v[0].fma(v[1], v[2])]);
        for (row, got) in rows.iter().zip(both) {
            assert_same(ty, got[0], float(ty, got[1]), row);
        }
    }
}

#[test]
fn frexp_and_ldexp_are_exact() {
    let mut rng = fastrand::Rng::with_seed(4);
    let exponent = |rng: &mut fastrand::Rng| match rng.u8(..10) {
        0 => rng.i32(..),
        _ => rng.i32(-300..300),
    };
    let row = |_| vec![awkward(&mut rng, F32), u64::from(exponent(&mut rng) as u32)];
    let rows: Vec<_> = (0..3000).map(row).collect();
    let outputs =
        apply(&[F32, I32], &rows, |v| vec![ldexp(v[0], v[1]), frexp(v[0]).0, frexp(v[0]).1]);
    for (row, got) in rows.iter().zip(outputs) {
        let x = float(F32, row[0]);
        assert_same(F32, got[0], x * 2f64.powi((row[1] as i32).clamp(-400, 400)), row);
        assert_same(F32, row[0], float(F32, got[1]) * 2f64.powi(got[2] as i32), row);
        assert_eq!((0.5..1.0).contains(&float(F32, got[1]).abs()), x.is_normal());
    }
}

fn half_value(bits: u64) -> f64 {
    f16::from_bits(bits as u16).to_f64()
}

#[test]
fn soft_half_conversions_match_the_instructions() {
    let halves: Vec<_> = (0..0x1_0000).step_by(8).flat_map(|h| [vec![h], vec![h + 7]]).collect();
    for (row, got) in halves.iter().zip(apply(&[I16], &halves, |v| vec![soft_half_to_float(v[0])]))
    {
        assert_same(F32, got[0], half_value(row[0]), row);
    }
    let ties = (0..0xFC00).step_by(37).map(|h| ((half_value(h) + half_value(h + 1)) / 2.0) as f32);
    let around = ties.chain([65520.0]).flat_map(|tie| [tie.next_down(), tie, tie.next_up()]);
    let inputs: Vec<f32> = around.chain(anything_and(-7e4, 7e4)).collect();
    let exact = |x| f16::from_f32(x as f32).to_f64();
    check(|x| soft_float_to_half(x).half_to_float(), exact, &inputs, 0.0, 0.0);
}

#[test]
fn doubles_round_to_half_once_in_every_direction() {
    use Rounding::*;
    for below in (0..0x7BFF).step_by(211) {
        let tie = (half_value(below) + half_value(below + 1)) / 2.0;
        let (above, even) = (below + 1, (below + 1) & !1);
        let cases = [
            (half_value(below), [below; 4]),
            (half_value(below).next_up(), [below, below, above, below]),
            (tie.next_down(), [below, below, above, below]),
            (tie, [even, below, above, below]),
            (tie.next_up(), [above, below, above, below]),
            (1e300, [0x7C00, 0x7BFF, 0x7C00, 0x7BFF]),
        ];
        for (x, [nearest, inward, up, down]) in cases {
            let rows = [vec![x.to_bits()], vec![(-x).to_bits()]];
            let got = apply(&[F64], &rows, |v| {
                [NearestEven, TowardZero, Up, Down].map(|to| to_half(v[0], to)).to_vec()
            });
            assert_eq!(got[0], [nearest, inward, up, down], "{x:e}");
            assert_eq!(got[1], [nearest, inward, down, up].map(|bits| bits | 0x8000), "-{x:e}");
        }
    }
}

#[test]
fn half_fma_keeps_a_tiny_addend_that_breaks_a_tie() {
    // 3 × 683 = 2049 is halfway between two half floats.
    let [a, b] = [3.0, 683.0].map(|x| u64::from(f16::from_f32(x).to_bits()));
    let rows = [vec![a, b, 0], vec![a, b, 1], vec![a, b, 0x8001]];
    let got = apply(&[I16; 3], &rows, |v| vec![half_fma(v[0], v[1], v[2])]);
    assert_eq!(got.concat().into_iter().map(half_value).collect::<Vec<_>>(), [2048., 2050., 2048.]);
}

#[test]
fn quantizing_flushes_denormal_halves() {
    let got = results(quantize_to_half, &[1.0001, -3e-5, 7e4]);
    let bits: Vec<u32> = got[..3].iter().map(|(_, y)| y.to_bits()).collect();
    assert_eq!(bits, [1.0, -0.0, f32::INFINITY].map(f32::to_bits));
}

#[test]
fn remainders_take_the_right_sign() {
    check(|x| frem(x, x.like(-2.0)), |x| x % 2.0, &between(-9.0, 9.0), 0.0, 0.0);
    check(|x| fmod(x, x.like(2.0)), |x| x.rem_euclid(2.0), &between(-9.0, 9.0), 0.5, 0.0);
}

#[test]
fn normalized_integers_are_rounded_correctly_and_come_back() {
    for bits in [1, 2, 4, 5, 6, 8, 10, 16, 24] {
        let most = (1u64 << bits) - 1;
        let values = (0..most).step_by(most as usize / 1024 + 1).chain([most]);
        let rows: Vec<_> = values.map(|value| vec![value]).collect();
        let outputs = apply(&[I32], &rows, |v| {
            let x = unorm_to_float(v[0], bits);
            vec![x, float_to_unorm(x, bits)]
        });
        for (row, got) in rows.iter().zip(outputs) {
            let ulps = if bits == 8 || row[0] == most { 0.5 } else { 1.0 };
            let exact = row[0] as f64 / most as f64;
            assert!(is_near(f32::from_bits(got[0] as u32), exact, ulps, 0.0), "{row:?} of {most}");
            assert_eq!(got[1], row[0]);
        }
    }
}
