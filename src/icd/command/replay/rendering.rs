//! Runs the commands of one rendering.

use super::Replay;
use crate::check::Monitors;
use crate::icd::command::{Command, Commands};
use crate::icd::error::Result;
use crate::raster::{Draw, Renderer, Target, Workspace};

impl<'a> Replay<'a> {
    /// Takes the commands up to the end of the rendering.
    ///
    /// # Safety
    /// As for [`Self::run`], which is the reason for every unsafe block here.
    #[expect(clippy::undocumented_unsafe_blocks)]
    pub(super) unsafe fn render(
        &mut self,
        target: &Target,
        commands: &mut Commands<'a>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        // They outlive the renderer, which runs draws late.
        let mut monitors = Monitors::default();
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
                    unsafe { draws.read() }
                        .for_each(|draw| self.draw(&mut renderer, &mut monitors, &draw));
                }
                Command::DrawCaptured(draw) => {
                    self.draw(&mut renderer, &mut monitors, &unsafe { draw.read() });
                }
                // A counter is written only at the end of a feedback, which has run its draws.
                Command::BeginFeedback(start) => renderer.begin_feedback(unsafe { start.resume() }),
                Command::EndFeedback(end) => {
                    renderer.end_feedback().inspect(|feedback| unsafe { end.pause(feedback) });
                }
                Command::ClearAttachment(clear) => {
                    let (slot, value, region) = &**clear;
                    renderer.clear(*slot, *value, region);
                }
                Command::PrepareDraws(_)
                | Command::BeginCondition { .. }
                | Command::EndCondition
                | Command::BindSet { .. }
                | Command::PushConstants { .. } => unsafe { self.execute(command) }?,
                // Any other command may depend on what has been drawn.
                _ => {
                    self.counters.add_drawn(&renderer.flush());
                    if self.progress.stop.is_raised() {
                        break;
                    }
                    unsafe { self.execute(command) }?;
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
        renderer.draw(&prepared.pipeline, &prepared.state, &self.graphics, draw);
    }
}
