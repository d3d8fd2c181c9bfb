//! Names from shaders and files are shown, and never act on the terminal.

use crate::sandbox::{Finished, Sandbox, assert_has};

const NAME: &str = "a\u{1b}[2J\u{9b}\r\u{7}z";

#[test]
fn control_characters_are_escaped_wherever_a_name_is_printed() {
    let sandbox = Sandbox::with_buffer("struct P { float placeholder; };", "P v[];");
    sandbox.run("compile a.comp --emit spirv -o a.spv").succeeds();
    let (mut module, odd) = (sandbox.read("a.spv"), NAME.as_bytes());
    while let Some(at) = module.windows(11).position(|word| word == b"placeholder") {
        module[at..at + 11].copy_from_slice(&[odd, b"\n"].concat()[..11]);
    }
    let sandbox = sandbox
        .with("a.spv", &module)
        .with(&format!("{NAME}.spv"), &module)
        .with(&format!("{NAME}.amber"), format!("#!amber\n{NAME}"))
        .with("a.csv", &NAME[..2]);
    for call in [
        "inspect a.spv",
        "inspect a.spv --json",
        "run a.spv -b v=1",
        "run a.spv -b v=1 --json",
        "run a.spv -b v=@a.csv",
        "run NAME",
        "compile NAME.spv",
        "compile a.spv --emit spirv",
        "test NAME.amber",
    ] {
        let mut command = sandbox.command("");
        command.args(call.split(' ').map(|word| word.replace("NAME", NAME)));
        let Finished { stdout, stderr, .. } = Finished::of(&mut command);
        if call.ends_with("--json") {
            let parsed: serde_json::Value = stdout.parse().unwrap();
            assert_has(&parsed.to_string(), &["\u{9b}"]);
        }
        let printed = stdout + &stderr;
        assert!(!printed.contains(|c: char| c.is_control() && c != '\n'), "{call}: {printed:?}");
        assert_has(&printed, &["a\\u001b"]);
    }
    let wrong = Finished::of(sandbox.command("run a.spv -g").arg(NAME));
    assert!(!wrong.stderr.contains(|c: char| c.is_control() && c != '\n'), "{wrong:?}");
}
