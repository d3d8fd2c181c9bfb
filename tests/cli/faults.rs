//! Each kind of report, from the faulty shaders in `tests/faults` and their corrected twins.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::sandbox::{Finished, Sandbox};

const PRELUDE: &str = include_str!("../faults/prelude.glsl");

#[test]
fn accesses_out_of_bounds() {
    check_cases(include_str!("../faults/bounds.glsl"));
}

#[test]
fn undefined_values() {
    check_cases(include_str!("../faults/undefined.glsl"));
}

#[test]
fn races_and_barriers() {
    check_cases(include_str!("../faults/races.glsl"));
}

fn check_cases(file: &str) {
    for case in file.split("// case: ").skip(1) {
        let source =
            |choice| format!("#version 450\n#define EITHER(a, b) {choice}\n{PRELUDE}// {case}");
        let (corrected, reports) = run(&source("b"));
        assert_eq!((corrected.status, reports.len()), (Some(0), 0), "{case}{}", corrected.stderr);
        if case.contains("EITHER") {
            check_faulty(&source("a"));
        }
    }
}

fn check_faulty(source: &str) {
    let (faulty, reports) = run(source);
    let context = format!("{source}{}", faulty.stderr);
    assert_eq!(faulty.status, Some(1), "{context}");
    let sides = reports.iter().flat_map(|report| [report, &report["other"]]);
    let found: BTreeSet<_> = sides.filter_map(|side| side["line"].as_u64()).collect();
    let mut marked = BTreeSet::new();
    for (number, line) in (1..).zip(source.lines()) {
        let Some((_, message)) = line.split_once("// <- ") else { continue };
        marked.insert(number);
        let mut headlines =
            faulty.stderr.lines().filter(|line| line.starts_with("softlane: a.comp:"));
        assert!(headlines.any(|line| line.contains(message)), "{message}: {context}");
    }
    assert_eq!(found, marked, "{context}");
}

fn run(source: &str) -> (Finished, Vec<Value>) {
    let setting =
        |name| source.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let sandbox = Sandbox::new().with("a.comp", source).with("zeros.bin", [0; 256]);
    let mut command = sandbox
        .command(&format!("run a.comp --check -g 2 -b 0.0=@zeros.bin {}", setting("// with:")));
    command.env("SOFTLANE_CHECK", setting("// kinds:")).env("SOFTLANE_CHECK_FILE", "reports");
    (Finished::of(&mut command), sandbox.json_lines("reports"))
}
