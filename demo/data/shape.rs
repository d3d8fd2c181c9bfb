//! Where a type's scalars lie in memory. Vectors and matrices are just arrays here.

use softlane::reflect::Type;

use crate::format::Format;
use crate::scalar::{Kind, Scalar};

/// Sizes and counts saturate, so that a huge type is refused rather than wrapped.
#[derive(Clone, Debug)]
pub enum Shape {
    Scalar(Scalar),
    /// A run-time array has no length, and counts as empty until it is given one.
    Array {
        element: Box<Shape>,
        length: Option<usize>,
        stride: usize,
    },
    Struct(Vec<Member>),
}

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub offset: usize,
    pub shape: Shape,
}

impl Shape {
    /// A matrix becomes an array of columns, however it is stored.
    pub fn of(ty: &Type) -> Shape {
        let array = |element, length: Option<u32>, stride: u32| Shape::Array {
            element: Box::new(element),
            length: length.map(|length| length as usize),
            stride: stride as usize,
        };
        match *ty {
            Type::Scalar(scalar) => Shape::Scalar(scalar.into()),
            Type::Pointer { .. } => Shape::Scalar(Scalar { kind: Kind::Unsigned, bytes: 8 }),
            Type::Vector { scalar, count, .. } => {
                array(Shape::Scalar(scalar.into()), Some(count), scalar.size())
            }
            Type::Matrix { scalar, columns, rows, stride, row_major, .. } => {
                let (down, across) =
                    if row_major { (stride, scalar.size()) } else { (scalar.size(), stride) };
                array(array(Shape::Scalar(scalar.into()), Some(rows), down), Some(columns), across)
            }
            Type::Array { ref element, length, stride, .. } => {
                array(Shape::of(element), length, stride)
            }
            Type::Struct { ref members, .. } => {
                let members = members.iter().enumerate().map(|(index, member)| Member {
                    name: member.name.clone().unwrap_or_else(|| format!("_{index}")),
                    offset: member.offset as usize,
                    shape: Shape::of(&member.ty),
                });
                Shape::Struct(members.collect())
            }
            _ => Shape::Struct(Vec::new()),
        }
    }

    /// What fills an acceleration structure: triangles, each with the positions of three corners.
    pub fn of_triangles() -> Shape {
        let triangle = Shape::Scalar(Scalar { kind: Kind::Float, bytes: 4 }).repeated(&[3, 3]);
        Shape::Array { stride: triangle.size(), element: Box::new(triangle), length: None }
    }

    /// The stored words of an image's texels. Its slowest dimension comes first.
    pub fn of_texels(format: &Format, dimensions: &[usize]) -> Shape {
        let words = Some(&format.words).filter(|&&words| words > 1);
        Shape::Scalar(format.word).repeated(words.copied().as_slice()).repeated(dimensions)
    }

    /// Arrays of it with no padding. The slowest dimension comes first.
    pub fn repeated(self, dimensions: &[usize]) -> Shape {
        let stride = self.size();
        self.nested(stride, dimensions)
    }

    fn nested(self, stride: usize, dimensions: &[usize]) -> Shape {
        let nest = |(element, stride): (Shape, usize), &length: &usize| {
            let element = Box::new(element);
            (Shape::Array { element, length: Some(length), stride }, stride.saturating_mul(length))
        };
        dimensions.iter().rfold((self, stride), nest).0
    }

    /// An array of scalars with these dimensions, if they make several rows of as many in all.
    /// Anything else stays as it is.
    pub fn reshaped(&self, dimensions: &[usize]) -> Shape {
        match self {
            Shape::Struct(members) if members.len() == 1 => {
                let shape = members[0].shape.reshaped(dimensions);
                Shape::Struct(vec![Member { shape, ..members[0].clone() }])
            }
            Shape::Array { element, length, stride }
                if matches!(**element, Shape::Scalar(_))
                    && matches!(dimensions, [(2..), (2..), ..])
                    && *length == Some(dimensions.iter().product()) =>
            {
                element.clone().nested(*stride, dimensions)
            }
            _ => self.clone(),
        }
    }

    /// Whether it ends in a run-time array.
    pub fn is_open(&self) -> bool {
        match self {
            Shape::Scalar(_) => false,
            Shape::Array { length, .. } => length.is_none(),
            Shape::Struct(members) => members.iter().any(|member| member.shape.is_open()),
        }
    }

    /// The same shape, with `length` elements in its run-time array.
    pub fn with_length(&self, length: usize) -> Shape {
        match self {
            Shape::Array { element, length: None, stride } => {
                Shape::Array { element: element.clone(), length: Some(length), stride: *stride }
            }
            Shape::Struct(members) => {
                let sized = |m: &Member| Member {
                    shape: m.shape.with_length(length),
                    name: m.name.clone(),
                    offset: m.offset,
                };
                Shape::Struct(members.iter().map(sized).collect())
            }
            _ => self.clone(),
        }
    }

    /// What `measure` gives with an empty run-time array, and what each element adds.
    pub fn growth(&self, measure: fn(&Shape) -> usize) -> (usize, usize) {
        let fixed = measure(&self.with_length(0));
        (fixed, measure(&self.with_length(1)) - fixed)
    }

    /// The same shape, with as long a run-time array as keeps `measure` within `limit`.
    pub fn within(&self, limit: usize, measure: fn(&Shape) -> usize) -> Shape {
        let (fixed, each) = self.growth(measure);
        self.with_length(limit.saturating_sub(fixed).checked_div(each).unwrap_or(0))
    }

    /// In bytes, with the padding after an array's last element.
    pub fn size(&self) -> usize {
        match self {
            Shape::Scalar(scalar) => scalar.bytes,
            Shape::Array { length, stride, .. } => {
                length.unwrap_or(0).saturating_mul(*stride).max(self.end())
            }
            Shape::Struct(members) => extent(members, Shape::size),
        }
    }

    /// Where the last scalar ends. The columns of a row-major matrix reach past their stride.
    fn end(&self) -> usize {
        match self {
            Shape::Scalar(scalar) => scalar.bytes,
            Shape::Array { element, length: Some(length @ 1..), stride } => {
                (length - 1).saturating_mul(*stride).saturating_add(element.end())
            }
            Shape::Array { .. } => 0,
            Shape::Struct(members) => extent(members, Shape::end),
        }
    }

    pub fn scalars(&self) -> usize {
        match self {
            Shape::Scalar(_) => 1,
            Shape::Array { element, length, .. } => {
                length.unwrap_or(0).saturating_mul(element.scalars())
            }
            Shape::Struct(members) => {
                members.iter().fold(0, |sum, member| sum.saturating_add(member.shape.scalars()))
            }
        }
    }

    /// Visits the offset and type of every scalar, in the order of declaration.
    pub fn try_for_each<E>(
        &self,
        offset: usize,
        visit: &mut impl FnMut(usize, Scalar) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Shape::Scalar(scalar) => visit(offset, *scalar),
            Shape::Array { element, length, stride } => (0..length.unwrap_or(0))
                .try_for_each(|index| element.try_for_each(offset + index * stride, visit)),
            Shape::Struct(members) => {
                members.iter().try_for_each(|m| m.shape.try_for_each(offset + m.offset, visit))
            }
        }
    }

    /// What is left inside any structs that have a single member.
    pub fn unwrapped(&self) -> &Shape {
        match self {
            Shape::Struct(members) if members.len() == 1 => members[0].shape.unwrapped(),
            _ => self,
        }
    }

    /// What is left inside those structs and any arrays.
    pub fn innermost(&self) -> &Shape {
        match self.unwrapped() {
            Shape::Array { element, .. } => element.innermost(),
            item => item,
        }
    }
}

fn extent(members: &[Member], measure: fn(&Shape) -> usize) -> usize {
    members.iter().map(|m| m.offset.saturating_add(measure(&m.shape))).max().unwrap_or(0)
}
