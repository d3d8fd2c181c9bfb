//! Takes the primitives of a tile through coverage, early tests and shading.
//!
//! Shading is put off for as long as nothing could tell. What a later opaque fragment replaces is
//! then never shaded, in whatever order the two were drawn.

use std::ops::Range;

use super::Step;
use super::coverage::{ROOM_STAMPS, Rasterizer, TILE_STAMPS};
use super::lookahead::look_ahead;
use super::packing::{Backlog, Order, Packing};
use crate::exec::Choice;
use crate::host::avx2;
use crate::profile;
use crate::raster::ShaderStage;
use crate::raster::behavior::EarlyTests;
use crate::raster::geometry::bins::Bins;
use crate::raster::geometry::chunk::Draws;
use crate::raster::mask::Mask;
use crate::raster::prepared::{Counting, PreparedDraw};
use crate::raster::records::{
    FragmentCounts, Quads, STAMP_SIDE, Spot, Stamp, TILE_SIDE, TileArguments, address_of,
    address_of_mut,
};
use crate::raster::runner::Runner;

/// So many stamps are shaded without waiting for more.
const MAX_WAITING_STAMPS: usize = 24 * TILE_STAMPS;

/// One thread's stamps that have yet to be shaded.
pub struct Fragments<M> {
    /// They go to their draw at once.
    counts: FragmentCounts,
    /// Only those of the batches are in use.
    stamps: Vec<Stamp<M>>,
    /// For the stamps of shaders that ask: the mask before the early tests.
    covered: Vec<M>,
    batches: Vec<Unshaded>,
    quads: Box<Quads>,
}

/// Stamps of one segment, in the order of their primitives.
struct Unshaded {
    draw: usize,
    arguments: TileArguments,
    stamps: Range<usize>,
}

/// What all the segments of one layer of one tile share.
#[derive(Clone, Copy)]
pub struct Canvas<'a> {
    pub draws: Draws<'a>,
    /// With the planes, the origin, the layer and the view.
    pub arguments: TileArguments,
    pub runner: Runner<'a>,
}

impl<M> Default for Fragments<M> {
    fn default() -> Self {
        Self {
            counts: FragmentCounts::default(),
            stamps: Vec::new(),
            covered: Vec::new(),
            batches: Vec::new(),
            quads: Box::new(Quads {
                primitives: [0; _],
                spots: [0; _],
                live: [0; _],
                covered: [0; _],
            }),
        }
    }
}

impl<M: Mask> Fragments<M> {
    /// Draws some segments of one tile, in order.
    ///
    /// # Safety
    /// The canvas's draws are of its runner's pass, and nothing else uses its planes. Set-up wrote the
    /// steps' entries in `bins` for those draws, whose masks are `M`.
    pub unsafe fn paint(&mut self, canvas: &Canvas, steps: &[Step], bins: &[&Bins]) {
        let _draws_scope = profile::keep();
        // A panic may have left some waiting.
        self.batches.clear();
        for (at, step) in steps.iter().enumerate() {
            look_ahead(&steps[at + 1..], bins);
            // SAFETY: set-up wrote these entries for this draw, and all is shaded before this returns.
            unsafe {
                self.draw(canvas, step.key.draw as usize, bins[step.chunk], step.entries(bins))
            };
        }
        // SAFETY: all that waits was drawn above, on this canvas, from bins that are still borrowed.
        unsafe { self.shade(canvas) };
    }

    /// Draws the primitives with these numbers, though some shading may wait for [`Self::shade`].
    ///
    /// # Safety
    /// Set-up wrote the primitives for this draw, whose mask is `M`. Until all is shaded, the bins and
    /// the canvas's planes stay where they are, and nothing else uses the planes.
    unsafe fn draw(&mut self, canvas: &Canvas, number: usize, bins: &Bins, mut entries: &[u32]) {
        let draw = &canvas.draws[number];
        let pipeline = draw.pipeline;
        let rasterizer = Rasterizer::new(canvas.arguments.origin, draw);
        let (primitives, varyings) = (address_of(&bins.primitives), address_of(&bins.varyings));
        let mut arguments = TileArguments { primitives, varyings, ..canvas.arguments };
        while !entries.is_empty() {
            profile::charge_to(draw.profile_id);
            let start = self.batches.last().map_or(0, |batch| batch.stamps.end);
            let needed = start + ROOM_STAMPS;
            if self.stamps.len() < needed {
                self.stamps.resize(needed, Stamp::default());
            }
            let room = self.stamps[start..].first_chunk_mut().expect("just made");
            let count = rasterizer.cover(bins, &mut entries, room);
            let stamps = &mut room[..count];
            if pipeline.behavior.reads_coverage {
                self.covered.resize(start, M::NONE);
                self.covered.extend(stamps.iter().map(|stamp| stamp.live));
            }
            if let Some(tests) =
                pipeline.kernels.tests.as_ref().filter(|_| draw.has_tests() && count != 0)
            {
                arguments.fragments = address_of_mut(stamps);
                let (choice, all) = (&Choice::default(), 0..count as u32);
                // SAFETY: there is a stamp for each workgroup, which names a primitive in `bins`.
                unsafe { canvas.runner.run(tests, choice, &draw.context, &arguments, all) };
            }
            if draw.context.counts_fragments != 0 {
                count_fragments(&mut self.counts, draw, stamps);
                draw.count_fragments(&mut self.counts);
            }
            if pipeline.behavior.is_idle() || count == 0 {
                continue;
            }
            self.batches.push(Unshaded { draw: number, arguments, stamps: start..start + count });
            // Late tests must come before the early tests of what follows. What is blended is
            // seldom hidden, so it waits only behind others.
            let is_blended = pipeline.behavior.replaced_colors == 0;
            if draw.tests_late()
                || pipeline.fixed.read_formats.is_some()
                || is_blended && start == 0
                || start + count >= MAX_WAITING_STAMPS
            {
                // SAFETY: all that waits was drawn on this canvas, and its bins are still there.
                unsafe { self.shade(canvas) };
            }
        }
    }

    /// Shades all that waits.
    ///
    /// # Safety
    /// All that waits was drawn on this canvas. Its bins and the planes are still where they were, and
    /// nothing else uses the planes.
    unsafe fn shade(&mut self, canvas: &Canvas) {
        self.drop_hidden(canvas.draws);
        for Unshaded { draw, arguments, stamps } in self.batches.drain(..) {
            let draw = &canvas.draws[draw];
            let Some(kernel) = &draw.pipeline.kernels.fragment else { continue };
            profile::charge_to(draw.profile_id);
            let behavior = draw.pipeline.behavior;
            let packing = Packing {
                quads: kernel.invocations() as usize / 4,
                mixes_primitives: behavior.mixes_primitives,
                order: order_of(draw),
                samples: draw.pipeline.fixed.multisample.samples,
            };
            let covered = if behavior.reads_coverage { &self.covered[stamps.clone()] } else { &[] };
            let mut backlog = Backlog { stamps: &self.stamps[stamps], covered };
            while !backlog.stamps.is_empty() && packing.pack(&mut backlog, &mut self.quads) {
                let fragments = address_of(std::slice::from_ref(&*self.quads));
                let counts = address_of_mut(std::slice::from_mut(&mut self.counts));
                let arguments = TileArguments { fragments, counts, ..arguments };
                // SAFETY: the list of quads has an end, and names only the draw's primitives.
                unsafe {
                    canvas.runner.run(
                        kernel,
                        draw.choice(ShaderStage::Fragment),
                        &draw.context,
                        &arguments,
                        0..1,
                    )
                };
            }
            draw.count_fragments(&mut self.counts);
        }
    }

    /// Kills the samples that a later one replaces in every attachment.
    fn drop_hidden(&mut self, draws: Draws) {
        let behavior = |batch: &Unshaded| &draws[batch.draw].pipeline.behavior;
        let written =
            self.batches.iter().fold(0, |all, batch| all | behavior(batch).written_colors);
        let hides = |batch: &Unshaded| {
            let behavior = behavior(batch);
            behavior.early_tests == EarlyTests::Whole
                && !behavior.changes_coverage
                && behavior.replaced_colors == written
        };
        let Some(last) = self.batches.iter().rposition(hides) else { return };
        let mut hidden = [M::NONE; TILE_STAMPS];
        for batch in self.batches[..=last].iter().rev() {
            let lost = if draws[batch.draw].may_be_hidden() { !M::NONE } else { M::NONE };
            let added = if hides(batch) { !M::NONE } else { M::NONE };
            for stamp in self.stamps[batch.stamps.clone()].iter_mut().rev() {
                let (hidden, live) = (&mut hidden[stamp_number(stamp.spot)], stamp.live);
                stamp.live = live & !(*hidden & lost);
                *hidden = *hidden | live & added;
            }
        }
    }
}

fn order_of(draw: &PreparedDraw) -> Order {
    let behavior = &draw.pipeline.behavior;
    if behavior.has_effects {
        Order::ByPixel
    } else if behavior.written_colors != behavior.replaced_colors || draw.tests_late() {
        Order::BySample
    } else {
        Order::Free
    }
}

/// Counts what is known after the early tests, so that hiding a fragment changes no query.
fn count_fragments<M: Mask>(counts: &mut FragmentCounts, draw: &PreparedDraw, stamps: &[Stamp<M>]) {
    let behavior = draw.pipeline.behavior;
    let samples = count_bits(stamps, M::count);
    if behavior.early_tests == EarlyTests::Whole {
        counts.samples += samples;
    }
    if draw.counting == Counting::All && draw.pipeline.kernels.fragment.is_some() {
        let pixels = || count_bits(stamps, |live| live.pixels(M::SAMPLES).count_ones());
        counts.invocations += if behavior.shades_samples { samples } else { pixels() };
    }
}

/// Only with AVX2 is there sure to be an instruction that counts bits.
fn count_bits<M: Mask>(stamps: &[Stamp<M>], count: impl Fn(M) -> u32) -> u64 {
    avx2::with_best(
        #[inline(always)]
        |_| stamps.iter().map(|stamp| u64::from(count(stamp.live))).sum(),
    )
}

/// Counted row by row through the tile.
#[inline(always)]
fn stamp_number(spot: Spot) -> usize {
    let [x, y] = spot.pixel().to_le_bytes().map(|at| u32::from(at) % TILE_SIDE / STAMP_SIDE);
    (y * (TILE_SIDE / STAMP_SIDE) + x) as usize
}
