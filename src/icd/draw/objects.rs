//! The shader objects that are bound, and the kernels that they and the dynamic state come to.

use std::sync::Arc;

use ash::vk::PrimitiveTopology as Topology;
use rustc_hash::FxHashMap;

use super::values::{Values, class_of};
use crate::icd::error::{Error, Result};
use crate::icd::ffi::Shared;
use crate::icd::pipeline::object::{Combination, ShaderObject};
use crate::profile;
use crate::raster::{self, ByStage, DepthStencil, ShaderStage};

#[derive(Clone, Default)]
pub struct BoundObjects {
    stages: ByStage<Shared<ShaderObject>>,
    /// What has been found since state that is always compiled in last changed.
    code: FxHashMap<(Combination, Specifics), Arc<raster::Pipeline>>,
}

/// State that draws could read as they run, and that is compiled in for speed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Specifics {
    topology: Topology,
    never_rasterizes: bool,
    depth_stencil: DepthStencil,
}

impl BoundObjects {
    pub fn bind(&mut self, stage: ShaderStage, object: Option<Shared<ShaderObject>>) {
        self.stages[stage] = object;
    }

    pub fn unbind_all(&mut self) {
        self.stages = ByStage::default();
    }

    pub fn forget_code(&mut self) {
        self.code.clear();
    }

    /// That of the last stage.
    pub fn profile_id(&self) -> profile::Id {
        self.stages.iter().last().map_or(profile::Id::NONE, |(_, object)| object.profile_id)
    }

    pub fn code_for(&mut self, Values { draw, code }: &Values) -> Result<Arc<raster::Pipeline>> {
        let topology = class_of(draw.topology);
        let specifics = Specifics {
            topology,
            never_rasterizes: draw.discards_primitives,
            depth_stencil: draw.depth_stencil,
        };
        let key = (self.stages.map(|object| object.id), specifics);
        if let Some(known) = self.code.get(&key) {
            return Ok(known.clone());
        }
        let (mut code, mut stages) = (code.clone(), self.stages.clone());
        (code.topology, code.never_rasterizes, code.depth_stencil) =
            (topology, draw.discards_primitives, Some(draw.depth_stencil));
        stages[ShaderStage::Fragment].take_if(|_| code.never_rasterizes);
        let program = ShaderObject::link(&stages).ok_or(Error::Usage(
            "a draw has neither a graphics pipeline nor shader objects bound",
        ))?;
        let found = program.code_for(code.to_fixed()?)?;
        self.code.insert(key, found.clone());
        Ok(found)
    }
}
