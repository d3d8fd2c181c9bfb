//! What each call in a pipeline's instrumented code means.

use std::sync::{Arc, Mutex};

use super::Kind;
use super::origin::Origin;
use super::printf::Format;
use super::races::Watch;

/// Set in the first word of a call to the monitor, whose other bits number its [`Site`].
pub const MONITOR_CALL: u32 = 1 << 31;
/// The words before a call's operands: its site, and four that identify the invocation.
pub const HEADER_WORDS: usize = 5;

/// The sites of all the stages of a pipeline.
#[derive(Default)]
pub struct Probes {
    pub(super) sites: Vec<Site>,
    pub(super) workgroup_size: [u32; 3],
    /// From `vkSetDebugUtilsObjectNameEXT`.
    pub(super) pipeline_name: Mutex<Option<String>>,
}

impl Probes {
    /// `None` if the code makes no call, and so needs no monitor.
    pub fn finish(self) -> Option<Arc<Self>> {
        (!self.sites.is_empty()).then(|| Arc::new(self))
    }

    pub fn set_pipeline_name(&self, name: &str) {
        *self.pipeline_name.lock().unwrap() = (!name.is_empty()).then(|| name.into());
    }
}

pub struct Site {
    pub origin: Origin,
    pub stage: CheckedStage,
    pub action: Action,
}

/// It decides what the words that identify an invocation are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckedStage {
    /// `WorkgroupId` and `LocalInvocationIndex`.
    Compute,
    /// `InstanceIndex` and `VertexIndex`.
    Vertex,
    /// `PrimitiveId` and `InvocationId`.
    Control,
    /// `PrimitiveId`.
    Evaluation,
    /// `PrimitiveId` and `InvocationId`.
    Geometry,
    /// The pixel's x and y.
    Fragment,
}

/// Operands are in parentheses.
pub enum Action {
    /// (this many indices, then as many sizes): the fault has happened.
    Report(Fault, usize),
    /// Never called: a fault that is reported when its value is used. It may have an index, which
    /// that value's taint carries, into something of this size.
    Taint(Fault, Option<u32>),
    /// (taint): a tainted value is used. Above its index, a taint numbers a site from `first` on.
    Use { first: u32, index_bits: u32 },
    /// See [`Watch`].
    Watch(Watch),
    /// This loop has been running for a while.
    Poll,
    /// (words from this one on): a part of the arguments.
    Print(Arc<Format>, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// An element that is outside its array.
    Element(Verb),
    /// Bytes that are outside their buffer.
    Bytes(Verb),
    Texel(Verb),
    Level,
    Address(Verb),
    Descriptor,
    Sampler,
    Unwritten,
    Barrier,
    Division,
    Shift,
    /// From a lane that is inactive or does not exist.
    Shuffle,
    /// In a quad that lacks an invocation.
    Derivative,
    Nan,
    Infinity,
}

impl Fault {
    pub fn kind(self) -> Kind {
        match self {
            Self::Element(_) | Self::Bytes(_) | Self::Texel(_) | Self::Level => Kind::Bounds,
            Self::Address(_) => Kind::Address,
            Self::Descriptor | Self::Sampler => Kind::Descriptor,
            Self::Unwritten => Kind::Uninitialized,
            Self::Barrier => Kind::Barrier,
            Self::Division => Kind::Division,
            Self::Shift => Kind::Shift,
            Self::Shuffle => Kind::Shuffle,
            Self::Derivative => Kind::Derivative,
            Self::Nan | Self::Infinity => Kind::Nan,
        }
    }
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    Read,
    Write,
    /// An atomic or a copy.
    Access,
}
