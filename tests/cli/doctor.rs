//! `doctor`, in environments where programs would and would not pick Softlane.

use std::process::Command;

use serde_json::{Value, json};

use crate::fake_driver::{CRASHES, HANGS, lavapipe};
use crate::policy::Policy;
use crate::sandbox::{DOUBLE, Finished, Sandbox, assert_has};

/// With Softlane's manifest in `ours.json`, where the loader does not look.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("manifest -o ours.json").succeeds();
    sandbox
}

/// Only the sandbox's folders are searched, and `/etc`.
fn command(sandbox: &Sandbox, arguments: &str, variables: &[(&str, &str)]) -> Command {
    let mut command = sandbox.command(arguments);
    command.env_clear().env("HOME", sandbox.path("home"));
    command.env("XDG_DATA_DIRS", sandbox.path("data")).envs(variables.iter().copied());
    command
}

fn doctor(sandbox: &Sandbox, variables: &[(&str, &str)]) -> Value {
    report(Finished::of(&mut command(sandbox, "doctor --json", variables)))
}

fn report(finished: Finished) -> Value {
    let report: Value = serde_json::from_str(&finished.stdout).expect(&finished.stderr);
    assert_eq!(report["picked"], report["problems"] == json!([]));
    finished.exits(if report["picked"] == true { 0 } else { 1 });
    report
}

#[track_caller]
fn assert_problem(report: &Value, parts: &[&str]) {
    assert_has(&report["problems"].to_string(), parts);
}

fn driver<'a>(report: &'a Value, manifest: &str) -> &'a Value {
    let mut drivers = report["drivers"].as_array().unwrap().iter();
    drivers.find(|driver| driver["manifest"].as_str().unwrap().ends_with(manifest)).expect(manifest)
}

#[test]
fn a_healthy_setup_is_described() {
    let sandbox = sandbox();
    let variables = [
        ("VK_DRIVER_FILES", "ours.json"),
        ("SOFTLANE_THREADS", "3"),
        ("LIBGL_ALWAYS_SOFTWARE", "1"),
    ];
    let report = doctor(&sandbox, &variables);
    assert_eq!((&report["picked"], &report["threads"]), (&json!(true), &json!(3)));
    assert_eq!(report["devices"], json!([{"name": report["device"], "type": "cpu"}]));
    assert_eq!(report["notes"], json!([]));
    let text = Finished::of(&mut command(&sandbox, "doctor", &variables)).succeeds();
    assert_has(
        &text,
        &[
            "Threads: 3",
            "libvulkan.so.1, version 1.",
            "ours.json (from VK_DRIVER_FILES)",
            "libsoftlane.so loads, and offers Softlane",
            "LIBGL_ALWAYS_SOFTWARE=1 (set)",
            "GGML_VK_VISIBLE_DEVICES=0 (not set)",
            "will run on Softlane",
        ],
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_cpu_features_are_those_in_use() {
    let report = doctor(&sandbox(), &[("SOFTLANE_CPU", "x86-64-v2")]);
    assert_eq!(report["cpu_features"], json!(["sse4.2", "ssse3", "popcnt", "cmpxchg16b"]));
}

/// `picked` comes from the real loader, so this checks our idea of its search against it.
#[test]
fn every_folder_of_the_loaders_is_searched() {
    for (root, variable) in [
        ("home/.config", None),
        ("home/.local/share", None),
        ("a", Some("XDG_CONFIG_HOME")),
        ("b", Some("XDG_CONFIG_DIRS")),
        ("c", Some("XDG_DATA_HOME")),
        ("d", Some("XDG_DATA_DIRS")),
    ] {
        let (sandbox, manifest) = (sandbox(), format!("{root}/vulkan/icd.d/softlane.json"));
        let contents = sandbox.read("ours.json");
        let sandbox = sandbox.with(&manifest, contents);
        let folder = sandbox.path(root).display().to_string();
        let report = doctor(&sandbox, &Vec::from_iter(variable.map(|name| (name, &*folder))));
        assert_eq!(report["picked"], true, "{report:#}");
        assert_eq!(driver(&report, &manifest)["devices"], report["devices"]);
    }
}

#[test]
fn each_variable_that_hides_softlane_is_named() {
    let sandbox = sandbox();
    assert_problem(&doctor(&sandbox, &[]), &["No manifest of Softlane's", "softlane exec"]);
    let absent = doctor(&sandbox, &[("VK_DRIVER_FILES", "absent.json")]);
    assert_problem(&absent, &["VK_DRIVER_FILES is set, and names no manifest"]);

    let added = ("VK_ADD_DRIVER_FILES", "ours.json");
    for (variable, value, hides) in [
        ("VK_DRIVER_FILES", "absent.json", true),
        ("VK_ICD_FILENAMES", "absent.json", true),
        ("VK_DRIVER_FILES", "absent.json:.", false),
        ("VK_LOADER_DRIVERS_SELECT", "lvp*,ours", true),
        ("VK_LOADER_DRIVERS_SELECT", "lvp*,OURS*", false),
        ("VK_LOADER_DRIVERS_DISABLE", "*rs.json", true),
        ("VK_LOADER_DRIVERS_DISABLE", "*", true),
        ("VK_LOADER_DRIVERS_DISABLE", "*lvp*", false),
    ] {
        let report = doctor(&sandbox, &[added, (variable, value)]);
        assert_eq!(report["picked"], !hides, "{variable}={value}: {report:#}");
        assert_eq!(driver(&report, "ours.json")["hidden_by"], json!(hides.then_some(variable)));
        if hides {
            assert_problem(&report, &[&format!("Unset {variable}")]);
        }
    }
}

#[test]
#[cfg_attr(emulated, ignore = "lavapipe is the host's")]
fn a_driver_that_is_listed_first_is_named() {
    let both = format!("{}:ours.json", lavapipe());
    let mesa_first = ("VK_LOADER_DEVICE_SELECT", "0x10005:0x0");
    let report = doctor(&sandbox(), &[("VK_DRIVER_FILES", &both), mesa_first]);
    assert_problem(&report, &["llvmpipe", "is listed before Softlane", "softlane exec"]);
}

#[test]
fn every_bad_setting_is_reported_and_a_misspelt_one_is_noted() {
    let report = doctor(
        &sandbox(),
        &[
            ("VK_DRIVER_FILES", "ours.json"),
            ("SOFTLANE_THREADS", "0"),
            ("SOFTLANE_CPU", "z80"),
            ("SOFTLANE_SUBGROUP_SIZE", "8"),
            ("SOFTLANE_THRAEDS", "2"),
        ],
    );
    assert_problem(&report, &["SOFTLANE_THREADS is", "1 to 1024", "SOFTLANE_CPU is", "z80"]);
    assert_eq!(report["problems"].as_array().unwrap().len(), 2);
    assert_eq!(report["notes"][0]["finding"], "SOFTLANE_THRAEDS is not a variable of the driver's");
    assert_eq!(report["notes"].as_array().unwrap().len(), 1);
}

#[test]
#[cfg_attr(emulated, ignore = "cc builds for the host")]
fn broken_manifests_and_drivers_are_rows_of_the_report() {
    let sandbox = sandbox()
        .with("text.json", "not JSON")
        .with("deep.json", "[".repeat(100_000))
        .with("empty.json", "{}")
        .with("folder.json/inside", "")
        .with_manifest("stale.json", "/absent/libsoftlane.so")
        .with_manifest("stranger.json", "libm.so.6")
        .with_fake_driver("crashes", CRASHES);
    let report = doctor(&sandbox, &[("VK_DRIVER_FILES", ".")]);
    for (manifest, error) in [
        ("text.json", "it is not JSON"),
        ("deep.json", "it is not JSON"),
        ("empty.json", "no ICD.library_path"),
        ("folder.json", "it is not a file"),
        ("stale.json", "/absent/libsoftlane.so: cannot open"),
        ("stranger.json", "does not export"),
        ("crashes.json", "crashed (signal: 9 (SIGKILL)); it printed: last words"),
    ] {
        assert_has(driver(&report, manifest)["error"].as_str().unwrap(), &[error]);
    }
    assert_eq!(driver(&report, "ours.json")["error"], Value::Null);
    assert_problem(&report, &["Another driver or a layer keeps programs from starting"]);

    let stale = doctor(&sandbox, &[("VK_DRIVER_FILES", "stale.json")]);
    assert_problem(&stale, &["stale.json does not work", "No such file"]);
}

#[test]
#[cfg_attr(emulated, ignore = "cc builds for the host")]
fn a_driver_that_hangs_is_given_up_on() {
    let sandbox = Sandbox::new().with_fake_driver("hangs", HANGS);
    let variables = [("VK_DRIVER_FILES", "hangs.json"), ("VK_LOADER_DRIVERS_DISABLE", "*")];
    let report =
        report(Finished::of(&mut command(&sandbox, "doctor --json --timeout 2", &variables)));
    assert_eq!(driver(&report, "hangs.json")["error"], "timed out after 2 s");
}

#[test]
fn a_broken_loader_is_named_with_its_package() {
    let sandbox = sandbox().with("libvulkan.so.1", "");
    let report = doctor(&sandbox, &[("LD_LIBRARY_PATH", "."), ("VK_DRIVER_FILES", "ours.json")]);
    assert_problem(&report, &["no working Vulkan loader", "libvulkan1"]);
    assert_eq!(
        (&report["loader"], &driver(&report, "ours.json")["error"]),
        (&json!(null), &json!(null))
    );
}

#[test]
#[cfg_attr(emulated, ignore = "qemu has no seccomp")]
fn a_policy_on_executable_memory_is_reported_and_a_run_mentions_it_once() {
    let sandbox = sandbox().with("a.comp", DOUBLE);
    let cases = [(Policy::NoWriteThenExecute, "files", 0), (Policy::OnlyLibraries, "denied", 1)];
    let examine = || doctor(&sandbox, &[("VK_DRIVER_FILES", "ours.json")]);
    assert_eq!(examine()["executable_memory"], "anonymous");
    for (policy, name, complaints) in cases {
        let under_policy = || {
            policy.impose();
            let report = examine();
            assert_eq!(report["executable_memory"], name);
            let notes = report["notes"].to_string();
            assert_eq!(notes.matches("Executable memory is denied").count(), complaints);
            let mut run = sandbox.command("run a.comp --buffer values=1,21");
            let run = Finished::of(run.env("SOFTLANE_COMPILE", "eager"));
            assert_eq!(run.stderr.lines().count(), complaints, "{run:?}");
            assert_eq!(run.stderr.matches("denied executable memory").count(), complaints);
            assert_has(&run.succeeds(), &["42"]);
        };
        std::thread::scope(|scope| scope.spawn(under_policy).join().unwrap());
    }
}
