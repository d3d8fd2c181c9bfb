//! Turns the commands of a queue into the nodes of a graph, and starts those that can run.
//!
//! No thread waits in here. Where a command has to, the replay *pauses* before it has had any effect, and is
//! given the same command again once some node has finished.
//!
//! | File | Its job |
//! |---|---|
//! | `commands` | What each command asks for |
//! | `operations` | Dispatches and transfers, gathered into groups |
//! | `rays` | Builds of acceleration structures, and launches of rays |
//! | `rendering` | The commands of a pass |
//! | `late` | Descriptor buffers, and commands that come from memory |
//! | `watching` | What checked mode must know |
//! | `pixel` | The history of one pixel |
//! | `effects` | What happens in the order of submission, as nodes retire |

mod commands;
mod effects;
mod late;
mod operations;
mod pixel;
mod rays;
mod rendering;
mod watching;

use std::sync::Arc;
use std::task::Waker;

use super::bound::Snapshots;
use super::{Command, Commands, Recording};
use crate::abi::Span;
use crate::check::{Checker, Labels};
use crate::exec::schedule::{Done, Graph, NodeId, Worker};
use crate::exec::{Group, Scratch, Surroundings};
use crate::icd::descriptor::catalog::Catalog;
use crate::icd::descriptor::decoded::DecodedSets;
use crate::icd::draw::state::Prepared;
use crate::icd::dump::{Dump, Folder, Recipe};
use crate::icd::error::{Error, Result};
use crate::icd::image::residency::Residents;
use crate::icd::progress::Progress;
use crate::icd::query::Counters;
use crate::icd::settings::Settings;
use crate::profile::{Id, Tracker};
use crate::raster::{Flush, Workspace};
use effects::Effect;
use operations::OpenGroup;
use rendering::OpenPass;
use watching::Watcher;

/// A thread that has read so many commands in a row may read many more, so it gives its task away.
const MAX_COMMANDS_BEFORE_TASK: usize = 8;

/// The references in it are to recordings, and last until [`Self::take_retired`] has counted their batch.
pub struct Replay {
    progress: Arc<Progress>,
    watcher: Watcher,
    /// Where the attachments of each pass are saved.
    pictures: Option<Arc<Folder>>,
    /// One that has been listed, and waits for its results.
    dumped_draw: Option<Box<Dump<'static>>>,
    /// The one whose history is told.
    pixel: Option<[u32; 2]>,
    /// How often the host had waited when the latest batch began.
    host_waits: u64,
    /// Whether the next command may follow all others for a reason that is no barrier.
    is_ordered_outside: bool,
    workspace: Arc<Workspace>,
    tracker: Tracker,
    graph: Graph<Node>,
    group: OpenGroup,
    pass: Option<Box<OpenPass>>,
    /// Those of the latest batch.
    surroundings: Option<Surroundings>,
    residents: Arc<Residents>,
    allocations: Span,
    commands: Commands<'static>,
    /// The command at which it has paused.
    paused: Option<(&'static Command, &'static Snapshots)>,
    /// Whether nothing may be added before all nodes have retired.
    is_draining: bool,
    state: State,
    decoded: DecodedSets,
    kept: late::Kept,
    counters: Counters,
    retired_batches: usize,
    /// Whether some effect that others may wait for has not been announced.
    has_news: bool,
}

/// What earlier commands of a command buffer have set.
#[derive(Default)]
struct State {
    recipe: Option<&'static Recipe>,
    prepared: Option<&'static Prepared>,
    /// Whether conditional rendering is active, and its condition fails.
    discards: bool,
    /// The queries that are active, and how many of them count more than fragments.
    queries: u32,
    wide_queries: u32,
}

/// What the commands of a batch run with.
pub struct Setting {
    pub scratch: Arc<Scratch>,
    /// As in `Resources`.
    pub allocations: Span,
    /// As in [`Graph`].
    pub has_aliases: bool,
    /// The queue's, if reports may need them.
    pub labels: Option<Labels>,
    /// Whether a batch before it has signalled anything, or it has waited.
    pub may_be_ordered: bool,
}

/// The queue that a replay belongs to.
pub trait Owner {
    /// What a node calls when it has finished. [`Replay::finish`] is then to be told of it.
    fn when_done(&self, node: NodeId) -> Done;

    /// Whether there is such news, which another step is sure to see.
    fn has_finished_nodes(&self) -> bool;

    /// It has another step taken.
    fn waker(&self) -> &Waker;
}

/// How far [`Replay::feed`] has come.
#[derive(Clone, Copy, PartialEq)]
pub enum Feed {
    Paused,
    AtEnd,
}

/// The thread that takes a step, and for whom.
#[derive(Clone, Copy)]
struct Turn<'a> {
    worker: &'a Worker<'a>,
    owner: &'a dyn Owner,
}

struct Node {
    job: Job,
    /// Each with how many of the job's tallies come before it.
    effects: Vec<(usize, Effect)>,
}

enum Job {
    Group(Arc<Group<'static>>),
    Geometry(Arc<Flush>),
    Painting(Arc<Flush>),
}

enum Interruption {
    Pause,
    Failure(Box<Error>),
}

type Flow = std::result::Result<(), Interruption>;

impl<E: Into<Error>> From<E> for Interruption {
    fn from(error: E) -> Self {
        Self::Failure(Box::new(error.into()))
    }
}

fn pause_if(must_wait: bool) -> Flow {
    if must_wait { Err(Interruption::Pause) } else { Ok(()) }
}

fn outcome(flow: Flow) -> Result<Feed> {
    match flow {
        Ok(()) => Ok(Feed::AtEnd),
        Err(Interruption::Pause) => Ok(Feed::Paused),
        Err(Interruption::Failure(error)) => Err(*error),
    }
}

impl Replay {
    /// All its workers must be of one crew, which has so many threads.
    pub fn new(
        progress: Arc<Progress>,
        checker: Arc<Checker>,
        settings: &Settings,
        catalog: Arc<Catalog>,
        residents: Arc<Residents>,
        threads: usize,
    ) -> Self {
        Self {
            progress,
            watcher: Watcher::new(checker),
            pixel: settings.pixel,
            pictures: settings.dump.clone().filter(|folder| folder.wants_pictures),
            dumped_draw: None,
            host_waits: 0,
            is_ordered_outside: false,
            workspace: Arc::new(Workspace::new(threads)),
            tracker: Tracker::default(),
            graph: Graph::new(threads),
            group: OpenGroup::default(),
            pass: None,
            surroundings: None,
            residents,
            allocations: Span::default(),
            commands: Commands::default(),
            paused: None,
            is_draining: false,
            state: State::default(),
            decoded: DecodedSets::new(catalog),
            kept: Vec::new(),
            counters: Counters::default(),
            retired_batches: 0,
            has_news: false,
        }
    }

    pub fn begin_batch(&mut self, setting: Setting) {
        let Setting { scratch, allocations, has_aliases, labels, may_be_ordered } = setting;
        self.watcher.begin_batch(labels);
        let waits = self.progress.host_waits();
        let has_waited = std::mem::replace(&mut self.host_waits, waits) != waits;
        self.is_ordered_outside |= self.watcher.follows_memory() && (has_waited || may_be_ordered);
        match &mut self.surroundings {
            Some(surroundings) => surroundings.scratch = scratch,
            none => *none = Some(Surroundings { scratch, stop: self.progress.stop.clone() }),
        }
        (self.allocations, self.graph.has_aliases) = (allocations, has_aliases);
        self.decoded.begin_batch();
        if self.residents.has_aliases() {
            self.residents.reconcile();
        }
        self.graph.begin_submission();
        self.tracker.begin_submission();
    }

    /// Gives [`Self::feed`] the commands of a primary command buffer. `label` is the queue's.
    ///
    /// # Safety
    /// Until its batch has retired or been abandoned:
    /// - The recording and all memory that it uses must be alive, and so must the batch's `allocations`.
    /// - Nothing but this queue may write what a command reads, or use what it writes, unless an event or a
    ///   semaphore orders the two.
    /// - The latest scratch must be made for the crew's pool, suit the recording and have no other user.
    pub unsafe fn begin_recording(&mut self, recording: &Recording, label: Id) {
        // SAFETY: it outlives all that refers to it.
        self.commands = Commands::of(unsafe { &*std::ptr::from_ref(recording) });
        self.state = State::default();
        self.tracker.begin_command_buffer(label);
    }

    /// Takes commands, and starts what can run.
    pub fn feed(&mut self, worker: &Worker, owner: &dyn Owner) -> Result<Feed> {
        outcome(self.feed_commands(Turn { worker, owner }))
    }

    /// Follows the last command of a batch. After a pause it is to be called again.
    pub fn end_batch(&mut self, worker: &Worker, owner: &dyn Owner) -> Result<Feed> {
        let closed = self.close_group(Turn { worker, owner });
        outcome(closed.and_then(|()| {
            let kept = std::mem::take(&mut self.kept);
            self.after(Effect::EndBatch(kept))
        }))
    }

    /// Notes that nodes have finished, each given by its [`NodeId::bit`].
    pub fn finish(&mut self, nodes: u64) {
        self.graph.finish(nodes);
    }

    /// Has the effects of the nodes that have finished, and starts those that waited. After an error it is
    /// to be called again.
    pub fn settle(&mut self, worker: &Worker, owner: &dyn Owner) -> Result<()> {
        while let Some(node) = self.graph.retire() {
            self.retire(node)?;
        }
        self.start_nodes(Turn { worker, owner });
        self.announce();
        Ok(())
    }

    /// How many more batches have ended.
    pub fn take_retired(&mut self) -> usize {
        std::mem::take(&mut self.retired_batches)
    }

    pub fn has_nodes(&self) -> bool {
        !self.graph.is_empty()
    }

    /// Forgets all commands, after work has stopped. It must have no nodes.
    pub fn abandon(&mut self) -> Result<()> {
        (self.commands, self.paused, self.state) = Default::default();
        (self.retired_batches, self.dumped_draw) = (0, None);
        let grouped = std::mem::take(&mut self.group).effects;
        let drawn = self.pass.take().into_iter().flat_map(|pass| pass.abandon());
        let _kept = std::mem::take(&mut self.kept);
        self.apply_all(grouped.into_iter().chain(drawn), &[])
    }

    fn feed_commands(&mut self, turn: Turn) -> Flow {
        for count in 0.. {
            let Some((command, snapshots)) = self.paused.take().or_else(|| self.commands.next())
            else {
                break;
            };
            // A thread that is alone gains nothing by reading ahead.
            let goes_alone =
                self.is_draining || turn.worker.is_alone() || self.watcher.follows_memory();
            let waits = goes_alone && self.has_nodes();
            let has_news = count > 0 && turn.owner.has_finished_nodes();
            let flow =
                pause_if(waits || has_news || self.progress.stop.is_raised()).and_then(|()| {
                    self.is_draining = false;
                    if std::mem::take(&mut self.is_ordered_outside) {
                        self.watcher.order_all();
                    }
                    self.finish_dumped_draw(turn)?;
                    self.execute(command, snapshots, turn)
                });
            flow.inspect_err(|_| self.paused = Some((command, snapshots)))?;
            if count == MAX_COMMANDS_BEFORE_TASK {
                turn.worker.hand_over();
            }
        }
        match self.pass {
            Some(_) => Err(Error::Usage("a command buffer ends inside a render pass").into()),
            None => Ok(()),
        }
    }

    /// Pauses until all earlier commands have retired.
    fn drain(&mut self, turn: Turn) -> Flow {
        self.flush_pass(turn)?;
        self.close_group(turn)?;
        pause_if(self.has_nodes())
    }

    fn start_nodes(&mut self, Turn { worker, owner }: Turn) {
        while let Some((id, node)) = self.graph.start_next() {
            let done = owner.when_done(id);
            let surroundings = || self.surroundings.clone().expect("a batch has begun");
            // SAFETY: `begin_recording` vouches for the memory and the scratch, and the graph has no node
            // running that this one could race with. The workspace is this replay's, and so one crew's.
            unsafe {
                match &node.job {
                    Job::Group(group) => group.start(worker, surroundings(), done),
                    Job::Geometry(flush) => flush.start_geometry(worker, done),
                    Job::Painting(flush) => flush.start_painting(worker, done),
                }
            }
        }
    }

    fn announce(&mut self) {
        if std::mem::take(&mut self.has_news) {
            self.progress.notify();
        }
    }
}
