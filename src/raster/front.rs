//! The kernels of a pipeline that come before rasterisation.

use ash::vk;
use serde::{Deserialize, Serialize};

use super::code::outputs::{Consumer, VertexLayout};
use super::code::{StageSource, geometry, tessellation, vertex};
use super::kernels::{KernelMaker, Kernels};
use super::modes::{GeometryModes, TessellationModes};
use super::{Attribute, ByStage, ShaderStage};
use crate::exec::CompileError;
use crate::exec::compile::cache::Key;
use crate::spirv_parse::{Error, invalid};

/// What the code between the kernels must know.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub vertex: VertexLayout,
    pub tessellation: Option<TessellationPlan>,
    pub geometry: Option<GeometryPlan>,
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
pub struct Shaders<'a> {
    vertex: StageSource<'a>,
    tessellation: Option<([StageSource<'a>; 2], TessellationModes)>,
    geometry: Option<(StageSource<'a>, GeometryModes)>,
}

impl<'a> Shaders<'a> {
    /// There must be a vertex shader.
    pub fn new(sources: ByStage<StageSource<'a>>) -> Result<Self, Error> {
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

    /// What reaches the rasteriser, if the shaders decide that.
    pub fn output(&self) -> Option<vk::PrimitiveTopology> {
        let of_geometry = self.geometry.map(|(_, modes)| modes.output());
        of_geometry.or(self.tessellation.map(|(_, modes)| modes.output()))
    }

    /// The last stage comes first, since each says what it reads of the one before.
    pub fn link(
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
        Ok((kernels, Plan { vertex, tessellation, geometry }))
    }
}

impl Plan {
    /// Whether a shader after the vertex shader makes the primitives.
    pub fn amplifies(&self) -> bool {
        self.tessellation.is_some() || self.geometry.is_some()
    }

    /// What the last stage writes.
    pub fn layout(&self) -> &VertexLayout {
        match (&self.geometry, &self.tessellation) {
            (Some(geometry), _) => &geometry.layout,
            (None, Some(tessellation)) => &tessellation.layout,
            (None, None) => &self.vertex,
        }
    }

    /// What reaches the rasteriser, if the shaders decide that.
    pub fn output(&self) -> Option<vk::PrimitiveTopology> {
        let of_geometry = self.geometry.as_ref().map(|plan| plan.modes.output());
        of_geometry.or(self.tessellation.as_ref().map(|plan| plan.modes.output()))
    }
}
