//! Places in memory, and where the parts of a type lie in them.

use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::descriptors::Descriptors;
use super::footprints::{DESCRIPTOR, LOGICAL_POINTER, SAMPLED_IMAGE, ir_type};
use super::image_values::Opaque;
use super::marks::Subscripts;
use super::{Result, Translator, support};
use crate::ir::{Expr, Pointer, Space, Type};
use crate::spirv_parse::{
    CooperativeMatrix, MatrixLayout, Problem, Target, TypeId, TypeKind, invalid,
};

/// Memory that holds a value of type `ty`.
#[derive(Clone)]
pub struct Place<'b> {
    pub pointer: Pointer<'b>,
    pub ty: TypeId,
    pub arrangement: Arrangement,
    /// Its buffer device address, if it was reached through one.
    pub address: Option<Expr<'b>>,
    /// Set while `ty` is an array of descriptors, which `pointer` then points to.
    pub descriptors: Option<Descriptors>,
    /// Set for images, samplers and texels, which are not in any memory that `pointer` can reach.
    pub opaque: Option<Rc<Opaque<'b>>>,
    pub subscripts: Subscripts<'b>,
    /// Whether it is part of a struct, and so may have neighbours of other types.
    in_struct: bool,
}

/// How a type is laid out.
#[derive(Clone, Copy, Default)]
pub enum Arrangement {
    /// As its footprint says, whatever its decorations.
    #[default]
    Natural,
    /// As its decorations say. A matrix or a column takes its layout from the member around it.
    Explicit(Option<MatrixLayout>),
    /// An array whose elements are natural, and this many bytes apart: one is in each vertex.
    Vertices(u32),
}

impl Arrangement {
    pub fn is_explicit(self) -> bool {
        matches!(self, Self::Explicit(_))
    }
}

/// The way from a composite to one of its constituents.
pub struct Step {
    pub ty: TypeId,
    pub arrangement: Arrangement,
    pub offset: u32,
}

/// The type and offset of each scalar of a value.
pub type Cells = SmallVec<[(Type, u32); 16]>;

impl<'b> Place<'b> {
    pub fn new(pointer: Pointer<'b>, ty: TypeId) -> Self {
        let arrangement = Arrangement::Natural;
        Self {
            pointer,
            ty,
            arrangement,
            address: None,
            descriptors: None,
            opaque: None,
            subscripts: None,
            in_struct: false,
        }
    }

    pub fn explicit(pointer: Pointer<'b>, ty: TypeId) -> Self {
        Self { arrangement: Arrangement::Explicit(None), ..Self::new(pointer, ty) }
    }

    /// If this is an array of descriptors, how many its binding has.
    pub fn descriptor_count(&self) -> Option<Expr<'b>> {
        match (self.descriptors, self.opaque.as_deref()) {
            (Some(descriptors), _) => Some(self.pointer.size().udiv(descriptors.size())),
            (_, Some(Opaque::Bound(arrays, index))) => Some(index.like(arrays[0].count)),
            _ => None,
        }
    }

    /// The same place, with its accesses made volatile if `volatile`.
    pub fn volatile(&self, volatile: bool) -> Self {
        Self { pointer: self.pointer.volatile(volatile), ..self.clone() }
    }
}

impl<'b> Translator<'b> {
    /// The constituent of a place at a literal index.
    pub(super) fn part(&self, place: &Place<'b>, index: u32) -> Result<Place<'b>> {
        if !matches!(self.module[place.ty], TypeKind::Struct { .. }) {
            return self.element(place, self.b.u32(index));
        }
        let Step { ty, arrangement, offset } = self.step(place.ty, place.arrangement, index)?;
        let is_coherent = matches!(place.pointer.space(), Space::Buffer | Space::Shared)
            && self.is_coherent(Target::member(self.module.type_id(place.ty), index));
        Ok(Place {
            pointer: place.pointer.offset(offset).volatile(is_coherent),
            ty,
            arrangement,
            address: place.address.map(|address| address + offset),
            descriptors: None,
            opaque: None,
            subscripts: place.subscripts.clone(),
            in_struct: true,
        })
    }

    /// An element of an array, a column of a matrix or a component of a vector.
    pub(super) fn element(&self, place: &Place<'b>, mut index: Expr<'b>) -> Result<Place<'b>> {
        let subscripts = self.subscripts(place, index);
        if let Some(descriptors) = place.descriptors {
            return Ok(Place { subscripts, ..self.descriptor_element(place, descriptors, index)? });
        }
        if let Some(opaque) = &place.opaque {
            return Ok(Place { subscripts, ..self.opaque_element(place, opaque, index)? });
        }
        let Step { ty, arrangement, offset: stride } = self.stride(place.ty, place.arrangement)?;
        // The bounds of a private variable would let an index stray into a member of another type.
        let length = match place.arrangement {
            Arrangement::Vertices(_) => Some(self.vertex_count(&place.pointer)),
            _ if place.in_struct && place.pointer.space() == Space::Private => {
                self.module.part_count(place.ty).map(|length| self.b.u32(length))
            }
            _ => None,
        };
        if let Some(length) = length {
            let wide =
                if index.ty() == Type::I64 { index } else { index.resize_unsigned(Type::I32) };
            index = wide.ult(length.resize_unsigned(wide.ty())).select(wide, u32::MAX);
        }
        let address = place.address.map(|at| at + index.resize_unsigned(Type::I64) * stride);
        Ok(Place {
            pointer: place.pointer.index(index, stride),
            ty,
            arrangement,
            address,
            opaque: None,
            subscripts,
            ..*place
        })
    }

    /// The step to the constituent at a literal index.
    pub(super) fn step(&self, ty: TypeId, arrangement: Arrangement, index: u32) -> Result<Step> {
        let TypeKind::Struct { members, .. } = &self.module[ty] else {
            let step = self.stride(ty, arrangement)?;
            return Ok(Step { offset: step.offset.saturating_mul(index), ..step });
        };
        let part = self.module.part_type(ty, index)?;
        let member = members[index as usize];
        Ok(match arrangement {
            Arrangement::Natural | Arrangement::Vertices(_) => Step {
                ty: part,
                arrangement,
                offset: self.footprints[ty].members[index as usize].1,
            },
            Arrangement::Explicit(_) => Step {
                ty: part,
                arrangement: Arrangement::Explicit(member.matrix),
                offset: member.offset.ok_or_else(|| self.undecorated(ty, "an Offset"))?,
            },
        })
    }

    /// The step to element 1 of anything but a struct.
    pub(super) fn stride(&self, ty: TypeId, arrangement: Arrangement) -> Result<Step> {
        use Arrangement::Explicit;
        let (part, offset) = match (&self.module[ty], arrangement) {
            (&TypeKind::Array { element, stride, .. }, Explicit(_)) => {
                (element, stride.ok_or_else(|| self.undecorated(ty, "an ArrayStride"))?)
            }
            (&TypeKind::Array { element, .. }, Arrangement::Vertices(offset)) => {
                return Ok(Step { ty: element, arrangement: Arrangement::Natural, offset });
            }
            (&TypeKind::Matrix { column, .. }, Explicit(Some(layout))) => {
                let component = self.footprints[self.module.part_type(column, 0)?].bytes;
                (column, if layout.row_major { component } else { layout.stride })
            }
            (&TypeKind::Vector { component, .. }, Explicit(Some(layout))) if layout.row_major => {
                (component, layout.stride)
            }
            (
                &(TypeKind::Array { element: part, .. }
                | TypeKind::Matrix { column: part, .. }
                | TypeKind::CooperativeMatrix(CooperativeMatrix { component: part, .. })
                | TypeKind::Vector { component: part, .. }),
                _,
            ) => (part, self.footprints[part].bytes),
            _ => return Err(invalid!("type %{} cannot be indexed", self.module.type_id(ty))),
        };
        Ok(Step { ty: part, arrangement, offset })
    }

    fn undecorated(&self, ty: TypeId, decoration: &str) -> Problem {
        invalid!("type %{} lacks {decoration} decoration", self.module.type_id(ty))
    }

    /// Every scalar of a type, in the order of a flat value.
    pub(super) fn cells(&self, ty: TypeId, arrangement: Arrangement) -> Result<Cells> {
        self.check_has_values(ty)?;
        let mut cells = Cells::new();
        let mut pending: SmallVec<[Step; 8]> = smallvec![Step { ty, arrangement, offset: 0 }];
        while let Some(Step { ty, arrangement, offset }) = pending.pop() {
            let placed = |&(ty, at): &(Type, u32)| (ty, offset.saturating_add(at));
            match self.module[ty] {
                TypeKind::Scalar(scalar) => cells.push((ir_type(scalar), offset)),
                TypeKind::Pointer { .. } if self.footprints[ty].has_logical_pointers => {
                    cells.extend(LOGICAL_POINTER.iter().map(placed));
                }
                TypeKind::Image(_) | TypeKind::Sampler => {
                    cells.extend(DESCRIPTOR.iter().map(placed))
                }
                TypeKind::SampledImage(_) => cells.extend(SAMPLED_IMAGE.iter().map(placed)),
                TypeKind::Pointer { .. } => cells.push((Type::I64, offset)),
                _ if self.footprints[ty].scalars == 0 => {}
                _ => {
                    let count = self.module.part_count(ty).unwrap_or(0);
                    self.spend(count as usize)?;
                    for index in (0..count).rev() {
                        let step = self.step(ty, arrangement, index)?;
                        pending.push(Step { offset: offset.saturating_add(step.offset), ..step });
                    }
                }
            }
        }
        Ok(cells)
    }

    /// Refuses a type that cannot be loaded, stored or computed.
    pub(super) fn check_has_values(&self, ty: TypeId) -> Result<()> {
        match self.module[ty] {
            _ if !self.footprints[ty].has_no_values => Ok(()),
            TypeKind::Foreign(op) => Err(support::refuse(op)),
            _ => Err(invalid!("type %{} has no values of a fixed size", self.module.type_id(ty))),
        }
    }
}
