//! A temporary folder to run the command in, and assertions on what it did.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const SOFTLANE: &str = env!("CARGO_BIN_EXE_softlane");
pub const DOUBLE: &str = include_str!("../../examples/double.comp");

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(TempDir::new().unwrap())
    }

    /// With `a.comp`, a shader of one invocation. `source` starts on its line 2.
    pub fn with_shader(source: &str) -> Sandbox {
        Sandbox::new().with("a.comp", format!("#version 450\n{source}\n"))
    }

    /// With `a.comp`, which leaves a buffer `B` of these members as it is. One of them is `v`.
    pub fn with_buffer(structs: &str, members: &str) -> Sandbox {
        Sandbox::with_shader(&format!(
            "#extension GL_EXT_shader_explicit_arithmetic_types : require
            {structs} layout(binding = 0) buffer B {{ {members} }}; void main() {{ v[0] = v[0]; }}"
        ))
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Sandbox {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn json_lines(&self, name: &str) -> Vec<Value> {
        let text = String::from_utf8(self.read(name)).unwrap();
        text.lines().map(|line| line.parse().unwrap()).collect()
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(SOFTLANE);
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub fn run(&self, arguments: &str) -> Finished {
        Finished::of(&mut self.command(arguments))
    }

    /// Runs a line of bash, in which `$S` is the command.
    pub fn shell(&self, line: &str) -> Finished {
        let mut bash = Command::new("bash");
        Finished::of(bash.args(["-c", line]).env("S", SOFTLANE).current_dir(self.0.path()))
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|it| it.unwrap().file_name().display().to_string()));
        names.sort();
        names
    }
}

#[derive(Debug)]
#[must_use]
pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn of(command: &mut Command) -> Finished {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Finished {
            status: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// Asserts the exit status, and returns standard output.
    #[track_caller]
    pub fn exits(self, status: i32) -> String {
        assert_eq!(self.status, Some(status), "{}\n{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn succeeds(self) -> String {
        self.exits(0)
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.succeeds()).unwrap()
    }

    /// Asserts the exit status, and that standard error has every part.
    #[track_caller]
    pub fn fails(self, status: i32, parts: &[&str]) {
        assert_has(&self.stderr, parts);
        self.exits(status);
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}
