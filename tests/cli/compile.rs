//! `softlane compile`.

use crate::sandbox::{DOUBLE, Sandbox, assert_has};

fn double() -> Sandbox {
    Sandbox::new().with("a.comp", DOUBLE)
}

#[test]
fn reports_gathers_and_divergent_branches_by_line() {
    let sandbox = Sandbox::with_shader(
        "layout(local_size_x = 64) in;
        layout(binding = 0) buffer B { uint v[]; };
        void main() {
            uint next = v[gl_GlobalInvocationID.x];
            next += v[next];
            while (next > 1) next = next % 2 == 0 ? next / 2 : 3 * next + 1;
            v[gl_GlobalInvocationID.x] = next;
        }",
    );
    let report = sandbox.run("compile a.comp").succeeds();
    assert_has(
        &report,
        &["a.comp: main (compute): ", "bytes of code", "a.comp:6: gather", "a.comp:7: divergent"],
    );
    assert!(!report.contains("a.comp:5"), "{report}");
    let record = &sandbox.run("compile a.comp --json").json()[0];
    assert!(record["code_bytes"].as_u64().unwrap() > 0, "{record}");
    assert!(!record["stages_ms"].as_object().unwrap().is_empty(), "{record}");
}

#[test]
fn text_goes_to_standard_output_without_the_report() {
    for (kind, mark) in [
        ("spirv", "OpEntryPoint GLCompute"),
        ("ir", "FMul"),
        ("llvm", "\"target-cpu\""),
        ("llvm-opt", "define "),
        ("asm", ".text"),
    ] {
        let finished = double().run(&format!("compile a.comp --emit {kind}"));
        assert_has(&finished.stderr, &["bytes of code"]);
        let text = finished.succeeds();
        assert!(text.contains(mark) && !text.contains("bytes of code"), "{text}");
    }
}

#[test]
fn binaries_go_to_files_for_either_target() {
    let sandbox = double();
    sandbox.run("compile a.comp --emit bc -O0").succeeds();
    assert!(sandbox.read("a.bc").starts_with(b"BC\xc0\xde"));
    for (target, machine) in [("x86-64", 62), ("aarch64", 183)] {
        sandbox.run(&format!("compile a.comp --emit obj -O3 --target {target} -o b.o")).succeeds();
        let object = sandbox.read("b.o");
        assert_eq!((&object[..4], object[18]), (&b"\x7fELF"[..], machine));
    }
}

#[test]
fn the_cpu_decides_the_registers() {
    for (cpu, has, lacks) in [("x86-64-v2", "xmm", "ymm"), ("x86-64-v3", "ymm", "zmm")] {
        let call = format!("compile a.comp --emit asm --target x86-64 --cpu {cpu}");
        let assembly = double().run(&call).succeeds();
        assert!(assembly.contains(has) && !assembly.contains(lacks), "{assembly}");
    }
}

#[test]
fn several_entry_points_get_a_file_each() {
    let sandbox = Sandbox::new().with("two.spvasm", include_str!("two_entry_points.spvasm"));
    sandbox.run("compile two.spvasm --emit asm -o out.s").fails(2, &["must be a folder"]);
    sandbox.run("compile two.spvasm --emit asm -o out/").succeeds();
    assert_ne!(sandbox.read("out/two.one.s"), sandbox.read("out/two.t_wo.s"));
}

#[test]
fn one_bad_module_does_not_stop_the_rest() {
    let finished = double().with("bad.spv", "").run("compile bad.spv a.comp");
    assert_has(&finished.stdout, &["a.comp: main"]);
    finished.fails(1, &["bad.spv"]);
}

#[test]
fn wrong_options_exit_with_2() {
    for (options, message) in [
        ("--cpu z80", "z80"),
        ("--passes no-such-pass", "no-such-pass"),
        ("--target mips", "mips"),
        ("-O4", "0..=3"),
        ("--emit asm --json", "add --output"),
        ("a.comp --emit obj", "would both be"),
    ] {
        double().run(&format!("compile a.comp {options}")).fails(2, &[message]);
    }
}

#[test]
fn the_usual_index_patterns_need_no_gather_or_scatter() {
    let sandbox = Sandbox::with_shader(
        "layout(local_size_x = 16, local_size_y = 4) in;
        layout(binding = 0) buffer A { float a[]; };
        layout(binding = 1) buffer B { vec4 b[]; };
        layout(push_constant) uniform P { uint width, stride; };
        shared float tile[4][17];
        void main() {
            uvec2 p = gl_GlobalInvocationID.xy, l = gl_LocalInvocationID.xy;
            uint i = p.y * width + p.x;
            float sums[3] = float[](a[i], a[i / 4], a[i * stride]);
            for (int k = 0; k < 3; k++) sums[k] += a[min(p.x + k, width - 1)] + a[i % width];
            tile[l.y][l.x] = sums[0] + sums[1];
            barrier();
            b[i] = b[i].wzyx * tile[3 - l.y][15 - l.x] + sums[2];
        }",
    );
    let report = sandbox.run("compile a.comp --cpu x86-64-v3 --target x86-64").succeeds();
    assert_has(&report, &["16 lanes"]);
    assert!(!report.contains("gather") && !report.contains("scatter"), "{report}");
}
