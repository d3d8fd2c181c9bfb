//! The memory that passes work in. It starts empty and grows to a bound, so a queue keeps one.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crossbeam_utils::CachePadded;

use super::geometry::chunk::Chunk;
use super::geometry::{Binner, MAX_TICKET_BYTES};
use super::prepared::ListedDraw;
use super::renderer::MAX_LISTED;
use super::tile::Painter;

/// Binning stops for painting once it has filled this much, so that bins stay in the last cache.
pub const ROUND_BYTES: usize = 16 << 20;
/// A worker takes another chunk once it has filled this much.
pub(super) const CHUNK_BYTES: usize = 1 << 20;
/// A queue lists flushes ahead while their first rounds come to no more than this many.
pub const ROUNDS_AHEAD: usize = 2;

pub struct Workspace {
    /// By worker.
    workers: Box<[CachePadded<ToolsOnceUsed>]>,
    spares: Mutex<Spares>,
}

type ToolsOnceUsed = Mutex<Option<Box<Tools>>>;

#[derive(Default)]
pub(super) struct Tools {
    pub binner: Binner,
    pub painter: Painter,
}

#[derive(Default)]
struct Spares {
    chunks: Vec<Chunk>,
    chunk_bytes: usize,
    lists: Vec<Vec<ListedDraw>>,
}

impl Workspace {
    pub fn new(threads: usize) -> Self {
        Self {
            workers: (0..threads).map(|_| CachePadded::default()).collect(),
            spares: Mutex::default(),
        }
    }

    /// What passes may allocate.
    pub fn most_bytes(threads: usize) -> usize {
        /// Tiles, vertices, a chunk that is not full, and the interpreter.
        const OTHER_BYTES_PER_THREAD: usize = 11 << 20;
        let lists = ROUNDS_AHEAD * MAX_LISTED * size_of::<ListedDraw>();
        most_chunk_bytes(threads) + lists + threads * (OTHER_BYTES_PER_THREAD + MAX_TICKET_BYTES)
    }

    /// How much binning fills before its round ends. Each worker is to have a chunk.
    pub(super) fn round_bytes(&self) -> usize {
        round_bytes(self.workers.len())
    }

    /// Lends a worker's own.
    pub(super) fn with_tools<T>(&self, worker: usize, work: impl FnOnce(&mut Tools) -> T) -> T {
        work(lock(&self.workers[worker]).get_or_insert_default())
    }

    /// It has yet to be reset.
    pub(super) fn take_chunk(&self) -> Chunk {
        let mut spares = lock(&self.spares);
        let chunk = spares.chunks.pop().unwrap_or_default();
        spares.chunk_bytes -= chunk.most_bytes();
        chunk
    }

    pub(super) fn keep_chunks(&self, chunks: impl Iterator<Item = Chunk>) {
        let (mut spares, most) = (lock(&self.spares), most_chunk_bytes(self.workers.len()));
        for chunk in chunks {
            if spares.chunk_bytes + chunk.most_bytes() <= most {
                spares.chunk_bytes += chunk.most_bytes();
                spares.chunks.push(chunk);
            }
        }
    }

    pub(super) fn take_list(&self) -> Vec<ListedDraw> {
        lock(&self.spares).lists.pop().unwrap_or_default()
    }

    pub(super) fn keep_list(&self, mut list: Vec<ListedDraw>) {
        let lists = &mut lock(&self.spares).lists;
        if list.capacity() > 0 && lists.len() < ROUNDS_AHEAD {
            list.clear();
            lists.push(list);
        }
    }

    /// The most that the chunks which it keeps have ever held.
    #[cfg(test)]
    pub(super) fn chunk_bytes(&self) -> usize {
        lock(&self.spares).chunk_bytes
    }
}

fn round_bytes(threads: usize) -> usize {
    ROUND_BYTES.max(threads * CHUNK_BYTES)
}

/// One flush bins a round while it paints another, and those after it have their first.
fn most_chunk_bytes(threads: usize) -> usize {
    (2 + ROUNDS_AHEAD) * round_bytes(threads)
}

/// Working memory is reset before each use, so an earlier panic does it no harm.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
