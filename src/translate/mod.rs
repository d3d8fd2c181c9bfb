//! The compiler's two halves: SPIR-V to the IR, and the IR to vector code.

pub mod spirv;
pub mod vector;
