//! Types and their layouts, as trees.

use std::fmt;

use rspirv::spirv::{Dim, ImageFormat};

use crate::spirv_parse::limits::Limit;
use crate::spirv_parse::{self, Annotated, MatrixLayout, Module, Problem, TypeId, TypeKind};

/// A tree repeats the types that a module shares, so it can be exponentially larger.
const TYPE_NODES: Limit = Limit::new("the number of members and elements to describe", 1 << 20);

/// A type. Offsets, strides and sizes are in bytes, and 0 where the module gives no layout.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// A number or a boolean.
    Scalar(Scalar),
    /// Components with no gaps between them.
    #[non_exhaustive]
    Vector {
        /// The type of a component.
        scalar: Scalar,
        /// 2, 3 or 4.
        count: u32,
    },
    /// A matrix of floats.
    #[non_exhaustive]
    Matrix {
        /// The type of a component.
        scalar: Scalar,
        /// 2, 3 or 4.
        columns: u32,
        /// 2, 3 or 4.
        rows: u32,
        /// From one column to the next, or from row to row if `row_major`.
        stride: u32,
        /// Whether the components of a row stand together.
        row_major: bool,
    },
    /// An array.
    #[non_exhaustive]
    Array {
        /// The type of an element.
        element: Box<Type>,
        /// `None` if it runs to the end of its buffer.
        length: Option<u32>,
        /// From one element to the next.
        stride: u32,
    },
    /// A struct or a block.
    #[non_exhaustive]
    Struct {
        /// Its name in the source.
        name: Option<String>,
        /// In the order of their declarations, which need not be that of their offsets.
        members: Vec<Member>,
        /// Where the last member ends. A run-time array counts as empty.
        size: u64,
    },
    /// A buffer device address, of 8 bytes.
    #[non_exhaustive]
    Pointer {
        /// The name of the type that it points to.
        pointee: Option<String>,
    },
    /// An image or a texel buffer, with or without a sampler.
    Image(Image),
    /// Anything else that has no bytes to show, such as a sampler.
    Opaque,
}

/// The type of a number or a boolean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are those of Rust's types")]
pub enum Scalar {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
}

/// A member of a struct.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// Its name in the source.
    pub name: Option<String>,
    /// From the start of the struct.
    pub offset: u32,
    /// Its type.
    pub ty: Type,
}

/// The type of an image.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Its dimensions.
    pub dim: ImageDim,
    /// Whether it has layers.
    pub arrayed: bool,
    /// Whether it has several samples a texel.
    pub multisampled: bool,
    /// The type of a texel's components as the shader sees them.
    pub scalar: Scalar,
    /// The format that the shader declares, by its name in SPIR-V, such as `Rgba8`.
    pub format: Option<String>,
}

/// The dimensions of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are SPIR-V's")]
pub enum ImageDim {
    D1,
    D2,
    D3,
    Cube,
    Buffer,
    SubpassData,
}

impl Scalar {
    /// Its size in bytes. A boolean takes 4.
    pub fn size(self) -> u32 {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::Bool | Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub(super) fn of(scalar: spirv_parse::Scalar) -> Self {
        use Scalar::*;
        let by_width = match scalar {
            spirv_parse::Scalar::Bool => return Bool,
            spirv_parse::Scalar::BFloat16 => return U16,
            spirv_parse::Scalar::Int { signed: true, .. } => &[I8, I16, I32, I64][..],
            spirv_parse::Scalar::Int { signed: false, .. } => &[U8, U16, U32, U64],
            spirv_parse::Scalar::Float { .. } => &[F16, F32, F64],
        };
        by_width[by_width.partition_point(|narrower| narrower.size() * 8 < scalar.bits())]
    }
}

/// As in Rust: `f32`.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A short name, such as `vec4<f32>[16]`. A struct's members are left out.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (mut ty, mut lengths) = (self, String::new());
        let name = loop {
            break match ty {
                Type::Array { element, length, .. } => {
                    lengths += &length.map_or("[]".into(), |length| format!("[{length}]"));
                    ty = element;
                    continue;
                }
                Type::Scalar(scalar) => scalar.to_string(),
                Type::Vector { scalar, count } => format!("vec{count}<{scalar}>"),
                Type::Matrix { scalar, columns, rows, .. } => {
                    format!("mat{columns}x{rows}<{scalar}>")
                }
                Type::Struct { name, .. } => name.as_deref().unwrap_or("struct").into(),
                Type::Pointer { pointee: Some(name) } => format!("pointer<{name}>"),
                Type::Pointer { pointee: None } => "pointer".into(),
                Type::Image(image) => image.to_string(),
                Type::Opaque => "opaque".into(),
            };
        };
        f.pad(&(name + &lengths))
    }
}

/// Much as in GLSL: `image2DArray<f32>`.
impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let dim = match self.dim {
            ImageDim::D1 => "1D",
            ImageDim::D2 => "2D",
            ImageDim::D3 => "3D",
            ImageDim::Cube => "Cube",
            ImageDim::Buffer => "Buffer",
            ImageDim::SubpassData => "Subpass",
        };
        let samples = if self.multisampled { "MS" } else { "" };
        let layers = if self.arrayed { "Array" } else { "" };
        write!(f, "image{dim}{samples}{layers}<{}>", self.scalar)
    }
}

/// Builds the trees of one module, within [`TYPE_NODES`].
pub(super) struct Describer<'m> {
    pub module: &'m Module,
    nodes: u64,
}

impl<'m> Describer<'m> {
    pub fn new(module: &'m Module) -> Self {
        Self { module, nodes: 0 }
    }

    pub fn type_name(&self, ty: TypeId) -> Option<String> {
        self.module.binary.name(self.module.type_id(ty))
    }

    /// Walks with a stack of its own, since types nest deeply.
    pub fn describe(&mut self, ty: TypeId, matrix: Option<MatrixLayout>) -> Result<Type, Problem> {
        let mut root = Type::Opaque;
        let mut pending = vec![(&mut root, ty, matrix)];
        while let Some((node, ty, matrix)) = pending.pop() {
            *node = self.node(ty, matrix)?;
            match (node, &self.module[ty]) {
                (Type::Array { element: node, .. }, &TypeKind::Array { element, .. }) => {
                    pending.push((node, element, matrix));
                }
                (Type::Struct { members: nodes, .. }, TypeKind::Struct { members, .. }) => {
                    let pairs = nodes.iter_mut().zip(members);
                    pending.extend(
                        pairs.map(|(node, member)| (&mut node.ty, member.ty, member.matrix)),
                    );
                }
                _ => {}
            }
        }
        Ok(root)
    }

    /// A type with its parts left opaque.
    fn node(&mut self, ty: TypeId, matrix: Option<MatrixLayout>) -> Result<Type, Problem> {
        let module = self.module;
        let components =
            |ty| module.components(ty).map_or((Scalar::F32, 1), |c| (Scalar::of(c.0), c.1));
        Ok(match module[ty] {
            TypeKind::Scalar(scalar) => Type::Scalar(Scalar::of(scalar)),
            TypeKind::Vector { count, .. } => Type::Vector { scalar: components(ty).0, count },
            TypeKind::Matrix { column, count: columns } => {
                let (scalar, rows) = components(column);
                let (stride, row_major) = matrix.map_or((0, false), |m| (m.stride, m.row_major));
                Type::Matrix { scalar, columns, rows, stride, row_major }
            }
            TypeKind::Array { length, stride, .. } => {
                self.spend(None)?;
                Type::Array { element: Box::new(Type::Opaque), length, stride: stride.unwrap_or(0) }
            }
            TypeKind::Struct { ref members, size } => {
                let name = self.spend(self.type_name(ty))?;
                let members = (0..).zip(members).map(|(index, member)| {
                    let name = module.binary.name(Annotated::member(module.type_id(ty), index));
                    let offset = member.offset.unwrap_or(0);
                    Ok(Member { name: self.spend(name)?, offset, ty: Type::Opaque })
                });
                Type::Struct { name, members: members.collect::<Result<_, _>>()?, size }
            }
            TypeKind::Pointer { pointee, .. } => {
                Type::Pointer { pointee: self.spend(self.type_name(pointee))? }
            }
            TypeKind::Image(image) | TypeKind::SampledImage(image) => Type::Image(Image {
                dim: match image.dim {
                    Dim::Dim1D => ImageDim::D1,
                    Dim::Dim2D | Dim::DimRect => ImageDim::D2,
                    Dim::Dim3D => ImageDim::D3,
                    Dim::DimCube => ImageDim::Cube,
                    Dim::DimBuffer => ImageDim::Buffer,
                    Dim::DimSubpassData | Dim::DimTileImageDataEXT => ImageDim::SubpassData,
                },
                arrayed: image.arrayed,
                multisampled: image.multisampled,
                scalar: components(image.sampled_type).0,
                format: (image.format != ImageFormat::Unknown)
                    .then(|| format!("{:?}", image.format)),
            }),
            _ => Type::Opaque,
        })
    }

    /// Counts a node. A long name counts as several.
    fn spend(&mut self, name: Option<String>) -> Result<Option<String>, Problem> {
        self.nodes += 1 + name.as_ref().map_or(0, |name| name.len() / size_of::<Member>()) as u64;
        TYPE_NODES.check(self.nodes).map(|()| name)
    }
}
