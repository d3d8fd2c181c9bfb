//! The commands that build acceleration structures and trace rays.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use ash::vk;

use super::effects::Effect;
use super::{Flow, Replay, Turn};
use crate::abi::{Bindings, Span};
use crate::acceleration::{Addresses, Pointers, Threads};
use crate::exec::schedule::{Footprint, Stage, Worker};
use crate::exec::{CompileError, Job, Operation};
use crate::host::memory::Region;
use crate::host::stop::Stop;
use crate::icd::command::Trace;
use crate::icd::error::{Error, Result, check_limit};
use crate::icd::physical_device::limits::MAX_RAY_INVOCATIONS;
use crate::icd::query::QueryPool;
use crate::icd::rays::commands::Parameters;
use crate::icd::rays::structure;
use crate::icd::rays::work::Work;
use crate::profile::{Errand, Transfer};
use crate::rays::{Launch, TableRegion};

/// A build or a copy, which shares out its own work.
pub struct StructureJob {
    work: &'static Work,
    allocations: Span,
    failure: Mutex<Option<Error>>,
}

impl Replay {
    pub(super) fn work_on_structure(&mut self, work: &'static Work, turn: Turn) -> Flow {
        // SAFETY: the replay keeps its table of allocations alive.
        self.watcher.mark_written(work.target(unsafe { Addresses::new(self.allocations) }));
        let job = Arc::new(StructureJob {
            work,
            allocations: self.allocations,
            failure: Mutex::default(),
        });
        let kind =
            if let Work::Build(_) = work { Transfer::Build } else { Transfer::StructureCopy };
        self.add_job(&job, Effect::EndStructure, |replay| replay.tracker.transfer(kind), turn)
    }

    pub(super) fn query_structure(
        &mut self,
        (pool, query): (&QueryPool, u32),
        ty: vk::QueryType,
        structure: Region,
        turn: Turn,
    ) -> Flow {
        self.drain(turn)?;
        // SAFETY: the structure is alive, and no other command is running.
        pool.write(query, unsafe { structure::property(structure, ty) }?);
        self.has_news = true;
        Ok(())
    }

    pub(super) fn trace(&mut self, trace: &'static Trace, bindings: Bindings, turn: Turn) -> Flow {
        if self.pass.is_some() {
            return Err(Error::Usage("rays are traced inside a render pass").into());
        }
        // So reports and prints come in the order of the commands.
        let mut probes =
            trace.pipeline.shaders().filter_map(|shader| shader.kernel.probes.as_ref());
        let is_exclusive = probes.any(|probes| !probes.is_silent());
        if is_exclusive {
            self.drain(turn)?;
        }
        let (tables, size) = self.launch_parameters(trace.parameters, turn)?;
        let invocations = crate::exec::workgroups(size);
        check_limit(
            "the number of invocations of a launch of rays",
            invocations,
            MAX_RAY_INVOCATIONS.into(),
        )?;
        self.watcher.name("launch of rays");
        let occasion = self.watcher.occasion([Stage::Compute; 2]);
        let checks = (&self.watcher.checker, occasion);
        let launch =
            Launch::new(&trace.pipeline, (bindings, self.allocations), tables, size, checks);
        self.add_job(
            &Arc::new(launch),
            Effect::EndLaunch,
            |replay| replay.tracker.trace(size),
            turn,
        )?;
        if is_exclusive {
            // It cannot pause, since there are no nodes.
            self.close_group(turn)?;
            self.is_draining = true;
        }
        Ok(())
    }

    fn launch_parameters(
        &mut self,
        parameters: Parameters,
        turn: Turn,
    ) -> std::result::Result<([TableRegion; 4], [u32; 3]), super::Interruption> {
        let address = match parameters {
            Parameters::Direct(tables, size) => return Ok((tables, size)),
            Parameters::IndirectSize(_, address) | Parameters::Indirect(address) => address,
        };
        // SAFETY: the command's buffer is alive, and is read only once no node writes to it.
        let memory = unsafe { Addresses::new(self.allocations) }.at(address);
        let memory = memory.slice(0, size_of::<vk::TraceRaysIndirectCommand2KHR>() as u64);
        self.wait_to_read(memory.region(), turn)?;
        if let Parameters::IndirectSize(tables, _) = parameters {
            return Ok((tables, memory.read(0).unwrap_or_default()));
        }
        let words: [u64; 11] = memory.read(0).unwrap_or_default();
        let table = |at: usize| TableRegion {
            address: words[at],
            size: words[at + 1],
            stride: words[at + 2],
        };
        let tables = [TableRegion { stride: words[1], ..table(0) }, table(2), table(5), table(8)];
        Ok((tables, memory.read(size_of_val(&words) as u64).unwrap_or_default()))
    }

    /// `keep` makes the effect that owns the job until it has run.
    fn add_job<J: Job + 'static>(
        &mut self,
        job: &Arc<J>,
        keep: fn(Arc<J>) -> Effect,
        errand: impl FnOnce(&mut Self) -> Errand,
        turn: Turn,
    ) -> Flow {
        // SAFETY: the effect follows the operation, and neither step after the first pauses.
        let operation = Operation::Job(unsafe { &*Arc::as_ptr(job) });
        self.make_room_for(&operation, turn)?;
        let errand = errand(self);
        self.add_operation(&operation, errand, true, turn)?;
        self.after(keep(job.clone()))
    }
}

impl StructureJob {
    pub fn finish(&self) -> Result<()> {
        self.failure.lock().unwrap().take().map_or(Ok(()), Err)
    }
}

impl Job for StructureJob {
    fn items(&self) -> u64 {
        1
    }

    fn item_cost(&self) -> Option<u64> {
        Some(self.work.cost())
    }

    fn add_to(&self, footprint: &mut Footprint) {
        // SAFETY: the table outlives the queue's work, and no buffer is read here.
        self.work.add_to(footprint, unsafe { Addresses::new(self.allocations) });
    }

    unsafe fn run(
        &self,
        worker: &Worker,
        _: Range<u64>,
        _: Option<&Stop>,
    ) -> Result<(), CompileError> {
        // SAFETY: the command's memory is alive and has no other user, and a worker is in a `FloatState`.
        let outcome =
            unsafe { self.work.run(Pointers::DEVICE, Addresses::new(self.allocations), worker) };
        *self.failure.lock().unwrap() = outcome.err();
        Ok(())
    }
}

impl Threads for Worker<'_> {
    fn for_each(&self, count: usize, body: &(dyn Fn(usize) + Sync)) {
        self.share(count, body);
    }
}
