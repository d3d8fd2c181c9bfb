//! Running work on images: transfers, and the two tiers of shaders that use images.

mod routines;
mod streaming;
pub mod transfer;
mod variants;

pub use routines::blit_kernel;
pub use variants::Choice;
pub(super) use variants::Variants;
