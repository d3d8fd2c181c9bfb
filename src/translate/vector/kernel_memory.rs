//! The memory that a kernel sets aside for itself: scratch memory, stack space and constants.

use rustc_hash::FxHashMap;

use super::Simd;
use crate::abi::CallFrame;
use crate::ir::{Function, TableId, Value};
use crate::llvm_wrap as llvm;

const SCRATCH_ALIGNMENT: u64 = 64;
/// A load from workgroup memory may run this far past what it needs.
const SCRATCH_SLACK: u64 = 64;
const NEAR_SINK_BYTES: u64 = 16;

pub(super) struct KernelMemory<'m> {
    simd: &'m Simd<'m>,
    function: &'m Function,
    /// Where the scratch memory that is in use ends. Workgroup memory is at its start.
    scratch_end: u64,
    /// The scratch offset of the frame that all calls share.
    call_frame: Option<u64>,
    locals: FxHashMap<Value, ScratchArray>,
    temporaries: FxHashMap<(llvm::Type<'m>, Temporary), llvm::Value<'m>>,
    tables: FxHashMap<TableId, llvm::Value<'m>>,
    zeros: Option<llvm::Value<'m>>,
}

/// Scratch memory with an element for each subgroup.
#[derive(Clone, Copy)]
pub(super) struct ScratchArray {
    offset: u64,
    /// Zero if all subgroups use one element in turn.
    stride: u64,
}

/// What stack space is for. Every access reuses the space of the same type and purpose.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Temporary {
    /// The operand or result with this number, in a loop over lanes.
    Operand(usize),
    /// Takes the stores that are out of bounds.
    Sink,
}

impl<'m> KernelMemory<'m> {
    pub fn new(simd: &'m Simd<'m>, function: &'m Function) -> Self {
        Self {
            simd,
            function,
            scratch_end: u64::from(function.shared_bytes) + NEAR_SINK_BYTES,
            call_frame: None,
            locals: FxHashMap::default(),
            temporaries: FxHashMap::default(),
            tables: FxHashMap::default(),
            zeros: None,
        }
    }

    /// The same memory for another function of the kernel, which has a stack frame of its own.
    pub fn for_function(self, simd: &'m Simd<'m>) -> Self {
        Self { simd, temporaries: FxHashMap::default(), ..self }
    }

    /// How much scratch memory the kernel must be given.
    pub fn scratch_bytes(&self) -> u64 {
        self.scratch_end + SCRATCH_SLACK
    }

    /// Reserves `bytes` for each of so many `subgroups`.
    pub fn reserve_array(&mut self, bytes: u64, subgroups: u32) -> ScratchArray {
        ScratchArray { offset: self.reserve(bytes * u64::from(subgroups)), stride: bytes }
    }

    /// Reserves `bytes` for a local: for each of so many `subgroups`, or once for all in turn.
    pub fn reserve_local(
        &mut self,
        local: Value,
        bytes: u64,
        subgroups: Option<u32>,
    ) -> ScratchArray {
        let array = match subgroups {
            Some(subgroups) => self.reserve_array(bytes, subgroups),
            None => ScratchArray { offset: self.reserve(bytes), stride: 0 },
        };
        self.locals.insert(local, array);
        array
    }

    /// `None` if `base` is not a local.
    pub fn local(&self, base: Value) -> Option<ScratchArray> {
        self.locals.get(&base).copied()
    }

    /// The address at `offset` in the [`CallFrame`].
    pub fn in_call_frame(&mut self, offset: usize) -> llvm::Value<'m> {
        let frame = self.call_frame.unwrap_or_else(|| self.reserve(size_of::<CallFrame>() as u64));
        self.call_frame = Some(frame);
        let b = self.simd.b;
        b.offset(b.parameter(1), b.u64(frame + offset as u64))
    }

    pub fn temporary(&mut self, ty: llvm::Type<'m>, purpose: Temporary) -> llvm::Value<'m> {
        *self.temporaries.entry((ty, purpose)).or_insert_with(|| self.simd.b.alloca(ty))
    }

    /// The address of one of the function's tables.
    pub fn table(&mut self, table: TableId) -> llvm::Value<'m> {
        let contents = &self.function.tables[table.index()];
        *self.tables.entry(table).or_insert_with(|| self.simd.b.module.add_constant(contents))
    }

    /// Where an access that is outside goes instead: zeros to read, or a place that nobody reads.
    /// It is large enough for any vector.
    pub fn harmless_place(&mut self, writes: bool) -> llvm::Value<'m> {
        let (module, lanes) = (self.simd.b.module, self.simd.lanes);
        match writes {
            true => self.temporary(module.int_type(64).vector(lanes), Temporary::Sink),
            false => {
                *self.zeros.get_or_insert_with(|| module.add_constant(&vec![0; 8 * lanes as usize]))
            }
        }
    }

    /// A place for one row that nobody reads, right after workgroup memory.
    pub fn near_sink(&self) -> llvm::Value<'m> {
        let b = self.simd.b;
        b.offset(b.parameter(1), b.u64(self.function.shared_bytes.into()))
    }

    /// Returns the offset of the scratch memory that it has reserved.
    fn reserve(&mut self, bytes: u64) -> u64 {
        let offset = self.scratch_end.next_multiple_of(SCRATCH_ALIGNMENT);
        self.scratch_end = offset + bytes;
        offset
    }
}

impl ScratchArray {
    /// The address of the element of a subgroup, whose number has 64 bits.
    pub fn element<'m>(self, b: &llvm::Builder<'m>, subgroup: llvm::Value<'m>) -> llvm::Value<'m> {
        b.offset(b.offset(b.parameter(1), b.mul(subgroup, b.u64(self.stride))), b.u64(self.offset))
    }
}
