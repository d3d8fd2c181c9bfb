//! Looks at other lanes' private memory. That is interleaved by lane, so what a lane has just loaded
//! can be broadcast from where it lies, which takes no shuffle and no register.

use super::Emitter;
use crate::ir::{Access, Op, Space, Value};
use crate::llvm_wrap as llvm;

/// How many instructions before the `Peek` its load may stand.
const MAX_DISTANCE: usize = 2048;
/// Shorter runs of equal lanes are better shuffled.
const MIN_RUN: u32 = 8;

impl<'m> Emitter<'m> {
    /// `None` unless it peeks at a load from private memory that has not changed since, and long
    /// runs of lanes are known to ask for the same lane, or all for the same two words in turn.
    pub(in super::super) fn peek_in_memory(&mut self, peek: Value) -> Option<llvm::Value<'m>> {
        let (b, function) = (self.b, self.function);
        let (Op::Peek, &[load, lane]) = (function[peek].op, &function[peek].args[..]) else {
            return None;
        };
        let Op::Load(Access { space: Space::Private, .. }) = function[load].op else { return None };
        let (first, (offsets, _)) =
            self.analyses.shapes.known_base(lane).zip(self.analyses.shapes.offsets(lane))?;
        let run = self.analyses.shapes.equal_run(self.analyses.shapes.of(lane));
        let between = &function.instructions[load.index()..peek.index()];
        let is_pair = function[peek].ty.bytes() == 4
            && first.is_multiple_of(2)
            && (0..).zip(offsets).all(|(lane, &offset)| offset == lane & 1);
        if run < MIN_RUN.min(self.simd.lanes) && !is_pair
            || between.len() > MAX_DISTANCE
            || between.iter().any(|inst| {
                matches!(inst.op, Op::Store(_) | Op::Local(_) | Op::Barrier | Op::Invoke(_))
                    || inst.op.is_control()
            })
            || !function
                .address(load)
                .terms
                .iter()
                .all(|&(index, _)| self.analyses.is_uniform(index))
        {
            return None;
        }
        let site = self.site(&[load]);
        let (element, lanes) = (self.element_type(&site), self.checked_pointer(&site, false));
        let place = |offset: u32| {
            b.offset(
                lanes,
                b.u64((first.wrapping_add(offset) % self.simd.lanes * site.bytes).into()),
            )
        };
        let read = |offset: &u32| b.load(element, place(*offset));
        if is_pair {
            let pairs = b.splat(b.load(b.module.int_type(64), place(0)), self.simd.lanes / 2);
            return Some(b.bitcast(pairs, element.vector(self.simd.lanes)));
        }
        if self.analyses.is_uniform(peek) {
            return Some(read(&0));
        }
        let runs = offsets.iter().step_by(run as usize).map(|offset| b.splat(read(offset), run));
        Some(b.concat(&runs.collect::<Vec<_>>()))
    }
}
