//! Drawing: a sort-middle tiler.
//!
//! A [`Pipeline`] is up to three kernels, which `code` writes. A [`Renderer`] collects the draws of a pass.
//! `geometry` then shades, clips, sets up and bins runs of primitives on all threads, and `tile`
//! replays each tile's bins in order.

mod behavior;
mod code;
mod description;
mod frame;
mod geometry;
mod mask;
mod pipeline;
mod prefetch;
mod prepared;
mod records;
mod renderer;
mod runner;
mod shaders;
mod state;
mod stipple;
mod target;
#[cfg(test)]
mod tests;
mod tile;
mod topology;

pub use code::{Source, standalone};
pub use description::*;
pub use pipeline::{Pipeline, SavedPipeline};
pub use records::{MAX_SAMPLES, SUBPIXEL_BITS};
pub use renderer::{Renderer, Workspace};
pub use shaders::{ByStage, Shader, ShaderStage};
pub use state::*;
pub use target::*;
