//! Lays out a subgroup's frame: slots for what passes through phis, and private memory.

use rustc_hash::FxHashMap;

use crate::ir::{Function, Op, Space, Value};
use crate::translate::quick::MAX_PRIVATE_BYTES;
use crate::translate::quick::steps::{Area, Slot, Step, Width};

/// The slot of a field of the `Header`.
macro_rules! header {
    ($field:ident $([$index:expr])?) => {{
        use $crate::translate::quick::protocol::Header;
        let offset = std::mem::offset_of!(Header, $field) $(+ 4 * $index as usize)?;
        $crate::translate::quick::lower::frame::in_header(offset, |header: &Header| &header.$field $([$index as usize])?)
    }};
}
pub(super) use header;

/// The second argument only shows the field's type.
pub fn in_header<H, T>(offset: usize, _: impl Fn(&H) -> &T) -> Slot {
    let width = if size_of::<T>() == 8 { Width::Long } else { Width::Word };
    Slot { area: Area::Row, offset: offset as i32, width }
}

pub struct Frame {
    vector_bytes: u32,
    parts: u32,
    /// Slots come and go with their regions, as on a stack.
    top: u32,
    highest: u32,
    locals: FxHashMap<Value, Local>,
    private_bytes: u32,
}

/// Private memory has a vector for each place in it, however narrow. Each part has its own array.
#[derive(Clone, Copy)]
pub struct Local {
    start: i32,
    /// The bytes in the frame for each of the local's, and for all of them.
    pub scale: u32,
    pub part_bytes: u32,
}

impl Frame {
    /// For so many `parts`, of so many `lanes` each. `None` if the private memory is too large.
    pub fn new(function: &Function, lanes: u32, parts: usize) -> Option<Self> {
        let mut narrowest = FxHashMap::<Value, u32>::default();
        for (value, inst) in function.iter() {
            if let Some((Space::Private, first)) = inst.op.memory() {
                let bytes = narrowest.entry(inst.args[first]).or_insert(4);
                *bytes = function.accessed_type(value).bytes().min(*bytes);
            }
        }
        let (vector_bytes, mut locals, mut end) = (4 * lanes, FxHashMap::default(), 0);
        for (value, inst) in function.iter() {
            let Op::Local(bytes) = inst.op else { continue };
            let scale = vector_bytes / narrowest.get(&value).unwrap_or(&4);
            let part_bytes = (u64::from(bytes.max(1)) * u64::from(scale)).next_multiple_of(64);
            end = Some(end + part_bytes * parts as u64).filter(|&end| end <= MAX_PRIVATE_BYTES)?;
            locals.insert(
                value,
                Local { start: -(end as i32), scale, part_bytes: part_bytes as u32 },
            );
        }
        let (parts, private_bytes) = (parts as u32, end as u32);
        Some(Self { vector_bytes, parts, top: 0, highest: 0, locals, private_bytes })
    }

    pub fn slot_bytes(&self) -> u32 {
        self.highest
    }

    pub fn private_bytes(&self) -> usize {
        self.private_bytes as usize
    }

    pub fn slot(&mut self, width: Width) -> Slot {
        let bytes = if width == Width::Vector { self.vector_bytes } else { 8 };
        let offset = self.top.next_multiple_of(bytes);
        self.top = offset + bytes;
        self.highest = self.highest.max(self.top);
        Slot { area: Area::Frame, offset: offset as i32, width }
    }

    /// What [`Self::release`] takes to free the slots that are made from now on.
    pub fn mark(&self) -> u32 {
        self.top
    }

    pub fn release(&mut self, mark: u32) {
        self.top = mark;
    }

    /// Keeps later slots apart from all that there have been.
    pub fn keep_all(&mut self) {
        self.top = self.highest;
    }

    pub fn local(&self, local: Value) -> Local {
        self.locals[&local]
    }

    pub fn clearing(&self, local: Value) -> Step {
        let local = self.local(local);
        Step::Clear {
            slot: local.slot(0, 0),
            vectors: local.part_bytes / self.vector_bytes * self.parts,
        }
    }
}

impl Local {
    /// The vector of a part that is this many bytes into the local.
    pub fn slot(self, part: usize, offset: u32) -> Slot {
        let offset = self.start + (part as u32 * self.part_bytes + offset * self.scale) as i32;
        Slot { area: Area::Frame, offset, width: Width::Vector }
    }
}
