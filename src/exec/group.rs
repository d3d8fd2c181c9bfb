//! Operations that do not wait for each other, as one loop. So many small ones are worth sharing, and
//! cost the scheduler no more than a large one.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::schedule::{BATCH_COST, Done, Loop, Panic, Scratch, Work, Worker};
use super::{Choice, CompileError, Operation};
use crate::host::stop::Stop;
use crate::profile::Errand;

/// Work up to this cost is done sooner than another thread could have a part of it.
const CHEAP_COST: u64 = 2 * BATCH_COST;
/// An operation with more items than this, and that is not cheap, is a loop of its own.
const MAX_SMALL_ITEMS: u64 = 256;
const MAX_MEMBERS: usize = 256;
/// A cost that was only measured may be far too low. So there are still this many batches for each thread.
const BATCHES_IN_DOUBT: u64 = 4;

/// Its members have been given whatever memory they use for `'a`.
#[derive(Default)]
pub struct Group<'a> {
    members: Vec<Member<'a>>,
    /// Those that have not been run, counted through all members.
    items: Range<u64>,
    /// In rough instructions. `None` if some member has never run.
    cost: Option<u64>,
    is_in_doubt: bool,
    pub failure: Failure,
}

struct Member<'a> {
    operation: Operation<'a>,
    choice: Choice,
    errand: Errand,
    items: Range<u64>,
    is_cheap: bool,
    can_stop: bool,
}

/// The first reason why some work was not done.
#[derive(Default)]
pub struct Failure(Mutex<Option<Cause>>);

pub enum Cause {
    Compile(CompileError),
    Panic(Panic),
}

/// What the groups of a queue run with.
#[derive(Clone)]
pub struct Surroundings {
    pub scratch: Arc<Scratch>,
    pub stop: Stop,
}

impl<'a> Group<'a> {
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn is_done(&self) -> bool {
        self.items.is_empty()
    }

    pub fn is_cheap(&self) -> bool {
        self.is_done() || self.cost.is_some_and(|cost| cost <= CHEAP_COST)
    }

    pub fn operations(&self) -> impl Iterator<Item = &Operation<'a>> {
        self.members.iter().map(|member| &member.operation)
    }

    /// Whether it could take the operation, were the two independent.
    pub fn has_room_for(&self, operation: &Operation) -> bool {
        let is_small = |operation: &Operation| {
            operation.items() <= MAX_SMALL_ITEMS
                || cost(operation).is_some_and(|it| it <= CHEAP_COST)
        };
        let first = self.members.first().map(|member| &member.operation);
        first.is_none_or(|first| {
            first.stage() == operation.stage()
                && self.members.len() < MAX_MEMBERS
                && is_small(first)
                && is_small(operation)
        })
    }

    /// With `can_stop`, the rest of a dispatch is left out once its device stops.
    ///
    /// # Safety
    /// All memory that the operation uses must be alive for `'a`. From the time that the group is run until
    /// it has ended, nothing may write what the operation reads or use what it writes, but for shaders.
    pub unsafe fn push(&mut self, operation: Operation<'a>, errand: Errand, can_stop: bool) {
        let (first, cost) = (self.items.end, cost(&operation));
        let before = if self.is_empty() { Some(0) } else { self.cost };
        self.cost = before.zip(cost).map(|(before, cost)| before.saturating_add(cost));
        self.is_in_doubt |= operation.pace().is_some();
        self.items.end += operation.items();
        self.members.push(Member {
            operation,
            // SAFETY: its sets are alive.
            choice: unsafe { operation.prepare() },
            errand,
            items: first..self.items.end,
            is_cheap: cost.is_some_and(|cost| cost <= CHEAP_COST),
            can_stop,
        });
    }

    /// Runs it on this thread. Unless that is alone, it gives up if the work proves to be long.
    ///
    /// # Safety
    /// The scratch must be made for the worker's pool and suit every member, and only the worker's crew may
    /// use it.
    pub unsafe fn run_here(&mut self, worker: &Worker, surroundings: &Surroundings) {
        let gives_up = self.is_in_doubt && !worker.is_alone();
        let (mut spent, first) = (0, self.items.start);
        while !self.is_done() && spent <= 2 * CHEAP_COST {
            let Range { start, end } = self.items;
            let end = if gives_up { end.min(start + 3 * (start - first) + 1) } else { end };
            // SAFETY: the scratch suits, and the worker's part of it is this thread's.
            let (end, cost) = unsafe { self.run(worker, surroundings, start..end, 1) };
            self.items.start = end;
            spent += if gives_up { cost } else { 0 };
        }
        self.cost = self.cost.filter(|_| self.is_done());
    }

    /// That of the items that are left, of which there must be some.
    pub fn shape(&self, threads: usize) -> Loop {
        let count = self.items.end - self.items.start;
        let mut shape = Loop::new(count, self.cost.map(|cost| cost / count));
        if self.is_in_doubt {
            shape.grain = shape.grain.min(count.div_ceil(BATCHES_IN_DOUBT * threads as u64));
        }
        Loop { is_ordered: self.operations().any(Operation::shows_order), ..shape }
    }

    /// Tells the profile that it has ended, and empties it.
    pub fn clear(&mut self) {
        self.members.drain(..).for_each(|member| member.errand.end());
        (self.items, self.is_in_doubt) = (0..0, false);
    }

    /// Runs the first of `items`: those of one member, and no more than one of `threads` should have.
    /// Returns where it has stopped, and their cost if it has measured that.
    ///
    /// # Safety
    /// The scratch must be made for the worker's pool and suit every member, and only the worker's crew may
    /// use it.
    unsafe fn run(
        &self,
        worker: &Worker,
        Surroundings { scratch, stop }: &Surroundings,
        items: Range<u64>,
        threads: usize,
    ) -> (u64, u64) {
        let member = &self.members[self.members.partition_point(|it| it.items.end <= items.start)];
        let Range { start: first, end } = member.items;
        let most =
            if member.is_cheap { end - first } else { (end - first).div_ceil(threads as u64) };
        let end = end.min(items.end).min(items.start + most);
        let _working = member.errand.enter();
        let clock =
            member.operation.pace().filter(|_| !worker.is_alone()).map(|it| (it, Instant::now()));
        let (own, stop) = (items.start - first..end - first, member.can_stop.then_some(stop));
        // SAFETY: `push` vouches for the memory. The worker's part of the scratch is this thread's, and a
        // worker is in a `FloatState`.
        let outcome = unsafe { member.operation.run(&member.choice, (scratch, worker), own, stop) };
        outcome.unwrap_or_else(|error| self.failure.set(Cause::Compile(error)));
        (end, clock.map_or(0, |(pace, start)| pace.note(start.elapsed(), end - items.start)))
    }
}

impl Group<'static> {
    /// Has the worker's crew run the items that are left, unless the device has stopped.
    ///
    /// # Safety
    /// The scratch must be made for the worker's pool and suit every member, and only the worker's crew may
    /// use it.
    pub unsafe fn start(self: &Arc<Self>, worker: &Worker, surroundings: Surroundings, done: Done) {
        if self.is_done() || surroundings.stop.is_raised() {
            return done(worker);
        }
        let running = Running { group: self.clone(), surroundings, done };
        worker.spawn(self.shape(worker.threads()), Box::new(running));
    }
}

/// Runs an operation that is certain to be cheap, without the cost of a group. Returns whether it has.
///
/// # Safety
/// All memory that it uses must be alive and free of races during the call. The scratch must be made for the
/// worker's pool and suit it, and only the worker's crew may use it.
#[inline]
pub unsafe fn run_if_cheap(
    operation: &Operation,
    errand: &Errand,
    worker: &Worker,
    scratch: &Scratch,
) -> Result<bool, CompileError> {
    let items = operation.items();
    if operation.item_cost().is_none_or(|each| each.saturating_mul(items) > CHEAP_COST) {
        return Ok(false);
    }
    let working = errand.enter();
    // SAFETY: the worker's part of the scratch is this thread's, and a worker is in a `FloatState`.
    unsafe { operation.run(&operation.prepare(), (scratch, worker), 0..items, None) }?;
    drop(working);
    errand.end();
    Ok(true)
}

fn cost(operation: &Operation) -> Option<u64> {
    let each = operation.item_cost().or_else(|| operation.pace()?.cost())?;
    Some(each.saturating_mul(operation.items()))
}

struct Running {
    group: Arc<Group<'static>>,
    surroundings: Surroundings,
    done: Done,
}

impl Work for Running {
    fn run(&self, worker: &Worker, items: Range<u64>) -> u64 {
        let first = self.group.items.start;
        let items = first + items.start..first + items.end;
        // SAFETY: `start` was given a scratch that suits, for this worker's crew.
        unsafe { self.group.run(worker, &self.surroundings, items, worker.threads()) }.0 - first
    }

    fn finish(self: Box<Self>, worker: &Worker, panic: Option<Panic>) {
        let Self { group, surroundings, done } = *self;
        group.failure.set_panic(panic);
        // Whoever retires the group is then its only owner.
        drop((group, surroundings));
        done(worker);
    }
}

impl Failure {
    pub fn set(&self, cause: Cause) {
        self.0.lock().unwrap().get_or_insert(cause);
    }

    pub fn set_panic(&self, panic: Option<Panic>) {
        panic.into_iter().for_each(|panic| self.set(Cause::Panic(panic)));
    }

    pub fn is_set(&self) -> bool {
        self.0.lock().unwrap().is_some()
    }

    pub fn take(&self) -> Option<Cause> {
        self.0.lock().unwrap().take()
    }

    /// The same, without a lock.
    pub fn take_mut(&mut self) -> Option<Cause> {
        self.0.get_mut().unwrap().take()
    }
}
