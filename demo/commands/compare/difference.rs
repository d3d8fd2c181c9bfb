//! How far two drivers' results are apart.

use std::convert::Infallible;

use super::Output;
use crate::data::Shape;
use crate::format::Format;
use crate::scalar::Number;

/// Where the values lie in an output's bytes. Padding is not compared.
pub enum Values {
    Shaped(Shape),
    Texels(Format),
}

pub struct Difference {
    pub label: String,
    /// How many scalars or channels there are, and how many of them differ.
    pub values: usize,
    pub differing: usize,
    /// Infinite if only one of two is a NaN.
    pub largest: f64,
}

impl Difference {
    /// `None` if they are identical, but for the signs and payloads of NaNs.
    pub fn between(output: &Output, ours: &[u8], theirs: &[u8]) -> Option<Self> {
        if ours == theirs {
            return None;
        }
        let mut found = Self { label: output.label.clone(), values: 0, differing: 0, largest: 0.0 };
        match &output.values {
            Values::Shaped(shape) => {
                let Ok(()) = shape.try_for_each::<Infallible>(0, &mut |at, scalar| {
                    found.add(scalar.load(&ours[at..]), scalar.load(&theirs[at..]));
                    Ok(())
                });
            }
            Values::Texels(format) => {
                let size = format.texel_bytes();
                for (ours, theirs) in ours.chunks_exact(size).zip(theirs.chunks_exact(size)) {
                    for channel in &format.channels {
                        found.add(channel.load(ours), channel.load(theirs));
                    }
                }
            }
        }
        (found.differing > 0).then_some(found)
    }

    fn add(&mut self, ours: Number, theirs: Number) {
        self.values += 1;
        let distance = match (ours, theirs) {
            (Number::Integer(a), Number::Integer(b)) => (a != b).then(|| a.abs_diff(b) as f64),
            _ => match [ours.to_f64(), theirs.to_f64()] {
                [a, b] if a.is_nan() || b.is_nan() => {
                    (a.is_nan() != b.is_nan()).then_some(f64::INFINITY)
                }
                [a, b] => (a.to_bits() != b.to_bits()).then(|| (a - b).abs()),
            },
        };
        if let Some(distance) = distance {
            self.differing += 1;
            self.largest = self.largest.max(distance);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scalar::{Kind, Scalar};

    /// The count of those that differ and their largest distance, with padding after each value.
    fn compare(ours: [f32; 4], theirs: [f32; 4]) -> Option<(usize, f64)> {
        let element = Box::new(Shape::Scalar(Scalar { kind: Kind::Float, bytes: 4 }));
        let values = Values::Shaped(Shape::Array { element, length: Some(2), stride: 8 });
        let output = Output { label: String::new(), buffer: 0, values };
        Difference::between(&output, bytemuck::bytes_of(&ours), bytemuck::bytes_of(&theirs))
            .map(|found| (found.differing, found.largest))
    }

    #[test]
    fn padding_and_a_nans_sign_do_not_count_but_a_zeros_sign_does() {
        let nan = f32::NAN;
        assert_eq!(compare([1.0, 5.0, nan, 0.0], [1.0, 6.0, -nan, 0.0]), None);
        assert_eq!(compare([0.0; 4], [-0.0; 4]), Some((2, 0.0)));
        assert_eq!(compare([1.0, 0.0, 2.0, 0.0], [1.5, 0.0, 2.25, 0.0]), Some((2, 0.5)));
        assert_eq!(compare([1.0; 4], [1.0, 1.0, nan, 1.0]), Some((1, f64::INFINITY)));
    }
}
