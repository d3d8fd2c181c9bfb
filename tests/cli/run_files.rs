//! `softlane run`, with data in files.

use std::io::Cursor;

use crate::formats::{Png, floats, npy};
use crate::sandbox::{DOUBLE, Sandbox, assert_has};

#[test]
fn reads_every_form_of_the_same_numbers() {
    let doubles = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(f64::to_be_bytes).concat();
    for (name, contents) in [
        ("in.bin", floats(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])),
        ("in.csv", "\u{feff}1;2;3\r\n4;5;6\r\n\r\n".into()),
        ("in.json", "[[1, 2, 3],\n [4, 5, 6]]".into()),
        ("in.npy", npy("'>f8'", "False", "(6,)", &doubles)),
        ("in.npy", npy("'|u1'", "True", "(2, 3)", &[1, 4, 2, 5, 3, 6])),
        ("in.dat", npy("'|u1'", "False", "(6,)", &[1, 2, 3, 4, 5, 6])),
        (
            "in.npy",
            npy(
                "[('a', '|u1'), ('', '|V1'), ('b', '|i1', (2,))]",
                "False",
                "(2,)",
                &[1, 9, 2, 3, 4, 9, 5, 6],
            ),
        ),
    ] {
        let sandbox = Sandbox::new().with("a.comp", DOUBLE).with(name, contents);
        assert_eq!(
            sandbox.run(&format!("run a.comp -b values=@{name} -o values=out")).succeeds(),
            ""
        );
        assert_eq!(sandbox.read("out"), floats(&[2.0, 4.0, 6.0, 8.0, 10.0, 12.0]), "{name}");
    }
}

#[test]
fn refuses_damaged_files() {
    for (name, contents, message) in [
        ("in.bin", vec![0; 6], "expected 4 bytes for each element, found 6"),
        ("in.csv", "1;2\n3,5;4\n".into(), "in.csv: line 2: commas are mixed"),
        ("in.npy", "text".into(), "in.npy: not a NumPy file"),
        ("in.npy", npy("'<f4'", "False", "(9,)", &[0; 8]), "promises 36 bytes, but 8 follow"),
        ("in.npy", npy("'<f4'", "False", "(4294967296, 4294967296)", &[]), "in.npy: "),
        ("in.npy", npy(&"[".repeat(40), "False", "(1,)", &[]), "nests more than 12 deep"),
        ("in.npy", npy("'<c8'", "False", "(1,)", &[0; 8]), "the dtype <c8"),
        ("in.npy", npy("'|O'", "False", "(1,)", &[0; 8]), "Python objects"),
    ] {
        let sandbox = Sandbox::new().with("a.comp", DOUBLE).with(name, contents);
        sandbox.run(&format!("run a.comp -b values=@{name}")).fails(2, &[message]);
    }
}

#[test]
fn a_saved_array_keeps_the_dimensions_of_its_input() {
    let input = npy("'<f4'", "False", "(2, 1)", &floats(&[1.0, 2.0]));
    let sandbox = Sandbox::new().with("a.comp", DOUBLE).with("v.npy", input);
    sandbox.run("run a.comp -b values=@v.npy -o values=v.npy").succeeds();
    let saved = npyz::NpyFile::new(Cursor::new(sandbox.read("v.npy"))).unwrap();
    assert_eq!(saved.shape(), [2, 1]);
    assert_eq!(saved.into_vec::<f32>().unwrap(), [2.0, 4.0]);
}

#[test]
fn structs_go_through_npy_as_records() {
    let sandbox = Sandbox::with_shader(
        "struct S { int id; vec3 v; };
        layout(binding = 0) buffer B { uint n; S s[]; };
        void main() { n++; s[1].v.z++; }",
    );
    sandbox.run("run a.comp -b B=0,-1,1,2,3,-2,4,5,6 -o B=b.npy -o s=s.npy").succeeds();
    let saved = npyz::NpyFile::new(Cursor::new(sandbox.read("s.npy"))).unwrap();
    let dtype = npyz::DType::parse("[('id', '<i4'), ('v', '<f4', (3,))]").unwrap();
    assert_eq!((saved.shape(), saved.dtype()), (&[2][..], dtype));
    assert_eq!(
        sandbox.run("run a.comp -b B=@b.npy").succeeds(),
        "n: u32 = 2\ns: S[2] = [{id: -1, v: [1.0, 2.0, 3.0]}, {id: -2, v: [4.0, 5.0, 8.0]}]\n"
    );
}

#[test]
fn an_array_must_have_the_rows_of_its_type() {
    let values = floats(&[0.0; 12]);
    for (ty, order, dimensions, fits) in [
        ("vec4", "False", "(3, 4)", true),
        ("vec4", "True", "(3, 4)", true),
        ("vec4", "False", "(12,)", true),
        ("vec4", "False", "(4, 3)", false),
        ("vec3", "False", "(3, 4)", false),
        ("mat2x3", "False", "(2, 3, 2)", false),
        ("P", "False", "(4, 3)", true),
        ("P", "False", "(3, 4)", false),
    ] {
        let sandbox =
            Sandbox::with_buffer("struct P { vec2 at; float mass; };", &format!("{ty} v[];"));
        let sandbox = sandbox.with("a.npy", npy("'<f4'", order, dimensions, &values));
        let finished = sandbox.run("run a.comp -b v=@a.npy");
        if fits { drop(finished.succeeds()) } else { finished.fails(2, &["a.npy", dimensions]) }
    }
}

#[test]
fn the_fields_of_records_match_by_name() {
    let sandbox = || Sandbox::with_buffer("struct P { float charge; vec2 at; };", "P v[];");
    let run = |fields: &str| {
        let file = npy(fields, "False", "(1,)", &floats(&[1.0, 2.0, 3.0]));
        sandbox().with("a.npy", file).run("run a.comp -b v=@a.npy")
    };
    for (fields, expected) in [
        ("[('at', '<f4', (2,)), ('charge', '<f4')]", "{charge: 3.0, at: [1.0, 2.0]}"),
        (
            "[('at', [('y', '<f4'), ('x', '<f4')]), ('charge', '<f4')]",
            "{charge: 3.0, at: [2.0, 1.0]}",
        ),
        ("[('f0', '<f4'), ('f1', '<f4', (2,))]", "{charge: 1.0, at: [2.0, 3.0]}"),
    ] {
        assert_has(&run(fields).succeeds(), &[expected]);
    }
    run("[('mass', '<f4'), ('at', '<f4', (2,))]").fails(2, &["mass, at", "charge, at"]);
    run("[('at', '<f4'), ('charge', '<f4', (2,))]").fails(2, &["field charge: expected 1 values"]);
}

#[test]
fn field_names_may_be_in_any_script() {
    let sandbox = Sandbox::with_buffer("struct P { float aaaaaaa, bbbb; };", "P v[];");
    sandbox.run("compile a.comp --emit spirv -o a.spvasm").succeeds();
    let renamed = sandbox
        .text("a.spvasm")
        .replace("\"aaaaaaa\"", "\"größe\"")
        .replace("\"bbbb\"", "\"it's\"");
    // NumPy writes Latin-1 if it can.
    let mut file =
        npy("[(\"it's\", '<f4'), ('gr@$e', '<f4')]", "False", "(1,)", &floats(&[1.0, 2.0]));
    let at = file.windows(2).position(|pair| pair == b"@$").unwrap();
    file[at..at + 2].copy_from_slice(b"\xf6\xdf");
    let sandbox = sandbox.with("a.spvasm", renamed).with("a.npy", file);
    sandbox.run("run a.spvasm -b v=@a.npy -o v=b.npy").succeeds();
    for name in ["a.npy", "b.npy"] {
        let printed = sandbox.run(&format!("run a.spvasm -b v=@{name}")).succeeds();
        assert_has(&printed, &["{größe: 2.0, it's: 1.0}"]);
    }
}

#[test]
fn a_size_past_the_memory_is_an_error() {
    let sandbox = Sandbox::with_shader(
        "layout(binding = 0) buffer B { float v[]; }; layout(binding = 1, rgba8) uniform image2D t;
        void main() { v[0] = imageLoad(t, ivec2(0)).x; }",
    );
    let sandbox = sandbox
        .with(
            "a.frag",
            "#version 450\nlayout(location = 0) out vec4 c; void main() { c = vec4(1); }",
        )
        .with("a.amber", "#!amber\nBUFFER b DATA_TYPE int32 SIZE 900000000 FILL 1");
    for (call, status) in [
        ("run a.comp -i t=zeros:1x1 -b v=zeros:900000000", 2),
        ("run a.comp -i t=zeros:30000x30000 -b v=0", 2),
        ("run a.comp -i t=zeros:1x1 -b v=@sparse.bin", 2),
        ("run a.comp -i t=zeros:1x1 -b v=@raw:/dev/zero", 2),
        ("draw a.frag --size 16000x16000 --frame-format rgba16f -o a.png", 2),
        ("test a.amber >&2", 1),
    ] {
        let line = format!("truncate -s 3G sparse.bin; ulimit -v 1500000; $S {call}");
        sandbox.shell(&line).fails(status, &["memory"]);
    }
}

#[test]
fn saves_pictures() {
    for (ty, data, pixels) in [
        ("uint", "0x04030201,0xff0000ff", &[1, 2, 3, 4, 255, 0, 0, 255][..]),
        ("float", "0.5,7", &[128, 255]),
        ("vec3", "0,1,-1,0.2,nan,1", &[0, 255, 0, 51, 0, 255]),
    ] {
        let sandbox = Sandbox::with_shader(&format!(
            "layout(binding = 0) buffer B {{ {ty} p[]; }}; void main() {{ p.length(); }}"
        ));
        sandbox.run(&format!("run a.comp -g 1,2 -b p={data} -o p=p.png")).succeeds();
        let saved = Png::of(&sandbox.read("p.png"));
        assert_eq!((saved.size, &saved.samples[..]), ([1, 2], pixels), "{ty}");
    }
}

#[test]
fn a_wrong_output_spoils_nothing() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE).with("old.bin", "old");
    let call = "run a.comp -b values=1,2,3 -o values=old.bin";
    sandbox.run(&format!("{call} -o values=p.png --size 2x2")).fails(2, &["not 2x2 pixels"]);
    sandbox.run(&format!("{call} -o values=absent/out")).fails(2, &["folder does not exist"]);
    assert_eq!(sandbox.read("old.bin"), b"old");
    assert!(!sandbox.path("p.png").exists());
}
