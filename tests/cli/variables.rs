//! The spellings that the driver's variables take.

use crate::sandbox::{DOUBLE, Finished, SOFTLANE, Sandbox, assert_has};

const OFF: [&str; 5] = ["0", "Off", "FALSE", " no ", "disabled"];
const ON: [&str; 4] = ["1", "ON", "True", "yes"];
const PLACES: [&str; 5] = ["DUMP", "PROFILE", "CHECK_FILE", "CHECK_FLAG", "DEVICE_FLAG"];

fn compiled(sandbox: Sandbox) -> Sandbox {
    sandbox.run("compile a.comp --emit spirv -o a.spv").succeeds();
    sandbox
}

fn run(sandbox: &Sandbox, arguments: &str, names: &[&str], value: &str) -> Finished {
    let mut command = sandbox.command(arguments);
    command.env_remove("XDG_CACHE_HOME").env_remove("XDG_STATE_HOME").env("HOME", sandbox.path(""));
    Finished::of(command.envs(names.iter().map(|name| (format!("SOFTLANE_{name}"), value))))
}

fn double(sandbox: &Sandbox, names: &[&str], value: &str) -> Finished {
    run(sandbox, "run a.spv --buffer values=1,21", names, value)
}

fn files(sandbox: &Sandbox) -> Vec<String> {
    let files = std::fs::read_dir(sandbox.path("")).unwrap();
    let mut names = Vec::from_iter(files.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn off_is_off_for_every_variable_and_makes_no_file() {
    let sandbox = compiled(Sandbox::new().with("a.comp", DOUBLE));
    let switches = ["CACHE", "CACHE_KEY_FILE", "CHECK", "DEBUG", "PERF", "PRINT_IR"];
    let values = ["CACHE_SIZE", "COMPILE", "CONFORMANCE_VERSION", "CPU", "POISON", "TIMEOUT"];
    for off in OFF {
        let counts: &[_] = if off == "0" { &[] } else { &["THREADS", "SUBGROUP_SIZE"] };
        let finished = double(&sandbox, &[&PLACES[..], &switches, &values, counts].concat(), off);
        assert_eq!(finished.stderr, "");
        assert_has(&finished.succeeds(), &["42"]);
        assert_eq!(files(&sandbox), ["a.comp", "a.spv"]);
    }
    let nested = format!("exec -- {SOFTLANE} run a.spv --buffer values=1,21");
    assert_eq!(run(&sandbox, &nested, &PLACES, "off").stderr, "");
    assert!(!sandbox.path("off").exists());
}

#[test]
fn on_is_the_default_place_or_is_refused() {
    let sandbox = compiled(Sandbox::new().with("a.comp", DOUBLE));
    for on in ON {
        double(&sandbox, &["CACHE", "CACHE_KEY_FILE", "COMPILE", "THREADS"], on).succeeds();
        assert_has(&double(&sandbox, &["PRINT_IR"], on).stderr, &["; after promote"]);
        for name in PLACES {
            double(&sandbox, &[name], on).fails(1, &[name, on, "must be the path of"]);
        }
        assert_eq!(files(&sandbox), [".cache", ".local", "a.comp", "a.spv"]);
    }
}

#[test]
fn checks_and_poison_take_on_and_off() {
    let source = "layout(binding = 0) buffer B { uint data[]; }; shared uint unwritten;
        void main() { data[0] = unwritten; }";
    let sandbox = compiled(Sandbox::with_shader(source));
    let run = |options, name, value| {
        run(&sandbox, &format!("run a.spv -b data=7 {options}"), &[name], value)
    };
    for (value, word) in [("on", "4294967295"), ("0XFF", "4294967295"), ("1", "16843009")] {
        assert_has(&run("", "POISON", value).succeeds(), &[word]);
    }
    assert_has(&run("", "CHECK", "Yes").stderr, &["uninitialized"]);
    assert_eq!(run("", "CHECK", "False").stderr, "");
    run("--check", "CHECK", "False").fails(1, &["uninitialized"]);
}

#[test]
fn an_unknown_value_gets_one_message() {
    let sandbox = compiled(Sandbox::new().with("a.comp", DOUBLE));
    let switches = ["CHECK", "DEBUG", "PERF", "POISON", "PRINT_IR"];
    let values = [
        "CACHE_SIZE",
        "COMPILE",
        "CONFORMANCE_VERSION",
        "CPU",
        "SUBGROUP_SIZE",
        "THREADS",
        "TIMEOUT",
    ];
    for name in switches.into_iter().chain(values) {
        let (finished, message) =
            (double(&sandbox, &[name], "maybe"), format!("{name} is \"maybe"));
        assert_eq!(finished.stderr.matches(&message).count(), 1, "{finished:?}");
        finished.fails(1, &["but must be"]);
    }
    let compile = run(&sandbox, "compile a.spv", &["PRINT_IR"], "maybe");
    compile.fails(2, &["SOFTLANE_PRINT_IR is \"maybe\""]);
}
