//! Pipelines with the same shaders translate them once, and share the kernels that come out equal.

use std::collections::HashSet;
use std::time::Duration;

use super::*;
use crate::check::Request;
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
        shaders[stage] = Some(Shader {
            spirv,
            entry_point: "main",
            specialization,
            subgroup_size: 32,
            own_layout: None,
        });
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
    assert_eq!([2, 3, 4, 5, 6, 7].map(distinct), [1, 0, 0, 0, 10, 10]);
}

#[test]
fn kernels_with_a_time_limit_are_shared_only_where_their_sites_have_the_same_numbers() {
    let looping = "for (float x = 0; x < value.x; x++) sum += x;";
    let head = "layout(location = 0) in vec4 value; layout(location = 0) out vec4 sum;";
    let vertex = |work: &str| {
        glsl("test.vert", &format!("{head} void main() {{ gl_Position = sum = value; {work} }}"))
    };
    let fragment = glsl("test.frag", &format!("{head} void main() {{ sum = value; {looping} }}"));
    let (specialization, reusable) = (&Specialization::new(), &Reusable::default());
    let compile = |vertex: &[u8]| {
        let mut shaders = ByStage::default();
        for (stage, spirv) in [(ShaderStage::Vertex, vertex), (ShaderStage::Fragment, &fragment)] {
            shaders[stage] = Some(Shader {
                spirv,
                entry_point: "main",
                specialization,
                subgroup_size: 32,
                own_layout: None,
            });
        }
        let description = Description {
            reusable,
            checks: Request { timeout: Some(Duration::from_secs(1)), ..Default::default() },
            shaders,
            layout: &Layout::default(),
            codegen: Codegen::plain(Cpu::Native, Timing::Never),
            fixed: &adding_state(1),
        };
        Pipeline::compile(&description).unwrap()
    };
    let pipelines = ["", "sum *= 2;", looping, looping].map(|work| compile(&vertex(work)));
    let sites = pipelines.each_ref().map(|it| it.probes.as_ref().unwrap().site_count());
    assert_eq!(sites, [1, 1, 2, 2]);
    let first_owners = |stage| {
        let kernels = pipelines.each_ref().map(|it| it.kernel_of(stage).unwrap());
        kernels.map(|kernel| kernels.iter().position(|&it| std::ptr::eq(it, kernel)).unwrap())
    };
    assert_eq!(first_owners(ShaderStage::Vertex), [0, 1, 2, 2]);
    assert_eq!(first_owners(ShaderStage::Fragment), [0, 0, 2, 2]);
}
