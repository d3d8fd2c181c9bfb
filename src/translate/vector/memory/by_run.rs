//! Indices that are looked up in constant memory once for each run of lanes, as the primitive of a
//! quad is. Scalar code looks them up again, so that what they index needs no gather.

use smallvec::SmallVec;

use super::{Analyses, Emitter};
use crate::ir::{Op, Space, Value};
use crate::llvm_wrap as llvm;

/// How many instructions deep an index is followed.
const MAX_DEPTH: u32 = 6;

impl<'m> Emitter<'m> {
    /// One lane of a value that has a [`Self::scalar_run`].
    pub(super) fn scalar_in_lane(&mut self, value: Value, lane: usize) -> llvm::Value<'m> {
        let (b, inst) = (self.b, &self.function[value]);
        if let Some((offsets, _)) =
            self.analyses.shapes.offsets(value).filter(|_| self.analyses.is_scalar(value))
        {
            let first = self.get(value);
            return match offsets[lane] {
                0 => first,
                offset => b.add(first, b.u32(offset)),
            };
        }
        if inst.op.memory().is_none() {
            let operands: SmallVec<[_; 2]> =
                inst.args.iter().map(|&arg| self.scalar_in_lane(arg, lane)).collect();
            return self.apply(value, &operands);
        }
        let mut site = self.site(&[value]);
        for (index, stride) in std::mem::take(&mut site.terms) {
            let index = self.scalar_in_lane(index, lane);
            site.start = b.add(self.simd.scale(index, stride), site.start);
        }
        self.load_at_start(&site)
    }
}

impl Analyses<'_> {
    /// The length of the aligned runs of lanes in which `index` is equal, if scalars can find it.
    pub(super) fn scalar_run(&self, index: Value) -> Option<u32> {
        self.scalar_run_within(index, MAX_DEPTH)
    }

    fn scalar_run_within(&self, value: Value, depth: u32) -> Option<u32> {
        let inst = &self.function[value];
        if self.is_scalar(value) {
            return Some(self.shapes.equal_run(self.shapes.of(value)));
        }
        let is_lookup = || {
            let address = self.function.address(value);
            address.space == Space::Constant
                && self.is_uniform(address.base)
                && self.is_uniform(address.size)
        };
        match inst.op {
            Op::Binary(_) | Op::Convert(_) => {}
            Op::Load(_) if is_lookup() => {}
            _ => return None,
        }
        let depth = depth.checked_sub(1)?;
        let mut operands = inst.args.iter();
        operands
            .try_fold(self.lanes, |run, &arg| Some(run.min(self.scalar_run_within(arg, depth)?)))
    }
}
