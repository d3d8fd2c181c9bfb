//! What the passes make of each shader in tests/snapshots, against the `.ir` file beside it.
//! `UPDATE_SNAPSHOTS=1` rewrites those files, so that a change in the IR shows in review.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use similar::TextDiff;

use crate::sandbox::{Finished, SOFTLANE};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/snapshots");
/// What `SOFTLANE_PRINT_IR` puts before the name of a pass.
const HEADING: &str = "; after ";

#[test]
fn compute() {
    check_stage("comp");
}

#[test]
fn vertex() {
    check_stage("vert");
}

#[test]
fn tessellation_control() {
    check_stage("tesc");
}

#[test]
fn tessellation_evaluation() {
    check_stage("tese");
}

#[test]
fn geometry() {
    check_stage("geom");
}

#[test]
fn fragment() {
    check_stage("frag");
}

#[test]
fn every_snapshot_has_its_shader() {
    for snapshot in files_with_extension("ir") {
        assert!(snapshot.with_extension("").exists(), "{} has no shader", snapshot.display());
    }
}

fn check_stage(extension: &str) {
    let updates = std::env::var_os("UPDATE_SNAPSHOTS").is_some_and(|value| value == "1");
    let mut differences = String::new();
    for shader in files_with_extension(extension) {
        let snapshot = shader.with_added_extension("ir");
        let expected = fs::read_to_string(&snapshot).unwrap_or_default();
        let found = main_passes(&print_passes(&shader));
        if updates {
            fs::write(&snapshot, found).unwrap();
        } else {
            let diff = TextDiff::from_lines(&expected, &found);
            let name = snapshot.display().to_string();
            differences += &diff.unified_diff().header(&name, "found").to_string();
        }
    }
    assert!(differences.is_empty(), "{differences}\nUPDATE_SNAPSHOTS=1 accepts these changes");
}

fn files_with_extension(extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        paths.filter(|path| path.extension() == Some(extension.as_ref())).collect();
    assert!(!files.is_empty(), "there is no .{extension} file");
    files.sort();
    files
}

/// The IR after every pass. The CPU is named, so it is the same on any host.
fn print_passes(shader: &Path) -> String {
    let mut command = Command::new(SOFTLANE);
    command.args(["compile", "-O0", "--target", "x86-64", "--cpu", "x86-64-v3"]).arg(shader);
    let finished = Finished::of(command.env("SOFTLANE_PRINT_IR", "1"));
    assert_eq!(finished.status, Some(0), "{}", finished.stderr);
    finished.stderr
}

/// Leaves out the rounds of promotion and unrolling before the last, and each pass that did no more
/// than renumber the values.
fn main_passes(printed: &str) -> String {
    let passes: Vec<(&str, &str)> =
        printed.split(HEADING).skip(1).map(|pass| pass.split_once('\n').unwrap()).collect();
    let contraction = passes.iter().position(|&(name, _)| name == "contract").unwrap();
    let mut passes = passes[contraction - 1..].to_vec();
    passes.dedup_by_key(|(_, ir)| renumbered(ir));
    let sections = passes.iter().map(|(name, ir)| format!("{HEADING}{name}\n{}", renumbered(ir)));
    sections.collect::<Vec<_>>().join("\n")
}

/// Numbers the values in the order in which they appear. Constants take numbers but no lines, so
/// the printed numbers also shift when nothing that can be seen has changed.
fn renumbered(ir: &str) -> String {
    let is_separator = |c: char| !c.is_ascii_alphanumeric();
    let mut values = Vec::new();
    let mut text = String::new();
    for piece in ir.trim_end().split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        let Some(value) = word.strip_prefix('v').and_then(|digits| digits.parse::<u32>().ok())
        else {
            text += piece;
            continue;
        };
        let number = values.iter().position(|&seen| seen == value).unwrap_or_else(|| {
            values.push(value);
            values.len() - 1
        });
        text += &format!("v{number}{}", &piece[word.len()..]);
    }
    text + "\n"
}
