//! Drawing: a sort-middle tiler.
//!
//! A [`Pipeline`] is a few kernels, which `code` writes. A [`Renderer`] lists the draws of a pass,
//! and a [`Flush`] runs them. `geometry` takes runs of primitives on all threads, and clips, sets up and bins
//! the batches that `produce` makes of them. `tile` replays each tile's bins in order.

mod behavior;
mod code;
mod depth_bias;
mod description;
mod feedback;
mod flush;
mod footprints;
mod frame;
mod front;
mod geometry;
pub mod history;
mod kernels;
mod kinds;
mod mask;
mod modes;
mod pipeline;
mod prepared;
mod produce;
mod records;
mod renderer;
mod reusable;
mod runner;
mod shaders;
mod state;
mod statistics;
mod stipple;
mod target;
mod tessellator;
#[cfg(test)]
mod tests;
mod tile;
mod topology;
mod workspace;

pub use code::standalone;
pub use depth_bias::DepthBias;
pub use description::*;
pub use feedback::Feedback;
pub use flush::Flush;
pub use pipeline::{Pipeline, SavedPipeline};
pub use prepared::{Counting, GivenDraw};
pub use records::{MAX_SAMPLES, SUBPIXEL_BITS};
pub use renderer::{Flushed, Renderer};
pub use reusable::Reusable;
pub use shaders::{ByStage, Shader, ShaderStage};
pub use state::*;
pub use statistics::{Statistics, Tally};
pub use target::*;
pub use tessellator::MAX_LEVEL;
pub use workspace::{ROUND_BYTES, ROUNDS_AHEAD, Workspace};
