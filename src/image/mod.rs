//! Formats, image layout, and the code that reads, writes and samples texels.
//!
//! That code is written once against the IR builder, for a known [`state`] of the view and the
//! sampler. [`lower`] inlines it where a shader's descriptors are known, and otherwise calls it.

#![forbid(unsafe_code)]

mod astc;
pub mod blit;
pub mod block_view;
pub mod decode;
pub mod descriptor;
pub mod format;
pub mod layout;
pub mod lower;
pub mod resolve;
pub mod sample;
pub mod sparse;
mod srgb;
pub mod state;
#[cfg(test)]
mod tests;
pub mod texel;
pub mod touch;
pub mod view;
