//! Softlane, a Vulkan driver for machines with no GPU.

pub mod aot;
mod check;
mod environment;
mod exec;
mod fork;
#[cfg(fuzzing)]
pub mod fuzzing;
mod icd;
mod image;
mod ir;
mod llvm_wrap;
#[cfg(test)]
mod manual;
mod raster;
pub mod reflect;
mod room;
mod spirv_parse;
mod stop;
mod translate;

pub use environment::parse_switch;
pub use icd::get_instance_proc_addr;
pub use llvm_wrap::{ExecutableMemory, executable_memory};
