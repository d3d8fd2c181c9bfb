//! Queues. Each runs its submissions in order, on a thread of its own that the pool helps.
//!
//! A queue that waits holds only that thread. Work too small to be worth a hand-over runs at once
//! on the thread that submits it.

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use ash::vk;

use super::address_table::AddressTable;
use super::command::{Needs, Recording, Replay};
use super::debug_utils::{self, Messengers};
use super::device::Device;
use super::error::{Error, Result};
use super::ffi::{Object, Ref, Shared, panic_error};
use super::progress::Progress;
use super::sync::{Fence, TimePoint};
use super::wsi::presenter::Presenter;
use crate::check::Checker;
use crate::exec::{self, AnyKernel, Pool, Scratch};
use crate::host::memory::Lookout;
use crate::host::{FloatState, Thread, Wakeup, room};
use crate::profile::{self, Id, Labels, Part, Tracker};
use crate::raster::Workspace;

/// The costliest submission that runs on the caller's thread, in rough instructions: about what it
/// takes to wake the queue's thread and be woken by it.
const INLINE_COST: u64 = 40_000;

pub struct Queue {
    pub labels: Mutex<Labels>,
    pub presenter: Presenter,
    runner: Arc<Runner>,
    /// The largest that a submission has needed. Submissions run one by one, so they share it.
    scratch: Mutex<Option<Arc<Scratch>>>,
    thread: Mutex<Option<Thread>>,
}

impl Object for Queue {
    type Handle = vk::Queue;

    fn messengers(&self) -> Option<&Messengers> {
        Some(&self.runner.messengers)
    }
}

/// One `VkSubmitInfo`.
pub struct Batch {
    pub waits: Vec<TimePoint>,
    pub recordings: Vec<Arc<Recording>>,
    pub signals: Vec<TimePoint>,
}

struct Submission {
    batches: Vec<Batch>,
    fence: Option<Shared<Fence>>,
    scratch: Arc<Scratch>,
    label: Id,
}

impl Queue {
    pub fn new(device: &Device, pool: Arc<Pool>) -> Self {
        let runner = Runner {
            pool,
            progress: device.progress.clone(),
            addresses: device.addresses.clone(),
            lookout: device.lookout.clone(),
            checker: device.checker.clone(),
            messengers: device.physical.messengers.clone(),
            workspace: Mutex::new(Workspace::new(device.progress.stop.clone())),
            tracker: Mutex::default(),
            waiting: Mutex::default(),
            unfinished: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
            submitted: Wakeup::default(),
        };
        Self {
            labels: Mutex::default(),
            presenter: Presenter::new(device.progress.clone()),
            runner: Arc::new(runner),
            scratch: Mutex::default(),
            thread: Mutex::default(),
        }
    }

    pub fn progress(&self) -> &Progress {
        &self.runner.progress
    }

    /// Whether all that was submitted or presented is done. Work that was stopped never is.
    pub fn has_finished(&self) -> bool {
        self.is_idle() && self.presenter.is_idle() && !self.runner.progress.stop.is_raised()
    }

    fn is_idle(&self) -> bool {
        self.runner.unfinished.load(Acquire) == 0
    }

    /// After an error nothing has changed, as Vulkan requires.
    pub fn submit(
        &self,
        mut batches: Vec<Batch>,
        fence: Option<Shared<Fence>>,
    ) -> Result<vk::Result> {
        let runner = &*self.runner;
        if runner.progress.is_lost() {
            return Ok(vk::Result::ERROR_DEVICE_LOST);
        }
        let recordings = batches.iter().flat_map(|batch| &batch.recordings);
        let needs =
            recordings.map(|recording| recording.needs()).fold(Needs::default(), Needs::then);
        let scratch = self.reserve_scratch(needs.scratch_bytes)?;
        if let bytes @ 1.. = needs.heap_bytes(runner.pool.threads()) {
            room::check(bytes).map_err(|error| Error::HostMemory("bins and first runs", error))?;
        }
        let inline = needs.cost <= INLINE_COST
            && self.is_idle()
            && batches.iter().flat_map(|batch| &batch.waits).all(TimePoint::would_be_reached);
        if !inline {
            self.start_thread()?;
        }
        for batch in &mut batches {
            batch.waits.iter_mut().for_each(TimePoint::submit_wait);
            batch.signals.iter_mut().for_each(TimePoint::submit_signal);
        }
        let label = self.labels.lock().unwrap().innermost(Id::NONE);
        let submission = Submission { batches, fence, scratch, label };
        if inline {
            let _float_state = FloatState::enter();
            runner.run(submission);
            runner.progress.notify();
        } else {
            runner.waiting.lock().unwrap().push_back(submission);
            runner.unfinished.fetch_add(1, Release);
            runner.submitted.notify_all();
        }
        Ok(vk::Result::SUCCESS)
    }

    fn reserve_scratch(&self, bytes: usize) -> Result<Arc<Scratch>> {
        let mut current = self.scratch.lock().unwrap();
        if let Some(scratch) = current.as_ref().filter(|scratch| scratch.part_bytes() >= bytes) {
            return Ok(scratch.clone());
        }
        *current = None;
        let scratch = Scratch::new(&self.runner.pool, bytes)
            .map_err(|error| Error::DeviceMemory("the shaders' variables", error))?;
        Ok(current.insert(Arc::new(scratch)).clone())
    }

    fn start_thread(&self) -> Result<()> {
        let mut thread = self.thread.lock().unwrap();
        if thread.is_none() {
            let runner = self.runner.clone();
            *thread = Some(
                Thread::spawn("softlane-queue", move || runner.serve()).map_err(Error::Thread)?,
            );
        }
        Ok(())
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.runner.closed.store(true, Release);
        self.runner.submitted.notify_all();
    }
}

pub fn wait_idle(queue: Ref<Queue>) -> vk::Result {
    queue.runner.progress.wait(u64::MAX, || queue.has_finished())
}

/// The part of a queue that its thread shares.
struct Runner {
    pool: Arc<Pool>,
    progress: Arc<Progress>,
    addresses: Arc<AddressTable>,
    lookout: Arc<Lookout>,
    checker: Arc<Checker>,
    messengers: Arc<Messengers>,
    workspace: Mutex<Workspace>,
    tracker: Mutex<Tracker>,
    waiting: Mutex<VecDeque<Submission>>,
    /// How many submissions are waiting or running.
    unfinished: AtomicUsize,
    closed: AtomicBool,
    submitted: Wakeup,
}

impl Runner {
    fn serve(&self) {
        let _scope = profile::enter(Part::Idle);
        loop {
            self.submitted.wait(|| self.unfinished.load(Acquire) > 0 || self.closed.load(Acquire));
            let Some(submission) = self.waiting.lock().unwrap().pop_front() else { return };
            let _scope = profile::call();
            self.lookout.rouse_if_due();
            self.run(submission);
            self.unfinished.fetch_sub(1, Release);
            self.progress.notify();
        }
    }

    /// The caller notifies of the fence.
    fn run(&self, Submission { batches, fence, scratch, label }: Submission) {
        let Some(_running) = self.progress.begin_running() else { return };
        let recordings = batches.iter().flat_map(|batch| &batch.recordings);
        exec::note_repeats(recordings.clone().map(|it| it.begin_run()).max().unwrap_or(0));
        let cold = recordings.filter(|recording| recording.needs().has_cold_kernels());
        AnyKernel::announce(cold.flat_map(|recording| recording.dispatches()));
        let work =
            || batches.into_iter().try_for_each(|batch| self.run_batch(batch, &scratch, label));
        let outcome = panic::catch_unwind(AssertUnwindSafe(work));
        if let Err(error) = outcome.unwrap_or_else(|payload| Err(panic_error(&*payload))) {
            self.progress.lose();
            debug_utils::report(Some(&self.messengers), "the device is lost", &error);
        }
        if let Some(fence) = fence.filter(|_| !self.progress.stop.is_raised()) {
            fence.signaled.set(true);
        }
    }

    fn run_batch(&self, batch: Batch, scratch: &Scratch, label: Id) -> Result<()> {
        self.progress.wait_in_queue(|| batch.waits.iter().all(TimePoint::is_reached));
        for recording in batch.recordings {
            let Self { pool, progress, checker, addresses, .. } = self;
            let tracker = &mut *self.tracker.lock().unwrap();
            tracker.begin_command_buffer(label);
            // SAFETY: Vulkan requires what a pending command buffer uses to stay alive, and its
            // accesses to be ordered. The address table is the device's and the scratch this queue's.
            // Both callers are in a `FloatState`.
            let replay = unsafe {
                Replay::new(&recording, pool, scratch, progress, checker, tracker, addresses.span())
            };
            replay.run(&self.workspace)?;
        }
        if !batch.signals.is_empty() && !self.progress.stop.is_raised() {
            batch.signals.iter().for_each(TimePoint::signal);
            self.progress.notify();
        }
        Ok(())
    }
}
