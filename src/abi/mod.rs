//! The layouts in memory that the driver and generated code share.
//!
//! Each is `#[repr(C)]`, and generated code reaches its fields by `offset_of!`.

#![deny(unsafe_code)]

mod bindings;
mod context;
mod descriptors;
pub mod heaps;
mod rays;

pub use bindings::*;
pub use context::*;
pub use descriptors::*;
pub use rays::*;
