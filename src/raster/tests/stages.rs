//! Tessellation, geometry shaders and transform feedback, in draws of many jobs and rounds.

use super::*;
use crate::host::memory::Region;

const PASS_ON: &str = "layout(vertices = 4) out;
    layout(location = 0) in vec4 given[];
    layout(location = 0) out vec4 levels[];
    void main() {
        gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
        levels[gl_InvocationID] = given[gl_InvocationID];
        gl_TessLevelOuter = float[](given[0].x + given[2].x, given[0].x + given[1].x,
                                    given[1].x + given[3].x, given[2].x + given[3].x);
        gl_TessLevelInner = float[](given[0].y, given[0].z);
    }";

/// Weighs the corners so that both patches at an edge compute the same position.
fn quads(modes: &str) -> String {
    format!(
        "layout(quads, {modes}) in;
        layout(location = 0) out vec4 value;
        layout(location = 1) out vec4 flat_value;
        void main() {{
            vec2 t = gl_TessCoord.xy, s = 1 - t;
            gl_Position = s.y * (s.x * gl_in[0].gl_Position + t.x * gl_in[1].gl_Position)
                        + t.y * (s.x * gl_in[2].gl_Position + t.x * gl_in[3].gl_Position);
            value = flat_value = vec4(t, gl_PrimitiveID, 1);
        }}"
    )
}

/// Patches of four corners over a grid of this many each way that is larger than the frame.
fn patches(pipeline: &Arc<Pipeline>, side: u32, mut levels: impl FnMut() -> [f32; 4]) -> Scene {
    let along = |at: u32, axis: usize| (at as f32 / side as f32 * 1.1 - 0.05) * SIZE[axis] as f32;
    let grid = (0..=side).flat_map(|y| (0..=side).map(move |x| [along(x, 0), along(y, 1)]));
    let mut scene =
        Scene::new(pipeline, grid.map(|at| vertex_at(at, 0.5, 1.0, levels())).collect());
    let firsts = (0..side * side).map(|patch| patch / side * (side + 1) + patch % side);
    scene.indices =
        Some(firsts.flat_map(|at| [at, at + 1, at + side + 1, at + side + 2]).collect());
    scene.state.patch_points = 4;
    scene
}

fn with_stages(fixed: &FixedState, stages: &[(ShaderStage, &str)], main: &str) -> Arc<Pipeline> {
    pipeline_with("", stages, fixed, 16, main)
}

#[test]
fn patches_with_different_levels_cover_each_sample_once() {
    let mut random = fastrand::Rng::with_seed(11);
    for modes in ["equal_spacing, cw", "fractional_odd_spacing, ccw"] {
        let stages = [(ShaderStage::Control, PASS_ON), (ShaderStage::Evaluation, &quads(modes))];
        let pipeline = with_stages(&adding_state(4), &stages, "color = vec4(1);");
        let picture = patches(&pipeline, 5, || [(); 4].map(|()| 0.3 + 5.0 * random.f32())).render();
        assert!(picture.color.iter().all(|&color| color == [1.0; 4]), "{modes}");
        assert_eq!(picture.statistics.control_patches, 25);
    }
}

#[test]
fn a_job_that_amplifies_hugely_takes_bounded_memory_and_keeps_its_order() {
    let copies = "layout(triangles, invocations = 2) in;
        layout(triangle_strip, max_vertices = 9) out;
        layout(location = 0) in vec4 given[];
        layout(location = 0) out vec4 value;
        layout(location = 1, xfb_buffer = 0, xfb_offset = 0) out vec4 flat_value;
        void main() {
            for (int copy = 0; copy < 3; copy++) {
                for (int at = 0; at < 3; at++) {
                    gl_Position = gl_in[0].gl_Position + vec4(at == 1, at == 2, 0, 0) / 50;
                    value = flat_value = vec4(given[at].xyz, 3 * gl_InvocationID + copy);
                    EmitVertex();
                }
                EndPrimitive();
            }
        }";
    let mut fixed = fixed_state();
    fixed.colors[0].as_mut().unwrap().blend = Some([OVER; 2]);
    let stages = [
        (ShaderStage::Control, PASS_ON),
        (ShaderStage::Evaluation, &quads("equal_spacing")),
        (ShaderStage::Geometry, copies),
    ];
    let pipeline = with_stages(&fixed, &stages, "color = vec4(value.xyz + value.w, 0.1);");
    let primitives = 25 * 2 * 40 * 40 * 6;
    let run = |threads, workspace: &Arc<Workspace>| {
        let mut captured = vec![[[0f32; 4]; 3]; primitives];
        let mut feedback = Feedback::default();
        feedback.buffers[0] =
            Some(Region::new(captured.as_mut_ptr().cast(), size_of_val(&captured[..])));
        let scene = patches(&pipeline, 5, || [20.0, 40.0, 40.0, 0.0]);
        (Scene { threads, feedback: Some(feedback), ..scene }.render_in(workspace), captured)
    };

    let workspace = Arc::new(Workspace::new(1));
    let (alone, captured) = run(1, &workspace);
    assert_eq!(alone.statistics.primitives_written[0], primitives as u64);
    assert!(workspace.chunk_bytes() < primitives * size_of::<records::Primitive>() / 2);
    for (number, [[.., patch, copy], ..]) in captured.iter().enumerate() {
        assert_eq!([*patch, *copy], [(number / (primitives / 25)) as f32, (number % 6) as f32]);
    }
    let (together, captured_together) = run(3, &Arc::new(Workspace::new(3)));
    assert!(together.bits() == alone.bits() && captured_together == captured);
    assert_eq!(together.statistics, alone.statistics);
}
