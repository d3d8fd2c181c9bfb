//! One module for each subcommand, with its `Args` and its `main`.

pub mod compile;
pub mod draw;
pub mod exec;
pub mod inspect;
pub mod manifest;
pub mod run;
pub mod test;

use crate::data::literal;

/// Parses `WIDTHxHEIGHT`.
fn size(text: &str) -> Result<[u32; 2], &'static str> {
    literal::counts(text).try_into().map_err(|_| "expected a width and a height, such as 640x480")
}

/// A time as it is reported: to the microsecond.
fn milliseconds(time: std::time::Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}
