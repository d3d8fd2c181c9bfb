//! What all subcommands share: help, exit statuses, bad modules and closed pipes.

use std::fs::File;

use crate::sandbox::{DOUBLE, Finished, Sandbox, assert_has};

#[test]
fn every_help_has_examples() {
    for subcommand in [
        "",
        "run",
        "inspect",
        "compile",
        "test",
        "manifest",
        "exec",
        "profile",
        "doctor",
        "completions",
        "man",
    ] {
        let help = Sandbox::new().run(&format!("{subcommand} --help")).succeeds();
        assert_has(&help, &["Examples:", &format!("softlane {subcommand}")]);
    }
}

#[test]
fn wrong_calls_exit_with_2() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE).with("empty/notes.txt", "");
    for (call, message) in [
        ("", "Usage"),
        ("launch", "launch"),
        ("run absent.spv", "cannot read absent.spv"),
        ("run empty", "cannot read empty"),
        ("run a.comp --groups 1,2,3,4", "one to three counts"),
        ("run a.comp --driver absent.json", "absent.json"),
        ("inspect a.comp --entry other", "it has main"),
        ("inspect a.comp --spirv-version 1.9", "1.0 to 1.6"),
        ("test absent.amber", "cannot read absent.amber"),
        ("test empty", "holds no .amber file"),
        ("test empty --timeout 0", "positive"),
        ("profile absent", "cannot read absent"),
        ("profile empty", "has no recording"),
        ("exec --profile-json - -- true", "not a regular file"),
        ("exec --profile-trace absent/a.json -- true", "cannot write absent/a.json"),
        ("exec", "COMMAND"),
        ("exec -- ./absent", "cannot run ./absent"),
    ] {
        sandbox.run(call).fails(2, &[message]);
    }
}

#[test]
fn bad_modules_are_named_and_exit_with_1() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE);
    sandbox.run("compile a.comp --emit spirv -o a.spv").succeeds();
    let whole = sandbox.read("a.spv");
    let sandbox = sandbox
        .with("empty.spv", "")
        .with("text.spv", "This is not a module at all.")
        .with("cut.spv", &whole[..whole.len() / 8 * 4])
        .with("odd.spv", &whole[..whole.len() - 1]);
    for subcommand in ["run", "inspect", "compile"] {
        for file in ["empty.spv", "text.spv", "cut.spv", "odd.spv"] {
            sandbox.run(&format!("{subcommand} {file}")).fails(1, &[&format!("error: {file}: ")]);
        }
    }
}

#[test]
fn source_errors_name_the_line() {
    let sandbox = Sandbox::with_shader("void main() {\n  undeclared = 1;\n}");
    sandbox.run("inspect a.comp").fails(1, &["a.comp:3", "undeclared"]);
}

#[test]
#[cfg_attr(emulated, ignore = "under qemu, a failed spawn looks like a failed program")]
fn a_missing_tool_is_named_with_its_package() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE);
    Finished::of(sandbox.command("inspect a.comp").env("PATH", sandbox.path("none")))
        .fails(1, &["glslangValidator is not on PATH", "glslang-tools"]);
}

#[test]
fn source_may_be_saved_by_any_editor() {
    let windows = format!("\u{feff}{}", DOUBLE.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let sandbox =
        Sandbox::new().with("a.comp", DOUBLE).with("-b.COMP", windows).with("c.glsl", utf16);
    let expected = sandbox.run("inspect a.comp").succeeds();
    assert_eq!(sandbox.run("inspect ./-b.COMP").succeeds(), expected);
    assert_eq!(sandbox.run("inspect c.glsl").succeeds(), expected);
}

#[test]
fn included_files_may_be_too() {
    let include = "#extension GL_GOOGLE_include_directive : require\n#include \"lib/a.glsl\"";
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let sandbox = Sandbox::with_shader(&format!(
        "{include}\nlayout(binding = 0) buffer B {{ int v; }}; void main() {{ v = A; }}"
    ));
    let sandbox = sandbox
        .with("lib/a.glsl", "\u{feff}#include \"b.glsl\"\r\nconst int A = B0 + 1;")
        .with("lib/b.glsl", utf16("\u{feff}const int B0 = 6;\r\n"));
    assert_eq!(sandbox.run("run a.comp -b v=0").succeeds(), "v: i32 = 7\n");
    let sandbox = sandbox.with("lib/b.glsl", "\u{feff}\nconst int B0 = oops;\n");
    sandbox.run("inspect a.comp").fails(1, &["lib/b.glsl:2", "oops"]);
}

#[test]
fn a_closed_pipe_is_silent_and_a_full_disk_is_an_error() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Finished::of(sandbox.command("inspect a.comp").stdout(writer)).stderr, "");
    let full = File::options().write(true).open("/dev/full").unwrap();
    Finished::of(sandbox.command("inspect a.comp").stdout(full)).fails(1, &["No space left"]);
}
