//! A loop that workers share. Its range is halved as they steal from each other, so they meet only then.
//!
//! A thread runs its own parts in ascending order, and leaves only higher ones to thieves. So the lowest
//! unfinished item is always running, and an item may wait for an earlier one.

use std::any::Any;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use crossbeam_utils::CachePadded;

use super::crew::Worker;
use super::sync::{AtomicU64, Mutex};
use crate::profile::{self, LoopId};

/// The least work that is worth handing to another thread, in rough instructions.
pub const BATCH_COST: u64 = 8000;
/// A batch cannot be stolen, so it is at most this fraction of one thread's share.
const BATCHES_PER_SHARE: u64 = 8;

pub type Panic = Box<dyn Any + Send>;
/// To be called when some work has ended.
pub type Done = Box<dyn FnOnce(&Worker) + Send + Sync>;

/// The body of a loop.
pub trait Work: Send + Sync {
    /// Runs the first of `items`, at least one, and returns where it has stopped.
    fn run(&self, worker: &Worker, items: Range<u64>) -> u64;

    /// Follows the last item. It is given the first panic of any, and must not panic itself.
    fn finish(self: Box<Self>, worker: &Worker, panic: Option<Panic>);
}

#[derive(Clone, Copy)]
pub struct Loop {
    /// At least 1.
    pub count: u64,
    /// The fewest items that are worth handing to another thread. At least 1.
    pub grain: u64,
    /// Whether batches must start in ascending order. That takes a counter which the threads share.
    pub is_ordered: bool,
}

impl Loop {
    pub const SINGLE: Self = Self { count: 1, grain: 1, is_ordered: false };

    /// `cost` is one item's, in rough instructions, if it is known.
    pub fn new(count: u64, cost: Option<u64>) -> Self {
        let grain = cost.map_or(1, |cost| BATCH_COST.div_ceil(cost.max(1)));
        Self { count, grain, is_ordered: false }
    }

    /// How many of so many threads it has work for.
    pub fn width(self, threads: usize) -> usize {
        (self.count / self.grain).clamp(1, threads as u64) as usize
    }
}

struct Task {
    work: Box<dyn Work>,
    shape: Loop,
    /// One thread's even share.
    share: u64,
    id: LoopId,
    counters: CachePadded<Counters>,
    panic: Mutex<Option<Panic>>,
}

struct Counters {
    unfinished: AtomicU64,
    /// In an ordered loop. Its parts then say only how many items a thread is to take.
    next: AtomicU64,
}

/// Items that nobody has begun. The task is alive as long as it has such.
pub struct Part {
    task: NonNull<Task>,
    items: Range<u64>,
}

// SAFETY: a `Task` is `Send` and `Sync`.
unsafe impl Send for Part {}

impl Part {
    pub fn whole(shape: Loop, work: Box<dyn Work>, threads: usize) -> Self {
        assert!(shape.count > 0 && shape.grain > 0);
        let counters =
            Counters { unfinished: AtomicU64::new(shape.count), next: AtomicU64::new(0) };
        let task = Task {
            work,
            shape,
            share: shape.count.div_ceil(threads as u64),
            id: LoopId::begin(),
            counters: CachePadded::new(counters),
            panic: Mutex::new(None),
        };
        Self { task: Box::leak(Box::new(task)).into(), items: 0..shape.count }
    }

    /// Runs it, and all that it leaves in the worker's deque and nobody steals. Whoever runs the last
    /// item finishes the task.
    pub fn run(self, worker: &Worker) {
        let Self { task: pointer, items } = self;
        // SAFETY: the task is alive until its items have been counted as finished, below.
        let task = unsafe { pointer.as_ref() };
        let mut finished = task.run(pointer, items, worker);
        while let Some(next) = worker.pop_if(|next| next.task == pointer) {
            finished += task.run(pointer, next.items, worker);
        }
        if finished > 0 && task.counters.unfinished.fetch_sub(finished, AcqRel) == finished {
            // SAFETY: it was leaked from a box, and no other thread has a part of it any more.
            let Task { work, id, panic, .. } = *unsafe { Box::from_raw(pointer.as_ptr()) };
            let _strand = profile::continue_after(id);
            work.finish(worker, panic.into_inner().unwrap());
        }
    }
}

impl Task {
    /// Returns how many of the items it has run. The others are in the worker's deque.
    fn run(&self, task: NonNull<Self>, mut items: Range<u64>, worker: &Worker) -> u64 {
        let (first, grain) = (items.start, self.shape.grain);
        let most = (self.share / BATCHES_PER_SHARE).max(grain);
        while !items.is_empty() {
            let mut count = items.end - items.start;
            if !worker.has_core() {
                worker.push(Part { task, items: items.clone() }, 1);
                break;
            }
            // At first there is a part for each thread, and after that one for the next thief.
            while count / 2 >= grain && (count > self.share || worker.has_nothing_to_steal()) {
                let given = count / 2;
                let wanted = (given / self.share.max(grain)).max(1) as usize;
                worker.push(Part { task, items: items.end - given..items.end }, wanted);
                (items.end, count) = (items.end - given, count - given);
            }
            let count = if count / 2 < grain { count } else { (count / 2).min(most) };
            items.start += match self.shape.is_ordered {
                true => self.run_next(count, worker),
                false => self.run_batch(items.start..items.start + count, worker) - items.start,
            };
        }
        items.start - first
    }

    fn run_next(&self, count: u64, worker: &Worker) -> u64 {
        let mut next = self.counters.next.fetch_add(count, Relaxed);
        let end = next + count;
        while next < end {
            next = self.run_batch(next..end, worker);
        }
        count
    }

    fn run_batch(&self, items: Range<u64>, worker: &Worker) -> u64 {
        let run = AssertUnwindSafe(|| self.work.run(worker, items.clone()));
        let end = panic::catch_unwind(run).unwrap_or_else(|payload| {
            self.panic.lock().unwrap().get_or_insert(payload);
            items.end
        });
        self.id.has_run(items.start..end);
        end
    }
}
