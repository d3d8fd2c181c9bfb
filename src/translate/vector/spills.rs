//! Memory for a value that passes through a phi, or from one phase to a later one.

use super::Simd;
use super::kernel_memory::{KernelMemory, ScratchArray};
use super::phases::Phases;
use crate::llvm_wrap as llvm;

/// Memory for one value. Its methods take the number of the running subgroup, which is `None`
/// between phases.
#[derive(Clone, Copy)]
pub(super) struct Spill<'m> {
    simd: &'m Simd<'m>,
    value_type: llvm::Type<'m>,
    /// Wider than `value_type` for some booleans.
    stored_type: llvm::Type<'m>,
    backing: SpillMemory<'m>,
}

#[derive(Clone, Copy)]
enum SpillMemory<'m> {
    /// LLVM turns these into registers.
    Stack(llvm::Value<'m>),
    PerSubgroup(ScratchArray),
}

type Subgroup<'m> = Option<llvm::Value<'m>>;

impl<'m> Spill<'m> {
    /// For a value that all subgroups share, or that each is done with before the next begins.
    pub fn on_stack(simd: &'m Simd<'m>, value_type: llvm::Type<'m>) -> Self {
        let stored_type = stored_type(simd, value_type);
        Self {
            simd,
            value_type,
            stored_type,
            backing: SpillMemory::Stack(simd.b.alloca(stored_type)),
        }
    }

    pub fn per_subgroup(
        simd: &'m Simd<'m>,
        value_type: llvm::Type<'m>,
        phases: &Phases,
        memory: &mut KernelMemory,
    ) -> Self {
        let stored_type = stored_type(simd, value_type);
        let array = memory.reserve_array(stored_type.bytes().into(), phases.subgroup_count());
        Self { simd, value_type, stored_type, backing: SpillMemory::PerSubgroup(array) }
    }

    pub fn is_per_subgroup(self) -> bool {
        matches!(self.backing, SpillMemory::PerSubgroup(_))
    }

    /// Makes sure that no lane is LLVM's `undef`, which could defeat a bounds check.
    pub fn clear(self) {
        if let SpillMemory::Stack(pointer) = self.backing {
            self.simd.b.store(self.stored_type.zero(), pointer);
        }
    }

    pub fn read(self, subgroup: Subgroup<'m>) -> llvm::Value<'m> {
        let stored = self.read_stored(subgroup);
        if self.is_widened() { self.simd.are_negative(stored) } else { stored }
    }

    /// Writes the lanes that are set in `lanes`, or all of them.
    pub fn write(
        self,
        subgroup: Subgroup<'m>,
        value: llvm::Value<'m>,
        lanes: Option<llvm::Value<'m>>,
    ) {
        let mut stored = if self.is_widened() { self.simd.signs(value) } else { value };
        if let Some(lanes) = lanes.filter(|_| stored.ty().lanes().is_some()) {
            stored = self.simd.b.select(lanes, stored, self.read_stored(subgroup));
        }
        self.simd.b.store(stored, self.pointer(subgroup));
    }

    fn is_widened(self) -> bool {
        self.stored_type != self.value_type
    }

    fn read_stored(self, subgroup: Subgroup<'m>) -> llvm::Value<'m> {
        self.simd.b.load(self.stored_type, self.pointer(subgroup))
    }

    fn pointer(self, subgroup: Subgroup<'m>) -> llvm::Value<'m> {
        match self.backing {
            SpillMemory::Stack(pointer) => pointer,
            SpillMemory::PerSubgroup(array) => {
                array.element(self.simd.b, subgroup.expect("in a phase"))
            }
        }
    }
}

/// Without mask registers, LLVM would pack a vector of booleans into bytes and back.
fn stored_type<'m>(simd: &Simd<'m>, value_type: llvm::Type<'m>) -> llvm::Type<'m> {
    let is_boolean = value_type == value_type.with_int(1);
    if is_boolean && !simd.isa.avx512 { value_type.with_int(32) } else { value_type }
}
