//! OBJ files, as their many exporters write them.

use crate::formats::Png;
use crate::sandbox::{Finished, Sandbox};

const VERTEX: &str = "#version 450
    layout(location = 0) in vec3 position; layout(location = 1) in vec3 value;
    layout(location = 0) flat out vec3 shown;
    void main() { gl_Position = vec4(position, 1); shown = value; }";
const FRAGMENT: &str = "#version 450
    layout(location = 0) flat in vec3 shown; layout(location = 0) out vec4 color;
    void main() { color = vec4(shown, 1); }";
/// Covers the frame.
const TRIANGLE: &str = "v -1 -1 0\nv 3 -1 0\nv -1 3 0\n";

fn draw(mesh: &str, value: &str) -> (Sandbox, Finished) {
    let sandbox =
        Sandbox::new().with("a.vert", VERTEX).with("a.frag", FRAGMENT).with("m.obj", mesh);
    let finished =
        sandbox.run(&format!("draw a.vert a.frag -m m.obj -a value={value} --size 1x1 -o o.png"));
    (sandbox, finished)
}

#[test]
fn every_variant_gives_its_values() {
    let with = |end: &str| TRIANGLE.replace('\n', &format!(" {end}\n"));
    for (mesh, value, expected) in [
        (with("1") + "usemtl\nmtllib\no\ng\ns off\nf 1 2 3", "normal", [0, 0, 255]),
        (with("1 0.2 0 0.5") + "f 1 2 3", "color", [255, 51, 0]),
        (with("255 51 0") + "f 1 2 3", "color", [255, 51, 0]),
        (format!("o A\n{}f 1 2 3\no B\n{TRIANGLE}f 4 5 6", with("1 0 0")), "normal", [0, 0, 255]),
        (format!("{TRIANGLE}{}f 4 5 6", with("0 1 0")), "color", [0, 255, 0]),
        (format!("f 1/1 2/1 3/1\no late\n{TRIANGLE}vt 0.2"), "uv", [51, 255, 0]),
        (
            format!("mtllib C:\\maps\\\n{TRIANGLE}vn 1 0 0\nf\t1//1 2/0/1 3//-1\nl 1 2"),
            "normal",
            [255, 0, 0],
        ),
        // Data for each vertex is in the order of the file, whatever that of the faces.
        (format!("{TRIANGLE}f 3 1 2"), "1,0,0,0,1,0,0,0,1", [0, 0, 255]),
    ] {
        let (sandbox, finished) = draw(&mesh, value);
        finished.succeeds();
        assert_eq!(Png::of(&sandbox.read("o.png")).samples[..3], expected, "{mesh}");
    }
}

#[test]
fn a_bad_line_is_named() {
    for (line, message) in [
        ("v 1 2", "a vertex has 3, 4, 6 or 7 numbers, not 2"),
        ("vn 0 x 0", "`x` is not a number"),
        ("f 1 2 -4", "`-4` is not the index of a vertex"),
        ("f 1/2 2/1 3/1", "a face has texture coordinate 2, but the file has only 1"),
    ] {
        let mesh = format!("{TRIANGLE}vt 0 0\n{}{line}\nf 1 2 3", "f 1 2 3\n".repeat(1000));
        draw(&mesh, "normal").1.fails(2, &[&format!("m.obj: line 1005: {message}")]);
    }
}
