//! Keeps short loops of unknown cost on one thread. Waking a worker, and moving the data to its core,
//! takes longer than they do.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::Pool;

/// A loop that takes less than this is not shared.
const SHORT_NANOSECONDS: u64 = 10_000;
/// As a cost, it keeps [`Pool::for_each`] from sharing any loop that could be short.
const NO_COST: Option<u64> = Some(0);

/// How long an item of some loop took last time, in nanoseconds. 0 if that is not known.
#[derive(Default)]
pub struct Pace(AtomicU64);

impl Pace {
    /// Like [`Pool::for_each`]. A loop that should be short starts alone, in batches that grow, and
    /// calls for help if it proves long.
    pub fn for_each(&self, pool: &Pool, count: u64, body: impl Fn(usize, Range<u64>) + Sync) {
        let is_short = (1..SHORT_NANOSECONDS).contains(&self.0.load(Relaxed).saturating_mul(count));
        // Only the caller's batches are timed.
        let (own_items, own_time) = (AtomicU64::new(0), AtomicU64::new(0));
        let run = |items: Range<u64>, cost| {
            pool.for_each(items.end - items.start, cost, |thread, batch| {
                let start = (thread == 0).then(Instant::now);
                body(thread, items.start + batch.start..items.start + batch.end);
                if let Some(start) = start {
                    own_items.fetch_add(batch.end - batch.start, Relaxed);
                    own_time.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
                }
            });
            items.end
        };
        let mut done = 0;
        while is_short && done < count && own_time.load(Relaxed) < 2 * SHORT_NANOSECONDS {
            done = run(done..count.min(4 * done + 1), NO_COST);
        }
        if done < count {
            run(done..count, None);
        }
        self.0.store(own_time.into_inner().div_ceil(own_items.into_inner().max(1)), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;
    use std::sync::{Barrier, Mutex};
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_loop_that_was_short_starts_alone_and_gets_help_once_it_proves_long() {
        let (pool, both) = (Pool::new(NonZeroUsize::new(2).unwrap()), Barrier::new(2));
        let batches = Mutex::new(Vec::new());
        Pace(1.into()).for_each(&pool, 3, |_, batch| {
            match batch.start {
                0 => std::thread::sleep(Duration::from_nanos(2 * SHORT_NANOSECONDS)),
                _ => _ = both.wait(),
            }
            batches.lock().unwrap().push(batch);
        });
        let mut batches = batches.into_inner().unwrap();
        batches[1..].sort_by_key(|batch| batch.start);
        assert_eq!(batches, [0..1, 1..2, 2..3]);
    }
}
