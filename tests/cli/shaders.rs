//! Runs the scripts in tests/shaders, which must pass in every tier, on every CPU level and
//! thread count.

use std::process::Command;

use crate::sandbox::{Finished, SOFTLANE};

fn all_pass(environment: &[(&str, &str)]) {
    let mut command = Command::new(SOFTLANE);
    command.args(["test", "--fail-on-skip", "--timeout", "300"]);
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/shaders"));
    let report = Finished::of(command.envs(environment.iter().copied())).succeeds();
    assert!(report.ends_with(" passed, 0 failed, 0 skipped\n"), "{report}");
}

#[test]
fn pass_in_optimised_code() {
    all_pass(&[("SOFTLANE_COMPILE", "eager")]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn pass_in_quick_code_for_avx2() {
    all_pass(&[("SOFTLANE_COMPILE", "quick"), ("SOFTLANE_CPU", "x86-64-v3")]);
}

#[test]
fn pass_as_hot_work_moves_to_optimised_code() {
    all_pass(&[]);
}

#[test]
fn pass_on_the_least_cpu() {
    let least = if cfg!(target_arch = "x86_64") { "x86-64-v2" } else { "armv8-a" };
    all_pass(&[("SOFTLANE_CPU", least), ("SOFTLANE_COMPILE", "eager")]);
    all_pass(&[("SOFTLANE_CPU", least)]);
}

#[test]
fn pass_on_one_thread_with_unwritten_memory_poisoned() {
    all_pass(&[("SOFTLANE_THREADS", "1"), ("SOFTLANE_POISON", "165")]);
}
