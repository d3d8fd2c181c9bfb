//! `softlane exec`: what the program is given, and what those outside see of it.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::sandbox::{DOUBLE, Finished, Sandbox, assert_has};

#[test]
#[cfg_attr(emulated, ignore = "vulkaninfo is the host's")]
fn exec_offers_softlane_alone() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("exec -- vulkaninfo --summary");
    let summary = Finished::of(command.env("VK_LOADER_DRIVERS_DISABLE", "*")).succeeds();
    let devices: Vec<_> = summary.lines().filter(|line| line.contains("deviceName")).collect();
    assert!(matches!(devices[..], [only] if only.contains("= Softlane")), "{summary}");
}

#[test]
fn env_prints_what_exec_sets() {
    let sandbox = Sandbox::new();
    let run = |call: &str| {
        let mut command = sandbox.command(call);
        command.env("VK_LOADER_DRIVERS_DISABLE", "*").env("WGPU_BACKEND", "gl");
        Finished::of(command.env_remove("LIBGL_ALWAYS_SOFTWARE")).succeeds()
    };
    let (given, lines) = (run("exec -- env"), run("env --format lines"));
    assert_has(&lines, &["VK_DRIVER_FILES=/", "VK_LOADER_DRIVERS_DISABLE=\n", "ALWAYS_SOFTWARE=1"]);
    assert!(!lines.contains("WGPU_BACKEND="), "{lines}");
    for line in lines.lines() {
        assert_eq!(given.lines().any(|it| it == line), !line.ends_with('='), "{line}");
    }
    assert_has(&run("env"), &["unset VK_LOADER_DRIVERS_DISABLE\n", "export VK_DRIVER_FILES="]);
    assert_has(&run("env --format json"), &["\"VK_LOADER_DRIVERS_DISABLE\": null"]);
}

#[test]
fn exec_passes_arguments_and_status_through() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("exec -- sh -c");
    let finished = Finished::of(command.args(["echo \"$0\"; exit 7", "--help $HOME"]));
    assert_eq!(finished.exits(7), "--help $HOME\n");
}

#[test]
fn exec_sets_the_variables_of_programs_unless_the_user_has() {
    let names = [
        "GGML_VK_VISIBLE_DEVICES",
        "LIBGL_ALWAYS_SOFTWARE",
        "WGPU_ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER",
        "MESA_LOADER_DRIVER_OVERRIDE",
        "SOFTLANE_CONFORMANCE_VERSION",
        "WGPU_BACKEND",
        "WGPU_BACKEND_TYPE",
    ];
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("exec -- printenv");
    for name in names {
        command.arg(name).env_remove(name);
    }
    assert_eq!(Finished::of(&mut command).succeeds(), "0\n1\n1\nzink\n1.3.0.0\nvulkan\nVulkan\n");
    let finished = Finished::of(command.env(names[0], "").env(names[1], "0"));
    assert_has(&finished.stderr, &["LIBGL_ALWAYS_SOFTWARE was left as `0`"]);
    assert_eq!(finished.succeeds(), "\n0\n1\nzink\n1.3.0.0\nvulkan\nVulkan\n");
}

#[test]
fn exec_says_when_no_process_made_a_device() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE);
    sandbox.run("exec -- true").fails(0, &["true never made a device on Softlane"]);
    sandbox.run("exec --check -- false").fails(1, &["false never made a device on Softlane"]);
    sandbox.run("manifest -o here.json").succeeds();
    let work = "$S run a.comp -b values=1 --driver here.json";
    for program in [work, &format!("sh -c '(cd . && {work}); true'"), &format!("$S exec -- {work}")]
    {
        let finished = sandbox.shell(&format!("$S exec -- {program}"));
        assert!(!finished.stderr.contains("never made"), "{program}: {finished:?}");
        assert_has(&finished.succeeds(), &["[2.0]"]);
    }
}

#[test]
fn exec_passes_input_through_and_needs_no_temporary_folder() {
    let finished = Sandbox::new().shell("echo in | TMPDIR=absent $S exec -- cat");
    assert_has(&finished.stderr, &["whether cat uses Softlane is not known"]);
    assert_eq!(finished.succeeds(), "in\n");
}

#[test]
fn exec_passes_signals_in_and_out() {
    let sandbox = Sandbox::new().with("tmp/kept", "");
    let script = "trap 'exit 9' USR1; echo ready; while :; do sleep 0.1 >/dev/null; done";
    for (signal, ending) in [
        (libc::SIGUSR1, (Some(9), None)),
        (libc::SIGTERM, (None, Some(libc::SIGTERM))),
        (libc::SIGKILL, (None, Some(libc::SIGKILL))),
    ] {
        assert_eq!(sandbox.list("tmp"), ["kept"]);
        let mut command = sandbox.command("exec -- sh -c");
        command.arg(script).env("TMPDIR", sandbox.path("tmp"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        output.read_line(&mut String::new()).unwrap();
        // SAFETY: the child has not been waited for, so the id is its own.
        unsafe { libc::kill(child.id() as i32, signal) };
        let status = child.wait().unwrap();
        assert_eq!((status.code(), status.signal()), ending);
        // The pipe ends only if the program has.
        output.read_to_end(&mut Vec::new()).unwrap();
    }
}

#[test]
#[cfg_attr(emulated, ignore = "qemu takes signals for itself")]
fn exec_leaves_signals_blocked_and_ignored_as_they_were() {
    let show = "grep -E 'Sig(Blk|Ign)' /proc/self/status";
    let state =
        |launcher| Sandbox::new().shell(&format!("trap '' HUP CHLD; exec {launcher} {show}"));
    assert_eq!(state("$S exec --").succeeds(), state("").succeeds());
}
