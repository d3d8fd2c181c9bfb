//! Removes private arrays that are only ever a copy of constants, or of memory that does not change
//! meanwhile. Their loads go to the source, so no invocation has to make the copy.

use rustc_hash::FxHashMap;

use super::rewrite;
use super::rewrite::Rewriter;
use crate::ir::analysis::{Contents, CopiedLocal, copied_locals};
use crate::ir::{Address, Builder, Expr, Function, Op, Pointer, Space, Type, Value};

/// `function` must be promoted, and have no marks. `None` if it has no such array.
pub fn forward_copies(function: &Function) -> Option<Function> {
    let locals = copied_locals(function);
    if locals.is_empty() {
        return None;
    }
    let mut locals: FxHashMap<Value, Forwarding> =
        locals.into_iter().map(|(local, copy)| (local, Forwarding::new(copy))).collect();
    Some(rewrite(function, |rewriter, value| {
        let inst = &function[value];
        inst.op.memory().filter(|&(space, _)| space == Space::Private)?;
        let address = function.address(value);
        let local = locals.get_mut(&address.base)?;
        Some(match inst.op {
            Op::Load(_) => local.load(rewriter, value, &address, inst.ty),
            _ => rewriter.builder.u32(0),
        })
    }))
}

struct Forwarding {
    copy: CopiedLocal,
    /// The base and the size of its table, once there is one.
    table: Option<[Value; 2]>,
    /// For the cells at an offset and then every stride, where they are in the source if evenly apart.
    progressions: FxHashMap<(u32, u32), Option<Progression>>,
}

#[derive(Clone, Copy)]
struct Progression {
    first: u32,
    stride: u32,
    count: u32,
}

impl Forwarding {
    fn new(copy: CopiedLocal) -> Self {
        Self { copy, table: None, progressions: FxHashMap::default() }
    }

    /// What a load from the local gives, which is 0 outside it and where it was never written.
    fn load<'r>(
        &mut self,
        rewriter: &'r Rewriter,
        load: Value,
        address: &Address,
        ty: Type,
    ) -> Expr<'r> {
        let b = &rewriter.builder;
        let Contents::Memory(source) = &self.copy.contents else {
            return indexed(rewriter, self.table(b), address, |bytes| bytes).load(ty);
        };
        let start =
            Pointer::new(source.space, rewriter.get(source.base), rewriter.get(source.size));
        let source = indexed(rewriter, start, source, |bytes| bytes);
        let stride = address.terms.iter().fold(0, |all, &(_, stride)| common_divisor(all, stride));
        if stride == 0 {
            let cell = self.copy.cells.get(&address.offset);
            return cell.map_or(b.constant(ty, 0), |&at| source.offset(at as u32).load(ty));
        }
        if let Some(cells) = self.progression(address.offset % stride, stride, ty.bytes()) {
            if let Some(address) = self.copy.inside.get(&load) {
                let scale = |bytes: u32| (bytes / stride).saturating_mul(cells.stride);
                return indexed(rewriter, source.offset(cells.first), address, scale).load(ty);
            }
            let index =
                indexed(rewriter, source.start(), address, |bytes| bytes / stride).byte_offset();
            let index = index.ult(cells.count).select(index, u32::MAX);
            return source.offset(cells.first).index(index, cells.stride).load(ty);
        }
        let scale = self.table_scale();
        let entry = indexed(rewriter, self.table(b), address, |bytes| bytes.saturating_mul(scale));
        source.index(!entry.load(Type::I32), 1).load(ty)
    }

    fn progression(&mut self, offset: u32, stride: u32, width: u32) -> Option<Progression> {
        let CopiedLocal { bytes, cells, .. } = &self.copy;
        *self.progressions.entry((offset, stride)).or_insert_with(|| {
            let count = bytes.checked_sub(offset.checked_add(width)?)? / stride + 1;
            let cell = |number: u32| cells.get(&(offset + number * stride)).copied();
            let first = cell(0)?;
            let step = cell(count.min(2) - 1)?.checked_sub(first).filter(|&step| step > 0)?;
            let is_even = (0..count).all(|at| cell(at) == Some(first + u64::from(at) * step));
            is_even.then_some(Progression { first: first as u32, stride: step as u32, count })
        })
    }

    /// The constants of the local. For a copy of memory, the complement of each cell's offset in the
    /// source: so the zero that is read for any other place leads outside.
    fn table<'b>(&mut self, b: &'b Builder) -> Pointer<'b> {
        let scale = self.table_scale();
        let [base, size] = *self.table.get_or_insert_with(|| {
            let mut table = vec![0; (self.copy.bytes * scale) as usize];
            for (&offset, &cell) in &self.copy.cells {
                let word = match self.copy.contents {
                    Contents::Constants => cell,
                    Contents::Memory(_) => (!(cell as u32)).into(),
                };
                // Cells do not overlap, and a word is zero above its width.
                let bytes = table[(offset * scale) as usize..].iter_mut();
                bytes.zip(word.to_le_bytes()).for_each(|(byte, own)| *byte |= own);
            }
            let table = b.table(table);
            [table.base(), table.size()].map(Expr::value)
        });
        Pointer::new(Space::Constant, b.expr(base), b.expr(size))
    }

    /// How many bytes the table has for each of the local's.
    fn table_scale(&self) -> u32 {
        match self.copy.contents {
            Contents::Constants => 1,
            Contents::Memory(_) => Type::I32.bytes().div_ceil(self.copy.narrowest),
        }
    }
}

/// As far into `start` as an old address is into its memory, in the units that `scale` gives.
fn indexed<'r>(
    rewriter: &'r Rewriter,
    start: Pointer<'r>,
    old: &Address,
    scale: impl Fn(u32) -> u32,
) -> Pointer<'r> {
    let step =
        |at: Pointer<'r>, &(index, by): &(Value, u32)| at.index(rewriter.get(index), scale(by));
    old.terms.iter().fold(start.offset(scale(old.offset)), step)
}

fn common_divisor(mut a: u32, mut b: u32) -> u32 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
