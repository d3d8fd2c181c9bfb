//! The error that blames the command line rather than a shader, and so has its own exit status.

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
