//! What packages are made of: a relocatable layout, man pages and completions.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::sandbox::{Finished, SOFTLANE, Sandbox, assert_has};

#[test]
fn a_relocatable_installation_works_wherever_it_is_moved() {
    let manifest = "share/vulkan/icd.d/softlane_icd.json";
    let mut sandbox = Sandbox::new()
        .with("first/bin/other", "")
        .with("first/lib/other", "")
        .with_manifest(&format!("first/{manifest}"), "../../../lib/libsoftlane.so");
    Finished::of(Command::new("cp").arg(SOFTLANE).arg(sandbox.path("first/bin"))).succeeds();
    let library = sandbox.run("doctor --json").stdout;
    let library = serde_json::from_str::<serde_json::Value>(&library).unwrap()["library"].take();
    symlink(library.as_str().unwrap(), sandbox.path("first/lib/libsoftlane.so")).unwrap();
    sandbox = sandbox.with("cache/other", "");

    let mut from = "first";
    for (to, is_usable) in [("with spaces", true), ("with:colon", false)] {
        fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
        from = to;
        let installed = sandbox.path(to).join("bin/softlane");
        let command = || {
            let mut command = Command::new(&installed);
            command.env("XDG_CACHE_HOME", sandbox.path("cache"));
            command
        };
        let printed = Finished::of(command().arg("manifest")).succeeds();
        assert_eq!(sandbox.path(to).join(manifest) == *printed.trim_end(), is_usable, "{printed}");
        Finished::of(command().arg("exec").arg(&installed).arg("doctor")).succeeds();
    }
}

#[test]
fn man_pages_have_the_flags_the_examples_and_the_variables() {
    let sandbox = Sandbox::new().with("file", "");
    sandbox.run("man new/man1").succeeds();
    let page = |name| String::from_utf8(sandbox.read(&format!("new/man1/{name}.1"))).unwrap();
    assert_has(&page("softlane"), &[r"softlane\-doctor(1)", "SOFTLANE_THREADS", "from 1 to 1024"]);
    assert_has(&page("softlane-run"), &[r"\-\-groups", "Examples:"]);
    sandbox.run("man file").fails(2, &["cannot make file"]);
}

#[test]
fn completions_offer_subcommands_and_flags() {
    let sandbox = Sandbox::new();
    let script = sandbox.run("completions bash").succeeds();
    let sandbox = sandbox.with("script", script);
    let complete = "source ./script; COMP_WORDS=(softlane doctor --j); COMP_CWORD=2
                    _softlane softlane --j doctor; echo \"${COMPREPLY[@]}\"";
    let mut bash = Command::new("bash");
    let offered = Finished::of(bash.args(["-c", complete]).current_dir(sandbox.path("")));
    assert_eq!(offered.succeeds(), "--json\n");
    for shell in ["zsh", "fish"] {
        assert_has(&sandbox.run(&format!("completions {shell}")).succeeds(), &["doctor", "groups"]);
    }
}
