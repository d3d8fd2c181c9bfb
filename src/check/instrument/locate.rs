//! Code that finds the shadow of device memory, and the words in a plane that stand for an access.

use std::mem::offset_of;

use super::Context;
use super::context::Shader;
use crate::abi::MAX_SPAN_BYTES;
use crate::check::monitor::Board;
use crate::check::shadow::table::{self, Arrays, field};
use crate::ir::{Expr, Input, Op, Pointer, Space, Type, Value};

/// A span that takes a longer chain of instructions to compute counts as unknown.
const MAX_SPAN_DEPTH: u32 = 12;

/// The shadow of a span.
#[derive(Clone)]
pub struct Located<'r> {
    record: Pointer<'r>,
    /// From the start of the allocation.
    offset: Expr<'r>,
    /// That of the span, or 0 if it has no shadow.
    pub size: Expr<'r>,
}

impl<'r> Located<'r> {
    pub fn new(cx: Context<'r>, base: Expr<'r>, size: Expr<'r>) -> Self {
        let entry = |array: usize, number: Expr<'r>, count: usize, words: usize| {
            let start = cx.board(offset_of!(Board, table) + array, Type::I64);
            Pointer::new(Space::Constant, start, cx.b.u32((4 * count * words) as u32))
                .index(number & (count as u32 - 1), 4 * words as u32)
        };
        let [low, high] = halves(base);
        let leaf = entry(offset_of!(Arrays, tops), high, table::TOPS, 1).load(Type::I32);
        let page = leaf << (32 - table::PAGE_SHIFT) | low >> table::PAGE_SHIFT;
        let number =
            entry(offset_of!(Arrays, leaves), page, table::LEAVES * table::LEAF_ENTRIES, 1);
        let record = entry(
            offset_of!(Arrays, records),
            number.load(Type::I32),
            table::RECORDS,
            field::COUNT,
        );
        let [start, bytes] =
            [field::START, field::BYTES].map(|at| record.offset(4 * at as u32).load(Type::I64));
        let offset = base - start;
        let rest =
            (bytes - offset).umin(size.resize_unsigned(Type::I64)).resize_unsigned(Type::I32);
        Self { record, offset, size: offset.ult(bytes).select(rest, 0) }
    }

    /// Finds, at the start of the function, the shadows that loops will need. Later code then shares that.
    pub fn prepare(cx: Context<'r>) {
        let in_loops =
            cx.shader.accesses().all().filter(|it| cx.shader.regions.is_in_loop(it.first()));
        for address in in_loops.map(|access| &access.address).filter(|it| it.space == Space::Buffer)
        {
            if let [Some(base), Some(size)] =
                [address.base, address.size].map(|it| from_start(cx, it))
            {
                Self::new(cx, base, size);
            }
        }
    }

    pub fn word(&self, at: usize) -> Pointer<'r> {
        self.record.offset(4 * at as u32)
    }

    /// The word of a plane that stands for the first of `cell_bytes` at `real`, which is in this span.
    pub fn cell(&self, plane: u32, real: &Pointer<'r>, cell_bytes: u32) -> Pointer<'r> {
        let [planes, stride] =
            [field::PLANES, field::STRIDE].map(|at| self.word(at).load(Type::I64));
        let base = planes + (stride * u64::from(plane) + (self.offset >> cell_bytes.ilog2() << 2));
        cell(Space::Buffer, base, self.size, real, cell_bytes)
    }
}

/// In a plane that has a word at `base` for the first `cell_bytes` of `size` bytes, the one for `real`.
/// What can be scaled at once is, so that consecutive accesses stay so.
pub fn cell<'r>(
    space: Space,
    base: Expr<'r>,
    size: Expr<'r>,
    real: &Pointer<'r>,
    cell_bytes: u32,
) -> Pointer<'r> {
    let (b, address, shift) = (base.builder(), real.address(), cell_bytes.ilog2());
    let cells = ((size + (cell_bytes - 1)) >> shift).umin(MAX_SPAN_BYTES / 4);
    let mut cell =
        Pointer::new(space, base, cells << 2).offset((address.offset >> shift).saturating_mul(4));
    let mut rest = real.start().offset(address.offset % cell_bytes);
    for &(index, stride) in &address.terms {
        match stride % cell_bytes {
            0 => cell = cell.index(b.expr(index), (stride >> shift).saturating_mul(4)),
            _ => rest = rest.index(b.expr(index), stride),
        }
    }
    cell.index(rest.byte_offset() >> shift, 4)
}

/// A bit for each of the bytes from `real` on that are in its word.
pub fn byte_mask<'r>(real: &Pointer<'r>, bytes: Expr<'r>) -> Expr<'r> {
    ((bytes.like(1) << bytes.umin(4)) - 1) << (real.byte_offset() & 3) & 0b1111
}

/// The first five operands of an `Action::Touch`.
pub fn in_words<'r>(real: &Pointer<'r>, bytes: Expr<'r>) -> [Expr<'r>; 5] {
    let [low, high] = halves(real.base());
    [low, high, real.byte_offset(), real.size(), bytes]
}

pub fn halves(bits: Expr<'_>) -> [Expr<'_>; 2] {
    [bits, bits >> 32].map(|half| half.resize_unsigned(Type::I32))
}

/// An old value, wherever it stood, if it is the same throughout the command and can be computed anywhere.
pub fn from_start(cx: Context<'_>, value: Value) -> Option<Expr<'_>> {
    is_known_from_start(cx.shader, value, MAX_SPAN_DEPTH).then(|| recompute(cx, value))
}

fn is_known_from_start(shader: &Shader, value: Value, depth: u32) -> bool {
    let inst = &shader.function[value];
    match inst.op {
        Op::Input(input) => input == Input::Context,
        Op::Suspect(_) => false,
        op => {
            op.is_pure()
                && depth > 0
                && inst.args.iter().all(|&it| is_known_from_start(shader, it, depth - 1))
        }
    }
}

fn recompute(cx: Context<'_>, value: Value) -> Expr<'_> {
    let inst = &cx.shader.function[value];
    cx.b.push(
        inst.op,
        inst.ty,
        &inst.args.iter().map(|&arg| recompute(cx, arg)).collect::<Vec<_>>(),
    )
}
