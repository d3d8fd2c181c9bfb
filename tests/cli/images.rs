//! `softlane run`, with images and samplers.

use serde_json::{Value, json};

use crate::formats::{Png, floats, npy};
use crate::sandbox::Sandbox;

const INVERT: &str = "
    layout(binding = 0, rgba8) uniform readonly image2D photo;
    layout(binding = 1, rgba8) uniform writeonly image2D result;
    void main() {
        ivec2 at = ivec2(gl_GlobalInvocationID);
        imageStore(result, at, 1 - imageLoad(photo, at));
    }";

/// A shader that has `declarations`, and stores the `vec4` of `expression`.
fn reader(declarations: &str, expression: &str) -> Sandbox {
    Sandbox::with_shader(&format!(
        "{declarations} layout(binding = 9) buffer B {{ vec4 v; }};
        void main() {{ v = {expression}; }}"
    ))
}

fn read(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.run(&format!("run a.comp -b v=zeros --print v --json {flags}")).json()["values"]["v"]
        .take()
}

#[test]
fn pictures_go_in_and_come_out() {
    let sandbox = Sandbox::with_shader(INVERT)
        .with("in.png", Png::new([2, 1], 3, &[1, 2, 3, 4, 5, 6]).file());
    let flags = "-g 2 -i photo=@in.png -i result=zeros:2x1";
    sandbox.run(&format!("run a.comp {flags} -o result=out.png -o result=out.npy")).succeeds();
    let inverted = [254, 253, 252, 0, 251, 250, 249, 0];
    assert_eq!(Png::of(&sandbox.read("out.png")), Png::new([2, 1], 4, &inverted));
    let printed = sandbox.run("run a.comp -g 2 -i photo=@out.npy -i result=zeros:2x1").succeeds();
    assert_eq!(printed, "result: R8G8B8A8_UNORM[1][2] = [[[1, 2, 3, 255], [4, 5, 6, 255]]]\n");
}

#[test]
fn sixteen_bits_survive() {
    let picture = Png { bits: 16, ..Png::new([2, 1], 1, &[1, 2, 254, 253]) };
    let sandbox = reader("layout(binding = 0, r16) uniform image2D t;", "imageLoad(t, ivec2(0))");
    let sandbox = sandbox.with("in.png", picture.file());
    read(&sandbox, "-i t=@in.png -o t=out.png -o t=out.bin");
    assert_eq!(Png::of(&sandbox.read("out.png")), picture);
    assert_eq!(sandbox.read("out.bin"), [2, 1, 253, 254]);
}

#[test]
fn shallow_pictures_keep_their_values() {
    for (bits, packed, stored) in [(1, 0x80, 1), (2, 0x80, 2), (4, 0x30, 3)] {
        let file = Png { bits, ..Png::new([1, 1], 1, &[packed]) }.file();
        let white = (1 << bits) - 1;
        for (ty, scale) in [("usampler2D", 1), ("sampler2D", white)] {
            let fetch = format!("round(vec4(texelFetch(t, ivec2(0), 0)) * {scale})");
            let sandbox = reader(&format!("layout(binding = 0) uniform {ty} t;"), &fetch);
            let found = read(&sandbox.with("t.png", &file), "-i t=@t.png");
            assert_eq!(found[0], f64::from(stored), "{ty} of {bits} bits");
        }
    }
}

#[test]
fn true_is_one_in_every_format() {
    let mask = npy("'|b1'", "False", "(2,)", &[1, 0]);
    for (ty, flags) in [
        ("sampler1D", "-i t=@t.npy"),
        ("sampler1D", "-i t=@t.npy --format t=rgba16"),
        ("isampler1D", "-i t=@t.npy"),
        ("sampler1D", "-i t=True,False --format t=r8"),
    ] {
        let sandbox =
            reader(&format!("layout(binding = 0) uniform {ty} t;"), "texelFetch(t, 0, 0)");
        assert_eq!(read(&sandbox.with("t.npy", &mask), flags)[0], 1.0, "{ty} {flags}");
    }
}

#[test]
fn an_image_goes_through_text() {
    let picture = Png::new([1, 2], 4, &[1, 2, 3, 4, 5, 6, 7, 8]);
    let sandbox = Sandbox::with_shader(INVERT).with("in.png", picture.file());
    for name in ["t.csv", "t.json"] {
        let call = "run a.comp -g 1,2 -i result=zeros:1x2";
        sandbox.run(&format!("{call} -i photo=@in.png -o result={name}")).succeeds();
        sandbox.run(&format!("{call} -i photo=@{name} -o result=out.png")).succeeds();
        assert_eq!(Png::of(&sandbox.read("out.png")), picture, "{name}");
    }
    assert_eq!(sandbox.text("t.csv"), "254,253,252,251\n250,249,248,247\n");
}

#[test]
fn sampler_options_take_effect() {
    let row = npy("'<f4'", "False", "(1, 2)", &floats(&[2.0, 4.0]));
    let combined = "layout(binding = 0) uniform sampler2D t;";
    let separate =
        "layout(binding = 0) uniform texture2D t; layout(binding = 1) uniform sampler s;";
    for (declarations, sampler, name) in [(combined, "t", "t"), (separate, "sampler2D(t, s)", "s")]
    {
        let at = |u: &str, lod| format!("textureLod({sampler}, vec2({u}, 0.5), {lod}).r");
        let samples = format!("vec4({}, {}, {}, 0)", at("0.375", 0), at("1.25", 0), at("0.25", 1));
        let sandbox = reader(declarations, &samples).with("t.npy", &row);
        for (options, expected) in [
            ("linear", [2.5, 2.0, 2.0, 0.0]),
            ("nearest,clamp-to-edge", [2.0, 4.0, 2.0, 0.0]),
            ("nearest,clamp_to_border,opaque-white", [2.0, 1.0, 2.0, 0.0]),
            ("mirrored-repeat,mipmap", [2.5, 4.0, 3.0, 0.0]),
        ] {
            let flags = format!("-i t=@t.npy --sampler {name}={options}");
            assert_eq!(read(&sandbox, &flags), json!(expected), "{flags}");
        }
    }
}

#[test]
fn every_kind_of_image_is_bound() {
    let files = |sandbox: Sandbox| {
        sandbox
            .with("strip.png", Png::new([1, 6], 1, &[0, 0, 0, 255, 0, 0]).file())
            .with("layers.npy", npy("'<f4'", "False", "(2, 1, 1)", &floats(&[5.0, 6.0])))
            .with("depth.npy", npy("'<f4'", "False", "(1, 1)", &floats(&[0.5])))
    };
    for (ty, expression, flags, expected) in [
        ("samplerCube t", "texture(t, vec3(0, -1, 0)).g", "-i t=@strip.png --sampler nearest", 1.0),
        ("usampler2D t", "texelFetch(t, ivec2(0, 3), 0).b", "-i t=@strip.png", 255.0),
        ("sampler2DArray t", "texture(t, vec3(0, 0, 1)).r", "-i t=@layers.npy", 6.0),
        ("sampler3D t", "texture(t, vec3(0.5)).r", "-i t=@layers.npy", 5.5),
        ("sampler1D t", "texelFetch(t, 1, 0).r", "-i t=0,0.5,1 --format t=r16f", 0.5),
        ("samplerBuffer t", "texelFetch(t, 1).g", "-i t=1,2,3,4,5,6,7,8", 6.0),
        ("sampler2DMS t", "textureSamples(t)", "-i t=zeros:2x2", 4.0),
        ("sampler2D t[2]", "textureSize(t[1], 0).y", "-i t[0]=zeros:1x1 -i t[1]=@strip.png", 6.0),
        (
            "sampler2DShadow t",
            "texture(t, vec3(0, 0, 0.25))",
            "-i t=@depth.npy --format t=D32_SFLOAT --sampler compare:less",
            1.0,
        ),
    ] {
        let sandbox = files(reader(
            &format!("layout(binding = 0) uniform {ty};"),
            &format!("vec4({expression})"),
        ));
        assert_eq!(read(&sandbox, flags)[0], expected, "{ty}");
    }
}

#[test]
fn a_texel_buffer_is_written() {
    let sandbox = Sandbox::with_shader(
        "layout(binding = 0, r32i) uniform iimageBuffer t; void main() { imageAtomicAdd(t, 1, 5); }",
    );
    assert_eq!(sandbox.run("run a.comp -i t=1,-2").succeeds(), "t: R32_SINT[2] = [1, 3]\n");
}

#[test]
fn a_wrong_image_is_named_and_nothing_is_written() {
    let picture = Png::new([1, 1], 4, &[1, 2, 3, 4]).file();
    let sandbox = Sandbox::with_shader(INVERT)
        .with("in.png", &picture)
        .with("cut.png", &picture[..45])
        .with("bright.npy", npy("'<f4'", "False", "(1, 1)", &floats(&[2.0])))
        .with("pairs.npy", npy("'|u1'", "False", "(1, 1, 2)", &[1, 2]))
        .with("row.npy", npy("'|u1'", "False", "(2,)", &[1, 2]))
        .with("out.png", "old");
    for (flags, message) in [
        ("", "add --image photo=@FILE.png"),
        ("-i photo=@cut.png", "--image photo: cut.png: not a whole PNG file"),
        ("-i photo=@absent.png", "cannot read absent.png"),
        ("-i photo=@bright.npy", "texel 0, as R8G8B8A8_UNORM: 2.0 is not between 0 and 1"),
        ("-i photo=@pairs.npy", "it has 2 channels, but R8G8B8A8_UNORM has 4"),
        ("-i photo=@row.npy", "has a size of WIDTHxHEIGHT, not 2"),
        ("-i photo=zeros:0x4", "an image cannot be 0x4"),
        ("-i photo=zeros:20000x1", "--image photo: a size of 20000x1x1"),
        ("-i photo=zeros:4000000000x4000000000", "an image holds at most"),
        (
            "-i photo=@in.png --format photo=r32f",
            "declares R8G8B8A8_UNORM, but --format is R32_SFLOAT",
        ),
        ("-i photo=@in.png --format photo=rgba9", "`rgba9` is no format"),
        ("-i photo=@in.png --sampler photo=linear", "the shader has no such sampler"),
    ] {
        sandbox
            .run(&format!("run a.comp -i result=zeros:1x1 -o result=out.png {flags}"))
            .fails(2, &[message]);
        assert_eq!(sandbox.read("out.png"), b"old");
    }
}

#[test]
fn a_wrong_sampler_or_type_is_named() {
    let sandbox = reader("layout(binding = 0) uniform sampler2D t;", "texture(t, vec2(0))");
    for (flags, message) in [
        ("--sampler cubic", "`cubic` is not an option of a sampler"),
        ("--sampler unnormalized", "unnormalized needs clamp-to-edge"),
        ("--sampler compare:7", "`7` is not a comparison"),
        ("--format t=rgba8ui", "the shader reads f32, which R8G8B8A8_UINT does not hold"),
        ("--format v=rgba8", "storage buffer at set 0, binding 9, not an image"),
    ] {
        sandbox.run(&format!("run a.comp -b v=zeros -i t=zeros:1x1 {flags}")).fails(2, &[message]);
    }
}
