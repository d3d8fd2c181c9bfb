//! Failures are a result and one message, and leave nothing behind.

use ash::vk;

use crate::gpu::{Gpu, Messages, entry};
use crate::kernel::{spirv, storage_write, with_data};
use crate::picture::picture_info;
use crate::process::{alone, mapped_bytes, with_spare_memory};

const MIB: u64 = 1 << 20;
const NO_MEMORY: vk::Result = vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;

fn heap_usage(gpu: &Gpu) -> u64 {
    let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
    let mut properties = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
    unsafe { gpu.instance.get_physical_device_memory_properties2(gpu.physical, &mut properties) };
    budget.heap_usage[0]
}

fn allocate(gpu: &Gpu, bytes: u64) -> ash::prelude::VkResult<vk::DeviceMemory> {
    unsafe { gpu.allocate_memory(&vk::MemoryAllocateInfo::default().allocation_size(bytes), None) }
}

#[test]
fn memory_past_the_heap_is_refused() {
    let gpu = Gpu::new();
    let heap =
        unsafe { gpu.instance.get_physical_device_memory_properties(gpu.physical) }.memory_heaps[0];
    let memory = allocate(&gpu, MIB).unwrap();
    for bytes in [heap.size, u64::MAX] {
        assert_eq!(allocate(&gpu, bytes), Err(NO_MEMORY));
        gpu.messages.expect("vkAllocateMemory: the total of device memory");
    }
    assert_eq!(heap_usage(&gpu), MIB);
    unsafe { gpu.free_memory(memory, None) };
    assert_eq!(heap_usage(&gpu), 0);
}

#[test]
#[cfg_attr(emulated, ignore = "qemu ignores limits on memory")]
fn memory_that_the_system_refuses_leaks_nothing() {
    alone(&[], || {
        let gpu = Gpu::new();
        let layouts = [gpu
            .layout(&[(vk::DescriptorType::STORAGE_BUFFER, 1 << 20)], Default::default())
            .set; 8];
        let sets = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(gpu.descriptor_pool(8))
            .set_layouts(&layouts);
        let queries = vk::QueryPoolCreateInfo::default().query_count(1 << 24);
        let before = mapped_bytes();
        with_spare_memory(64 * MIB, || unsafe {
            assert_eq!(allocate(&gpu, 128 * MIB), Err(NO_MEMORY));
            gpu.messages.expect("an allocation");
            assert_eq!(gpu.create_query_pool(&queries, None), Err(NO_MEMORY));
            gpu.messages.expect("a query pool");
            assert_eq!(gpu.allocate_descriptor_sets(&sets), Err(NO_MEMORY));
            gpu.messages.expect("a descriptor set");
        });
        assert!(mapped_bytes() < before + MIB);
        assert_eq!(heap_usage(&gpu), 0);
        unsafe {
            gpu.allocate_descriptor_sets(&sets).unwrap();
            assert_eq!(
                gpu.allocate_descriptor_sets(&sets),
                Err(vk::Result::ERROR_OUT_OF_POOL_MEMORY)
            );
        }
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu ignores limits on memory")]
fn a_submit_that_gets_no_scratch_can_be_repeated() {
    alone(&[("SOFTLANE_THREADS", "8")], || {
        let gpu = Gpu::new();
        let data = gpu.buffer(2);
        let kernel = gpu.kernel(
            &data,
            "layout(local_size_x = 16) in;
            void main() {
                uint large[100000];
                large[data[1] + gl_LocalInvocationIndex] = 7;
                atomicMax(data[0], large[data[1]]);
            }",
        );
        let commands = gpu.record(|commands| gpu.dispatch(commands, &kernel, 1));
        assert_eq!(with_spare_memory(2 * MIB, || gpu.submit(commands)), Err(NO_MEMORY));
        gpu.messages.expect("vkQueueSubmit: out of memory for the shaders' variables");
        gpu.wait(gpu.submit(commands).unwrap());
        assert_eq!(data.read()[0], 7);
    });
}

#[test]
fn what_is_missing_is_named() {
    let gpu = Gpu::new();
    unsafe {
        let features = vk::PhysicalDeviceFeatures::default().sparse_residency16_samples(true);
        let device = gpu.instance.create_device(
            gpu.physical,
            &vk::DeviceCreateInfo::default().enabled_features(&features),
            None,
        );
        assert_eq!(device.err(), Some(vk::Result::ERROR_FEATURE_NOT_PRESENT));
        gpu.messages.expect("sparse_residency16_samples");

        let names = [c"VK_KHR_video_queue".as_ptr()];
        let device = gpu.instance.create_device(
            gpu.physical,
            &vk::DeviceCreateInfo::default().enabled_extension_names(&names),
            None,
        );
        assert_eq!(device.err(), Some(vk::Result::ERROR_EXTENSION_NOT_PRESENT));
        gpu.messages.expect("VK_KHR_video_queue");
    }
}

#[test]
fn a_bad_shader_gets_the_compilers_message_and_spares_the_others() {
    let gpu = Gpu::new();
    let code = spirv("void main() {}");
    unsafe {
        let truncated =
            gpu.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code[..8]), None);
        assert_eq!(truncated, Err(vk::Result::ERROR_UNKNOWN));
        gpu.messages.expect("vkCreateShaderModule: ");

        let good = gpu.pipeline_info(gpu.layout(&[], Default::default()), "void main() {}");
        let bad = good.stage(good.stage.name(c"absent"));
        let (pipelines, code) = gpu
            .create_compute_pipelines(vk::PipelineCache::null(), &[bad, good], None)
            .unwrap_err();
        gpu.messages.expect("absent");
        assert_eq!((code, pipelines[0]), (vk::Result::ERROR_UNKNOWN, vk::Pipeline::null()));
        assert_ne!(pipelines[1], vk::Pipeline::null());
        gpu.destroy_pipeline(pipelines[1], None);
    }
}

#[test]
fn a_recording_error_is_returned_at_the_end() {
    let gpu = Gpu::new();
    let commands = gpu.begin(vk::CommandBufferLevel::PRIMARY);
    unsafe {
        gpu.cmd_dispatch(commands, 1, 1, 1);
        assert_eq!(gpu.end_command_buffer(commands), Err(vk::Result::ERROR_UNKNOWN));
    }
    gpu.messages.expect("no compute pipeline");
    assert!(gpu.submit(commands).is_err());
    gpu.messages.expect("has not been ended");
}

#[test]
fn unwritten_descriptors_are_null_and_ranges_end_with_the_buffer() {
    let gpu = Gpu::new();
    let data = gpu.buffer(2);
    let layout = gpu.layout(&[(vk::DescriptorType::STORAGE_BUFFER, 1); 2], Default::default());
    let shader = "layout(binding = 1) buffer Unwritten { uint word; };
        void main() { word = 5; data[0] = data.length(); data[1] = word + 1; }";
    let kernel = gpu.kernel_with(layout, &with_data(shader));
    unsafe {
        gpu.update_descriptor_sets(&[storage_write(kernel.set, 0, &[data.whole().range(MIB)])], &[])
    };
    gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
    assert_eq!(data.read(), [2, 1]);
}

fn assert_setting_is_refused(variable: &str, value: &str) {
    alone(&[(variable, value)], || {
        let messages = Messages::default();
        let mut messenger = messages.messenger();
        let instance = unsafe {
            entry()
                .create_instance(&vk::InstanceCreateInfo::default().push_next(&mut messenger), None)
        };
        assert_eq!(instance.err(), Some(vk::Result::ERROR_INITIALIZATION_FAILED));
        messages.expect(value);
    });
}

#[test]
fn a_bad_thread_count_is_refused() {
    assert_setting_is_refused("SOFTLANE_THREADS", "-3");
}

#[test]
fn a_bad_subgroup_size_is_refused() {
    assert_setting_is_refused("SOFTLANE_SUBGROUP_SIZE", "12");
}

#[test]
fn an_unknown_cpu_is_refused() {
    assert_setting_is_refused("SOFTLANE_CPU", "abacus");
}

#[test]
fn an_image_that_cannot_be_made_is_refused_by_name() {
    let gpu = Gpu::new();
    let refusal = |info| unsafe { gpu.create_image(&info, None) }.unwrap_err();
    assert_eq!(
        refusal(picture_info(vk::Format::R8_UNORM, 16_385, 1)),
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
    );
    gpu.messages.expect("is 16385, but the limit is 16384");
    assert_eq!(
        refusal(picture_info(vk::Format::R8_UNORM, 16_384, 16_384).array_layers(2048)),
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
    );
    gpu.messages.expect("more than 4294967295 texels");
    assert_eq!(
        refusal(picture_info(vk::Format::R64_SFLOAT, 1, 1)),
        vk::Result::ERROR_FORMAT_NOT_SUPPORTED
    );
    gpu.messages.expect("R64_SFLOAT");
}
