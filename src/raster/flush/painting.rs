//! The loop that paints one round. An item is a tile, or some of its layers if there are few tiles.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Fill, Flush};
use crate::exec::schedule::{Loop, Panic, Work, Worker};
use crate::profile::Part;
use crate::raster::geometry::chunk::{Draws, Due};
use crate::raster::prepared::Rectangle;
use crate::raster::records::{SLOTS, TILE_SIDE};
use crate::raster::tile::Round;
use crate::raster::tile::attachment::Bound;
use crate::raster::tile::texels::Patch;

/// That of one layer of a tile that is only filled, in rough instructions.
const FILL_COST: u64 = (TILE_SIDE * TILE_SIDE) as u64 / 2;
/// Layers are painted apart until each thread has so many items.
const ITEMS_PER_THREAD: usize = 8;

struct Painting {
    flush: Arc<Flush>,
    chunks: Vec<Due>,
    attachments: [Option<Bound>; SLOTS],
    has_fills: bool,
    ends_pass: bool,
    tiles: Vec<u32>,
    /// The items of a tile take turns at its layers.
    turns: u32,
}

/// Returns false if there is nothing to paint. The first round has the flush's clears and fills.
pub fn start(
    flush: &Arc<Flush>,
    worker: &Worker,
    chunks: Vec<Due>,
    is_first: bool,
    ends_pass: bool,
) -> bool {
    let (frame, mut attachments) = (flush.frame(), flush.attachments);
    attachments.iter_mut().flatten().filter(|_| !is_first).for_each(Bound::end_first_round);
    let fills = if is_first { &flush.plan.fills[..] } else { &[] };
    let drawn: usize = chunks.iter().map(|due| due.chunk.bins.tiles.len()).sum();
    let mut tiles = Vec::new();
    // Passing over a tile with nothing in it is quicker than merging long lists.
    if drawn >= frame.tile_count()
        || attachments.iter().flatten().any(|it| it.needs_every_tile(ends_pass))
    {
        tiles.extend(frame.area.tiles().map(|tile| frame.tile_number(tile)));
    } else {
        let mut is_listed = vec![false; frame.tile_count()];
        let filled =
            fills.iter().flat_map(|fill| fill.area.tiles()).map(|it| frame.tile_number(it));
        let all = chunks.iter().flat_map(|due| &due.chunk.bins.tiles).copied().chain(filled);
        tiles.extend(all.filter(|&tile| !std::mem::replace(&mut is_listed[tile as usize], true)));
        tiles.sort_unstable();
    }
    if tiles.is_empty() {
        flush.keep(chunks);
        return false;
    }
    let wanted = (ITEMS_PER_THREAD * worker.threads()).div_ceil(tiles.len()) as u32;
    let turns = wanted.min(frame.layer_count()).max(1);
    let cost = (drawn == 0).then(|| FILL_COST * u64::from(frame.layer_count().div_ceil(turns)));
    let shape = Loop::new(tiles.len() as u64 * u64::from(turns), cost);
    let (flush, has_fills) = (flush.clone(), !fills.is_empty());
    let painting = Painting { flush, chunks, attachments, has_fills, ends_pass, tiles, turns };
    worker.spawn(shape, Box::new(painting));
    true
}

impl Work for Painting {
    fn run(&self, worker: &Worker, items: Range<u64>) -> u64 {
        let Self { flush, chunks, attachments, turns, .. } = self;
        let (_working, frame) = (flush.target.errand.enter_as(Part::Painting), flush.frame());
        let bins: SmallVec<[_; 32]> = chunks.iter().map(|due| &due.chunk.bins).collect();
        let round = Round {
            frame,
            attachments,
            draws: Draws(chunks),
            bins: &bins,
            ends_pass: self.ends_pass,
        };
        flush.target.workspace.with_tools(worker.index(), |tools| {
            for item in items.clone().take_while(|_| !flush.is_stopped()) {
                let (tile, turn) =
                    (self.tiles[(item / u64::from(*turns)) as usize], item % u64::from(*turns));
                let is_own = |layer: u32| *turns == 1 || u64::from(layer % turns) == turn;
                // SAFETY: this loop is a part of the flush's painting, and no other item has these layers of
                // this tile.
                unsafe {
                    tools.painter.paint(&round, tile, is_own, flush.runner(worker));
                    if self.has_fills {
                        flush.fill(tile, is_own);
                    }
                }
            }
        });
        items.end
    }

    fn finish(self: Box<Self>, worker: &Worker, panic: Option<Panic>) {
        let Self { flush, chunks, .. } = *self;
        flush.failure.set_panic(panic);
        flush.keep(chunks);
        flush.advance(worker, |progress| progress.is_painting = false);
    }
}

impl Flush {
    /// # Safety
    /// The attachments are alive, and no other thread has the layers of this tile that are `is_own`.
    unsafe fn fill(&self, tile: u32, is_own: impl Fn(u32) -> bool) {
        let tile = Rectangle::of_tile(self.frame().tile_at(tile));
        for Fill { texels, texel, area, layers } in &self.plan.fills {
            let area = area.intersect(tile);
            let layers = self.frame().layers(layers.clone()).take_while(|_| !area.is_empty());
            for layer in layers.filter(|&layer| is_own(layer)) {
                // SAFETY: the patch is in the render area, and is this thread's alone.
                unsafe { texels.view(Patch { area, layer }) }.fill(*texel);
            }
        }
    }

    /// Gives the workspace those chunks that no later round has.
    fn keep(&self, chunks: Vec<Due>) {
        self.target
            .workspace
            .keep_chunks(chunks.into_iter().filter_map(|due| Arc::into_inner(due.chunk)));
    }
}
