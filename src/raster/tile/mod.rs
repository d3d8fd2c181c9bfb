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
use super::mask::is_wide;
use super::prepared::{PreparedDraw, Rectangle};
use super::records::{FragmentCounts, SLOT_WORDS, SLOTS, TILE_SIDE, TileArguments, address_of_mut};
use super::runner::Runner;
use attachment::{Bound, Usage};
use fragments::{Canvas, Fragments};
use texels::Patch;

/// Planes start on a cache line.
const LINE_WORDS: usize = 16;

/// What all the tiles of one flush share.
pub struct Flush<'a> {
    pub frame: &'a Frame,
    /// By `Slot::index`.
    pub attachments: &'a [Option<Bound>; SLOTS],
    pub draws: &'a [PreparedDraw],
    /// By thread.
    pub bins: &'a [&'a Bins],
    pub ends_pass: bool,
}

impl Flush<'_> {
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

/// A segment, and the thread whose bins hold it.
pub struct Step {
    key: PaintOrder,
    entries: Range<u32>,
    thread: usize,
}

impl Step {
    fn entries<'a>(&self, bins: &[&'a Bins]) -> &'a [u32] {
        &bins[self.thread].entries[self.entries.start as usize..self.entries.end as usize]
    }
}

impl Painter {
    /// What has been counted since the last call.
    pub fn take_counts(&mut self) -> FragmentCounts {
        let [a, b] = [&mut self.narrow.counts, &mut self.wide.counts].map(std::mem::take);
        FragmentCounts {
            invocations: a.invocations + b.invocations,
            samples: a.samples + b.samples,
        }
    }

    /// Draws every layer of one tile.
    ///
    /// # Safety
    /// The pass's attachments are alive, and no other thread has this tile. `flush` is of the runner's
    /// pass, and set-up wrote its bins for its draws.
    pub unsafe fn paint(&mut self, flush: &Flush, tile: u32, runner: Runner) {
        let mut steps = std::mem::take(&mut self.steps);
        steps.clear();
        for (thread, bins) in flush.bins.iter().enumerate() {
            let segments = bins.segments_of(tile);
            steps.extend(segments.map(|s| Step { key: s.key, entries: s.entries.clone(), thread }));
        }
        steps.sort_unstable_by_key(|step| (step.key, step.entries.start));

        let tile = flush.frame.tile_at(tile);
        // SAFETY: each layer is of this tile, and its steps come from the bins of `flush`.
        let mut paint =
            |layer, steps| unsafe { self.paint_layer(flush, tile, layer, steps, runner) };
        let mut by_layer = steps.chunk_by(|a, b| a.key.layer == b.key.layer).peekable();
        if flush.needs_every_tile() {
            for layer in flush.frame.layers(0..u32::MAX) {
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
    /// The pass's attachments are alive, and no other thread has this tile. `flush` is of the runner's
    /// pass, and set-up wrote its bins for its draws.
    unsafe fn paint_layer(
        &mut self,
        flush: &Flush,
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
        let patch = Patch { area: flush.frame.area.intersect(Rectangle::of_tile(tile)), layer };
        let draw_of = |step: &Step| &flush.draws[step.key.draw as usize];
        let (used, written) = steps.iter().map(draw_of).fold((0, 0), |(used, written), draw| {
            (used | draw.used_slots, written | draw.written_slots)
        });
        let attachments = || {
            let slots = flush.attachments.iter().enumerate();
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
        let arguments = TileArguments {
            planes: address_of_mut(planes),
            origin: tile.map(|at| at * TILE_SIDE),
            layer,
            view: flush.frame.view_of(layer),
            ..TileArguments::default()
        };
        let canvas = &Canvas { draws: flush.draws, arguments, runner };
        let has_wide_mask = |step: &Step| is_wide(draw_of(step).pipeline.fixed.multisample.samples);
        for steps in steps.chunk_by(|a, b| has_wide_mask(a) == has_wide_mask(b)) {
            // SAFETY: the steps go to the painter of their mask, and `planes` is not used meanwhile.
            unsafe {
                match has_wide_mask(&steps[0]) {
                    true => self.wide.paint(canvas, steps, flush.bins),
                    false => self.narrow.paint(canvas, steps, flush.bins),
                }
            }
        }
        for (bound, start, usage) in attachments() {
            bound.finish(&mut planes[start..], usage, flush.ends_pass);
        }
    }
}
