//! The taints of what is in private and workgroup memory: a word for each cell, in memory of the
//! same kind and at the same indices, so that it is vectorised as the shader's own accesses are.

use rustc_hash::FxHashMap;

use super::Context;
use super::context::Shader;
use super::taint::UNWRITTEN;
use crate::ir::marks::Mark;
use crate::ir::{Binary, Expr, Function, Input, Op, Pointer, Space, Type, Value};

const TAINT_BYTES: u32 = 4;

/// A local, or all of workgroup memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Memory {
    Local(Value),
    Workgroup,
}

impl Memory {
    /// The local or the workgroup memory that an instruction accesses, if any.
    pub fn of(function: &Function, access: Value) -> Option<Self> {
        match function[access].op.memory()? {
            (Space::Private, first) => Some(Self::Local(function[access].args[first])),
            (Space::Shared, _) => Some(Self::Workgroup),
            _ => None,
        }
    }
}

/// The shadow of one memory.
#[derive(Clone, Copy)]
struct Shadow {
    /// The taint that it starts with. Taints are stored XORed with it, so zeros mean this.
    initial: u32,
    /// The new local, or the new base in workgroup memory.
    base: Value,
}

pub struct ShadowMemory {
    shadows: FxHashMap<Memory, Shadow>,
    /// For each base, the width of its narrowest access, up to a word. The key `None` stands for
    /// all of workgroup memory.
    cell_bytes: FxHashMap<Option<Value>, u32>,
    /// Whether each workgroup variable has a base of its own, which no variable pointer hides.
    has_distinct_bases: bool,
}

impl ShadowMemory {
    /// If it `follows_unwritten` memory, it gives a shadow to each that starts so.
    pub fn new(shader: &Shader, follows_unwritten: bool) -> Self {
        let function = shader.function;
        let mut this = Self {
            shadows: FxHashMap::default(),
            cell_bytes: FxHashMap::default(),
            has_distinct_bases: true,
        };
        for (value, inst) in function.iter() {
            let unwritten = match (inst.op, Memory::of(function, value)) {
                (Op::Mark(Mark::Unwritten, _), _) => Some(Memory::Local(inst.args[0])),
                (_, Some(memory)) => {
                    this.note_width(function, value, memory);
                    Some(memory).filter(|&memory| memory == Memory::Workgroup)
                }
                _ => None,
            };
            if let Some(memory) = unwritten.filter(|_| follows_unwritten) {
                this.shadows.insert(memory, Shadow { initial: UNWRITTEN, base: Value::ROOT });
            }
        }
        this
    }

    fn note_width(&mut self, function: &Function, access: Value, memory: Memory) {
        let (base, bytes) = (function.address(access).base, function.accessed_type(access).bytes());
        let is_shared = memory == Memory::Workgroup;
        for key in [Some(base)].into_iter().chain(is_shared.then_some(None)) {
            let narrowest = self.cell_bytes.entry(key).or_insert(TAINT_BYTES);
            *narrowest = bytes.min(*narrowest);
        }
        self.has_distinct_bases &= !is_shared || offset_in_workgroup(function, base).is_some();
    }

    pub fn has(&self, memory: Memory) -> bool {
        self.shadows.contains_key(&memory)
    }

    /// Gives a memory that starts clean a shadow too. Returns whether it had none.
    pub fn add(&mut self, memory: Memory) -> bool {
        let is_new = !self.has(memory);
        self.shadows.entry(memory).or_insert(Shadow { initial: 0, base: Value::ROOT });
        is_new
    }

    /// Makes the shadow of a local, or at [`Value::ROOT`] that of workgroup memory.
    pub fn declare(&mut self, cx: Context, value: Value) {
        let (b, function) = (cx.b, cx.shader.function);
        let (memory, key, bytes) = match function[value].op {
            Op::Local(bytes) => (Memory::Local(value), Some(value), bytes),
            _ => (Memory::Workgroup, None, function.shared_bytes),
        };
        let bytes = bytes.next_multiple_of(TAINT_BYTES) * self.scale(key);
        let Some(shadow) = self.shadows.get_mut(&memory) else { return };
        if memory != Memory::Workgroup {
            shadow.base = b.local(bytes).base().value();
            return;
        }
        let all = b.shared(cx.shader.reserve_shared(bytes), bytes);
        shadow.base = all.base().value();
        let invocations = function.invocations;
        b.count_to(b.u32(bytes.div_ceil(TAINT_BYTES * invocations)), |round| {
            all.index(round * invocations + b.invocation_index(), TAINT_BYTES).store(b.u32(0));
        });
        b.barrier();
    }

    /// The taint of what an access finds, if its memory has a shadow. What is outside is clean.
    pub fn load<'r>(&self, cx: Context<'r>, access: Value) -> Option<Expr<'r>> {
        let (cells, initial) = self.cells(cx, access)?;
        let taints = cells.iter().map(|cell| cell.load(Type::I32) ^ initial);
        let taint = taints.reduce(|all, taint| all.binary(Binary::UMax, taint))?;
        Some(match cx.element(access) {
            Some([index, length]) if initial != 0 => index.ult(length).select(taint, 0),
            _ => taint,
        })
    }

    pub fn store<'r>(&self, cx: Context<'r>, access: Value, taint: Expr<'r>) {
        if let Some((cells, initial)) = self.cells(cx, access) {
            cells.iter().for_each(|cell| cell.store(taint ^ initial));
        }
    }

    /// The bytes of shadow for each byte of memory.
    fn scale(&self, key: Option<Value>) -> u32 {
        TAINT_BYTES / self.cell_bytes.get(&key).unwrap_or(&TAINT_BYTES)
    }

    fn cells<'r>(&self, cx: Context<'r>, access: Value) -> Option<(Vec<Pointer<'r>>, u32)> {
        let (b, function) = (cx.b, cx.shader.function);
        let memory = Memory::of(function, access)?;
        let (shadow, address) = (self.shadows.get(&memory)?, function.address(access));
        let (mut base, mut scale) = (b.expr(shadow.base), self.scale(Some(address.base)));
        if memory == Memory::Workgroup {
            let offset = match offset_in_workgroup(function, address.base) {
                Some(offset) => b.constant(Type::I64, offset),
                None => cx.get(address.base) - b.shared(0, 0).base(),
            };
            base = base + offset * self.scale(None);
            scale = if self.has_distinct_bases { scale } else { self.scale(None) };
        }
        let start = Pointer::new(address.space, base, cx.get(address.size) * scale);
        let first = cx.indexed(start, &address, scale);
        let count = function.accessed_type(access).bytes() * scale / TAINT_BYTES;
        Some(((0..count).map(|cell| first.offset(cell * TAINT_BYTES)).collect(), shadow.initial))
    }
}

/// Where a base is in workgroup memory, if that is a constant.
pub fn offset_in_workgroup(function: &Function, base: Value) -> Option<u64> {
    let is_start = |value: Value| function[value].op == Op::Input(Input::Shared);
    match (function[base].op, &function[base].args[..]) {
        (Op::Binary(Binary::Add), &[start, offset]) if is_start(start) => function.constant(offset),
        _ => is_start(base).then_some(0),
    }
}
