//! Calls to the context's `Callee`, whose operands and results pass through scratch memory.

use std::mem::offset_of;

use super::Emitter;
use crate::abi::{CallFrame, CallRow, Callee, Resources};
use crate::ir::Value;
use crate::llvm_wrap as llvm;

impl<'m> Emitter<'m> {
    pub(super) fn call(&mut self, call: Value) {
        let b = self.b;
        assert!(self.function[call].args.len() <= CallFrame::MAX_WORDS);
        for (number, &word) in self.function[call].args.iter().enumerate() {
            b.store(self.vector(word), self.frame_row(offset_of!(CallFrame, words), number));
        }
        let place = b.u64((offset_of!(Resources, callee) + offset_of!(Callee, function)) as u64);
        let function = b.load(b.module.pointer_type(), b.offset(b.parameter(0), place));
        b.call(
            function,
            &[b.parameter(0), self.frame_row(0, 0), b.resize(self.control.mask(), 64, false)],
        );
    }

    /// A result of the latest call.
    pub(super) fn call_result(&mut self, index: u8) -> llvm::Value<'m> {
        let row = self.frame_row(offset_of!(CallFrame, results), index.into());
        self.b.load(self.b.module.int_type(32).vector(self.simd.lanes), row)
    }

    /// The row with this `number`, of those that start at the offset `first`.
    fn frame_row(&mut self, first: usize, number: usize) -> llvm::Value<'m> {
        self.memory.in_call_frame(first + number * size_of::<CallRow>())
    }
}
