//! `softlane exec --profile` and `softlane profile`. The costs that are planted are so much larger
//! than the rest that no ranking depends on the machine.

use serde_json::Value;

use crate::sandbox::{DOUBLE, Sandbox, assert_has};

/// Line 10 does nearly all the work, in a quarter of the lanes. Line 11 gathers. Line 12 scatters,
/// though the compiler cannot know that.
const SLOW_LINE: &str = "#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint total; float values[]; };
layout(binding = 1) buffer Table { uint stride; float table[]; };
void main() {
    uint i = gl_GlobalInvocationID.x; float x = values[i] + float(i);
    for (uint n = 0; n < 20; n++) x = x * 0.5 + 1.0;
    atomicAdd(total, 1);
    if (i % 4 == 0)
        for (uint n = 0; n < 60 + (i >> 30); n++) x = sin(x) + cos(x * 3.0);
    x += table[floatBitsToUint(x) % 61];
    table[2048 + i % 16 * stride] = 1.0;
    values[i] += x;
}";
const RUN: &str =
    "run a.comp -b total=0 -b values=zeros:262144 -b stride=100 -b table=zeros:4096 --groups 4096";

fn json(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.text(name).parse().unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn a_slow_line_is_named_with_its_lanes_and_results_stay_as_they_are() {
    let sandbox = Sandbox::new().with("a.comp", SLOW_LINE);
    let run = |launcher: &str, output: &str| {
        let variables = "SOFTLANE_CACHE=$PWD/cache SOFTLANE_COMPILE=eager";
        sandbox.shell(&format!("{variables} {launcher} $S {RUN} -o Data={output}.bin"))
    };
    run("", "plain").succeeds();
    let finished = run("$S exec --profile-json p.json --", "profiled");
    assert_has(
        &finished.stderr,
        &["optimised code", "dispatch (4096x1x1)", "a.comp:10: 25% of lanes"],
    );
    finished.succeeds();
    assert!(sandbox.read("plain.bin") == sandbox.read("profiled.bin"));

    let report = json(&sandbox, "p.json");
    // The code, and what is known of its gathers, has come from the cache.
    assert_eq!(report["parts_ms"]["llvm"], Value::Null);
    let lines = list(&report["shaders"][0]["lines"]);
    let line = |place| lines.iter().find(|line| line["place"] == place).unwrap();
    assert_eq!(lines[0]["place"], "a.comp:10");
    assert_has(lines[0]["text"].as_str().unwrap(), &["sin(x)"]);
    assert_eq!(line("a.comp:13")["busy_lanes"], 1.0);
    let with =
        |flag| Vec::from_iter(lines.iter().filter(|it| it[flag] == true).map(|it| &it["place"]));
    assert_eq!(with("gathers"), ["a.comp:11"]);
    assert_eq!(with("scatters"), ["a.comp:12"]);
}

#[test]
fn a_slow_line_is_found_in_a_fragment_shader() {
    let source = "#version 450
        layout(location = 0) out vec4 color;
        void main() {
            float x = sqrt(gl_FragCoord.x);
            for (int n = 0; n < 100 + int(gl_FragCoord.z); n++) x = sin(x) + cos(x * 3.0);
            color = vec4(x, exp(x), 0, 1);
        }";
    let sandbox = Sandbox::new().with("a.frag", source);
    sandbox
        .shell("$S exec --profile-json p.json -- $S draw a.frag --size 1024x1024 -o a.bin")
        .succeeds();
    let report = json(&sandbox, "p.json");
    let mut shaders = list(&report["shaders"]).iter();
    let shader = shaders.find(|it| it["name"].as_str().unwrap().starts_with("fragment main "));
    assert_eq!(shader.unwrap()["lines"][0]["place"], "a.frag:5");
    assert_eq!(report["passes"][0]["size"], serde_json::json!([1024, 1024]));
}

#[test]
fn a_rehearsal_leaves_images_alone() {
    let sandbox = Sandbox::with_shader(
        "layout(binding = 0, r32i) uniform iimageBuffer t; void main() { imageAtomicAdd(t, 1, 5); }",
    );
    sandbox.run("compile a.comp --emit spirv -o a.spv").succeeds();
    for timing in ["never", "hot", "eager"] {
        let variables = format!("SOFTLANE_PROFILE={timing} SOFTLANE_COMPILE={timing}");
        let finished = sandbox.shell(&format!("{variables} $S run a.spv -i t=1,2 --print t"));
        assert_has(&finished.succeeds(), &["[1, 7]"]);
        let report = sandbox.run(&format!("profile {timing} --json")).json();
        assert!(list(&report["shaders"]).iter().any(|it| it["samples"] == 1), "{report}");
    }
}

#[test]
fn each_tier_has_its_own_part() {
    for (timing, has, lacks) in [
        ("never", &["interpreted"][..], &["llvm", "optimized", "quick"][..]),
        ("eager", &["llvm", "optimized"], &["interpreted", "quick", "quick_compile"]),
    ] {
        let sandbox = Sandbox::new().with("a.comp", DOUBLE);
        let variables = format!("SOFTLANE_PROFILE=p SOFTLANE_CACHE=off SOFTLANE_COMPILE={timing}");
        sandbox.shell(&format!("{variables} $S run a.comp -b values=1,2")).succeeds();
        let report = sandbox.run("profile p --json").json();
        let parts = report["parts_ms"].as_object().unwrap();
        assert!(
            has.iter().chain(&["creation", "other"]).all(|it| parts.contains_key(*it)),
            "{parts:?}"
        );
        assert!(lacks.iter().all(|it| !parts.contains_key(*it)), "{parts:?}");
        assert_eq!(report["waiting_ms"] != 0.0, timing == "eager");
    }
}

#[test]
fn children_are_summed_and_the_status_is_the_programs() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE);
    let work = "$S run a.comp -b values=1";
    let finished = sandbox
        .shell(&format!("$S exec --profile-json p.json -- sh -c '{work} & {work}; wait; exit 3'"));
    assert_has(&finished.stderr, &["Processes", "in all"]);
    assert!(!finished.exits(3).contains("in all"));
    let report = json(&sandbox, "p.json");
    assert_eq!(list(&report["processes"]).len(), 2);
    assert!(matches!(list(&report["dispatches"]), [one] if one["runs"] == 2), "{report}");
}

#[test]
fn the_tasks_of_a_trace_cover_their_dispatch_and_lie_within_it() {
    let sandbox = Sandbox::new().with("a.comp", SLOW_LINE);
    let program = format!("$S {RUN} -o Data=out.bin");
    sandbox
        .shell(&format!("SOFTLANE_THREADS=3 $S exec --profile-trace t.json -- {program}"))
        .succeeds();
    let trace = json(&sandbox, "t.json");
    let events = list(&trace["traceEvents"]);
    let command = events.iter().find(|it| it["args"]["size"][0] == 4096).unwrap();
    let span = |it: &Value| ["ts", "dur"].map(|field| it[field].as_f64().unwrap());
    let [start, length] = span(command);
    let mut items = Vec::new();
    let is_its = |it: &&Value| it["args"]["command"] == command["args"]["command"];
    for task in events.iter().filter(|it| it["cat"] == "task").filter(is_its) {
        assert!((start..start + length).contains(&span(task)[0]), "{task} in {command}");
        assert!(events.iter().any(|it| it["name"] == "thread_name" && it["tid"] == task["tid"]));
        let [first, end] = [0, 1].map(|at| task["args"]["items"][at].as_u64().unwrap());
        items.extend(first..end);
    }
    items.sort();
    assert_eq!(items, Vec::from_iter(0..4096));
}

#[test]
fn a_name_cannot_act_on_the_terminal() {
    let source = SLOW_LINE.replace("x * 3.0);", "x * 3.0); // \u{1b}[2J");
    let sandbox = Sandbox::new().with("a.comp", source);
    let finished = sandbox.shell(&format!("$S exec --profile -- $S {RUN} -o Data=out.bin"));
    assert_has(&finished.stderr, &["\\u001b[2J"]);
    assert!(!finished.stderr.contains('\u{1b}'));
}

#[test]
fn a_damaged_recording_is_refused_or_read_as_far_as_it_goes() {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE);
    sandbox.shell("SOFTLANE_PROFILE=p $S run a.comp -b values=1").succeeds();
    let mut whole = sandbox.read(&format!("p/{}", sandbox.list("p")[0]));
    whole.truncate(1 << 20);
    let (mut sandbox, mut random) = (sandbox, fastrand::Rng::with_seed(1));
    let used = Vec::from_iter((24..whole.len()).filter(|&at| whole[at] != 0));
    for _ in 0..20 {
        let mut bytes = whole.clone();
        (0..5).for_each(|_| bytes[used[random.usize(..used.len())]] = random.u8(..));
        sandbox = sandbox.with("damaged/a.profile", bytes);
        sandbox.run("profile damaged --trace t.json").succeeds();
    }
    let sandbox = sandbox.with("other/a.profile", "Some text that is no recording at all.");
    sandbox.run("profile other").fails(2, &["a.profile", "not a recording"]);
    let finished = sandbox.shell("SOFTLANE_PROFILE=a.comp $S run a.comp -b values=1");
    finished.fails(1, &["SOFTLANE_PROFILE", "a.comp"]);
}
