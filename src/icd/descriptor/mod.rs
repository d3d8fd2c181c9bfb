//! Descriptor set layouts, pools, sets and updates.

pub mod buffers;
pub mod catalog;
pub mod decoded;
pub mod encoding;
pub mod heaps;
pub mod layout;
pub mod mappings;
pub mod pool;
mod set;
pub mod update;

pub use layout::{PipelineLayout, SetLayout};
pub use set::{DescriptorSet, SetWriter};
