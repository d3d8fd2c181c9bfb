//! Running kernels.
//!
//! | Room | Its job |
//! |---|---|
//! | [`compile`] | From IR to a kernel: the order of the passes, the tiers and the caches |
//! | [`quick`] | The first tier: machine code that is made without LLVM |
//! | [`interpreter`] | The first tier where there is no quick code |
//! | [`schedule`] | The pool of threads, and the graph of commands |
//! | `dispatch`, `operation`, `group` | Commands as loops for the pool |
//! | [`transfer`] | Copies, fills and blits |
//! | [`image`] | The routines that general code calls for its image operations |
//! | [`tools`] | What perf and gdb are told |

pub mod compile;
mod dispatch;
mod group;
pub mod image;
mod interpreter;
mod journal;
mod operation;
mod quick;
mod scalars;
pub mod schedule;
#[cfg(test)]
mod tests;
mod tools;
pub mod transfer;

pub use compile::background::Compiler;
pub use compile::codegen::{Codegen, Timing};
pub use compile::cpu::{Cpu, CpuError};
pub use compile::kernel::{AnyKernel, Choice, SavedKernel, Workgroups};
pub use compile::kind::{Kernel, Kind};
pub use compile::policy::note_repeats;
pub use compile::shared::SharedKernels;
pub use compile::variant::KernelSource;
pub use compile::watchdog::{PERIOD as WATCHDOG_PERIOD, Watchdog};
pub use compile::{CompileError, DEFAULT_SUBGROUP_SIZE, ShaderSource, compile_compute};
pub use dispatch::{Launch, workgroups};
pub use group::{Cause, Failure, Group, Surroundings, run_if_cheap};
pub use operation::{Job, Operation};
pub use schedule::{Pool, Scratch};
pub use tools::Tools;
#[cfg(fuzzing)]
pub use {compile::machine_code::SavedCode, interpreter::Interpreter};
