//! `softlane test`: how scripts fail, are skipped and are reported.

use crate::sandbox::{Finished, Sandbox, assert_has};

/// Its commands start on line 13, and find 2, 3 and 4 in `v`.
const INCREMENT: &str = "#!amber
SHADER compute increment GLSL
#version 450
layout(binding = 0) buffer V { int v[]; };
void main() { v[gl_GlobalInvocationID.x]++; }
END
BUFFER v DATA_TYPE int32 DATA 1 2 3 END
PIPELINE compute p
  ATTACH increment
  BIND BUFFER v AS storage DESCRIPTOR_SET 0 BINDING 0
END
RUN p 3 1 1
";

fn test(script: &str) -> Finished {
    Sandbox::new().with("a.amber", script).run("test a.amber")
}

#[test]
fn every_kind_of_expectation_can_fail() {
    let other = "BUFFER w DATA_TYPE int32 DATA 2 3 7 END";
    for (expectation, message) in [
        ("IDX 0 EQ 2 9 9", "byte 4: found 3, expected 9 (2 of 3 values are wrong)"),
        ("IDX 4 NE 3", "expected anything but 3"),
        ("IDX 4 LT 3", "expected less than 3"),
        ("IDX 4 LE 2", "expected at most 2"),
        ("IDX 4 GT 3", "expected more than 3"),
        ("IDX 4 GE 4", "expected at least 4"),
        ("IDX 8 TOLERANCE 1 EQ 6", "expected 6 within 1"),
        ("IDX 8 TOLERANCE 10% EQ 5", "expected 5 within 10%"),
        ("IDX 8 EQ 4 0", "the buffer has 12 bytes"),
        ("IDX 1 EQ 3", "IDX 1 is in bytes"),
        ("EQ_BUFFER w", "byte 8: found 4, expected 7"),
        ("RMSE_BUFFER w TOLERANCE 1.7", "the RMS error is 1.73"),
    ] {
        let report = test(&format!("{INCREMENT}{other}\nEXPECT v {expectation}")).exits(1);
        assert_has(
            &report,
            &["FAIL a.amber: line 14: v: ", message, "\n0 passed, 1 failed, 0 skipped\n"],
        );
    }
}

#[test]
fn mistakes_are_reported_with_their_line() {
    for (statement, message) in [
        ("FLY p", "expected a command, found `FLY`"),
        ("RUN q 1 1 1", "no pipeline is named `q`"),
        ("RUN p 1 1", "expected three workgroup counts"),
        ("RUN p 1 1 1 1", "expected the end of the line"),
        ("BUFFER v DATA_TYPE int32 SIZE 1 FILL 0", "a second buffer is named `v`"),
        ("BUFFER w DATA_TYPE int32 DATA 1.5 END", "a value of type i32"),
        ("BUFFER w DATA_TYPE vec2<float> DATA 1 2 3 END", "do not fill elements of 2"),
        ("BUFFER w DATA_TYPE double SIZE 4000000000 FILL 1", "at most 4294967295 bytes"),
        ("BUFFER w DATA_TYPE int32 SIZE 1 FILE TEXT absent.txt", "absent.txt"),
        ("BUFFER w DATA_TYPE int32 DATA 1", "DATA has no END"),
        ("DERIVE_PIPELINE q FROM q", "cannot derive from itself"),
        ("VIRTUAL_FILE ../a.glsl", "a relative path"),
        ("DEVICE_FEATURE shaderFloat65", "unknown feature"),
        ("SHADER compute s GLSL\n#version 450\nvoid main() { oops; }\nEND", "a.amber:15"),
        (
            "DERIVE_PIPELINE q FROM p\nBIND BUFFER v AS storage DESCRIPTOR_SET 99 BINDING 0\nEND",
            "set 99 is beyond",
        ),
    ] {
        let report = test(&format!("{INCREMENT}{statement}")).exits(1);
        assert_has(&report, &["FAIL a.amber: line 13: ", message]);
    }
    assert_has(&test("").exits(1), &["starts with #!amber"]);
}

#[test]
fn a_skip_names_what_is_missing() {
    for (statement, missing) in [
        ("DEVICE_EXTENSION VK_EXT_absent", "VK_EXT_absent"),
        ("DEVICE_FEATURE sparseResidency16Samples", "sparseResidency16Samples"),
        ("SHADER compute s OPENCL-C", "OpenCL C"),
    ] {
        let sandbox = Sandbox::new()
            .with("a.amber", format!("#!amber\n{statement}"))
            .with("b.amber", format!("{INCREMENT}EXPECT v IDX 0 EQ 2"));
        let expected =
            format!("SKIP a.amber: needs {missing}\nPASS b.amber\n1 passed, 0 failed, 1 skipped\n");
        assert_eq!(sandbox.run("test a.amber b.amber").succeeds(), expected);
        assert_eq!(sandbox.run("test a.amber b.amber --fail-on-skip").exits(1), expected);
    }
}

#[test]
fn a_run_that_compares_nothing_fails() {
    test("#!amber\nDEVICE_EXTENSION VK_EXT_absent").fails(1, &["every script was skipped"]);
    test(INCREMENT).fails(1, &["nothing was compared: no script ran an EXPECT"]);
    Sandbox::new().with("a.amber", INCREMENT).run("test a.amber --check").succeeds();
}

#[test]
fn wrong_images_and_draws_fail_with_their_cause() {
    let image = "IMAGE i FORMAT B8G8R8A8_UNORM DIM_2D WIDTH 2 HEIGHT 1";
    let pipeline = "SHADER vertex v PASSTHROUGH\nPIPELINE graphics p\nATTACH v";
    for (script, message) in [
        (
            format!("{image} DATA 1 2 3 4  1 2 9 4 END\nEXPECT i IDX 0 0 SIZE 2 1 EQ_RGB 3 2 1"),
            "line 3: i: pixel 1, 0: found 9, 2, 1, expected 3, 2, 1 (1 of 2 pixels are wrong)",
        ),
        (format!("{image}\nEXPECT i IDX 1 0 SIZE 2 1 EQ_RGB 0 0 0"), "outside its 2x1 pixels"),
        (
            format!(
                "{image}\n{} FILL 64\nEXPECT i EQ_HISTOGRAM_EMD_BUFFER j TOLERANCE 0.2",
                image.replace(" i ", " j ")
            ),
            "the histograms are 0.25 apart",
        ),
        (format!("{image} DATA 1 2 3 4 END"), "the image has 2 texels, but data for 1"),
        ("SAMPLER s MAG_FILTER cubic".into(), "expected a filter, found `cubic`"),
        ("BUFFER b FORMAT R8G8B8A8_UNORM FILE PNG a.amber".into(), "not a whole PNG file"),
        (
            format!("{image}\n{pipeline}\nBIND BUFFER i AS color LOCATION 1\nEND"),
            "no colour attachment has LOCATION 0",
        ),
        (
            format!(
                "{image}\n{pipeline}\nVERTEX_DATA i LOCATION 0\nEND\nRUN p DRAW_ARRAY AS LINE_LIST COUNT 3"
            ),
            "the draw goes beyond the 2 elements of i",
        ),
    ] {
        let sandbox = Sandbox::new().with("a.amber", format!("#!amber\n{script}"));
        assert_has(&sandbox.run("test a.amber").exits(1), &[message]);
    }
}

#[test]
fn a_hang_is_stopped() {
    let endless =
        INCREMENT.replace("v[gl_GlobalInvocationID.x]++;", "while (atomicOr(v[0], 1) != 0);");
    let report = Sandbox::new().with("a.amber", endless).run("test a.amber --timeout 1").exits(1);
    assert_has(&report, &["FAIL a.amber: timed out after 1 s"]);
}

#[test]
fn a_crash_fails_one_script() {
    // No shader can crash Softlane, so a stand-in for glslang kills the process that calls it.
    let sandbox = Sandbox::new()
        .with("kill.sh", "#!/bin/sh\nkill -KILL $PPID\n")
        .with("a.amber", INCREMENT)
        .with("b.amber", "#!amber\nBUFFER v DATA_TYPE int32 DATA 1 END\nEXPECT v IDX 0 EQ 1");
    let mut install = std::process::Command::new("install");
    Finished::of(install.arg(sandbox.path("kill.sh")).arg(sandbox.path("glslangValidator")))
        .succeeds();
    let report = Finished::of(sandbox.command("test .").env("PATH", sandbox.path(""))).exits(1);
    assert_has(&report, &["FAIL ./a.amber: crashed", "PASS ./b.amber\n1 passed, 1 failed"]);
}

#[test]
fn folders_are_searched_and_reported_in_order() {
    let passing =
        format!("\u{feff}{INCREMENT}EXPECT v IDX 0 \\\n EQ 2 3 4\n").replace('\n', "\r\n");
    let sandbox = Sandbox::new()
        .with("s/a/deep.amber", passing)
        .with("s/b.amber", "#!amber\nSHADER compute s OPENCL-C");
    let results = sandbox.with("s/notes.txt", "").run("test s --json --jobs 2").json();
    let expected = serde_json::json!({"passed": 1, "failed": 0, "skipped": 1, "scripts": [
        {"path": "s/a/deep.amber", "status": "pass", "message": "", "output": ""},
        {"path": "s/b.amber", "status": "skip", "message": "needs OpenCL C", "output": ""},
    ]});
    assert_eq!(results, expected);
}

#[test]
fn files_are_found_beside_the_script() {
    let script = "#!amber
        SHADER compute hex SPIRV-HEX FILE two.hex
        SHADER compute bin SPIRV-BIN FILE two.spv
        BUFFER text DATA_TYPE uint32 SIZE 2 FILE TEXT v.txt
        BUFFER raw DATA_TYPE uint32 SIZE 2 FILE BINARY v.bin
        PIPELINE compute p
          ATTACH hex ENTRY_POINT one
          BIND BUFFER text AS storage DESCRIPTOR_SET 0 BINDING 0
        END
        PIPELINE compute q
          ATTACH bin ENTRY_POINT t/wo
          BIND BUFFER raw AS storage DESCRIPTOR_SET 0 BINDING 0
        END
        RUN p 1 1 1
        RUN q 1 1 1
        EXPECT text IDX 0 EQ 1 16
        EXPECT raw IDX 0 EQ 2 256";
    let sandbox = Sandbox::new()
        .with("two.spvasm", include_str!("two_entry_points.spvasm"))
        .with("s/a.amber", script)
        .with("s/v.txt", "# comment\n7\n0x10\n")
        .with("s/v.bin", [7, 0, 0, 0, 0, 1, 0, 0]);
    sandbox.run("compile two.spvasm --emit spirv -o s/two.spv").succeeds();
    let hex: Vec<_> = sandbox.read("s/two.spv").iter().map(|byte| format!("{byte:#04x}")).collect();
    assert_has(&sandbox.with("s/two.hex", hex.join(" ")).run("test s").succeeds(), &["1 passed"]);
}
