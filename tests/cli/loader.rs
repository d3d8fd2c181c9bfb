//! `manifest` and `--driver`: the ways to the driver through the system's loader.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::sandbox::{DOUBLE, Finished, SOFTLANE, Sandbox, assert_has};

fn library_of(manifest: &str) -> String {
    let manifest: Value = serde_json::from_slice(&fs::read(manifest.trim_end()).unwrap()).unwrap();
    manifest["ICD"]["library_path"].as_str().unwrap().to_owned()
}

#[test]
fn the_manifest_leads_the_loader_to_the_driver() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE);
    let library = library_of(&sandbox.run("manifest").succeeds());
    assert!(Path::new(&library).is_absolute() && Path::new(&library).is_file(), "{library}");
    sandbox.run("manifest -o here.json").succeeds();
    let printed = sandbox.run("run a.comp -b values=21 --driver here.json").succeeds();
    assert_eq!(printed, "values: f32[1] = [42.0]\n");
}

#[test]
fn the_command_is_a_valid_client() {
    let sandbox = Sandbox::new()
        .with("a.amber", include_str!("../shaders/amber_bindings.amber"))
        .with("b.amber", include_str!("../shaders/amber_images.amber"))
        .with("c.amber", include_str!("../shaders/amber_drawing.amber"));
    sandbox.run("manifest -o here.json").succeeds();
    let mut command = sandbox.command("test . --driver here.json");
    command
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
        .env("VK_LOADER_DEBUG", "layer");
    let report = Finished::of(&mut command).succeeds();
    assert_has(&report, &["Insert instance layer", "VK_LAYER_KHRONOS_validation", "3 passed"]);
    assert!(!report.contains("Validation Error"), "{report}");
}

#[test]
fn a_manifest_that_leads_nowhere_is_named() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE).with("bad.json", "{}");
    sandbox.run("run a.comp -b values=1 --driver bad.json").fails(1, &["cannot start", "bad.json"]);
}

#[test]
fn an_installed_command_finds_its_library_or_says_why_not() {
    let prefix = "a \"quoted\" prefix";
    let sandbox = Sandbox::new().with(&format!("{prefix}/bin/other"), "");
    let installed = sandbox.path(prefix).join("bin/softlane");
    // A copy made by this process could still be open in a child that another test has forked.
    Finished::of(Command::new("cp").arg(SOFTLANE).arg(&installed)).succeeds();
    let cache = sandbox.path("cache");
    let manifest =
        || Finished::of(Command::new(&installed).arg("manifest").env("XDG_CACHE_HOME", &cache));
    manifest().fails(1, &["libsoftlane.so is not in", "make install"]);

    let library = format!("{prefix}/lib/libsoftlane.so");
    let sandbox = sandbox.with(&library, "");
    let path = manifest().succeeds();
    assert_has(&path, &["/cache/softlane/"]);
    assert_eq!(Path::new(&library_of(&path)), sandbox.path(&library));
}
