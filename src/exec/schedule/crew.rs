//! The tasks of one queue, and the threads that work on them.
//!
//! The pool's workers go wherever there is work. A crew's *resident* thread serves it alone, so its work
//! ends even while that of another queue or device holds all the workers.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use crossbeam_utils::CachePadded;

use super::pool::{Pool, Roster};
use super::seat::{Seat, State};
use super::sync::{Deque, Injector, OnceLock, Steal, Stealer, fence, spin_until};
use super::task::{Loop, Part, Work};

/// It does not keep the pool's workers alive.
pub struct Crew {
    roster: Arc<Roster>,
    board: Arc<Board>,
}

/// Where a crew's work waits.
pub struct Board {
    /// Whole tasks, oldest first.
    tasks: Injector<Part>,
    /// By worker, from the first time that it has joined the crew.
    stealers: Box<[OnceLock<Stealer<Part>>]>,
    pub resident: CachePadded<Seat>,
}

/// A thread at work for a crew. It is in a `FloatState`.
pub struct Worker<'a> {
    pub(super) index: usize,
    pub(super) roster: &'a Arc<Roster>,
    pub(super) board: &'a Board,
    /// A guest has none.
    pub(super) deque: Option<&'a Deque<Part>>,
}

impl Crew {
    pub fn new(pool: &Pool) -> Self {
        let board = Arc::new(Board {
            tasks: Injector::new(),
            stealers: (0..pool.threads()).map(|_| OnceLock::new()).collect(),
            resident: CachePadded::default(),
        });
        pool.roster.change_boards(|boards| boards.push(board.clone()));
        Self { roster: pool.roster.clone(), board }
    }

    /// Adds a task from any thread. The crew must have a resident.
    pub fn post(&self, shape: Loop, work: Box<dyn Work>) {
        self.guest().spawn(shape, work);
    }

    /// Stands in for the resident, for work that is not worth sharing. Its index is the resident's.
    pub fn guest(&self) -> Worker<'_> {
        Worker { index: 0, roster: &self.roster, board: &self.board, deque: None }
    }

    /// Says that a thread is about to call [`Self::serve`], so that no other is woken in its place.
    pub fn expect_resident(&self) {
        self.board.resident.change(State::Empty, State::Searching);
    }

    /// Makes this thread, which must be in a `FloatState`, the resident until `is_over`. A crew has only
    /// one, ever. Whoever makes `is_over` true must then call [`Self::rouse`].
    pub fn serve(&self, is_over: impl Fn() -> bool) {
        let deque = self.board.join(0, Deque::new_lifo());
        self.reside(&Worker { deque: Some(&deque), ..self.guest() }, true, is_over);
    }

    /// The same for a thread of the application, which must not steal: it would get a destructor that keeps
    /// the library loaded as long as the thread lives. So it keeps the first task that `start` adds.
    pub fn lead(&self, start: impl FnOnce(&Worker), is_over: impl Fn() -> bool) {
        let deque = Deque::new_lifo();
        self.board.resident.set(State::Busy);
        start(&Worker { deque: Some(&deque), ..self.guest() });
        let (first, deque) = (deque.pop(), self.board.join(0, deque));
        let worker = Worker { deque: Some(&deque), ..self.guest() };
        first.into_iter().for_each(|part| worker.work_on(part));
        self.board.resident.set(State::Searching);
        self.reside(&worker, false, is_over);
    }

    fn reside(&self, worker: &Worker, steals: bool, is_over: impl Fn() -> bool) {
        let board = &*self.board;
        let has_reason = || is_over() || if steals { board.has_work() } else { board.has_tasks() };
        while !is_over() {
            match worker.find(steals) {
                Some(part) => {
                    board.resident.set(State::Busy);
                    self.roster.pass_on(board);
                    worker.work_on(part);
                    board.resident.set(State::Searching);
                }
                None if spin_until(has_reason) => {}
                None => board.resident.sleep_unless(has_reason),
            }
        }
    }

    pub fn rouse(&self) {
        self.board.rouse();
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.roster.change_boards(|boards| boards.retain(|it| !Arc::ptr_eq(it, &self.board)));
    }
}

impl Board {
    /// Lets others steal from a worker's deque. It is called once for each.
    pub fn join(&self, worker: usize, deque: Deque<Part>) -> Deque<Part> {
        self.stealers[worker].get_or_init(|| deque.stealer());
        deque
    }

    pub fn has_work(&self) -> bool {
        self.has_tasks() || self.has_parts()
    }

    /// For how many threads there is work at once, at least.
    pub fn backlog(&self) -> usize {
        self.tasks.len() + usize::from(self.has_parts())
    }

    fn has_tasks(&self) -> bool {
        !self.tasks.is_empty()
    }

    fn has_parts(&self) -> bool {
        self.stealers.iter().filter_map(OnceLock::get).any(|stealer| !stealer.is_empty())
    }

    fn rouse(&self) {
        fence(SeqCst);
        self.resident.wake(State::Searching);
    }
}

impl Worker<'_> {
    /// It is below [`Self::threads`], and no two workers of a crew have the same.
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many workers a crew can have.
    pub fn threads(&self) -> usize {
        self.roster.threads()
    }

    /// Whether it is better to run work at once, and alone, however long it is.
    pub fn is_alone(&self) -> bool {
        self.deque.is_none() || self.threads() == 1
    }

    /// Adds a task. It is for [`Work::finish`] to call, after which this thread takes the first task that
    /// it has added, so nobody is woken for that one.
    pub fn spawn(&self, shape: Loop, work: Box<dyn Work>) {
        let part = Part::whole(shape, work, self.threads());
        match self.deque.filter(|deque| deque.is_empty()) {
            Some(deque) => deque.push(part),
            None => {
                self.board.tasks.push(part);
                self.roster.announce(self.board, 1);
            }
        }
    }

    /// Says that this thread will be busy for a while, so that another takes the task that it has added.
    pub fn hand_over(&self) {
        if self.deque.is_some_and(|deque| !deque.is_empty()) {
            self.roster.announce(self.board, 1);
        }
    }

    /// Tells the resident to look whether its time is over.
    pub fn rouse_resident(&self) {
        self.board.rouse();
    }

    /// Work that has begun comes first, so that it ends as early as it can.
    pub(super) fn find(&self, steals: bool) -> Option<Part> {
        let (before, after) = self.board.stealers.split_at(self.index);
        let victims = after.iter().chain(before).filter(|_| steals).filter_map(OnceLock::get);
        let mut stolen = victims.filter(|it| !it.is_empty()).map(Stealer::steal);
        let part = self.deque.and_then(Deque::pop).or_else(|| stolen.find_map(Steal::success));
        part.or_else(|| self.board.tasks.steal().success())
    }

    /// Runs a part, and then the tasks that follow from it.
    pub(super) fn work_on(&self, part: Part) {
        part.run(self);
        while let Some(next) = self.pop_if(|_| true) {
            next.run(self);
        }
        self.hand_over();
    }

    pub(super) fn has_core(&self) -> bool {
        self.roster.has_core(self.index)
    }

    pub(super) fn has_nothing_to_steal(&self) -> bool {
        self.threads() > 1 && self.deque.is_some_and(Deque::is_empty)
    }

    /// Leaves a part that has work for `wanted` more threads.
    pub(super) fn push(&self, part: Part, wanted: usize) {
        self.deque.expect("a guest runs no task").push(part);
        self.roster.announce(self.board, wanted);
    }

    pub(super) fn pop_if(&self, is_wanted: impl FnOnce(&Part) -> bool) -> Option<Part> {
        let part = self.deque.filter(|_| self.has_core())?.pop()?;
        if is_wanted(&part) {
            return Some(part);
        }
        self.push(part, 1);
        None
    }
}
