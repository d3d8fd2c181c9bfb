//! The process's worker threads, and the parallel loop that they serve.

use std::any::Any;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::host::fork::StaticMutex;
use crate::host::moment::Moment;
use crate::host::{Thread, Wakeup};
use crate::profile::{self, Part, Tasks};

/// The least work that is worth handing to another thread, in rough instructions.
const BATCH_COST: u64 = 20_000;
/// A batch is this fraction of one thread's share of what is left, so batches shrink towards the
/// end and the threads finish together even when items differ in cost.
const BATCHES_PER_SHARE: u64 = 8;
/// How long after the system has refused a thread it is asked again.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// Workers that help whichever threads call [`Pool::for_each`]. They start on first need.
pub struct Pool {
    threads: usize,
    board: Arc<Board>,
    workers: Mutex<Vec<Thread>>,
    has_all_workers: AtomicBool,
    next_start: Moment,
}

impl Pool {
    /// The pool of this process, which lives as long as somebody holds it. `threads` counts the
    /// calling thread.
    pub fn shared(threads: NonZeroUsize) -> Arc<Self> {
        static CURRENT: StaticMutex<(u32, Weak<Pool>)> = StaticMutex::new((0, Weak::new()));

        let mut current = CURRENT.lock();
        // After `fork`, the parent's pool has no workers here.
        let process = std::process::id();
        match current.1.upgrade() {
            Some(pool) if current.0 == process && pool.threads == threads.get() => pool,
            _ => {
                let fresh = Arc::new(Self::new(threads));
                *current = (process, Arc::downgrade(&fresh));
                fresh
            }
        }
    }

    pub(in crate::exec) fn new(threads: NonZeroUsize) -> Self {
        Self {
            threads: threads.get(),
            board: Arc::new(Board { threads: threads.get(), ..Board::default() }),
            workers: Mutex::default(),
            has_all_workers: false.into(),
            next_start: Moment::now(),
        }
    }

    /// How many threads can take part in one loop.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Its cores, which other work may borrow. This does not keep the workers alive.
    pub fn cores(&self) -> Cores {
        Cores(self.board.clone())
    }

    /// Calls `body(thread, batch)` for batches that cover `0..count`, and waits for them all.
    ///
    /// `cost` is one item's, in rough instructions, if known; a cheap loop wakes no one. `thread`
    /// is below [`Self::threads`], and no two concurrent calls of `body` get the same. Batches
    /// start in ascending order, so an item may wait for an earlier one. The caller takes part, so
    /// the loop ends even while other loops hold all the workers. A panic in `body` continues in
    /// the caller.
    pub fn for_each(&self, count: u64, cost: Option<u64>, body: impl Fn(usize, Range<u64>) + Sync) {
        let least_batch = cost.map_or(1, |cost| BATCH_COST.div_ceil(cost.max(1)));
        // Recording a loop this short would add much to it.
        let tasks = (count >= least_batch).then(Tasks::begin).flatten();
        let body = |thread, batch: Range<u64>| {
            let _task = tasks.map(|tasks| tasks.task(batch.clone()));
            body(thread, batch);
        };
        match (count / least_batch).min(self.threads as u64) {
            0 | 1 if count == 0 => {}
            0 | 1 => body(0, 0..count),
            threads => self.spread(count, least_batch, threads, &body),
        }
    }

    fn spread(&self, count: u64, least_batch: u64, threads: u64, body: &Body<'_>) {
        if !self.has_all_workers.load(Relaxed) && self.next_start.has_come() {
            self.start_workers();
        }
        let job = Arc::new(Job {
            // SAFETY: this only erases the lifetime; see `Job::body`.
            body: unsafe { std::mem::transmute::<*const Body<'_>, *const Body<'static>>(body) },
            count,
            least_batch,
            parts: threads * BATCHES_PER_SHARE,
            claimed: CachePadded::default(),
            finished: CachePadded::default(),
            panic: Mutex::new(None),
        });
        let board = &*self.board;
        board.jobs.lock().unwrap().push(job.clone());
        board.posted.fetch_add(1, Release);
        board.job_posted.notify(threads as usize - 1);

        job.work(0, || true);
        board.job_finished.wait(|| job.finished.load(Acquire) == count);
        board.jobs.lock().unwrap().retain(|other| !Arc::ptr_eq(other, &job));
        if let Some(payload) = job.panic.lock().unwrap().take() {
            panic::resume_unwind(payload);
        }
    }

    /// Where the system refuses a thread, those that it gave do the work until it gives more.
    fn start_workers(&self) {
        let start = |thread| {
            let board = self.board.clone();
            Thread::spawn("softlane-worker", move || board.serve(thread)).ok()
        };
        let mut workers = self.workers.lock().unwrap();
        let missing = workers.len() + 1..self.threads;
        workers.extend(missing.map_while(start));
        self.has_all_workers.store(workers.len() + 1 == self.threads, Relaxed);
        self.next_start.postpone(RETRY_INTERVAL);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.board.closed.store(true, Release);
        self.board.job_posted.notify_all();
    }
}

/// The cores that a pool's threads are to have.
pub struct Cores(Arc<Board>);

impl Cores {
    pub fn count(&self) -> usize {
        self.0.threads
    }

    /// Until the result is dropped, so many workers take no new batch. A loop's caller always does.
    pub fn borrow(&self, count: usize) -> impl Drop {
        struct Loan<'a>(&'a Board, usize);
        impl Drop for Loan<'_> {
            fn drop(&mut self) {
                self.0.lent.fetch_sub(self.1, Relaxed);
                self.0.posted.fetch_add(1, Release);
                self.0.job_posted.notify_all();
            }
        }
        self.0.lent.fetch_add(count, Relaxed);
        Loan(&self.0, count)
    }
}

/// Where running loops are posted for the workers.
#[derive(Default)]
struct Board {
    jobs: Mutex<Vec<Arc<Job>>>,
    /// It changes with each job, and each core that comes back: what idle workers watch.
    posted: CachePadded<AtomicU64>,
    threads: usize,
    /// How many cores other work has borrowed.
    lent: AtomicUsize,
    closed: AtomicBool,
    job_posted: Wakeup,
    job_finished: Wakeup,
}

impl Board {
    fn serve(&self, thread: usize) {
        let _scope = profile::enter(Part::Idle);
        while !self.closed.load(Acquire) {
            let seen = self.posted.load(Acquire);
            let has_core = || thread + self.lent.load(Relaxed) < self.threads;
            while let Some(job) = has_core().then(|| self.open_job()).flatten() {
                job.work(thread, has_core);
                self.job_finished.notify_all();
            }
            self.job_posted.wait(|| self.posted.load(Acquire) != seen || self.closed.load(Acquire));
        }
    }

    fn open_job(&self) -> Option<Arc<Job>> {
        self.jobs.lock().unwrap().iter().find(|job| job.claimed.load(Relaxed) < job.count).cloned()
    }
}

type Body<'a> = dyn Fn(usize, Range<u64>) + Sync + 'a;

/// One running loop.
struct Job {
    /// Alive until `finished` reaches `count`, so only the holder of a batch may call it.
    body: *const Body<'static>,
    count: u64,
    least_batch: u64,
    /// What is left is divided by this to size the next batch.
    parts: u64,
    claimed: CachePadded<AtomicU64>,
    finished: CachePadded<AtomicU64>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: `body` points to a `Sync` closure, and the other fields are `Send`.
unsafe impl Send for Job {}
// SAFETY: `body` points to a `Sync` closure, and the other fields are `Sync`.
unsafe impl Sync for Job {}

impl Job {
    fn work(&self, thread: usize, goes_on: impl Fn() -> bool) {
        let mut finished = 0;
        while let Some(batch) = goes_on().then(|| self.claim()).flatten() {
            finished += batch.end - batch.start;
            // SAFETY: this batch is not counted as finished yet.
            let body = unsafe { &*self.body };
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| body(thread, batch))) {
                *self.panic.lock().unwrap() = Some(payload);
            }
        }
        self.finished.fetch_add(finished, Release);
    }

    fn claim(&self) -> Option<Range<u64>> {
        let end = |start: u64| {
            let left = self.count - start;
            start + (left / self.parts).max(self.least_batch).min(left)
        };
        let advance = |start| (start < self.count).then(|| end(start));
        self.claimed.fetch_update(Relaxed, Relaxed, advance).ok().map(|start| start..end(start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(threads: usize) -> Pool {
        Pool::new(NonZeroUsize::new(threads).unwrap())
    }

    #[test]
    fn concurrent_loops_visit_each_item_once_under_distinct_thread_numbers() {
        let pool = pool(4);
        let check = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            for _ in 0..50 {
                let visits: Vec<_> = (0..random.u64(..2000)).map(|_| AtomicU64::new(0)).collect();
                let busy: [AtomicBool; 4] = Default::default();
                let cost = random.bool().then(|| random.u64(..1000));
                pool.for_each(visits.len() as u64, cost, |thread, batch| {
                    assert!(!busy[thread].swap(true, Relaxed));
                    batch.for_each(|item| _ = visits[item as usize].fetch_add(1, Relaxed));
                    busy[thread].store(false, Relaxed);
                });
                assert!(visits.iter().all(|count| count.load(Relaxed) == 1));
            }
        };
        std::thread::scope(|scope| (0..3).for_each(|seed| _ = scope.spawn(move || check(seed))));
    }

    #[test]
    fn an_item_may_wait_for_the_one_before() {
        let turn = AtomicU64::new(0);
        pool(3).for_each(300, None, |_, batch| {
            for item in batch {
                while turn.load(Acquire) != item {
                    std::thread::yield_now();
                }
                turn.store(item + 1, Release);
            }
        });
        assert_eq!(turn.into_inner(), 300);
    }

    #[test]
    fn workers_start_only_for_a_costly_loop_and_then_take_part() {
        let pool = pool(2);
        pool.for_each(16, Some(100), |thread, batch| assert_eq!((thread, batch), (0, 0..16)));
        assert!(pool.workers.lock().unwrap().is_empty());
        let both = std::sync::Barrier::new(2);
        pool.for_each(2, None, |_, _| _ = both.wait());
    }

    #[test]
    fn a_worker_whose_core_is_borrowed_takes_no_batch_until_it_is_back() {
        let pool = pool(2);
        let (cores, both) = (pool.cores(), std::sync::Barrier::new(2));
        let loan = cores.borrow(1);
        pool.for_each(1000, None, |thread, _| assert_eq!(thread, 0));
        drop(loan);
        pool.for_each(2, None, |_, _| _ = both.wait());
    }

    #[test]
    fn a_panic_reaches_the_caller_and_spares_the_pool() {
        let pool = pool(2);
        let fail = || pool.for_each(100, None, |_, batch| assert!(!batch.contains(&99)));
        assert!(panic::catch_unwind(AssertUnwindSafe(fail)).is_err());
        let total = AtomicU64::new(0);
        pool.for_each(100, None, |_, batch| _ = total.fetch_add(batch.sum(), Relaxed));
        assert_eq!(total.into_inner(), 4950);
    }
}
