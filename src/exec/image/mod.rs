//! Running work on images: transfers, and the routines that general shader code calls.

pub mod decoding;
mod routines;
mod states;
mod streaming;
pub mod transfer;

pub use routines::blit_kernel;
pub(super) use routines::serve_call;
pub(super) use states::{may_reach, site_states};
