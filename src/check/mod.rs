//! Finds faults in shaders as they run, prints for them, and stops those that never end.
//!
//! The translator leaves marks in the IR. After optimisation, `instrument` turns them into inline
//! tests and calls, and lists the [`Probes`] that those calls name. While a command runs, its
//! [`Monitor`] serves the calls; afterwards the device's [`Checker`] reports what they found.

mod checker;
mod instrument;
mod kinds;
mod log;
mod monitor;
mod origin;
mod printf;
mod probes;
mod races;
mod report;

use std::time::Duration;

pub use checker::{Checker, Message};
pub use kinds::{Kind, Kinds};
pub use log::Log;
pub use monitor::{Monitor, Monitors, Timeout, serve_call};
pub use probes::Probes;

use crate::ir::marks::Marking;

/// What a pipeline's code is to look out for. With the default it only prints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub kinds: Kinds,
    /// Whether a feature of the device makes it legal to reach outside a buffer.
    pub has_robust_buffers: bool,
    /// Likewise for an image.
    pub has_robust_images: bool,
    /// How long one command's shaders may run.
    pub timeout: Option<Duration>,
    /// The byte that fills variables with no initialiser.
    pub poison: Option<u8>,
}

impl Request {
    /// The marks that the translator must leave.
    pub fn marking(self) -> Marking {
        match self.timeout {
            _ if self.kinds.has(Kind::Nan) => Marking::Floats,
            _ if !self.kinds.is_empty() => Marking::Faults,
            Some(_) => Marking::Loops,
            None => Marking::Prints,
        }
    }

    /// Whether the code differs from what a device with no settings runs.
    pub fn changes_code(self) -> bool {
        self.marking() > Marking::Prints || self.poison.is_some()
    }
}
