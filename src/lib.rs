//! Softlane, a Vulkan driver for machines with no GPU.

mod ir;
pub mod reflect;
mod spirv_parse;
