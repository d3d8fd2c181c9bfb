//! What checked mode must know of a queue: the names of its commands, which of them barriers have ordered,
//! and what they do to memory outside shaders.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::check::{Checker, CommandName, Deed, Kind, Labels, Monitor, Occasion, Probes, Scope};
use crate::exec::schedule::Stage;
use crate::exec::transfer::images::{Action, Grid, Rows};
use crate::exec::{Launch, Operation};
use crate::host::memory::Region;
use crate::icd::command::dependency::Dependency;
use crate::image::format::Format;
use crate::raster::{Attachment, Draw, RenderTarget, Surface};

/// The first so many of [`Stage`] are those of [`Scope`].
const SCOPES: usize = 4;

pub struct Watcher {
    pub checker: Arc<Checker>,
    /// Its noun and its number are those of the latest command that has been named.
    name: CommandName,
    names_commands: bool,
    counts: FxHashMap<&'static str, u32>,
    /// For each stage and each scope: the time up to which that scope is ordered before that stage.
    ordered_until: [[u64; SCOPES]; Stage::ALL.len()],
    /// When the latest command of each scope had begun.
    latest: [u64; SCOPES],
}

/// A pass, whose attachments are stamped when it ends.
pub struct WatchedPass {
    occasion: Occasion,
    since: u64,
    target: RenderTarget,
    /// For [`Monitor::attachments`].
    colors: Arc<[[u64; 3]]>,
    /// A bit for each attachment, by `Slot::index`.
    pub written_slots: u32,
}

impl Watcher {
    pub fn new(checker: Arc<Checker>) -> Self {
        static QUEUES: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
        let queue = QUEUES.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let name = CommandName { queue, ..Default::default() };
        Self {
            checker,
            name,
            names_commands: false,
            counts: FxHashMap::default(),
            ordered_until: Default::default(),
            latest: [0; _],
        }
    }

    /// Whether commands must run one at a time, since their accesses are judged in order.
    #[inline]
    pub fn follows_memory(&self) -> bool {
        self.checker.shadows.is_some()
    }

    /// `labels` are the queue's. Without them, commands need no names.
    pub fn begin_batch(&mut self, labels: Option<Labels>) {
        self.name.submission += 1;
        if let Some(labels) = labels {
            (self.name.labels[0], self.names_commands) = (labels, true);
        }
        self.counts.clear();
        self.look_for_host_writes();
    }

    pub fn look_for_host_writes(&self) {
        self.checker.shadows.iter().for_each(|shadows| shadows.look_for_host_writes());
    }

    pub fn label(&mut self, text: &Option<Arc<str>>) {
        match text {
            Some(text) => self.name.labels[1].begin(text.clone()),
            None => self.name.labels[1].end(),
        }
    }

    /// Counts a command, to which what follows belongs.
    #[inline]
    pub fn name(&mut self, noun: &'static str) {
        if !self.names_commands {
            return;
        }
        let count = self.counts.entry(noun).or_default();
        *count = count.wrapping_add(1);
        (self.name.noun, self.name.number) = (noun, *count);
    }

    pub fn command(&self) -> Arc<CommandName> {
        Arc::new(self.name.clone())
    }

    pub fn barrier(&mut self, Dependency { source, target, .. }: Dependency) {
        let now = self.now();
        let reached = std::array::from_fn::<_, SCOPES, _>(|scope| {
            let through =
                |stage: usize| if stage == scope { now } else { self.ordered_until[stage][scope] };
            source.indices().map(through).max().unwrap_or(0)
        });
        for stage in target.indices() {
            self.ordered_until[stage]
                .iter_mut()
                .zip(reached)
                .for_each(|(old, new)| *old = new.max(*old));
        }
    }

    /// For when the host, an event or a semaphore may have ordered all so far.
    pub fn order_all(&mut self) {
        self.ordered_until = [[self.now(); _]; _];
    }

    /// Gives a dispatch its monitor, and the code that suits the state of its memory.
    pub fn monitor(&mut self, probes: &Arc<Probes>, launch: &mut Launch) -> Box<Monitor> {
        let has_doubts = self.checker.shadows.as_ref().is_some_and(|shadows| {
            // SAFETY: a recording keeps its sets alive.
            let footprint = || unsafe { Operation::Dispatch(*launch).footprint() };
            self.checker.request.kinds.has(Kind::Race)
                || footprint().regions().is_none_or(|mut all| !all.all(|it| shadows.is_sound(it)))
        });
        if self.follows_memory() && !has_doubts {
            launch.kernel = launch.kernel.without_doubts();
        }
        let grid = [0, 1].map(|axis| launch.base[axis].saturating_add(launch.count[axis]));
        let occasion = self.occasion([Stage::Compute; 2]);
        let monitor = Monitor::new(&self.checker, probes, occasion, grid, has_doubts);
        launch.monitor = monitor.address();
        monitor
    }

    pub fn monitor_of_draw(
        &mut self,
        probes: &Arc<Probes>,
        pass: Option<&WatchedPass>,
    ) -> Box<Monitor> {
        /// A task shader decides the real one.
        const MESH_GRID: [u32; 2] = [1 << 16, 1 << 6];
        let occasion = self.occasion([Stage::Geometry, Stage::Painting]);
        let mut monitor = Monitor::new(&self.checker, probes, occasion, MESH_GRID, true);
        monitor.attachments = pass.map(|pass| pass.colors.clone()).unwrap_or_default();
        monitor
    }

    /// For a command that begins now, and runs in these stages.
    pub fn occasion(&mut self, stages: [Stage; 2]) -> Occasion {
        let now = self.now();
        let ordered_until = stages.map(|stage| {
            let times = self.ordered_until[stage as usize];
            std::array::from_fn(
                |scope| if times[scope] >= self.latest[scope] { now } else { times[scope] },
            )
        });
        for stage in stages {
            self.latest.get_mut(stage as usize).into_iter().for_each(|latest| *latest = now + 1);
        }
        Occasion { name: self.command(), ordered_until }
    }

    pub fn transfer(&mut self, operation: &Operation) {
        let (source, target): (Vec<_>, Vec<_>) = match *operation {
            Operation::Copy { source, target } => {
                (vec![source], vec![target.slice(0, source.len() as u64)])
            }
            Operation::Fill { target, .. } => (Vec::new(), vec![target]),
            Operation::Image(transfer) => {
                let (source, target) = transfer.sides();
                // Decoding is the driver's own affair.
                if let Action::Decode { .. } = transfer.action {
                    return target.iter().for_each(|row| self.mark_written(row));
                }
                (source.into_iter().flat_map(Rows::iter).collect(), target.iter().collect())
            }
            Operation::Dispatch(_) | Operation::Job(_) => return,
        };
        let (since, occasion) = (self.now(), self.occasion([Stage::Transfer; 2]));
        if let Some(deeds) = self.checker.deeds(&occasion, since) {
            deeds.add(Deed::Take, Scope::Transfer, source.iter().copied());
            deeds.add(Deed::Write, Scope::Transfer, target.iter().copied());
            deeds.carry_nans(source.into_iter().zip(target).map(Into::into));
        }
    }

    /// For what the driver writes without a check.
    pub fn mark_written(&self, region: Region) {
        self.checker.shadows.iter().for_each(|shadows| shadows.mark_written(region));
    }

    /// For the parameters of the command that is about to be named with `noun`.
    pub fn consult(&mut self, noun: &'static str, regions: impl Iterator<Item = Region>) {
        if self.follows_memory() {
            (self.name.noun, self.name.number) =
                (noun, self.counts.get(noun).map_or(1, |it| it.wrapping_add(1)));
            self.read(Deed::Consult, Stage::Other, regions);
        }
    }

    pub fn use_indices(&mut self, draw: &Draw) {
        if let Some(indices) = draw.indices.filter(|_| draw.instance_count > 0) {
            let [first, count] =
                [draw.first, draw.count].map(|it| u64::from(it) * u64::from(indices.index_bytes));
            self.read(
                Deed::Use,
                Stage::Geometry,
                [Region::from(indices.bytes).slice(first, count)].into_iter(),
            );
        }
    }

    pub fn begin_pass(&mut self, target: &RenderTarget) -> Option<WatchedPass> {
        self.name("pass");
        self.checker.shadows.as_ref()?;
        let (since, occasion) = (self.now(), self.occasion([Stage::Painting; 2]));
        let mut written_slots = 0;
        for (slot, attachment) in target.attachments() {
            rows(target, &attachment.surface).for_each(|row| self.mark_written(row));
            written_slots |= u32::from(attachment.clear.is_some()) << slot.index();
        }
        let place = |it: &Option<Attachment>| {
            it.map_or([0; 3], |it| {
                [it.surface.address, it.surface.row_pitch, texel_bytes(&it.surface).into()]
            })
        };
        let colors = target.colors.iter().map(place).collect();
        Some(WatchedPass { occasion, since, target: target.clone(), colors, written_slots })
    }

    /// Its draws must have ended.
    pub fn end_pass(
        &mut self,
        WatchedPass { occasion, since, target, written_slots, .. }: WatchedPass,
    ) {
        self.latest[Scope::Painting as usize] = self.now() + 1;
        let Some(deeds) = self.checker.deeds(&occasion, since) else { return };
        for (slot, Attachment { surface, resolve, .. }) in target.attachments() {
            let is_written = written_slots >> slot.index() & 1 == 1;
            for surface in
                is_written.then_some(surface).into_iter().chain(resolve.as_ref().map(|it| &it.0))
            {
                deeds.add(Deed::Attach, Scope::Painting, rows(&target, surface));
            }
            if let Some((resolved, _)) = resolve {
                deeds.carry_nans(
                    rows(&target, surface).zip(rows(&target, resolved)).map(Into::into),
                );
            }
        }
    }

    fn read(&mut self, deed: Deed, stage: Stage, regions: impl Iterator<Item = Region>) {
        let (since, occasion) = (self.now(), self.occasion([stage; 2]));
        if let Some(deeds) = self.checker.deeds(&occasion, since) {
            regions.for_each(|region| deeds.add(deed, Scope::Geometry, [region].into_iter()));
        }
    }

    fn now(&self) -> u64 {
        self.checker.shadows.as_ref().map_or(0, |shadows| shadows.now())
    }
}

fn texel_bytes(surface: &Surface) -> u32 {
    Format::of(surface.format).map_or(0, |format| format.bytes)
}

/// Those of the render area.
fn rows(target: &RenderTarget, surface: &Surface) -> impl Iterator<Item = Region> + use<> {
    let (&Surface { address, row_pitch, sample_pitch, layer_pitch, samples, .. }, area) =
        (surface, target.area);
    let (bytes, mask) = (texel_bytes(surface), target.view_mask);
    let layers = (0..mask.checked_ilog2().map_or(target.layers, |last| last + 1))
        .filter(move |it| mask == 0 || mask >> it & 1 == 1);
    layers.flat_map(move |layer| {
        let memory = Region::unbounded(address + u64::from(layer) * layer_pitch);
        let grid = Grid { memory, row_pitch, slice_pitch: sample_pitch };
        let first = grid.skip(area.offset.x as u64 * u64::from(bytes), area.offset.y as u64, 0);
        Rows::new(first, [area.extent.width, area.extent.height, samples], bytes).iter()
    })
}
