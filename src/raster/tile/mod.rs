//! The second half of the tiler: each tile replays its bins in order, in memory that stays in cache.

pub mod attachment;
mod coverage;
mod fragments;
mod lookahead;
mod packing;
mod resolve;
pub mod texels;

use std::ops::Range;

use super::frame::Frame;
use super::geometry::bins::{Bins, PaintOrder};
use super::geometry::chunk::Draws;
use super::mask::is_wide;
use super::prepared::Rectangle;
use super::records::{SLOT_WORDS, SLOTS, TILE_SIDE, TileArguments, address_of, address_of_mut};
use super::runner::Runner;
use attachment::{Bound, Usage};
use fragments::{Canvas, Fragments};
use texels::Patch;

/// Planes start on a cache line.
const LINE_WORDS: usize = 16;

/// What all the tiles of one round share.
pub struct Round<'a> {
    pub frame: &'a Frame,
    /// By `Slot::index`.
    pub attachments: &'a [Option<Bound>; SLOTS],
    pub draws: Draws<'a>,
    /// Those of the same chunks.
    pub bins: &'a [&'a Bins],
    pub ends_pass: bool,
}

impl Round<'_> {
    pub fn needs_every_tile(&self) -> bool {
        self.attachments.iter().flatten().any(|bound| bound.needs_every_tile(self.ends_pass))
    }
}

/// One thread's working memory.
#[derive(Default)]
pub struct Painter {
    /// For draws of up to four samples, and of eight.
    narrow: Fragments<u64>,
    wide: Fragments<u128>,
    /// Room for the planes of every slot, of which only those in use are ever touched.
    memory: Vec<u32>,
    steps: Vec<Step>,
}

/// A segment, and the chunk whose bins hold it.
pub struct Step {
    key: PaintOrder,
    entries: Range<u32>,
    chunk: usize,
}

impl Step {
    fn entries<'a>(&self, bins: &[&'a Bins]) -> &'a [u32] {
        &bins[self.chunk].entries[self.entries.start as usize..self.entries.end as usize]
    }
}

impl Painter {
    /// Draws those layers of one tile that `is_own`.
    ///
    /// # Safety
    /// The pass's attachments are alive, and no other thread has this tile in those layers. `round` is of the runner's
    /// pass, and set-up wrote its bins for its draws.
    pub unsafe fn paint(
        &mut self,
        round: &Round,
        tile: u32,
        is_own: impl Fn(u32) -> bool,
        runner: Runner,
    ) {
        let mut steps = std::mem::take(&mut self.steps);
        steps.clear();
        for (chunk, (bins, due)) in round.bins.iter().zip(round.draws.0).enumerate() {
            let segments = bins.segments_of(tile, due.jobs.clone());
            steps.extend(segments.filter(|it| is_own(it.key.layer)).map(|it| {
                let key = PaintOrder { draw: Draws::number(chunk, it.key.draw), ..it.key };
                Step { key, entries: it.entries.clone(), chunk }
            }));
        }
        steps.sort_unstable_by_key(|step| (step.key, step.entries.start));

        let tile = round.frame.tile_at(tile);
        // SAFETY: each layer is of this tile, and its steps come from the bins of `round`.
        let mut paint =
            |layer, steps| unsafe { self.paint_layer(round, tile, layer, steps, runner) };
        let mut by_layer = steps.chunk_by(|a, b| a.key.layer == b.key.layer).peekable();
        if round.needs_every_tile() {
            for layer in round.frame.layers(0..u32::MAX).filter(|&layer| is_own(layer)) {
                paint(
                    layer,
                    by_layer.next_if(|steps| steps[0].key.layer == layer).unwrap_or_default(),
                );
            }
        }
        by_layer.for_each(|steps| paint(steps[0].key.layer, steps));
        self.steps = steps;
    }

    /// # Safety
    /// The pass's attachments are alive, and no other thread has this tile in this layer. `round` is of the runner's
    /// pass, and set-up wrote its bins for its draws.
    unsafe fn paint_layer(
        &mut self,
        round: &Round,
        tile: [u32; 2],
        layer: u32,
        steps: &[Step],
        runner: Runner,
    ) {
        if self.memory.is_empty() {
            self.memory = vec![0; SLOTS * SLOT_WORDS + LINE_WORDS];
        }
        let skipped = self.memory.as_ptr().align_offset(4 * LINE_WORDS);
        let planes = &mut self.memory[skipped..];
        let patch = Patch { area: round.frame.area.intersect(Rectangle::of_tile(tile)), layer };
        let draw_of = |step: &Step| &round.draws[step.key.draw as usize];
        let (used, written) = steps.iter().map(draw_of).fold((0, 0), |(used, written), draw| {
            (used | draw.used_slots, written | draw.written_slots)
        });
        let attachments = || {
            let slots = round.attachments.iter().enumerate();
            slots.filter_map(|(slot, bound)| {
                let usage = Usage {
                    is_loaded: used >> slot & 1 != 0,
                    is_written: written >> slot & 1 != 0,
                };
                // SAFETY: the patch is in the render area, and its tile is this thread's alone.
                let view = unsafe { bound.as_ref()?.view(patch) };
                Some((view, slot * SLOT_WORDS, usage))
            })
        };

        for (bound, start, _) in attachments().filter(|(.., usage)| usage.is_loaded) {
            bound.load(&mut planes[start..]);
        }
        let addresses = round
            .attachments
            .each_ref()
            .map(|bound| bound.as_ref().map_or(u64::MAX, Bound::address));
        let arguments = TileArguments {
            attachments: address_of(&addresses),
            planes: address_of_mut(planes),
            origin: tile.map(|at| at * TILE_SIDE),
            layer,
            view: round.frame.view_of(layer),
            ..TileArguments::default()
        };
        let canvas = &Canvas { draws: round.draws, arguments, runner };
        let has_wide_mask = |step: &Step| is_wide(draw_of(step).pipeline.fixed.multisample.samples);
        for steps in steps.chunk_by(|a, b| has_wide_mask(a) == has_wide_mask(b)) {
            // SAFETY: the steps go to the painter of their mask, and `planes` is not used meanwhile.
            unsafe {
                match has_wide_mask(&steps[0]) {
                    true => self.wide.paint(canvas, steps, round.bins),
                    false => self.narrow.paint(canvas, steps, round.bins),
                }
            }
        }
        for (bound, start, usage) in attachments() {
            bound.finish(&mut planes[start..], usage, round.ends_pass);
        }
    }
}
