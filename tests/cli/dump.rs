//! `SOFTLANE_DUMP`, and the replay of what it saves.

use std::fs;

use crate::sandbox::{DOUBLE, Finished, Sandbox, assert_has};

fn dumping(sandbox: &Sandbox, arguments: &str) -> Finished {
    Finished::of(sandbox.command(arguments).env("SOFTLANE_DUMP", "new/dump"))
}

/// The contents of the dumped files with this extension.
fn dumped(sandbox: &Sandbox, extension: &str) -> Vec<Vec<u8>> {
    let paths = fs::read_dir(sandbox.path("new/dump")).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().unwrap() == extension);
    paths.map(|path| fs::read(path).unwrap()).collect()
}

#[test]
fn a_dispatch_replays_with_its_results() {
    let sandbox = Sandbox::with_shader(
        "layout(constant_id = 3) const double SCALE = 1;
         layout(push_constant) uniform Push { float add; };
         layout(set = 1, binding = 4) buffer Values { float values[]; };
         layout(binding = 0) uniform Factors { vec2 factors; };
         layout(binding = 1) uniform sampler2D picture;
         layout(binding = 2, r32f) uniform image3D volume;
         layout(binding = 3) uniform usamplerBuffer table;
         void main() {
             values[1] = float(values[0] * SCALE) * factors.y + add + texelFetch(table, 2).x;
             imageStore(volume, ivec3(2, 1, 1), textureLod(picture, vec2(1.2, 0.6), 0));
         }",
    );
    let picture = "draw a.frag --size 5x3 -o in.png";
    let gradient = "#version 450\nlayout(location = 0) in vec4 uv;
                    layout(location = 0) out vec4 colour; void main() { colour = uv.xyxw + uv.yyyz / 4; }";
    let sandbox = sandbox.with("a.frag", gradient);
    sandbox.run(picture).succeeds();
    let call = "run a.comp -s SCALE=3 -p 0.5 -b values=2,0,nan -b factors=0,10 -i picture=@in.png \
                --sampler mirrored-repeat -i volume=zeros:3x2x2 --format table=r8ui -i table=1,2,3";
    for _ in 0..2 {
        assert_has(&dumping(&sandbox, call).succeeds(), &["[2.0, 63.5, NaN]"]);
    }
    sandbox.run("compile a.comp --emit spirv -o a.spv").succeeds();
    assert_eq!(dumped(&sandbox, "spv"), [sandbox.read("a.spv")]);
    let [script] = &dumped(&sandbox, "amber")[..] else { panic!("not one script") };
    let script = String::from_utf8(script.clone()).unwrap();
    assert_eq!(script.matches("\nEXPECT ").count(), 2, "{script}");

    let sandbox = sandbox.with("changed.amber", script.replace("mirrored_repeat", "repeat"));
    assert_has(&sandbox.run("test new changed.amber").exits(1), &["PASS new/", "FAIL changed"]);
}

#[test]
fn a_draw_replays_with_its_state_and_its_large_data_is_stored_once() {
    let sandbox = Sandbox::new()
        .with("stone.comp", include_str!("../../examples/scene/stone.comp"))
        .with("terrain.glsl", include_str!("../../examples/scene/terrain.glsl"))
        .with("scene.vert", include_str!("../../examples/scene/scene.vert"))
        .with("scene.frag", include_str!("../../examples/scene/scene.frag"))
        .with("column.obj", include_str!("../../examples/scene/column.obj"));
    sandbox.run("run stone.comp -g 16,16 -i stone=zeros:256x256 -o stone=stone.png").succeeds();
    let draw = |height| {
        let call = format!(
            "draw scene.vert scene.frag --mesh column.obj --instances 4096 --cull back --blend -i stone=@stone.png \
            --sampler mipmap -p eye=3,{height},18 -p sun=-0.8,0.55,0.1 -p aspect=2 --size 64x32 -o {height}.png"
        );
        let mut command = sandbox.command(&call);
        Finished::of(command.env("SOFTLANE_DUMP", "new/dump").env("SOFTLANE_DUMP_PICTURES", "1"))
            .succeeds();
    };
    draw(14);
    draw(9);
    assert_eq!((dumped(&sandbox, "amber").len(), dumped(&sandbox, "bin").len()), (2, 1));
    sandbox.run("test new --fail-on-skip").succeeds();
    let pixels = |file: &[u8]| {
        let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        reader.next_frame(&mut pixels).map(|_| pixels).unwrap()
    };
    assert!(
        dumped(&sandbox, "png").iter().any(|file| pixels(file) == pixels(&sandbox.read("9.png")))
    );

    let script = String::from_utf8(dumped(&sandbox, "amber").remove(0)).unwrap();
    for (name, old, new) in
        [("cull", "CULL_MODE back", "CULL_MODE front"), ("mip", "MIPMAP_MODE linear", "")]
    {
        fs::write(sandbox.path(&format!("new/dump/{name}.amber")), script.replace(old, new))
            .unwrap();
        assert_has(&sandbox.run(&format!("test new/dump/{name}.amber")).exits(1), &["expected"]);
    }
}

#[test]
fn layers_cubes_and_device_addresses_replay() {
    let script = "#!amber
SHADER compute main GLSL
#version 450
#extension GL_EXT_buffer_reference : require
layout(buffer_reference) buffer Leaf { float value; };
layout(buffer_reference) buffer Root { Leaf leaf; };
layout(push_constant) uniform Push { Root root; };
layout(binding = 0) uniform samplerCube sky;
layout(binding = 1, r32f) uniform image2DArray sheets;
void main() {
  root.leaf.value += textureLod(sky, vec3(0, -1, 0), 0).y;
  imageStore(sheets, ivec3(1, 0, 2), imageLoad(sheets, ivec3(0, 0, 1)) + root.leaf.value);
}
END
BUFFER leaf DATA_TYPE float DATA 0.5 END
BUFFER root DATA_TYPE uint32 DATA 0 0x200007 END
BUFFER push DATA_TYPE uint32 DATA 0 0x200009 END
DEVICE_ADDRESS leaf 0x20000700000000
DEVICE_ADDRESS root 0x20000900000000
IMAGE sky FORMAT R32_SFLOAT DIM_2D WIDTH 1 HEIGHT 1 VIEW cube LAYERS 6 SWIZZLE zero r zero one SERIES_FROM 10 INC_BY 10
IMAGE sheets FORMAT R32_SFLOAT DIM_2D WIDTH 2 HEIGHT 1 VIEW 2d_array LAYERS 3 SERIES_FROM 0 INC_BY 1
SAMPLER nearest
PIPELINE compute pipeline
  ATTACH main
  BIND BUFFER push AS push_constant
  BIND BUFFER sky AS combined_image_sampler SAMPLER nearest DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER sheets AS storage_image DESCRIPTOR_SET 0 BINDING 1
END
RUN pipeline 1 1 1
EXPECT leaf IDX 0 EQ 40.5
EXPECT sheets IDX 20 EQ 42.5
";
    let sandbox = Sandbox::new().with("a.amber", script);
    dumping(&sandbox, "test a.amber --fail-on-skip").succeeds();
    let [saved] = &dumped(&sandbox, "amber")[..] else { panic!("not one script") };
    let saved = String::from_utf8_lossy(saved);
    assert_eq!(
        ["\nDEVICE_ADDRESS ", "\nEXPECT "].map(|it| saved.matches(it).count()),
        [2, 2],
        "{saved}"
    );
    sandbox.run("test new --fail-on-skip").succeeds();
}

#[test]
fn the_runners_own_kinds_of_binding_replay() {
    let sandbox = Sandbox::new()
        .with("a.amber", include_str!("../shaders/amber_bindings.amber"))
        .with("b.amber", include_str!("../shaders/amber_images.amber"));
    dumping(&sandbox, "test a.amber b.amber").succeeds();
    assert!(dumped(&sandbox, "amber").len() >= 2);
    sandbox.run("test new --fail-on-skip").succeeds();
}

#[test]
fn bindings_still_alias_and_only_the_first_dispatches_are_saved() {
    let sandbox = Sandbox::new().with(
        "a.amber",
        "#!amber
SHADER compute shader GLSL
#version 450
layout(binding = 0) coherent buffer Whole { uint whole[]; };
layout(binding = 1) coherent buffer Part { uint part[]; };
void main() { part[0] += 1; whole[0] = whole[64] + part.length(); }
END
BUFFER data DATA_TYPE uint32 SIZE 128 FILL 7
PIPELINE compute pipeline
  ATTACH shader
  BIND BUFFER data AS storage DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER data AS storage_dynamic DESCRIPTOR_SET 0 BINDING 1 OFFSET 256 DESCRIPTOR_RANGE 8
END
REPEAT 9
  RUN pipeline 1 1 1
END
EXPECT data IDX 0 EQ 18
",
    );
    dumping(&sandbox, "test a.amber").succeeds();
    assert_has(&sandbox.run("test new").succeeds(), &["4 passed"]);
}

#[test]
fn what_cannot_be_saved_is_said_and_the_program_goes_on() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE);
    let large = dumping(&sandbox, "run a.comp -b values=zeros:70000000 -o values=/dev/null");
    large.fails(0, &["is not saved: it has more than 256 MiB"]);
    assert_eq!((dumped(&sandbox, "spv").len(), dumped(&sandbox, "amber").len()), (1, 0));

    let blocked = Sandbox::new().with("a.comp", DOUBLE).with("new", "a file");
    let finished = dumping(&blocked, "run a.comp -b values=4");
    assert_eq!(finished.stderr.matches("SOFTLANE_DUMP: cannot save").count(), 1, "{finished:?}");
    assert_has(&finished.succeeds(), &["[8.0]"]);
}

#[test]
fn a_subgroup_size_is_demanded_only_if_the_shader_can_observe_it() {
    for (statement, observes) in [
        ("barrier(); v += 1", false),
        ("v = gl_SubgroupSize", true),
        ("v = subgroupAdd(v)", true),
        ("subgroupBarrier(); v += 1", true),
    ] {
        let sandbox = Sandbox::with_shader(&format!(
            "#extension GL_KHR_shader_subgroup_arithmetic : require
            layout(binding = 0) buffer B {{ uint v; }};
            void step() {{ {statement}; }} void main() {{ step(); }}"
        ));
        dumping(&sandbox, "run a.comp -b v=1").succeeds();
        let script = String::from_utf8(dumped(&sandbox, "amber").concat()).unwrap();
        assert_eq!(script.contains("REQUIRED_SIZE"), observes, "{statement}");
        assert_has(&sandbox.run("test new").succeeds(), &["1 passed"]);
    }
}

#[test]
#[cfg_attr(emulated, ignore = "lavapipe is the host's")]
fn a_dump_replays_on_lavapipe() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE);
    dumping(&sandbox, "run a.comp -b values=1,2").succeeds();
    let report =
        sandbox.shell("$S test new --driver /usr/share/vulkan/icd.d/lvp_icd.$(uname -m).json");
    assert_has(&report.succeeds(), &["1 passed, 0 failed, 0 skipped"]);
}
