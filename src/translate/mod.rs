//! The compiler's two halves: SPIR-V to the IR, and the IR to vector code.

mod registers;
pub mod spirv;
pub mod vector;

pub use registers::Registers;
