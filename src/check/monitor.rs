//! Serves the calls of instrumented code while one command runs.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::printf::Format;
use super::probes::{Action, HEADER_WORDS, MONITOR_CALL};
use super::races::{Grid, Shadow};
use super::report::{self, Report};
use super::{Checker, Message, Probes};
use crate::abi::{CallFrame, Resources};

/// Watches one dispatch, or one pipeline's draws in a rendering.
#[repr(C)]
pub struct Monitor {
    /// Generated code reads it: once it is 1, every loop ends.
    pub(super) is_stopped: AtomicU32,
    checker: Arc<Checker>,
    probes: Arc<Probes>,
    grid: Grid,
    /// When a loop first asked the time.
    start: OnceLock<Instant>,
    /// The loop that ran out of time, and its invocation.
    expired: OnceLock<Witness>,
    shadow: OnceLock<Shadow>,
    /// One finding for each site, or for each pair of sites that race.
    findings: Mutex<BTreeMap<(u32, Option<u32>), Finding>>,
    /// The arguments so far of a print that takes several calls. The key is the address of the call
    /// frame, and the lane.
    arguments: Mutex<FxHashMap<(usize, usize), Vec<u32>>>,
}

/// An invocation at a site.
#[derive(Clone, Copy, Debug)]
pub struct Witness {
    pub site: u32,
    /// The built-ins that tell it from others. The site's `CheckedStage` says which they are.
    pub identity: [u32; 4],
}

/// A fault, with the details from the lowest invocation that had it.
pub struct Finding {
    pub witness: Witness,
    /// The earlier access of a race.
    pub other: Option<Witness>,
    pub index: SmallVec<[u32; 4]>,
    pub size: SmallVec<[u32; 4]>,
    pub count: u64,
}

/// A shader ran for longer than it may.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Timeout(String);

/// One lane of a call.
#[derive(Clone, Copy)]
pub struct Lane<'f> {
    frame: &'f CallFrame,
    number: usize,
}

impl Lane<'_> {
    #[inline]
    pub fn operand(self, index: usize) -> u32 {
        self.frame.words[HEADER_WORDS + index][self.number]
    }

    #[inline]
    pub fn witness(self) -> Witness {
        let word = |index: usize| self.frame.words[index][self.number];
        Witness { site: word(0) & !MONITOR_CALL, identity: [word(1), word(2), word(3), word(4)] }
    }
}

impl Monitor {
    /// A dispatch has `count` workgroups from `base` on.
    pub fn new(
        checker: &Arc<Checker>,
        probes: &Arc<Probes>,
        [base, count]: [[u32; 3]; 2],
    ) -> Box<Self> {
        Box::new(Self {
            is_stopped: AtomicU32::new(0),
            checker: checker.clone(),
            probes: probes.clone(),
            grid: Grid { base, count },
            start: OnceLock::new(),
            expired: OnceLock::new(),
            shadow: OnceLock::new(),
            findings: Mutex::default(),
            arguments: Mutex::default(),
        })
    }

    /// The value of `Resources::monitor`.
    pub fn address(&self) -> u64 {
        std::ptr::from_ref(self).expose_provenance() as u64
    }

    /// Reports what was found, once the code has returned.
    pub fn finish(self) -> Result<(), Timeout> {
        let Self { checker, probes, expired, shadow, findings, .. } = self;
        checker.keep_shadow(shadow.into_inner());
        let findings = findings.into_inner().unwrap();
        checker.report(findings.values().map(|finding| Report::new(&probes, finding)));
        let expired = expired.into_inner().zip(checker.request.timeout);
        expired.map_or(Ok(()), |(at, limit)| Err(Timeout(report::timeout(&probes, at, limit))))
    }

    /// Returns whether the call must not be made again.
    fn serve(&self, frame: &CallFrame, active: u64) -> bool {
        let rest = |&bits: &u64| Some(bits & (bits - 1)).filter(|&rest| rest != 0);
        let lanes = std::iter::successors(Some(active), rest)
            .map(|bits| Lane { frame, number: bits.trailing_zeros() as usize });
        let first = Lane { frame, number: active.trailing_zeros() as usize }.witness();
        let action = &self.probes.sites[first.site as usize].action;
        match action {
            &Action::Report(_, pairs) => self.note(lanes.map(|lane| {
                let index = (0..pairs).map(|at| lane.operand(at)).collect();
                let size = (pairs..2 * pairs).map(|at| lane.operand(at)).collect();
                Finding { witness: lane.witness(), other: None, index, size, count: 1 }
            })),
            &Action::Use { first, index_bits } => {
                self.note(lanes.filter_map(|lane| self.used(lane, first, index_bits)))
            }
            Action::Watch(watch) => {
                let shadow = self.shadow.get_or_init(|| self.checker.take_shadow());
                let races = shadow.record(watch, &self.probes.sites, self.grid, lanes);
                if !races.is_empty() {
                    self.note(races.into_iter());
                }
            }
            Action::Poll => self.poll(first),
            Action::Print(format, from) => lanes.for_each(|lane| self.print(lane, format, *from)),
            Action::Taint(..) => {}
        }
        !matches!(action, Action::Poll)
    }

    fn note(&self, new: impl Iterator<Item = Finding>) {
        // Invocations that are stopped leave work undone, which is no fault of theirs.
        if self.is_stopped.load(Relaxed) != 0 {
            return;
        }
        let mut findings = self.findings.lock().unwrap();
        for mut finding in new {
            let key = (finding.witness.site, finding.other.map(|other| other.site));
            let Some(known) = findings.get_mut(&key) else {
                findings.insert(key, finding);
                continue;
            };
            // The lowest invocation is shown, so the report does not depend on the order of
            // threads.
            if finding.witness.identity < known.witness.identity {
                std::mem::swap(known, &mut finding);
            }
            known.count += finding.count;
        }
    }

    /// The fault that a lane's taint stands for. Racing invocations can leave any taint in memory.
    fn used(&self, lane: Lane, first: u32, index_bits: u32) -> Option<Finding> {
        let (taint, unknown) = (lane.operand(0), (1 << index_bits) - 1);
        let site = first + (taint >> index_bits).checked_sub(1)?;
        let Action::Taint(_, size) = self.probes.sites.get(site as usize)?.action else {
            return None;
        };
        let index = taint & unknown;
        Some(Finding {
            witness: Witness { site, ..lane.witness() },
            other: None,
            index: (size.is_some() && index != unknown).then_some(index).into_iter().collect(),
            size: size.into_iter().collect(),
            count: 1,
        })
    }

    fn poll(&self, witness: Witness) {
        let elapsed = self.start.get_or_init(Instant::now).elapsed();
        let Checker { request, stop, .. } = &*self.checker;
        if !stop.is_raised() && request.timeout.is_some_and(|limit| elapsed >= limit) {
            self.expired.get_or_init(|| witness);
            stop.raise();
        }
        if stop.is_raised() {
            self.is_stopped.store(1, Relaxed);
        }
    }

    fn print(&self, lane: Lane, format: &Format, from: usize) {
        let count = (format.words() - from).min(CallFrame::MAX_WORDS - HEADER_WORDS);
        let key = (std::ptr::from_ref(lane.frame).addr(), lane.number);
        let mut words = self.arguments.lock().unwrap().remove(&key).unwrap_or_default();
        words.extend((0..count).map(|index| lane.operand(index)));
        if words.len() < format.words() {
            self.arguments.lock().unwrap().insert(key, words);
        } else {
            self.checker.send(Message::Print(&format.apply(&words)));
        }
    }
}

/// The monitors of one rendering, in the order of their pipelines' first draws.
#[derive(Default)]
pub struct Monitors {
    #[expect(clippy::vec_box, reason = "generated code holds their addresses")]
    all: Vec<Box<Monitor>>,
    /// By the address of the probes.
    by_probes: FxHashMap<usize, u64>,
}

impl Monitors {
    pub fn address_for(&mut self, checker: &Arc<Checker>, probes: &Arc<Probes>) -> u64 {
        *self.by_probes.entry(Arc::as_ptr(probes).addr()).or_insert_with(|| {
            self.all.push(Monitor::new(checker, probes, Default::default()));
            self.all[self.all.len() - 1].address()
        })
    }

    /// See [`Monitor::finish`].
    pub fn finish(self) -> Result<(), Timeout> {
        let timeouts: Vec<_> = self.all.into_iter().filter_map(|it| it.finish().err()).collect();
        timeouts.into_iter().next().map_or(Ok(()), Err)
    }
}

/// Serves a call if it is one to the monitor, and then returns whether it had an effect.
///
/// # Safety
/// The arguments are those that generated code gave a `Callee`. If the code is instrumented,
/// `Resources::monitor` is the address of a live monitor of its probes.
pub unsafe fn serve_call(
    resources: *const Resources,
    frame: *mut CallFrame,
    active: u64,
) -> Option<bool> {
    // SAFETY: generated code passes its context and a frame in its own scratch memory. Both outlive
    // the call, and nothing writes to them while it waits for this one to return.
    let (resources, frame) = unsafe { (&*resources, &*frame) };
    if frame.words[0][active.trailing_zeros() as usize] & MONITOR_CALL == 0 {
        return None;
    }
    // SAFETY: only instrumented code sets `MONITOR_CALL`, and its `Resources::monitor` is the
    // address of a monitor that lives until the code has returned.
    let monitor =
        unsafe { &*std::ptr::with_exposed_provenance::<Monitor>(resources.monitor as usize) };
    // A panic has been printed, and cannot pass through generated code.
    Some(panic::catch_unwind(AssertUnwindSafe(|| monitor.serve(frame, active))).unwrap_or(true))
}
