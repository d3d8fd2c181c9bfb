//! The four parts of a graphics pipeline, gathered from its libraries and its own create info.

use std::sync::Arc;

use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts, PipelineCreateFlags as Flags};

use super::Pipeline;
use super::graphics_state::Reader;
use super::options::{Compilation, uses_heaps};
use super::program::Shaders;
use super::shader::Stage;
use crate::icd::descriptor::PipelineLayout;
use crate::icd::device::Device;
use crate::icd::draw::pieces::{
    FRAGMENT_OUTPUT, FRAGMENT_SHADER, PRE_RASTERIZATION, Pieces, VERTEX_INPUT,
};
use crate::icd::draw::values::Values;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{List, Objects, Ref, Valid, members};
use crate::raster::ShaderStage;

/// Some or all of a graphics pipeline. It holds no code, which depends on all the parts.
#[derive(Default)]
pub struct Library {
    parts: Parts,
    pub shaders: Shaders,
    /// None without a part that has shaders.
    pub compilation: Option<Compilation>,
    /// Those of the pieces that are not dynamic.
    pub values: Values,
    pub dynamic: Pieces,
    /// Whether any part came from another library.
    pub is_linked: bool,
    /// The stages that no other library has checked.
    own_stages: Vec<ShaderStage>,
}

members! {
    vk::GraphicsPipelineCreateInfo<'a> {
        stages: List<'a, vk::PipelineShaderStageCreateInfo<'a>> = p_stages[stage_count],
        layout: Option<Ref<'a, PipelineLayout>> = layout,
    }
    vk::PipelineLibraryCreateInfoKHR<'a> {
        libraries: Objects<'a, Pipeline> = p_libraries[library_count],
    }
}

impl Library {
    pub fn new(
        device: &Device,
        info: Valid<vk::GraphicsPipelineCreateInfo>,
        flags: Flags,
    ) -> Result<Self> {
        let mut library = Self::default();
        let list = info.next::<vk::PipelineLibraryCreateInfoKHR>();
        for pipeline in list.into_iter().flat_map(|list| list.libraries().iter()) {
            let Pipeline::Library(other) = &*pipeline else {
                return Err(Error::Usage("a pipeline that is linked is not a library"));
            };
            library.link(other);
        }
        let own = match info.next::<vk::GraphicsPipelineLibraryCreateInfoEXT>() {
            Some(given) => given.flags & !library.parts,
            None if library.is_linked || flags.contains(Flags::LIBRARY_KHR) => Parts::empty(),
            None => VERTEX_INPUT | PRE_RASTERIZATION | FRAGMENT_SHADER | FRAGMENT_OUTPUT,
        };
        library.add_shaders(device, info, own, flags)?;
        library.add_state(info, own)?;
        if library.values.code.never_rasterizes {
            library.shaders.stages[ShaderStage::Fragment] = None;
        }
        library.parts |= own;
        Ok(library)
    }

    /// Finds the faults of shaders that are not compiled yet, as far as they need no state.
    pub fn check_shaders(&self) -> Result<()> {
        self.own_stages.iter().try_for_each(|&stage| self.shaders.check(stage))
    }

    fn link(&mut self, other: &Self) {
        Pieces::of(other.parts).copy(&mut self.values, &other.values);
        self.dynamic = self.dynamic.union(other.dynamic);
        for (stage, shader) in other.shaders.stages.iter() {
            self.shaders.stages[stage] = Some(shader.clone());
        }
        self.shaders.layout.include(&other.shaders.layout);
        other.compilation.into_iter().for_each(|it| self.add_compilation(it));
        self.parts |= other.parts;
        self.is_linked = true;
    }

    fn add_compilation(&mut self, other: Compilation) {
        self.compilation = Some(self.compilation.map_or(other, |own| own.union(other)));
    }

    fn add_shaders(
        &mut self,
        device: &Device,
        info: Valid<vk::GraphicsPipelineCreateInfo>,
        own: Parts,
        flags: Flags,
    ) -> Result<()> {
        if !own.intersects(PRE_RASTERIZATION | FRAGMENT_SHADER) {
            return Ok(());
        }
        for given in info.stages().iter() {
            let stage = ShaderStage::of(given.stage)
                .ok_or(Error::Usage("a stage of a graphics pipeline is not one that draws"))?;
            let is_fragment = stage == ShaderStage::Fragment;
            if own.contains(if is_fragment { FRAGMENT_SHADER } else { PRE_RASTERIZATION }) {
                let mut shader = Stage::new(device, given, uses_heaps(info))?;
                if flags.contains(Flags::VIEW_INDEX_FROM_DEVICE_INDEX) {
                    shader.take_view_index_from_device()?;
                }
                self.shaders.stages[stage] = Some(Arc::new(shader));
                self.own_stages.push(stage);
            }
        }
        self.add_compilation(Compilation::new(device, info, info.stages().iter()));
        if let Some(layout) = info.layout() {
            self.shaders.layout.include(&layout.resources);
        }
        Ok(())
    }

    fn add_state(&mut self, info: Valid<vk::GraphicsPipelineCreateInfo>, own: Parts) -> Result<()> {
        let reader = Reader {
            info,
            values: &mut self.values,
            own,
            linked: self.parts,
            tessellates: self.shaders.stages[ShaderStage::Evaluation].is_some(),
            has_meshes: self.shaders.stages[ShaderStage::Mesh].is_some(),
        };
        self.dynamic = self.dynamic.union(reader.read()?);
        Ok(())
    }
}
