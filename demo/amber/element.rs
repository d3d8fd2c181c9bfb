//! The data types of buffers, laid out as Amber lays them out.

use half::f16;

use crate::format::Format;
use crate::scalar::{Kind, Number, Scalar};

/// One element of a buffer: its scalars, in the order in which a script lists them.
#[derive(Clone, Debug, PartialEq)]
pub struct Element {
    pub fields: Vec<Field>,
    pub size: usize,
    pub alignment: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    pub offset: usize,
    pub scalar: Scalar,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Layout {
    Std140,
    Std430,
}

impl Element {
    /// A type such as `uint32`, `vec3<float>[]`, `mat2x4<double>` or `R8G8_UINT`.
    pub fn named(name: &str, layout: Layout, matrix_stride: Option<usize>) -> Option<Element> {
        let base = name.strip_suffix("[]").unwrap_or(name);
        let (scalar, columns, rows) = match base.strip_suffix('>') {
            Some(generic) => {
                let (shape, scalar) = generic.split_once('<')?;
                let (columns, rows) = match *shape.as_bytes() {
                    [b'v', b'e', b'c', rows @ b'2'..=b'4'] => (b'1', rows),
                    [b'm', b'a', b't', columns @ b'2'..=b'4', b'x', rows @ b'2'..=b'4'] => {
                        (columns, rows)
                    }
                    _ => return None,
                };
                (scalar_named(scalar)?, usize::from(columns - b'0'), usize::from(rows - b'0'))
            }
            None => match scalar_named(base) {
                Some(scalar) => (scalar, 1, 1),
                None => return Element::of_format(base),
            },
        };
        let padded = rows == 3 || (layout == Layout::Std140 && (columns > 1 || base != name));
        let alignment = scalar.bytes * if padded { 4 } else { rows };
        let stride = matrix_stride.unwrap_or(alignment).max(rows * scalar.bytes);
        let offset = |index| index / rows * stride + index % rows * scalar.bytes;
        let fields = (0..columns * rows).map(|i| Field { offset: offset(i), scalar }).collect();
        Some(Element { fields, size: columns * stride, alignment })
    }

    /// A Vulkan format. Scripts give the stored integers of normalised and packed formats.
    fn of_format(name: &str) -> Option<Element> {
        let Format { word: scalar, words: count, .. } = Format::named(name)?;
        let fields = (0..count).map(|i| Field { offset: i * scalar.bytes, scalar }).collect();
        Some(Element { fields, size: count * scalar.bytes, alignment: scalar.bytes })
    }

    /// The format of a scalar or a vector.
    pub fn format(&self) -> Option<Format> {
        let scalar = self.fields[0].scalar;
        let in_place = |(index, field): (usize, &Field)| {
            *field == Field { offset: index * scalar.bytes, scalar }
        };
        let is_vector = self.fields.iter().enumerate().all(in_place);
        Format::of_vector(scalar, self.fields.len()).filter(|_| is_vector)
    }

    /// Where the scalar with this index is in a buffer of such elements.
    pub fn field(&self, index: usize) -> Field {
        let field = self.fields[index % self.fields.len()];
        Field { offset: index / self.fields.len() * self.size + field.offset, ..field }
    }

    /// The values of every whole element in `bytes`.
    pub fn values(&self, bytes: &[u8]) -> impl Iterator<Item = Number> {
        let elements = bytes.chunks_exact(self.size);
        elements.flat_map(|element| self.fields.iter().map(|field| field.load(element)))
    }

    /// The end of the last scalar, after which a struct may place another member.
    pub fn used_bytes(&self) -> usize {
        self.fields.last().map_or(0, |field| field.offset + field.scalar.bytes)
    }
}

impl Field {
    pub fn load(self, bytes: &[u8]) -> Number {
        self.scalar.load(&bytes[self.offset..])
    }

    pub fn store(self, mut value: Number, bytes: &mut [u8]) {
        if self.scalar == (Scalar { kind: Kind::Float, bytes: 2 }) {
            // Amber rounds halves toward zero, and scripts' expected values depend on it.
            let exact = value.to_f64() as f32;
            let nearest = f16::from_f32(exact);
            let overshoots = nearest.to_f32().abs() > exact.abs();
            value = Number::Float(f16::from_bits(nearest.to_bits() - u16::from(overshoots)).into());
        }
        self.scalar.store(value, &mut bytes[self.offset..]);
    }
}

pub fn scalar_named(name: &str) -> Option<Scalar> {
    match name {
        "float16" => Scalar::new(Kind::Float, 16),
        "float" => Scalar::new(Kind::Float, 32),
        "double" => Scalar::new(Kind::Float, 64),
        _ => match name.split_once("int")? {
            ("", bits) => Scalar::new(Kind::Signed, bits.parse().ok()?),
            ("u", bits) => Scalar::new(Kind::Unsigned, bits.parse().ok()?),
            _ => None,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::Layout::{Std140, Std430};
    use super::*;

    #[test]
    fn pads_as_the_layout_demands() {
        for (name, layout, offsets, size) in [
            ("float", Std140, &[0][..], 4),
            ("float[]", Std140, &[0], 16),
            ("float[]", Std430, &[0], 4),
            ("vec3<int16>", Std430, &[0, 2, 4], 8),
            ("mat2x2<float>", Std140, &[0, 4, 16, 20], 32),
            ("mat2x2<float>", Std430, &[0, 4, 8, 12], 16),
            ("mat2x3<double>", Std430, &[0, 8, 16, 32, 40, 48], 64),
            ("R8G8B8_UNORM", Std430, &[0, 1, 2], 3),
            ("R5G6B5_UNORM_PACK16", Std430, &[0], 2),
        ] {
            let element = Element::named(name, layout, None).unwrap();
            let found: Vec<_> = element.fields.iter().map(|field| field.offset).collect();
            assert_eq!((&found[..], element.size), (offsets, size), "{name}");
        }
    }

    #[test]
    fn refuses_what_is_no_type() {
        for name in
            ["vec5<float>", "vec2<vec2<float>>", "int7", "R8_SFLOAT", "_UINT", "mat2<float>"]
        {
            assert_eq!(Element::named(name, Std430, None), None, "{name}");
        }
    }
}
