//! Follows the commands of a queue, and tells each by its labels, its pipeline and its place.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::entries::{Account, Entry, Id, Item, Part, SliceKind, Transfer, shortened};
use super::log::Loss;
use super::scope::Scope;
use super::timer::{Activity, Counter, Timer};

/// Past these on one thread, a command counts only for its pipeline, and a label as its parent.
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
    passes: u32,
    /// The current pass, if its draws are told apart, and how many it has had.
    pass: Option<(Id, u32)>,
}

/// A command that is running.
#[must_use]
pub struct Running {
    scope: Scope,
    wall_time: Counter,
    /// For a pass whose draws are told apart, with the thread's laps and CPU time before it.
    pass: Option<(Item, u64, u64)>,
}

/// What one thread has put in the log. The report merges what several have.
#[derive(Default)]
pub struct Known {
    items: FxHashMap<Item, Listed>,
    /// By their text and then their parent.
    labels: FxHashMap<Box<str>, FxHashMap<Id, Id>>,
    label_count: usize,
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
    pub fn begin_command_buffer(&mut self, queue_label: Id) {
        (self.outer_label, self.passes) = (queue_label, 0);
    }

    pub fn note(&mut self, note: &Note) {
        match *note {
            Note::BeginLabel(ref text) => self.labels.begin(text, self.outer_label),
            Note::EndLabel => self.labels.end(),
            Note::BindCompute(pipeline) => self.compute = pipeline,
            Note::BindGraphics(pipeline) => self.graphics = pipeline,
        }
    }

    #[inline]
    pub fn dispatch(&self, workgroups: [u32; 3]) -> Option<Running> {
        Timer::with(|timer| {
            let item = Item::Dispatch { label: self.label(), pipeline: self.compute, workgroups };
            let listed = timer.item(item, [0; 2], self.compute);
            Running::new(timer, listed, Part::Other, true)
        })
    }

    #[inline]
    pub fn transfer(&self, kind: Transfer) -> Option<Running> {
        Timer::with(|timer| {
            let listed = timer.item(Item::Transfer { label: self.label(), kind }, [0; 2], Id::NONE);
            Running::new(timer, listed, Part::Transfer, false)
        })
    }

    /// `notes` has an element for each of its commands, with the note if it is one.
    pub fn pass<'a>(
        &mut self,
        size: [u32; 2],
        notes: impl Iterator<Item = Option<&'a Note>>,
    ) -> Option<Running> {
        Timer::with(|timer| {
            let (number, contents) = (self.passes, digest(self.graphics, notes));
            let item = Item::Pass { label: self.label(), number, size, contents };
            let listed = timer.item(item, [0; 2], Id::NONE);
            self.passes += 1;
            self.pass = (listed.plain_runs == 0).then_some((listed.id, 0));
            if self.pass.is_none() {
                timer.set_plain_runs(item, listed.plain_runs - 1);
                let repeat = timer.item(Item::Repeat { pass: listed.id }, [0; 2], listed.id);
                return Running::new(timer, repeat, Part::Geometry, false);
            }
            let mut running = Running::new(timer, listed, Part::Geometry, true);
            running.pass = Some((item, timer.laps, timer.cpu_time));
            running
        })
    }

    /// The id of the next draw, if it is to have one.
    #[inline]
    pub fn draw(&mut self, vertices: u32, instances: u32) -> Id {
        let Some((pass, number)) = self.pass else { return Id::NONE };
        self.pass = Some((pass, number.saturating_add(1)));
        let item = Item::Draw { label: self.label(), pipeline: self.graphics, pass, number };
        let count = |timer: &mut Timer| {
            let listed = timer.item(item, [vertices, instances], self.graphics);
            listed.runs.add(1);
            listed.id
        };
        Timer::with(count).unwrap_or_default()
    }

    fn label(&self) -> Id {
        self.labels.innermost(self.outer_label)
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

impl Running {
    fn new(timer: &mut Timer, listed: Listed, part: Part, is_detailed: bool) -> Self {
        listed.runs.add(1);
        let account = Account { item: listed.id, ..Account::of(part) };
        let command = timer.recorder.serial.fetch_add(1, Relaxed) + 1;
        let activity = Activity { account, command, is_detailed };
        let scope = Scope::new(timer, activity, Some(SliceKind::Command));
        Self { scope, wall_time: listed.wall_time, pass: None }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        Timer::with(|timer| {
            let (_, wall_time) = self.scope.close(timer);
            self.wall_time.add(wall_time);
            if let Some((item, laps_before, time_before)) = self.pass {
                let time = timer.cpu_time.saturating_sub(time_before).max(1);
                let density = (timer.laps - laps_before) * LAP_SPACING / time;
                timer.set_plain_runs(item, density.min(MAX_PLAIN_RUNS) as u8);
            }
        });
    }
}

impl Timer {
    /// One that there is no room for goes by the id `otherwise`.
    fn item(&mut self, item: Item, size: [u32; 2], otherwise: Id) -> Listed {
        if let Some(&listed) = self.known.items.get(&item) {
            return listed;
        }
        let id = (self.known.items.len() < MAX_ITEMS).then(Id::new);
        let counters = id.and_then(|id| self.append(&Entry::Item { id, item, size }));
        let Some((id, [runs, wall_time])) = id.zip(counters) else {
            self.recorder.log.note(Loss::Details);
            let nowhere = Counter::nowhere();
            return Listed { id: otherwise, runs: nowhere, wall_time: nowhere, plain_runs: 0 };
        };
        *self.known.items.entry(item).or_insert(Listed { id, runs, wall_time, plain_runs: 0 })
    }

    fn set_plain_runs(&mut self, pass: Item, count: u8) {
        if let Some(listed) = self.known.items.get_mut(&pass) {
            listed.plain_runs = count;
        }
    }

    fn label(&mut self, parent: Id, text: &str) -> Id {
        if let Some(&id) = self.known.labels.get(text).and_then(|it| it.get(&parent)) {
            return id;
        }
        if self.known.label_count == MAX_LABELS {
            self.recorder.log.note(Loss::Details);
            return parent;
        }
        let id = Id::new();
        self.append::<0>(&Entry::Label { id, parent, text: text.into() });
        self.known.labels.entry(text.into()).or_default().insert(parent, id);
        self.known.label_count += 1;
        id
    }
}
