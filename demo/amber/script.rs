//! A parsed script. Its parts refer to each other by index.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ash::vk;

use super::element::Element;
use super::expect::Expectation;
use super::probe::Probe;
use crate::format::Format;
use crate::source::{Language, SpirvVersion};
use crate::vulkan::{
    Attachments, Attribute, Bindings, Draw, GraphicsState, ImageInfo, Instance, RayState, Tables,
};

#[derive(Default)]
pub struct Script {
    pub path: PathBuf,
    /// Features and properties, by their names in Amber.
    pub features: Vec<Located<String>>,
    pub extensions: Vec<String>,
    pub virtual_files: BTreeMap<String, Located<String>>,
    pub shaders: Vec<Shader>,
    pub buffers: Vec<Buffer>,
    /// The device addresses that some of them must have.
    pub addresses: BTreeMap<usize, u64>,
    /// The top levels. On the device they follow the buffers.
    pub scenes: Vec<Located<Vec<Instance>>>,
    pub pipelines: Vec<Pipeline>,
    pub commands: Vec<Located<Command>>,
}

#[derive(Clone)]
pub struct Located<T> {
    pub line: usize,
    pub item: T,
}

pub struct Shader {
    pub line: usize,
    /// `None` if the module has several stages.
    pub stage: Option<vk::ShaderStageFlags>,
    pub version: Option<SpirvVersion>,
    pub code: Code,
}

pub enum Code {
    Spirv(Vec<u8>),
    /// `text.line` counts in the file at `path`.
    Text {
        language: Language,
        path: PathBuf,
        text: Located<String>,
    },
}

pub struct Buffer {
    pub line: usize,
    pub name: String,
    pub element: Element,
    pub contents: Vec<u8>,
    /// `None` for structs, matrices and the like.
    pub format: Option<Format>,
    /// Present once it has a width. There is an image only if it also has a usage.
    pub image: Option<ImageInfo>,
}

#[derive(Clone, Default)]
pub struct Pipeline {
    pub line: usize,
    pub stages: Vec<Stage>,
    pub bindings: Bindings,
    pub push_constants: Option<usize>,
    /// A compute pipeline has neither.
    pub graphics: Option<Graphics>,
    pub rays: Option<Rays>,
}

#[derive(Clone)]
pub struct Rays {
    pub state: RayState,
    /// Those of its groups, and then of its libraries'.
    pub names: Vec<String>,
    pub libraries: Vec<usize>,
    /// The names of the groups in each.
    pub tables: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Default)]
pub struct Graphics {
    pub state: GraphicsState,
    pub attachments: Attachments,
    pub attributes: Vec<Attribute>,
    pub indices: Option<(usize, vk::IndexType)>,
}

/// A shader attached to a pipeline.
#[derive(Clone, Default)]
pub struct Stage {
    pub shader: usize,
    pub stage: vk::ShaderStageFlags,
    pub entry_point: String,
    pub specialization: BTreeMap<u32, Vec<u8>>,
    /// Options for `spirv-opt`.
    pub optimizations: Vec<String>,
    pub flags: vk::PipelineShaderStageCreateFlags,
    pub subgroup_size: Option<SubgroupSize>,
}

#[derive(Clone, Copy)]
pub enum SubgroupSize {
    Min,
    Max,
    Exactly(u32),
}

pub enum Command {
    Dispatch { pipeline: usize, groups: [u32; 3] },
    Trace { pipeline: usize, tables: Tables, size: [u32; 3] },
    Draw { pipeline: usize, draw: Draw },
    ClearColor { pipeline: usize, color: [f32; 4] },
    ClearDepth { pipeline: usize, depth: f32 },
    ClearStencil { pipeline: usize, stencil: u8 },
    Clear { pipeline: usize },
    Copy { from: usize, to: usize },
    Expect { buffer: usize, expectation: Expectation },
    Probe { buffer: usize, probe: Probe },
    Repeat { count: u32, commands: Vec<Located<Command>> },
}
