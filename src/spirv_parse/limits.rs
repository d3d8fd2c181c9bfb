//! How large a module may be. None is below SPIR-V's universal limit for the same thing.

use super::Problem;

/// A stated limit, with the name that a refusal gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub what: &'static str,
    pub most: u64,
}

impl Limit {
    pub const fn new(what: &'static str, most: u64) -> Self {
        Self { what, most }
    }

    /// Refuses an amount past the limit.
    pub fn check(self, amount: u64) -> Result<(), Problem> {
        if amount <= self.most { Ok(()) } else { Err(Problem::TooLarge(self)) }
    }
}

pub const MODULE_BYTES: Limit = Limit::new("the module's size in bytes", 256 << 20);
pub const ID_BOUND: Limit = Limit::new("the id bound", 0x3F_FFFF);
/// Decoration groups multiply, so the module's size does not bound this.
pub const DECORATIONS: Limit = Limit::new("the number of decorations given by groups", 1 << 22);
pub const STRUCT_DEPTH: Limit = Limit::new("the nesting of structs", 255);
pub const TYPE_DEPTH: Limit = Limit::new("the nesting of types", 1023);
pub const ARRAY_LENGTH: Limit = Limit::new("the length of an array", u32::MAX as u64);
/// `OpSpecConstantOp` copies composites, so the module's size does not bound this.
pub const CONSTITUENTS: Limit = Limit::new("the number of elements in constants", 1 << 24);
