//! How large a shader may be, and how much of that it has used.

use std::cell::Cell;

use super::Result;
use crate::host::room;
use crate::ir::Builder;
use crate::spirv_parse::Problem;
use crate::spirv_parse::limits::Limit;

pub const INVOCATIONS: Limit = Limit::new("the number of invocations in a workgroup", 1024);
pub const WORKGROUP_BYTES: Limit = Limit::new("the size of workgroup memory in bytes", 1 << 20);
pub const PRIVATE_BYTES: Limit =
    Limit::new("the size of an invocation's variables in bytes", 1 << 24);
pub const TABLE_BYTES: Limit = Limit::new("the size of a constant in bytes", 1 << 24);
const INSTRUCTIONS: Limit =
    Limit::new("the number of scalar operations with calls inlined", 1 << 20);
pub const PAYLOAD_BYTES: Limit = Limit::new("the size of a payload in bytes", 1 << 20);
pub const ATTRIBUTE_BYTES: Limit = Limit::new("the size of a hit's attributes in bytes", 32);
pub const LOCATIONS: Limit = Limit::new("the number of locations of inputs or outputs", 32);
pub const INTERFACE_SCALARS: Limit = Limit::new("the number of scalars in an input or output", 128);
pub const INTERFACE_BYTES: Limit =
    Limit::new("the size of the inputs or outputs of one vertex in bytes", 4096);
pub const PATCH_POINTS: Limit = Limit::new("the number of vertices in a patch", 32);
pub const GEOMETRY_VERTICES: Limit = Limit::new("the number of vertices that it may emit", 1024);
pub const GEOMETRY_INVOCATIONS: Limit =
    Limit::new("the number of invocations for each primitive", 32);
pub const MESH_OUTPUTS: Limit = Limit::new("the number of vertices or primitives in a mesh", 1024);
pub const STREAMS: Limit = Limit::new("the number of vertex streams", 4);
/// Bounds the work that leaves no instruction behind, such as calls of empty functions.
const STEPS: Limit = Limit::new("the number of steps to translate it with calls inlined", 1 << 24);

/// Each time the steps double, there must be room for the IR that they may leave, and for the copies
/// that passes make of it.
const BYTES_PER_STEP: u64 = 512;
const UNCHECKED_STEPS: u64 = 1 << 12;

/// How far the translation has come: which instruction it is at, and how much work it has done.
pub struct TranslationProgress<'b> {
    b: &'b Builder,
    position: Cell<u32>,
    /// A step is about the work of reading one instruction or moving one scalar.
    steps: Cell<u64>,
}

impl<'b> TranslationProgress<'b> {
    pub fn new(b: &'b Builder, position: u32) -> Self {
        Self { b, position: Cell::new(position), steps: Cell::new(0) }
    }

    /// The position of the instruction that is being translated.
    pub fn position(&self) -> u32 {
        self.position.get()
    }

    /// Starts on the instruction at `position`.
    pub fn move_to(&self, position: u32) -> Result<()> {
        self.position.set(position);
        self.b.set_position(position);
        self.spend(1)
    }

    /// Accounts for work, and refuses a shader that has grown too large.
    pub fn spend(&self, steps: usize) -> Result<()> {
        INSTRUCTIONS.check(self.b.instruction_count() as u64)?;
        let (before, after) = (self.steps.get(), self.steps.get() + steps as u64);
        self.steps.set(after);
        STEPS.check(after)?;
        if before.checked_ilog2() != after.checked_ilog2() && after >= UNCHECKED_STEPS {
            room::check(BYTES_PER_STEP * (2 * after).min(INSTRUCTIONS.most))
                .map_err(Problem::NoRoom)?;
        }
        Ok(())
    }
}
