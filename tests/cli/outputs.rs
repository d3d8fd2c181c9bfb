//! Where outputs go: what is there already is kept, or replaced whole.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::formats::{Png, floats};
use crate::sandbox::{DOUBLE, Sandbox, assert_has};

const RUN: &str = "$S run a.comp -b values=1";
const FRAGMENT: &str = "#version 450
    layout(binding = 0) uniform sampler2D t; layout(location = 0) out vec4 c;
    void main() { c = texture(t, vec2(0)); }";

fn sandbox() -> Sandbox {
    Sandbox::new().with("a.comp", DOUBLE)
}

#[test]
fn a_descriptor_is_written_where_it_stands() {
    for line in [
        format!("echo a >log; {RUN} -o values=txt:/dev/stdout >>log; echo b >>log"),
        format!("(echo a; {RUN} -o values=txt:-; echo b) >log"),
        format!("(echo a >&3; {RUN} -o values=txt:/dev/fd/3; echo b >&3) 3>log"),
        format!("ln -s /dev/stderr e.txt; (echo a; {RUN} -o values=e.txt 2>&1; echo b) >log"),
        format!("exec 4>>log; echo a >&4; {RUN} -o values=txt:/proc/$$/fd/4; echo b >&4"),
        format!("mkfifo p.txt; (echo a; cat p.txt; echo b) >log & {RUN} -o values=p.txt; wait"),
    ] {
        let sandbox = sandbox();
        sandbox.shell(&line).succeeds();
        assert_eq!(sandbox.text("log"), "a\n2.0\nb\n", "{line}");
    }
    for call in ["compile a.comp --emit spirv", "manifest"] {
        let sandbox = sandbox().with("log", "kept\n");
        sandbox.shell(&format!("$S {call} -o /dev/stdout >>log")).succeeds();
        let log = sandbox.text("log");
        assert!(log.starts_with("kept\n") && log.lines().count() > 4, "{call}: {log}");
    }
}

#[test]
fn an_input_is_never_overwritten() {
    let include = "#extension GL_GOOGLE_include_directive : require\n#include \"part.h\"";
    let sandbox = Sandbox::with_shader(include)
        .with("part.h", "layout(binding = 0) buffer B { float x, y; }; void main() { y = x; }")
        .with("in.bin", floats(&[1.0, 2.0]))
        .with("x.bin", floats(&[1.0]))
        .with("a.frag", FRAGMENT)
        .with("t.png", Png::new([1, 1], 1, &[9]).file());
    let prepare = "ln -s a.comp soft; ln a.comp hard; $S manifest -o m.json
                   $S compile a.comp --emit spirv -o k.spvasm; mkdir b; cp a.comp part.h b; mv b/{a,k}.comp";
    sandbox.shell(prepare).succeeds();
    for (call, input) in [
        ("run a.comp -b B=1,2 -o B=./a.comp", "a.comp"),
        ("run a.comp -b B=1,2 -o B=soft", "a.comp"),
        ("run a.comp -b B=1,2 -o B=hard", "a.comp"),
        ("run a.comp -b B=1,2 -o B=part.h", "part.h"),
        ("run a.comp -b B=1,2 -o B=m.json --driver m.json", "m.json"),
        ("run a.comp -b B=@in.bin -o y=in.bin", "in.bin"),
        ("run a.comp -b x=@x.bin -b y=0 -o y=x.bin", "x.bin"),
        ("draw a.frag -i t=@t.png -o t.png", "t.png"),
        ("draw a.frag -i t=@t.png -o a.frag", "a.frag"),
        ("compile k.spvasm --emit spirv -o ./", "k.spvasm"),
        ("compile b/k.comp k.spvasm --emit spirv -o ./", "k.spvasm"),
        ("compile a.comp --emit ir -o part.h", "part.h"),
    ] {
        let before = sandbox.read(input);
        sandbox.run(call).fails(2, &["would overwrite the input", input]);
        assert_eq!(sandbox.read(input), before, "{call}");
    }
    sandbox.run("run a.comp -b B=@in.bin -o B=in.bin").succeeds();
    assert_eq!(sandbox.read("in.bin"), floats(&[1.0, 1.0]));
}

#[test]
fn an_output_that_would_lose_something_is_refused() {
    let sandbox = sandbox().with("old", "old").with("locked", "old");
    sandbox.shell("ln old twin; ln -s new link; ln -s loop loop; chmod 444 locked").succeeds();
    let before = sandbox.list(".");
    for (outputs, message) in [
        ("new -o values=./new", "two outputs"),
        ("new -o values=link", "two outputs"),
        ("old -o values=twin", "two outputs"),
        ("locked", "it is read-only"),
        ("loop", "loop"),
        ("new.jpg", ".jpg files are not supported"),
    ] {
        sandbox.shell(&format!("{RUN} -o values={outputs}")).fails(2, &[message]);
    }
    assert_eq!(
        (sandbox.list("."), sandbox.text("old") + &sandbox.text("locked")),
        (before, "oldold".into())
    );
}

#[test]
fn an_output_keeps_its_mode_and_its_links() {
    let sandbox = sandbox().with("shared", "old").with("linked", "a long old text");
    let prepare =
        "chmod 664 shared; ln linked twin; ln -s shared soft; ln -s made dangling; umask 027";
    let outputs = "-o values=soft -o values=linked -o values=dangling";
    sandbox.shell(&format!("{prepare}; {RUN} {outputs}")).succeeds();
    for name in ["shared", "twin", "made"] {
        assert_eq!(sandbox.read(name), floats(&[2.0]), "{name}");
    }
    let mode = |name| sandbox.path(name).metadata().unwrap().mode() & 0o777;
    assert_eq!(["shared", "made"].map(mode), [0o664, 0o640]);
    assert!(sandbox.path("soft").is_symlink() && sandbox.path("dangling").is_symlink());
}

#[test]
fn a_write_that_fails_leaves_the_old_file_and_no_other() {
    let sandbox = sandbox().with("out/single", "old").with("out/linked", "old");
    fs::hard_link(sandbox.path("out/linked"), sandbox.path("twin")).unwrap();
    for name in ["out/single", "out/linked"] {
        let line = format!("ulimit -f 100; $S run a.comp -b values=zeros:100000 -o values={name}");
        sandbox.shell(&line).fails(1, &["File too large"]);
        assert_eq!(sandbox.text(name), "old");
    }
    assert_eq!(sandbox.list("out"), ["linked", "single"]);
}

#[test]
fn a_signal_leaves_no_temporary_file() {
    // Whenever the signal comes, the old file or the new one is there, and nothing else.
    let sandbox = sandbox().with("out/v", "old");
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let mut command = sandbox.command("run a.comp -b values=zeros:16000000 -o values=out/v");
        let mut child = command.spawn().unwrap();
        while sandbox.list("out").len() == 1 && child.try_wait().unwrap().is_none() {}
        if child.try_wait().unwrap().is_none() {
            // SAFETY: the child has not been waited for, so the id is its own.
            unsafe { libc::kill(child.id() as i32, signal) };
        }
        child.wait().unwrap();
        assert_eq!(sandbox.list("out"), ["v"]);
        assert!(matches!(sandbox.path("out/v").metadata().unwrap().len(), 3 | 64_000_000));
    }
}

#[test]
fn a_signal_leaves_no_temporary_folder() {
    let sandbox = sandbox().with("tmp/kept", "");
    sandbox.shell("mkfifo pipe").succeeds();
    for call in ["run a.comp --check -b values=@pipe", "test pipe"] {
        let mut command = sandbox.command(call);
        let mut child =
            command.env("TMPDIR", sandbox.path("tmp")).stdout(Stdio::null()).spawn().unwrap();
        // It opens once the command waits for the other end.
        let _writer = fs::File::create(sandbox.path("pipe")).unwrap();
        assert_has(&sandbox.list("tmp").concat(), &["softlane"]);
        // SAFETY: the child has not been waited for, so the id is its own.
        unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
        assert_eq!(sandbox.list("tmp"), ["kept"], "{call}");
    }
}
