//! The Vulkan driver: entry points, objects, command buffers and queues.
//!
//! `entry_points` lists every command. `ffi` says how a command is written.

mod address_table;
mod buffer;
mod clock;
mod command;
mod debug_utils;
mod descriptor;
mod device;
mod draw;
mod dump;
mod entry_points;
mod error;
mod extensions;
mod ffi;
mod generated;
mod image;
mod instance;
mod loader;
mod memory;
mod newer;
mod physical_device;
mod pipeline;
mod private_data;
mod progress;
mod query;
mod queue;
mod rays;
mod render_pass;
mod settings;
mod submit;
mod sync;
mod wsi;

pub use loader::get_instance_proc_addr;
#[cfg(fuzzing)]
pub use pipeline::cache_data::entries as cache_entries;
