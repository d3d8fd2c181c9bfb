//! `SOFTLANE_DEBUG=1`, under the real gdb.

use std::process::Command;

use crate::sandbox::{Finished, SOFTLANE, Sandbox};

const COMPUTE: &str = "#version 450
layout(local_size_x = 16) in;
layout(binding = 0) buffer Values { float values[]; };
float square(float x) {
    return x * x;
}
void main() {
    uint id = gl_GlobalInvocationID.x;
    float first = square(values[id]);
    float second = square(first + 1.0);
    values[id] = second;
}
";

const FRAGMENT: &str = "#version 450
layout(binding = 0) uniform sampler2D picture;
layout(location = 0) out vec4 color;
void main() {
    vec2 at = gl_FragCoord.xy / 4.0;
    vec4 texel = texture(picture, at);
    color = texel * at.x;
}
";

/// What gdb prints for these commands, after which the program is killed.
fn debug(sandbox: &Sandbox, arguments: &str, commands: &[&str]) -> String {
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "-iex", "set auto-load off", "-ex", "set breakpoint pending on"]);
    gdb.args(commands.iter().flat_map(|command| ["-ex", command]));
    gdb.arg("--args").arg(SOFTLANE).args(arguments.split(' ')).current_dir(sandbox.path(""));
    gdb.env("SOFTLANE_DEBUG", "1").env("TMPDIR", sandbox.path("")).env_remove("DEBUGINFOD_URLS");
    Finished::of(&mut gdb).succeeds()
}

/// Compiles `COMPUTE` as `a.comp`, to `a.spv`.
fn compiled(debug_flag: &str) -> Sandbox {
    let sandbox = Sandbox::new().with("a.comp", COMPUTE);
    let mut glslang = Command::new("glslangValidator");
    glslang.args(["-V", debug_flag, "a.comp", "-o", "a.spv"]).current_dir(sandbox.path(""));
    Finished::of(&mut glslang).succeeds();
    sandbox
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("`{part}` is out of place in:\n{text}")).1
    });
}

#[test]
#[cfg_attr(emulated, ignore = "gdb would debug qemu")]
fn it_steps_through_a_compute_shader_and_its_calls() {
    let commands = [
        "break a.comp:8",
        "run",
        "next",
        "break a.comp:5",
        "continue",
        "backtrace",
        "continue",
        "backtrace 2",
        "delete",
        "next",
        "next",
        "continue",
    ];
    let expected = [
        "main () at ",
        "a.comp:8\n8\t    uint id = ",
        "\n9\t    float first = ",
        "#0  square () at ",
        "#1  main () at ",
        "a.comp:9\n",
        "dispatch",
        "#0  square () at ",
        "a.comp:10\n",
        "\n11\t    values[id] = second;",
        "100",
        "exited normally",
    ];
    // The module holds the text under -g and -gVS, but not under -gV.
    for (debug_flag, is_on_disk) in [("-g", false), ("-gVS", false), ("-gV", true)] {
        let sandbox = compiled(debug_flag);
        if !is_on_disk {
            std::fs::remove_file(sandbox.path("a.comp")).unwrap();
        }
        assert_in_order(&debug(&sandbox, "run a.spv --buffer values=3", &commands), &expected);
    }
}

#[test]
#[cfg_attr(emulated, ignore = "gdb would debug qemu")]
fn it_steps_through_a_fragment_shader() {
    let sandbox = Sandbox::new().with("a.frag", FRAGMENT);
    let draw = "draw a.frag --texture picture=zeros:2x2 --size 4x4 -o out.png";
    let output = debug(&sandbox, draw, &["break a.frag:5", "run", "backtrace", "next", "next"]);
    let frame = format!("#0  main () at {}:5\n", sandbox.path("a.frag").display());
    assert_in_order(&output, &[&frame, "raster", "\n6\t    vec4 texel = ", "\n7\t    color = "]);
}

#[test]
#[cfg_attr(emulated, ignore = "gdb would debug qemu")]
fn it_forgets_code_that_has_gone() {
    let commands = [
        "break a.comp:11",
        "run",
        "info line a.comp:9",
        "delete",
        "break _exit",
        "continue",
        "echo after\\n",
        "maint info jit",
        "echo end\\n",
    ];
    let output = debug(&compiled("-g"), "run a.spv --buffer values=3", &commands);
    assert_in_order(&output, &["Line 9 of ", "after\nend\n"]);
}

#[test]
#[cfg_attr(emulated, ignore = "gdb would debug qemu")]
fn it_finds_the_caller_of_a_function_that_is_not_inlined() {
    let source = COMPUTE.replace("float x) {", "float x) { LARGE");
    let source = source.replace("float square", &format!("{}\nfloat square", crate::calls::LARGE));
    let sandbox = Sandbox::new().with("a.comp", source);
    let commands = ["break a.comp:8", "run", "backtrace 2", "continue", "backtrace 2"];
    let expected = ["#0", "square () at ", "#1", "a.comp:12", "#0", "square () at ", "a.comp:13"];
    assert_in_order(&debug(&sandbox, "run a.comp -b values=zeros:16", &commands), &expected);
}
