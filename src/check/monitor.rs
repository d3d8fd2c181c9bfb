//! Serves the calls of instrumented code while one command runs.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::findings::{Cause, Finding, Subject, Witness};
use super::history::{Occasion, Touch};
use super::printf::Format;
use super::probes::{Action, HEADER_WORDS, Sink, Verb};
use super::races::Watch;
use super::report::{self, Report};
use super::shadow::block::plane;
use super::shadow::stamp::{EVENT_SHIFT, Horizon, Scope, Stamp};
use super::shadow::table::{Arrays, field};
use super::{Checker, CommandName, Message, Probes};
use crate::abi::{CallFrame, MONITOR_CALL, Resources};

/// Watches one dispatch, one draw, or one shader of a launch of rays.
#[repr(C)]
pub struct Monitor {
    board: Board,
    checker: Arc<Checker>,
    probes: Arc<Probes>,
    name: Arc<CommandName>,
    horizons: [Horizon; 2],
    /// For each colour attachment: the address of its first texel, its row pitch, and the bytes of a texel.
    pub attachments: Arc<[[u64; 3]]>,
    /// When a loop first asked the time.
    start: OnceLock<Instant>,
    /// The loop that ran out of time, and its invocation.
    expired: OnceLock<Witness>,
    findings: Mutex<BTreeMap<(u32, Cause), Finding>>,
    /// The arguments so far of a print that takes several calls. The key is the address of the call
    /// frame, and the lane.
    arguments: Mutex<FxHashMap<(usize, usize), Vec<u32>>>,
}

/// The start of a monitor, which generated code reads.
#[repr(C)]
#[derive(Default)]
pub struct Board {
    /// Once it is 1, every loop ends.
    pub is_stopped: AtomicU32,
    /// The origin of the latest NaN that one stage has passed to the next.
    pub passed_nan: AtomicU32,
    /// 0 if all the memory that the command can reach may be read.
    pub has_doubts: u32,
    /// The command's own stamps are so many from the first.
    pub first_stamp: u32,
    pub stamps: u32,
    /// For all but fragments, and for those: no lower stamp can be of an unordered command.
    pub least_unordered: [u32; 2],
    /// No workgroup's x or y is as high.
    pub grid: [u32; 2],
    pub table: Arrays,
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

    fn operands<const N: usize>(self) -> [u32; N] {
        std::array::from_fn(|index| self.operand(index))
    }

    /// Where an access goes, if it is inside its memory. See [`Action::Touch`].
    fn addresses(self) -> Option<std::ops::Range<u64>> {
        let [low, high, offset, size, bytes] = self.operands().map(u64::from);
        let start = (high << 32 | low) + offset;
        (offset + bytes <= size).then_some(start..start + bytes)
    }

    #[inline]
    pub fn witness(self) -> Witness {
        let word = |index: usize| self.frame.words[index][self.number];
        Witness { site: word(0) & !MONITOR_CALL, identity: [word(1), word(2), word(3), word(4)] }
    }
}

impl Monitor {
    /// See [`Board`] for the last two.
    pub fn new(
        checker: &Arc<Checker>,
        probes: &Arc<Probes>,
        occasion: Occasion,
        grid: [u32; 2],
        has_doubts: bool,
    ) -> Box<Self> {
        let mut board = Board { grid, has_doubts: has_doubts.into(), ..Board::default() };
        let mut horizons = [Horizon::default(); 2];
        if let Some(shadows) = &checker.shadows {
            board.first_stamp =
                shadows.begin(occasion.name.clone(), Some(probes.clone())) << EVENT_SHIFT;
            board.stamps = (probes.site_count() as u32) << EVENT_SHIFT;
            (board.table, horizons) = (shadows.table.arrays(), occasion.horizons(shadows));
            board.least_unordered =
                horizons.map(|it| it.into_iter().fold(u32::MAX, u32::min) << EVENT_SHIFT);
        }
        Box::new(Self {
            board,
            checker: checker.clone(),
            probes: probes.clone(),
            name: occasion.name,
            horizons,
            attachments: Arc::default(),
            start: OnceLock::new(),
            expired: OnceLock::new(),
            findings: Mutex::default(),
            arguments: Mutex::default(),
        })
    }

    /// The value of `Resources::monitor`.
    pub fn address(&self) -> u64 {
        std::ptr::from_ref(self).expose_provenance() as u64
    }

    /// Reports what was found, once the code has returned.
    pub fn finish(&self) -> Result<(), Timeout> {
        self.checker.report(self.reports().into_iter());
        self.timeout()
    }

    fn reports(&self) -> Vec<Report> {
        let (subject, findings) = (self.subject(), self.findings.lock().unwrap());
        findings.values().for_each(|finding| subject.keep_origin(finding));
        findings.values().filter_map(|finding| subject.report(finding, Verb::Access)).collect()
    }

    fn timeout(&self) -> Result<(), Timeout> {
        match self.expired.get().zip(self.checker.request.timeout) {
            Some((&at, limit)) => Err(Timeout(report::timeout(&self.subject().party(at), limit))),
            None => Ok(()),
        }
    }

    fn first_event(&self) -> u32 {
        Stamp(self.board.first_stamp).event()
    }

    fn subject(&self) -> Subject<'_> {
        Subject {
            name: &self.name,
            probes: Some(&self.probes),
            first_event: self.first_event(),
            shadows: self.checker.shadows.as_deref(),
        }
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
                Finding { index, size, ..Finding::new(lane.witness(), Cause::Site) }
            })),
            &Action::Use { first, index_bits } => {
                self.note(lanes.filter_map(|lane| self.used(lane, first, index_bits)))
            }
            Action::Watch(watch) => self.note(lanes.filter_map(|lane| self.raced(lane, watch))),
            &Action::Touch(verb, is_flag) => {
                self.note(lanes.flat_map(|lane| self.touched(lane, verb, is_flag)).flatten())
            }
            &Action::NanSink(sink) => self.note(lanes.map(|lane| self.sank(lane, sink))),
            Action::Poll => self.poll(first),
            Action::Print(format, from) => lanes.for_each(|lane| self.print(lane, format, *from)),
            Action::Taint(..) | Action::NanOrigin(_) => {}
        }
        !matches!(action, Action::Poll)
    }

    fn note(&self, new: impl Iterator<Item = Finding>) {
        // Invocations that are stopped leave work undone, which is no fault of theirs.
        let mut new = new.peekable();
        if self.board.is_stopped.load(Relaxed) != 0 || new.peek().is_none() {
            return;
        }
        let mut findings = self.findings.lock().unwrap();
        for mut finding in new {
            let key = (finding.witness.site, finding.cause);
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
            index: (size.is_some() && index != unknown).then_some(index).into_iter().collect(),
            size: size.into_iter().collect(),
            ..Finding::new(Witness { site, ..lane.witness() }, Cause::Site)
        })
    }

    fn raced(&self, lane: Lane, watch: &Watch) -> Option<Finding> {
        let (witness, [stamp, number, clock, index, length]) = (lane.witness(), lane.operands());
        let site = Stamp(stamp).event().wrapping_sub(self.first_event());
        let (other, stage) =
            (self.probes.sites.get(site as usize)?, self.probes.sites[witness.site as usize].stage);
        // What one stage passes to the next may order them.
        let (Action::Watch(earlier), true) = (&other.action, other.stage == stage) else {
            return None;
        };
        let rival = watch.identity(stage, [number, clock], self.board.grid);
        let is_one_workgroup = stage.has_workgroups() && rival[..3] == witness.identity[..3];
        let finding = || Finding { rival: Some(rival), ..Finding::new(witness, Cause::Race(site)) };
        (!watch.may_follow(earlier, is_one_workgroup))
            .then(|| finding().in_element([index, length]))
    }

    fn touched(&self, lane: Lane, verb: Verb, is_flag: bool) -> [Option<Finding>; 2] {
        let (witness, [.., index, length]) = (lane.witness(), lane.operands::<7>());
        let found = lane.addresses().and_then(|addresses| {
            let block = self.checker.shadows.as_ref()?.find(addresses.start)?;
            let (scope, first) =
                (self.probes.sites[witness.site as usize].stage.scope(), self.first_event());
            let touch = Touch {
                request: &self.checker.request,
                verb,
                stamp: Stamp::new(first + witness.site, scope, is_flag),
                horizon: &self.horizons[usize::from(scope == Scope::Painting)],
                own_events: first..first + self.probes.site_count() as u32,
            };
            Some([
                touch.misuse(&block, &addresses, verb != Verb::Write),
                touch.rival(&block, &addresses),
            ])
        });
        found
            .unwrap_or_default()
            .map(|cause| Some(Finding::new(witness, cause?).in_element([index, length])))
    }

    /// Notes where a NaN has gone, so that whatever reads it there learns of its origin.
    fn sank(&self, lane: Lane, sink: Sink) -> Finding {
        let (witness, [.., index, length, origin]) = (lane.witness(), lane.operands::<8>());
        let addresses = match sink {
            Sink::Memory => lane.addresses(),
            Sink::Attachment(number) => {
                self.attachments.get(number as usize).map(|&[first, pitch, bytes]| {
                    let [x, y, ..] = witness.identity.map(u64::from);
                    first + y * pitch + x * bytes..first + y * pitch + (x + 1) * bytes
                })
            }
            Sink::NextStage => {
                self.board.passed_nan.store(origin, Relaxed);
                None
            }
        };
        if let Some(addresses) = addresses
            && let Some(block) =
                self.checker.shadows.as_ref().and_then(|it| it.find(addresses.start))
        {
            block.field(field::LATEST_NAN).store(origin, Relaxed);
            block.words(plane::NAN, &addresses).iter().for_each(|word| word.store(origin, Relaxed));
        }
        Finding::new(witness, Cause::Nan(origin)).in_element([index, length])
    }

    fn poll(&self, witness: Witness) {
        let elapsed = self.start.get_or_init(Instant::now).elapsed();
        let Checker { request, stop, .. } = &*self.checker;
        if !stop.is_raised() && request.timeout.is_some_and(|limit| elapsed >= limit) {
            self.expired.get_or_init(|| witness);
            stop.raise();
        }
        if stop.is_raised() {
            self.board.is_stopped.store(1, Relaxed);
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

/// The monitors of one pass or one launch of rays, in order.
#[derive(Default)]
pub struct Monitors {
    #[expect(clippy::vec_box, reason = "generated code holds their addresses")]
    all: Vec<Box<Monitor>>,
    /// By the address of the probes.
    shared: FxHashMap<usize, u64>,
}

impl Monitors {
    /// Returns its address.
    pub fn add(&mut self, monitor: Box<Monitor>) -> u64 {
        self.all.push(monitor);
        self.all[self.all.len() - 1].address()
    }

    /// The address of the one monitor that all who ask with these probes share.
    pub fn share(&mut self, probes: &Arc<Probes>, new: impl FnOnce() -> Box<Monitor>) -> u64 {
        let key = Arc::as_ptr(probes).addr();
        let address = self.shared.get(&key).copied().unwrap_or_else(|| self.add(new()));
        *self.shared.entry(key).or_insert(address)
    }

    /// See [`Monitor::finish`].
    pub fn finish(self) -> Result<(), Timeout> {
        if let Some(first) = self.all.first() {
            first.checker.report(self.all.iter().flat_map(|monitor| monitor.reports()));
        }
        self.all.iter().try_for_each(|monitor| monitor.timeout())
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
