//! Collects the draws of a pass, and runs them in rounds: bin until memory is full, then paint.

use std::array;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crossbeam_utils::CachePadded;
use smallvec::SmallVec;

use super::ShaderStage;
use super::frame::Frame;
use super::geometry::jobs::Cursor;
use super::geometry::{Binner, MAX_JOB_BYTES};
use super::prepared::{PreparedDraw, PreparedState, Rectangle};
use super::records::{DrawContext, SLOTS, TILE_SIDE, address_of};
use super::runner::Runner;
use super::tile::attachment::Bound;
use super::tile::texels::Patch;
use super::tile::{Flush, Painter};
use super::{
    ClearRegion, ClearValue, Draw, DrawState, Feedback, MAX_COLOR_ATTACHMENTS, Pipeline,
    RenderTarget, Slot, Statistics,
};
use crate::abi::Resources;
use crate::exec::{AnyKernel, CompileError, Pool, Scratch};
use crate::host::stop::Stop;
use crate::profile::{self, Part};

/// Binning pauses once a thread has used its share of this, so that bins stay in the last cache.
const BIN_BYTES: usize = 16 << 20;
const MIN_BIN_BYTES_PER_THREAD: usize = 1 << 20;
/// This many draws are run without waiting for more.
const MAX_WAITING_DRAWS: usize = 8192;
/// In rough instructions: one index on its way to a bin, directly or through more stages; one draw;
/// and one tile that is only filled.
const INDEX_COST: u64 = 60;
const AMPLIFIED_INDEX_COST: u64 = 3000;
const DRAW_COST: u64 = 500;
const FILL_COST: u64 = (TILE_SIDE * TILE_SIDE) as u64 / 2;

/// The memory that passes work in. It starts empty and grows to a bound, so a queue keeps one.
#[derive(Default)]
pub struct Workspace {
    draws: Vec<PreparedDraw>,
    /// By thread.
    binners: Vec<CachePadded<Mutex<Binner>>>,
    painters: Vec<CachePadded<Mutex<Painter>>>,
    tiles: Vec<u32>,
    failure: OnceLock<CompileError>,
    stop: Stop,
}

impl Workspace {
    /// Its passes leave their work undone once `stop` is raised.
    pub fn new(stop: Stop) -> Self {
        Self { stop, ..Self::default() }
    }

    /// What a pass may allocate. A list may have room for twice its length.
    pub fn most_bytes(threads: usize) -> usize {
        /// Tiles, vertices, the job that passes a thread's share, and the interpreter.
        const OTHER_BYTES_PER_THREAD: usize = 11 << 20;
        let draws = MAX_WAITING_DRAWS * (size_of::<PreparedDraw>() + size_of::<PreparedState>());
        let bins = BIN_BYTES.max(threads * MIN_BIN_BYTES_PER_THREAD);
        2 * bins + draws + threads * (OTHER_BYTES_PER_THREAD + MAX_JOB_BYTES)
    }

    /// Why some work of the passes since the last call was not done, if any was not.
    pub fn take_failure(&mut self) -> Option<CompileError> {
        self.failure.take()
    }

    /// The most that the primitives in the bins have ever taken.
    #[cfg(test)]
    pub(super) fn bin_capacity(&self) -> usize {
        self.binners.iter().map(|binner| size_of_val(&lock(binner).bins.primitives[..])).sum()
    }
}

/// One pass. Draws are only noted, and run at a flush or when many have gathered.
pub struct Renderer<'a> {
    pool: &'a Pool,
    scratch: &'a Scratch,
    work: &'a mut Workspace,
    frame: Frame,
    /// By `Slot::index`.
    attachments: [Option<Bound>; SLOTS],
    /// That of the last draw, which the next is likely to share.
    state: Option<Arc<PreparedState>>,
    counts_fragments: bool,
    profile_id: profile::Id,
    /// While it is active.
    feedback: Option<Feedback>,
    /// What has been counted outside the threads.
    statistics: Statistics,
}

impl<'a> Renderer<'a> {
    /// # Safety
    /// Until the pass ends, the target's surfaces, and the memory that each draw leads to, must be
    /// alive and free of races. `scratch` was made for `pool`, suits every pipeline and has no other
    /// user. The thread is in a `FloatState`.
    pub unsafe fn begin(
        pool: &'a Pool,
        scratch: &'a Scratch,
        work: &'a mut Workspace,
        target: &RenderTarget,
    ) -> Self {
        work.draws.clear();
        work.binners.resize_with(pool.threads(), Default::default);
        work.painters.resize_with(pool.threads(), Default::default);
        let given = |slot: usize| match slot {
            ..MAX_COLOR_ATTACHMENTS => &target.colors[slot],
            _ if slot == Slot::Depth.index() => &target.depth,
            _ => &target.stencil,
        };
        let attachments = array::from_fn(|slot| given(slot).as_ref().and_then(Bound::new));
        let frame = Frame::new(target);
        Self {
            pool,
            scratch,
            work,
            frame,
            attachments,
            state: None,
            counts_fragments: false,
            profile_id: profile::Id::NONE,
            feedback: None,
            statistics: Statistics::default(),
        }
    }

    /// Copies what it needs of its arguments.
    pub fn draw(
        &mut self,
        pipeline: &Arc<Pipeline>,
        state: &DrawState,
        resources: &Resources,
        draw: &Draw,
    ) {
        if draw.count == 0 || draw.instance_count == 0 {
            return;
        }
        // A load operation comes before every draw, with no barrier to bring it to memory.
        if self.may_miss_clear(pipeline, resources) {
            self.run(false);
        }
        let state = match self.state.take().filter(|last| last.given == *state) {
            Some(last) => last,
            None => Arc::new(PreparedState::new(state, self.frame.area)),
        };
        self.state = Some(state.clone());
        let callee =
            pipeline.kernels.fragment.as_deref().map(AnyKernel::callee).unwrap_or_default();
        let context = DrawContext {
            resources: Resources { callee, ..*resources },
            constants: address_of(std::slice::from_ref(&state.constants)),
            base_vertex: draw.indices.map_or(draw.first, |indices| indices.vertex_offset as u32),
            base_instance: draw.first_instance,
            draw_index: draw.draw_index,
            counts_fragments: self.counts_fragments.into(),
        };
        let (used_slots, written_slots) = pipeline.slots(&state.given);
        // SAFETY: a draw's descriptor sets last as long as the pass.
        let choose = |stage| pipeline.kernels.of(stage).map(|it| unsafe { it.choose(resources) });
        assert!(pipeline.scratch_bytes() <= self.scratch.part_bytes());
        self.work.draws.push(PreparedDraw {
            context,
            pipeline: pipeline.clone(),
            choices: ShaderStage::ALL.map(|stage| choose(stage).unwrap_or_default()),
            state,
            parameters: *draw,
            used_slots,
            written_slots,
            profile_id: self.profile_id,
            is_captured: self.feedback.is_some() && !pipeline.layout.captures.is_empty(),
        });
        if self.work.draws.len() == MAX_WAITING_DRAWS {
            self.run(false);
        }
    }

    /// Whether a draw's shaders may reach an attachment whose clear is not in memory yet.
    fn may_miss_clear(&self, pipeline: &Pipeline, resources: &Resources) -> bool {
        let cleared = self.attachments.iter().flatten().filter(|bound| bound.clear.is_some());
        let mut ranges = SmallVec::<[_; SLOTS]>::new();
        for bound in cleared {
            let Some([start, end]) = bound.addresses_of_views else { return true };
            ranges.push(start..end);
        }
        let is_cleared = |address| ranges.iter().any(|range| range.contains(&address));
        // SAFETY: the sets of a draw are alive until the pass ends.
        !ranges.is_empty()
            && pipeline.kernels().any(|it| unsafe { it.may_reach(resources, is_cleared) })
    }

    /// `vkCmdClearAttachments`.
    pub fn clear(&mut self, slot: Slot, value: ClearValue, region: &ClearRegion) {
        let Some(texels) = self.attachments[slot.index()].map(|bound| bound.texels) else { return };
        let (area, texel) = (self.frame.area.intersect(region.area.into()), texels.encode(value));
        let layers: Vec<_> = self.frame.layers(region.layers.clone()).collect();
        let is_whole =
            area == self.frame.area && layers.iter().copied().eq(self.frame.layers(0..u32::MAX));
        if !is_whole || !self.work.draws.is_empty() {
            self.run(false);
        }
        if let Some(bound) = self.attachments[slot.index()].as_mut().filter(|_| is_whole) {
            bound.clear = Some(texel);
            return;
        }
        let _scope = profile::enter(Part::Painting);
        let tiles: Vec<_> = area.tiles().collect();
        self.pool.for_each(tiles.len() as u64, Some(FILL_COST), |_, batch| {
            for tile in batch.map(|at| Rectangle::of_tile(tiles[at as usize])) {
                for &layer in &layers {
                    // SAFETY: the attachment lasts as long as the pass, and the tile is this thread's alone.
                    unsafe { texels.view(Patch { area: area.intersect(tile), layer }) }.fill(texel);
                }
            }
        });
    }

    /// Whether later draws count their fragments and samples.
    pub fn count_fragments(&mut self, counts: bool) {
        self.counts_fragments = counts;
    }

    /// What the profile calls later draws.
    pub fn identify_draws(&mut self, id: profile::Id) {
        self.profile_id = id;
    }

    /// Has later draws write to these buffers, which come under the promise of [`Self::begin`].
    pub fn begin_feedback(&mut self, feedback: Feedback) {
        self.end_feedback();
        self.feedback = Some(feedback);
    }

    /// Returns the buffers, with all that was drawn in them.
    pub fn end_feedback(&mut self) -> Option<Feedback> {
        if self.work.draws.iter().any(|draw| draw.is_captured) {
            self.run(false);
        }
        self.feedback.take()
    }

    /// Brings memory up to date, as a barrier or a query needs. Returns what was counted since the
    /// last call.
    pub fn flush(&mut self) -> Statistics {
        self.run(false);
        self.take_statistics()
    }

    /// Flushes and resolves.
    pub fn end(mut self) -> Statistics {
        self.run(true);
        self.take_statistics()
    }

    pub(super) fn run(&mut self, ends_pass: bool) {
        let cursor = Mutex::new(Cursor::default());
        for mut binner in self.work.binners.iter().map(|binner| lock(binner)) {
            binner.paused = None;
            binner.reset(&self.frame);
        }
        loop {
            self.bin(&cursor);
            if self.work.stop.is_raised() {
                return self.work.draws.clear();
            }
            let is_last = self.choose_due() && lock(&cursor).is_at_end(&self.work.draws);
            self.write_feedback();
            self.paint(ends_pass && is_last);
            self.attachments.iter_mut().flatten().for_each(|bound| bound.clear = None);
            if is_last {
                return self.work.draws.clear();
            }
            for mut binner in self.work.binners.iter().map(|binner| lock(binner)) {
                match binner.bins.is_all_due() {
                    true => binner.reset(&self.frame),
                    false => binner.bins.due.start = binner.bins.due.end,
                }
            }
        }
    }

    /// Holds back the jobs after the first that has paused. Returns whether none has.
    fn choose_due(&self) -> bool {
        let binners = self.work.binners.iter().map(|binner| lock(binner));
        let first = binners.clone().filter_map(|it| Some(it.paused.as_ref()?.order)).min();
        binners.for_each(|mut it| it.bins.due.end = first.map_or(u64::MAX, |order| order + 1));
        first.is_none()
    }

    /// Bins the jobs from the cursor on, until there are no more or some thread's bins are full.
    fn bin(&self, cursor: &Mutex<Cursor>) {
        let Workspace { draws, binners, failure, stop, .. } = &*self.work;
        let threads = binners.len();
        let share = (BIN_BYTES / threads).max(MIN_BIN_BYTES_PER_THREAD);
        let cost_of = |draw: &PreparedDraw| {
            let indices =
                u64::from(draw.parameters.count) * u64::from(draw.parameters.instance_count);
            let each =
                if draw.pipeline.plan.amplifies() { AMPLIFIED_INDEX_COST } else { INDEX_COST };
            indices.saturating_mul(each).saturating_add(DRAW_COST)
        };
        let cost = draws.iter().map(cost_of).fold(0, u64::saturating_add);
        let (is_full, frame, scratch) = (AtomicBool::new(false), &self.frame, self.scratch);
        // Any thread may take any binner, so that none with a paused job is left out.
        self.pool.for_each(threads as u64, Some(cost / threads as u64), |thread, batch| {
            // SAFETY: the draws' memory lasts as long as the pass, and the pool gives each of its
            // threads a number of its own and a `FloatState`.
            let runner = unsafe { Runner::new(scratch, thread, failure) };
            for mut binner in batch.map(|at| lock(&binners[at as usize])) {
                if binner.bytes() > share {
                    continue;
                }
                let draws_scope = profile::keep();
                binner.resume(draws, frame, runner);
                loop {
                    if binner.paused.is_some() || binner.bytes() > share {
                        is_full.store(true, Relaxed);
                    }
                    if is_full.load(Relaxed) || stop.is_raised() {
                        break;
                    }
                    let Some(job) = lock(cursor).next(draws, frame, runner) else { break };
                    let draw = &draws[job.draw];
                    binner.run(job, draw, frame, runner);
                }
                drop(draws_scope);
                binner.bins.sort_segments();
            }
        });
    }

    fn write_feedback(&mut self) {
        let Some(feedback) = &mut self.feedback else { return };
        let binners: Vec<_> = self.work.binners.iter().map(|binner| lock(binner)).collect();
        let due: Vec<_> = binners.iter().map(|it| (&it.captured, it.bins.due.clone())).collect();
        // SAFETY: the buffers last as long as the pass, and no draw is running.
        unsafe { feedback.write(self.pool, &self.work.draws, &due, &mut self.statistics) };
    }

    fn paint(&mut self, ends_pass: bool) {
        let _scope = profile::enter(Part::Painting);
        let Workspace { draws, binners, painters, tiles, failure, stop } = &mut *self.work;
        let binners: Vec<_> = binners.iter().map(|binner| lock(binner)).collect();
        let bins: Vec<_> = binners.iter().map(|binner| &binner.bins).collect();
        let (frame, scratch) = (&self.frame, self.scratch);
        let flush = Flush { frame, attachments: &self.attachments, draws, bins: &bins, ends_pass };
        tiles.clear();
        if flush.needs_every_tile() {
            tiles.extend(frame.area.tiles().map(|tile| frame.tile_number(tile)));
        } else {
            tiles.extend(bins.iter().flat_map(|bins| &bins.tiles));
            tiles.sort_unstable();
            tiles.dedup();
        }
        let cost = bins.iter().all(|bins| bins.tiles.is_empty()).then_some(FILL_COST);
        self.pool.for_each(tiles.len() as u64, cost, |thread, batch| {
            let mut painter = lock(&painters[thread]);
            for at in batch.take_while(|_| !stop.is_raised()) {
                // SAFETY: the attachments and the draws' memory last as long as the pass, each tile is
                // listed once, and the pool gives each thread a number of its own and a `FloatState`.
                unsafe {
                    painter.paint(&flush, tiles[at as usize], Runner::new(scratch, thread, failure))
                };
            }
        });
    }

    fn take_statistics(&mut self) -> Statistics {
        let mut total = std::mem::take(&mut self.statistics);
        for (binner, painter) in self.work.binners.iter().zip(&self.work.painters) {
            total += std::mem::take(&mut lock(binner).statistics);
            let fragments = lock(painter).take_counts();
            total.fragment_invocations += fragments.invocations;
            total.samples_passed += fragments.samples;
        }
        total
    }
}

/// Working memory is reset before each use, so an earlier panic does it no harm.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
