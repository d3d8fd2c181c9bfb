//! A parsed script. Its parts refer to each other by index.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ash::vk;

use super::element::Element;
use super::expect::Expectation;
use crate::source::{Language, SpirvVersion};
use crate::vulkan::Bindings;

#[derive(Default)]
pub struct Script {
    pub path: PathBuf,
    /// Features and properties, by their names in Amber.
    pub features: Vec<Located<String>>,
    pub extensions: Vec<String>,
    pub virtual_files: BTreeMap<String, Located<String>>,
    pub shaders: Vec<Shader>,
    pub buffers: Vec<Buffer>,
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
    pub name: String,
    pub element: Element,
    pub contents: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct Pipeline {
    pub line: usize,
    pub stage: Stage,
    pub bindings: Bindings,
    pub push_constants: Option<usize>,
}

/// A shader attached to a pipeline.
#[derive(Clone, Default)]
pub struct Stage {
    pub shader: usize,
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
    Copy { from: usize, to: usize },
    Expect { buffer: usize, expectation: Expectation },
    Repeat { count: u32, commands: Vec<Located<Command>> },
}
