//! Commands as typed values: `record` makes them from Vulkan calls, and `replay` runs them.
//!
//! Any command may run beside others, so each is complete in itself: see `bound`.

pub mod addressed;
pub mod binding;
mod bound;
pub mod buffer;
pub mod dependency;
pub mod indirect_copies;
pub mod record;
mod replay;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use bound::{Snapshot, Snapshots};
pub use buffer::CommandBuffer;
use dependency::Dependency;
pub use replay::{Feed, Owner, Replay, Setting};
use smallvec::SmallVec;

use super::draw::commands::CapturedDraw;
use super::draw::feedback::Boundary;
use super::draw::indirect::IndirectDraws;
use super::draw::state::Prepared;
use super::dump::Recipe;
use super::error::{Error, Result};
use super::ffi::Shared;
use super::query::{QueryPool, Request};
use super::rays::commands::Parameters;
use super::rays::work::Work;
use super::sync::Event;
use crate::check::Seed;
use crate::exec::transfer::images::{Action, Transfer};
use crate::exec::{self, AnyKernel, Kernel, transfer};
use crate::host::memory::Region;
use crate::host::room::OutOfMemory;
use crate::profile::Note;
use crate::raster::{ClearRegion, ClearValue, Draw, RenderTarget, Slot, Workspace};
use crate::rays;

pub enum Command {
    Dispatch(Dispatch),
    Trace(Box<Trace>),
    Structure(Box<Work>),
    QueryStructure {
        pool: Shared<QueryPool>,
        query: u32,
        ty: ash::vk::QueryType,
        structure: Region,
    },
    BeginRendering(Box<RenderTarget>),
    EndRendering,
    /// Describes the pipeline of the dispatches that follow.
    DumpDispatches(Arc<Recipe>),
    Profile(Note),
    /// The start of a debug-utils label, or its end. It is for reports.
    Label(Option<Arc<str>>),
    PrepareDraws(Box<Prepared>),
    Draw(Draw, Snapshot),
    DrawIndirect(Box<IndirectDraws>, Snapshot),
    DrawCaptured(Box<CapturedDraw>, Snapshot),
    BeginFeedback(Box<Boundary>),
    EndFeedback(Box<Boundary>),
    ClearAttachment(Box<(Slot, ClearValue, ClearRegion)>),
    /// Conditional rendering.
    BeginCondition {
        predicate: Region,
        is_inverted: bool,
    },
    EndCondition,
    Barrier(Dependency),
    Copy {
        source: Region,
        target: Region,
    },
    Fill {
        target: Region,
        word: u32,
    },
    Update {
        target: Region,
        bytes: Box<[u8]>,
    },
    /// One region of an image command.
    Transfer(Box<Transfer>),
    SetEvent {
        event: Shared<Event>,
        signaled: bool,
    },
    WaitEvent(Shared<Event>),
    ResetQueries {
        pool: Shared<QueryPool>,
        queries: Range<u32>,
    },
    BeginQuery {
        pool: Shared<QueryPool>,
        query: u32,
        stream: usize,
    },
    EndQuery {
        pool: Shared<QueryPool>,
        query: u32,
        stream: usize,
    },
    WriteTimestamp {
        pool: Shared<QueryPool>,
        query: u32,
    },
    CopyQueryResults {
        pool: Shared<QueryPool>,
        request: Request,
        target: Region,
    },
    Execute(Arc<Recording>),
    Deferred(Box<dyn Deferred>),
}

/// Commands that are recorded only when their turn comes, since memory says what they are.
pub trait Deferred: Send + Sync {
    /// All that [`Self::record`] reads.
    fn sources(&self) -> Vec<Region>;

    /// # Safety
    /// The sources must be alive during the call, and nothing may write them.
    unsafe fn record(&self) -> Result<Recording>;
}

pub struct Dispatch {
    kernel: Arc<Kernel>,
    bound: Snapshot,
    base: [u32; 3],
    count: GroupCount,
    /// Whether the dispatch before it has the same base, and the same is bound. The two can then hardly
    /// keep apart, so they run in turn even if the program has forgotten the barrier.
    repeats: bool,
}

pub struct Trace {
    pipeline: Arc<rays::Pipeline>,
    bound: Snapshot,
    parameters: Parameters,
}

#[derive(Clone, Copy)]
pub enum GroupCount {
    Direct([u32; 3]),
    Indirect(Region),
}

impl Command {
    /// Whether conditional rendering can discard it.
    fn is_conditional(&self) -> bool {
        matches!(
            self,
            Self::Dispatch(_)
                | Self::Trace(_)
                | Self::Draw(..)
                | Self::DrawIndirect(..)
                | Self::DrawCaptured(..)
                | Self::ClearAttachment(_)
        )
    }

    fn as_note(&self) -> Option<&Note> {
        if let Self::Profile(note) = self { Some(note) } else { None }
    }

    fn needs(&self) -> Needs {
        /// The cost of replaying any command.
        const OVERHEAD: u64 = 20;
        let costing = |cost: u64| Needs { cost: cost.saturating_add(OVERHEAD), ..Needs::default() };
        let running = |kernel: &Kernel, workgroups: u64| {
            let each = kernel.cost().map_or(Needs::UNBOUNDED, |cost| u64::from(cost).max(1));
            Needs {
                scratch_bytes: kernel.scratch_bytes(),
                heap_bytes: kernel.heap_bytes(),
                ..costing(each.saturating_mul(workgroups))
            }
        };
        match self {
            // The same work must run on the same thread, whether it is recorded or not.
            Self::Profile(_) | Self::Label(_) => Needs::default(),
            Self::DumpDispatches(_)
            | Self::EndRendering
            | Self::Draw(..)
            | Self::DrawIndirect(..)
            | Self::DrawCaptured(..)
            | Self::BeginFeedback(_)
            | Self::EndFeedback(_)
            | Self::ClearAttachment(_)
            | Self::BeginCondition { .. }
            | Self::EndCondition
            | Self::Barrier(_)
            | Self::SetEvent { .. }
            | Self::BeginQuery { .. }
            | Self::EndQuery { .. }
            | Self::QueryStructure { .. }
            | Self::WriteTimestamp { .. } => costing(0),
            Self::Dispatch(dispatch) => {
                running(&dispatch.kernel, dispatch.workgroups().unwrap_or(Needs::UNBOUNDED))
            }
            // This stands for all that is drawn.
            Self::BeginRendering(_) => Needs { draws: true, ..costing(Needs::UNBOUNDED) },
            Self::PrepareDraws(prepared) => {
                Needs { scratch_bytes: prepared.pipeline.scratch_bytes(), ..costing(0) }
            }
            Self::Copy { target, .. } | Self::Fill { target, .. } | Self::Update { target, .. } => {
                costing(transfer::cost(target.len()))
            }
            Self::Transfer(transfer) => {
                Needs { scratch_bytes: transfer.scratch_bytes(), ..costing(transfer.cost()) }
            }
            Self::ResetQueries { queries, .. } => costing(queries.len() as u64),
            Self::Structure(work) => costing(work.cost()),
            Self::WaitEvent(_)
            | Self::CopyQueryResults { .. }
            | Self::Trace(_)
            | Self::Deferred(_) => costing(Needs::UNBOUNDED),
            Self::Execute(recording) => recording.needs,
        }
    }
}

impl Dispatch {
    /// Unless it is indirect.
    fn workgroups(&self) -> Option<u64> {
        if let GroupCount::Direct(count) = self.count {
            Some(exec::workgroups(count))
        } else {
            None
        }
    }
}

/// Makes room for so many more elements of a command buffer.
fn reserve<T>(list: &mut Vec<T>, more: usize) -> Result<()> {
    let bytes = 2 * size_of_val(&list[..]) as u64;
    list.try_reserve(more).map_err(|_| Error::HostMemory("a command buffer", OutOfMemory(bytes)))
}

/// What running some commands takes.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// The work of replaying it, in rough instructions.
    pub cost: u64,
    /// The scratch memory of each thread.
    pub scratch_bytes: usize,
    /// What the first tier may take from the heap, on each thread.
    heap_bytes: u64,
    draws: bool,
}

impl Needs {
    /// The cost of what may loop or wait.
    const UNBOUNDED: u64 = u64::MAX;

    /// The needs of running `next` after this.
    pub fn then(self, next: Self) -> Self {
        Self {
            cost: self.cost.saturating_add(next.cost),
            scratch_bytes: self.scratch_bytes.max(next.scratch_bytes),
            heap_bytes: self.heap_bytes.max(next.heap_bytes),
            draws: self.draws || next.draws,
        }
    }

    /// Whether some kernel was without optimised code when it was recorded.
    pub fn has_cold_kernels(self) -> bool {
        self.heap_bytes > 0
    }

    /// What this many threads may allocate as they run.
    pub fn heap_bytes(self, threads: usize) -> u64 {
        let drawing = if self.draws { Workspace::most_bytes(threads) } else { 0 };
        self.heap_bytes * threads as u64 + drawing as u64
    }
}

/// The contents of a command buffer.
#[derive(Default)]
pub struct Recording {
    commands: Vec<Command>,
    snapshots: Snapshots,
    needs: Needs,
    runs: AtomicU32,
    /// How many levels of secondaries it has.
    nesting: u32,
}

impl Recording {
    /// Counts a run, and returns how many there were before.
    pub fn begin_run(&self) -> u32 {
        self.runs.fetch_add(1, Relaxed)
    }

    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    pub fn needs(&self) -> Needs {
        self.needs
    }

    /// Reorders the dispatches and transfers that have nothing between them.
    fn shuffle(&mut self, seed: Seed) {
        let is_free = |command: &Command| match command {
            Command::Transfer(transfer) => !matches!(transfer.action, Action::Decode { .. }),
            other => matches!(
                other,
                Command::Dispatch(_)
                    | Command::Copy { .. }
                    | Command::Fill { .. }
                    | Command::Update { .. }
            ),
        };
        for run in self.commands.split_mut(|command| !is_free(command)) {
            let (order, mut place) = (seed.permutation(run.len() as u64), 0..);
            run.sort_by_cached_key(|_| place.next().map(|it| order.of(it)));
        }
    }

    /// The kernel of each direct dispatch, with its workgroups.
    pub fn dispatches(&self) -> impl Iterator<Item = (&AnyKernel, u64)> {
        Commands::of(self).filter_map(|(command, _)| match command {
            Command::Dispatch(dispatch) => Some((&**dispatch.kernel, dispatch.workgroups()?)),
            _ => None,
        })
    }
}

/// The commands of a recording, with those of each secondary in its place. Each comes with its snapshots.
#[derive(Clone, Default)]
struct Commands<'a>(SmallVec<[(&'a [Command], &'a Snapshots); 2]>);

impl<'a> Commands<'a> {
    fn of(recording: &'a Recording) -> Self {
        Self(smallvec::smallvec![(&recording.commands[..], &recording.snapshots)])
    }

    fn enter(&mut self, recording: &'a Recording) {
        self.0.push((&recording.commands, &recording.snapshots));
    }

    fn is_at_barrier(&self) -> bool {
        matches!(self.0.last(), Some(([Command::Barrier(_), ..], _)))
    }
}

impl<'a> Iterator for Commands<'a> {
    type Item = (&'a Command, &'a Snapshots);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (commands, snapshots) = self.0.last_mut()?;
            match commands.split_off_first() {
                Some(Command::Execute(secondary)) => self.enter(secondary),
                Some(command) => return Some((command, snapshots)),
                None => _ = self.0.pop(),
            }
        }
    }
}
