//! The scheduler's building blocks, as loom knows them.

use std::collections::VecDeque;
use std::io;
use std::num::NonZeroUsize;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Release};
use std::time::Duration;

pub use crossbeam_deque::Steal;
pub use loom::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};
pub use loom::sync::{Condvar, Mutex};

/// Loom does not order a store after an exchange that has read the older value, as a CPU must.
#[derive(Default)]
pub struct AtomicU8(loom::sync::atomic::AtomicU8);

impl AtomicU8 {
    pub fn store(&self, value: u8, order: Ordering) {
        self.0.swap(value, order);
    }
}

impl Deref for AtomicU8 {
    type Target = loom::sync::atomic::AtomicU8;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// Only one thread may set it.
pub struct OnceLock<T>(AtomicBool, std::sync::OnceLock<T>);

impl<T> OnceLock<T> {
    pub fn new() -> Self {
        Self(AtomicBool::new(false), std::sync::OnceLock::new())
    }

    pub fn get(&self) -> Option<&T> {
        self.0.load(Acquire).then(|| self.1.get()).flatten()
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let value = self.1.get_or_init(make);
        self.0.store(true, Release);
        value
    }
}

pub type Injector<T> = Deque<T>;
pub type Stealer<T> = Deque<T>;

/// It promises no more than crossbeam's: a thread may find it empty although another has pushed.
pub struct Deque<T>(Arc<(AtomicUsize, std::sync::Mutex<VecDeque<T>>)>);

impl<T> Deque<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn new_lifo() -> Self {
        Self::new()
    }

    pub fn stealer(&self) -> Self {
        Self(self.0.clone())
    }

    pub fn len(&self) -> usize {
        self.0.0.load(Acquire)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn push(&self, item: T) {
        // Loom changes threads only before an operation of its own, so the two are one step.
        self.0.0.fetch_add(1, Release);
        self.0.1.lock().unwrap().push_back(item);
    }

    pub fn pop(&self) -> Option<T> {
        self.take(VecDeque::pop_back)
    }

    pub fn steal(&self) -> Steal<T> {
        self.take(VecDeque::pop_front).map_or(Steal::Empty, Steal::Success)
    }

    fn take(&self, end: fn(&mut VecDeque<T>) -> Option<T>) -> Option<T> {
        self.0.0.fetch_update(AcqRel, Acquire, |len| len.checked_sub(1)).ok()?;
        end(&mut self.0.1.lock().unwrap())
    }
}

pub struct Thread(Option<loom::thread::JoinHandle<()>>);

impl Thread {
    pub fn spawn(_name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        loom::thread::Builder::new()
            .stack_size(1 << 15)
            .spawn(body)
            .map(|handle| Self(Some(handle)))
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        if let Some(handle) = self.0.take().filter(|_| !std::thread::panicking()) {
            handle.join().unwrap();
        }
    }
}

/// So a third thread is one too many.
pub fn available_parallelism() -> io::Result<NonZeroUsize> {
    Ok(NonZeroUsize::new(2).unwrap())
}

pub fn sleep(_: Duration) {
    loom::thread::yield_now();
}

/// Every thread goes on to sleep at once, which is the hard case.
pub fn spin_until(_: impl Fn() -> bool) -> bool {
    loom::thread::yield_now();
    false
}
