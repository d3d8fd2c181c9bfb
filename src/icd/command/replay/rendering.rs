//! Runs the commands of one rendering.

use ash::vk;

use super::Replay;
use crate::check::Monitors;
use crate::host::memory::{Region, huge_pages};
use crate::icd::command::{Command, Commands};
use crate::icd::error::Result;
use crate::image::format::Format;
use crate::raster::{Draw, RenderTarget, Renderer, Workspace};

impl<'a> Replay<'a> {
    /// Takes the commands up to the end of the rendering.
    pub(super) fn render(
        &mut self,
        target: &RenderTarget,
        commands: &mut Commands<'a>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let own = commands.clone().take_while(|it| !matches!(it, Command::EndRendering));
        let vk::Extent2D { width, height } = target.area.extent;
        let _running = self.tracker.pass([width, height], own.map(Command::as_note));
        announce_clears(target);
        // They outlive the renderer, which runs draws late.
        let mut monitors = Monitors::default();
        // SAFETY: the renderer ends in this call. Until then the attachments, and all that the draws
        // use, are alive and free of races. The scratch is the replay's own, and the thread is in a
        // `FloatState`.
        let mut renderer = unsafe { Renderer::begin(self.pool, self.scratch, workspace, target) };
        renderer.count_fragments(self.active_queries > 0);
        self.views = target.view_mask.count_ones().max(1);
        for command in commands {
            match command {
                _ if self.progress.stop.is_raised() => break,
                _ if self.discards && command.is_conditional() => {}
                Command::EndRendering => break,
                Command::Draw(draw) => self.draw(&mut renderer, &mut monitors, draw),
                Command::DrawIndirect(draws) => {
                    // SAFETY: the command's buffers are alive, and nothing writes what it reads.
                    for draw in unsafe { draws.read() } {
                        self.draw(&mut renderer, &mut monitors, &draw);
                    }
                }
                Command::DrawCaptured(draw) => {
                    // SAFETY: the command's buffer is alive, and nothing writes the counter meanwhile.
                    self.draw(&mut renderer, &mut monitors, &unsafe { draw.read() });
                }
                Command::BeginFeedback(start) => {
                    // SAFETY: the counters' buffers are alive. A counter is written only at the end
                    // of a feedback, which has run its draws.
                    renderer.begin_feedback(unsafe { start.resume() });
                }
                Command::EndFeedback(end) => {
                    if let Some(feedback) = renderer.end_feedback() {
                        // SAFETY: the counters' buffers are alive, and the counters this command's.
                        unsafe { end.pause(&feedback) };
                    }
                }
                Command::ClearAttachment(clear) => {
                    let (slot, value, region) = &**clear;
                    renderer.clear(*slot, *value, region);
                }
                Command::PrepareDraws(_)
                | Command::Profile(_)
                | Command::BeginCondition { .. }
                | Command::EndCondition
                | Command::BindSet { .. }
                | Command::PushConstants { .. } => self.execute(command)?,
                // Any other command may depend on what has been drawn.
                _ => {
                    self.counters.add_drawn(&renderer.flush());
                    if self.progress.stop.is_raised() {
                        break;
                    }
                    self.execute(command)?;
                    renderer.count_fragments(self.active_queries > 0);
                }
            }
        }
        self.counters.add_drawn(&renderer.end());
        monitors.finish()?;
        self.views = 1;
        workspace.take_failure().map_or(Ok(()), |error| Err(error.into()))
    }

    fn draw(&mut self, renderer: &mut Renderer, monitors: &mut Monitors, draw: &Draw) {
        let prepared = self.prepared.expect("the first draw of a recording has been prepared");
        if let Some(probes) = &prepared.pipeline.probes {
            self.graphics.monitor = monitors.address_for(self.checker, probes);
        }
        renderer.identify_draws(self.tracker.draw(draw.count, draw.instance_count));
        renderer.draw(&prepared.pipeline, &prepared.state, &self.graphics, draw);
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
