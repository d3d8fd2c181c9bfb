//! The threads that compile while work goes on. They start on first need.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::variant::Variant;
use crate::host::Thread;
use crate::host::fork::StaticMutex;

/// A pipeline that has not run this long after its creation is compiled on a spare core, so that a
/// program which loads first and runs later finds machine code.
const IDLE_DELAY: Duration = Duration::from_millis(20);

/// The id of the process that it is for, since a forked child has none of its threads.
static CURRENT: StaticMutex<(u32, Weak<Compiler>)> = StaticMutex::new((0, Weak::new()));

/// While somebody holds one, the process compiles in the background. Dropping the last forgets what
/// waits, and finishes what has begun.
pub struct Compiler {
    queue: Arc<Queue>,
    max_threads: usize,
    threads: Mutex<Vec<Thread>>,
}

#[derive(Default)]
struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    hot: VecDeque<Weak<Variant>>,
    idle: VecDeque<(Instant, Weak<Variant>)>,
    /// How many threads are compiling.
    busy: usize,
    is_closed: bool,
}

/// Has hot work compiled as soon as a thread is free.
pub fn compile(variant: &Arc<Variant>) {
    let Some(compiler) = Compiler::current() else { return };
    let mut state = compiler.queue.lock();
    if !state.hot.iter().any(|waiting| waiting.as_ptr() == Arc::as_ptr(variant)) {
        state.hot.push_back(Arc::downgrade(variant));
    }
    compiler.wake(state.busy + state.hot.len());
}

/// Has a new kernel compiled, if it has not run by the time that nothing else is being compiled.
pub fn compile_if_idle(variant: &Arc<Variant>) {
    let Some(compiler) = Compiler::current().filter(|it| it.max_threads > 1) else { return };
    let mut state = compiler.queue.lock();
    state.idle.push_back((Instant::now() + IDLE_DELAY, Arc::downgrade(variant)));
    if state.idle.len() == 1 {
        compiler.wake(1);
    }
}

impl Compiler {
    pub fn shared(threads: NonZeroUsize) -> Arc<Self> {
        let mut current = CURRENT.lock();
        let process = std::process::id();
        (current.0 == process).then(|| current.1.upgrade()).flatten().unwrap_or_else(|| {
            let (queue, max_threads) = (Arc::default(), threads.get());
            let fresh = Arc::new(Self { queue, max_threads, threads: Mutex::default() });
            *current = (process, Arc::downgrade(&fresh));
            fresh
        })
    }

    fn current() -> Option<Arc<Self>> {
        let current = CURRENT.lock();
        (current.0 == std::process::id()).then(|| current.1.upgrade()).flatten()
    }

    /// If the system refuses a thread, hot work asks again, and heavy work compiles on its own.
    fn wake(&self, wanted: usize) {
        let mut threads = self.threads.lock().unwrap_or_else(PoisonError::into_inner);
        if threads.len() < wanted.min(self.max_threads) {
            let queue = self.queue.clone();
            threads.extend(Thread::spawn("softlane-jit", move || queue.serve()));
        }
        self.queue.changed.notify_one();
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        self.queue.lock().is_closed = true;
        self.queue.changed.notify_all();
    }
}

impl Queue {
    fn serve(&self) {
        let mut state = self.lock();
        while !state.is_closed {
            state = match state.next() {
                Ok(variant) => {
                    state.busy += 1;
                    drop(state);
                    variant.try_to_compile();
                    drop(variant);
                    let mut state = self.lock();
                    state.busy -= 1;
                    state
                }
                Err(pause) => {
                    let woken = self.changed.wait_timeout(state, pause);
                    woken.unwrap_or_else(PoisonError::into_inner).0
                }
            };
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// What to compile now, or else how long to sleep.
    fn next(&mut self) -> Result<Arc<Variant>, Duration> {
        if let Some(variant) =
            std::iter::from_fn(|| self.hot.pop_front()).find_map(|it| it.upgrade())
        {
            return Ok(variant);
        }
        while let Some((due, variant)) = self.idle.front().filter(|_| self.busy == 0) {
            if let Some(pause) = due.checked_duration_since(Instant::now()) {
                return Err(pause);
            }
            let variant = variant.upgrade().filter(|variant| !variant.has_run());
            self.idle.pop_front();
            if let Some(variant) = variant {
                return Ok(variant);
            }
        }
        Err(Duration::MAX)
    }
}
