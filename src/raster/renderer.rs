//! Lists the draws of a pass, and cuts them into flushes. It is the only serial part of a pass, so it does
//! little more than copy a few words for each draw.

use std::array;
use std::sync::{Arc, Mutex};

use super::flush::{Fill, Flush, Plan, Target};
use super::footprints::Footprints;
use super::frame::Frame;
use super::prepared::{Counting, GivenDraw, ListedDraw};
use super::records::SLOTS;
use super::tile::attachment::{Bound, may_miss_clear};
use super::workspace::{ROUND_BYTES, Workspace};
use super::{
    ClearRegion, ClearValue, Feedback, MAX_COLOR_ATTACHMENTS, RenderTarget, ShaderStage, Slot,
};
use crate::abi::Span;
use crate::exec::Surroundings;
use crate::exec::schedule::Footprint;
use crate::profile::Errand;

/// This many draws or partial clears are run without waiting for more.
pub(super) const MAX_LISTED: usize = 8192;

/// One pass.
pub struct Renderer {
    target: Target,
    /// By `Slot::index`.
    attachments: [Option<Bound>; SLOTS],
    /// What every flush may write.
    attached: Footprint,
    plan: Plan,
    footprints: Footprints,
    counting: Counting,
    /// While it is active.
    feedback: Option<Arc<Mutex<Feedback>>>,
}

/// A flush, with what its two halves may access.
pub struct Flushed {
    pub flush: Arc<Flush>,
    /// `None` if it has no draws.
    pub geometry: Option<Footprint>,
    pub painting: Footprint,
}

impl Renderer {
    /// `allocations` is as in `Resources`.
    pub fn begin(
        target: &RenderTarget,
        workspace: Arc<Workspace>,
        surroundings: Surroundings,
        allocations: Span,
        errand: Arc<Errand>,
    ) -> Self {
        let given = |slot: usize| match slot {
            ..MAX_COLOR_ATTACHMENTS => &target.colors[slot],
            _ if slot == Slot::Depth.index() => &target.depth,
            _ => &target.stencil,
        };
        Self {
            attachments: array::from_fn(|slot| given(slot).as_ref().and_then(Bound::new)),
            attached: target.footprint(),
            plan: Plan::default(),
            footprints: Footprints::default(),
            counting: Counting::Nothing,
            feedback: None,
            target: Target {
                frame: Frame::new(target),
                workspace,
                surroundings,
                allocations,
                errand,
            },
        }
    }

    pub fn has_draws(&self) -> bool {
        !self.plan.draws.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.plan.draws.len().max(self.plan.fills.len()) >= MAX_LISTED
    }

    /// The most that the bins of a flush would now take at first.
    pub fn bin_bytes(&self) -> usize {
        self.plan.tickets.most_bytes().min(ROUND_BYTES)
    }

    /// Whether the geometry of a draw may read an attachment whose clear is not in memory yet. A load
    /// operation comes before every draw, so all that is listed must then be painted first.
    ///
    /// # Safety
    /// The draw's descriptor sets must be alive during the call.
    #[inline]
    pub unsafe fn needs_clears_painted(&self, draw: &GivenDraw) -> bool {
        let stages = ShaderStage::ALL.into_iter().filter(|&it| it != ShaderStage::Fragment);
        let mut kernels = stages.filter_map(|stage| draw.pipeline.kernel_of(stage));
        kernels.any(|kernel| {
            let resources = || draw.bindings.resources(self.target.allocations);
            // SAFETY: the sets are alive.
            kernel.has_images()
                && unsafe { may_miss_clear(&self.attachments, kernel, &resources()) }
        })
    }

    /// # Safety
    /// All that `given` refers or leads to must stay alive until its flush has ended.
    #[inline]
    pub unsafe fn draw(&mut self, given: GivenDraw<'static>) {
        if given.parameters.count == 0 || given.parameters.instance_count == 0 {
            return;
        }
        let Plan { draws, tickets, tallies, .. } = &mut self.plan;
        if draws.capacity() == 0 {
            *draws = self.target.workspace.take_list();
        }
        let is_captured = self.feedback.is_some() && !given.pipeline.layout.captures.is_empty();
        // SAFETY: its sets are alive.
        unsafe { self.footprints.add(&given, draws.last().map(|last| &last.given), is_captured) };
        let first_job = tickets.add(draws.len(), &given, &self.target.frame);
        draws.push(ListedDraw {
            given,
            first_job,
            is_captured,
            counting: self.counting,
            tally: *tallies,
        });
    }

    /// Whether a flush must come before [`Self::clear`].
    pub fn must_flush_before(&self, region: &ClearRegion) -> bool {
        self.has_draws() || self.is_full() || !self.plan.fills.is_empty() && self.is_whole(region)
    }

    /// `vkCmdClearAttachments`.
    pub fn clear(&mut self, slot: Slot, value: ClearValue, region: &ClearRegion) {
        let is_whole = self.is_whole(region);
        let Some(bound) = &mut self.attachments[slot.index()] else { return };
        let (texels, texel) = (bound.texels, bound.texels.encode(value));
        if is_whole {
            bound.clear = Some(texel);
        } else {
            let area = self.target.frame.area.intersect(region.area.into());
            self.plan.fills.push(Fill { texels, texel, area, layers: region.layers.clone() });
        }
    }

    fn is_whole(&self, region: &ClearRegion) -> bool {
        let frame = &self.target.frame;
        frame.area.intersect(region.area.into()) == frame.area
            && frame.layers(region.layers.clone()).eq(frame.layers(0..u32::MAX))
    }

    /// Says what later draws count.
    pub fn count(&mut self, counting: Counting) {
        self.counting = counting;
    }

    /// Has later draws counted apart from the earlier ones. Returns how many tallies those have.
    pub fn end_tally(&mut self) -> usize {
        let is_used = self.plan.draws.last().is_some_and(|it| it.tally == self.plan.tallies);
        self.plan.tallies += u32::from(is_used);
        self.plan.tallies as usize
    }

    /// Has later draws write to these buffers, or to none. Returns the former ones, with all that the
    /// flushes which have ended have drawn in them. No draw may be listed.
    pub fn replace_feedback(&mut self, feedback: Option<Feedback>) -> Option<Feedback> {
        let new = feedback.map(|it| Arc::new(Mutex::new(it)));
        std::mem::replace(&mut self.feedback, new).map(|old| *old.lock().unwrap())
    }

    /// Takes all that is listed, to bring memory up to date. The last flush of a pass also resolves.
    pub fn flush(&mut self, ends_pass: bool) -> Option<Flushed> {
        let attachments = self.attachments;
        let needs_tiles = attachments.iter().flatten().any(|it| it.needs_every_tile(ends_pass));
        if !needs_tiles && !self.has_draws() && self.plan.fills.is_empty() {
            return None;
        }
        self.end_tally();
        self.attachments.iter_mut().flatten().for_each(Bound::end_first_round);
        let Footprints { geometry, mut painting, .. } = std::mem::take(&mut self.footprints);
        painting.include(&self.attached);
        let geometry = self.has_draws().then_some(geometry);
        let (target, plan) = (self.target.clone(), std::mem::take(&mut self.plan));
        let flush = Flush::new(target, plan, attachments, ends_pass, self.feedback.clone());
        Some(Flushed { flush: Arc::new(flush), geometry, painting })
    }
}
