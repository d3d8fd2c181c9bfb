//! The process's worker threads: where they look for work, and which of them are woken for it.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::panic;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::crew::{Board, Crew, Worker};
use super::seat::{Seat, State};
use super::sync::{
    AtomicBool, AtomicUsize, Deque, Mutex, Thread, available_parallelism, fence, sleep, spin_until,
};
use super::task::{Done, Loop, Panic, Part, Work};
use crate::host::fork::StaticMutex;
use crate::host::moment::Moment;
use crate::profile;

/// Waking a thread takes a system call, and the thread runs only ten times that much later. So nobody wakes
/// more than this many at once, and those wake the next.
const FAN_OUT: usize = 8;
/// Starting a thread counts as waking so many.
const START_COST: usize = 4;
/// Workers that outnumber the cores would only take turns with the others. They come one at a time,
/// this far apart, so they join only work that is long.
const NAP: Duration = Duration::from_millis(2);
/// How long after the system has refused a thread it is asked again.
const RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// Workers that help any [`Crew`]. Each starts when it is first needed, and ends with the pool.
pub struct Pool {
    pub(super) roster: Arc<Roster>,
}

/// What the workers share. They are numbered from 1, since worker 0 of a crew is its resident.
pub struct Roster {
    seats: Box<[CachePadded<Seat>]>,
    boards: Mutex<Vec<Arc<Board>>>,
    /// Counts the changes of `boards`.
    edition: AtomicUsize,
    /// How many cores other work has borrowed.
    lent: AtomicUsize,
    /// How many the process may run on.
    cores: OnceLock<usize>,
    is_closed: AtomicBool,
    handles: Mutex<Vec<Thread>>,
    next_start: Moment,
}

impl Pool {
    /// The pool of this process, which lives as long as somebody holds it. `threads` counts a resident.
    pub fn shared(threads: NonZeroUsize) -> Arc<Self> {
        static CURRENT: StaticMutex<(u32, Weak<Pool>)> = StaticMutex::new((0, Weak::new()));

        let mut current = CURRENT.lock();
        // After `fork`, the parent's pool has no workers here.
        let process = std::process::id();
        match current.1.upgrade() {
            Some(pool) if current.0 == process && pool.threads() == threads.get() => pool,
            _ => {
                let fresh = Arc::new(Self::new(threads));
                *current = (process, Arc::downgrade(&fresh));
                fresh
            }
        }
    }

    pub(in crate::exec) fn new(threads: NonZeroUsize) -> Self {
        let roster = Roster {
            seats: (1..threads.get()).map(|_| CachePadded::default()).collect(),
            boards: Mutex::default(),
            edition: AtomicUsize::new(0),
            lent: AtomicUsize::new(0),
            cores: OnceLock::new(),
            is_closed: AtomicBool::new(false),
            handles: Mutex::default(),
            next_start: Moment::now(),
        };
        Self { roster: Arc::new(roster) }
    }

    /// How many threads can take part in one loop.
    pub fn threads(&self) -> usize {
        self.roster.threads()
    }

    /// Its cores, which other work may borrow. This does not keep the workers alive.
    pub fn cores(&self) -> Cores {
        Cores(self.roster.clone())
    }

    /// How many workers it has started.
    #[cfg(test)]
    pub(super) fn started(&self) -> usize {
        self.roster.seats.iter().filter(|seat| seat.state() != State::Empty).count()
    }

    /// Has `start` add tasks, and takes part in them until they say that they are done. The thread must
    /// be in a `FloatState` if the tasks need one.
    pub fn run(&self, start: impl FnOnce(&Worker, Done)) {
        let (crew, is_done) = (Crew::new(self), Arc::new(AtomicBool::new(false)));
        let flag = is_done.clone();
        let done = move |worker: &Worker| {
            flag.store(true, Release);
            worker.rouse_resident();
        };
        crew.lead(|worker| start(worker, Box::new(done)), || is_done.load(Acquire));
    }

    /// Calls `body(worker, batch)` for batches that cover `0..count`, and waits for them all. `cost` is
    /// as for [`Loop::new`]. A panic in `body` continues in the caller.
    pub fn for_each(&self, count: u64, cost: Option<u64>, body: impl Fn(usize, Range<u64>) + Sync) {
        let shape = Loop::new(count, cost);
        if shape.width(self.threads()) == 1 {
            return if count > 0 {
                body(0, 0..count)
            };
        }
        let panic = Arc::new(Mutex::new(None));
        self.run(|worker, done| {
            // SAFETY: this only erases the lifetime. The body is not called after `done`.
            let body = unsafe { std::mem::transmute::<&Body<'_>, &'static Body<'static>>(&body) };
            let errand = profile::Errand::current();
            worker.spawn(shape, Box::new(ForEach { body, errand, panic: panic.clone(), done }));
        });
        if let Some(payload) = panic.lock().unwrap().take() {
            panic::resume_unwind(payload);
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.roster.is_closed.store(true, Relaxed);
        fence(SeqCst);
        self.roster.seats.iter().for_each(|seat| seat.wake(State::Searching));
        // A worker may start another as it ends.
        while let Some(handle) = { self.roster.handles.lock().unwrap().pop() } {
            drop(handle);
        }
    }
}

impl Roster {
    pub fn threads(&self) -> usize {
        self.seats.len() + 1
    }

    /// A resident always has.
    pub fn has_core(&self, worker: usize) -> bool {
        worker == 0 || worker + self.lent.load(Relaxed) < self.threads()
    }

    pub fn change_boards(&self, change: impl FnOnce(&mut Vec<Arc<Board>>)) {
        change(&mut self.boards.lock().unwrap());
        self.edition.fetch_add(1, Release);
    }

    /// Follows the adding of work for `wanted` threads. Those with low numbers come first, so that the
    /// others never start, or keep no memory in use.
    pub fn announce(self: &Arc<Self>, board: &Board, mut wanted: usize) {
        fence(SeqCst);
        let mut woken = 0;
        let seats = std::iter::once(&board.resident).chain(&self.seats).enumerate();
        for (worker, seat) in seats.take_while(|&(worker, _)| self.has_core(worker)) {
            let state = seat.state();
            match state {
                State::Busy => continue,
                State::Searching => {}
                State::Napping => return,
                _ if self.is_surplus(worker) => return self.wake(worker, seat, State::Napping),
                State::Asleep | State::Empty => {
                    self.wake(worker, seat, State::Searching);
                    woken += if state == State::Empty { START_COST } else { 1 };
                }
            }
            wanted -= 1;
            if wanted == 0 || woken >= FAN_OUT {
                return;
            }
        }
    }

    /// For a thread that has stopped searching. Others may have counted on it for work that it has left.
    pub fn pass_on(self: &Arc<Self>, board: &Board) {
        if let wanted @ 1.. = board.backlog() {
            self.announce(board, wanted);
        }
    }

    fn is_surplus(&self, worker: usize) -> bool {
        let cores = || available_parallelism().map_or(usize::MAX, NonZeroUsize::get);
        worker > 0 && worker >= *self.cores.get_or_init(cores)
    }

    /// Where the system refuses a thread, those that it gave do the work until it gives more.
    fn wake(self: &Arc<Self>, worker: usize, seat: &Seat, state: State) {
        seat.wake(state);
        if seat.state() == State::Empty
            && self.next_start.has_come()
            && seat.change(State::Empty, state)
        {
            let roster = self.clone();
            match Thread::spawn("softlane-worker", move || roster.serve(worker)) {
                Ok(handle) => self.handles.lock().unwrap().push(handle),
                Err(_) => {
                    self.next_start.postpone(RETRY_INTERVAL);
                    seat.set(State::Empty);
                }
            }
        }
    }

    fn serve(self: &Arc<Self>, index: usize) {
        let _scope = profile::enter(profile::Part::Idle);
        let (seat, mut crews) = (&self.seats[index - 1], Memberships::default());
        while !self.is_closed.load(Relaxed) {
            if seat.state() == State::Napping {
                sleep(NAP);
                seat.set(State::Searching);
            }
            crews.update(self, index);
            let workers = crews.all.iter().map(|(board, deque)| Worker {
                index,
                roster: self,
                board,
                deque: Some(deque),
            });
            let mut finds = workers.filter_map(|worker| Some((worker.find(true)?, worker)));
            let has_reason = || {
                self.is_closed.load(Relaxed)
                    || self.edition.load(Acquire) != crews.edition
                    || self.has_core(index) && crews.all.iter().any(|(board, _)| board.has_work())
            };
            if !self.has_core(index) {
                self.step_aside(seat);
                seat.sleep_unless(has_reason);
            } else if let Some((part, worker)) = finds.next() {
                seat.set(State::Busy);
                match self.edition.load(Acquire) == crews.edition {
                    true => crews.all.iter().for_each(|(board, _)| self.pass_on(board)),
                    false => self.pass_on_all(),
                }
                worker.work_on(part);
                seat.set(State::Searching);
            } else if self.is_surplus(index) || !spin_until(has_reason) {
                seat.sleep_unless(has_reason);
            }
        }
    }

    /// For a worker whose core is borrowed.
    fn step_aside(self: &Arc<Self>, seat: &Seat) {
        seat.set(State::Busy);
        self.pass_on_all();
    }

    fn pass_on_all(self: &Arc<Self>) {
        let boards = self.boards.lock().unwrap().clone();
        boards.iter().for_each(|board| self.pass_on(board));
    }
}

/// One worker's deque in each crew.
#[derive(Default)]
struct Memberships {
    all: Vec<(Arc<Board>, Deque<Part>)>,
    edition: usize,
}

impl Memberships {
    fn update(&mut self, roster: &Roster, worker: usize) {
        let edition = roster.edition.load(Acquire);
        if std::mem::replace(&mut self.edition, edition) == edition {
            return;
        }
        let boards = roster.boards.lock().unwrap();
        self.all.retain(|(own, _)| boards.iter().any(|board| Arc::ptr_eq(own, board)));
        // New ones are added at the end.
        let new = &boards[self.all.len()..];
        self.all
            .extend(new.iter().map(|board| (board.clone(), board.join(worker, Deque::new_lifo()))));
    }
}

/// The cores that a pool's threads are to have.
pub struct Cores(Arc<Roster>);

impl Cores {
    pub fn count(&self) -> usize {
        self.0.threads()
    }

    /// Until the result is dropped, so many workers take no new batch. A resident always does.
    pub fn borrow(&self, count: usize) -> impl Drop {
        struct Loan<'a>(&'a Arc<Roster>, usize);
        impl Drop for Loan<'_> {
            fn drop(&mut self) {
                self.0.lent.fetch_sub(self.1, Relaxed);
                fence(SeqCst);
                self.0.pass_on_all();
            }
        }
        self.0.lent.fetch_add(count, Relaxed);
        Loan(&self.0, count)
    }
}

type Body<'a> = dyn Fn(usize, Range<u64>) + Sync + 'a;

struct ForEach {
    body: &'static Body<'static>,
    errand: profile::Errand,
    panic: Arc<Mutex<Option<Panic>>>,
    done: Done,
}

impl Work for ForEach {
    fn run(&self, worker: &Worker, items: Range<u64>) -> u64 {
        let _scope = self.errand.enter();
        (self.body)(worker.index(), items.clone());
        items.end
    }

    fn finish(self: Box<Self>, worker: &Worker, panic: Option<Panic>) {
        *self.panic.lock().unwrap() = panic;
        (self.done)(worker);
    }
}
