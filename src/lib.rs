//! Softlane, a Vulkan driver for machines with no GPU.

mod abi;
mod acceleration;
pub mod aot;
mod check;
mod exec;
#[cfg(fuzzing)]
pub mod fuzzing;
mod host;
mod icd;
mod image;
mod ir;
mod llvm_wrap;
#[cfg(test)]
mod manual;
pub mod profile;
mod raster;
mod rays;
pub mod reflect;
mod spirv_parse;
mod translate;

pub use host::environment::parse_switch;
pub use icd::get_instance_proc_addr;
pub use llvm_wrap::{ExecutableMemory, executable_memory};
