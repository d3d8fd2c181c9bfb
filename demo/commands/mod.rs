//! One module for each subcommand, with its `Args` and its `main`.

mod compare;
pub mod compile;
pub mod completions;
pub mod doctor;
pub mod draw;
pub mod env;
pub mod exec;
pub mod inspect;
pub mod man;
pub mod manifest;
pub mod profile;
pub mod run;
pub mod test;

use std::time::Duration;

use crate::data::literal;

/// Parses `WIDTHxHEIGHT`.
fn size(text: &str) -> Result<[u32; 2], &'static str> {
    literal::counts(text).try_into().map_err(|_| "expected a width and a height, such as 640x480")
}

fn groups(text: &str) -> Result<[u32; 3], &'static str> {
    match *literal::counts(text) {
        [x] => Ok([x, 1, 1]),
        [x, y] => Ok([x, y, 1]),
        [x, y, z] => Ok([x, y, z]),
        _ => Err("expected one to three counts, such as 64 or 8,8"),
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a positive number of seconds")
}

/// A time as it is reported: to the microsecond.
fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}
