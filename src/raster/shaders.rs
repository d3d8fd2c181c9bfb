//! The shaders of a graphics pipeline, by stage.

use std::ops::{Index, IndexMut};

use ash::vk::ShaderStageFlags;
use rspirv::spirv::ExecutionModel;

use crate::abi::Layout;
use crate::spirv_parse::{EntryPoint, Error, Module, Specialization};
use crate::translate::spirv::check_declarations;

/// In the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShaderStage {
    Task,
    Mesh,
    Vertex,
    /// Of tessellation, as is the next.
    Control,
    Evaluation,
    Geometry,
    Fragment,
}

impl ShaderStage {
    pub fn all_flags() -> ShaderStageFlags {
        ShaderStageFlags::ALL_GRAPHICS | ShaderStageFlags::TASK_EXT | ShaderStageFlags::MESH_EXT
    }

    pub const ALL: [Self; 7] = [
        Self::Task,
        Self::Mesh,
        Self::Vertex,
        Self::Control,
        Self::Evaluation,
        Self::Geometry,
        Self::Fragment,
    ];

    pub fn of(flag: ShaderStageFlags) -> Option<Self> {
        Self::ALL.into_iter().find(|&stage| stage.flag() == flag)
    }

    pub fn flag(self) -> ShaderStageFlags {
        match self {
            Self::Task => ShaderStageFlags::TASK_EXT,
            Self::Mesh => ShaderStageFlags::MESH_EXT,
            Self::Vertex => ShaderStageFlags::VERTEX,
            Self::Control => ShaderStageFlags::TESSELLATION_CONTROL,
            Self::Evaluation => ShaderStageFlags::TESSELLATION_EVALUATION,
            Self::Geometry => ShaderStageFlags::GEOMETRY,
            Self::Fragment => ShaderStageFlags::FRAGMENT,
        }
    }

    pub fn model(self) -> ExecutionModel {
        match self {
            Self::Task => ExecutionModel::TaskEXT,
            Self::Mesh => ExecutionModel::MeshEXT,
            Self::Vertex => ExecutionModel::Vertex,
            Self::Control => ExecutionModel::TessellationControl,
            Self::Evaluation => ExecutionModel::TessellationEvaluation,
            Self::Geometry => ExecutionModel::Geometry,
            Self::Fragment => ExecutionModel::Fragment,
        }
    }
}

#[derive(Clone, Copy, Hash)]
pub struct Shader<'a> {
    pub spirv: &'a [u8],
    pub entry_point: &'a str,
    pub specialization: &'a Specialization,
    /// What it sees, if it can observe its subgroup.
    pub subgroup_size: u32,
    /// It takes the place of its pipeline's.
    pub own_layout: Option<&'a Layout>,
}

impl Shader<'_> {
    pub fn parse(self, stage: ShaderStage) -> Result<(Module, EntryPoint), Error> {
        let module = Module::parse(self.spirv, self.specialization)?;
        let entry = module.entry_point(self.entry_point, stage.model())?.clone();
        Ok((module, entry))
    }

    /// Finds the faults that show without translating it.
    pub fn check(self, stage: ShaderStage) -> Result<(), Error> {
        check_declarations(&self.parse(stage)?.0)
    }
}

/// Something for each stage that a pipeline has.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ByStage<T>([Option<T>; ShaderStage::ALL.len()]);

impl<T> ByStage<T> {
    pub fn makes_vertices(&self) -> bool {
        self[ShaderStage::Vertex].is_some() || self[ShaderStage::Mesh].is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (ShaderStage, &T)> {
        ShaderStage::ALL.into_iter().filter_map(|stage| Some((stage, self[stage].as_ref()?)))
    }

    pub fn map<'a, U>(&'a self, convert: impl Fn(&'a T) -> U) -> ByStage<U> {
        ByStage(self.0.each_ref().map(|item| item.as_ref().map(&convert)))
    }
}

impl<T> Default for ByStage<T> {
    fn default() -> Self {
        Self(Default::default())
    }
}

impl<T> Index<ShaderStage> for ByStage<T> {
    type Output = Option<T>;

    fn index(&self, stage: ShaderStage) -> &Option<T> {
        &self.0[stage as usize]
    }
}

impl<T> IndexMut<ShaderStage> for ByStage<T> {
    fn index_mut(&mut self, stage: ShaderStage) -> &mut Option<T> {
        &mut self.0[stage as usize]
    }
}
