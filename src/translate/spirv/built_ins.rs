//! Built-in inputs.

use std::mem::offset_of;

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode};
use smallvec::smallvec;

use super::places::Place;
use super::values::Scalars;
use super::{Result, Translator};
use crate::abi::Dispatch;
use crate::ir::{Expr, Type};
use crate::spirv_parse::{Global, Problem, invalid};

impl<'b> Translator<'b> {
    /// A private variable that holds the built-in.
    pub(super) fn built_in_input(&self, global: &Global) -> Result<Place<'b>> {
        let built_in = self.module.binary.decoration(global.id, Decoration::BuiltIn);
        let built_in = built_in
            .and_then(BuiltIn::from_u32)
            .ok_or_else(|| invalid!("an input of a compute shader must be a known built-in"))?;
        let scalars = self.built_in(built_in)?;
        let count = scalars.len();
        if self.module.components(global.ty).is_none()
            || self.types.scalar_types(global.ty)?[..] != [Type::I32; 4][..count]
        {
            return Err(invalid!("{built_in:?} must have {count} 32-bit integer components"));
        }
        let place = self.allocate(global.ty)?;
        self.store(&place, self.unflatten(global.ty, scalars)?)?;
        Ok(place)
    }

    fn built_in(&self, built_in: BuiltIn) -> Result<Scalars<'b>> {
        let (b, size) = (self.b, self.workgroup_size);
        let by_axis = |value: &dyn Fn(usize) -> Expr<'b>| (0..3).map(value).collect();
        Ok(match built_in {
            BuiltIn::WorkgroupSize => by_axis(&|axis| b.u32(size[axis])),
            BuiltIn::WorkgroupId => by_axis(&|axis| b.group_id(axis as u8)),
            BuiltIn::NumWorkgroups => by_axis(&|axis| {
                let count = offset_of!(Dispatch, group_count) + axis * size_of::<u32>();
                b.context(size_of::<Dispatch>()).offset(count as u32).load(Type::I32)
            }),
            BuiltIn::LocalInvocationId => by_axis(&|axis| self.local_id(axis)),
            BuiltIn::GlobalInvocationId => {
                by_axis(&|axis| b.group_id(axis as u8) * size[axis] + self.local_id(axis))
            }
            BuiltIn::LocalInvocationIndex if self.has_square_quads() => {
                smallvec![
                    (self.local_id(2) * size[1] + self.local_id(1)) * size[0] + self.local_id(0)
                ]
            }
            BuiltIn::LocalInvocationIndex => smallvec![b.invocation_index()],
            BuiltIn::DeviceIndex => smallvec![b.u32(0)],
            BuiltIn::SubgroupSize => smallvec![b.u32(b.subgroup_size())],
            BuiltIn::SubgroupId => smallvec![b.subgroup_id()],
            BuiltIn::SubgroupLocalInvocationId => smallvec![b.lane()],
            BuiltIn::NumSubgroups => {
                smallvec![b.u32(size.iter().product::<u32>().div_ceil(b.subgroup_size()))]
            }
            BuiltIn::SubgroupEqMask => self.ballot_words(self.own_lane()),
            BuiltIn::SubgroupLtMask => self.ballot_words(self.lanes_below()),
            BuiltIn::SubgroupLeMask => self.ballot_words(self.lanes_up_to()),
            BuiltIn::SubgroupGtMask => self.ballot_words(self.all_lanes() ^ self.lanes_up_to()),
            BuiltIn::SubgroupGeMask => self.ballot_words(self.all_lanes() ^ self.lanes_below()),
            _ => {
                return Err(Problem::Unsupported(format!(
                    "the built-in {built_in:?} in this stage"
                )));
            }
        })
    }

    /// Whether each four lanes are 2×2 invocations, and not four in a row.
    fn has_square_quads(&self) -> bool {
        self.derivative_groups == Some(ExecutionMode::DerivativeGroupQuadsKHR)
    }

    /// Leaves out the steps that change nothing, which would hide how the id runs across lanes.
    fn local_id(&self, axis: usize) -> Expr<'b> {
        let size = self.workgroup_size;
        if size[axis] == 1 {
            return self.b.u32(0);
        }
        if self.has_square_quads() && axis < 2 {
            let index = self.b.invocation_index();
            let quads = (index >> 2).udiv(if axis == 0 { 1 } else { size[0] / 2 });
            return quads.urem(size[axis] / 2) * 2 + ((index >> axis as u32) & 1);
        }
        let rows = self.b.invocation_index().udiv(size[..axis].iter().product::<u32>());
        if size[axis + 1..].iter().all(|&outer| outer == 1) { rows } else { rows.urem(size[axis]) }
    }
}
