//! A thin, safe Vulkan client: just what the subcommands need, on any driver.

mod buffer;
mod compute;
mod descriptors;
mod device;
mod driver;
mod features;

pub use buffer::{Buffer, MAX_BUFFER_BYTES};
pub use compute::{ComputePipeline, Stage};
pub use descriptors::{Binding, Bindings, BufferRange};
pub use device::Device;
pub use driver::{API_VERSION, Driver, select_driver};
