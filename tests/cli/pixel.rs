//! `--pixel`, and the walks through faults in the manual.

use serde_json::{Value, json};

use crate::sandbox::{Finished, Sandbox};

const FRAGMENT: &str = "#version 450\nlayout(location = 0) flat in int number;
    layout(location = 0) out vec4 colour;
    void main() { if (number == 1) discard; colour = vec4(1, 0.5, 0, 0.5); }";

#[test]
fn each_triangle_over_the_pixel_has_its_fate_and_the_picture_stays_the_same() {
    let vertex = "#version 450\nlayout(location = 0) out int number;
        out gl_PerVertex { vec4 gl_Position; float gl_ClipDistance[1]; };
        void main() {
            number = gl_VertexIndex / 3;
            int corner = gl_VertexIndex % 3;
            vec2 place = vec2(corner == 2 ? 3 : -1, corner == 1 ? 3 : -1) + (number == 6 ? 1.5 : 0);
            gl_Position = vec4(number == 2 ? place.yx : place, number == 3 ? -0.5 : number == 5 ? 0.75 : 0.5, 1);
            gl_ClipDistance[0] = number == 4 ? place.x : 1;
        }";
    let sandbox = Sandbox::new().with("a.vert", vertex).with("a.frag", FRAGMENT);
    let draw = "draw a.vert a.frag --count 24 --cull back --blend --size 200x100 --frame-format rgba32f -o";
    sandbox.run(&format!("{draw} plain.bin")).succeeds();
    let mut command = sandbox.command(&format!("{draw} told.bin --pixel 70,3 --check"));
    Finished::of(command.env("SOFTLANE_CHECK_FILE", "log")).succeeds();
    assert_eq!(sandbox.read("plain.bin"), sandbox.read("told.bin"));

    let pass = sandbox.json_lines("log").pop().unwrap();
    let fragments = pass["draws"][0]["fragments"].as_array().unwrap();
    let fates =
        Value::from_iter(fragments.iter().map(|it| json!([it["primitive"], it["rejection"]])));
    let expected = json!([
        [0, null],
        [1, "a discard"],
        [2, "face culling"],
        [3, "the near or far plane"],
        [4, "a clip distance"],
        [5, "the depth test"],
        [7, null],
    ]);
    assert_eq!(fates, expected);
    let last = &fragments[6];
    assert_eq!(
        [&last["inputs"]["0"], &last["outputs"]["0"]],
        [&json!([7]), &json!([1.0, 0.5, 0.0, 0.5])]
    );
    let texel: [f32; 4] =
        bytemuck::pod_read_unaligned(&sandbox.read("told.bin")[16 * (3 * 200 + 70)..][..16]);
    assert_eq!((&last["attachments"]["0"], texel[0]), (&json!(texel), 0.75));
}

#[test]
fn the_scissor_and_the_stencil_test_are_named() {
    let pipeline = |name, state| {
        format!(
            "PIPELINE graphics {name}\nATTACH vertex\nATTACH fragment\nFRAMEBUFFER_SIZE 8 8
            BIND BUFFER colour AS color LOCATION 0\nBIND BUFFER stencil AS depth_stencil\n{state}\nEND
            RUN {name} DRAW_RECT POS 0 0 SIZE 8 8\n"
        )
    };
    let script = "#!amber\nSHADER vertex vertex PASSTHROUGH\nSHADER fragment fragment GLSL
#version 450\nlayout(location = 0) out vec4 colour; void main() { colour = vec4(1); }\nEND
BUFFER colour FORMAT R8G8B8A8_UNORM\nBUFFER stencil FORMAT D32_SFLOAT_S8_UINT\n"
        .to_owned()
        + &pipeline("cut", "SCISSOR 0 0 4 4")
        + &pipeline(
            "masked",
            "STENCIL front_and_back\nTEST on\nCOMPARE_OP equal\nREFERENCE 3\nEND",
        )
        + "EXPECT colour IDX 5 5 SIZE 1 1 EQ_RGBA 0 0 0 0\n";
    let sandbox = Sandbox::new().with("a.amber", script);
    let mut command = sandbox.command("test a.amber");
    Finished::of(
        command
            .env("SOFTLANE_PIXEL", "5,5")
            .env("SOFTLANE_CHECK_FILE", "log")
            .env("SOFTLANE_DUMP", "dump"),
    )
    .succeeds();
    let told = Value::from_iter(sandbox.json_lines("log").iter().map(|pass| {
        let [fragment] = &pass["draws"][0]["fragments"].as_array().unwrap()[..] else {
            panic!("{pass}")
        };
        json!([fragment["rejection"], fragment["stencil"]])
    }));
    assert_eq!(told, json!([["the scissor test", null], ["the stencil test", [3, 0]]]));
    assert!(sandbox.run("test dump --fail-on-skip").succeeds().contains("2 passed"));
    sandbox.run("draw a.frag --pixel 3").fails(2, &["a column and a row"]);
}

/// A module's hash depends on the version of its compiler.
fn without_hashes(text: &str) -> Vec<String> {
    let is_hash = |word: &&str| word.len() == 8 && word.chars().all(|c| c.is_ascii_hexdigit());
    let line =
        |line: &str| Vec::from_iter(line.split([' ', ',']).filter(|word| !is_hash(word))).join(" ");
    text.lines().map(line).collect()
}

#[test]
fn the_manual_has_what_its_walks_print() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(
        concat!(env!("CARGO_MANIFEST_DIR"), "/examples"),
        sandbox.path("examples"),
    )
    .unwrap();
    let blocks = include_str!("../../docs/debugging.md").split("```console\n$ ").skip(1);
    let walks = blocks
        .filter_map(|it| it.split_once("```")?.0.split_once('\n'))
        .filter(|it| it.0.contains("examples/faulty"));
    let walks = Vec::from_iter(walks);
    assert_eq!(walks.len(), 3);
    for (command, printed) in walks {
        let Finished { stdout, stderr, .. } =
            sandbox.shell(&format!("{} >/dev/null", command.replace("softlane ", "$S ")));
        assert_eq!(without_hashes(&(stdout + &stderr)), without_hashes(printed));
    }
}
