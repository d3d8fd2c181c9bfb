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
    let large = dumping(&sandbox, "run a.comp -b values=zeros:9000000 -o values=/dev/null");
    large.fails(0, &["is not saved: it has more than 32 MiB"]);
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
fn a_dump_replays_on_lavapipe() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE);
    dumping(&sandbox, "run a.comp -b values=1,2").succeeds();
    let report =
        sandbox.shell("$S test new --driver /usr/share/vulkan/icd.d/lvp_icd.$(uname -m).json");
    assert_has(&report.succeeds(), &["1 passed, 0 failed, 0 skipped"]);
}
