//! Scalar, structured SSA that describes one invocation.

#![forbid(unsafe_code)]

pub mod resources;
