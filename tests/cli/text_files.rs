//! Numbers as text: CSV, TSV, JSON, and what comes through a pipe.

use crate::formats::floats;
use crate::sandbox::{Sandbox, assert_has};

fn floats_shader() -> Sandbox {
    Sandbox::with_buffer("", "float v[];")
}

#[test]
fn ordinary_text_gives_its_numbers() {
    for (name, text) in [
        ("a.csv", "#note\n#\n1,\n0,\n"),
        ("a.csv", "True,FALSE\r\n"),
        ("a.tsv", "\u{feff}\"1\"\t0\t\r\n\t\t\r\n"),
        ("a.json", "[[true], [\"0\"]]"),
        ("a.json", "{\"v\": [1e0, 0]}"),
        ("a.tsv", "1.0,0\n"),
        ("a.dat", "1 0\n"),
        ("a", "1,0"),
    ] {
        let printed = floats_shader().with(name, text).run(&format!("run a.comp -b B=@{name}"));
        assert_eq!(printed.succeeds(), "v: f32[2] = [1.0, 0.0]\n", "{text}");
    }
}

#[test]
fn doubtful_text_is_refused_with_its_cause() {
    for (ty, name, text, message) in [
        ("float", "a.tsv", "\t2\t3\n4\t5\t\n", "line 1: a value is missing"),
        ("float", "a.tsv", "1\t2\t3\n4\t5\t\n", "line 2: it has 2 values"),
        ("float", "a.tsv", "1,5\n2,5\n", "use one kind, and a point for decimals"),
        ("float", "a.csv", "1,5\n2\n3,75\n", "line 2: it has 1 values"),
        ("float", "a.txt", "1 2 3\n4 5\n", "line 2: it has 2 values"),
        ("float", "a.json", "[[1, 2], [3]]", "item 1 has another length"),
        ("float", "a.json", "[1, null]", "item 1: a value is null"),
        ("float", "a.json", "[1, 2", "line 1 column 5"),
        ("float", "a.json", &"[".repeat(10_000), "recursion limit"),
        ("float", "a.dat", "1,x\n", "write @raw:a.dat"),
        ("float", "a.csv", "id,x\n1,2\n", "line 1: `id` is not a number"),
        ("float", "a.xlsx", "PK\x03\x04", ".xlsx files are not supported"),
        ("vec2", "a.csv", "1,2,3\n4,5,6\n", "its dimensions are (2, 3)"),
        ("vec2", "a.json", "[[1, 2, 3], [4, 5, 6]]", "its dimensions are (2, 3)"),
    ] {
        let sandbox = Sandbox::with_buffer("", &format!("{ty} v[];")).with(name, text);
        sandbox.run(&format!("run a.comp -b v=@{name}")).fails(2, &[name, message]);
    }
}

#[test]
fn a_pipe_is_told_by_its_contents_or_by_a_prefix() {
    let sandbox = floats_shader().with("chance", floats(&[0.7]));
    for (line, expected) in [
        ("echo 1 2 3 4 | $S run a.comp -b v=@/dev/stdin", "[1.0, 2.0, 3.0, 4.0]"),
        ("$S run a.comp -b v=@<(printf 1234)", "[1234.0]"),
        ("$S run a.comp -b v=5,6 -o v=npy:- | $S run a.comp -b v=@-", "[5.0, 6.0]"),
        ("$S run a.comp -b v=5,6 -o v=- | $S run a.comp -b v=@-", "[5.0, 6.0]"),
        ("$S run a.comp -b v=5,6 -o B=json:- | $S run a.comp -b B=@-", "[5.0, 6.0]"),
        ("printf 0000 | $S run a.comp -b v=@raw:-", "[6.4096906e-10]"),
        ("$S run a.comp -b v=@chance", "[0.7]"),
    ] {
        assert_has(&sandbox.shell(line).succeeds(), &[expected]);
    }
}

#[test]
fn text_outputs_read_back_exactly() {
    let sandbox = Sandbox::with_buffer(
        "struct P { uint64_t u; int64_t i; double d; vec3 f; float16_t h; };",
        "uint n; P v[];",
    );
    let values = "7,18446744073709551615,-9223372036854775807,0.30000000000000004,nan,inf,-inf,0.1,\
                  0,1,5e-324,-0,1e-45,3.4028235e38,65504";
    sandbox.run(&format!("run a.comp -b B={values} -o B=first.bin")).succeeds();
    for extension in ["csv", "tsv", "txt", "json"] {
        let save = format!("-o B=whole.{extension} -o v=part.{extension}");
        sandbox.run(&format!("run a.comp -b B=@first.bin {save}")).succeeds();
        assert_has(&sandbox.text(&format!("part.{extension}")), &["18446744073709551615"]);
        for data in [format!("B=@whole.{extension}"), format!("n=7 -b v=@part.{extension}")] {
            sandbox.run(&format!("run a.comp -b {data} -o B=again.bin")).succeeds();
            assert_eq!(sandbox.read("again.bin"), sandbox.read("first.bin"), "{data}");
        }
    }
    assert_eq!(sandbox.text("part.csv").lines().count(), 2);
    serde_json::from_str::<serde_json::Value>(&sandbox.text("whole.json")).unwrap();
}

#[test]
fn a_table_keeps_its_rows() {
    let sandbox = floats_shader().with("a.csv", "1,2,3\n4,5,6\n");
    sandbox.run("run a.comp -b v=@a.csv -o v=a.csv -o v=a.json").succeeds();
    assert_eq!(sandbox.text("a.csv"), "1.0,2.0,3.0\n4.0,5.0,6.0\n");
    assert_eq!(sandbox.text("a.json"), "[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]\n");
}

#[test]
fn a_header_matches_by_name() {
    for header in ["\"mass\",\"charge\"", "# mass, charge"] {
        let sandbox = Sandbox::with_buffer("struct P { float charge, mass; };", "P v[];")
            .with("a.csv", format!("{header}\n75,\u{2212}1\n"));
        assert_has(
            &sandbox.run("run a.comp -b v=@a.csv").succeeds(),
            &["{charge: -1.0, mass: 75.0}"],
        );
    }
}

#[test]
fn json_objects_match_by_name() {
    let sandbox = Sandbox::with_buffer("struct P { float charge, mass; };", "P v[];")
        .with("a.json", r#"[{"mass": 75, "charge": -Infinity}, {"charge": NaN, "mass": 2}]"#)
        .with("b.json", r#"[{"mass": 75, "size": 1}]"#);
    let printed = sandbox.run("run a.comp -b v=@a.json").succeeds();
    assert_has(&printed, &["[{charge: -inf, mass: 75.0}, {charge: NaN, mass: 2.0}]"]);
    sandbox.run("run a.comp -b v=@b.json").fails(2, &["mass, size", "charge, mass"]);
}
