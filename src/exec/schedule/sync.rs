//! What the scheduler is built from. `interleavings` has a module like it, with which loom runs the same code.

pub use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, fence};
pub use std::sync::{Condvar, Mutex, OnceLock};
pub use std::thread::{available_parallelism, sleep};

pub use crossbeam_deque::{Injector, Steal, Stealer, Worker as Deque};

pub use crate::host::Thread;
pub use crate::host::wakeup::spin_until;
