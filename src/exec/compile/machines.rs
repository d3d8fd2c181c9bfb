//! LLVM's code generators, which are costly to warm up and so are kept.

use crate::exec::Cpu;
use crate::host::fork::StaticMutex;
use crate::llvm_wrap::{self, TargetCpu, TargetMachine};

/// A target machine, borrowed from those that earlier compilations have warmed up.
pub(super) struct Machine(Purpose, Option<TargetMachine>);

/// A CPU and an optimisation level.
type Purpose = (Cpu, u8);

static IDLE_MACHINES: StaticMutex<Vec<(Purpose, TargetMachine)>> = StaticMutex::new(Vec::new());

impl Machine {
    pub fn take(cpu: Cpu, level: u8) -> Result<Self, llvm_wrap::Error> {
        let mut idle = IDLE_MACHINES.lock();
        let found = idle.iter().position(|machine| machine.0 == (cpu, level));
        let found = found.map(|at| idle.swap_remove(at).1);
        drop(idle);
        let new = || target_machine(&cpu.target()?, level);
        Ok(Self((cpu, level), Some(found.map_or_else(new, Ok)?)))
    }

    pub fn get(&self) -> &TargetMachine {
        self.1.as_ref().expect("there until dropped")
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        let mut idle = IDLE_MACHINES.lock();
        idle.extend(self.1.take().map(|machine| (self.0, machine)));
    }
}

/// A code generator for an optimisation level. LLVM's own level 2 gains nothing on its level 1.
pub fn target_machine(target: &TargetCpu, level: u8) -> Result<TargetMachine, llvm_wrap::Error> {
    TargetMachine::new(target, if level == 2 { 1 } else { level })
}
