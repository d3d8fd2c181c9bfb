//! What a thread has yet to add to buffers, in its scratch memory. A locked instruction takes ten
//! times as long as a plain one, and far longer if threads take turns at its cache line.
//!
//! The ledger has an *entry* for each cache line that is owed something. A hash table names the
//! entry that a line had last. That is only a hint, which is checked, so the table is never cleared.

use std::mem::offset_of;

use super::Simd;
use crate::llvm_wrap::AtomicOrdering::LLVMAtomicOrderingMonotonic;
use crate::llvm_wrap::{self as llvm, Builder, Module, Opcode};
use crate::translate::vector::kernel_memory::{KernelMemory, ScratchArray};

const ENTRIES: usize = 4096;
const HINTS: usize = 4 * ENTRIES;
const LINE_BYTES: u64 = 64;
/// What one locked instruction pays.
const ROW_WORDS: u32 = 4;
const ROW_BYTES: u64 = 4 * ROW_WORDS as u64;
/// A row that starts in a line may end in the next.
const ENTRY_WORDS: u32 = LINE_BYTES as u32 / 4 + ROW_WORDS;
const MAX_LANES: usize = 64;
/// How many entries ahead their lines are fetched.
const PREFETCH_DISTANCE: usize = 8;
/// The share of the stack for each of its functions.
const STACK_SHARE: f64 = 0.25;

#[repr(C)]
struct Layout {
    /// The operands of one call.
    offsets: [u32; MAX_LANES],
    amounts: [u32; MAX_LANES * ROW_WORDS as usize],
    /// How many entries are in use.
    count: u64,
    /// If 0, every call pays at once.
    may_wait: u64,
    hints: [u16; HINTS],
    entries: [Entry; ENTRIES + PREFETCH_DISTANCE],
}

#[repr(C, align(16))]
struct Entry {
    owed: [u32; ENTRY_WORDS as usize],
    /// The address of its line.
    line: u64,
}

/// Its work is done by functions of their own, so that each site costs little compile time.
pub(in super::super) struct Ledger<'m> {
    simd: &'m Simd<'m>,
    memory: ScratchArray,
    pay: llvm::Value<'m>,
    /// For single words and for rows, once they are needed.
    adders: [Option<llvm::Value<'m>>; 2],
}

impl<'m> Ledger<'m> {
    pub(super) fn new(simd: &'m Simd<'m>, memory: &mut KernelMemory) -> Self {
        let memory = memory.reserve_array(size_of::<Layout>() as u64, 1);
        Self { simd, memory, pay: write_pay(simd.b.module), adders: [None; 2] }
    }

    pub(super) fn open(&self, may_wait: llvm::Value<'m>) {
        let (b, ledger) = (self.simd.b, self.address());
        b.store(b.u64(0), field(b, ledger, offset_of!(Layout, count)));
        b.store(b.resize(may_wait, 64, false), field(b, ledger, offset_of!(Layout, may_wait)));
    }

    /// Notes what the lanes in `mask` add at their offsets from `start`: one vector of words, or four
    /// of transposed rows. A word whose amount is 0 need not be valid memory.
    pub(super) fn add(
        &mut self,
        start: llvm::Value<'m>,
        offsets: llvm::Value<'m>,
        amounts: &[llvm::Value<'m>],
        mask: llvm::Value<'m>,
    ) {
        let (b, ledger, has_rows) = (self.simd.b, self.address(), amounts.len() > 1);
        b.store(offsets, field(b, ledger, offset_of!(Layout, offsets)));
        for (number, &amounts) in amounts.iter().enumerate() {
            b.store(
                amounts,
                field(b, ledger, offset_of!(Layout, amounts) + 4 * MAX_LANES * number),
            );
        }
        let adder = &mut self.adders[usize::from(has_rows)];
        let adder = *adder.get_or_insert_with(|| write_adder(b.module, has_rows, self.pay));
        let start = b.cast(Opcode::LLVMPtrToInt, start, b.module.int_type(64));
        b.call(adder, &[ledger, start, b.resize(mask, 64, false)]);
    }

    pub(super) fn pay(&self) {
        self.simd.b.call(self.pay, &[self.address()]);
    }

    fn address(&self) -> llvm::Value<'m> {
        self.memory.element(self.simd.b, self.simd.b.u64(0))
    }
}

/// `void add(Layout *ledger, u64 start, u64 mask)`
fn write_adder<'m>(module: &'m Module, has_rows: bool, pay: llvm::Value<'m>) -> llvm::Value<'m> {
    let (word, long) = (module.int_type(32), module.int_type(64));
    let name = if has_rows { "softlane_add_rows" } else { "softlane_add_words" };
    let b = &Builder::internal(module, name, &[module.pointer_type(), long, long], STACK_SHARE);
    let ledger = b.parameter(0);
    for_each_bit(b, b.parameter(2), |lane| {
        let offset = b.load(word, element(b, ledger, offset_of!(Layout, offsets), lane, 4));
        let address = b.add(b.parameter(1), b.resize(offset, 64, false));
        let entry = find_entry(b, ledger, b.and(address, b.u64(!(LINE_BYTES - 1))), pay);
        // Like any atomic, it is rounded down to a whole word.
        let owed = b.offset(entry, b.and(address, b.u64(LINE_BYTES - 4)));
        let (ty, index) = if has_rows {
            let vector = b.mul(b.and(lane, b.u64(3)), b.u64(MAX_LANES as u64));
            (word.vector(ROW_WORDS), b.add(vector, b.and(lane, b.u64(!3))))
        } else {
            (word, lane)
        };
        let amount = b.load(ty, element(b, ledger, offset_of!(Layout, amounts), index, 4));
        b.store(b.add(b.load(ty, owed), amount), owed);
    });
    let may_wait = b.load(long, field(b, ledger, offset_of!(Layout, may_wait)));
    unless(b, b.is_nonzero(may_wait), || b.call(pay, &[ledger]));
    b.ret();
    b.function()
}

/// An entry for the line at this address, which is new unless the hint is right.
fn find_entry<'m>(
    b: &Builder<'m>,
    ledger: llvm::Value<'m>,
    line: llvm::Value<'m>,
    pay: llvm::Value<'m>,
) -> llvm::Value<'m> {
    let (long, count) = (b.module.int_type(64), field(b, ledger, offset_of!(Layout, count)));
    let number = b.lshr(line, b.u64(LINE_BYTES.ilog2().into()));
    let hash = b.xor(number, b.lshr(number, b.u64(HINTS.ilog2().into())));
    let hint =
        element(b, ledger, offset_of!(Layout, hints), b.and(hash, b.u64(HINTS as u64 - 1)), 2);
    let hinted = b.resize(b.load(b.module.int_type(16), hint), 64, false);
    let (in_use, missing, found) = (b.new_block(), b.new_block(), b.new_block());
    b.branch_likely(b.ult(hinted, b.load(long, count)), in_use, missing);

    b.continue_in(in_use);
    let old = entry(b, ledger, hinted);
    b.branch_likely(
        b.eq(b.load(long, field(b, old, offset_of!(Entry, line))), line),
        found,
        missing,
    );

    b.continue_in(missing);
    unless(b, b.ult(b.load(long, count), b.u64(ENTRIES as u64)), || b.call(pay, &[ledger]));
    let next = b.load(long, count);
    b.store(b.add(next, b.u64(1)), count);
    b.store(b.resize(next, 16, false), hint);
    let (new, made) = (entry(b, ledger, next), b.block());
    b.store(b.module.int_type(32).vector(ENTRY_WORDS).zero(), new);
    b.store(line, field(b, new, offset_of!(Entry, line)));
    b.jump(found);

    b.continue_in(found);
    b.phi(&[(old, in_use), (new, made)])
}

/// `void pay(Layout *ledger)`
fn write_pay(module: &Module) -> llvm::Value<'_> {
    let b = &Builder::internal(module, "softlane_pay", &[module.pointer_type()], STACK_SHARE);
    let (ledger, long) = (b.parameter(0), module.int_type(64));
    let count = field(b, ledger, offset_of!(Layout, count));
    let (start, head, body, done) = (b.block(), b.new_block(), b.new_block(), b.new_block());
    b.jump(head);
    b.continue_in(head);
    let number = b.phi(&[(b.u64(0), start)]);
    b.branch(b.ult(number, b.load(long, count)), body, done);

    b.continue_in(body);
    let own = entry(b, ledger, number);
    let line = |ahead: usize| {
        let address = field(b, own, ahead * size_of::<Entry>() + offset_of!(Entry, line));
        b.cast(Opcode::LLVMIntToPtr, b.load(long, address), module.pointer_type())
    };
    let (to_write, into_every_cache, as_data) = (b.u32(1), b.u32(3), b.u32(1));
    b.generic("llvm.prefetch", &[line(PREFETCH_DISTANCE), to_write, into_every_cache, as_data]);
    let owing = (0..u64::from(ENTRY_WORDS / ROW_WORDS)).fold(b.u64(0), |rows, row| {
        let owed = b.load(module.int_type(128), b.offset(own, b.u64(row * ROW_BYTES)));
        b.or(b.shl(b.resize(b.is_nonzero(owed), 64, false), b.u64(row)), rows)
    });
    for_each_bit(b, owing, |row| {
        let offset = b.mul(row, b.u64(ROW_BYTES));
        let owed = b.load(module.int_type(32).vector(ROW_WORDS), b.offset(own, offset));
        add_atomically(b, b.offset(line(0), offset), owed);
    });
    b.add_input(number, b.add(number, b.u64(1)), b.block());
    b.jump(head);

    b.continue_in(done);
    b.store(b.u64(0), count);
    b.ret();
    b.function()
}

/// Adds to an aligned row. One of its words is valid, so all are on a valid page, and nobody can see
/// that the others are replaced by themselves.
fn add_atomically<'m>(b: &Builder<'m>, row: llvm::Value<'m>, amounts: llvm::Value<'m>) {
    let whole = b.module.int_type(128);
    let guess = b.load_with(whole, row, true);
    let (before, retry, done) = (b.block(), b.new_block(), b.new_block());
    b.jump(retry);
    b.continue_in(retry);
    let expected = b.phi(&[(guess, before)]);
    let sum = b.bitcast(b.add(b.bitcast(expected, amounts.ty()), amounts), whole);
    let found = b.compare_exchange(row, expected, sum, [LLVMAtomicOrderingMonotonic; 2]);
    b.add_input(expected, found, retry);
    b.branch_likely(b.eq(found, expected), done, retry);
    b.continue_in(done);
}

/// Runs `body` with the number of each bit that is set.
fn for_each_bit<'m>(b: &Builder<'m>, bits: llvm::Value<'m>, body: impl FnOnce(llvm::Value<'m>)) {
    let (before, head, after) = (b.block(), b.new_block(), b.new_block());
    b.branch(b.is_nonzero(bits), head, after);
    b.continue_in(head);
    let left = b.phi(&[(bits, before)]);
    body(b.generic("llvm.cttz", &[left, b.module.int_type(1).zero()]));
    let rest = b.and(left, b.sub(left, left.like(1)));
    b.add_input(left, rest, b.block());
    b.branch(b.is_nonzero(rest), head, after);
    b.continue_in(after);
}

fn unless<'m>(b: &Builder<'m>, usual: llvm::Value<'m>, body: impl FnOnce()) {
    let (rare, after) = (b.new_block(), b.new_block());
    b.branch_likely(usual, after, rare);
    b.continue_in(rare);
    body();
    b.jump(after);
    b.continue_in(after);
}

fn field<'m>(b: &Builder<'m>, pointer: llvm::Value<'m>, offset: usize) -> llvm::Value<'m> {
    b.offset(pointer, b.u64(offset as u64))
}

fn element<'m>(
    b: &Builder<'m>,
    ledger: llvm::Value<'m>,
    array: usize,
    index: llvm::Value<'m>,
    bytes: usize,
) -> llvm::Value<'m> {
    b.offset(field(b, ledger, array), b.mul(index, b.u64(bytes as u64)))
}

fn entry<'m>(b: &Builder<'m>, ledger: llvm::Value<'m>, number: llvm::Value<'m>) -> llvm::Value<'m> {
    element(b, ledger, offset_of!(Layout, entries), number, size_of::<Entry>())
}
