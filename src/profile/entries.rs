//! What a recording holds. Times are in nanoseconds.

use std::borrow::Cow;
use std::ops::{AddAssign, Range};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

/// Names and labels are cut to this many bytes.
const MAX_NAME_BYTES: usize = 256;

/// What the driver does with its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Checking, translating and linking shaders, and finding them in caches.
    Creation,
    /// Compiling with LLVM.
    Llvm,
    /// Making quick code.
    QuickCompile,
    /// Running shaders in the interpreter.
    Interpreted,
    /// Running quick code.
    Quick,
    /// Running LLVM's code.
    Optimized,
    /// Preparing draws, and assembling, clipping and binning primitives.
    Geometry,
    /// Finding the fragments of primitives, and loading, clearing and storing tiles.
    Painting,
    /// Building acceleration structures, walking them, and sorting rays by shader.
    Rays,
    /// Copies, fills, blits and resolves.
    Transfer,
    /// Showing images in windows.
    Present,
    /// Giving huge pages to memory that the program has filled, in the background.
    Pages,
    /// What the driver's threads do between tasks, which is mostly to spin.
    Idle,
    /// Counting the lines of shaders for the profile itself.
    Profile,
    /// All other calls, recording commands among them.
    Other,
}

impl Part {
    pub(super) const ALL: [Self; 15] = [
        Self::Creation,
        Self::Llvm,
        Self::QuickCompile,
        Self::Interpreted,
        Self::Quick,
        Self::Optimized,
        Self::Geometry,
        Self::Painting,
        Self::Rays,
        Self::Transfer,
        Self::Present,
        Self::Pages,
        Self::Idle,
        Self::Profile,
        Self::Other,
    ];

    /// What to call it in a sentence or a table.
    pub fn description(self) -> &'static str {
        match self {
            Self::Creation => "creating pipelines",
            Self::Llvm => "compiling with LLVM",
            Self::QuickCompile => "making quick code",
            Self::Interpreted => "interpreting",
            Self::Quick => "quick code",
            Self::Optimized => "optimised code",
            Self::Rays => "rays and their structures",
            Self::Geometry => "geometry",
            Self::Painting => "painting",
            Self::Transfer => "transfers",
            Self::Present => "presenting",
            Self::Pages => "making huge pages",
            Self::Idle => "looking for work",
            Self::Profile => "counting lines",
            Self::Other => "the rest",
        }
    }

    /// Whether it is the running of a shader, in any tier.
    pub fn runs_shader(self) -> bool {
        matches!(self, Self::Interpreted | Self::Quick | Self::Optimized)
    }
}

/// Stands for a pipeline, a kernel, a label or an [`Item`] within one process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Id(pub(super) u32);

impl Id {
    pub const NONE: Self = Self(0);

    pub(super) fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Account {
    pub part: Part,
    /// An [`Item`] or a pipeline.
    pub item: Id,
    pub kernel: Id,
}

impl Account {
    pub fn of(part: Part) -> Self {
        Self { part, item: Id::NONE, kernel: Id::NONE }
    }
}

/// Commands that count as the same one, each time that they run.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Item {
    Trace {
        label: Id,
        pipeline: Id,
        size: [u32; 3],
    },
    Dispatch {
        label: Id,
        pipeline: Id,
        workgroups: [u32; 3],
    },
    /// It is numbered within its command buffer. `contents` is a rough digest of its draws.
    Pass {
        label: Id,
        number: u32,
        size: [u32; 2],
        contents: u64,
    },
    /// The runs of a pass in which its draws were not told apart.
    Repeat {
        pass: Id,
    },
    Draw {
        label: Id,
        pipeline: Id,
        pass: Id,
        number: u32,
    },
    Transfer {
        label: Id,
        kind: Transfer,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Transfer {
    Copy,
    Fill,
    Update,
    Image,
    Build,
    StructureCopy,
}

/// A record of the log. Some have counters, which go on changing.
#[derive(Serialize, Deserialize)]
pub enum Entry<'a> {
    /// Its counter is the time for which threads have waited for LLVM.
    Thread {
        id: i32,
        name: Cow<'a, str>,
    },
    Process {
        id: u32,
        name: Cow<'a, str>,
    },
    /// Of a pipeline or a kernel. The latest holds.
    Name {
        id: Id,
        time: u64,
        text: Cow<'a, str>,
    },
    Label {
        id: Id,
        parent: Id,
        text: Cow<'a, str>,
    },
    /// Its counters are its runs and their wall time. A draw has the vertices and instances of its first.
    Item {
        id: Id,
        item: Item,
        size: [u32; 2],
    },
    /// Its counter is CPU time.
    Account(Account),
    Slice(Slice),
    /// Its batches are slices. Loops count as commands do.
    Loop {
        id: u64,
        thread: i32,
        time: u64,
        /// How many had begun.
        submission: u64,
        /// The loops that it has waited for.
        after: Cow<'a, [u64]>,
    },
    /// The SPIR-V that the positions of a kernel are in.
    Module {
        kernel: Id,
        spirv: Cow<'a, [u8]>,
    },
    Sample {
        kernel: Id,
        sample: Sample,
    },
    /// The positions of the accesses that optimised code makes lane by lane.
    SlowAccesses {
        kernel: Id,
        gathers: Vec<u32>,
        scatters: Vec<u32>,
    },
}

/// A stretch of one thread's time, or of all that work for a command.
#[derive(Clone, Serialize, Deserialize)]
pub struct Slice {
    pub thread: i32,
    pub time: Range<u64>,
    pub account: Account,
    /// The run of a command that it is, or is part of. They count from 1 as they begin.
    pub command: u64,
    pub kind: SliceKind,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum SliceKind {
    Command,
    /// Some items of a loop.
    Task {
        of_loop: u64,
        items: Range<u64>,
        cpu_time: u64,
    },
    Work,
}

/// What one workgroup did.
#[derive(Serialize, Deserialize)]
pub struct Sample {
    pub lines: Vec<LineCount>,
    /// Whether it was followed to its end.
    pub is_whole: bool,
}

/// The work of the instructions at one position in the SPIR-V.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct LineCount {
    /// 0 for the driver's own code around a shader.
    pub position: u32,
    /// In rough instructions.
    pub cost: f32,
    /// The same, were the idle lanes to cost nothing.
    pub busy_cost: f32,
    /// How many of the instructions were loads and stores of vectors.
    pub accesses: f32,
    /// How many of those loads, and of those stores, were seen to go to many places.
    pub gathers: f32,
    pub scatters: f32,
}

impl AddAssign for LineCount {
    fn add_assign(&mut self, other: Self) {
        self.cost += other.cost;
        self.busy_cost += other.busy_cost;
        self.accesses += other.accesses;
        self.gathers += other.gathers;
        self.scatters += other.scatters;
    }
}

/// What is kept of a name that the program gives.
pub fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_NAME_BYTES)]
}
