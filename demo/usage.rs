//! Tells a wrong call from a failed shader, since they have different exit statuses.

use std::fmt::Arguments;
use std::io::{self, Write};
use std::process::ExitCode;

use crate::printable::Printable;

/// Prints an error, and gives the exit status that it calls for.
pub fn report(error: &anyhow::Error) -> ExitCode {
    // There is nowhere left to report a failure to write to standard error.
    let _ = writeln!(Printable(io::stderr()), "error: {error:#}");
    ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
}

pub fn warn(message: Arguments) {
    let _ = writeln!(Printable(io::stderr()), "softlane: warning: {message}");
}

/// A mistake in the arguments that only shows after they have been parsed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongCall(pub String);

/// Like `anyhow!`, for a [`WrongCall`].
macro_rules! wrong_call {
    ($($message:tt)*) => {
        anyhow::Error::new($crate::usage::WrongCall(format!($($message)*)))
    };
}
pub(crate) use wrong_call;
