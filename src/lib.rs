//! Softlane, a Vulkan driver for machines with no GPU.

mod exec;
mod icd;
mod ir;
pub mod reflect;
mod spirv_parse;
mod translate;

pub use icd::get_instance_proc_addr;
