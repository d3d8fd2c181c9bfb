//! Takes a queue's batches through its replay. Whichever thread has news takes the next step: the one that
//! has finished a node, or one that was woken for a submission or a signal.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Wake, Waker};
use std::time::Duration;

use super::Batch;
use crate::check::Labels;
use crate::exec::schedule::{Actor, Crew, Done, Loop, NodeId, Panic, Work, Worker};
use crate::exec::{self, AnyKernel, Pool, Scratch};
use crate::host::memory::Lookout;
use crate::host::{FloatState, Thread};
use crate::icd::address_table::AddressTable;
use crate::icd::command::{Feed, Owner, Replay, Setting};
use crate::icd::debug_utils::{self, Messengers};
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Shared, panic_error};
use crate::icd::memory::sparse::Bind;
use crate::icd::progress::{Progress, Running};
use crate::icd::sync::{Fence, TimePoint};
use crate::profile::{self, Id, LoopId, Part};

pub struct Runner {
    pub progress: Arc<Progress>,
    pub messengers: Arc<Messengers>,
    addresses: Arc<AddressTable>,
    has_aliases: Arc<AtomicBool>,
    lookout: Arc<Lookout>,
    crew: Crew,
    actor: Actor<State>,
    waker: Waker,
    inbox: Mutex<VecDeque<Submitted>>,
    /// The nodes of which the replay has not been told.
    finished: AtomicU64,
    /// How many batches are waiting or running.
    unfinished: AtomicUsize,
    is_closed: AtomicBool,
}

pub struct Submitted {
    pub batch: Batch,
    pub fence: Option<Shared<Fence>>,
    /// Until it begins.
    pub scratch: Option<Arc<Scratch>>,
    pub label: Id,
    pub labels: Option<Labels>,
}

struct State {
    replay: Replay,
    /// Those that have not retired, and how many of them the replay has had whole.
    batches: VecDeque<Submitted>,
    fed: usize,
    /// How many recordings of the next batch the replay has been given.
    begun: usize,
    running: Option<Running>,
    has_failed: bool,
    /// Whether the latest batch that has begun signals anything.
    has_signalled: bool,
}

impl Runner {
    pub fn new(device: &Device, pool: &Pool) -> Arc<Self> {
        let replay = Replay::new(
            device.progress.clone(),
            device.checker.clone(),
            &device.physical.settings,
            device.catalog.clone(),
            device.residents.clone(),
            pool.threads(),
        );
        let batches = VecDeque::new();
        Arc::new_cyclic(|runner| Self {
            progress: device.progress.clone(),
            messengers: device.physical.messengers.clone(),
            addresses: device.addresses.clone(),
            has_aliases: device.has_aliases.clone(),
            lookout: device.lookout.clone(),
            crew: Crew::new(pool),
            actor: Actor::new(State {
                replay,
                batches,
                fed: 0,
                begun: 0,
                running: None,
                has_failed: false,
                has_signalled: false,
            }),
            waker: Arc::new(Alarm(runner.clone())).into(),
            inbox: Mutex::default(),
            finished: AtomicU64::new(0),
            unfinished: AtomicUsize::new(0),
            is_closed: AtomicBool::new(false),
        })
    }

    pub fn is_idle(&self) -> bool {
        self.unfinished.load(Acquire) == 0
    }

    pub fn start_thread(self: &Arc<Self>) -> io::Result<Thread> {
        let runner = self.clone();
        let thread = Thread::spawn("softlane-queue", move || {
            let _scope = profile::enter(Part::Idle);
            runner.crew.serve(|| runner.is_closed.load(Acquire));
        });
        thread.inspect(|_| self.crew.expect_resident())
    }

    /// Ends the thread, once no other has a hold on the runner. Work must have stopped.
    pub fn close(self: &Arc<Self>) {
        const QUEUE_AND_THREAD: usize = 2;
        while !self.is_idle() || Arc::strong_count(self) > QUEUE_AND_THREAD {
            std::thread::sleep(Duration::from_micros(50));
        }
        self.is_closed.store(true, Release);
        self.crew.rouse();
    }

    /// If it returns true, [`Self::run_here`] must follow.
    pub fn claim(&self) -> bool {
        self.actor.claim()
    }

    /// For batches that never wait, on an idle queue.
    pub fn run_here(self: &Arc<Self>, mut batches: impl ExactSizeIterator<Item = Submitted>) {
        let (_float_state, _strand) =
            (FloatState::enter(), profile::continue_after(LoopId::default()));
        self.unfinished.store(batches.len(), Relaxed);
        self.actor.advance(|state| {
            state.batches.extend(batches.by_ref());
            self.step(state, &self.crew.guest());
        });
    }

    /// The thread must have been started.
    pub fn post(self: &Arc<Self>, batches: impl ExactSizeIterator<Item = Submitted>) {
        self.unfinished.fetch_add(batches.len(), Release);
        self.inbox.lock().unwrap().extend(batches);
        self.ask_for_step();
    }

    fn ask_for_step(self: &Arc<Self>) {
        if self.actor.notify() {
            self.crew.post(Loop::SINGLE, Box::new(Step(self.clone())));
        }
    }

    fn advance(self: &Arc<Self>, worker: &Worker) {
        self.actor.advance(|state| self.step(state, worker));
    }

    fn step(self: &Arc<Self>, state: &mut State, worker: &Worker) {
        loop {
            let attempt = panic::catch_unwind(AssertUnwindSafe(|| self.try_step(state, worker)));
            match attempt.unwrap_or_else(|payload| Err(panic_error(&*payload))) {
                Ok(()) => return,
                Err(error) => self.fail(state, &error),
            }
        }
    }

    fn try_step(self: &Arc<Self>, state: &mut State, worker: &Worker) -> Result<()> {
        if self.finished.load(Relaxed) != 0 {
            state.replay.finish(self.finished.swap(0, Acquire));
        }
        let mut feed = Feed::AtEnd;
        loop {
            state.replay.settle(worker, self)?;
            self.retire_batches(state);
            if self.progress.stop.is_raised() {
                return self.abandon(state);
            }
            if feed == Feed::Paused || !self.has_next_batch(state, worker) {
                return Ok(());
            }
            feed = self.feed_batch(state, worker)?;
        }
    }

    fn has_next_batch(&self, state: &mut State, worker: &Worker) -> bool {
        if state.fed == state.batches.len() && self.unfinished.load(Acquire) > state.fed {
            state.batches.append(&mut self.inbox.lock().unwrap());
            worker.hand_over();
            self.lookout.rouse_if_due();
        }
        state.fed < state.batches.len()
    }

    fn feed_batch(self: &Arc<Self>, state: &mut State, worker: &Worker) -> Result<Feed> {
        let State { replay, batches, fed, begun, running, has_signalled, .. } = state;
        let Submitted {
            batch: Batch { waits, recordings, binds, signals },
            scratch,
            label,
            labels,
            fence,
        } = &mut batches[*fed];
        if scratch.is_some()
            && self.progress.park_unless(&self.waker, || waits.iter().all(TimePoint::is_reached))
        {
            return Ok(Feed::Paused);
        }
        *running = running.take().or_else(|| self.progress.begin_running());
        if self.progress.stop.is_raised() {
            return Ok(Feed::Paused);
        }
        if let Some(scratch) = scratch.take() {
            std::mem::take(binds).iter().try_for_each(Bind::apply)?;
            exec::note_repeats(recordings.iter().map(|it| it.begin_run()).max().unwrap_or(0));
            let cold = recordings.iter().filter(|recording| recording.needs().has_cold_kernels());
            AnyKernel::announce(cold.flat_map(|recording| recording.dispatches()));
            let (allocations, has_aliases) =
                (self.addresses.span(), self.has_aliases.load(Relaxed));
            let may_be_ordered =
                std::mem::replace(has_signalled, fence.is_some() || !signals.is_empty())
                    || !waits.is_empty();
            replay.begin_batch(Setting {
                scratch,
                allocations,
                has_aliases,
                labels: labels.take(),
                may_be_ordered,
            });
        }
        while replay.feed(worker, self)? == Feed::AtEnd {
            let Some(recording) = recordings.get(*begun) else {
                let feed = replay.end_batch(worker, self)?;
                if feed == Feed::AtEnd {
                    (*fed, *begun) = (*fed + 1, 0);
                }
                return Ok(feed);
            };
            // SAFETY: the batch holds the recording until it has retired. Vulkan requires what a pending
            // command buffer uses to stay alive, and its accesses to be ordered. The address table is the
            // device's, and the scratch this queue's. No scratch is smaller than one before it.
            unsafe { replay.begin_recording(recording, *label) };
            *begun += 1;
        }
        Ok(Feed::Paused)
    }

    fn retire_batches(&self, state: &mut State) {
        let count = state.replay.take_retired();
        state.fed -= count;
        for Submitted { batch: Batch { recordings, signals, .. }, fence, .. } in
            state.batches.drain(..count)
        {
            // Whoever hears of the end may destroy what they hold, and expects it to be freed.
            drop(recordings);
            signals.iter().for_each(TimePoint::signal);
            fence.inspect(|fence| fence.signal());
        }
        self.count_as_finished(state, count);
    }

    /// For when work has stopped. The nodes that have started must end first.
    fn abandon(&self, state: &mut State) -> Result<()> {
        if !state.replay.has_nodes() {
            state.replay.abandon()?;
            state.batches.append(&mut self.inbox.lock().unwrap());
            let count = state.batches.drain(..).count();
            (state.fed, state.begun) = (0, 0);
            self.count_as_finished(state, count);
        }
        Ok(())
    }

    fn count_as_finished(&self, state: &mut State, batches: usize) {
        if batches > 0 {
            state.running.take_if(|_| state.batches.is_empty());
            self.unfinished.fetch_sub(batches, Release);
            self.progress.notify();
        }
    }

    fn fail(&self, state: &mut State, error: &Error) {
        self.progress.lose();
        if !std::mem::replace(&mut state.has_failed, true) {
            debug_utils::report(Some(&self.messengers), "the device is lost", error);
        }
    }
}

impl Owner for Arc<Runner> {
    fn when_done(&self, node: NodeId) -> Done {
        let runner = self.clone();
        Box::new(move |worker| {
            runner.finished.fetch_or(node.bit(), Release);
            if runner.actor.notify() {
                runner.advance(worker);
            }
        })
    }

    fn has_finished_nodes(&self) -> bool {
        self.finished.load(Relaxed) != 0
    }

    fn waker(&self) -> &Waker {
        &self.waker
    }
}

/// Wakes a queue that waits for a signal.
struct Alarm(Weak<Runner>);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        // An idle queue may be about to lose its thread.
        if let Some(runner) = self.0.upgrade().filter(|runner| !runner.is_idle()) {
            runner.ask_for_step();
        }
    }
}

/// A task that only has a worker take the next step.
struct Step(Arc<Runner>);

impl Work for Step {
    fn run(&self, _: &Worker, items: Range<u64>) -> u64 {
        items.end
    }

    fn finish(self: Box<Self>, worker: &Worker, _: Option<Panic>) {
        self.0.advance(worker);
    }
}
