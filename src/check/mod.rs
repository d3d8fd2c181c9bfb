//! Finds faults in shaders as they run, prints for them, and stops those that never end.
//!
//! The translator leaves marks in the IR. After optimisation, `instrument` turns them into inline
//! tests and calls, and lists the [`Probes`] that those calls name. While a command runs, its
//! [`Monitor`] serves the calls; afterwards the device's [`Checker`] reports what they found.

mod checker;
mod findings;
mod history;
mod instrument;
mod kinds;
mod log;
mod monitor;
mod names;
mod origin;
mod party;
mod printf;
mod probes;
mod races;
mod report;
mod shadow;
mod shuffle;

use std::time::Duration;

pub use checker::{Checker, Message};
pub use history::{Deed, Occasion};
pub use instrument::without_doubts;
pub use kinds::{Kind, Kinds};
pub use log::Log;
pub use monitor::{Monitor, Monitors, Timeout, serve_call};
pub use names::{CommandName, Labels, ShaderId, module_hash};
pub use probes::{Probes, Sites};
pub use report::still_running;
pub use shadow::stamp::Scope;
pub use shadow::{Lease, Shadowed};
pub use shuffle::Seed;

use crate::ir::marks::Marking;

/// What a pipeline's code is to look out for. With the default it only prints.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub kinds: Kinds,
    pub robustness: Robustness,
    /// How long one command's shaders may run.
    pub timeout: Option<Duration>,
    /// The byte that fills variables with no initialiser.
    pub poison: Option<u8>,
    pub shuffle: Option<Seed>,
}

/// What a shader may legally reach outside of. Texel buffers count as buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Robustness {
    pub uniform_buffers: bool,
    pub storage_buffers: bool,
    pub images: bool,
}

impl Robustness {
    fn of_buffers(self, is_uniform: bool) -> bool {
        if is_uniform { self.uniform_buffers } else { self.storage_buffers }
    }
}

impl std::ops::BitOr for Robustness {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            uniform_buffers: self.uniform_buffers | other.uniform_buffers,
            storage_buffers: self.storage_buffers | other.storage_buffers,
            images: self.images | other.images,
        }
    }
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

    /// Without what the code does not depend on, so that it can be part of a cache's key.
    pub fn in_code(self) -> Self {
        let checked = if self.kinds.is_empty() { Self::default() } else { self };
        Self {
            timeout: self.timeout.and(Some(Duration::ZERO)),
            poison: self.poison,
            shuffle: self.shuffle,
            ..checked
        }
    }

    /// Whether the code differs from what a device with no settings runs.
    pub fn changes_code(self) -> bool {
        self.marking() > Marking::Prints || self.poison.is_some() || self.shuffle.is_some()
    }
}
