//! SPIR-V to the IR, and the IR to vector code: through LLVM, or quickly without it.

pub mod quick;
mod registers;
pub mod spirv;
pub mod vector;

pub use registers::Registers;
