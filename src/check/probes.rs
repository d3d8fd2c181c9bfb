//! What each call in a pipeline's instrumented code means.

use std::sync::{Arc, Mutex};

use rspirv::spirv::ExecutionModel;
use serde::{Deserialize, Serialize};

use super::origin::Origin;
use super::printf::Format;
use super::races::Watch;
use super::shadow::stamp::Scope;
use super::{Kind, ShaderId};
use crate::ir::marks::RayFault;

/// The words before a call's operands: its site, and four that identify the invocation.
pub const HEADER_WORDS: usize = 5;

/// The sites of all the stages of a pipeline.
#[derive(Default, Serialize, Deserialize)]
pub struct Probes {
    pub(super) sites: Vec<Site>,
    pub(super) workgroup_size: [u32; 3],
    #[serde(skip)]
    pub(super) names: Mutex<Names>,
}

#[derive(Default)]
pub struct Names {
    /// The one that `vkSetDebugUtilsObjectNameEXT` gave.
    pub pipeline: Option<String>,
    pub shaders: Vec<(CheckedStage, Arc<ShaderId>)>,
}

/// The sites of one kernel.
#[derive(Clone)]
pub struct Sites(Arc<[Site]>);

impl Probes {
    /// `None` if the code makes no call, and so needs no monitor.
    pub fn finish(self) -> Option<Arc<Self>> {
        (!self.sites.is_empty()).then(|| Arc::new(self))
    }

    /// The same sites, for another pipeline.
    pub fn unnamed(&self) -> Arc<Self> {
        Arc::new(Self { sites: self.sites.clone(), names: Mutex::default(), ..*self })
    }

    /// Whether it only keeps a time limit, and so neither reports nor prints.
    pub fn is_silent(&self) -> bool {
        self.sites.iter().all(|site| matches!(site.action, Action::Poll))
    }

    pub fn site_count(&self) -> usize {
        self.sites.len()
    }

    pub fn sites_from(&self, first: usize) -> Sites {
        Sites(self.sites[first..].into())
    }

    pub fn add_sites(&mut self, sites: &Sites) {
        self.sites.extend_from_slice(&sites.0);
    }

    pub fn set_pipeline_name(&self, name: &str) {
        self.names.lock().unwrap().pipeline = (!name.is_empty()).then(|| name.into());
    }

    pub fn add_shader(&self, model: ExecutionModel, shader: &Arc<ShaderId>) {
        self.names.lock().unwrap().shaders.push((CheckedStage::of(model), shader.clone()));
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    pub origin: Origin,
    pub stage: CheckedStage,
    pub action: Action,
}

/// The stage of a site. It decides which built-ins identify an invocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The pixel's x and y, and `PrimitiveId`.
    Fragment,
    /// `LaunchIdKHR`, for any stage of a ray pipeline.
    Ray,
    /// These two are as for compute.
    Task,
    Mesh,
}

impl CheckedStage {
    pub fn of(model: ExecutionModel) -> Self {
        match model {
            ExecutionModel::Vertex => Self::Vertex,
            ExecutionModel::TessellationControl => Self::Control,
            ExecutionModel::TessellationEvaluation => Self::Evaluation,
            ExecutionModel::Geometry => Self::Geometry,
            ExecutionModel::Fragment => Self::Fragment,
            ExecutionModel::GLCompute => Self::Compute,
            ExecutionModel::TaskEXT => Self::Task,
            ExecutionModel::MeshEXT => Self::Mesh,
            _ => Self::Ray,
        }
    }

    pub fn has_workgroups(self) -> bool {
        matches!(self, Self::Compute | Self::Task | Self::Mesh)
    }

    pub fn scope(self) -> Scope {
        match self {
            Self::Compute | Self::Ray => Scope::Compute,
            Self::Fragment => Scope::Painting,
            _ => Scope::Geometry,
        }
    }
}

/// What a call from a site asks of the monitor.
#[derive(Clone, Serialize, Deserialize)]
pub enum Action {
    /// The fault has happened. The operands are this many indices, and then as many sizes.
    Report(Fault, usize),
    /// The site is never called: it names a fault that is reported when its value is used. If there
    /// is a size, the taint of the value carries an index into something of that size.
    Taint(Fault, Option<u32>),
    /// A tainted value is used, and the operand is its taint. The low `index_bits` of a taint are
    /// an index, and the rest number the site where it arose, with 1 for the site `first`.
    Use { first: u32, index_bits: u32 },
    /// See [`Watch`].
    Watch(Watch),
    /// The shadow of some device memory gives reason for doubt. It says whether the access is a flag.
    /// The operands are the two halves of the base, the offset, the size of the memory, the bytes
    /// of the access, its index, and the length of its array.
    Touch(Verb, bool),
    /// The site is never called: its event names what made a value.
    NanOrigin(NanResult),
    /// A NaN leaves the shader. The operands are as for `Touch`, and then its origin.
    NanSink(Sink),
    /// This loop has been running for a while.
    Poll,
    /// The operands are words of a print's arguments, from the word with this number on.
    Print(Arc<Format>, usize),
}

impl Action {
    pub fn verb(&self) -> Option<Verb> {
        match *self {
            Self::Watch(Watch { verb, .. }) | Self::Touch(verb, _) => Some(verb),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum NanResult {
    Infinity,
    Nan,
    /// No shader has computed the operand that was to blame.
    NanOfGiven,
}

impl NanResult {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Infinity => "an infinity",
            Self::Nan => "a NaN",
            Self::NanOfGiven => "a NaN, since the program gave an operand that is not finite",
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Sink {
    Memory,
    Attachment(u8),
    NextStage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    /// A shuffle from a lane that is inactive or does not exist.
    Shuffle,
    /// A derivative in a quad that lacks an invocation.
    Derivative,
    Ray(RayFault),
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
            Self::Ray(_) => Kind::Ray,
        }
    }
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Verb {
    Read,
    Write,
    /// An atomic or a copy.
    Access,
}
