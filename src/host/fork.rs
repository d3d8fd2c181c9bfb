//! Keeps what all devices share usable in the child of a `fork`.
//!
//! The child has only the thread that forked, so a lock that another held would stay held, over
//! half-changed data. Whatever is process-wide is therefore touched only under a [`NoFork`], and
//! `fork` waits until no other thread has one. Statics use [`StaticMutex`] and [`Lazy`] for that.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU32};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::sleep;
use std::time::Duration;

/// Forks are rare, so both sides poll, which leaves no queue of waiters for the child to repair.
const POLL: Duration = Duration::from_micros(200);
/// For how many polls a thread gives way to a waiting fork. Without giving way, busy threads could
/// starve the fork; without a limit, a holder that waits for this thread would never finish.
const POLLS_GIVEN_WAY: usize = 2500;
/// The value of [`HOLDERS`] during a fork.
const FORKING: u32 = u32::MAX;

/// How many threads have a [`NoFork`].
static HOLDERS: AtomicU32 = AtomicU32::new(0);
static WAITING_FORKS: AtomicU32 = AtomicU32::new(0);
static GENERATION: AtomicU8 = AtomicU8::new(0);

thread_local! {
    /// How many this thread has.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// It is one more in the child of a fork.
#[inline]
pub fn generation() -> u8 {
    GENERATION.load(Relaxed)
}

/// Makes other threads' forks wait until it is dropped. It may be nested, and must not be held
/// while waiting for the application.
pub struct NoFork(PhantomData<*const ()>);

impl NoFork {
    pub fn enter() -> Self {
        if DEPTH.replace(DEPTH.get() + 1) == 0 {
            install_handlers();
            let fork_waits = |_: &usize| WAITING_FORKS.load(Relaxed) > 0;
            (0..POLLS_GIVEN_WAY).take_while(fork_waits).for_each(|_| sleep(POLL));
            let join = |holders| (holders != FORKING).then(|| holders + 1);
            while HOLDERS.fetch_update(Acquire, Relaxed, join).is_err() {
                sleep(POLL);
            }
        }
        Self(PhantomData)
    }
}

impl Drop for NoFork {
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            HOLDERS.fetch_sub(1, Release);
        }
    }
}

/// A mutex for a `static`, which is never held across a fork. It ignores poisoning.
pub struct StaticMutex<T>(Mutex<T>);

impl<T> StaticMutex<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> StaticGuard<'_, T> {
        let no_fork = NoFork::enter();
        let value = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        StaticGuard { value, _no_fork: no_fork }
    }
}

/// Its fields are dropped in order, so the lock goes first.
pub struct StaticGuard<'a, T> {
    value: MutexGuard<'a, T>,
    _no_fork: NoFork,
}

impl<T> Deref for StaticGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for StaticGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// A `LazyLock` that a fork never finds half made.
pub struct Lazy<T> {
    value: OnceLock<T>,
    make: fn() -> T,
}

impl<T> Lazy<T> {
    pub const fn new(make: fn() -> T) -> Self {
        Self { value: OnceLock::new(), make }
    }
}

impl<T> Deref for Lazy<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.get().unwrap_or_else(|| {
            let _no_fork = NoFork::enter();
            self.value.get_or_init(self.make)
        })
    }
}

fn install_handlers() {
    // Unlike the standard library's `Once`, it starts again in a child that was forked midway.
    static ONCE: AtomicI32 = AtomicI32::new(libc::PTHREAD_ONCE_INIT);
    extern "C" fn install() {
        // SAFETY: the handlers touch only atomics and plain thread-local data.
        unsafe { libc::pthread_atfork(Some(before), Some(after_in_parent), Some(after_in_child)) };
    }
    // SAFETY: only this call uses the control word.
    unsafe { libc::pthread_once(ONCE.as_ptr(), install) };
}

/// What this thread adds to [`HOLDERS`]. It may fork from a debug messenger.
fn own_share() -> u32 {
    DEPTH.get().min(1)
}

extern "C" fn before() {
    WAITING_FORKS.fetch_add(1, Relaxed);
    while HOLDERS.compare_exchange(own_share(), FORKING, Acquire, Relaxed).is_err() {
        sleep(POLL);
    }
}

extern "C" fn after_in_parent() {
    HOLDERS.store(own_share(), Release);
    WAITING_FORKS.fetch_sub(1, Relaxed);
}

extern "C" fn after_in_child() {
    HOLDERS.store(own_share(), Release);
    WAITING_FORKS.store(0, Relaxed);
    GENERATION.fetch_add(1, Relaxed);
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn a_fork_waits_until_shared_data_is_whole() {
        static PAIR: StaticMutex<[u32; 2]> = StaticMutex::new([0; 2]);
        let half_changed = Barrier::new(2);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut pair = PAIR.lock();
                pair[0] = 1;
                half_changed.wait();
                sleep(100 * POLL);
                // Nesting must not give way to the fork that waits for this thread.
                let _nested = NoFork::enter();
                pair[1] = 1;
            });
            half_changed.wait();
            let mut status = -1;
            // SAFETY: the child takes only a lock that is safe across a fork, and then exits.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::alarm(60);
                    libc::_exit((*PAIR.lock() != [1, 1]).into());
                }
                libc::waitpid(child, &mut status, 0);
            }
            assert_eq!(status, 0);
        });
    }
}
