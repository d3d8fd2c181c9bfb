//! Drawing: a sort-middle tiler.
//!
//! A [`Pipeline`] is a few kernels, which `code` writes. A [`Renderer`] collects the draws of a pass.
//! `geometry` then takes runs of primitives on all threads, has `stages` shade them, and clips, sets
//! up and bins what comes out. `tile` replays each tile's bins in order.

mod behavior;
mod calls;
mod code;
mod depth_bias;
mod description;
mod feedback;
mod frame;
mod front;
mod geometry;
mod mask;
mod modes;
mod pipeline;
mod prefetch;
mod prepared;
mod records;
mod renderer;
mod runner;
mod shaders;
mod stages;
mod state;
mod statistics;
mod stipple;
mod target;
mod tessellator;
#[cfg(test)]
mod tests;
mod tile;
mod topology;

pub use code::{Source, standalone};
pub use depth_bias::DepthBias;
pub use description::*;
pub use feedback::Feedback;
pub use pipeline::{Pipeline, SavedPipeline};
pub use records::{MAX_SAMPLES, SUBPIXEL_BITS};
pub use renderer::{Renderer, Workspace};
pub use shaders::{ByStage, Shader, ShaderStage};
pub use state::*;
pub use statistics::Statistics;
pub use target::*;
pub use tessellator::MAX_LEVEL;
