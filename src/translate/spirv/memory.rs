//! The memory that a shader has of its own, and what is known of all its variables.

use std::cell::{Cell, RefCell};

use rspirv::spirv::Decoration;
use rustc_hash::FxHashMap;

use super::{Options, Result, limits, tables};
use crate::ir::marks::Marking;
use crate::ir::{Builder, Pointer};
use crate::spirv_parse::{ConstantId, EntryPoint, Id, Module, TypeId};

/// The decorations of memory that other threads may change at any time.
pub const COHERENT: [Decoration; 2] = [Decoration::Coherent, Decoration::Volatile];

pub struct OwnMemory<'b> {
    b: &'b Builder,
    poison: Option<u8>,
    /// The variables that only ever hold one constant, with its id.
    constant_variables: FxHashMap<Id, Id>,
    /// The constants that have been put in memory.
    tables: RefCell<FxHashMap<(TypeId, ConstantId), Pointer<'b>>>,
    private_bytes: Cell<u64>,
    has_coherent_variables: bool,
    has_workgroup_blocks: bool,
}

impl<'b> OwnMemory<'b> {
    pub fn new(b: &'b Builder, module: &Module, entry: &EntryPoint, options: &Options) -> Self {
        Self {
            b,
            // Checked mode must find the variables unwritten.
            poison: options.poison.filter(|_| options.marking < Marking::Faults),
            constant_variables: tables::constant_variables(module, entry),
            tables: RefCell::default(),
            private_bytes: Cell::new(0),
            has_coherent_variables: COHERENT.iter().any(|&it| module.binary.has_decoration(it)),
            has_workgroup_blocks: false,
        }
    }

    /// New private memory, which holds zero.
    pub fn allocate(&self, bytes: u32) -> Result<Pointer<'b>> {
        let total = self.private_bytes.get() + u64::from(bytes);
        limits::PRIVATE_BYTES.check(total)?;
        self.private_bytes.set(total);
        Ok(self.b.local(bytes))
    }

    /// The table that holds a constant, if one has been added.
    pub fn table(&self, ty: TypeId, constant: ConstantId) -> Option<Pointer<'b>> {
        self.tables.borrow().get(&(ty, constant)).cloned()
    }

    pub fn add_table(&self, ty: TypeId, constant: ConstantId, contents: Vec<u8>) -> Pointer<'b> {
        let pointer = self.b.table(contents);
        self.tables.borrow_mut().insert((ty, constant), pointer.clone());
        pointer
    }

    /// The constant that a variable holds, if it never holds anything else.
    pub fn only_value(&self, variable: Id) -> Option<Id> {
        self.constant_variables.get(&variable).copied()
    }

    /// The byte that fills variables with no initialiser.
    pub fn poison(&self) -> Option<u8> {
        self.poison
    }

    /// Whether a pointer of unknown origin may be to volatile or coherent memory.
    pub fn has_coherent_variables(&self) -> bool {
        self.has_coherent_variables
    }

    /// Whether workgroup memory has an explicit layout.
    pub fn has_workgroup_blocks(&self) -> bool {
        self.has_workgroup_blocks
    }

    pub fn note_workgroup_blocks(&mut self) {
        self.has_workgroup_blocks = true;
    }
}
