//! Drawing: a sort-middle tiler.

mod description;
mod pipeline;
mod renderer;
mod state;
mod target;

pub use description::*;
pub use pipeline::Pipeline;
pub use renderer::{Renderer, Workspace};
pub use state::*;
pub use target::*;
