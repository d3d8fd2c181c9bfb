//! Runs recorded commands.

mod rendering;

use std::sync::{Arc, Mutex};

use ash::vk::{self, QueryPipelineStatisticFlags as Statistic, ShaderStageFlags};

use super::{Command, Commands, Recording};
use crate::abi::{Dispatch, Resources, Span};
use crate::check::{Checker, Monitor};
use crate::exec::{self, Kernel, Pool, Scratch, transfer};
use crate::host::memory::Region;
use crate::icd::draw::state::Prepared;
use crate::icd::dump::Recipe;
use crate::icd::error::{Error, Result};
use crate::icd::progress::Progress;
use crate::icd::query::Counters;
use crate::profile::Tracker;
use crate::raster::Workspace;

/// The state of one primary command buffer as it runs. Its methods are given only the commands of
/// `recording`, so they may count on what [`Replay::new`] requires of those.
pub struct Replay<'a> {
    recording: &'a Recording,
    pool: &'a Pool,
    scratch: &'a Scratch,
    progress: &'a Progress,
    checker: &'a Arc<Checker>,
    tracker: &'a mut Tracker,
    compute: Dispatch,
    recipe: Option<&'a Recipe>,
    graphics: Resources,
    prepared: Option<&'a Prepared>,
    /// Whether conditional rendering is active, and its condition fails.
    discards: bool,
    counters: Counters,
    active_queries: u32,
    /// How many consecutive queries a command writes: with multiview, one for each view.
    views: u32,
}

impl<'a> Replay<'a> {
    /// # Safety
    /// Until the replay has run:
    /// - All memory that the recording's commands use must be alive, and so must `allocations`.
    /// - While a command runs, nothing else may write what it reads, or use what it writes.
    /// - `scratch` must be made for `pool`, suit the recording's needs and have no other user.
    /// - The thread that runs it must be in a `FloatState`.
    pub unsafe fn new(
        recording: &'a Recording,
        pool: &'a Pool,
        scratch: &'a Scratch,
        progress: &'a Progress,
        checker: &'a Arc<Checker>,
        tracker: &'a mut Tracker,
        allocations: Span,
    ) -> Self {
        let resources = Resources { allocations, ..Default::default() };
        let compute = Dispatch { resources, group_count: [0; 3] };
        Self {
            recording,
            pool,
            scratch,
            progress,
            checker,
            tracker,
            compute,
            recipe: None,
            graphics: resources,
            prepared: None,
            discards: false,
            counters: Counters::default(),
            active_queries: 0,
            views: 1,
        }
    }

    /// Ends early if the device's work stops.
    pub fn run(mut self, workspace: &Mutex<Workspace>) -> Result<()> {
        let mut commands = Commands::of(self.recording);
        while let Some(command) = commands.next().filter(|_| !self.progress.stop.is_raised()) {
            match command {
                _ if self.discards && command.is_conditional() => {}
                Command::BeginRendering(rendering) => {
                    self.render(rendering, &mut commands, &mut workspace.lock().unwrap())?;
                }
                _ => self.execute(command)?,
            }
        }
        Ok(())
    }

    fn execute(&mut self, command: &'a Command) -> Result<()> {
        let _running = command.as_transfer().and_then(|kind| self.tracker.transfer(kind));
        match *command {
            Command::Profile(ref note) => self.tracker.note(note),
            Command::BindSet { bind_point, index, ref set, ref dynamic } => {
                let resources = match bind_point {
                    vk::PipelineBindPoint::COMPUTE => &mut self.compute.resources,
                    _ => &mut self.graphics,
                };
                resources.sets[index] = set.span();
                let array =
                    Region::new(dynamic.as_ptr().cast_mut().cast(), size_of_val(&dynamic[..]));
                resources.dynamic[index] = array.span();
            }
            Command::PushConstants { stages, offset, ref bytes } => {
                for (users, resources) in [
                    (ShaderStageFlags::COMPUTE, &mut self.compute.resources),
                    (ShaderStageFlags::ALL_GRAPHICS, &mut self.graphics),
                ] {
                    if stages.intersects(users) {
                        resources.push_constants[offset..][..bytes.len()].copy_from_slice(bytes);
                    }
                }
            }
            Command::Dispatch { ref kernel, base, count } => self.dispatch(kernel, base, count)?,
            Command::DispatchIndirect { ref kernel, arguments } => {
                // SAFETY: the command's buffer is alive, and nothing writes the counts meanwhile.
                let count = unsafe { arguments.readable() }.read(0);
                self.dispatch(kernel, [0; 3], count.unwrap_or_default())?;
            }
            Command::DumpDispatches(ref recipe) => self.recipe = Some(recipe),
            Command::PrepareDraws(ref prepared) => self.prepared = Some(prepared),
            Command::BeginCondition { predicate, is_inverted } => {
                // SAFETY: the command's buffer is alive, and nothing writes the word meanwhile.
                let word: Option<u32> = unsafe { predicate.readable() }.read(0);
                self.discards = (word.unwrap_or(0) == 0) != is_inverted;
            }
            Command::EndCondition => self.discards = false,
            Command::Barrier => {}
            Command::BeginRendering(_) => {
                return Err(Error::Usage("a render pass begins inside another"));
            }
            Command::EndRendering
            | Command::Draw(_)
            | Command::DrawIndirect(_)
            | Command::DrawCaptured(_)
            | Command::BeginFeedback(_)
            | Command::EndFeedback(_)
            | Command::ClearAttachment(_) => {
                return Err(Error::Usage("a command that needs a render pass is outside one"));
            }
            Command::Copy { source, target } => {
                // SAFETY: both ranges are alive and this command's, and Vulkan forbids an overlap.
                unsafe { transfer::copy(self.pool, source, target) };
            }
            Command::Fill { target, word } => {
                // SAFETY: the range is alive, and this command's alone.
                unsafe { transfer::fill(self.pool, target, word) };
            }
            Command::Update { target, ref bytes } => {
                // SAFETY: the range is alive, and this command's alone.
                unsafe { target.writable() }.write(bytes);
            }
            Command::Transfer(ref transfer) => {
                // SAFETY: the rows are alive and this command's, and Vulkan forbids an overlap. The
                // scratch is the replay's own, and the thread is in a `FloatState`.
                unsafe { transfer.run(self.pool, self.scratch) }?;
            }
            Command::SetEvent { ref event, signaled } => {
                event.signaled.set(signaled);
                self.progress.notify();
            }
            Command::WaitEvent(ref event) => self.progress.wait_in_queue(|| event.signaled.get()),
            Command::ResetQueries { ref pool, ref queries } => pool.reset(queries.clone()),
            Command::BeginQuery { ref pool, query, stream } => {
                pool.begin(query, stream, &self.counters);
                self.active_queries += 1;
            }
            Command::EndQuery { ref pool, query, stream } => {
                pool.end(query..query + self.views, stream, &self.counters);
                self.active_queries = self.active_queries.saturating_sub(1);
                self.progress.notify();
            }
            Command::WriteTimestamp { ref pool, query } => {
                (query..query + self.views).for_each(|query| pool.write_timestamp(query));
                self.progress.notify();
            }
            Command::CopyQueryResults { ref pool, ref request, target } => {
                let wait = |is_ready: &dyn Fn() -> bool| self.progress.wait_in_queue(is_ready);
                // SAFETY: the buffer is alive, and the places of the results are this command's alone.
                let target = unsafe { target.writable() };
                pool.fetch(request, wait, |offset, bytes| {
                    target.slice(offset, vk::WHOLE_SIZE).write(bytes);
                });
            }
            Command::Execute(_) => unreachable!("`Commands` yields what is in a secondary"),
        }
        Ok(())
    }

    fn dispatch(&mut self, kernel: &Kernel, base: [u32; 3], count: [u32; 3]) -> Result<()> {
        let _running = self.tracker.dispatch(count);
        self.compute.group_count = count;
        let watch = |probes| Monitor::new(self.checker, probes, [base, count]);
        let monitor = kernel.probes.as_ref().map(watch);
        self.compute.resources.monitor = monitor.as_deref().map_or(0, Monitor::address);
        // A loop may wait for an earlier workgroup, which can be left out only if that loop ends too.
        let can_stop = self.checker.request.timeout.is_some() || kernel.cost().is_some();
        let stop = can_stop.then_some(&self.progress.stop);
        // SAFETY: the recording keeps the bound sets alive, and the memory that the shader uses is
        // alive too. The scratch is the replay's own, and the thread is in a `FloatState`.
        let run = || unsafe {
            exec::dispatch(self.pool, self.scratch, kernel, &self.compute, base, stop)
        };
        match self.recipe {
            // SAFETY: the recording keeps the bound sets alive.
            Some(recipe) => unsafe { recipe.around(&self.compute, base, run) }?,
            None => run()?,
        }
        monitor.map_or(Ok(()), |monitor| monitor.finish())?;
        let invocations = exec::workgroups(count).wrapping_mul(kernel.invocations().into());
        self.counters.add(Statistic::COMPUTE_SHADER_INVOCATIONS, invocations);
        Ok(())
    }
}
