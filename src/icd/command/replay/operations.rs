//! Gathers dispatches and transfers that need not wait for each other into a group, and runs it at once or
//! makes it a node.

use std::sync::Arc;

use super::effects::{Effect, check};
use super::{Flow, Job, Node, Replay, Turn, pause_if};
use crate::abi::Bindings;
use crate::exec::schedule::{Demand, Footprint, Overlap, Stage};
use crate::exec::{self, Group, Launch, Operation};
use crate::icd::command::dependency::Dependency;
use crate::icd::command::{Dispatch, GroupCount};
use crate::icd::error::Error;
use crate::profile::{self, Errand};

/// The group that the next operation may join.
#[derive(Default)]
pub struct OpenGroup {
    members: Group<'static>,
    /// Once it has been needed.
    footprint: Option<Footprint>,
    /// Those that follow its members.
    pub effects: Vec<(usize, Effect)>,
}

impl OpenGroup {
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    fn footprint(&mut self) -> &mut Footprint {
        self.footprint.get_or_insert_with(|| {
            let mut all = Footprint::default();
            // SAFETY: a recording keeps its sets alive.
            self.members.operations().for_each(|it| all.include(&unsafe { it.footprint() }));
            all
        })
    }

    /// If the operation may join, its footprint is added.
    fn admit(&mut self, operation: &Operation) -> bool {
        if !self.members.has_room_for(operation) {
            return false;
        }
        // SAFETY: a recording keeps its sets alive.
        let (own, all) = (unsafe { operation.footprint() }, self.footprint());
        let most = if operation.stage() == Stage::Compute { Overlap::Open } else { Overlap::None };
        let joins = all.has_room_for(&own) && all.overlap(&own) <= most;
        if joins {
            all.include(&own);
        }
        joins
    }
}

impl Replay {
    pub(super) fn transfer(
        &mut self,
        kind: profile::Transfer,
        operation: Operation<'static>,
        turn: Turn,
    ) -> Flow {
        if self.watcher.follows_memory() {
            self.drain(turn)?;
            self.watcher.name("transfer");
            self.watcher.transfer(&operation);
        }
        // After that, it cannot pause.
        self.make_room_for(&operation, turn)?;
        let errand = self.tracker.transfer(kind);
        self.add_operation(&operation, errand, false, turn)
    }

    pub(super) fn dispatch(
        &mut self,
        dispatch: &'static Dispatch,
        bindings: Bindings<'static>,
        turn: Turn,
    ) -> Flow {
        if self.pass.is_some() {
            return Err(Error::Usage("a dispatch is inside a render pass").into());
        }
        let Dispatch { ref kernel, base, count, repeats, .. } = *dispatch;
        let recipe = self.state.recipe.filter(|recipe| recipe.wants_more());
        // So reports and prints come in the order of the commands, and a dump has the memory to itself.
        let is_exclusive = recipe.is_some()
            || self.watcher.follows_memory()
            || kernel.probes.as_ref().is_some_and(|it| !it.is_silent());
        if is_exclusive {
            self.drain(turn)?;
        } else if repeats {
            self.barrier(Dependency::between(Stage::Compute, Stage::Compute), turn)?;
        }
        let count = match count {
            GroupCount::Direct(count) => count,
            GroupCount::Indirect(arguments) => {
                self.wait_to_read(arguments, turn)?;
                self.watcher.consult("dispatch", [arguments.slice(0, 12)].into_iter());
                // SAFETY: the command's buffer is alive, and no node writes the counts.
                unsafe { arguments.readable() }.read(0).unwrap_or_default()
            }
        };
        let mut launch = Launch {
            kernel,
            bindings,
            allocations: self.allocations,
            monitor: 0,
            base,
            count,
            shuffle: self.watcher.checker.request.shuffle,
        };
        self.make_room_for(&Operation::Dispatch(launch), turn)?;

        self.watcher.name("dispatch");
        let monitor = kernel.probes.as_ref().map(|it| self.watcher.monitor(it, &mut launch));
        // SAFETY: the recording keeps the bound sets alive.
        let dump = recipe.and_then(|recipe| unsafe {
            recipe.save(&self.watcher.command(), &launch.context(), base)
        });
        // A loop may wait for an earlier workgroup, which can be left out only if that loop ends too.
        let can_stop = self.watcher.checker.request.timeout.is_some() || kernel.cost().is_some();
        let errand = self.tracker.dispatch(count);
        self.add_operation(&Operation::Dispatch(launch), errand, can_stop, turn)?;

        let invocations = || exec::workgroups(count).wrapping_mul(kernel.invocations().into());
        if let Some(dump) = dump {
            self.after(Effect::Dump(Box::new(dump)))?;
        }
        if let Some(monitor) = monitor {
            self.after(Effect::EndDispatch(monitor))?;
        }
        if self.state.wide_queries > 0 {
            self.after(Effect::Invocations(invocations()))?;
        }
        if is_exclusive {
            self.close_group(turn)?;
            self.is_draining = true;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn make_room_for(&mut self, operation: &Operation, turn: Turn) -> Flow {
        self.flush_pass(turn)?;
        if self.group.is_empty() || !turn.worker.is_alone() && self.group.admit(operation) {
            return Ok(());
        }
        self.close_group(turn)
    }

    /// It never pauses.
    #[inline]
    pub(super) fn add_operation(
        &mut self,
        operation: &Operation<'static>,
        errand: Errand,
        can_stop: bool,
        turn: Turn,
    ) -> Flow {
        let stays_alone = turn.worker.is_alone() || self.commands.is_at_barrier();
        if stays_alone && self.group.is_empty() && !self.has_nodes() {
            self.announce();
            let scratch = &self.surroundings.as_ref().expect("a batch has begun").scratch;
            // SAFETY: `begin_recording` vouches for the memory and the scratch, and nothing else runs.
            if unsafe { exec::run_if_cheap(operation, &errand, turn.worker, scratch) }? {
                return Ok(());
            }
        }
        // SAFETY: `begin_recording` vouches for the memory. The operation is independent of the group's
        // others, and the group waits for all that it depends on.
        unsafe { self.group.members.push(*operation, errand, can_stop) };
        Ok(())
    }

    /// It pauses only while there are nodes.
    #[inline]
    pub(super) fn close_group(&mut self, turn: Turn) -> Flow {
        if self.group.is_empty() { Ok(()) } else { self.run_group(turn) }
    }

    fn run_group(&mut self, turn: Turn) -> Flow {
        pause_if(!self.graph.has_room_for(1))?;
        let stage = self.group.members.operations().next().map_or(Stage::Other, Operation::stage);
        if turn.worker.is_alone() || self.group.members.is_cheap() {
            if self.has_nodes() && self.graph.would_wait(stage, self.group.footprint()) {
                // One cheap node lets the replay read past it. A chain of them is quicker without nodes.
                let newest = self.graph.newest_first().next().map(|node| &node.job);
                pause_if(matches!(newest, Some(Job::Group(group)) if group.is_cheap()))?;
            } else {
                self.announce();
                turn.worker.hand_over();
                let surroundings = self.surroundings.as_ref().expect("a batch has begun");
                // SAFETY: `begin_recording` vouches for the scratch.
                unsafe { self.group.members.run_here(turn.worker, surroundings) };
            }
        }
        if self.group.members.is_done() {
            return self.end_group();
        }
        let footprint = std::mem::take(self.group.footprint());
        let OpenGroup { members, effects, .. } = std::mem::take(&mut self.group);
        let width = members.shape(turn.worker.threads()).width(turn.worker.threads());
        let demand = Demand { stage, footprint, width, memory: 0, is_paired: false };
        self.graph.add(demand, Node { job: Job::Group(Arc::new(members)), effects });
        self.start_nodes(turn);
        Ok(())
    }

    /// For one that has run without a node.
    fn end_group(&mut self) -> Flow {
        let OpenGroup { members, footprint, effects } = &mut self.group;
        *footprint = None;
        members.clear();
        check(members.failure.take_mut())?;
        if effects.is_empty() {
            return Ok(());
        }
        std::mem::take(effects).into_iter().try_for_each(|(_, effect)| self.after_nodes(effect))
    }
}
