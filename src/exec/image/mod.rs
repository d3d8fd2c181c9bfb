//! What shaders need of images at run time: the states of their descriptors, and routines for those.

pub mod decoding;
mod routines;
mod sets;
mod states;

pub use routines::blit_kernel;
pub(super) use routines::serve_call;
pub use sets::BoundSets;
pub(super) use states::{SeenStates, inlining, may_reach};
