//! Compiling kernels and running work: the pool, dispatches and transfers.

mod background;
mod block;
mod codegen;
pub mod compile;
mod cpu;
mod dispatch;
mod float_state;
pub mod image;
mod interpreter;
mod kernel;
pub mod passes;
mod pool;
mod region;
mod scratch;
#[cfg(test)]
mod tests;
mod thread;
pub mod transfer;
mod variant;
mod wakeup;

pub use background::Compiler;
pub use block::{BLOCK_ALIGNMENT, Block, OutOfMemory};
pub use codegen::{Codegen, Timing};
pub use compile::{CompileError, ComputeShader, DEFAULT_SUBGROUP_SIZE, compile_compute};
pub use cpu::{Cpu, CpuError};
pub use dispatch::{dispatch, workgroups};
pub use float_state::FloatState;
pub use kernel::{Choice, Kernel, Row};
pub use pool::Pool;
pub use region::Region;
pub use scratch::Scratch;
pub use thread::Thread;
pub use variant::Source;
pub use wakeup::Wakeup;
