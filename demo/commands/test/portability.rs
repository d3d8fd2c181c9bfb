//! `--portability`: whether a script's results depend on what differs from one GPU to another.

use std::path::Path;

use super::Args;
use super::child::{self, Outcome, Status};

/// What a run is given, and what its results depend on if they change.
type Variation = (&'static str, &'static str, &'static str);

const SIZE: &str = "SOFTLANE_SUBGROUP_SIZE";
const POISON: &str = "SOFTLANE_POISON";
const SHUFFLE: &str = "SOFTLANE_SHUFFLE";
/// One thread keeps the order of atomics fixed, and zeros keep unwritten memory so.
const REFERENCE: [(&str, &str); 3] = [("SOFTLANE_THREADS", "1"), (SIZE, "32"), (POISON, "0")];
const VARIATIONS: [Variation; 8] = [
    (SIZE, "4", "the subgroup size"),
    (SIZE, "8", "the subgroup size"),
    (SIZE, "16", "the subgroup size"),
    (SIZE, "64", "the subgroup size"),
    // A NaN or -1, which spreads through arithmetic, and a large number, which wins comparisons.
    (POISON, "0xff", "uninitialised memory"),
    (POISON, "0x5a", "uninitialised memory"),
    (SHUFFLE, "1", "the order of workgroups or subgroups"),
    (SHUFFLE, "2", "the order of workgroups or subgroups"),
];

pub fn run(args: &Args, script: &Path) -> Outcome {
    let run_with = |changes: &[_]| child::run(args, script, &[&REFERENCE, changes].concat());
    let mut reference = run_with(&[]);
    if reference.status == Status::Skip {
        return reference;
    }
    let (mut causes, mut details) = (Vec::new(), Vec::new());
    for (variable, value, cause) in VARIATIONS {
        if let Some(change) = change(&reference, &run_with(&[(variable, value)])) {
            causes.push(cause);
            details.push(format!("with {variable}={value}, {change}"));
        }
    }
    causes.dedup();
    if causes.is_empty() {
        if reference.status == Status::Pass {
            reference.message = "portable".into();
        }
        return reference;
    }
    if let Some(change) = change(&reference, &run_with(&[])) {
        (causes, details) = (vec!["chance"], vec![format!("when it is run again, {change}")]);
    }
    if reference.status == Status::Fail {
        details.insert(0, format!("with the usual settings, it fails: {}", reference.message));
    }
    let message = format!("the results depend on {}\n{}", causes.join(" and "), details.join("\n"));
    Outcome { status: Status::Fail, message, ..reference }
}

fn change(reference: &Outcome, other: &Outcome) -> Option<String> {
    match (reference.status, other.status) {
        (Status::Pass, Status::Pass) => {
            let pairs = reference.digests.iter().zip(&other.digests);
            let names = Vec::from_iter(pairs.filter(|(a, b)| a != b).map(|(a, _)| a.0.as_str()));
            (!names.is_empty()).then(|| format!("these end differently: {}", names.join(", ")))
        }
        (Status::Pass, Status::Fail) => Some(format!("it fails: {}", other.message)),
        (Status::Fail, Status::Pass) => Some("it passes".into()),
        _ => None,
    }
}
