//! Graphics pipelines, and when they are compiled.

use std::sync::{Arc, OnceLock};

use ash::vk::{self, PipelineCreateFlags as Flags};

use super::cache::PipelineCache;
use super::library::Library;
use super::options::flags;
use super::program::Program;
use super::{Built, Pipeline, create_each};
use crate::icd::device::Device;
use crate::icd::draw::pieces::Pieces;
use crate::icd::draw::values::Values;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Allocator, Count, List, OutList, Ref, Valid};
use crate::profile;
use crate::raster;

pub struct GraphicsPipeline {
    pub program: Arc<Program>,
    /// Those of the pieces that are not dynamic.
    pub values: Values,
    pub dynamic: Pieces,
    pub profile_id: profile::Id,
    static_code: OnceLock<Arc<raster::Pipeline>>,
}

impl GraphicsPipeline {
    /// The kernels for its own values, which serve unless a draw has others.
    pub fn static_code(&self) -> Result<Arc<raster::Pipeline>> {
        if let Some(code) = self.static_code.get() {
            return Ok(code.clone());
        }
        let code = self.program.code_for(self.values.code.to_fixed()?)?;
        Ok(self.static_code.get_or_init(|| code).clone())
    }
}

pub fn create(
    device: Ref<Device>,
    cache: Option<Ref<PipelineCache>>,
    _: Count,
    infos: List<vk::GraphicsPipelineCreateInfo>,
    _: Allocator,
    out: OutList<vk::Pipeline>,
) -> vk::Result {
    let build = |info| build(&device, cache.as_deref(), info);
    create_each(&device, "vkCreateGraphicsPipelines", &infos, |info| info.flags, build, out)
}

fn build(
    device: &Device,
    cache: Option<&PipelineCache>,
    info: Valid<vk::GraphicsPipelineCreateInfo>,
) -> Result<Option<Built>> {
    let flags = flags(info, info.flags);
    let library = Library::new(device, info, flags)?;
    let profile_id = profile::item();
    if profile::is_on() {
        let names = library.shaders.stages.iter().map(|(_, stage)| &stage.profile_name[..]);
        profile::name(profile_id, &Vec::from_iter(names).join(" + "));
    }
    if flags.contains(Flags::LIBRARY_KHR) {
        library.check_shaders()?;
        let pipeline = Pipeline::Library(Box::new(library));
        return Ok(Some(Built { pipeline, cache_hit: false }));
    }
    let (true, Some(compilation)) = (library.shaders.stages.makes_vertices(), library.compilation)
    else {
        return Err(Error::Usage("a graphics pipeline has neither a vertex nor a mesh shader"));
    };
    let is_fast_link = library.is_linked && !flags.contains(Flags::LINK_TIME_OPTIMIZATION_EXT);
    let waits_for_draw = library.dynamic.affects_code() || is_fast_link;
    if waits_for_draw {
        library.check_shaders()?;
    }

    let Library { shaders, values, dynamic, is_linked, .. } = library;
    let program = match waits_for_draw || is_linked {
        true => Program::shared_if_unchecked(&device.programs, shaders, compilation),
        false => Arc::new(Program::new(&device.programs, shaders, compilation)),
    };
    let (static_code, cache_hit) = match waits_for_draw {
        true => (OnceLock::new(), false),
        false => match program.compile(values.code.to_fixed()?, cache, flags)? {
            Some((code, cache_hit)) => (code.into(), cache_hit),
            None => return Ok(None),
        },
    };
    let pipeline = GraphicsPipeline { program, values, dynamic, profile_id, static_code };
    Ok(Some(Built { pipeline: Pipeline::Graphics(Arc::new(pipeline)), cache_hit }))
}
