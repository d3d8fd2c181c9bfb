//! Checks the contents of buffers against `EXPECT` commands.

use anyhow::{Result, bail, ensure};

use super::element::Element;
use crate::scalar::{Kind, Number, Scalar};

pub enum Expectation {
    /// `offset` is in bytes.
    Values {
        offset: usize,
        comparison: Comparison,
        values: Vec<Number>,
    },
    SameBytes {
        other: usize,
    },
    /// A root mean square error of at most `tolerance`.
    Close {
        other: usize,
        tolerance: f64,
    },
    /// Histograms of four 8-bit channels, with an earth mover's distance of at most `tolerance`.
    SimilarHistograms {
        other: usize,
        tolerance: f64,
    },
}

#[derive(Clone, Copy)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Within(f64),
    WithinPercent(f64),
}

/// What `EQ` allows between floats.
const DEFAULT_PERCENT: f64 = 1e-6;

impl Expectation {
    /// `contents` gives the bytes of another buffer, which the parser has found to be alike.
    pub fn check<'a>(
        &self,
        element: &Element,
        bytes: &[u8],
        contents: impl Fn(usize) -> &'a [u8],
    ) -> Result<()> {
        match *self {
            Expectation::Values { offset, comparison, ref values } => {
                check_values(element, bytes, offset, comparison, values)
            }
            Expectation::SameBytes { other } => check_same(element, bytes, contents(other)),
            Expectation::Close { other, tolerance } => {
                let pairs = element.values(bytes).zip(element.values(contents(other)));
                let (sum, count) = pairs.fold((0.0, 0.0), |(sum, count), (a, b)| {
                    (sum + (a.to_f64() - b.to_f64()).powi(2), count + 1.0)
                });
                let error = (sum / f64::max(count, 1.0)).sqrt();
                ensure!(error <= tolerance, "the RMS error is {error}, above {tolerance}");
                Ok(())
            }
            Expectation::SimilarHistograms { other, tolerance } => {
                let distances =
                    (0..4).map(|channel| histogram_distance(bytes, contents(other), channel));
                let distance = distances.fold(0.0, f64::max);
                ensure!(
                    distance <= tolerance,
                    "the histograms are {distance} apart, above {tolerance}"
                );
                Ok(())
            }
        }
    }
}

/// How far the average texel must move for the histograms to match, with 1 for the whole range.
fn histogram_distance(a: &[u8], b: &[u8], channel: usize) -> f64 {
    let mut surplus = [0_i64; 256];
    for (a, b) in a.chunks_exact(4).zip(b.chunks_exact(4)) {
        surplus[usize::from(a[channel])] += 1;
        surplus[usize::from(b[channel])] -= 1;
    }
    let (mut carried, mut moved) = (0, 0);
    for bin in surplus {
        carried += bin;
        moved += carried.abs();
    }
    moved as f64 / (a.len() / 4).max(1) as f64 / 256.0
}

fn check_values(
    element: &Element,
    bytes: &[u8],
    offset: usize,
    comparison: Comparison,
    values: &[Number],
) -> Result<()> {
    let (size, len) = (element.size, bytes.len());
    ensure!(
        offset.is_multiple_of(size),
        "IDX {offset} is in bytes, and no multiple of the element's {size}"
    );
    let end = offset + values.len().div_ceil(element.fields.len()) * size;
    ensure!(end <= len, "the values end at byte {end}, but the buffer has {len} bytes");
    let mut wrong = values.iter().enumerate().filter_map(|(index, &expected)| {
        let field = element.field(index);
        // Amber compares halves as floats.
        let scalar = match field.scalar {
            Scalar { kind: Kind::Float, bytes: 2 } => Scalar { kind: Kind::Float, bytes: 4 },
            scalar => scalar,
        };
        let (found, expected) = (field.load(&bytes[offset..]), scalar.round(expected));
        (!comparison.holds(found, expected)).then_some((field.offset, scalar, found, expected))
    });
    let Some((at, scalar, found, expected)) = wrong.next() else { return Ok(()) };
    bail!(
        "byte {}: found {}, expected {} ({} of {} values are wrong)",
        offset + at,
        scalar.display(found),
        comparison.describe(&scalar.display(expected)),
        wrong.count() + 1,
        values.len()
    )
}

fn check_same(element: &Element, bytes: &[u8], other: &[u8]) -> Result<()> {
    let Some(byte) = bytes.iter().zip(other).position(|(a, b)| a != b) else { return Ok(()) };
    let first = byte / element.size * element.fields.len();
    let field = (first..first + element.fields.len())
        .map(|index| element.field(index))
        .find(|field| (field.offset..field.offset + field.scalar.bytes).contains(&byte))
        .filter(|field| field.offset + field.scalar.bytes <= bytes.len());
    let Some(field) = field else { bail!("byte {byte}: the buffers differ in their padding") };
    let [found, expected] = [bytes, other].map(|bytes| field.scalar.display(field.load(bytes)));
    bail!("byte {}: found {found}, expected {expected}", field.offset)
}

impl Comparison {
    /// Both numbers are of one type.
    pub fn holds(self, found: Number, expected: Number) -> bool {
        let (a, b) = (found.to_f64(), expected.to_f64());
        match self {
            Comparison::Equal if matches!(found, Number::Integer(_)) => found == expected,
            Comparison::Equal => Comparison::WithinPercent(DEFAULT_PERCENT).holds(found, expected),
            Comparison::NotEqual => !Comparison::Equal.holds(found, expected),
            Comparison::Less => found < expected,
            Comparison::LessOrEqual => found <= expected,
            Comparison::Greater => found > expected,
            Comparison::GreaterOrEqual => found >= expected,
            Comparison::Within(_) if !b.is_finite() => a == b || (a.is_nan() && b.is_nan()),
            Comparison::Within(tolerance) => (a - b).abs() <= tolerance,
            Comparison::WithinPercent(percent) => {
                Comparison::Within(percent / 100.0 * b.abs()).holds(found, expected)
            }
        }
    }

    fn describe(self, value: &str) -> String {
        match self {
            Comparison::Equal => value.to_owned(),
            Comparison::NotEqual => format!("anything but {value}"),
            Comparison::Less => format!("less than {value}"),
            Comparison::LessOrEqual => format!("at most {value}"),
            Comparison::Greater => format!("more than {value}"),
            Comparison::GreaterOrEqual => format!("at least {value}"),
            Comparison::Within(tolerance) => format!("{value} within {tolerance}"),
            Comparison::WithinPercent(percent) => format!("{value} within {percent}%"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Comparison::*;
    use super::*;

    #[test]
    fn floats_compare_with_their_tolerance() {
        for (comparison, found, expected, holds) in [
            (Equal, f64::NAN, f64::NAN, true),
            (Equal, f64::NAN, 1.0, false),
            (Equal, 1.0, f64::INFINITY, false),
            (Equal, -0.0, 0.0, true),
            (Equal, 1.0000001, 1.0, false),
            (Within(0.5), 10.5, 10.0, true),
            (Within(0.5), 10.6, 10.0, false),
            (WithinPercent(10.0), -219.0, -200.0, true),
            (WithinPercent(10.0), -221.0, -200.0, false),
            (Less, f64::NAN, 1.0, false),
        ] {
            let result = comparison.holds(Number::Float(found), Number::Float(expected));
            assert_eq!(result, holds, "{found}, {}", comparison.describe(&expected.to_string()));
        }
    }

    #[test]
    fn integers_compare_in_all_64_bits() {
        let large = i128::from(u64::MAX);
        assert!(NotEqual.holds(Number::Integer(large), Number::Integer(large - 1)));
        assert!(Greater.holds(Number::Integer(large), Number::Integer(large - 1)));
    }
}
