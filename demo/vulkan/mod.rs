//! A thin, safe Vulkan client: just what the subcommands need, on any driver.

mod binding;
mod buffer;
mod compute;
mod descriptors;
mod device;
mod driver;
mod features;
mod framebuffer;
mod graphics;
mod image;
mod pipeline;
mod rays;
mod structure;

pub use binding::{Binding, Bindings, BufferRange, Descriptor, Sampler, is_dynamic};
pub use buffer::{Buffer, MAX_BUFFER_BYTES};
pub use compute::ComputePipeline;
pub use device::{Device, Unsupported};
pub use driver::{
    API_VERSION, Driver, LOADER, existing_file, instance_version, select_driver, set_variables,
};
pub use framebuffer::{Attachments, ClearValues, Framebuffer};
pub use graphics::{Attribute, Draw, GraphicsPipeline, GraphicsState};
pub use image::{ImageInfo, Levels};
pub use pipeline::{Program, Stage};
pub use rays::{RayPipeline, RayState, Tables};
pub use structure::{Geometry, Instance};

/// The value of a Vulkan enumeration with this name, in either case and with `-` or `_`. Only the
/// few values that count up from zero are found, which leaves out most extensions.
pub fn enumerant<T: std::fmt::Debug>(name: &str, from_raw: fn(i32) -> T) -> Option<T> {
    let name = name.to_uppercase().replace('-', "_");
    // A value with no name shows as its number.
    let is_named = |value: &T| format!("{value:?}") == name && name.parse::<i32>().is_err();
    (0..32).map(from_raw).find(is_named)
}
