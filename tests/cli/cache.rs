//! The disk cache, as the environment sets it up.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::formats::Png;
use crate::sandbox::{DOUBLE, Finished, SOFTLANE, Sandbox, assert_has};

const RUN: &str = "run a.spv --buffer values=1,21";

fn doubling() -> Sandbox {
    let sandbox = Sandbox::new().with("a.comp", DOUBLE);
    sandbox.run("compile a.comp --emit spirv -o a.spv").succeeds();
    sandbox
}

/// Leaves only these of the variables that choose a folder.
fn set_up<'c>(command: &'c mut Command, variables: &[(&str, &Path)]) -> &'c mut Command {
    command
        .env_remove("SOFTLANE_CACHE")
        .env_remove("XDG_CACHE_HOME")
        .env_remove("HOME")
        .env_remove("XDG_STATE_HOME");
    command.env("SOFTLANE_COMPILE", "eager").envs(variables.iter().copied())
}

#[track_caller]
fn assert_doubles(command: &mut Command) {
    let finished = Finished::of(command);
    assert_eq!(finished.stderr, "");
    assert_has(&finished.succeeds(), &["42"]);
}

/// Each entry under `folder`, with its inode, which changes when it is written again.
fn entries(folder: &Path) -> Vec<(PathBuf, u64)> {
    let all = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    all.filter(|file| file.file_name().len() > 64)
        .map(|file| (file.path().into(), file.metadata().unwrap().ino()))
        .collect()
}

#[test]
fn the_variables_choose_the_folder() {
    let sandbox = doubling();
    let [home, xdg] = ["home", "xdg"].map(|name| sandbox.path(name));
    let [home, xdg] = [("HOME", &*home), ("XDG_CACHE_HOME", &*xdg)];
    let named = |name| ("SOFTLANE_CACHE", Path::new(name));
    let cases: [(&[_], _); 6] = [
        (&[], None),
        (&[home, xdg, named("off")], None),
        (&[home], Some("home/.cache/softlane")),
        (&[home, ("XDG_CACHE_HOME", Path::new("relative"))], Some("home/.cache/softlane")),
        (&[home, xdg, named("")], Some("xdg/softlane")),
        (&[home, xdg, named("my cache")], Some("my cache")),
    ];
    for (variables, folder) in cases {
        assert_doubles(set_up(&mut sandbox.command(RUN), variables));
        let found = entries(&sandbox.path(""));
        let folders = Vec::from_iter(found.iter().map(|(path, _)| path.parent().unwrap()));
        // One entry for the IR, and one for the machine code.
        assert_eq!(folders, folder.map_or(vec![], |folder| vec![sandbox.path(folder); 2]));
        found.iter().for_each(|(path, _)| fs::remove_file(path).unwrap());
    }
}

#[test]
fn a_later_process_uses_the_entries_and_replaces_damaged_ones() {
    let sandbox = doubling();
    let folder = sandbox.path("cache");
    let run = || assert_doubles(set_up(&mut sandbox.command(RUN), &[("SOFTLANE_CACHE", &folder)]));
    run();
    let first = entries(&folder);
    run();
    assert_eq!(entries(&folder), first);

    for (path, _) in &first {
        let mut bytes = fs::read(path).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 0xFF;
        fs::write(path, &bytes).unwrap();
        run();
        assert_ne!(fs::read(path).unwrap(), bytes);
    }
}

#[test]
fn a_folder_from_elsewhere_serves_only_with_its_key() {
    let sandbox = doubling();
    let [folder, first, second] = ["cache", "first", "second"].map(|name| sandbox.path(name));
    let command = |home: &Path| {
        let mut command = sandbox.command(RUN);
        set_up(&mut command, &[("SOFTLANE_CACHE", &folder), ("HOME", home)]);
        command
    };
    assert_doubles(&mut command(&first));
    let (made, key) = (entries(&folder), first.join(".local/state/softlane/key.softlane"));
    assert_doubles(command(&second).env("SOFTLANE_CACHE_KEY_FILE", &key));
    assert_eq!(entries(&folder), made);

    let contents = || Vec::from_iter(made.iter().map(|(path, _)| fs::read(path).unwrap()));
    let before = contents();
    fs::copy(&key, folder.join("key.softlane")).unwrap();
    assert_doubles(&mut command(&second));
    assert!(before.iter().zip(contents()).all(|(before, after)| *before != after));

    fs::write(&key, "damaged").unwrap();
    Finished::of(command(&second).env("SOFTLANE_CACHE_KEY_FILE", &key))
        .fails(1, &["SOFTLANE_CACHE_KEY_FILE", "64 hexadecimal digits"]);
}

#[test]
fn processes_share_a_folder() {
    let sandbox = doubling();
    let folder = sandbox.path("cache");
    let children = [(); 6].map(|()| {
        let mut command = sandbox.command(RUN);
        set_up(&mut command, &[("SOFTLANE_CACHE", &folder)]).stdout(Stdio::piped()).spawn().unwrap()
    });
    for output in children.map(|child| child.wait_with_output().unwrap()) {
        assert!(output.status.success());
        assert_has(&String::from_utf8_lossy(&output.stdout), &["42"]);
    }
    assert_eq!(entries(&folder).len(), 2);
}

#[test]
#[cfg_attr(emulated, ignore = "qemu writes files of its own")]
fn a_limit_on_the_size_of_files_does_not_kill_the_program() {
    let sandbox = doubling();
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit -f 0 && exec \"$0\" {RUN}"), SOFTLANE]);
    assert_doubles(set_up(shell.current_dir(sandbox.path("")), &[("HOME", &sandbox.path(""))]));
    assert_eq!(entries(&sandbox.path("")), []);
}

#[test]
fn the_size_limit_is_checked_and_heeded() {
    let sandbox = doubling();
    let folder = sandbox.path("cache");
    let limited = |size| {
        let mut command = sandbox.command(RUN);
        set_up(&mut command, &[("SOFTLANE_CACHE", &folder)]).env("SOFTLANE_CACHE_SIZE", size);
        command
    };
    for (size, count) in [("0", 0), ("4k", 1), ("1 GiB", 2)] {
        assert_doubles(&mut limited(size));
        assert_eq!(entries(&folder).len(), count);
    }
    for size in ["lots", "-1", "5X", "99999999999G"] {
        Finished::of(&mut limited(size)).fails(1, &["SOFTLANE_CACHE_SIZE", size, "500M"]);
    }
}

#[test]
fn code_with_a_sampler_inlined_is_kept_too() {
    let fragment = "#version 450
        layout(binding = 0) uniform sampler2D picture;
        layout(location = 0) out vec4 color;
        void main() { color = texture(picture, gl_FragCoord.xy / 4); }";
    let picture = Png::new([2, 1], 1, &[0, 200]).file();
    let sandbox = Sandbox::new().with("a.frag", fragment).with("t.png", picture);
    let folder = sandbox.path("cache");
    let draw = |filter| {
        let options = format!("--texture picture=@t.png --sampler {filter} --size 4x1 -o out.png");
        let mut command = sandbox.command(&format!("draw a.frag {options}"));
        Finished::of(set_up(&mut command, &[("SOFTLANE_CACHE", &folder)])).succeeds();
        (sandbox.read("out.png"), entries(&folder))
    };
    let (nearest, linear) = (draw("nearest"), draw("linear"));
    assert_ne!(nearest.0, linear.0);
    assert_eq!(linear.1.len(), nearest.1.len() + 1);
    assert_eq!(draw("nearest"), (nearest.0, linear.1));
}

#[test]
fn reports_are_the_same_from_the_cache() {
    let data = "#version 450\nlayout(binding = 0) buffer Data { uint data[]; };\n";
    let faulty = "layout(local_size_x = 2) in; shared uint word;
        void main() { word = gl_LocalInvocationIndex; data[9] = word / data[0]; }";
    let endless = "layout(location = 0) out vec4 c;
        void main() { c = vec4(0); while (data[0] == 0) c.x++; }";
    let sandbox = Sandbox::new()
        .with("a.comp", format!("{data}{faulty}"))
        .with("a.frag", format!("{data}{endless}"));
    let folder = sandbox.path("cache");
    for (command, parts) in [
        ("run a.comp --check", &["a.comp:4: bounds", "a.comp:4: race", "a.comp:4: division"][..]),
        ("draw a.frag -o a.png --size 1x1", &["a.frag:4: this loop was still running"]),
    ] {
        let run = || {
            let mut command = sandbox.command(&format!("{command} -b data=0"));
            set_up(&mut command, &[("SOFTLANE_CACHE", &folder)]).env("SOFTLANE_TIMEOUT", "0.05");
            (Finished::of(&mut command).stderr, entries(&folder))
        };
        let before = if folder.exists() { entries(&folder).len() } else { 0 };
        let first = run();
        assert_has(&first.0, parts);
        assert!(first.1.len() >= before + 2);
        assert_eq!(run(), first);
    }
}
