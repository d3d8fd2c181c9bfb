//! The C boundary: turns the raw arguments of a Vulkan call into values that safe code can use.
//!
//! A command is a plain Rust function whose parameters are [`Argument`]s, in the order of the C
//! prototype. The table of entry points wraps it in a [`trampoline`], and the compiler checks the
//! result against the prototype. The application's promise of valid usage is taken once, there, and
//! these types carry it: a [`Valid`] structure has valid pointers and handles, which [`members`]
//! makes reachable.

mod argument;
mod handle;
mod input;
mod null;
mod output;
mod trampoline;

pub use argument::{Allocator, Argument, Call, Count, Unused};
pub use handle::{Children, Header, Object, Owned, Ref, Shared};
pub(super) use input::members;
pub use input::{Data, List, Objects, Opaque, Optional, Valid};
pub use null::Origin;
#[cfg(test)]
pub use null::parameter_name;
pub use output::{
    Capacity, Enumeration, HEADER_BYTES, Out, OutArray, OutBlob, OutData, OutList, Output,
};
pub use trampoline::{Named, erase, panic_error, trampoline};
