//! The threads that compile while work goes on. They start on first need, and each takes the place of
//! one of the pool's workers while it is busy.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};

use super::Effort;
use super::variant::Variant;
use crate::exec::Pool;
use crate::exec::schedule::Cores;
use crate::host::Thread;
use crate::host::fork::StaticMutex;
use crate::profile::{self, Part};

/// The id of the process that it is for, since a forked child has none of its threads.
static CURRENT: StaticMutex<(u32, Weak<Compiler>)> = StaticMutex::new((0, Weak::new()));

/// While somebody holds one, the process compiles in the background. Dropping the last forgets what
/// waits, and abandons what has begun without waiting for it.
pub struct Compiler {
    queue: Arc<Queue>,
    threads: Mutex<Vec<Thread>>,
}

struct Queue {
    state: Mutex<State>,
    changed: Condvar,
    is_closed: AtomicBool,
    cores: Cores,
}

#[derive(Default)]
struct State {
    waiting: Vec<Weak<Variant>>,
    /// How many threads are compiling.
    busy: usize,
}

/// Has these compiled as threads become free, those that are worth most first.
pub fn compile(variants: &[&Arc<Variant>]) {
    let Some(compiler) = Compiler::current() else { return };
    let mut state = compiler.queue.lock();
    for variant in variants {
        if !state.waiting.iter().any(|waiting| waiting.as_ptr() == Arc::as_ptr(variant)) {
            state.waiting.push(Arc::downgrade(variant));
        }
    }
    compiler.wake(state.busy + state.waiting.len());
}

/// How many threads may work on a compilation that nothing runs without.
pub fn all_threads() -> usize {
    Compiler::current().map_or(1, |compiler| compiler.queue.cores.count())
}

impl Compiler {
    pub fn shared(pool: &Pool) -> Arc<Self> {
        let mut current = CURRENT.lock();
        let process = std::process::id();
        (current.0 == process).then(|| current.1.upgrade()).flatten().unwrap_or_else(|| {
            let queue = Arc::new(Queue {
                state: Mutex::default(),
                changed: Condvar::new(),
                is_closed: AtomicBool::new(false),
                cores: pool.cores(),
            });
            let fresh = Arc::new(Self { queue, threads: Mutex::default() });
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
        let start = |_| {
            let queue = self.queue.clone();
            Thread::spawn("softlane-jit", move || queue.serve()).ok()
        };
        let missing = threads.len()..wanted.min(self.queue.max_threads());
        threads.extend(missing.map_while(start));
        self.queue.changed.notify_all();
    }
}

impl Drop for Compiler {
    fn drop(&mut self) {
        let state = self.queue.lock();
        self.queue.is_closed.store(true, Relaxed);
        self.queue.changed.notify_all();
        // LLVM can stop only between the pieces of a kernel.
        if state.busy > 0 {
            let threads = self.threads.get_mut().unwrap_or_else(PoisonError::into_inner);
            threads.drain(..).for_each(Thread::detach);
        }
    }
}

impl Queue {
    /// One core is left for the work.
    fn max_threads(&self) -> usize {
        (self.cores.count() - 1).max(1)
    }

    fn serve(&self) {
        let _scope = profile::enter(Part::Idle);
        let mut state = self.lock();
        while !self.is_closed.load(Relaxed) {
            let Some(variant) = state.take_worthiest() else {
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            state.busy += 1;
            let spare = self.max_threads().saturating_sub(state.busy + state.waiting.len());
            drop(state);
            self.compile(variant, 1 + spare);
            state = self.lock();
            state.busy -= 1;
        }
    }

    fn compile(&self, variant: Arc<Variant>, most_threads: usize) {
        let threads = most_threads.min(variant.useful_threads());
        let _borrowed = self.cores.borrow(threads);
        // The code of a pipeline that is gone may yet serve its like, through the disk.
        let has_user = || Arc::strong_count(&variant) > 1 || variant.is_kept_on_disk();
        variant.try_to_compile(Effort {
            threads,
            is_wanted: &|| !self.is_closed.load(Relaxed) && has_user(),
        });
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn take_worthiest(&mut self) -> Option<Arc<Variant>> {
        let alive = self.waiting.iter().filter_map(Weak::upgrade);
        let rated = alive.map(|variant| (variant.outlook().worth(), variant));
        let best = rated.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, variant)| variant);
        let taken = best.as_ref().map(Arc::as_ptr);
        self.waiting.retain(|other| other.strong_count() > 0 && Some(other.as_ptr()) != taken);
        best
    }
}
