//! The properties of the newer ways to bind resources and shaders, and to give commands.

use super::uuid;
use crate::abi::heaps::MAX_HEAP_DESCRIPTORS;
use crate::abi::{MAX_PUSH_CONSTANT_BYTES, MAX_SETS};
use crate::icd::descriptor::encoding::DESCRIPTOR_BYTES;
use crate::icd::descriptor::heaps::MAX_EMBEDDED_SAMPLERS;
use crate::icd::ffi::Output;
use crate::icd::generated::MAX_EXECUTION_SET;
use crate::icd::newer::vk::{self, ShaderStageFlags as Stages};
use crate::icd::physical_device::limits::{MAX_BUFFER_BYTES, MAX_DESCRIPTORS, MAX_NESTING};
use crate::icd::pipeline::shader_binary;
use crate::raster::ShaderStage;

pub fn set(out: &Output<vk::PhysicalDeviceProperties2>) {
    out.set_next(descriptor_buffers());
    out.set_next(descriptor_heaps());
    out.set_next(generated_commands());
    out.set_next(vk::PhysicalDeviceShaderObjectPropertiesEXT {
        shader_binary_uuid: uuid("shader binary"),
        shader_binary_version: shader_binary::VERSION,
        ..Default::default()
    });
    out.set_next(
        vk::PhysicalDeviceNestedCommandBufferPropertiesEXT::default()
            .max_command_buffer_nesting_level(MAX_NESTING),
    );
    out.set_next(vk::PhysicalDeviceCopyMemoryIndirectPropertiesKHR {
        supported_queues: vk::QueueFlags::GRAPHICS
            | vk::QueueFlags::COMPUTE
            | vk::QueueFlags::TRANSFER,
        ..Default::default()
    });
    out.set_next(vk::PhysicalDeviceLegacyVertexAttributesPropertiesEXT {
        native_unaligned_performance: vk::TRUE,
        ..Default::default()
    });
    out.set_next(vk::PhysicalDeviceMaintenance9PropertiesKHR {
        image2_d_view_of3_d_sparse: vk::TRUE,
        // VK_DEFAULT_VERTEX_ATTRIBUTE_VALUE_ZERO_ZERO_ZERO_ONE_KHR
        default_vertex_attribute_value: 1,
        ..Default::default()
    });
}

fn descriptor_buffers() -> vk::PhysicalDeviceDescriptorBufferPropertiesEXT<'static> {
    let (size, opaque, space) = (DESCRIPTOR_BYTES as usize, size_of::<u64>(), 1 << 40);
    vk::PhysicalDeviceDescriptorBufferPropertiesEXT {
        combined_image_sampler_descriptor_single_array: vk::TRUE,
        bufferless_push_descriptors: vk::TRUE,
        descriptor_buffer_offset_alignment: 4,
        max_descriptor_buffer_bindings: MAX_SETS as u32,
        max_resource_descriptor_buffer_bindings: MAX_SETS as u32,
        max_sampler_descriptor_buffer_bindings: MAX_SETS as u32,
        max_embedded_immutable_sampler_bindings: MAX_SETS as u32,
        max_embedded_immutable_samplers: MAX_DESCRIPTORS,
        buffer_capture_replay_descriptor_data_size: opaque,
        image_capture_replay_descriptor_data_size: opaque,
        image_view_capture_replay_descriptor_data_size: opaque,
        sampler_capture_replay_descriptor_data_size: opaque,
        acceleration_structure_capture_replay_descriptor_data_size: opaque,
        sampler_descriptor_size: size,
        combined_image_sampler_descriptor_size: size,
        sampled_image_descriptor_size: size,
        storage_image_descriptor_size: size,
        uniform_texel_buffer_descriptor_size: size,
        robust_uniform_texel_buffer_descriptor_size: size,
        storage_texel_buffer_descriptor_size: size,
        robust_storage_texel_buffer_descriptor_size: size,
        uniform_buffer_descriptor_size: size,
        robust_uniform_buffer_descriptor_size: size,
        storage_buffer_descriptor_size: size,
        robust_storage_buffer_descriptor_size: size,
        input_attachment_descriptor_size: size,
        acceleration_structure_descriptor_size: size,
        max_sampler_descriptor_buffer_range: MAX_BUFFER_BYTES,
        max_resource_descriptor_buffer_range: MAX_BUFFER_BYTES,
        sampler_descriptor_buffer_address_space_size: space,
        resource_descriptor_buffer_address_space_size: space,
        descriptor_buffer_address_space_size: space,
        ..Default::default()
    }
}

fn descriptor_heaps() -> vk::PhysicalDeviceDescriptorHeapPropertiesEXT<'static> {
    let (size, heap) = (DESCRIPTOR_BYTES, DESCRIPTOR_BYTES * u64::from(MAX_HEAP_DESCRIPTORS));
    vk::PhysicalDeviceDescriptorHeapPropertiesEXT {
        sampler_heap_alignment: size,
        resource_heap_alignment: size,
        max_sampler_heap_size: heap,
        max_resource_heap_size: heap,
        sampler_descriptor_size: size,
        image_descriptor_size: size,
        buffer_descriptor_size: size,
        sampler_descriptor_alignment: size,
        image_descriptor_alignment: size,
        buffer_descriptor_alignment: size,
        max_push_data_size: MAX_PUSH_CONSTANT_BYTES as u64,
        max_descriptor_heap_embedded_samplers: MAX_EMBEDDED_SAMPLERS,
        sampler_ycbcr_conversion_count: 1,
        sparse_descriptor_heaps: vk::TRUE,
        ..Default::default()
    }
}

fn generated_commands() -> vk::PhysicalDeviceDeviceGeneratedCommandsPropertiesEXT<'static> {
    let of_objects = ShaderStage::all_flags() | Stages::COMPUTE;
    let all = of_objects | crate::rays::Stage::all_flags();
    vk::PhysicalDeviceDeviceGeneratedCommandsPropertiesEXT {
        max_indirect_pipeline_count: MAX_EXECUTION_SET,
        max_indirect_shader_object_count: MAX_EXECUTION_SET,
        max_indirect_sequence_count: 1 << 20,
        max_indirect_commands_token_count: 1 << 10,
        max_indirect_commands_token_offset: u32::MAX,
        max_indirect_commands_indirect_stride: u32::MAX,
        // The index buffers of Vulkan and of Direct3D.
        supported_indirect_commands_input_modes: 0b11,
        supported_indirect_commands_shader_stages: all,
        supported_indirect_commands_shader_stages_pipeline_binding: all,
        supported_indirect_commands_shader_stages_shader_binding: of_objects,
        device_generated_commands_transform_feedback: vk::TRUE,
        device_generated_commands_multi_draw_indirect_count: vk::TRUE,
        ..Default::default()
    }
}
