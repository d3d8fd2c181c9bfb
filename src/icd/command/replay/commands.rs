//! What each command asks of the replay.

use ash::vk;

use super::effects::Effect;
use super::{Flow, Replay, Turn, pause_if};
use crate::exec::Operation;
use crate::exec::schedule::{Footprint, Stage, Stages};
use crate::host::memory::Region;
use crate::icd::command::Command;
use crate::icd::command::bound::Snapshots;
use crate::icd::command::dependency::Dependency;
use crate::icd::query::{QueryPool, Request};
use crate::icd::sync::Event;
use crate::profile::Transfer;
use crate::raster::Counting;

const DRAWING: &[Stage] = &[Stage::Geometry, Stage::Painting];

impl Replay {
    #[inline]
    pub(super) fn execute(
        &mut self,
        command: &'static Command,
        snapshots: &'static Snapshots,
        turn: Turn,
    ) -> Flow {
        match *command {
            _ if self.state.discards && command.is_conditional() => {}
            Command::Profile(ref note) => self.tracker.note(note),
            Command::Label(ref text) => self.watcher.label(text),
            Command::DumpDispatches(ref recipe) => self.state.recipe = Some(recipe),
            Command::PrepareDraws(ref prepared) => self.state.prepared = Some(prepared),
            Command::Dispatch(ref dispatch) => {
                let bindings =
                    self.bindings((snapshots, dispatch.bound), &[Stage::Compute], turn)?;
                self.dispatch(dispatch, bindings, turn)?
            }
            Command::Trace(ref trace) => {
                let bindings =
                    self.bindings((snapshots, trace.bound), &[Stage::Compute, Stage::Other], turn)?;
                self.trace(trace, bindings, turn)?
            }
            Command::Deferred(ref deferred) => self.generate(&**deferred, turn)?,
            Command::Structure(ref work) => self.work_on_structure(work, turn)?,
            Command::QueryStructure { ref pool, query, ty, structure } => {
                self.query_structure((pool, query), ty, structure, turn)?
            }
            Command::Copy { source, target } => {
                self.transfer(Transfer::Copy, Operation::Copy { source, target }, turn)?;
            }
            Command::Fill { target, word } => {
                self.transfer(Transfer::Fill, Operation::Fill { target, word }, turn)?;
            }
            Command::Update { target, ref bytes } => {
                let source = Region::new(bytes.as_ptr().cast_mut(), bytes.len());
                self.transfer(Transfer::Update, Operation::Copy { source, target }, turn)?;
            }
            Command::Transfer(ref transfer) => {
                self.transfer(Transfer::Image, Operation::Image(transfer), turn)?
            }
            Command::BeginRendering(ref target) => self.begin_pass(target, turn)?,
            Command::EndRendering => self.end_pass(turn)?,
            Command::Draw(draw, bound) => {
                let bindings = self.bindings((snapshots, bound), DRAWING, turn)?;
                self.draw(draw, bindings, turn)?
            }
            Command::DrawIndirect(ref draws, bound) => {
                let bindings = self.bindings((snapshots, bound), DRAWING, turn)?;
                self.draw_indirect(draws, bindings, turn)?
            }
            Command::DrawCaptured(ref draw, bound) => {
                let bindings = self.bindings((snapshots, bound), DRAWING, turn)?;
                self.wait_to_read(draw.counter, turn)?;
                // SAFETY: the command's buffer is alive, and no node writes the counter.
                self.draw(unsafe { draw.read() }, bindings, turn)?;
            }
            Command::BeginFeedback(ref start) => self.begin_feedback(start, turn)?,
            Command::EndFeedback(ref end) => self.end_feedback(end, turn)?,
            Command::ClearAttachment(ref clear) => self.clear_attachment(clear, turn)?,
            Command::BeginCondition { predicate, is_inverted } => {
                self.wait_to_read(predicate, turn)?;
                // SAFETY: the command's buffer is alive, and no node writes the word.
                let word: Option<u32> = unsafe { predicate.readable() }.read(0);
                self.state.discards = (word.unwrap_or(0) == 0) != is_inverted;
            }
            Command::EndCondition => self.state.discards = false,
            Command::Barrier(dependency) => {
                self.barrier(dependency, turn)?;
                if self.watcher.follows_memory() {
                    self.watcher.barrier(dependency);
                }
            }
            Command::SetEvent { ref event, signaled } => {
                self.flush_pass(turn)?;
                self.close_group(turn)?;
                self.after(Effect::SetEvent { event, signaled })?;
                self.watcher.order_all();
                self.announce();
            }
            Command::WaitEvent(ref event) => {
                self.wait_for_event(event, turn)?;
                self.watcher.look_for_host_writes();
                self.watcher.order_all();
            }
            Command::ResetQueries { ref pool, ref queries } => {
                self.after(Effect::ResetQueries { pool, queries })?;
            }
            Command::BeginQuery { ref pool, query, stream } => {
                self.count_queries(pool, 1);
                self.after(Effect::BeginQuery { pool, query, stream })?;
            }
            Command::EndQuery { ref pool, query, stream } => {
                self.count_queries(pool, -1);
                self.after(Effect::EndQuery {
                    pool,
                    queries: query..query + self.views(),
                    stream,
                })?;
            }
            Command::WriteTimestamp { ref pool, query } => {
                // So the time between two is that of the commands between them.
                if self.pass.is_none() {
                    self.drain(turn)?;
                }
                self.after(Effect::Timestamp { pool, queries: query..query + self.views() })?;
            }
            Command::CopyQueryResults { ref pool, ref request, target } => {
                self.copy_query_results(pool, request, target, turn)?;
            }
            Command::Execute(_) => unreachable!("`Commands` yields what is in a secondary"),
        }
        Ok(())
    }

    pub(super) fn barrier(
        &mut self,
        Dependency { source, target, breadth }: Dependency,
        turn: Turn,
    ) -> Flow {
        self.flush_pass(turn)?;
        self.close_group(turn)?;
        if self.residents.has_aliases() {
            self.drain(turn)?;
            self.residents.reconcile();
        }
        self.decoded.expect_changes();
        self.graph.barrier(source, target, breadth);
        Ok(())
    }

    /// Pauses until the replay itself may read some memory.
    pub(super) fn wait_to_read(&mut self, region: Region, turn: Turn) -> Flow {
        self.close_group(turn)?;
        pause_if(self.graph.would_wait(Stage::Other, &Footprint::reading(region)))
    }

    /// An event that this queue has yet to set is only a barrier.
    fn wait_for_event(&mut self, event: &Event, turn: Turn) -> Flow {
        self.flush_pass(turn)?;
        self.close_group(turn)?;
        self.decoded.expect_changes();
        let change = |(_, effect): &(usize, Effect)| match *effect {
            Effect::SetEvent { event: other, signaled } if std::ptr::eq(other, event) => {
                Some(signaled)
            }
            _ => None,
        };
        let changes =
            self.graph.newest_first().map(|node| node.effects.iter().rev().find_map(change));
        let pending = changes.enumerate().find_map(|(newer, signaled)| Some((newer, signaled?)));
        match pending {
            Some((newer, true)) => self.graph.barrier_after(newer, Stages::ALL),
            Some((_, false)) => pause_if(true)?,
            None => {
                pause_if(self.progress.park_unless(turn.owner.waker(), || event.signaled.get()))?
            }
        }
        Ok(())
    }

    fn count_queries(&mut self, pool: &QueryPool, change: i32) {
        let state = &mut self.state;
        state.queries = state.queries.saturating_add_signed(change);
        if pool.counting() == Counting::All {
            state.wide_queries = state.wide_queries.saturating_add_signed(change);
        }
    }

    pub(super) fn counting(&self) -> Counting {
        match (self.state.queries, self.state.wide_queries) {
            (_, 1..) => Counting::All,
            (1.., _) => Counting::Fragments,
            _ => Counting::Nothing,
        }
    }

    fn copy_query_results(
        &mut self,
        pool: &QueryPool,
        request: &Request,
        target: Region,
        turn: Turn,
    ) -> Flow {
        self.drain(turn)?;
        pause_if(self.progress.park_unless(turn.owner.waker(), || pool.is_ready_for(request)))?;
        // SAFETY: the buffer is alive, and no other command is running.
        let target = unsafe { target.writable() };
        pool.fetch(
            request,
            |_| (),
            |offset, bytes| {
                target.slice(offset, vk::WHOLE_SIZE).write(bytes);
                self.watcher.mark_written(target.region().slice(offset, bytes.len() as u64));
            },
        );
        Ok(())
    }
}
