//! The units that `VK_EXT_depth_bias_control` gives a constant bias.

use ash::ext::depth_bias_control;
use ash::vk::{self, DepthBiasRepresentationEXT as Representation};

use crate::canvas::{COLOR, DEPTH, GRAPHICS, Points, rendering};
use crate::gpu::Gpu;

fn unit(representation: Representation) -> vk::DepthBiasRepresentationInfoEXT<'static> {
    vk::DepthBiasRepresentationInfoEXT::default()
        .depth_bias_representation(representation)
        .depth_bias_exact(true)
}

/// It draws a triangle's corners, with a bias of a quarter unless that is dynamic.
fn pipeline(gpu: &Gpu, dynamic: &[vk::DynamicState]) -> vk::Pipeline {
    let points = Points { dynamic, depth_format: DEPTH, ..Points::of("0") };
    let mut float = unit(Representation::FLOAT);
    let rasterization = vk::PipelineRasterizationStateCreateInfo::default()
        .polygon_mode(vk::PolygonMode::POINT)
        .depth_bias_enable(true)
        .depth_bias_constant_factor(0.25)
        .line_width(1.0)
        .push_next(&mut float);
    let triangles = vk::PipelineInputAssemblyStateCreateInfo::default()
        .topology(vk::PrimitiveTopology::TRIANGLE_LIST);
    let writes = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(true)
        .depth_write_enable(true)
        .depth_compare_op(vk::CompareOp::ALWAYS);
    points.with_info(gpu, |info| {
        let info = info.rasterization_state(&rasterization).input_assembly_state(&triangles);
        gpu.graphics_pipeline(Default::default(), info.depth_stencil_state(&writes))
    })
}

#[test]
fn a_pipeline_or_a_command_chooses_the_unit() {
    let mut features = vk::PhysicalDeviceDepthBiasControlFeaturesEXT::default()
        .depth_bias_control(true)
        .least_representable_value_force_unorm_representation(true)
        .float_representation(true)
        .depth_bias_exact(true);
    let gpu = Gpu::with(&[depth_bias_control::NAME], &mut [&mut features]);
    let control = depth_bias_control::Device::new(&gpu.instance, &gpu);
    let depth_after = |pipeline, set: &dyn Fn(vk::CommandBuffer)| {
        let (color, depth) = (gpu.canvas(COLOR), gpu.canvas(DEPTH));
        gpu.run(|commands| unsafe {
            gpu.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
            set(commands);
            let (colors, depth) = ([color.cleared(0)], depth.cleared(0));
            gpu.cmd_begin_rendering(commands, &rendering(&colors).depth_attachment(&depth));
            gpu.points(commands, 0..3);
            gpu.cmd_end_rendering(commands);
        });
        f32::from_bits(gpu.texels(depth.picture)[0])
    };
    let set = |commands, representation, constant| unsafe {
        let mut unit = unit(representation);
        let info = vk::DepthBiasInfoEXT::default().depth_bias_constant_factor(constant);
        (control.fp().cmd_set_depth_bias2_ext)(commands, &info.push_next(&mut unit));
    };

    assert_eq!(depth_after(pipeline(&gpu, &[]), &|_| ()), 0.75);
    let dynamic = pipeline(&gpu, &[vk::DynamicState::DEPTH_BIAS]);
    assert_eq!(depth_after(dynamic, &|on| set(on, Representation::FLOAT, -0.125)), 0.375);
    let forced = Representation::LEAST_REPRESENTABLE_VALUE_FORCE_UNORM;
    assert_eq!(depth_after(dynamic, &|on| set(on, forced, 1_048_576.0)), 0.5625);
    // The older command goes back to the format's own unit.
    let both = |commands| unsafe {
        set(commands, Representation::FLOAT, 1.0);
        gpu.cmd_set_depth_bias(commands, 2.0, 0.0, 0.0);
    };
    assert_eq!(depth_after(dynamic, &both), 0.5f32.next_up().next_up());
}
