//! `--check` on each command, the form of reports, `debugPrintfEXT` and `SOFTLANE_TIMEOUT`.

use std::process::Command;

use serde_json::json;

use crate::sandbox::{Finished, SOFTLANE, Sandbox, assert_has};

const OVERRUN: &str = "layout(local_size_x = 2, local_size_y = 2) in;
layout(binding = 0) buffer Data { uint data[]; };
void main() { data[gl_WorkGroupID.x * 4 + gl_LocalInvocationIndex] = 7; } // \"\u{1b}[2J";
const RUN: &str = "run a.comp -g 3 -b data=zeros:6";
const PRINTF: &str = "#version 450\n#extension GL_EXT_debug_printf : require\n";
const CORNERS: &str =
    "gl_Position = vec4(gl_VertexIndex == 1 ? 3 : -1, gl_VertexIndex == 2 ? 3 : -1, 0, 1);";

fn with(variable: &str, value: &str, mut command: Command) -> Finished {
    Finished::of(command.env(variable, value))
}

fn script(header: &str) -> String {
    format!(
        "#!amber\n{header}\nSHADER compute main GLSL\n#version 450\n{OVERRUN}\nEND
BUFFER data DATA_TYPE uint32 SIZE 6 FILL 0
PIPELINE compute pipeline\nATTACH main\nBIND BUFFER data AS storage DESCRIPTOR_SET 0 BINDING 0\nEND
RUN pipeline 3 1 1\nRUN pipeline 2 1 1\nEXPECT data IDX 20 EQ 7\n"
    )
}

#[test]
fn a_report_has_every_field_and_changes_no_result() {
    let sandbox = Sandbox::with_shader(OVERRUN);
    let command = sandbox.command(&format!("{RUN} --check --save-shaders shaders"));
    let checked = with("SOFTLANE_CHECK_FILE", "log", command);
    let module = std::fs::read_dir(sandbox.path("shaders")).unwrap().next().unwrap().unwrap();
    let hash = module.file_name().into_string().unwrap();
    sandbox.run(&format!("inspect shaders/{hash}")).succeeds();
    let parts = [
        "softlane: a.comp:4: bounds: a write to 'data' is out of bounds: index 6, size 6\n",
        "= 7; } // \"\\u{1b}[2J\n",
        "in invocation (0, 1, 0) of workgroup (1, 0, 0), global (2, 1, 0)\n",
        &format!("of shader compute main {}, in dispatch 1 of submission 1\n  6 times", &hash[..8]),
    ];
    assert_has(&checked.stderr, &parts);
    assert_eq!(checked.exits(1), sandbox.run(RUN).succeeds());
    let expected = json!({
        "kind": "bounds", "message": "a write to 'data' is out of bounds: index 6, size 6",
        "file": "a.comp", "line": 4, "text": OVERRUN.lines().last(), "variable": "data",
        "stage": "compute", "invocation": [0, 1, 0], "workgroup": [1, 0, 0], "instance": null,
        "shader": format!("compute main {}", &hash[..8]), "pipeline": null, "labels": [],
        "command": "dispatch 1 of submission 1", "index": 6, "size": 6, "other": null, "count": 6,
    });
    assert_eq!(sandbox.json_lines("log"), [expected]);
}

#[test]
fn the_variable_reports_without_failing_and_chooses_kinds() {
    let sandbox = Sandbox::with_shader(OVERRUN);
    let run = |kinds| with("SOFTLANE_CHECK", kinds, sandbox.command(RUN));
    run("1").fails(0, &["a.comp:4: bounds"]);
    assert_eq!(run("-bounds").stderr + &run("race").stderr + &run("0").stderr, "");
    run("bonds").fails(1, &["SOFTLANE_CHECK is \"bonds", "bounds, address"]);
    with("SOFTLANE_CHECK_FILE", "no/log", sandbox.command(RUN)).fails(1, &["\"no/log\""]);
}

#[test]
fn a_module_without_source_shows_its_instruction() {
    let sandbox = Sandbox::with_shader(OVERRUN);
    let mut glslang = Command::new("glslangValidator");
    Finished::of(glslang.args(["-V", "a.comp", "-o", "a.spv"]).current_dir(sandbox.path("")))
        .succeeds();
    let run = sandbox.run("run a.spv --check -g 3 -b data=zeros:6");
    run.fails(1, &["softlane: word ", "a write to 'data'", "| OpStore %"]);
}

#[test]
fn a_script_fails_with_one_report_for_all_its_dispatches_unless_it_asks_for_robustness() {
    let sandbox = Sandbox::new()
        .with("a.amber", script(""))
        .with("robust.amber", script("DEVICE_FEATURE robustBufferAccess"));
    let output = with("SOFTLANE_CHECK_FILE", "log", sandbox.command("test . --check")).exits(1);
    assert_has(&output, &["FAIL ./a.amber", "a.amber:7", "8 times in all", "PASS ./robust.amber"]);
    assert_eq!(output.matches("out of bounds").count(), 1);
    let counts: Vec<_> = sandbox.json_lines("log").iter().map(|it| it["count"].clone()).collect();
    assert_eq!(counts, [8]);
}

#[test]
fn exec_hears_of_reports_from_grandchildren_and_keeps_other_failures() {
    let sandbox = Sandbox::with_shader(OVERRUN);
    let exec = |script: &str| {
        Finished::of(sandbox.command("exec --check -- sh -c").arg(script).env("SOFTLANE", SOFTLANE))
    };
    exec(&format!("\"$SOFTLANE\" {RUN}; exit 0")).fails(1, &["a.comp:4: bounds"]);
    exec("\"$SOFTLANE\" run a.comp -b data=zeros:6").succeeds();
    exec("exit 5").exits(5);
    exec("kill -TERM $$").exits(128 + libc::SIGTERM);
}

#[test]
fn checked_code_gives_the_same_bits() {
    let sandbox = Sandbox::with_shader(
        "layout(local_size_x = 16) in;
        layout(binding = 0) buffer Data { float data[]; };
        shared float tile[16];
        void main() {
            uint i = gl_LocalInvocationID.x;
            float a = sqrt(float(i) + 0.3), b = tile[i] = exp(a), sum = 0, parts[4];
            barrier();
            for (int k = 0; k < 4; k++) parts[k] = a * b + tile[(i + k) % 16] * 0.7;
            for (int k = 0; k < 4; k++) sum += parts[k] * a + a * 1.1;
            if (i > 4) sum = sum * b + a; else sum = sum * b - a;
            data[i] = sum + b * float(100 / (i + 1));
        }",
    );
    for (kinds, file) in [("0", "plain.bin"), ("1,nan", "checked.bin")] {
        let command = sandbox.command(&format!("run a.comp -b data=zeros:16 -o data={file}"));
        assert_eq!(with("SOFTLANE_CHECK", kinds, command).stderr, "");
    }
    assert_eq!(sandbox.read("plain.bin"), sandbox.read("checked.bin"));
}

#[test]
fn vertices_and_fragments_report_but_helpers_do_not() {
    let vertex = format!(
        "#version 450\nvoid main() {{ {CORNERS}\nint sizes[3] = int[](1, 1, gl_InstanceIndex + 1);
        gl_Position.w = sizes[gl_VertexIndex + gl_InstanceIndex] > 0 ? 1 : 2; }}"
    );
    let fragment = "#version 450\n#extension GL_EXT_demote_to_helper_invocation : require
        layout(binding = 0) readonly buffer Data { float data[]; };
        layout(location = 0) out vec4 colour;
        void main() {
            int x = int(gl_FragCoord.x);
            if (gl_FragCoord.y > 1) { demote; x = -1; }
            colour = vec4(dFdx(data[x]), 6 / (3 - x), 0, 1);
        }";
    let sandbox = Sandbox::new().with("a.vert", vertex).with("a.frag", fragment);
    let draw =
        |rest| sandbox.run(&format!("draw a.vert a.frag --check -o a.png --size 3x3 {rest}"));
    draw("-b data=1,2,3").succeeds();
    draw("-b data=1,2").fails(1, &["a.frag:8: bounds", "the fragment at (2, 0)", "1 time "]);
    draw("-b data=1,2,3 --instances 2").fails(1, &["a.vert:4: bounds", "vertex 2 of instance 1"]);
}

#[test]
fn every_stage_prints() {
    let compute = r#"#extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(local_size_x = 4) in;
        void main() {
            uint i = gl_LocalInvocationID.x;
            dvec4 v = dvec4(i, 0.5, -2, 1e10);
            if (i >= 2) debugPrintfEXT("%u %s %lx: %1.1v4f | %v4g | %d\n", i, 1ul << 40, v, v, -1);
        }"#;
    let vertex =
        format!("void main() {{ {CORNERS} debugPrintfEXT(\"vertex %d\", gl_VertexIndex); }}");
    let fragment = "void main() { debugPrintfEXT(\"at %v2f\", gl_FragCoord.xy); }";
    let sandbox = [("a.comp", compute), ("a.vert", &vertex), ("a.frag", fragment)]
        .into_iter()
        .fold(Sandbox::new(), |sandbox, (name, text)| {
            sandbox.with(name, format!("{PRINTF}{text}"))
        });
    let line = |i| {
        format!("{i} %s 10000000000: {i}.0, 0.5, -2.0, 10000000000.0 | {i}, 0.5, -2, 1e+10 | -1\n")
    };
    // The second run finds the pipeline in the cache.
    for _ in 0..2 {
        let mut command = sandbox.command("run a.comp");
        let printed = Finished::of(command.env("SOFTLANE_CACHE", sandbox.path("cache"))).stderr;
        assert_eq!(printed, line(2) + &line(3));
    }
    let drawn = sandbox.run("draw a.vert a.frag -o a.png --size 1x1").stderr;
    assert_eq!(drawn, "vertex 0\nvertex 1\nvertex 2\nat 0.500000, 0.500000\n");
}

#[test]
fn a_loop_that_never_ends_is_named_in_every_stage() {
    let shader = |before: &str, inside: &str| {
        format!(
            "#version 450\nlayout(binding = 0) readonly buffer Data {{ uint data[]; }}; {before}
            void main() {{ for (uint a = 0; a < data[0] + 2; a++)
            while (data[0] == 0) {{
            for (uint b = 0; b < data[0] + 50; b++) {{ {inside} }} }} }}"
        )
    };
    let sandbox = Sandbox::new()
        .with("a.comp", shader("layout(local_size_x = 64) in;", "barrier();"))
        .with("a.vert", shader("", "gl_Position = vec4(b);"))
        .with("a.frag", shader("layout(location = 0) out vec4 colour;", "colour = vec4(b);"))
        .with(
            "plain.frag",
            "#version 450\nlayout(location = 0) out vec4 c; void main() { c = vec4(1); }",
        );
    for (command, place) in [
        ("run a.comp -g 100", "a.comp:4"),
        ("draw a.vert plain.frag -o a.png", "a.vert:4"),
        ("draw a.frag -o a.png --size 16x16", "a.frag:4"),
    ] {
        let run = |data| sandbox.command(&format!("{command} -b data={data}"));
        let message =
            format!("the device is lost: {place}: this loop was still running after 0.2 s");
        with("SOFTLANE_TIMEOUT", "0.2", run(0)).fails(1, &[&message, "| while (data[0] == 0)"]);
        with("SOFTLANE_TIMEOUT", "600", run(1)).succeeds();
    }
    let wrong = with("SOFTLANE_TIMEOUT", "-1", sandbox.command("run a.comp -b data=1"));
    wrong.fails(1, &["SOFTLANE_TIMEOUT is \"-1\""]);
}

#[test]
fn a_nan_in_a_pixel_leads_back_to_the_vertex_shader_unless_it_is_discarded() {
    let vertex = format!(
        "#version 450\nlayout(location = 0) out float shade;\nvoid main() {{ {CORNERS}
        shade = sqrt(1.0 - gl_VertexIndex); }}"
    );
    let fragment = "#version 450\nlayout(location = 0) in float shade;
        layout(location = 0) out vec4 colour;
        layout(push_constant) uniform Push { float width; };
        void main() { if (gl_FragCoord.x > width) discard; colour = vec4(shade * 2); }";
    let sandbox = Sandbox::new().with("a.vert", vertex).with("a.frag", fragment);
    let draw = |width| {
        let arguments =
            format!("draw a.vert a.frag --check -o a.png --size 2x2 --push width={width}");
        with("SOFTLANE_CHECK", "nan", sandbox.command(&arguments))
    };
    draw(0).succeeds();
    let message = "a.vert:4: nan: the result is a NaN, and reaches colour attachment 0";
    draw(1).fails(1, &[message, "vertex 2 of instance 0", "the fragment at (0, 0)"]);
}

#[test]
fn a_workgroup_that_runs_for_long_is_named_once_and_goes_on() {
    let sandbox = Sandbox::with_shader(
        "layout(local_size_x = 64) in; layout(binding = 0) buffer Data { uint data[]; };
        void main() { uint sum = 0;
            for (uint a = 0; a < data[0] + 2; a++)
            while (data[0] == gl_WorkGroupID.x - 1) {
            for (uint b = 0; b < data[0] + 50; b++) sum = sum * 3 + b; }
            data[1] = sum; }",
    );
    let finished = sandbox.shell(
        "SOFTLANE_PATIENCE=0.1 $S run a.comp -g 2 -b data=0,0 2>said & until [ -s said ]; do kill -0 $! || exit; sleep 0.1; done
        sleep 1.2; kill $! && cat said",
    );
    let said = finished.succeeds();
    assert_has(
        &said,
        &[
            "a.comp:5: this loop has been running for 0.1 s",
            "| while (data[0]",
            "workgroup (1, 0, 0) of shader compute main",
        ],
    );
    assert_eq!(said.lines().count(), 3, "{said}");
}
