//! Runs LLVM's passes and its code generator on the units of a kernel, on several threads if it may.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use super::machines::Machine;
use super::passes::llvm_passes;
use super::{CompileError, LLVM_BYTES};
use crate::exec::Cpu;
use crate::host::fork::NoFork;
use crate::host::{Thread, room};
use crate::llvm_wrap::{FileType, Module, TargetMachine};
use crate::profile::{self, Part};

/// What a compilation may spend.
#[derive(Clone, Copy)]
pub struct Effort<'a> {
    /// How many threads may work on it, the caller's among them. The code does not depend on it.
    pub threads: usize,
    /// Asked between stages and between units, on the caller's thread.
    pub is_wanted: &'a (dyn Fn() -> bool + Sync),
}

impl Effort<'_> {
    /// On the caller's thread, to the end.
    pub const ALONE: Self = Self { threads: 1, is_wanted: &|| true };

    /// For a compilation that nothing runs without.
    pub fn on_all_cores() -> Self {
        Self { threads: super::background::all_threads(), ..Self::ALONE }
    }

    pub(super) fn go_on(&self) -> Result<(), CompileError> {
        profile::lap();
        if (self.is_wanted)() { Ok(()) } else { Err(CompileError::Abandoned) }
    }
}

type Object = Vec<u8>;

/// The object file of a module.
pub fn compile_module(
    mut module: Module,
    level: u8,
    machine: &TargetMachine,
    effort: Effort,
) -> Result<Object, CompileError> {
    effort.go_on()?;
    module.run_passes(llvm_passes(level), machine)?;
    effort.go_on()?;
    Ok(machine.emit(module, FileType::Object)?)
}

/// The units of one kernel, which threads take in turn.
pub struct Units {
    name: String,
    cpu: Cpu,
    level: u8,
    bitcode: Vec<Vec<u8>>,
    next: AtomicUsize,
    objects: Mutex<Vec<Option<Result<Object, CompileError>>>>,
}

impl Units {
    pub fn new(name: &str, cpu: Cpu, level: u8, bitcode: Vec<Vec<u8>>) -> Self {
        let objects = Mutex::new(vec![None; bitcode.len()]);
        Self { name: name.into(), cpu, level, bitcode, next: AtomicUsize::new(0), objects }
    }

    /// The object file of each, in order. A thread that cannot be had is done without.
    pub fn compile(
        self,
        machine: &TargetMachine,
        effort: Effort,
    ) -> Result<Vec<Object>, CompileError> {
        let units = Arc::new(self);
        let spawn = |number: usize| {
            room::check((number as u64 + 1) * LLVM_BYTES).ok()?;
            let units = units.clone();
            Thread::spawn("softlane-llvm", move || units.help()).ok()
        };
        let helpers: Vec<Thread> =
            (1..effort.threads.min(units.bitcode.len())).map_while(spawn).collect();
        units.work(machine, effort);
        drop(helpers);

        let objects =
            std::mem::take(&mut *units.objects.lock().unwrap_or_else(PoisonError::into_inner));
        let lost = || Err(CompileError::Ir("the code generator failed".into()));
        objects.into_iter().map(|object| object.unwrap_or_else(lost)).collect()
    }

    fn help(&self) {
        let _scope = profile::enter(Part::Llvm);
        let _no_fork = NoFork::enter();
        if let Ok(machine) = Machine::take(self.cpu, self.level) {
            self.work(machine.get(), Effort::ALONE);
        }
    }

    /// Compiles units until none is left, or one has failed.
    fn work(&self, machine: &TargetMachine, effort: Effort) {
        loop {
            let index = self.next.fetch_add(1, Relaxed);
            let Some(bitcode) = self.bitcode.get(index) else { return };
            let object = Module::from_bitcode(&self.name, bitcode, machine)
                .map_err(CompileError::from)
                .and_then(|module| compile_module(module, self.level, machine, effort));
            if object.is_err() {
                self.next.store(self.bitcode.len(), Relaxed);
            }
            self.objects.lock().unwrap_or_else(PoisonError::into_inner)[index] = Some(object);
        }
    }
}
