//! Types, with the layouts that their decorations give them.

use std::ops::Index;

use rspirv::spirv::{Decoration, Dim, FPEncoding, ImageFormat, Op, StorageClass};
use serde::{Deserialize, Serialize};

use super::{Annotated, Declaration, Id, Instruction, Module, Problem, invalid, limits};

/// Names a [`Type`] of a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeId(u32);

impl TypeId {
    /// Its place in [`Module::types`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug)]
pub struct Type {
    pub id: Id,
    pub kind: TypeKind,
    depth: u32,
    struct_depth: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TypeKind {
    Void,
    Scalar(Scalar),
    Vector {
        component: TypeId,
        count: u32,
    },
    Matrix {
        column: TypeId,
        count: u32,
    },
    CooperativeMatrix(CooperativeMatrix),
    /// A run-time array has no length.
    Array {
        element: TypeId,
        length: Option<u32>,
        stride: Option<u32>,
    },
    /// `size` is the end of its last member under the explicit layout.
    Struct {
        members: Vec<Member>,
        size: u64,
    },
    /// `stride` is the step of `OpPtrAccessChain`.
    Pointer {
        class: StorageClass,
        pointee: TypeId,
        stride: Option<u32>,
    },
    Image(Image),
    Sampler,
    SampledImage(Image),
    Function,
    AccelerationStructure,
    RayQuery,
    /// What an untyped pointer points to.
    Untyped,
    /// A type of an extension that Softlane does not support.
    Foreign(Op),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scalar {
    Bool,
    Int {
        bits: u32,
        signed: bool,
    },
    Float {
        bits: u32,
    },
    /// The high half of a 32-bit float.
    BFloat16,
}

impl Scalar {
    /// Its width in memory. Vulkan stores a boolean as a word.
    pub fn bits(self) -> u32 {
        match self {
            Scalar::Bool => 32,
            Scalar::BFloat16 => 16,
            Scalar::Int { bits, .. } | Scalar::Float { bits } => bits,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    pub ty: TypeId,
    pub offset: Option<u32>,
    /// Set if the member is a matrix or an array of them.
    pub matrix: Option<MatrixLayout>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixLayout {
    /// Bytes from one column to the next, or from row to row.
    pub stride: u32,
    pub row_major: bool,
}

/// The operands of `OpTypeCooperativeMatrixKHR`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CooperativeMatrix {
    pub component: TypeId,
    pub scalar: Scalar,
    pub scope: u32,
    pub rows: u32,
    pub columns: u32,
    /// The operand `Use`: whether it is an A, a B or an accumulator.
    pub role: u32,
    /// How many components each invocation of a subgroup has. They are its constituents.
    pub length: u32,
}

/// The operands of `OpTypeImage`, but `Depth`, which Vulkan ignores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    pub sampled_type: TypeId,
    pub dim: Dim,
    pub arrayed: bool,
    pub multisampled: bool,
    /// Whether it is used without a sampler.
    pub storage: bool,
    pub format: ImageFormat,
}

impl Index<TypeId> for Module {
    type Output = TypeKind;

    fn index(&self, ty: TypeId) -> &TypeKind {
        &self.types[ty.index()].kind
    }
}

impl Module {
    /// Every type, each after its parts.
    pub fn types(&self) -> &[Type] {
        &self.types
    }

    /// The type that `id` declares.
    pub fn ty(&self, id: Id) -> Result<TypeId, Problem> {
        match self.declaration(id) {
            Declaration::Type(ty) => Ok(ty),
            _ if self.binary.definition(id).is_some_and(|later| later.op.is_type()) => {
                Err(invalid!("type %{id} is used before it is declared: types cannot be cyclic"))
            }
            _ => Err(invalid!("%{id} is not a type")),
        }
    }

    /// The id that declares a type, and so carries its decorations.
    pub fn type_id(&self, ty: TypeId) -> Id {
        self.types[ty.index()].id
    }

    pub fn is_untyped_pointer(&self, ty: TypeId) -> bool {
        matches!(self[ty], TypeKind::Pointer { pointee, .. } if self[pointee] == TypeKind::Untyped)
    }

    /// The component type and count of a scalar or a vector.
    pub fn components(&self, ty: TypeId) -> Option<(Scalar, u32)> {
        let (component, count) = match self[ty] {
            TypeKind::Vector { component, count } => (component, count),
            _ => (ty, 1),
        };
        if let TypeKind::Scalar(scalar) = self[component] { Some((scalar, count)) } else { None }
    }

    /// How many constituents a composite has.
    pub fn part_count(&self, ty: TypeId) -> Option<u32> {
        match self[ty] {
            TypeKind::Vector { count, .. } | TypeKind::Matrix { count, .. } => Some(count),
            TypeKind::CooperativeMatrix(matrix) => Some(matrix.length),
            TypeKind::Array { length, .. } => length,
            TypeKind::Struct { ref members, .. } => Some(members.len() as u32),
            _ => None,
        }
    }

    /// The type of a composite's constituent.
    pub fn part_type(&self, ty: TypeId, index: u32) -> Result<TypeId, Problem> {
        let part = match self[ty] {
            _ if self.part_count(ty).is_none_or(|count| index >= count) => None,
            TypeKind::Struct { ref members, .. } => Some(members[index as usize].ty),
            TypeKind::Vector { component: part, .. }
            | TypeKind::Matrix { column: part, .. }
            | TypeKind::CooperativeMatrix(CooperativeMatrix { component: part, .. })
            | TypeKind::Array { element: part, .. } => Some(part),
            _ => None,
        };
        part.ok_or_else(|| invalid!("type %{} has no constituent {index}", self.type_id(ty)))
    }

    /// Where a value ends under its explicit layout. A run-time array counts as empty.
    pub fn explicit_size(&self, mut ty: TypeId, matrix: Option<MatrixLayout>) -> u64 {
        let mut start = 0u64;
        while let TypeKind::Array { element, length, stride } = self[ty] {
            let Some(length) = length else { return start };
            start = start.saturating_add(u64::from(length - 1) * u64::from(stride.unwrap_or(0)));
            ty = element;
        }
        let vector = |ty| self.components(ty).map_or((0, 0), |(s, count)| (s.bits() / 8, count));
        start.saturating_add(match self[ty] {
            TypeKind::Struct { size, .. } => size,
            TypeKind::Pointer { .. } => 8,
            TypeKind::Matrix { column, count: columns } => {
                let (bytes, rows) = vector(column);
                let layout =
                    matrix.unwrap_or(MatrixLayout { stride: rows * bytes, row_major: false });
                let (major, minor) =
                    if layout.row_major { (rows, columns) } else { (columns, rows) };
                u64::from(major - 1) * u64::from(layout.stride) + u64::from(minor * bytes)
            }
            _ => u64::from(vector(ty).0 * vector(ty).1),
        })
    }

    /// Until its `OpTypePointer` comes, the pointer points to itself.
    pub(super) fn declare_forward_pointer(&mut self, inst: &Instruction) -> Result<(), Problem> {
        let id = inst.operands[0];
        let class = storage_class(inst.operands[1])?;
        let is_later_pointer = |d: Instruction| {
            matches!(d.op, Op::TypePointer | Op::TypeUntypedPointerKHR)
                && d.position > inst.position
        };
        if !self.binary.definition(id).is_some_and(is_later_pointer) {
            return Err(invalid!("%{id} is not a pointer type that is declared later"));
        }
        if class != StorageClass::PhysicalStorageBuffer {
            return Err(invalid!("only a PhysicalStorageBuffer pointer may be declared forward"));
        }
        if let Declaration::Other = self.declaration(id) {
            let pointee = TypeId(self.types.len() as u32);
            let ty = self.add_type(id, TypeKind::Pointer { class, pointee, stride: None })?;
            self.define(id, Declaration::Type(ty));
        }
        Ok(())
    }

    pub(super) fn declare_type(&mut self, inst: &Instruction) -> Result<TypeId, Problem> {
        let kind = match inst.op {
            Op::TypeUntypedPointerKHR => TypeKind::Pointer {
                class: storage_class(inst.operands[0])?,
                pointee: self.add_type(inst.result, TypeKind::Untyped)?,
                stride: self.binary.decoration(inst.result, Decoration::ArrayStride),
            },
            _ => self.read_type(inst)?,
        };
        if let Declaration::Type(forward) = self.declaration(inst.result) {
            if !matches!(kind, TypeKind::Pointer { class: StorageClass::PhysicalStorageBuffer, .. })
            {
                return Err(invalid!("its storage class is not that of its forward declaration"));
            }
            self.types[forward.index()].kind = kind;
            return Ok(forward);
        }
        self.add_type(inst.result, kind)
    }

    fn add_type(&mut self, id: Id, kind: TypeKind) -> Result<TypeId, Problem> {
        let part = |ty: TypeId| &self.types[ty.index()];
        let (depth, struct_depth) = match &kind {
            &TypeKind::Array { element, .. } => {
                (part(element).depth + 1, part(element).struct_depth)
            }
            TypeKind::Struct { members, .. } => {
                let parts = members.iter().map(|member| part(member.ty));
                let depth = parts.clone().map(|part| part.depth).max().unwrap_or(0);
                let struct_depth = parts.map(|part| part.struct_depth).max().unwrap_or(0);
                (depth + 1, struct_depth + 1)
            }
            _ => (0, 0),
        };
        limits::TYPE_DEPTH.check(depth.into())?;
        limits::STRUCT_DEPTH.check(struct_depth.into())?;
        self.types.push(Type { id, kind, depth, struct_depth });
        Ok(TypeId(self.types.len() as u32 - 1))
    }

    fn read_type(&self, inst: &Instruction) -> Result<TypeKind, Problem> {
        let words = inst.operands;
        let stride = || {
            self.layout_number(
                inst.result.into(),
                [Decoration::ArrayStride, Decoration::ArrayStrideIdEXT],
            )
        };
        Ok(match (inst.op, words) {
            (Op::TypeVoid, _) => TypeKind::Void,
            (Op::TypeBool, _) => TypeKind::Scalar(Scalar::Bool),
            (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), signed]) => {
                TypeKind::Scalar(Scalar::Int { bits, signed: signed != 0 })
            }
            (Op::TypeFloat, &[bits @ (16 | 32 | 64)]) => TypeKind::Scalar(Scalar::Float { bits }),
            (Op::TypeFloat, &[16, encoding]) if encoding == FPEncoding::BFloat16KHR as u32 => {
                TypeKind::Scalar(Scalar::BFloat16)
            }
            (Op::TypeInt | Op::TypeFloat, &[bits, ..]) => {
                return Err(Problem::Unsupported(format!("this kind of {bits}-bit number")));
            }
            (Op::TypeVector | Op::TypeMatrix, _) => self.read_vector_or_matrix(inst)?,
            (Op::TypeArray | Op::TypeRuntimeArray, _) => TypeKind::Array {
                element: self.part(words[0])?,
                length: words.get(1).map(|&length| self.array_length(length)).transpose()?,
                stride: stride(),
            },
            (Op::TypeCooperativeMatrixKHR, _) => self.read_cooperative_matrix(words)?,
            (Op::TypeStruct, _) => self.read_struct(inst)?,
            (Op::TypePointer, _) => {
                let (class, pointee) = (storage_class(words[0])?, self.ty(words[1])?);
                TypeKind::Pointer { class, pointee, stride: stride() }
            }
            (Op::TypeImage, _) => TypeKind::Image(self.read_image(words)?),
            (Op::TypeSampler, _) => TypeKind::Sampler,
            (Op::TypeSampledImage, _) => match self[self.ty(words[0])?] {
                TypeKind::Image(image) => TypeKind::SampledImage(image),
                _ => return Err(invalid!("%{} is not an image type", words[0])),
            },
            (Op::TypeFunction, _) => {
                words.iter().try_for_each(|&id| self.ty(id).map(drop))?;
                TypeKind::Function
            }
            (Op::TypeAccelerationStructureKHR, _) => TypeKind::AccelerationStructure,
            (Op::TypeRayQueryKHR, _) => TypeKind::RayQuery,
            (op, _) => TypeKind::Foreign(op),
        })
    }

    /// One of the two decorations gives it as a literal, or the other as a constant.
    fn layout_number(&self, target: Annotated, [literal, by_id]: [Decoration; 2]) -> Option<u32> {
        let constant =
            || self.integer_constant(self.binary.decoration(target, by_id)?).ok()?.try_into().ok();
        self.binary.decoration(target, literal).or_else(constant)
    }

    fn read_vector_or_matrix(&self, inst: &Instruction) -> Result<TypeKind, Problem> {
        let (part, count) = (self.ty(inst.operands[0])?, inst.operands[1]);
        match (inst.op, self.components(part)) {
            _ if !(2..=4).contains(&count) => Err(invalid!("its size is {count}, not 2, 3 or 4")),
            (Op::TypeVector, Some((_, 1))) => Ok(TypeKind::Vector { component: part, count }),
            (Op::TypeVector, _) => Err(invalid!("its components are not scalars")),
            (_, Some((Scalar::Float { .. }, 2..))) => Ok(TypeKind::Matrix { column: part, count }),
            _ => Err(invalid!("its columns are not vectors of floats")),
        }
    }

    /// Any size passes, since a module is also read before its constants have been specialised.
    fn read_cooperative_matrix(&self, words: &[u32]) -> Result<TypeKind, Problem> {
        let component = self.ty(words[0])?;
        let Some((scalar @ (Scalar::Int { .. } | Scalar::Float { .. }), 1)) =
            self.components(component)
        else {
            return Err(invalid!("its components are not numbers"));
        };
        let number = |at: usize| self.integer_constant(words[at]).map(|value| value as u32);
        let (scope, rows, columns, role) = (number(1)?, number(2)?, number(3)?, number(4)?);
        let length = (rows.saturating_mul(columns) / self.subgroup_size).max(1);
        let matrix = CooperativeMatrix { component, scalar, scope, rows, columns, role, length };
        Ok(TypeKind::CooperativeMatrix(matrix))
    }

    fn read_struct(&self, inst: &Instruction) -> Result<TypeKind, Problem> {
        let mut size = 0u64;
        let mut members = Vec::with_capacity(inst.operands.len());
        for (index, &ty) in (0..).zip(inst.operands) {
            let (ty, target) = (self.part(ty)?, Annotated::member(inst.result, index));
            let offset = self.layout_number(target, [Decoration::Offset, Decoration::OffsetIdEXT]);
            let matrix = self.binary.decoration(target, Decoration::MatrixStride).map(|stride| {
                let row_major = self.binary.is_decorated(target, Decoration::RowMajor);
                MatrixLayout { stride, row_major }
            });
            size =
                size.max(self.explicit_size(ty, matrix).saturating_add(offset.unwrap_or(0).into()));
            members.push(Member { ty, offset, matrix });
        }
        Ok(TypeKind::Struct { members, size })
    }

    fn read_image(&self, words: &[u32]) -> Result<Image, Problem> {
        Ok(Image {
            sampled_type: self.ty(words[0])?,
            dim: Dim::from_u32(words[1]).ok_or_else(|| invalid!("Dim {} is unknown", words[1]))?,
            arrayed: words[3] != 0,
            multisampled: words[4] != 0,
            storage: words[5] == 2,
            format: ImageFormat::from_u32(words[6])
                .ok_or_else(|| invalid!("image format {} is unknown", words[6]))?,
        })
    }

    /// The type `id`, as an element or a member.
    fn part(&self, id: Id) -> Result<TypeId, Problem> {
        let ty = self.ty(id)?;
        match self[ty] {
            TypeKind::Void | TypeKind::Function | TypeKind::Untyped => {
                Err(invalid!("type %{id} has no values"))
            }
            _ => Ok(ty),
        }
    }

    fn array_length(&self, id: Id) -> Result<u32, Problem> {
        let length = self.integer_constant(id)?;
        if length < 1 {
            let name = self.binary.label(id);
            return Err(invalid!("its length, {name}, is {length}, but must be at least 1"));
        }
        limits::ARRAY_LENGTH.check(length as u64)?;
        Ok(length as u32)
    }
}

pub(super) fn storage_class(word: u32) -> Result<StorageClass, Problem> {
    StorageClass::from_u32(word).ok_or_else(|| invalid!("storage class {word} is unknown"))
}
