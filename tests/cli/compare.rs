//! `--compare`, for `run` and `draw`.

use std::io::Write;

use serde_json::json;

use crate::fake_driver::{CRASHES, HANGS, lavapipe};
use crate::sandbox::{DOUBLE, Finished, Sandbox, assert_has};

#[test]
#[cfg_attr(emulated, ignore = "lavapipe is the host's")]
fn repeated_runs_start_from_the_same_data_even_from_a_pipe() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE);
    sandbox.run("manifest -o ours.json").succeeds();
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&21f32.to_le_bytes()).unwrap();
    drop(writer);
    let call = "run a.comp -b values=@/dev/stdin --json --compare ours.json --compare";
    let report = Finished::of(sandbox.command(call).arg(lavapipe()).stdin(reader)).json();
    assert_eq!(report["values"], json!({"values": [42.0]}));
    let rows = report["comparison"].as_array().unwrap();
    assert_eq!(rows.len(), 3);
    for (row, device) in rows.iter().zip(["Softlane", "Softlane", "llvmpipe"]) {
        assert_has(row["device"].as_str().unwrap(), &[device]);
        assert_eq!((&row["error"], &row["identical"]), (&json!(null), &json!(true)));
        let number = |name: &str| row[name].as_f64().unwrap();
        assert!(number("best_run_ms") <= number("run_ms"));
        let ratio = number("compile_ms") / rows[0]["compile_ms"].as_f64().unwrap();
        assert!((number("compile_ratio") / ratio - 1.0).abs() < 0.5, "{row}");
    }
}

#[test]
#[cfg_attr(emulated, ignore = "lavapipe is the host's")]
fn differences_are_counted_and_measured() {
    // lavapipe's subgroups have at most 16 invocations.
    let sandbox = Sandbox::with_shader(
        "#extension GL_KHR_shader_subgroup_basic : require
         layout(binding = 0) buffer Same { uint one; } same;
         layout(binding = 1) buffer Sizes { uint all[]; } sizes;
         void main() { same.one = 1; sizes.all[1] = gl_SubgroupSize == 64 ? 10 : 7; }",
    );
    let call = format!("run a.comp -b same=0 -b sizes=0,0,0 --compare {}", lavapipe());
    let run = |flag: &str| {
        Finished::of(sandbox.command(&format!("{call} {flag}")).env("SOFTLANE_SUBGROUP_SIZE", "64"))
    };
    assert_eq!(
        run("--json").json()["comparison"][1]["differences"],
        json!([{"name": "sizes", "values": 3, "differing": 1, "largest": 3.0}])
    );
    let table = run("").succeeds();
    assert_has(
        &table,
        &["best run ms", "reference", "x)  sizes: 1 of 3 differ, by at most 3.00e0"],
    );
}

#[test]
#[cfg_attr(emulated, ignore = "cc builds for the host")]
fn a_peer_that_fails_is_a_row() {
    let sandbox = Sandbox::new()
        .with("a.comp", DOUBLE)
        .with("empty.json", "{}")
        .with_fake_driver("crashes", CRASHES)
        .with_fake_driver("hangs", HANGS);
    let peers = "--compare crashes.json --compare hangs.json --compare empty.json";
    let table = sandbox.run(&format!("run a.comp -b values=4 {peers} --compare-timeout 2"));
    assert_has(
        &table.succeeds(),
        &["[8.0]", "failed: crashed", "last words", "timed out after 2 s", "cannot start"],
    );
    sandbox.run("run a.comp -b values=4 --compare absent.json").fails(2, &["absent.json"]);
}

#[test]
#[cfg_attr(emulated, ignore = "lavapipe is the host's")]
fn frames_are_compared_channel_by_channel() {
    let sandbox = Sandbox::new().with(
        "a.frag",
        "#version 450
         #extension GL_KHR_shader_subgroup_basic : require
         layout(location = 0) out vec4 colour;
         void main() { colour = vec4(0, gl_SubgroupSize == 64 && gl_FragCoord.x < 2, 1, 1); }",
    );
    let call = format!("draw a.frag --size 8x4 --json --compare {}", lavapipe());
    let peer = |size| {
        let report =
            Finished::of(sandbox.command(&call).env("SOFTLANE_SUBGROUP_SIZE", size)).json();
        report["comparison"][1]["differences"].clone()
    };
    assert_eq!(peer("16"), json!([]));
    assert_eq!(
        peer("64"),
        json!([{"name": "frame", "values": 128, "differing": 8, "largest": 1.0}])
    );
    sandbox.run("draw a.frag").fails(2, &["--output"]);
}
