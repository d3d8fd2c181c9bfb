//! The Vulkan side of drawing: what a pass draws into, the state of a draw, and the draws.
//!
//! State is put together while recording, so a draw that changes none costs one small command.

pub mod commands;
pub mod dynamic_state;
pub mod feedback;
pub mod indirect;
mod objects;
pub mod pieces;
pub mod rendering;
pub mod state;
pub mod target;
pub mod values;
pub mod vertex_input;
