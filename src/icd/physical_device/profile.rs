//! A device profile: what to leave of the features, extensions and limits, to look like a lesser device.

use std::collections::{BTreeSet, HashMap};
use std::ffi::CStr;
use std::io::{self, Read};
use std::path::Path;

use ash::vk;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::API_VERSION;
use crate::icd::error::{Error, Result};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// By minor version: the features that it requires, and that the one before does not.
const REQUIRED: [&str; 5] = [
    "robustBufferAccess",
    "multiview",
    "subgroupBroadcastDynamicId imagelessFramebuffer uniformBufferStandardLayout shaderSubgroupExtendedTypes \
    separateDepthStencilLayouts hostQueryReset timelineSemaphore",
    "shaderTerminateInvocation shaderDemoteToHelperInvocation privateData pipelineCreationCacheControl \
    synchronization2 shaderZeroInitializeWorkgroupMemory robustImageAccess subgroupSizeControl \
    computeFullSubgroups dynamicRendering shaderIntegerDotProduct maintenance4 vulkanMemoryModel \
    vulkanMemoryModelDeviceScope inlineUniformBlock bufferDeviceAddress",
    "fullDrawIndexUint32 imageCubeArray independentBlend sampleRateShading drawIndirectFirstInstance depthClamp \
    depthBiasClamp samplerAnisotropy fragmentStoresAndAtomics shaderStorageImageExtendedFormats \
    shaderUniformBufferArrayDynamicIndexing shaderSampledImageArrayDynamicIndexing \
    shaderStorageBufferArrayDynamicIndexing shaderStorageImageArrayDynamicIndexing shaderImageGatherExtended \
    shaderInt16 largePoints samplerYcbcrConversion storageBuffer16BitAccess variablePointers \
    variablePointersStorageBuffer samplerMirrorClampToEdge scalarBlockLayout \
    shaderUniformTexelBufferArrayDynamicIndexing shaderStorageTexelBufferArrayDynamicIndexing shaderInt8 \
    storageBuffer8BitAccess globalPriorityQuery shaderSubgroupRotate shaderSubgroupRotateClustered \
    shaderFloatControls2 shaderExpectAssume bresenhamLines vertexAttributeInstanceRateDivisor indexTypeUint8 \
    maintenance5 pushDescriptor dynamicRenderingLocalRead maintenance6 pipelineRobustness",
];

pub struct DeviceProfile {
    pub api_version: u32,
    pub subgroup_size: Option<u32>,
    pub limits: vk::PhysicalDeviceLimits,
    extensions: BTreeSet<String>,
    /// As by [`plain`].
    features: BTreeSet<String>,
}

impl DeviceProfile {
    /// What Vulkan 1.3 requires, and swapchains.
    pub fn minimum() -> Self {
        let mut profile = Self::new(3, &HashMap::new()).expect("no limit is given");
        profile.extensions.insert("VK_KHR_swapchain".into());
        profile
    }

    /// From a file in the format of Khronos's Vulkan Profiles. Of several profiles, it takes the first.
    pub fn read(path: &Path) -> io::Result<Self> {
        let mut text = String::new();
        if std::fs::File::open(path)?.take(MAX_FILE_BYTES).read_to_string(&mut text)? as u64
            == MAX_FILE_BYTES
        {
            return Err(io::Error::other("the limit of a profile is 64 MiB"));
        }
        let file: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        let lacks = |what: &str| io::Error::other(format!("it has no {what}"));
        let first = members(&file["profiles"]).next().ok_or_else(|| lacks("profile"))?.1;
        let minor = first["api-version"].as_str().and_then(|it| it.split('.').nth(1)?.parse().ok());
        let mut parts = Vec::new();
        for choice in
            first["capabilities"].as_array().ok_or_else(|| lacks("list of capabilities"))?
        {
            // Of alternatives, a device needs only one.
            let name = choice.get(0).unwrap_or(choice).as_str().unwrap_or_default();
            parts.push(
                file["capabilities"]
                    .get(name)
                    .ok_or_else(|| lacks(&format!("capabilities named {choice}")))?,
            );
        }
        let all = |group: &'static str| parts.iter().flat_map(move |part| members(&part[group]));
        let properties = || all("properties").flat_map(|(_, structure)| members(structure));
        let limits =
            properties().filter(|(name, _)| *name == "limits").flat_map(|(_, all)| members(all));
        let limits = limits.map(|(name, value)| (plain(name), (name, value))).collect();
        let mut profile = Self::new(minor.ok_or_else(|| lacks("api-version"))?, &limits)?;
        let features = all("features").flat_map(|(_, structure)| members(structure));
        profile
            .features
            .extend(features.filter(|(_, value)| **value == true).map(|(name, _)| plain(name)));
        profile.extensions.extend(all("extensions").map(|(name, _)| name.clone()));
        let size = properties().find(|(name, _)| *name == "subgroupSize");
        profile.subgroup_size = size.and_then(|(_, size)| size.as_u64()?.try_into().ok());
        Ok(profile)
    }

    pub fn has_extension(&self, name: &CStr) -> bool {
        self.extensions.contains(&*name.to_string_lossy())
    }

    pub fn has_feature(&self, name: &str) -> bool {
        self.features.contains(&plain(name))
    }

    /// Refuses extensions that it lacks.
    pub fn check<'a>(&self, mut extensions: impl Iterator<Item = &'a CStr>) -> Result<()> {
        let missing = extensions.find(|name| !self.has_extension(name));
        missing.map_or(Ok(()), |name| Err(Error::NotInProfile(name.to_string_lossy().into())))
    }

    fn new(minor: u32, limits: &Given) -> io::Result<Self> {
        let required = REQUIRED
            .iter()
            .take(minor.saturating_add(1) as usize)
            .flat_map(|it| it.split_whitespace());
        Ok(Self {
            api_version: vk::make_api_version(
                0,
                1,
                minor.min(vk::api_version_minor(API_VERSION)),
                vk::api_version_patch(API_VERSION),
            ),
            subgroup_size: None,
            limits: lowered_limits(limits)?,
            extensions: BTreeSet::new(),
            features: required.map(plain).collect(),
        })
    }
}

/// By [`plain`] name: the name as it is written, and the value.
type Given<'a> = HashMap<String, (&'a String, &'a Value)>;

/// The same for Vulkan's spelling of a name and for Rust's.
fn plain(name: &str) -> String {
    name.replace('_', "").to_ascii_lowercase()
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

trait Limit: DeserializeOwned {
    fn lesser(self, other: Self) -> Self;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Limit for $number {
            fn lesser(self, other: Self) -> Self {
                self.min(other)
            }
        }
    )*};
}
numbers!(u32, u64, f32);

impl<const N: usize> Limit for [u32; N]
where
    Self: DeserializeOwned,
{
    fn lesser(self, other: Self) -> Self {
        std::array::from_fn(|at| self[at].min(other[at]))
    }
}

fn value_of<T: DeserializeOwned>(given: &Given, field: &str, otherwise: T) -> io::Result<T> {
    let Some((name, value)) = given.get(&plain(field)) else { return Ok(otherwise) };
    T::deserialize(*value).map_err(|error| io::Error::other(format!("{name}: {error}")))
}

/// A limit that is not given is the worst that Vulkan 1.0 allows.
fn lowered_limits(given: &Given) -> io::Result<vk::PhysicalDeviceLimits> {
    let mut limits = super::limits::limits();
    macro_rules! lower {
        ($worse:path { $($field:ident: $worst:expr,)* }) => {$(
            limits.$field = $worse(limits.$field, value_of(given, stringify!($field), $worst)?);
        )*};
    }
    lower! {
        Limit::lesser {
            max_image_dimension1_d: 4096,
            max_image_dimension2_d: 4096,
            max_image_dimension3_d: 256,
            max_image_dimension_cube: 4096,
            max_image_array_layers: 256,
            max_texel_buffer_elements: 65_536,
            max_uniform_buffer_range: 16_384,
            max_storage_buffer_range: 1 << 27,
            max_push_constants_size: 128,
            max_memory_allocation_count: 4096,
            max_sampler_allocation_count: 4000,
            sparse_address_space_size: 1 << 31,
            max_bound_descriptor_sets: 4,
            max_per_stage_descriptor_samplers: 16,
            max_per_stage_descriptor_uniform_buffers: 12,
            max_per_stage_descriptor_storage_buffers: 4,
            max_per_stage_descriptor_sampled_images: 16,
            max_per_stage_descriptor_storage_images: 4,
            max_per_stage_descriptor_input_attachments: 4,
            max_per_stage_resources: 128,
            max_descriptor_set_samplers: 96,
            max_descriptor_set_uniform_buffers: 72,
            max_descriptor_set_uniform_buffers_dynamic: 8,
            max_descriptor_set_storage_buffers: 24,
            max_descriptor_set_storage_buffers_dynamic: 4,
            max_descriptor_set_sampled_images: 96,
            max_descriptor_set_storage_images: 24,
            max_descriptor_set_input_attachments: 4,
            max_vertex_input_attributes: 16,
            max_vertex_input_bindings: 16,
            max_vertex_output_components: 64,
            max_tessellation_control_per_vertex_input_components: 64,
            max_tessellation_control_per_vertex_output_components: 64,
            max_tessellation_control_per_patch_output_components: 120,
            max_tessellation_control_total_output_components: 2048,
            max_tessellation_evaluation_input_components: 64,
            max_tessellation_evaluation_output_components: 64,
            max_geometry_shader_invocations: 32,
            max_geometry_input_components: 64,
            max_geometry_output_components: 64,
            max_geometry_output_vertices: 256,
            max_fragment_input_components: 64,
            max_fragment_output_attachments: 4,
            max_fragment_dual_src_attachments: 1,
            max_fragment_combined_output_resources: 4,
            max_compute_shared_memory_size: 16_384,
            max_compute_work_group_count: [65_535; 3],
            max_compute_work_group_invocations: 128,
            max_compute_work_group_size: [128, 128, 64],
            max_draw_indexed_index_value: (1 << 24) - 1,
            max_draw_indirect_count: 1,
            max_sampler_lod_bias: 2.0,
            max_sampler_anisotropy: 1.0,
            max_viewports: 1,
            max_viewport_dimensions: [4096; 2],
            max_texel_offset: 7,
            max_texel_gather_offset: 7,
            max_framebuffer_width: 4096,
            max_framebuffer_height: 4096,
            max_framebuffer_layers: 256,
            max_color_attachments: 4,
        }
    }
    lower! {
        Ord::max {
            buffer_image_granularity: 131_072,
            min_texel_buffer_offset_alignment: 256,
            min_uniform_buffer_offset_alignment: 256,
            min_storage_buffer_offset_alignment: 256,
            non_coherent_atom_size: 256,
            min_texel_offset: -8,
            min_texel_gather_offset: -8,
        }
    }
    Ok(limits)
}
