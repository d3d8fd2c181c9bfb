//! The kernels of a pipeline that come before rasterisation.

use ash::vk;
use serde::{Deserialize, Serialize};

use super::code::outputs::{Consumer, VertexLayout};
use super::code::{StageSource, geometry, mesh, tessellation, vertex};
use super::kernels::{KernelMaker, Kernels};
use super::modes::{GeometryModes, MeshModes, TessellationModes};
use super::{Attribute, ByStage, FixedState, ShaderStage};
use crate::exec::CompileError;
use crate::exec::compile::cache::Key;
use crate::spirv_parse::{Error, invalid};

/// What the code between the kernels must know.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Plan {
    pub vertex: VertexLayout,
    pub tessellation: Option<TessellationPlan>,
    pub geometry: Option<GeometryPlan>,
    /// It takes the place of the other three.
    pub mesh: Option<MeshPlan>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct MeshPlan {
    pub modes: MeshModes,
    /// The most that a workgroup adds to a batch, with the copies that primitives have of their own.
    pub vertices: u32,
    pub payload_bytes: u32,
    pub layout: VertexLayout,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TessellationPlan {
    pub modes: TessellationModes,
    /// The size of a patch after the control shader.
    pub patch_rows: usize,
    pub layout: VertexLayout,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct GeometryPlan {
    pub modes: GeometryModes,
    pub layout: VertexLayout,
}

/// The shaders that come before rasterisation.
pub enum Shaders<'a> {
    Vertices(Box<VertexShaders<'a>>),
    Meshes { task: Option<StageSource<'a>>, mesh: StageSource<'a>, modes: MeshModes },
}

pub struct VertexShaders<'a> {
    vertex: StageSource<'a>,
    tessellation: Option<([StageSource<'a>; 2], TessellationModes)>,
    geometry: Option<(StageSource<'a>, GeometryModes)>,
}

impl<'a> Shaders<'a> {
    /// There must be a vertex or a mesh shader.
    pub fn new(sources: ByStage<StageSource<'a>>) -> Result<Self, Error> {
        Ok(match sources[ShaderStage::Mesh] {
            Some(mesh) => Self::Meshes {
                task: sources[ShaderStage::Task],
                mesh,
                modes: MeshModes::read(&mesh)?,
            },
            None => Self::Vertices(Box::new(VertexShaders::new(sources)?)),
        })
    }

    /// What reaches the rasteriser, if the shaders decide that.
    pub fn output(&self) -> Option<vk::PrimitiveTopology> {
        match self {
            Self::Vertices(shaders) => shaders.output(),
            Self::Meshes { modes, .. } => Some(modes.output()),
        }
    }

    pub fn link(
        &self,
        fixed: &FixedState,
        rasterizer: Consumer,
        maker: &mut KernelMaker,
    ) -> Result<(Kernels, Plan), CompileError> {
        let (task, source, modes) = match *self {
            Self::Vertices(ref shaders) => {
                return shaders.link(&fixed.attributes, rasterizer, maker);
            }
            Self::Meshes { task, mesh, modes } => (task, mesh, modes),
        };
        let (function, mut plan) =
            mesh::build(source, modes, fixed.is_last_vertex_provoking, rasterizer);
        let mut kernels =
            Kernels { mesh: Some(maker.make(function, Some(source))?), ..Kernels::default() };
        if let Some(task) = task {
            kernels.task = Some(maker.make(mesh::build_task(task), Some(task))?);
            plan.payload_bytes = plan.payload_bytes.max(task.code.mesh.payload_bytes());
        }
        Ok((kernels, Plan { mesh: Some(plan), ..Plan::default() }))
    }
}

impl<'a> VertexShaders<'a> {
    fn new(sources: ByStage<StageSource<'a>>) -> Result<Self, Error> {
        let vertex = sources[ShaderStage::Vertex].expect("every pipeline has one");
        let tessellation = match [ShaderStage::Control, ShaderStage::Evaluation]
            .map(|it| sources[it])
        {
            [Some(control), Some(evaluation)] => Some([control, evaluation]),
            [None, None] => None,
            _ => return Err(Error::of_module(invalid!("one tessellation shader lacks the other"))),
        };
        let geometry = sources[ShaderStage::Geometry];
        let tessellation = tessellation.map(|both| Ok((both, TessellationModes::read(&both)?)));
        let geometry = geometry.map(|shader| Ok((shader, GeometryModes::read(&shader)?)));
        Ok(Self {
            vertex,
            tessellation: tessellation.transpose()?,
            geometry: geometry.transpose()?,
        })
    }

    fn output(&self) -> Option<vk::PrimitiveTopology> {
        let of_geometry = self.geometry.map(|(_, modes)| modes.output());
        of_geometry.or(self.tessellation.map(|(_, modes)| modes.output()))
    }

    /// The last stage comes first, since each says what it reads of the one before.
    fn link(
        &self,
        attributes: &[Attribute],
        rasterizer: Consumer,
        maker: &mut KernelMaker,
    ) -> Result<(Kernels, Plan), CompileError> {
        let (mut kernels, mut wanted) = (Kernels::default(), None);
        let (mut geometry, mut tessellation) = (None, None);
        if let Some((source, modes)) = self.geometry {
            let (function, record, layout) = geometry::build(source, modes, rasterizer);
            kernels.geometry = Some(maker.make(function, Some(source))?);
            (geometry, wanted) = (Some(GeometryPlan { modes, layout }), Some(record));
        }
        if let Some(([control, evaluation], modes)) = self.tessellation {
            let consumer = wanted.as_ref().map_or(rasterizer, Consumer::Shader);
            let (function, patch, layout) =
                tessellation::build_evaluation(evaluation, &modes, consumer);
            kernels.evaluation = Some(maker.make(function, Some(evaluation))?);
            let (function, record) =
                tessellation::build_control(control, modes.points, Some(&patch));
            kernels.control = Some(maker.make(function, Some(control))?);
            tessellation = Some(TessellationPlan { modes, patch_rows: patch.rows(), layout });
            wanted = Some(record);
        }
        let consumer = wanted.as_ref().map_or(rasterizer, Consumer::Shader);
        let link = || vertex::build(self.vertex, attributes, consumer);
        let recipe = Key::of(&(self.vertex.key.expect("it is a pipeline's"), attributes, consumer));
        let (kernel, vertex) = maker.make_by_recipe(recipe, link, Some(self.vertex))?;
        kernels.vertex = Some(kernel);
        Ok((kernels, Plan { vertex, tessellation, geometry, mesh: None }))
    }
}

impl Plan {
    /// Whether a shader makes the primitives.
    pub fn amplifies(&self) -> bool {
        self.tessellation.is_some() || self.geometry.is_some() || self.mesh.is_some()
    }

    /// What the last stage writes.
    pub fn layout(&self) -> &VertexLayout {
        match (&self.geometry, &self.tessellation) {
            (Some(geometry), _) => &geometry.layout,
            (None, Some(tessellation)) => &tessellation.layout,
            (None, None) => self.mesh.as_ref().map_or(&self.vertex, |mesh| &mesh.layout),
        }
    }

    /// What reaches the rasteriser, if the shaders decide that.
    pub fn output(&self) -> Option<vk::PrimitiveTopology> {
        let of_geometry = self.geometry.as_ref().map(|plan| plan.modes.output());
        let of_mesh = self.mesh.as_ref().map(|plan| plan.modes.output());
        of_mesh.or(of_geometry).or(self.tessellation.as_ref().map(|plan| plan.modes.output()))
    }
}
