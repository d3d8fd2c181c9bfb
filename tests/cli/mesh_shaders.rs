//! Task and mesh shaders, through `softlane draw`.

use crate::sandbox::{Finished, Sandbox};

const START: &str = "#version 450\n#extension GL_EXT_mesh_shader : require\n";

/// The workgroup with the number `n` asks for `n + 1` meshes.
const TASK: &str = "
    struct Payload { uint first, shade; };
    taskPayloadSharedEXT Payload payload;
    void main() {
        payload = Payload(gl_WorkGroupID.x, 10 * (gl_WorkGroupID.x + 1));
        EmitMeshTasksEXT(gl_WorkGroupID.x + 1, 1, 1);
    }";

const FRAGMENT: &str = "
    layout(location = 0) perprimitiveEXT flat in uint shade;
    layout(location = 0) out uint color;
    void main() { color = shade; }";

/// A point in each of `count` columns of four. `more` may change the outputs of the invocation `i`.
fn mesh(declarations: &str, [count, column, shade]: [&str; 3], more: &str) -> String {
    format!(
        "{START}layout(local_size_x = 4) in;
        layout(points, max_vertices = 4, max_primitives = 4) out;
        layout(location = 0) perprimitiveEXT flat out uint shade[];
        {declarations}
        void main() {{
            uint i = gl_LocalInvocationIndex;
            SetMeshOutputsEXT({count}, {count});
            gl_MeshVerticesEXT[i].gl_Position = vec4((({column}) + 0.5) / 2 - 1, 0, 0.5, 1);
            gl_MeshVerticesEXT[i].gl_PointSize = 1;
            gl_PrimitivePointIndicesEXT[i] = i;
            shade[i] = {shade};
            {more}
        }}"
    )
}

fn sandbox(mesh: &str) -> Sandbox {
    Sandbox::new()
        .with("a.task", format!("{START}{TASK}"))
        .with("a.mesh", mesh)
        .with("a.frag", format!("{START}{FRAGMENT}"))
}

/// Each tier must draw these four pixels.
fn assert_draws(mesh: &str, arguments: &str, expected: [u32; 4]) {
    let sandbox = sandbox(mesh);
    let line = format!("draw {arguments} --size 4x1 --frame-format r32ui -o out.bin");
    for tier in ["never", "quick", "eager"] {
        Finished::of(sandbox.command(&line).env("SOFTLANE_COMPILE", tier)).succeeds();
        assert_eq!(sandbox.read("out.bin"), bytemuck::bytes_of(&expected), "{tier}");
    }
}

#[test]
fn tasks_hand_payloads_to_their_meshes_and_later_ones_paint_last() {
    let payload = "struct Payload { uint first, shade; }; taskPayloadSharedEXT Payload payload;";
    let parts = ["1", "payload.first + gl_WorkGroupID.x", "payload.shade + gl_WorkGroupID.x"];
    assert_draws(&mesh(payload, parts, ""), "a.task a.mesh a.frag --groups 3", [10, 20, 30, 31]);
}

#[test]
fn culled_primitives_and_those_without_a_vertex_are_dropped() {
    let more = "gl_MeshPrimitivesEXT[i].gl_CullPrimitiveEXT = i == 1;
        if (i == 2) gl_PrimitivePointIndicesEXT[i] = 4;";
    assert_draws(&mesh("", ["4", "i", "i + 1"], more), "a.mesh a.frag", [1, 0, 0, 4]);
}

#[test]
fn counts_and_writes_past_the_declared_outputs_are_harmless() {
    let push = "layout(push_constant) uniform Push { uint far; };";
    let shader = mesh(push, ["far", "i", "i + 1"], "shade[far + i] = 9;");
    assert_draws(&shader, "a.mesh a.frag -p far=4000000000", [1, 2, 3, 4]);
}

#[test]
fn options_that_do_not_fit_the_stages_are_refused() {
    let sandbox = sandbox(&mesh("", ["4", "i", "1"], "")).with(
        "b.frag",
        "#version 450\nlayout(location = 0) out uint color; void main() { color = 1; }",
    );
    for (arguments, text) in [
        ("a.mesh a.frag --count 3", "makes its own vertices"),
        ("a.mesh a.frag --groups 60000,60000", "beyond the device's limit"),
        ("b.frag --groups 2", "needs a mesh shader"),
    ] {
        sandbox.run(&format!("draw {arguments} --frame-format r32ui -o out.bin")).fails(2, &[text]);
    }
}
