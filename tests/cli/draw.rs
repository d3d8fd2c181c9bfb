//! `softlane draw`.

use crate::formats::{Png, floats};
use crate::sandbox::{DOUBLE, Finished, Sandbox};

const VERTEX: &str = "#version 450
    layout(location = 0) in vec4 position;
    layout(location = 1) in vec2 uv;
    layout(location = 0) out vec2 at;
    void main() { gl_Position = position; at = uv; }";

const TEXTURED: &str = "#version 450
    layout(binding = 0) uniform sampler2D picture;
    layout(location = 0) in vec2 at;
    layout(location = 0) out vec4 color;
    void main() { color = texture(picture, at); }";

/// Covers the frame, with its texture the right way up.
const QUAD: &str = "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0
vt 0 1\nvt 1 1\nvt 1 0\nvt 0 0
f 1/1 2/2 3/3 4/4\n";

const GREYS: [u8; 4] = [10, 20, 30, 40];

fn textured() -> Sandbox {
    Sandbox::new()
        .with("a.vert", VERTEX)
        .with("a.frag", TEXTURED)
        .with("t.png", Png::new([2, 2], 1, &GREYS).file())
}

/// The red of each pixel of the frame.
fn reds(sandbox: &Sandbox, arguments: &str) -> Vec<u8> {
    sandbox.run(&format!("draw {arguments} -o out.png")).succeeds();
    Png::of(&sandbox.read("out.png")).samples.into_iter().step_by(4).collect()
}

#[test]
fn a_fragment_shader_alone_covers_the_frame_and_needs_no_compiler() {
    let sandbox = textured();
    sandbox.run("compile a.frag --emit spirv -o a.spv").succeeds();
    let mut command = sandbox.command("draw a.spv --texture picture=@t.png --size 2x2 -o out.png");
    Finished::of(command.env("PATH", "")).succeeds();
    let pixels = GREYS.map(|grey| [grey, grey, grey, 255]);
    assert_eq!(Png::of(&sandbox.read("out.png")), Png::new([2, 2], 4, pixels.as_flattened()));
}

#[test]
fn meshes_are_read_as_people_save_them() {
    let relative = QUAD.replace("1/1 2/2 3/3 4/4", "-4/-4 -3/-3 \\\n -2/-2 -1/-1 # a quad");
    let two_parts = QUAD.replace(
        "f 1/1 2/2 3/3 4/4",
        "mtllib absent.mtl\no a\nf 1/1 2/2 3/3\no b\nusemtl m\nf 1/1 3/3 4/4",
    );
    for mesh in [format!("\u{feff}{QUAD}").replace('\n', "\r\n"), relative, two_parts] {
        let sandbox = textured().with("m.obj", &mesh);
        assert_eq!(
            reds(&sandbox, "a.vert a.frag -m m.obj -i picture=@t.png --size 2x2"),
            GREYS,
            "{mesh}"
        );
    }
}

#[test]
fn missing_normals_are_computed() {
    let vertex = VERTEX
        .replace("vec2 uv", "vec3 normal")
        .replace("= uv", "= 0.75 * normal.zx + vec2(0, 0.25)");
    let sandbox = textured().with("a.vert", vertex).with("m.obj", QUAD);
    assert_eq!(reds(&sandbox, "a.vert a.frag -m m.obj -i picture=@t.png --size 1x1"), [20]);
}

#[test]
fn literal_vertices_meet_the_fixed_functions() {
    let vertex = "#version 450
        layout(location = 0) in vec2 corner;
        layout(location = 0) flat out int instance;
        void main() {
            instance = gl_InstanceIndex;
            gl_Position = vec4(corner, 0.25 + 0.5 * instance, 1);
        }";
    let fragment = "#version 450
        layout(location = 0) flat in int instance;
        layout(location = 0) out vec4 color;
        void main() { color = vec4(0.4 + 0.4 * instance, 0, 0, 0.5); }";
    let sandbox = Sandbox::new().with("a.vert", vertex).with("a.frag", fragment);
    // The left pixel and half of the right one, wound counter-clockwise.
    let strip =
        "a.vert a.frag --size 2x1 -a corner=-1,-1,-1,1,0.5,-1,0.5,1 --topology triangle-strip";
    for (flags, expected) in [
        ("--instances 2 --cull back", [102, 0]),
        ("--instances 2 --depth greater", [204, 0]),
        ("--cull front --clear 1,0,0", [255, 255]),
        ("--indices 0,1,2,3 --blend --samples 4 --clear 0.8,0,0", [153, 178]),
    ] {
        let found = reds(&sandbox, &format!("{strip} {flags}"));
        // The mean of the samples may round either way.
        assert!(
            found.iter().zip(expected).all(|(found, wanted)| found.abs_diff(wanted) <= 1),
            "{flags}: {found:?}"
        );
    }
}

#[test]
fn stages_share_uniforms_push_constants_and_constants() {
    let shared = "#version 450
        layout(constant_id = 3) const float K = 0;
        layout(binding = 0) uniform U { float u; };";
    let vertex = format!(
        "{shared} layout(push_constant) uniform V {{ float a; }};
        layout(location = 0) out float sum;
        void main() {{
            sum = a + u + K;
            gl_Position = vec4(gl_VertexIndex == 1 ? 3 : -1, gl_VertexIndex == 2 ? 3 : -1, 0, 1);
        }}"
    );
    let fragment = format!(
        "{shared} layout(push_constant) uniform F {{ layout(offset = 4) float b; }};
        layout(location = 0) flat in float sum;
        layout(location = 0) out vec4 color;
        void main() {{ color = vec4(sum, b, u, K); }}"
    );
    let sandbox = Sandbox::new().with("a.vert", vertex).with("a.frag", fragment);
    let draw = "draw a.vert a.frag --size 1x1 --frame-format rgba32f -o out.bin --uniform u=10 -s K=100 -p a=1";
    sandbox.run(draw).fails(2, &["add --push b=VALUE"]);
    sandbox.run(&format!("{draw} -p F=2")).succeeds();
    assert_eq!(sandbox.read("out.bin"), floats(&[111.0, 2.0, 10.0, 100.0]));
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let sandbox = textured()
        .with("a.comp", DOUBLE)
        .with("far.frag", TEXTURED.replace("location = 0) in", "location = 5) in"))
        .with("m.obj", QUAD)
        .with("comma.obj", QUAD.replace("v 1 1 0", "v 1,0 1,0 0"))
        .with("beyond.obj", QUAD.replace("4/4", "9/4"))
        .with("zero.obj", QUAD.replace("1/1", "0/1"))
        .with("bare.obj", QUAD.replace("1/1 2/2 3/3 4/4", "1 2 3"))
        .with("out.png", "old");
    for (arguments, status, message) in [
        ("a.vert a.frag", 2, "--attribute position: the vertex shader needs this vec4<f32>"),
        ("a.vert a.frag -m comma.obj", 2, "comma.obj: line 3: `1,0` is not a number"),
        (
            "a.vert a.frag -m beyond.obj",
            2,
            "beyond.obj: line 9: a face has vertex 9, but the file has only 4",
        ),
        ("a.vert a.frag -m zero.obj", 2, "zero.obj: line 9"),
        ("a.vert a.frag -m bare.obj", 2, "not every vertex of the mesh has a uv"),
        ("a.vert a.frag -m a.comp", 2, "it has no faces"),
        ("a.vert a.frag -m m.obj -a uv=0,0", 2, "it has 1 vertices, but the others have 4"),
        ("a.vert a.frag -m m.obj -a tint=1", 2, "no such input; it has position, uv"),
        ("a.vert a.frag -m m.obj --count 7", 2, "there are only 6 to draw"),
        ("a.vert a.frag -a 0=0,0,0 -a 1=0,0", 2, "expected 4 values for each element, found 3"),
        ("a.vert a.frag -a 0=0,0,0,1 -a 1=0,0 --indices 1", 2, "1 is beyond the 1 vertices"),
        ("a.frag -m m.obj", 2, "vertices need a vertex shader"),
        ("a.frag --size 0x4", 2, "the frame: a size of 0x4x1"),
        ("a.frag --size 99999x99999", 2, "the device allows"),
        ("a.frag --samples 64", 2, "does not support R8G8B8A8_UNORM images with 64 samples"),
        ("a.frag --frame-format r32ui", 2, "the shader writes f32, which R32_UINT does not hold"),
        ("a.frag --clear 255,0,0", 2, "--clear: 255.0 is not between 0 and 1"),
        ("a.frag a.vert", 1, "a.vert: the command needs a fragment shader, not vertex"),
        ("a.vert far.frag -m m.obj", 1, "reads location 5, which the vertex shader does not write"),
    ] {
        sandbox
            .run(&format!("draw {arguments} -i picture=@t.png -o out.png"))
            .fails(status, &[message]);
        assert_eq!(sandbox.read("out.png"), b"old");
    }
}
