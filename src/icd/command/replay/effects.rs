//! What the host can observe of commands. It happens in their order, whichever order the nodes ran in.

use std::ops::Range;
use std::sync::Arc;

use ash::vk::QueryPipelineStatisticFlags as Statistic;

use super::rays::StructureJob;
use super::rendering::Observers;
use super::{Flow, Job, Node, Replay};
use crate::check::Monitor;
use crate::exec::Cause;
use crate::icd::dump::Dump;
use crate::icd::error::Result;
use crate::icd::ffi::panic_error;
use crate::icd::query::QueryPool;
use crate::icd::sync::Event;
use crate::raster::Tally;
use crate::rays::Launch;

pub enum Effect {
    SetEvent {
        event: &'static Event,
        signaled: bool,
    },
    ResetQueries {
        pool: &'static QueryPool,
        queries: &'static Range<u32>,
    },
    BeginQuery {
        pool: &'static QueryPool,
        query: u32,
        stream: usize,
    },
    EndQuery {
        pool: &'static QueryPool,
        queries: Range<u32>,
        stream: usize,
    },
    Timestamp {
        pool: &'static QueryPool,
        queries: Range<u32>,
    },
    /// Those of a compute shader.
    Invocations(u64),
    Dump(Box<Dump<'static>>),
    EndDispatch(Box<Monitor>),
    /// These two own an operation's job.
    EndLaunch(Arc<Launch<'static>>),
    EndStructure(Arc<StructureJob>),
    EndPass(Box<Observers>),
    EndBatch(super::late::Kept),
}

pub fn check(failure: Option<Cause>) -> Result<()> {
    match failure {
        Some(Cause::Compile(error)) => Err(error.into()),
        Some(Cause::Panic(payload)) => Err(panic_error(&*payload)),
        None => Ok(()),
    }
}

impl Replay {
    /// Has an effect follow all commands so far. It never pauses.
    pub(super) fn after(&mut self, effect: Effect) -> Flow {
        match &mut self.pass {
            Some(pass) => pass.defer(effect),
            None if !self.group.is_empty() => self.group.effects.push((0, effect)),
            None => self.after_nodes(effect)?,
        }
        Ok(())
    }

    pub(super) fn after_nodes(&mut self, effect: Effect) -> Flow {
        match self.graph.newest_mut() {
            Some(node) => node.effects.push((usize::MAX, effect)),
            None => self.apply(effect)?,
        }
        Ok(())
    }

    pub(super) fn retire(&mut self, Node { job, effects }: Node) -> Result<()> {
        match job {
            Job::Group(group) => {
                let mut group = Arc::into_inner(group).expect("its task has ended");
                group.clear();
                check(group.failure.take_mut())?;
                self.apply_all(effects.into_iter(), &[])
            }
            Job::Geometry(_) => Ok(()),
            Job::Painting(flush) => {
                check(flush.failure.take())?;
                self.apply_all(effects.into_iter(), flush.tallies())
            }
        }
    }

    /// Each effect comes with how many of the tallies are before it.
    pub(super) fn apply_all(
        &mut self,
        effects: impl Iterator<Item = (usize, Effect)>,
        tallies: &[Tally],
    ) -> Result<()> {
        let (mut tallies, mut counted) = (tallies.iter(), 0);
        for (before, effect) in effects {
            let due = tallies.by_ref().take(before - counted);
            due.for_each(|tally| self.counters.add_drawn(tally));
            counted = before;
            self.apply(effect)?;
        }
        tallies.for_each(|tally| self.counters.add_drawn(tally));
        Ok(())
    }

    /// Once work has stopped, it only reports.
    fn apply(&mut self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Dump(dump) => dump.add_results(),
            Effect::EndDispatch(monitor) => monitor.finish()?,
            Effect::EndLaunch(launch) => launch.finish()?,
            Effect::EndStructure(job) => job.finish()?,
            Effect::EndPass(ended) => {
                let Observers { profile, monitors, watched, pixel, pictures } = *ended;
                self.tracker.end_pass(profile);
                monitors.finish()?;
                watched.into_iter().for_each(|pass| self.watcher.end_pass(pass));
                pictures.inspect(|(folder, name, target)| folder.save_pictures(name, target));
                pixel.inspect(|pixel| pixel.report(&self.watcher.checker));
            }
            _ if self.progress.stop.is_raised() => {}
            Effect::EndBatch(kept) => {
                drop(kept);
                self.retired_batches += 1;
            }
            Effect::Invocations(count) => {
                self.counters.add(Statistic::COMPUTE_SHADER_INVOCATIONS, count)
            }
            Effect::ResetQueries { pool, queries } => pool.reset(queries.clone()),
            Effect::BeginQuery { pool, query, stream } => pool.begin(query, stream, &self.counters),
            Effect::EndQuery { pool, queries, stream } => {
                pool.end(queries, stream, &self.counters);
                self.has_news = true;
            }
            Effect::Timestamp { pool, queries } => {
                queries.for_each(|query| pool.write_timestamp(query));
                self.has_news = true;
            }
            Effect::SetEvent { event, signaled } => {
                event.signaled.set(signaled);
                self.has_news = true;
            }
        }
        Ok(())
    }
}
