//! Pipelines with the same shaders translate them once, and share the kernels that come out equal.

use std::collections::HashSet;

use super::*;
use crate::translate::spirv::TRANSLATIONS;

#[test]
fn a_hundred_states_translate_each_shader_once() {
    let vertex = glsl(
        "test.vert",
        "layout(location = 0) in vec4 position;
         layout(location = 0) out vec4 value;
         void main() { gl_Position = value = position; }",
    );
    let fragment = glsl(
        "test.frag",
        "layout(location = 0) in vec4 value;
         layout(location = 0) out vec4 color;
         void main() { color = sqrt(value); }",
    );
    let (specialization, reusable) = (&Specialization::new(), &Reusable::default());
    let mut shaders = ByStage::default();
    for (stage, spirv) in [(ShaderStage::Vertex, &vertex), (ShaderStage::Fragment, &fragment)] {
        shaders[stage] = Some(Shader { spirv, entry_point: "main", specialization });
    }
    let compile = |number: u32| {
        let (blending, testing) = (number / 10, number % 10);
        let mut fixed = adding_state(1);
        fixed.colors[0].as_mut().unwrap().write_mask =
            vk::ColorComponentFlags::from_raw(1 + blending);
        fixed.depth_stencil = Some(DepthStencil {
            tests_depth: true,
            writes_depth: testing % 2 == 0,
            depth_compare: vk::CompareOp::from_raw(1 + testing as i32 / 2),
            ..DepthStencil::default()
        });
        let description = Description {
            reusable,
            checks: Default::default(),
            shaders,
            layout: &Layout::default(),
            subgroup_size: 32,
            codegen: Codegen::plain(Cpu::Native, Timing::Never),
            fixed: &fixed,
        };
        Pipeline::compile(&description).unwrap()
    };
    let before = TRANSLATIONS.get();
    let pipelines: Vec<_> = (0..100).map(compile).collect();
    assert_eq!(TRANSLATIONS.get() - before, 2);

    let distinct = |kind: usize| {
        let kernels = pipelines.iter().filter_map(|pipeline| pipeline.kernels.all()[kind]);
        kernels.map(std::ptr::from_ref).collect::<HashSet<_>>().len()
    };
    // One vertex kernel, one of tests for each depth state, and one for each blend state.
    assert_eq!([0, 1, 2, 3, 4, 5].map(distinct), [1, 0, 0, 0, 10, 10]);
}
