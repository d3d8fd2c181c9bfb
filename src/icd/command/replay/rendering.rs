//! Gives the commands of a pass to a renderer, and makes two nodes of each of its flushes.

use ash::vk;

use super::effects::Effect;
use super::pixel::PixelPass;
use super::watching::WatchedPass;
use super::{Flow, Interruption, Job, Node, Replay, Turn, pause_if};
use crate::abi::Bindings;
use crate::check::{CommandName, Monitors};
use crate::exec::schedule::{Demand, Stage};
use crate::host::memory::{Region, huge_pages};
use crate::icd::command::Command;
use crate::icd::command::dependency::Dependency;
use crate::icd::draw::feedback::Boundary;
use crate::icd::draw::indirect::IndirectDraws;
use crate::icd::dump::Folder;
use crate::icd::error::Error;
use crate::image::format::Format;
use crate::profile;
use crate::raster::{
    ClearRegion, ClearValue, Draw, Flushed, GivenDraw, ROUND_BYTES, ROUNDS_AHEAD, RenderTarget,
    Renderer, Slot,
};
use std::sync::Arc;

pub struct OpenPass {
    renderer: Renderer,
    target: &'static RenderTarget,
    observers: Observers,
    /// Whether some draw reports or prints. Its flushes then run alone, so that the order is fixed.
    is_exclusive: bool,
    /// How many consecutive queries a command writes: with multiview, one for each view.
    views: u32,
    /// Those that follow draws which have not been flushed.
    effects: Vec<(usize, Effect)>,
    /// How many draws of the current command have been listed, if it is indirect.
    listed_indirect: u32,
}

/// All that has something to say when a pass has ended.
pub struct Observers {
    pub profile: profile::Pass,
    pub monitors: Monitors,
    pub watched: Option<WatchedPass>,
    pub pixel: Option<PixelPass>,
    pub pictures: Option<(Arc<Folder>, Arc<CommandName>, &'static RenderTarget)>,
}

impl OpenPass {
    /// Has an effect follow the draws so far.
    pub fn defer(&mut self, effect: Effect) {
        self.effects.push((self.renderer.end_tally(), effect));
    }

    pub fn abandon(self) -> Option<(usize, Effect)> {
        Some((0, Effect::EndPass(Box::new(self.observers))))
    }
}

fn inside(pass: &mut Option<Box<OpenPass>>) -> Result<&mut OpenPass, Interruption> {
    let outside = || Error::Usage("a command that needs a render pass is outside one").into();
    pass.as_deref_mut().ok_or_else(outside)
}

impl Replay {
    pub(super) fn views(&self) -> u32 {
        self.pass.as_ref().map_or(1, |pass| pass.views)
    }

    pub(super) fn begin_pass(&mut self, target: &'static RenderTarget, turn: Turn) -> Flow {
        if self.pass.is_some() {
            return Err(Error::Usage("a render pass begins inside another").into());
        }
        self.close_group(turn)?;
        pause_if(self.watcher.follows_memory() && self.has_nodes())?;
        let own = self.commands.clone().take_while(|(it, _)| !matches!(it, Command::EndRendering));
        let vk::Extent2D { width, height } = target.area.extent;
        let profile = self.tracker.pass([width, height], own.map(|(it, _)| it.as_note()));
        announce_clears(target);
        let watched = self.watcher.begin_pass(target);
        let pictures = self.pictures.clone().map(|folder| (folder, self.watcher.command(), target));
        let pixel =
            self.pixel.map(|it| PixelPass::new(it, self.watcher.command(), target)).transpose()?;
        let (workspace, errand) = (self.workspace.clone(), profile.errand.clone());
        let surroundings = self.surroundings.clone().expect("a batch has begun");
        self.pass = Some(Box::new(OpenPass {
            renderer: Renderer::begin(target, workspace, surroundings, self.allocations, errand),
            target,
            observers: Observers {
                profile,
                monitors: Monitors::default(),
                watched,
                pixel,
                pictures,
            },
            is_exclusive: false,
            views: target.view_mask.count_ones().max(1),
            effects: Vec::new(),
            listed_indirect: 0,
        }));
        Ok(())
    }

    pub(super) fn end_pass(&mut self, turn: Turn) -> Flow {
        self.flush(true, turn)?;
        let OpenPass { observers, .. } = *self.pass.take().expect("it has been flushed");
        self.is_draining |= observers.pictures.is_some();
        self.after(Effect::EndPass(Box::new(observers)))
    }

    /// It comes before anything else is drawn or done.
    #[inline]
    pub(super) fn finish_dumped_draw(&mut self, turn: Turn) -> Flow {
        if self.dumped_draw.is_some() {
            self.drain(turn)?;
            self.dumped_draw.take().inspect(|dump| dump.add_results());
        }
        Ok(())
    }

    #[inline]
    pub(super) fn draw(
        &mut self,
        parameters: Draw,
        bindings: Bindings<'static>,
        turn: Turn,
    ) -> Flow {
        let prepared =
            self.state.prepared.expect("the first draw of a recording has been prepared");
        let (pipeline, state, profile_id) =
            (&*prepared.pipeline, &prepared.state, profile::Id::NONE);
        let mut draw = GivenDraw {
            pipeline,
            state,
            bindings,
            parameters,
            monitor: 0,
            pixel: None,
            profile_id,
        };
        self.finish_dumped_draw(turn)?;
        let recipe = prepared.recipe.as_deref().filter(|recipe| recipe.wants_more());
        if recipe.is_some() {
            self.drain(turn)?;
        }
        let renderer = &inside(&mut self.pass)?.renderer;
        // SAFETY: the recording keeps the bound sets alive.
        if unsafe { renderer.needs_clears_painted(&draw) } {
            self.barrier(Dependency::PAINTING_FIRST, turn)?;
        } else if renderer.is_full() {
            self.flush(false, turn)?;
        }
        let (counting, pass) = (self.counting(), inside(&mut self.pass)?);
        self.watcher.name("draw");
        if let Some(recipe) = recipe {
            // SAFETY: the recording keeps the bound sets alive.
            let dump = unsafe {
                recipe.save_draw(&self.watcher.command(), pass.target, &draw, self.allocations)
            };
            self.dumped_draw = dump.map(Box::new);
        }
        let Observers { monitors, watched, pixel, .. } = &mut pass.observers;
        // SAFETY: the observers go only when the pass has retired.
        draw.pixel =
            pixel.as_mut().map(|pixel| unsafe { pixel.draw(self.watcher.command(), pipeline) });
        if let Some(watched) = watched {
            watched.written_slots |= pipeline.slots(state).1;
            self.watcher.use_indices(&parameters);
        }
        if let Some(probes) = &pipeline.probes {
            let reports = !self.watcher.checker.request.kinds.is_empty();
            let mut new = || self.watcher.monitor_of_draw(probes, watched.as_ref());
            draw.monitor = if reports { monitors.add(new()) } else { monitors.share(probes, new) };
            pass.is_exclusive = pass.is_exclusive || !probes.is_silent();
        }
        draw.profile_id = self.tracker.draw(parameters.count, parameters.instance_count);
        pass.renderer.count(counting);
        // SAFETY: the recording outlives the flush, and the monitors go only when the pass has retired.
        unsafe { pass.renderer.draw(draw) };
        Ok(())
    }

    pub(super) fn draw_indirect(
        &mut self,
        draws: &IndirectDraws,
        bindings: Bindings<'static>,
        turn: Turn,
    ) -> Flow {
        let first = inside(&mut self.pass)?.listed_indirect;
        if first == 0 {
            draws.sources().try_for_each(|region| self.wait_to_read(region, turn))?;
            // SAFETY: the command's buffers are alive, and no earlier node writes what it reads.
            self.watcher.consult("draw", unsafe { draws.regions_read() });
        }
        // SAFETY: the command's buffers are alive, and no earlier node writes what it reads.
        for draw in unsafe { draws.read(first) } {
            self.draw(draw, bindings, turn)?;
            inside(&mut self.pass)?.listed_indirect += 1;
        }
        inside(&mut self.pass)?.listed_indirect = 0;
        Ok(())
    }

    pub(super) fn clear_attachment(
        &mut self,
        (slot, value, region): &(Slot, ClearValue, ClearRegion),
        turn: Turn,
    ) -> Flow {
        if inside(&mut self.pass)?.renderer.must_flush_before(region) {
            self.flush(false, turn)?;
        }
        let pass = inside(&mut self.pass)?;
        pass.renderer.clear(*slot, *value, region);
        pass.observers.pixel.iter_mut().for_each(|pixel| pixel.clear(*slot, *value, region));
        pass.observers
            .watched
            .iter_mut()
            .for_each(|watched| watched.written_slots |= 1 << slot.index());
        Ok(())
    }

    pub(super) fn begin_feedback(&mut self, start: &Boundary, turn: Turn) -> Flow {
        self.drain(turn)?;
        // SAFETY: the counters' buffers are alive, and no command is running.
        inside(&mut self.pass)?.renderer.replace_feedback(Some(unsafe { start.resume() }));
        Ok(())
    }

    pub(super) fn end_feedback(&mut self, end: &Boundary, turn: Turn) -> Flow {
        self.drain(turn)?;
        if let Some(feedback) = inside(&mut self.pass)?.renderer.replace_feedback(None) {
            // SAFETY: the counters' buffers are alive, and no command is running.
            unsafe { end.pause(&feedback) };
            end.written(&feedback).for_each(|region| self.watcher.mark_written(region));
        }
        Ok(())
    }

    /// For a command that may depend on what has been drawn.
    #[inline]
    pub(super) fn flush_pass(&mut self, turn: Turn) -> Flow {
        if self.pass.is_some() { self.flush(false, turn) } else { Ok(()) }
    }

    fn flush(&mut self, ends_pass: bool, turn: Turn) -> Flow {
        self.close_group(turn)?;
        let (graph, pass) = (&mut self.graph, inside(&mut self.pass)?);
        let memory = pass.renderer.bin_bytes();
        let is_full =
            !graph.has_room_for(2) || graph.memory() + memory > ROUNDS_AHEAD * ROUND_BYTES;
        pause_if(is_full || pass.is_exclusive && !graph.is_empty())?;
        let effects = std::mem::take(&mut pass.effects);
        let Some(Flushed { flush, geometry, painting }) = pass.renderer.flush(ends_pass) else {
            return effects.into_iter().try_for_each(|(_, effect)| self.after_nodes(effect));
        };
        // Either half may wait for the other as it runs.
        let (width, is_paired) = (0, geometry.is_some());
        if let Some(footprint) = geometry {
            let demand =
                Demand { stage: Stage::Geometry, footprint, width, memory: 0, is_paired: false };
            graph.add(demand, Node { job: Job::Geometry(flush.clone()), effects: Vec::new() });
        }
        let demand =
            Demand { stage: Stage::Painting, footprint: painting, width, memory, is_paired };
        graph.add(demand, Node { job: Job::Painting(flush), effects });
        self.is_draining |= pass.is_exclusive;
        self.start_nodes(turn);
        Ok(())
    }
}

/// A clear that is stored fills the render area, at least in the first layer.
fn announce_clears(target: &RenderTarget) {
    let vk::Rect2D { offset, extent } = target.area;
    let attachments = target.colors.iter().chain([&target.depth, &target.stencil]).flatten();
    for surface in
        attachments.filter(|it| it.clear.is_some() && !it.is_discarded).map(|it| it.surface)
    {
        let texel_bytes = Format::of(surface.format).map_or(0, |format| u64::from(format.bytes));
        for sample in 0..u64::from(surface.samples) {
            let start = surface.address
                + sample * surface.sample_pitch
                + offset.y as u64 * surface.row_pitch;
            let bytes = surface.row_pitch * u64::from(extent.height);
            let rows = Region::at(start, bytes as usize);
            let row_bytes = texel_bytes * u64::from(extent.width);
            huge_pages::will_fill_rows(rows, row_bytes, surface.row_pitch, extent.height.into());
        }
    }
}
