//! Tests of the Vulkan API, in this process and through the system's loader.

#![expect(clippy::undocumented_unsafe_blocks, reason = "every Vulkan call is unsafe")]

mod block_views;
mod caches;
mod canvas;
mod chain;
mod checks;
mod clears;
mod compute;
mod depth_bias;
mod descriptors;
mod device_loss;
mod drawing;
mod dynamic_state;
mod errors;
mod executable_memory;
mod feedback;
mod foreign_surfaces;
mod gpu;
mod graphics_pipelines;
mod guest;
mod hazards;
mod heaps;
mod images;
mod kernel;
mod libraries;
mod lifetime;
mod loader;
mod local_read;
mod lost_surfaces;
mod maintenance;
mod neighbours;
mod nulls;
mod overlap;
mod passes;
mod perf;
mod picture;
#[path = "../shared/policy.rs"]
mod policy;
mod portability;
mod presentation;
mod process;
mod profile;
mod queries;
mod queued_images;
mod random_programs;
#[path = "../shared/ray_rig.rs"]
mod ray_rig;
mod rays;
mod residency;
mod scarcity;
mod shader_objects;
mod slices;
mod soak;
mod sparse;
mod stale;
mod synchronization;
mod tables;
mod tiers;
mod transfers;
mod views;
mod wayland;
mod weston;
mod window_in_use;
mod xvfb;
mod ycbcr;
