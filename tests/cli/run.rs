//! `softlane run`, with data on the command line.

use serde_json::json;

use crate::sandbox::{DOUBLE, Sandbox, assert_has};

const SAXPY: &str = "
layout(binding = 0) readonly buffer X { float x[]; };
layout(set = 1, binding = 3) buffer Y { uint calls; float data[]; } y;
layout(push_constant) uniform Push { float a; int shift; };
void main() {
    uint id = gl_GlobalInvocationID.x;
    y.data[id] += a * x[id] + shift;
    atomicAdd(y.calls, 1);
}";

#[test]
fn prints_the_writable_buffers() {
    let call = "run a.comp -g 2 -b x=1,2 -b y=0,10,20 -p a=0.5 -p shift=-1";
    assert_eq!(
        Sandbox::with_shader(SAXPY).run(call).succeeds(),
        "y.calls: u32 = 2\ny.data: f32[2] = [9.5, 20.0]\n"
    );
}

#[test]
fn buffers_answer_to_all_their_names() {
    let sandbox = Sandbox::with_shader(SAXPY);
    for buffers in [
        "-b X=3 -b Y=5,0",
        "-b 0=3 -b 1.3=5,0",
        "-b 0:0=3 -b y.data=0 -b calls=5",
        "-b x=3 -b 1.3.calls=5 -b y=zeros:1",
    ] {
        let result = sandbox.run(&format!("run a.comp {buffers} --push -2,1 --json")).json();
        assert_eq!(result, json!({"values": {"y.calls": 6, "y.data": [-5.0]}}), "{buffers}");
    }
}

#[test]
fn names_all_that_is_missing_with_its_flag() {
    Sandbox::with_shader(SAXPY).run("run a.comp -b y.calls=0 -p a=1").fails(
        2,
        &[
            "x (f32[], storage buffer at set 0, binding 0): add --buffer x=zeros:N",
            "add --buffer y.data=zeros:N",
            "add --push shift=VALUE",
        ],
    );
}

#[test]
fn refuses_data_that_does_not_fit() {
    let sandbox = Sandbox::with_shader(SAXPY).with("in.bin", [0; 4]);
    for (arguments, message) in [
        ("-b z=1", "--buffer z: the entry point uses nothing of that name; it has X, y"),
        ("-b x=1,two", "`two` is not a number"),
        ("-b x=1e39", "does not fit in f32"),
        ("-b y=-1,0", "at index 0: -1 does not fit in u32"),
        ("-b y=1.5,0", "1.5 does not fit in u32"),
        ("-b x=zeros", "write zeros:N"),
        ("-b x=zeros:0", "cannot be empty"),
        ("-b x=zeros:18446744073709551615", "at most 4294967295 bytes"),
        ("-b x=in.bin", "write @in.bin"),
        ("-b x=1 -b x=2", "given twice"),
        ("-p 1,2,3", "--push: expected 2 values, found 3"),
        ("-s N=1", "no such specialisation constant"),
        ("-b x=1 -b y=0,0 -p 1,1 --print z", "--print z"),
    ] {
        sandbox.run(&format!("run a.comp {arguments}")).fails(2, &[message]);
    }
}

#[test]
fn lays_out_structs_and_matrices() {
    let sandbox = Sandbox::with_shader(
        "struct Body { float mass; vec3 position; };
        layout(binding = 0, std140) uniform U { layout(row_major) mat2x3 m; float k[2]; mat2 n; };
        layout(binding = 1) buffer B { Body bodies[]; };
        void main() {
            bodies[1].position = m * vec2(1, 10) + bodies[0].position;
            bodies[1].mass = k[1] + n[1][0];
        }",
    );
    let call = "run a.comp -b m=1,2,3,4,5,6 -b k=7,8 -b n=0,0,.5,0 -b bodies=9,100,200,300,0,0,0,0";
    assert_eq!(
        sandbox.run(&format!("{call} --print m --print bodies")).succeeds(),
        "m: mat2x3<f32> = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]\n\
         bodies: Body[2] =\n  \
           0: {mass: 9.0, position: [100.0, 200.0, 300.0]}\n  \
           1: {mass: 8.5, position: [141.0, 252.0, 363.0]}\n"
    );
}

#[test]
fn handles_every_scalar_width() {
    let sandbox = Sandbox::with_shader(
        "#extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(binding = 0) buffer B { int8_t a; uint16_t b; float16_t c; uint64_t d; double e; };
        void main() { a--; b++; c = -c; d++; e /= 4; }",
    );
    assert_eq!(
        sandbox.run("run a.comp -b B=-127,0xfffe,0.1,18446744073709551614,1e300").succeeds(),
        "a: i8 = -128\nb: u16 = 65535\nc: f16 = -0.1\nd: u64 = 18446744073709551615\ne: f64 = 2.5e299\n"
    );
}

#[test]
fn specialisation_sets_values_and_lengths() {
    let sandbox = Sandbox::with_shader(
        "layout(constant_id = 0) const int N = 1;
        layout(constant_id = 5) const float SCALE = 1;
        layout(constant_id = 6) const bool NEGATE = false;
        layout(binding = 0) buffer B { float v[N]; };
        void main() { v[N - 1] = NEGATE ? -SCALE : SCALE; }",
    );
    let printed = sandbox.run("run a.comp -s N=3 -s 5=2.5 -s NEGATE=true -b v=zeros").succeeds();
    assert_eq!(printed, "v: f32[3] = [0.0, 0.0, -2.5]\n");
}

#[test]
fn binds_arrays_of_buffers_and_aliases() {
    let sandbox = Sandbox::with_shader(
        "layout(binding = 0) readonly buffer In { uint v; } src[2];
        layout(binding = 1) buffer Bits { uint bits; };
        layout(binding = 1) buffer Real { float real; };
        void main() { bits = src[0].v | src[1].v; real *= 2; }",
    );
    let call = "run a.comp -b src[0]=0x3f000000 -b src[1].v=0x800000 -b real=0 --print real";
    assert_eq!(sandbox.run(call).succeeds(), "real: f32 = 2.0\n");
    sandbox.run("run a.comp -b v=1").fails(2, &["any of src[0].v, src[1].v"]);
}

#[test]
fn long_arrays_are_cut_unless_asked_for() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE);
    let preview = sandbox.run("run a.comp -b values=zeros:300").succeeds();
    assert_has(&preview, &["  248: 0.0 0.0", "and 44 more, which --print values shows"]);
    let whole = sandbox.run("run a.comp -b values=zeros:300 --print values").succeeds();
    assert!(whole.ends_with("  296: 0.0 0.0 0.0 0.0\n"), "{whole}");
}

#[test]
fn json_holds_times_and_what_is_no_number() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE);
    let result = sandbox.run("run a.comp -b values=nan,-inf,1e30 --json --time").json();
    assert_eq!(result["values"]["values"], json!(["NaN", "-inf", 2e30]));
    assert!(result["compile_ms"].is_number() && result["run_ms"].is_number(), "{result}");
}

#[test]
fn picks_an_entry_point_of_assembly_with_no_names() {
    let sandbox = Sandbox::new().with("two.spvasm", include_str!("two_entry_points.spvasm"));
    sandbox.run("run two.spvasm").fails(2, &["--entry from one, t/wo"]);
    assert_eq!(sandbox.run("run two.spvasm -e t/wo -b 0=0").succeeds(), "0.0: u32 = 2\n");
}
