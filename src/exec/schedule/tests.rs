use std::num::NonZeroUsize;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::*;
use crate::host::memory::Region;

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
    assert_eq!(pool.started(), 0);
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

#[test]
fn a_loop_starts_no_more_workers_than_it_has_work_for() {
    let pool = pool(64);
    pool.for_each(2, None, |_, _| std::thread::sleep(std::time::Duration::from_millis(20)));
    assert!(pool.started() <= 1);
}

/// A node of these tests, as the oracle knows it.
#[derive(Clone, Copy)]
struct Plain {
    stage: Stage,
    buffer: u64,
    is_written: bool,
    /// How many barriers came before it.
    epoch: usize,
}

impl Plain {
    fn demand(self) -> Demand {
        let mut footprint = Footprint::default();
        footprint.add(Some(Region::at(64 * self.buffer, 64)), self.is_written);
        Demand { stage: self.stage, footprint, width: 1, memory: 0, is_paired: false }
    }

    fn must_follow(self, earlier: Self) -> bool {
        let shares_out =
            [self, earlier].iter().all(|it| it.stage == Stage::Compute && it.is_written);
        let is_barred = self.epoch > earlier.epoch;
        let meets = self.buffer == earlier.buffer && (self.is_written || earlier.is_written);
        meets && (is_barred || !shares_out) || is_barred && self.stage == Stage::Transfer
    }
}

#[test]
fn a_node_starts_exactly_when_all_that_it_depends_on_have_finished_and_retires_in_order() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut graph = Graph::<usize>::new(100);
        let (mut nodes, mut running, mut is_finished) =
            (Vec::<Plain>::new(), Vec::new(), Vec::<bool>::new());
        let (mut epoch, mut retired) = (0, 0);
        while retired < 300 {
            match random.u8(..8) {
                0 => {
                    graph.barrier(Stages::ALL, Stages::ALL, Breadth::Resources);
                    epoch += 1;
                }
                1..5 if graph.has_room_for(1) => {
                    let stage = [Stage::Transfer, Stage::Compute][random.usize(..2)];
                    let node =
                        Plain { stage, buffer: random.u64(..6), is_written: random.bool(), epoch };
                    graph.add(node.demand(), nodes.len());
                    nodes.push(node);
                    is_finished.push(false);
                }
                _ if !running.is_empty() => {
                    let (id, number): (NodeId, usize) =
                        running.swap_remove(random.usize(..running.len()));
                    graph.finish(id.bit());
                    is_finished[number] = true;
                }
                _ => {}
            }
            while let Some(number) = graph.retire() {
                assert!(number == retired && is_finished[number]);
                retired += 1;
            }
            while let Some((id, &number)) = graph.start_next() {
                running.push((id, number));
            }
            for number in (retired..nodes.len()).filter(|&number| !is_finished[number]) {
                let waits = (retired..number)
                    .any(|at| !is_finished[at] && nodes[number].must_follow(nodes[at]));
                assert_eq!(
                    running.iter().any(|&(_, other)| other == number),
                    !waits,
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn geometry_waits_for_painting_only_after_a_barrier_that_reaches_it() {
    let between = |source, target| (Stages::of(source), Stages::of(target));
    let waits = |barriers: &[(Stages, Stages)]| {
        let mut graph = Graph::new(2);
        graph.add(
            Plain { stage: Stage::Painting, buffer: 0, is_written: true, epoch: 0 }.demand(),
            (),
        );
        barriers
            .iter()
            .for_each(|&(source, target)| graph.barrier(source, target, Breadth::Resources));
        let mut unknown = Footprint::default();
        unknown.add(None, false);
        graph.would_wait(Stage::Geometry, &unknown)
    };
    assert!(!waits(&[]) && !waits(&[between(Stage::Painting, Stage::Painting)]));
    assert!(waits(&[between(Stage::Painting, Stage::Geometry)]));
    let chain = [between(Stage::Painting, Stage::Other), between(Stage::Other, Stage::Geometry)];
    assert!(waits(&chain) && !waits(&[chain[1], chain[0]]));
}

#[test]
fn a_barrier_orders_what_seems_apart_only_with_aliases_or_if_it_is_global() {
    let writing =
        |buffer| Plain { stage: Stage::Compute, buffer, is_written: true, epoch: 0 }.demand();
    let mut graph = Graph::new(2);
    graph.add(writing(0), ());
    graph.barrier(Stages::ALL, Stages::ALL, Breadth::Resources);
    assert!(!graph.would_wait(Stage::Compute, &writing(1).footprint));
    graph.has_aliases = true;
    assert!(graph.would_wait(Stage::Compute, &writing(1).footprint));
    graph.has_aliases = false;
    graph.barrier(Stages::ALL, Stages::ALL, Breadth::Global);
    assert!(graph.would_wait(Stage::Compute, &writing(1).footprint));
}
