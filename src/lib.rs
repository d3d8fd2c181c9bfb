//! Softlane, a Vulkan driver for machines with no GPU.

pub mod aot;
mod check;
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

pub use icd::get_instance_proc_addr;
