//! What shaders need of images at run time: the states of their descriptors, and routines for those.

pub mod decoding;
mod routines;
mod states;

pub use routines::blit_kernel;
pub(super) use routines::serve_call;
pub(super) use states::{may_reach, site_states};
