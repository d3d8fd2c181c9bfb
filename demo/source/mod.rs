//! Turns shader source into SPIR-V with the Khronos tools on PATH.

mod includes;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};

use crate::files::Temporary;

pub const MESH_STAGES: [&str; 2] = ["task", "mesh"];
pub const RAY_STAGES: [&str; 6] = ["rgen", "rahit", "rchit", "rmiss", "rint", "rcall"];

/// A shader in text form.
pub struct Source<'a> {
    pub text: &'a str,
    pub language: Language,
    /// The file whose name goes into messages and line information.
    pub path: &'a Path,
    /// The line of that file on which `text` starts.
    pub first_line: usize,
    pub include_folders: &'a [&'a Path],
    pub version: SpirvVersion,
}

/// The stage is spelt as glslang's file extension for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Glsl { stage: &'static str },
    Hlsl { stage: &'static str },
    Assembly,
}

impl Source<'_> {
    pub fn compile(&self) -> Result<Vec<u8>> {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        // A leading dash would make the name an option.
        let name = if name.starts_with('-') { format!("./{name}") } else { name.into_owned() };
        let version = self.version.max(self.least_version());
        let minor = version.minor;
        let (scratch, mut text) = (Temporary::folder()?, self.numbered_text());
        let (tool, mut command) = match self.language {
            Language::Assembly => {
                let mut command = SPIRV_AS.command();
                command.args(["--target-env", &format!("spv1.{minor}")]);
                (SPIRV_AS, command)
            }
            Language::Glsl { stage } | Language::Hlsl { stage } => {
                let mut command = GLSLANG.command();
                command.args(["-V", "-g", "--quiet", "-S", stage]);
                command.args(["--target-env", version.first_vulkan()]);
                command.args(["--target-env", &format!("spirv1.{minor}")]);
                if matches!(self.language, Language::Hlsl { .. }) {
                    command.args(["-D", "-e", "main"]);
                }
                for folder in self.include_folders {
                    command.arg(format!("-I{}", std::path::absolute(folder)?.display()));
                }
                text = includes::prepare(&text, self.include_folders, scratch.path())?;
                (GLSLANG, command)
            }
        };
        tool.run(&mut command, &scratch, &name, text.as_bytes())
    }

    /// glslang traces rays only from SPIR-V 1.4 on.
    fn least_version(&self) -> SpirvVersion {
        let needs_more = match self.language {
            Language::Glsl { stage } => {
                RAY_STAGES.contains(&stage)
                    || MESH_STAGES.contains(&stage)
                    || ["GL_EXT_ray_query", "GL_EXT_mesh_shader"]
                        .iter()
                        .any(|it| self.text.contains(it))
            }
            Language::Hlsl { .. } | Language::Assembly => false,
        };
        SpirvVersion { minor: if needs_more { 4 } else { 0 } }
    }

    /// The text, changed so that the tools count lines as its file does.
    fn numbered_text(&self) -> String {
        let is_version = |line: &str| line.trim_start().starts_with("#version");
        let version = self.text.lines().position(is_version);
        match version.filter(|_| self.first_line > 1 && self.language != Language::Assembly) {
            // Not even a blank line may come before `#version` in GLSL ES.
            Some(index) => {
                let directive = format!("#line {}", self.first_line + index + 1);
                let mut lines: Vec<&str> = self.text.lines().collect();
                lines.insert(index + 1, &directive);
                lines.join("\n") + "\n"
            }
            None => "\n".repeat(self.first_line - 1) + self.text,
        }
    }
}

/// Runs `spirv-opt` with the given pass options.
pub fn optimize(spirv: &[u8], passes: &[String]) -> Result<Vec<u8>> {
    SPIRV_OPT.run(SPIRV_OPT.command().args(passes), &Temporary::folder()?, "shader.spv", spirv)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SpirvVersion {
    pub minor: u8,
}

impl SpirvVersion {
    /// The first version with subgroup operations.
    pub const DEFAULT: SpirvVersion = SpirvVersion { minor: 3 };

    fn first_vulkan(self) -> &'static str {
        match self.minor {
            0 => "vulkan1.0",
            1..=4 => "vulkan1.1",
            5 => "vulkan1.2",
            _ => "vulkan1.3",
        }
    }
}

impl FromStr for SpirvVersion {
    type Err = String;

    /// Accepts `1.4`, and the target environments of the Khronos tools.
    fn from_str(text: &str) -> Result<SpirvVersion, String> {
        let minor = match text {
            "vulkan1.0" => Some(0),
            "vulkan1.1" => Some(3),
            "vulkan1.1spv1.4" => Some(4),
            "vulkan1.2" => Some(5),
            "vulkan1.3" | "vulkan1.4" => Some(6),
            _ => text.trim_start_matches("spv").strip_prefix("1.").and_then(|m| m.parse().ok()),
        };
        let version = minor.filter(|&minor| minor <= 6).map(|minor| SpirvVersion { minor });
        version.ok_or_else(|| format!("`{text}` is not a SPIR-V version from 1.0 to 1.6"))
    }
}

#[derive(Clone, Copy)]
struct Tool {
    program: &'static str,
    package: &'static str,
}

const GLSLANG: Tool = Tool { program: "glslangValidator", package: "glslang-tools" };
const SPIRV_AS: Tool = Tool { program: "spirv-as", package: "spirv-tools" };
const SPIRV_OPT: Tool = Tool { program: "spirv-opt", package: "spirv-tools" };

impl Tool {
    fn command(self) -> Command {
        Command::new(self.program)
    }

    /// Runs `command` in `folder` on a copy of `input` called `name`, and returns what it writes.
    fn run(
        self,
        command: &mut Command,
        folder: &Temporary,
        name: &str,
        input: &[u8],
    ) -> Result<Vec<u8>> {
        let Tool { program, package } = self;
        let output = folder.path().join(if name == "out.spv" { "other.spv" } else { "out.spv" });
        fs::write(folder.path().join(name), input).context("cannot write a temporary file")?;
        let done = command.current_dir(folder.path()).arg(name).arg("-o").arg(&output).output();
        let done = done.map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                anyhow!("{program} is not on PATH; Debian and Ubuntu have it in {package}")
            }
            _ => anyhow!("cannot run {program}: {error}"),
        })?;
        if !done.status.success() {
            let log = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
            let lines: Vec<_> =
                log.lines().map(str::trim_end).filter(|l| !l.is_empty() && *l != name).collect();
            bail!("{program} failed:\n{}", lines.join("\n"));
        }
        fs::read(&output).with_context(|| format!("{program} wrote no module"))
    }
}
