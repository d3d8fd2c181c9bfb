//! Checked mode and the time limit, where only the API can reach them.

use ash::{ext, vk};

use crate::gpu::{Gpu, PATIENCE};
use crate::kernel::{storage_write, with_data};
use crate::process::alone;

const CHECK: &[(&str, &str)] = &[("SOFTLANE_CHECK", "1")];

#[test]
fn a_messenger_hears_once_of_an_address_past_its_buffer_with_the_name_of_the_pipeline() {
    alone(CHECK, || {
        let gpu = Gpu::new();
        let (unused, target) = (gpu.buffer(1), gpu.buffer(4));
        let kernel = gpu.kernel(
            &unused,
            "#extension GL_EXT_buffer_reference : require
            layout(buffer_reference) buffer Words { uint words[]; };
            layout(push_constant) uniform Push { Words target; };
            void main() { target.words[gl_WorkGroupID.x] = 1; }",
        );
        let name = vk::DebugUtilsObjectNameInfoEXT::default()
            .object_handle(kernel.pipeline)
            .object_name(c"fill");
        let utils = ext::debug_utils::Device::new(&gpu.instance, &gpu);
        unsafe { utils.set_debug_utils_object_name(&name) }.unwrap();
        let info = vk::BufferDeviceAddressInfo::default().buffer(target.handle);
        let address = unsafe { gpu.get_buffer_device_address(&info) };
        let run = |groups| {
            gpu.run(|commands| {
                gpu.push(commands, &kernel, 0, &address.to_ne_bytes());
                gpu.dispatch(commands, &kernel, groups);
            })
        };
        [4, 6, 6].into_iter().for_each(run);
        gpu.messages.expect("pipeline 'fill', 2 times");
    });
}

#[test]
fn an_unwritten_descriptor_is_reported_but_not_a_null_one_nor_a_robust_access() {
    alone(CHECK, || {
        let gpu = Gpu::new();
        let buffer = gpu.buffer(1);
        let layout = gpu.layout(&[(vk::DescriptorType::STORAGE_BUFFER, 1); 2], Default::default());
        let glsl =
            "layout(binding = 1) buffer Other { uint other; }; void main() { data[9] = other; }";
        let kernels = [(); 2].map(|()| gpu.kernel_with(layout, &with_data(glsl)));
        let (bound, null) =
            ([buffer.whole()], [vk::DescriptorBufferInfo::default().range(vk::WHOLE_SIZE)]);
        let writes = [(0, 0, &bound), (0, 1, &null), (1, 0, &bound)]
            .map(|(which, binding, info)| storage_write(kernels[which].set, binding, info));
        unsafe { gpu.update_descriptor_sets(&writes, &[]) };
        gpu.run(|commands| gpu.dispatch(commands, &kernels[0], 3));
        gpu.run(|commands| gpu.dispatch(commands, &kernels[1], 5));
        gpu.messages.expect("5 times");
    });
}

#[test]
fn the_robustness_of_a_stage_overrides_that_of_its_pipeline_and_of_the_device() {
    use vk::PipelineRobustnessBufferBehaviorEXT as Behavior;
    alone(CHECK, || {
        let mut feature =
            vk::PhysicalDevicePipelineRobustnessFeaturesEXT::default().pipeline_robustness(true);
        let gpu = Gpu::with(&[ext::pipeline_robustness::NAME], &mut [&mut feature]);
        let (buffer, glsl) = (gpu.buffer(1), "void main() { data[9] = 1; }");
        let mut kernel = gpu.kernel(&buffer, glsl);
        let asked = vk::PipelineRobustnessCreateInfoEXT::default();
        let strict = asked.storage_buffers(Behavior::DISABLED);
        for (groups, of_stage) in [(3, Some(asked.uniform_buffers(Behavior::DISABLED))), (5, None)]
        {
            let (mut of_pipeline, mut of_stage) = (strict, of_stage);
            let mut info = gpu.pipeline_info(kernel.layout, &with_data(glsl));
            if let Some(of_stage) = &mut of_stage {
                info.stage = info.stage.push_next(of_stage);
            }
            kernel.pipeline = gpu.pipeline(Default::default(), info.push_next(&mut of_pipeline));
            gpu.run(|commands| gpu.dispatch(commands, &kernel, groups));
        }
        gpu.messages.expect("5 times");
    });
}

#[test]
fn uniform_buffers_have_a_robustness_of_their_own() {
    use vk::DescriptorType as Type;
    use vk::PipelineRobustnessBufferBehaviorEXT as Behavior;
    alone(CHECK, || {
        let mut feature =
            vk::PhysicalDevicePipelineRobustnessFeaturesEXT::default().pipeline_robustness(true);
        let gpu = Gpu::with(&[ext::pipeline_robustness::NAME], &mut [&mut feature]);
        let glsl = with_data(
            "layout(binding = 1) uniform Table { uvec4 table[9]; }; void main() { data[0] = table[8].x; }",
        );
        let bindings = [(Type::STORAGE_BUFFER, 1), (Type::UNIFORM_BUFFER, 1)];
        let mut kernel = gpu.kernel_with(gpu.layout(&bindings, Default::default()), &glsl);
        gpu.write_buffers(kernel.set, 0, Type::STORAGE_BUFFER, &[gpu.buffer(1).handle]);
        gpu.write_buffers(kernel.set, 1, Type::UNIFORM_BUFFER, &[gpu.buffer(4).handle]);
        let asked = vk::PipelineRobustnessCreateInfoEXT::default();
        let (strict_storage, strict_uniform) =
            (asked.storage_buffers(Behavior::DISABLED), asked.uniform_buffers(Behavior::DISABLED));
        for (groups, mut robustness) in [(3, strict_storage), (5, strict_uniform)] {
            let info = gpu.pipeline_info(kernel.layout, &glsl).push_next(&mut robustness);
            kernel.pipeline = gpu.pipeline(Default::default(), info);
            gpu.run(|commands| gpu.dispatch(commands, &kernel, groups));
        }
        gpu.messages.expect("5 times");
    });
}

#[test]
fn an_unwritten_image_and_an_index_past_an_array_of_them_are_reported() {
    alone(CHECK, || {
        let gpu = Gpu::new();
        let buffer = gpu.buffer(1);
        let bindings = [
            (vk::DescriptorType::STORAGE_BUFFER, 1),
            (vk::DescriptorType::COMBINED_IMAGE_SAMPLER, 2),
        ];
        let glsl = "layout(binding = 1) uniform sampler2D maps[2];
            void main() { data[0] = uint(textureLod(maps[data[0]], vec2(0), 0).x); }";
        let kernel = gpu.kernel_with(gpu.layout(&bindings, Default::default()), &with_data(glsl));
        unsafe {
            gpu.update_descriptor_sets(&[storage_write(kernel.set, 0, &[buffer.whole()])], &[])
        };
        for (index, message) in [
            (1, "descriptor: the descriptor of 'maps' was never written"),
            (2, "bounds: a read of 'maps' is out of bounds: index 2, size 2"),
        ] {
            buffer.write(&[index]);
            gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
            gpu.messages.expect(message);
        }
    });
}

#[test]
fn a_timeout_wakes_every_waiter_and_the_device_can_be_destroyed() {
    alone(&[("SOFTLANE_TIMEOUT", "0.1")], || {
        let gpu = Gpu::new();
        let buffer = gpu.buffer(1);
        let kernel = gpu.kernel(&buffer, "void main() { while (data[0] == 0) {} }");
        let (device, never_submitted) = (ash::Device::clone(&gpu), gpu.fence());
        let wait = move |fence| unsafe { device.wait_for_fences(&[fence], true, PATIENCE) };
        std::thread::scope(|scope| {
            let bystander = scope.spawn(|| wait(never_submitted));
            let fence = gpu.submit(gpu.record(|commands| gpu.dispatch(commands, &kernel, 1)));
            assert_eq!(wait(fence.unwrap()), Err(vk::Result::ERROR_DEVICE_LOST));
            assert_eq!(bystander.join().unwrap(), Err(vk::Result::ERROR_DEVICE_LOST));
        });
        gpu.messages.expect("this loop was still running after 0.1 s");
        gpu.is_lost.set(true);
    });
}
