//! The loops that bin one round: workers take tickets and fill chunks, the chunks are sealed, and what
//! transform feedback has captured is written.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use crossbeam_utils::CachePadded;

use super::Flush;
use crate::exec::schedule::{Loop, Panic, Work, Worker};
use crate::profile;
use crate::raster::feedback::Writing;
use crate::raster::geometry::Binner;
use crate::raster::geometry::chunk::{Chunk, Due};
use crate::raster::geometry::jobs::{Ticket, Tickets};
use crate::raster::workspace::{CHUNK_BYTES, lock};

/// A round ends after so many, even if nearly all of their primitives were culled.
const MAX_TICKETS: u64 = 1 << 14;
/// That of sealing, in rough instructions.
const SEGMENT_COST: u64 = 15;

/// How far binning has come.
#[derive(Default)]
pub struct Place {
    next_ticket: u64,
    /// The earliest is last. Only that one goes on, since what comes after it cannot be painted yet.
    paused: Vec<(Ticket, Binner)>,
    /// Chunks with jobs that come after a paused one. Each range starts where painting has come to.
    held: Vec<Due>,
}

impl Place {
    pub fn is_at_end(&self, tickets: &Tickets) -> bool {
        self.next_ticket == tickets.count() && self.paused.is_empty()
    }

    /// Adds new chunks, and returns all that may be painted now.
    fn take_due(&mut self, chunks: impl Iterator<Item = Chunk>) -> Vec<Due> {
        self.paused.sort_by_key(|(ticket, _)| std::cmp::Reverse(ticket.jobs.start));
        let end = self.paused.last().map_or(u64::MAX, |(ticket, _)| ticket.jobs.start + 1);
        let new = chunks.map(|chunk| Due { chunk: Arc::new(chunk), jobs: 0..0 });
        let mut due: Vec<_> = self.held.drain(..).chain(new).collect();
        for Due { chunk, jobs } in &mut due {
            jobs.end = end;
            if chunk.bins.last_job() >= end {
                self.held.push(Due { chunk: chunk.clone(), jobs: end..end });
            }
        }
        due
    }
}

pub fn start(flush: &Arc<Flush>, worker: &Worker, mut place: Place) {
    let (first, resumed) = (place.next_ticket, place.paused.pop());
    let count =
        if resumed.is_some() { 1 } else { (flush.tickets().count() - first).min(MAX_TICKETS) };
    let binning = Binning {
        flush: flush.clone(),
        next_ticket: AtomicU64::new(first).into(),
        is_full: AtomicBool::new(false),
        is_resuming: resumed.is_some(),
        resumed: Mutex::new(resumed),
        open: (0..worker.threads()).map(|_| CachePadded::default()).collect(),
        filled: Mutex::default(),
        filled_bytes: AtomicUsize::new(0),
        place: Mutex::new(place),
    };
    worker.spawn(Loop::new(count, None), Box::new(binning));
}

/// An item is the right to take the next ticket. So those that a round has taken have no gaps.
struct Binning {
    flush: Arc<Flush>,
    next_ticket: CachePadded<AtomicU64>,
    is_full: AtomicBool,
    is_resuming: bool,
    resumed: Mutex<Option<(Ticket, Binner)>>,
    /// By worker.
    open: Box<[CachePadded<Mutex<Option<Chunk>>>]>,
    filled: Mutex<Vec<Chunk>>,
    filled_bytes: AtomicUsize,
    place: Mutex<Place>,
}

impl Binning {
    fn run_ticket(&self, mut ticket: Ticket, binner: &mut Binner, worker: &Worker) {
        let (flush, mut open) = (&*self.flush, lock(&self.open[worker.index()]));
        let workspace = &flush.target.workspace;
        let chunk = open.get_or_insert_with(|| {
            let mut chunk = workspace.take_chunk();
            chunk.reset(flush.frame());
            chunk
        });
        // SAFETY: this loop is a part of the flush's geometry.
        binner.run(&mut ticket, chunk, flush, unsafe { flush.runner(worker) });
        if !ticket.jobs.is_empty() {
            self.is_full.store(true, Relaxed);
            lock(&self.place).paused.push((ticket, std::mem::take(binner)));
        }
        if let Some(mut chunk) = open.take_if(|chunk| chunk.bytes() >= CHUNK_BYTES) {
            let bytes = chunk.bytes();
            if self.filled_bytes.fetch_add(bytes, Relaxed) + bytes >= workspace.round_bytes() {
                self.is_full.store(true, Relaxed);
            }
            chunk.seal();
            lock(&self.filled).push(chunk);
        }
    }
}

impl Work for Binning {
    fn run(&self, worker: &Worker, items: Range<u64>) -> u64 {
        let flush = &*self.flush;
        let (_working, _draws_scope) = (flush.target.errand.enter(), profile::keep());
        if self.is_resuming {
            let (ticket, mut binner) = lock(&self.resumed).take().expect("it has one item");
            self.run_ticket(ticket, &mut binner, worker);
            return items.end;
        }
        flush.target.workspace.with_tools(worker.index(), |tools| {
            for _ in
                items.clone().take_while(|_| !self.is_full.load(Relaxed) && !flush.is_stopped())
            {
                let ticket = flush.tickets().get(self.next_ticket.fetch_add(1, Relaxed));
                self.run_ticket(ticket, &mut tools.binner, worker);
            }
        });
        items.end
    }

    fn finish(self: Box<Self>, worker: &Worker, panic: Option<Panic>) {
        let Self { flush, next_ticket, open, filled, place, .. } = *self;
        flush.failure.set_panic(panic);
        let mut place = std::mem::take(&mut *lock(&place));
        place.next_ticket = next_ticket.into_inner().into_inner();
        let open: Vec<_> = open.iter().filter_map(|it| lock(it).take()).collect();
        let segments: usize = open.iter().map(|chunk| chunk.bins.segment_count()).sum();
        let (count, filled) = (open.len() as u64, std::mem::take(&mut *lock(&filled)));
        let shape = Loop::new(count, (segments as u64 * SEGMENT_COST).checked_div(count));
        let sealing =
            Sealing { flush, open: open.into_iter().map(Mutex::new).collect(), filled, place };
        run_or_spawn(worker, shape, Box::new(sealing));
    }
}

struct Sealing {
    flush: Arc<Flush>,
    open: Vec<Mutex<Chunk>>,
    filled: Vec<Chunk>,
    place: Place,
}

impl Work for Sealing {
    fn run(&self, _: &Worker, items: Range<u64>) -> u64 {
        let _working = self.flush.target.errand.enter();
        // A panic may have left a chunk half made.
        if !self.flush.failure.is_set() {
            items.clone().for_each(|at| lock(&self.open[at as usize]).seal());
        }
        items.end
    }

    fn finish(self: Box<Self>, worker: &Worker, panic: Option<Panic>) {
        let Self { flush, open, filled, mut place } = *self;
        flush.failure.set_panic(panic);
        let open = open.into_iter().filter_map(|chunk| chunk.into_inner().ok());
        let chunks = place.take_due(filled.into_iter().chain(open));
        let feedback =
            flush.feedback.as_ref().filter(|_| !flush.failure.is_set() && !flush.is_stopped());
        let writings = feedback.map_or_else(Vec::new, |feedback| lock(feedback).place(&chunks));
        let (count, words) =
            (writings.len() as u64, writings.iter().map(Writing::words).sum::<u64>());
        let shape = Loop::new(count, words.checked_div(count));
        run_or_spawn(worker, shape, Box::new(Capturing { flush, chunks, writings, place }));
    }
}

struct Capturing {
    flush: Arc<Flush>,
    chunks: Vec<Due>,
    writings: Vec<Writing>,
    place: Place,
}

impl Work for Capturing {
    fn run(&self, _: &Worker, items: Range<u64>) -> u64 {
        let _working = self.flush.target.errand.enter();
        // SAFETY: the buffers last as long as the flush's geometry, and each writing has bytes of its own.
        items.clone().for_each(|at| unsafe { self.writings[at as usize].run(&self.chunks) });
        items.end
    }

    fn finish(self: Box<Self>, worker: &Worker, panic: Option<Panic>) {
        let Self { flush, chunks, place, .. } = *self;
        flush.failure.set_panic(panic);
        flush.advance(worker, |progress| {
            progress.rounds.push_back(chunks);
            progress.place = Some(place);
        });
    }
}

/// A loop that no other thread would share is run at once.
fn run_or_spawn(worker: &Worker, shape: Loop, work: Box<dyn Work>) {
    if shape.width(worker.threads()) > 1 {
        return worker.spawn(shape, work);
    }
    let run = std::panic::AssertUnwindSafe(|| {
        (shape.count > 0).then(|| work.run(worker, 0..shape.count))
    });
    let panic = std::panic::catch_unwind(run).err();
    work.finish(worker, panic);
}
