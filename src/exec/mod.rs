//! Compiling kernels and running work: the pool, dispatches and transfers.

mod background;
mod block;
pub mod cache;
mod codegen;
pub mod compile;
mod cpu;
mod dispatch;
mod float_state;
pub mod huge_pages;
pub mod image;
mod interpreter;
mod kernel;
mod machine_code;
mod moment;
pub mod passes;
mod pool;
mod private_files;
mod region;
mod scratch;
mod spares;
mod stopwatch;
#[cfg(test)]
mod tests;
mod thread;
mod tools;
pub mod transfer;
mod variant;
mod wakeup;

pub use crate::room::OutOfMemory;
pub use background::Compiler;
pub use block::{BLOCK_ALIGNMENT, Block};
pub use codegen::{Codegen, Timing};
pub use compile::{CompileError, ComputeShader, DEFAULT_SUBGROUP_SIZE, compile_compute};
pub use cpu::{Cpu, CpuError};
pub use dispatch::{dispatch, workgroups};
pub use float_state::FloatState;
pub use kernel::{Choice, Kernel, Row, SavedKernel};
pub use pool::Pool;
pub use region::Region;
pub use scratch::Scratch;
pub use spares::Spares;
pub use thread::Thread;
pub use tools::Tools;
pub use variant::Source;
pub use wakeup::Wakeup;
#[cfg(fuzzing)]
pub use {interpreter::Interpreter, machine_code::SavedCode};
