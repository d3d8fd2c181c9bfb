//! Shader modules, and the stages of a pipeline that name them.

use std::ffi::CStr;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock};

use ash::vk;
use rspirv::spirv::{BuiltIn, ExecutionModel};

use crate::abi::Layout;
use crate::check::{Probes, Request, ShaderId};
use crate::exec::{AnyKernel, Codegen, ShaderSource};
use crate::icd::descriptor::mappings::Mappings;
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Allocator, Object, Out, Ref, Valid, members};
use crate::icd::settings::is_subgroup_size;
use crate::profile::{self, Part};
use crate::raster::{self, ShaderStage};
use crate::rays;
use crate::spirv_parse::{self, Specialization};

pub struct ShaderModule {
    spirv: Arc<[u8]>,
    name: Mutex<String>,
}

impl ShaderModule {
    pub fn set_name(&self, name: &str) {
        *self.name.lock().unwrap() = name.into();
    }
}

impl Object for ShaderModule {
    type Handle = vk::ShaderModule;
}

members! {
    vk::ShaderModuleCreateInfo<'a> { code: &'a [u8] = p_code[code_size] }
    vk::PipelineShaderStageCreateInfo<'a> {
        module: Option<Ref<'a, ShaderModule>> = module,
        name: Option<&'a CStr> = p_name,
        specialization: Option<Valid<'a, vk::SpecializationInfo<'a>>> = p_specialization_info,
    }
    vk::DebugUtilsObjectNameInfoEXT<'a> { stage_name: Option<&'a CStr> = p_object_name }
    vk::SpecializationInfo<'a> {
        entries: &'a [vk::SpecializationMapEntry] = p_map_entries[map_entry_count],
        data: &'a [u8] = p_data[data_size],
    }
}

pub fn create_module(
    device: Ref<Device>,
    info: Valid<vk::ShaderModuleCreateInfo>,
    _: Allocator,
    out: Out<vk::ShaderModule>,
) -> Result<()> {
    let _scope = profile::enter(Part::Creation);
    out.create(ShaderModule { spirv: checked_code(&device, info.code())?, name: Mutex::default() });
    Ok(())
}

pub fn checked_code(device: &Device, code: &[u8]) -> Result<Arc<[u8]>> {
    if let Some(folder) = &device.physical.settings.dump {
        folder.save_module(code);
    }
    spirv_parse::check(code)?;
    Ok(code.into())
}

/// A shader as a program gives it. Programs keep it in [shader binaries](super::shader_binary).
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Source {
    pub spirv: Arc<[u8]>,
    entry_point: String,
    specialization: Specialization,
    subgroup_size: u32,
    /// If it uses descriptor heaps.
    mappings: Option<Mappings>,
}

impl Source {
    pub fn new(
        device: &Device,
        spirv: Arc<[u8]>,
        name: Option<&CStr>,
        specialization: Option<Valid<vk::SpecializationInfo>>,
        size: Option<Valid<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>>,
        mappings: Option<Mappings>,
    ) -> Result<Self> {
        Ok(Self {
            spirv,
            mappings,
            entry_point: name.unwrap_or_default().to_string_lossy().into(),
            specialization: specialization.map(constants).transpose()?.unwrap_or_default(),
            subgroup_size: size
                .map_or(device.physical.settings.subgroup_size, |it| it.required_subgroup_size),
        })
    }
}

/// All that a `VkPipelineShaderStageCreateInfo` says about the code to generate.
pub struct Stage {
    pub spirv: Arc<[u8]>,
    pub entry_point: String,
    pub specialization: Specialization,
    pub subgroup_size: u32,
    /// With descriptor heaps, it takes the place of its pipeline's.
    own_layout: Option<Layout>,
    pub id: Arc<ShaderId>,
    pub model: ExecutionModel,
    /// Empty unless the process is being recorded.
    pub profile_name: String,
}

/// What is only for tools changes no code.
impl Hash for Stage {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let Self {
            spirv,
            entry_point,
            specialization,
            subgroup_size,
            own_layout,
            id: _,
            model: _,
            profile_name: _,
        } = self;
        (spirv, entry_point, specialization, subgroup_size, own_layout).hash(hasher);
    }
}

impl Stage {
    pub fn new(
        device: &Device,
        info: Valid<vk::PipelineShaderStageCreateInfo>,
        uses_heaps: bool,
    ) -> Result<Self> {
        let (spirv, module_name) = match (info.module(), info.next::<vk::ShaderModuleCreateInfo>())
        {
            (Some(module), _) => (module.spirv.clone(), module.name.lock().unwrap().clone()),
            (None, Some(chained)) => {
                let name = info.next::<vk::DebugUtilsObjectNameInfoEXT>();
                let name = name.and_then(|name| name.stage_name()).unwrap_or_default();
                (checked_code(device, chained.code())?, name.to_string_lossy().into())
            }
            (None, None) => return Err(Error::Usage("a stage has no shader module")),
        };
        let mappings = uses_heaps.then(|| Mappings::read(info.next())).transpose()?;
        let source =
            Source::new(device, spirv, info.name(), info.specialization(), info.next(), mappings)?;
        Self::of_source(device, source, info.stage, module_name)
    }

    pub fn of_source(
        device: &Device,
        source: Source,
        stage: vk::ShaderStageFlags,
        module_name: String,
    ) -> Result<Self> {
        let Source { spirv, entry_point, specialization, subgroup_size, mappings } = source;
        if !is_subgroup_size(&subgroup_size) {
            return Err(Error::Usage("the required subgroup size is not 4, 8, 16, 32 or 64"));
        }
        let (stage, model) = kind_of(stage);
        let id = Arc::new(ShaderId {
            spirv: spirv.clone(),
            entry_point: entry_point.clone(),
            specialization: specialization.clone(),
            subgroup_size,
            stage,
            module_name,
            hash: OnceLock::new(),
        });
        Ok(Self {
            profile_name: if profile::is_on() { id.to_string() } else { String::new() },
            model,
            spirv,
            entry_point,
            specialization,
            subgroup_size,
            own_layout: mappings.map(|it| it.to_layout(&device.catalog)).transpose()?,
            id,
        })
    }

    pub fn uses_heaps(&self) -> bool {
        self.own_layout.is_some()
    }

    pub fn shader(&self) -> raster::Shader<'_> {
        let Self { spirv, entry_point, specialization, .. } = self;
        raster::Shader {
            spirv,
            entry_point,
            specialization,
            subgroup_size: self.subgroup_size,
            own_layout: self.own_layout.as_ref(),
        }
    }

    pub fn source<'a>(
        &'a self,
        layout: &'a Layout,
        codegen: Codegen,
        checks: Request,
    ) -> ShaderSource<'a> {
        let &Self { ref spirv, ref entry_point, ref specialization, subgroup_size, .. } = self;
        let layout = self.own_layout.as_ref().unwrap_or(layout);
        ShaderSource { spirv, entry_point, specialization, layout, subgroup_size, codegen, checks }
    }

    /// Has its shader see the index of the device as that of the view.
    pub fn take_view_index_from_device(&mut self) -> Result<()> {
        let (view, device) = (BuiltIn::ViewIndex, BuiltIn::DeviceIndex);
        self.spirv = spirv_parse::replace_built_in(&self.spirv, view, device)?.into();
        Ok(())
    }

    /// Tells tools whose code `kernel` is. Unless the application's cache had it, it has the name of
    /// its module until its pipeline gets one.
    pub fn introduce(&self, kernel: &AnyKernel, probes: Option<&Probes>, is_cache_hit: bool) {
        kernel.set_shader(&self.id);
        probes.inspect(|probes| probes.add_shader(self.model, &self.id));
        kernel.tag().set_shader(
            &self.profile_name,
            &self.spirv,
            self.model == ExecutionModel::GLCompute,
        );
        if !is_cache_hit {
            kernel.set_name(&self.id.module_name);
        }
    }
}

/// Its name in messages, and its execution model as far as reports tell those apart.
fn kind_of(stage: vk::ShaderStageFlags) -> (String, ExecutionModel) {
    match (ShaderStage::of(stage), rays::Stage::of(stage)) {
        (Some(stage), _) => (format!("{stage:?}").to_lowercase(), stage.model()),
        (_, Some(stage)) => (stage.name().into(), ExecutionModel::RayGenerationKHR),
        _ => ("compute".into(), ExecutionModel::GLCompute),
    }
}

fn constants(info: Valid<vk::SpecializationInfo>) -> Result<Specialization> {
    let constant = |entry: &vk::SpecializationMapEntry| {
        let bytes = info.data().get(entry.offset as usize..)?.get(..entry.size)?;
        Some((entry.constant_id, bytes.to_vec()))
    };
    let constants = info.entries().iter().map(constant).collect::<Option<_>>();
    constants.ok_or(Error::Usage("a specialization constant lies outside its data"))
}
