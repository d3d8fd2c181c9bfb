//! Descriptor set layouts, pools, sets and updates.

pub mod layout;
pub mod pool;
mod set;
pub mod update;

pub use layout::{PipelineLayout, SetLayout};
pub use set::{DescriptorSet, SetWriter};
