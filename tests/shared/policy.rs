//! Policies on executable memory, which a test puts on its own thread and all that it starts.

use seccompiler::SeccompCmpArgLen::Dword;
use seccompiler::SeccompCmpOp::MaskedEq;
use seccompiler::{BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Policy {
    /// As systemd's `MemoryDenyWriteExecute`.
    NoWriteThenExecute,
    /// And no `memfd_create`, as systemd's manual suggests with it.
    NoMemoryFiles,
    /// And nothing but the dynamic linker maps a file as executable.
    OnlyLibraries,
}

impl Policy {
    pub fn impose(self) {
        use libc::{MAP_DENYWRITE, PROT_EXEC, PROT_WRITE};
        let bits = |argument, mask: i32, value: i32| {
            SeccompCondition::new(argument, Dword, MaskedEq(mask as u64), value as u64).unwrap()
        };
        let protection = |all| bits(2, all, all);
        let mut mmap = vec![vec![protection(PROT_EXEC | PROT_WRITE)]];
        if self == Self::OnlyLibraries {
            mmap.push(vec![protection(PROT_EXEC), bits(3, MAP_DENYWRITE, 0)]);
        }
        let mut calls =
            vec![(libc::SYS_mmap, mmap), (libc::SYS_mprotect, vec![vec![protection(PROT_EXEC)]])];
        if self >= Self::NoMemoryFiles {
            calls.push((libc::SYS_memfd_create, Vec::new()));
        }
        let rules = calls.into_iter().map(|(call, cases)| {
            (call, cases.into_iter().map(|case| SeccompRule::new(case).unwrap()).collect())
        });
        let (refuse, architecture) =
            (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH.try_into().unwrap());
        let filter =
            SeccompFilter::new(rules.collect(), SeccompAction::Allow, refuse, architecture);
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
    }
}
