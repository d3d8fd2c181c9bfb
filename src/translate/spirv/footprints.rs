//! What each type takes: as scalars, and in memory that has no explicit layout.

use std::ops::Index;

use rspirv::spirv::StorageClass;

use super::ray_queries::QUERY_WORDS;
use crate::ir::Type;
use crate::spirv_parse::{CooperativeMatrix, Module, Scalar, TypeId, TypeKind};

/// A value of more scalars than this stays in memory.
const MAX_FLAT_SCALARS: u64 = 128;

/// A logical pointer as data: base, size and offset, each with its place in memory.
pub const LOGICAL_POINTER: [(Type, u32); 3] = [(Type::I64, 0), (Type::I32, 8), (Type::I32, 12)];

/// An image or a sampler as data: the array and the handle of its descriptor.
pub const DESCRIPTOR: [(Type, u32); 2] = [(Type::I64, 0), (Type::I32, 8)];
/// A sampled image as data: an image, and then a sampler.
pub const SAMPLED_IMAGE: [(Type, u32); 4] =
    [DESCRIPTOR[0], DESCRIPTOR[1], (Type::I64, 16), (Type::I32, 24)];

/// The footprint of each type of a module.
pub struct Footprints(Vec<Footprint>);

/// What one type takes. Its counts and sizes saturate.
#[derive(Clone, Default)]
pub struct Footprint {
    pub scalars: u64,
    pub bytes: u32,
    pub alignment: u32,
    /// For each member of a struct, how many scalars come before it, and its offset.
    pub members: Vec<(u64, u32)>,
    /// Whether it is void or a run-time array, or contains one.
    pub has_no_values: bool,
    /// Whether it contains a logical pointer, an image or a sampler. Those lead to host addresses,
    /// so no other type may ever be taken for such a type.
    pub has_logical_pointers: bool,
}

impl Footprints {
    pub fn new(module: &Module) -> Self {
        let mut footprints = Self(Vec::with_capacity(module.types().len()));
        for ty in module.types() {
            footprints.0.push(footprints.measure(&ty.kind));
        }
        footprints
    }

    fn measure(&self, kind: &TypeKind) -> Footprint {
        let plain = |scalars, bytes: u32| Footprint {
            scalars,
            bytes,
            alignment: bytes.min(8),
            ..Footprint::default()
        };
        match *kind {
            TypeKind::Scalar(scalar) => plain(1, scalar.bits() / 8),
            TypeKind::Pointer { class: StorageClass::PhysicalStorageBuffer, .. } => plain(1, 8),
            TypeKind::AccelerationStructure => plain(1, 8),
            TypeKind::RayQuery => {
                Footprint { alignment: 4, ..plain(QUERY_WORDS.into(), 4 * QUERY_WORDS) }
            }
            TypeKind::Pointer { .. } => {
                Footprint { has_logical_pointers: true, ..plain(LOGICAL_POINTER.len() as u64, 16) }
            }
            TypeKind::Image(_) | TypeKind::Sampler => {
                Footprint { has_logical_pointers: true, ..plain(DESCRIPTOR.len() as u64, 16) }
            }
            TypeKind::SampledImage(_) => {
                Footprint { has_logical_pointers: true, ..plain(SAMPLED_IMAGE.len() as u64, 32) }
            }
            TypeKind::Vector { component: part, count }
            | TypeKind::Matrix { column: part, count }
            | TypeKind::CooperativeMatrix(CooperativeMatrix {
                component: part,
                length: count,
                ..
            })
            | TypeKind::Array { element: part, length: Some(count), .. } => Footprint {
                scalars: self[part].scalars.saturating_mul(count.into()),
                bytes: self[part].bytes.saturating_mul(count),
                members: Vec::new(),
                ..self[part]
            },
            TypeKind::Struct { ref members, .. } => {
                let mut whole = Footprint::default();
                for member in members {
                    whole.append(&self[member.ty]);
                }
                Footprint { bytes: align(whole.bytes, whole.alignment), ..whole }
            }
            _ => Footprint { has_no_values: true, ..Footprint::default() },
        }
    }
}

impl Footprint {
    /// Whether values of the type stay in memory.
    pub fn is_large(&self) -> bool {
        self.scalars > MAX_FLAT_SCALARS
    }

    fn append(&mut self, member: &Footprint) {
        let offset = align(self.bytes, member.alignment);
        self.members.push((self.scalars, offset));
        self.scalars = self.scalars.saturating_add(member.scalars);
        self.bytes = offset.saturating_add(member.bytes);
        self.alignment = self.alignment.max(member.alignment);
        self.has_no_values |= member.has_no_values;
        self.has_logical_pointers |= member.has_logical_pointers;
    }
}

impl Index<TypeId> for Footprints {
    type Output = Footprint;

    fn index(&self, ty: TypeId) -> &Footprint {
        &self.0[ty.index()]
    }
}

fn align(offset: u32, alignment: u32) -> u32 {
    offset.checked_next_multiple_of(alignment.max(1)).unwrap_or(u32::MAX)
}

/// The IR type that holds a scalar. A half is its bits.
pub fn ir_type(scalar: Scalar) -> Type {
    match (scalar, scalar.bits()) {
        (Scalar::Bool, _) => Type::Bool,
        (Scalar::Float { .. }, 32) => Type::F32,
        (Scalar::Float { .. }, 64) => Type::F64,
        (_, 8) => Type::I8,
        (_, 16) => Type::I16,
        (_, 32) => Type::I32,
        _ => Type::I64,
    }
}
