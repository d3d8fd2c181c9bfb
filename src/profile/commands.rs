//! Follows the commands of a queue, and tells each by its labels, its pipeline and its place.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::entries::{Account, Entry, Id, Item, Part, Transfer, shortened};
use super::errand::Errand;
use super::log::Loss;
use super::timer::{Activity, Counter, Timer};

/// Past these, a command of a queue counts only for its pipeline, and a label of a thread as its parent.
const MAX_ITEMS: usize = 1 << 16;
const MAX_LABELS: usize = 1 << 13;
const MAX_LABEL_DEPTH: usize = 16;
/// Telling tiny draws apart is not cheap. So a pass has enough runs without, for its laps to be
/// this many nanoseconds apart on average.
const LAP_SPACING: u64 = 5000;
const MAX_PLAIN_RUNS: u64 = 63;

/// What a command buffer holds only for the profile.
pub enum Note {
    BeginLabel(Box<str>),
    EndLabel,
    BindCompute(Id),
    BindGraphics(Id),
    BindRays(Id),
}

/// The labels that have begun and not ended.
#[derive(Default)]
pub struct Labels {
    open: Vec<Id>,
    /// How many more are too deep.
    ignored: usize,
}

/// One queue's state.
#[derive(Default)]
pub struct Tracker {
    /// The queue's own label, as it was when the commands were submitted.
    outer_label: Id,
    labels: Labels,
    compute: Id,
    graphics: Id,
    rays: Id,
    passes: u32,
    /// The current pass, if its draws are told apart, and how many it has had.
    pass: Option<(Id, u32)>,
    /// What it has put in the log. The report merges what several have.
    items: FxHashMap<Item, Listed>,
}

/// A pass that is running.
pub struct Pass {
    pub errand: Arc<Errand>,
    /// If its draws are told apart.
    detailed: Option<Item>,
}

/// The labels that one thread has put in the log.
#[derive(Default)]
pub struct KnownLabels {
    /// By their text and then their parent.
    ids: FxHashMap<Box<str>, FxHashMap<Id, Id>>,
    count: usize,
}

#[derive(Clone, Copy)]
struct Listed {
    id: Id,
    runs: Counter,
    wall_time: Counter,
    /// How many more times a pass runs before its draws are told apart again.
    plain_runs: u8,
}

impl Note {
    pub fn begin_label(text: &str) -> Self {
        Self::BeginLabel(shortened(text).into())
    }
}

impl Labels {
    /// `outer` is its parent if no other is open.
    pub fn begin(&mut self, text: &str, outer: Id) {
        let parent = self.innermost(outer);
        match self.open.len() {
            MAX_LABEL_DEPTH.. => self.ignored += 1,
            _ => self.open.extend(Timer::with(|timer| timer.label(parent, shortened(text)))),
        }
    }

    pub fn end(&mut self) {
        match self.ignored {
            0 => _ = self.open.pop(),
            _ => self.ignored -= 1,
        }
    }

    pub fn innermost(&self, otherwise: Id) -> Id {
        self.open.last().copied().unwrap_or(otherwise)
    }
}

impl Tracker {
    #[inline]
    pub fn begin_submission(&self) {
        Timer::with(Timer::begin_submission);
    }

    pub fn begin_command_buffer(&mut self, queue_label: Id) {
        (self.outer_label, self.passes) = (queue_label, 0);
    }

    pub fn note(&mut self, note: &Note) {
        match *note {
            Note::BeginLabel(ref text) => self.labels.begin(text, self.outer_label),
            Note::EndLabel => self.labels.end(),
            Note::BindCompute(pipeline) => self.compute = pipeline,
            Note::BindGraphics(pipeline) => self.graphics = pipeline,
            Note::BindRays(pipeline) => self.rays = pipeline,
        }
    }

    #[inline]
    pub fn dispatch(&mut self, workgroups: [u32; 3]) -> Errand {
        let begin = |timer: &mut Timer| {
            let item = Item::Dispatch { label: self.label(), pipeline: self.compute, workgroups };
            self.item(timer, item, [0; 2], self.compute).begin(timer, Part::Other, true)
        };
        Timer::with(begin).unwrap_or_default()
    }

    pub fn trace(&mut self, size: [u32; 3]) -> Errand {
        let begin = |timer: &mut Timer| {
            let item = Item::Trace { label: self.label(), pipeline: self.rays, size };
            self.item(timer, item, [0; 2], self.rays).begin(timer, Part::Rays, true)
        };
        Timer::with(begin).unwrap_or_default()
    }

    #[inline]
    pub fn transfer(&mut self, kind: Transfer) -> Errand {
        let begin = |timer: &mut Timer| {
            let item = Item::Transfer { label: self.label(), kind };
            let part = if kind == Transfer::Build { Part::Rays } else { Part::Transfer };
            self.item(timer, item, [0; 2], Id::NONE).begin(timer, part, false)
        };
        Timer::with(begin).unwrap_or_default()
    }

    /// `notes` has an element for each of its commands, with the note if it is one.
    pub fn pass<'a>(
        &mut self,
        size: [u32; 2],
        notes: impl Iterator<Item = Option<&'a Note>>,
    ) -> Pass {
        let begin = |timer: &mut Timer| {
            let (number, contents) = (self.passes, digest(self.graphics, notes));
            let item = Item::Pass { label: self.label(), number, size, contents };
            let listed = self.item(timer, item, [0; 2], Id::NONE);
            self.passes += 1;
            self.pass = (listed.plain_runs == 0).then_some((listed.id, 0));
            if self.pass.is_some() {
                return (listed.begin(timer, Part::Geometry, true), Some(item));
            }
            self.set_plain_runs(item, listed.plain_runs - 1);
            let repeat = self.item(timer, Item::Repeat { pass: listed.id }, [0; 2], listed.id);
            (repeat.begin(timer, Part::Geometry, false), None)
        };
        let (errand, detailed) = Timer::with(begin).unwrap_or_default();
        Pass { errand: Arc::new(errand), detailed }
    }

    /// When all its work has ended.
    pub fn end_pass(&mut self, Pass { errand, detailed }: Pass) {
        errand.end();
        if let Some(item) = detailed {
            let [laps, time] = errand.effort();
            self.set_plain_runs(item, (laps * LAP_SPACING / time.max(1)).min(MAX_PLAIN_RUNS) as u8);
        }
    }

    /// The id of the next draw, if it is to have one.
    #[inline]
    pub fn draw(&mut self, vertices: u32, instances: u32) -> Id {
        let Some((pass, number)) = self.pass else { return Id::NONE };
        self.pass = Some((pass, number.saturating_add(1)));
        let item = Item::Draw { label: self.label(), pipeline: self.graphics, pass, number };
        let count = |timer: &mut Timer| {
            let listed = self.item(timer, item, [vertices, instances], self.graphics);
            listed.runs.add(1);
            listed.id
        };
        Timer::with(count).unwrap_or_default()
    }

    fn label(&self) -> Id {
        self.labels.innermost(self.outer_label)
    }

    /// One that there is no room for goes by the id `otherwise`.
    fn item(&mut self, timer: &mut Timer, item: Item, size: [u32; 2], otherwise: Id) -> Listed {
        if let Some(&listed) = self.items.get(&item) {
            return listed;
        }
        let id = (self.items.len() < MAX_ITEMS).then(Id::new);
        let counters = id.and_then(|id| timer.append(&Entry::Item { id, item, size }));
        let Some((id, [runs, wall_time])) = id.zip(counters) else {
            timer.recorder.log.note(Loss::Details);
            let nowhere = Counter::nowhere();
            return Listed { id: otherwise, runs: nowhere, wall_time: nowhere, plain_runs: 0 };
        };
        *self.items.entry(item).or_insert(Listed { id, runs, wall_time, plain_runs: 0 })
    }

    fn set_plain_runs(&mut self, pass: Item, count: u8) {
        if let Some(listed) = self.items.get_mut(&pass) {
            listed.plain_runs = count;
        }
    }
}

/// Tells a pass from others in its place, but is the same when only a few draws come and go.
fn digest<'a>(bound: Id, notes: impl Iterator<Item = Option<&'a Note>>) -> u64 {
    let (mut pipelines, mut commands) = (0u64, 1u64);
    let bit = |Id(id)| 1 << (id % 53);
    for note in notes {
        commands += 1;
        if let Some(&Note::BindGraphics(pipeline)) = note {
            pipelines |= bit(pipeline);
        }
    }
    (if pipelines == 0 { bit(bound) } else { pipelines }) << 8 | u64::from(commands.ilog2())
}

impl Listed {
    fn begin(self, timer: &Timer, part: Part, is_detailed: bool) -> Errand {
        self.runs.add(1);
        let account = Account { item: self.id, ..Account::of(part) };
        let command = timer.recorder.serial.fetch_add(1, Relaxed) + 1;
        Errand::new(Activity { account, command, is_detailed }, self.wall_time)
    }
}

impl Timer {
    fn label(&mut self, parent: Id, text: &str) -> Id {
        if let Some(&id) = self.labels.ids.get(text).and_then(|it| it.get(&parent)) {
            return id;
        }
        if self.labels.count == MAX_LABELS {
            self.recorder.log.note(Loss::Details);
            return parent;
        }
        let id = Id::new();
        self.append::<0>(&Entry::Label { id, parent, text: text.into() });
        self.labels.ids.entry(text.into()).or_default().insert(parent, id);
        self.labels.count += 1;
        id
    }
}
