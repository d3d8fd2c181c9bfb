//! Tests of the Vulkan API, in this process and through the system's loader.

#![expect(clippy::undocumented_unsafe_blocks, reason = "every Vulkan call is unsafe")]

mod compute;
mod descriptors;
mod errors;
mod gpu;
mod guest;
mod images;
mod kernel;
mod loader;
mod picture;
mod process;
mod queries;
mod synchronization;
mod tables;
mod transfers;
