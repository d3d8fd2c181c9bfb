//! Makes generated code known to perf and gdb.

mod gdb;
mod line_table;
mod perf_map;
mod progress;
mod source_files;
mod symbols;

use std::fmt::Display;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub use symbols::Symbols;

use crate::host::fork::NoFork;
use crate::llvm_wrap::Code;

/// Which tools the user has asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tools {
    pub perf: bool,
    pub gdb: bool,
}

impl Tools {
    pub fn any(self) -> bool {
        self.perf || self.gdb
    }
}

/// What the tools have been told about one piece of code.
pub struct Listing {
    _registration: Option<gdb::Registration>,
    symbols: Arc<Symbols>,
    /// perf hears of code at its first run, since a pipeline gets its name only after it is made.
    awaits_perf: AtomicBool,
}

impl Listing {
    /// `object` is what `code` was linked from, with the addresses of its sections.
    pub fn new(symbols: Arc<Symbols>, code: &mut Code, object: Vec<u8>) -> Self {
        let Tools { perf, gdb } = symbols.tools;
        if perf {
            // A map has no times, so an address can have only one name.
            code.keep_addresses();
        }
        let registration = gdb.then(|| gdb::Registration::new(object)).and_then(|registration| {
            registration.map_err(|why| warn_once("SOFTLANE_DEBUG: gdb cannot be told", why)).ok()
        });
        Self { _registration: registration, symbols, awaits_perf: AtomicBool::new(perf) }
    }

    pub fn note_run(&self, code: &Code) {
        if self.awaits_perf.load(Relaxed)
            && self.awaits_perf.swap(false, Relaxed)
            && let Err(why) = perf_map::add(code.addresses(), &self.symbols.name())
        {
            warn_once(format!("SOFTLANE_PERF: cannot write {}", perf_map::path().display()), why);
        }
    }
}

/// A tool's trouble is no reason for the program to fail.
fn warn_once(what: impl Display, why: std::io::Error) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !HAS_WARNED.swap(true, Relaxed) {
        // Standard error has a process-wide lock.
        let _no_fork = NoFork::enter();
        let _ = std::io::stderr().write_all(format!("softlane: {what}: {why}\n").as_bytes());
    }
}
