//! What is wrong with a module, and where.

use std::fmt;

use super::limits::Limit;
use crate::host::room::OutOfMemory;

/// Why a module was refused. It names the instruction and, where known, the source line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Located>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Located {
    source_line: Option<String>,
    instruction: Option<String>,
    problem: Problem,
}

/// An error that has no place yet.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// The module breaks a rule of SPIR-V or Vulkan.
    #[error("{0}")]
    Invalid(String),
    /// The module needs this feature.
    #[error("needs {0}, which Softlane does not support")]
    Unsupported(String),
    #[error("{} is past Softlane's limit of {}", .0.what, .0.most)]
    TooLarge(Limit),
    #[error("there is no room to compile it: {0}")]
    NoRoom(OutOfMemory),
}

/// A [`Problem::Invalid`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::spirv_parse::Problem::Invalid(format!($($message)*)) };
}
pub(crate) use invalid;

impl Error {
    pub(super) fn at(source_line: Option<String>, instruction: String, problem: Problem) -> Self {
        Self(Box::new(Located { source_line, instruction: Some(instruction), problem }))
    }

    /// An error of the module as a whole.
    pub(crate) fn of_module(problem: Problem) -> Self {
        Self(Box::new(Located { source_line: None, instruction: None, problem }))
    }

    pub(crate) fn is_out_of_memory(&self) -> bool {
        matches!(self.0.problem, Problem::NoRoom(_))
    }

    /// Whether the module may well be valid, but needs a feature that Softlane lacks.
    pub fn is_unsupported(&self) -> bool {
        matches!(self.0.problem, Problem::Unsupported(_))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for part in [&self.0.source_line, &self.0.instruction].into_iter().flatten() {
            write!(f, "{part}: ")?;
        }
        self.0.problem.fmt(f)
    }
}

impl std::error::Error for Error {}
