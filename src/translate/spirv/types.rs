//! What follows from a type alone: its scalars, where its parts lie, and what it may be taken for.

use std::ops::Index;
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::footprints::{
    DESCRIPTOR, Footprint, Footprints, LOGICAL_POINTER, SAMPLED_IMAGE, ir_type,
};
use super::limits::TranslationProgress;
use super::places::{Arrangement, Cells, Step};
use super::ray_queries::QUERY_WORDS;
use super::{Result, support};
use crate::ir::Type;
use crate::spirv_parse::{
    Constant, ConstantId, CooperativeMatrix, Module, Problem, TypeId, TypeKind, invalid,
};

/// The types of a module. It writes no code, but walking a type counts as work.
pub struct Types<'b> {
    module: &'b Module,
    footprints: Footprints,
    progress: Rc<TranslationProgress<'b>>,
}

impl Index<TypeId> for Types<'_> {
    type Output = Footprint;

    fn index(&self, ty: TypeId) -> &Footprint {
        &self.footprints[ty]
    }
}

impl<'b> Types<'b> {
    pub fn new(module: &'b Module, progress: Rc<TranslationProgress<'b>>) -> Self {
        Self { module, footprints: Footprints::new(module), progress }
    }

    /// The step to the constituent at a literal index.
    pub fn step(&self, ty: TypeId, arrangement: Arrangement, index: u32) -> Result<Step> {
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
    pub fn stride(&self, ty: TypeId, arrangement: Arrangement) -> Result<Step> {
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
    pub fn cells(&self, ty: TypeId, arrangement: Arrangement) -> Result<Cells> {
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
                TypeKind::Pointer { .. } | TypeKind::AccelerationStructure => {
                    cells.push((Type::I64, offset))
                }
                TypeKind::RayQuery => {
                    cells.extend((0..QUERY_WORDS).map(|at| placed(&(Type::I32, 4 * at))))
                }
                _ if self.footprints[ty].scalars == 0 => {}
                _ => {
                    let count = self.module.part_count(ty).unwrap_or(0);
                    self.progress.spend(count as usize)?;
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
    pub fn check_has_values(&self, ty: TypeId) -> Result<()> {
        match self.module[ty] {
            _ if !self.footprints[ty].has_no_values => Ok(()),
            TypeKind::Foreign(op) => Err(support::refuse(op)),
            _ => Err(invalid!("type %{} has no values of a fixed size", self.module.type_id(ty))),
        }
    }

    /// The types of the scalars of a type that is not large.
    pub fn scalar_types(&self, ty: TypeId) -> Result<SmallVec<[Type; 16]>> {
        Ok(self.cells(ty, Default::default())?.into_iter().map(|(ty, _)| ty).collect())
    }

    /// Accepts types that differ in name only, as producers' duplicates do. A pointer carries the
    /// type of what it points to, and large values are compared when they are copied.
    pub fn check_alike(&self, found: TypeId, expected: TypeId) -> Result<()> {
        use TypeKind::Pointer;
        let (left, right) = (&self.footprints[found], &self.footprints[expected]);
        let is_alike = found == expected
            || match (&self.module[found], &self.module[expected]) {
                (Pointer { class, .. }, Pointer { class: other, .. }) => class == other,
                (Pointer { .. }, _) | (_, Pointer { .. }) => false,
                _ if left.has_logical_pointers || right.has_logical_pointers => false,
                _ if left.scalars != right.scalars => false,
                _ => left.is_large() || self.scalar_types(found)? == self.scalar_types(expected)?,
            };
        if is_alike {
            return Ok(());
        }
        let (found, expected) = (self.module.type_id(found), self.module.type_id(expected));
        Err(invalid!("a value of type %{found} stands where one of type %{expected} must"))
    }

    /// The type, offset and bits of each scalar of a constant.
    pub fn constant_cells(
        &self,
        ty: TypeId,
        constant: ConstantId,
    ) -> Result<SmallVec<[(Type, u32, u64); 4]>> {
        let mut cells = SmallVec::new();
        let mut pending: SmallVec<[_; 8]> = smallvec![(ty, constant, 0u32)];
        while let Some((ty, constant, start)) = pending.pop() {
            if let Constant::Composite(parts) = &self.module[constant] {
                self.progress.spend(parts.len())?;
                for (index, &part) in parts.iter().enumerate().rev() {
                    let step = self.step(ty, Arrangement::default(), index as u32)?;
                    pending.push((step.ty, part, start + step.offset));
                }
            } else {
                let bits = self.module.constant_bits(constant);
                let own = self.cells(ty, Arrangement::default())?;
                cells.extend(own.into_iter().map(|(ty, offset)| (ty, start + offset, bits)));
            }
        }
        Ok(cells)
    }

    /// What an array of arrays is made of, and of how many. Any other type is one of itself.
    pub fn innermost(&self, mut ty: TypeId) -> (TypeId, u32) {
        let mut count = 1u32;
        while let TypeKind::Array { element, length, .. } = self.module[ty] {
            (ty, count) = (element, count.saturating_mul(length.unwrap_or(0)));
        }
        (ty, count)
    }
}
