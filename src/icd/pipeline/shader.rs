//! Shader modules, and the stages of a pipeline that name them.

use std::ffi::CStr;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};

use ash::vk;
use rspirv::spirv::BuiltIn;

use crate::exec::AnyKernel;
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Allocator, Object, Out, Ref, Valid, members};
use crate::icd::settings::is_subgroup_size;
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
    out.create(ShaderModule { spirv: checked_code(&device, info)?, name: Mutex::default() });
    Ok(())
}

fn checked_code(device: &Device, info: Valid<vk::ShaderModuleCreateInfo>) -> Result<Arc<[u8]>> {
    if let Some(folder) = &device.physical.settings.dump {
        folder.save_module(info.code());
    }
    spirv_parse::check(info.code())?;
    Ok(info.code().into())
}

/// All that a `VkPipelineShaderStageCreateInfo` says about the code to generate.
pub struct Stage {
    pub spirv: Arc<[u8]>,
    pub entry_point: String,
    pub specialization: Specialization,
    pub subgroup_size: u32,
    module_name: String,
}

/// The name changes no code.
impl Hash for Stage {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let Self { spirv, entry_point, specialization, subgroup_size, module_name: _ } = self;
        (spirv, entry_point, specialization, subgroup_size).hash(hasher);
    }
}

impl Stage {
    pub fn new(device: &Device, info: Valid<vk::PipelineShaderStageCreateInfo>) -> Result<Self> {
        let (spirv, module_name) = match (info.module(), info.next()) {
            (Some(module), _) => (module.spirv.clone(), module.name.lock().unwrap().clone()),
            (None, Some(chained)) => {
                let name = info.next::<vk::DebugUtilsObjectNameInfoEXT>();
                let name = name.and_then(|name| name.stage_name()).unwrap_or_default();
                (checked_code(device, chained)?, name.to_string_lossy().into())
            }
            (None, None) => return Err(Error::Usage("a stage has no shader module")),
        };
        let subgroup_size = info
            .next::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>()
            .map_or(device.physical.settings.subgroup_size, |required| {
                required.required_subgroup_size
            });
        if !is_subgroup_size(&subgroup_size) {
            return Err(Error::Usage("the required subgroup size is not 4, 8, 16, 32 or 64"));
        }
        Ok(Self {
            spirv,
            entry_point: info.name().unwrap_or_default().to_string_lossy().into(),
            specialization: info.specialization().map(constants).transpose()?.unwrap_or_default(),
            subgroup_size,
            module_name,
        })
    }

    /// Has its shader see the index of the device as that of the view.
    pub fn take_view_index_from_device(&mut self) -> Result<()> {
        let (view, device) = (BuiltIn::ViewIndex, BuiltIn::DeviceIndex);
        self.spirv = spirv_parse::replace_built_in(&self.spirv, view, device)?.into();
        Ok(())
    }

    /// Gives new code the name of its module, until its pipeline gets one.
    pub fn name_after_module(&self, kernel: &AnyKernel) {
        kernel.set_name(&self.module_name);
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
