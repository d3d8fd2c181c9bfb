//! `SHADER` and `VIRTUAL_FILE`.

use std::path::{Component, Path};

use ash::vk::ShaderStageFlags as Stage;

use super::{Parser, SHADER};
use crate::amber::script::{Code, Located, Shader};
use crate::amber::{Error, Result};
use crate::files::{self, MAX_SOURCE_BYTES};
use crate::source::Language;

const PASSTHROUGH: &str = "#version 450
layout(location = 0) in vec4 position;
void main() { gl_Position = position; }
";

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text(Language),
    Hexadecimal,
    Binary,
}

impl Parser<'_> {
    pub(super) fn shader(&mut self) -> Result<()> {
        let line = self.words.line;
        let (kind, stage) = self.stage()?;
        self.declare(SHADER, self.script.shaders.len())?;
        if self.words.accept("OPENCL-C") {
            return Err(Error::missing("OpenCL C"));
        }
        if kind == Some(Stage::VERTEX) && self.words.accept("PASSTHROUGH") {
            let text = Located { line: 1, item: PASSTHROUGH.to_owned() };
            let code = Code::Text {
                language: Language::Glsl { stage },
                path: self.script.path.clone(),
                text,
            };
            self.script.shaders.push(Shader { line, stage: kind, version: None, code });
            return Ok(());
        }
        let format = self.words.choice(&[
            ("GLSL", Format::Text(Language::Glsl { stage })),
            ("HLSL", Format::Text(Language::Hlsl { stage })),
            ("SPIRV-ASM", Format::Text(Language::Assembly)),
            ("SPIRV-HEX", Format::Hexadecimal),
            ("SPIRV-BIN", Format::Binary),
        ])?;
        let mut version = None;
        if self.words.accept("TARGET_ENV") {
            let name = self.words.word("a target environment")?;
            version = Some(name.parse().map_err(|error| self.words.error(error))?);
        }
        let code = self.code(format)?;
        self.script.shaders.push(Shader { line, stage: kind, version, code });
        Ok(())
    }

    /// Reads a shader type, and gives its stage, unless it has several, and glslang's name for it.
    pub(super) fn stage(&mut self) -> Result<(Option<Stage>, &'static str)> {
        let optional = |parser: &mut Self, feature, stage, name| {
            parser.require_feature(feature);
            Ok((Some(stage), name))
        };
        match self.words.word("a shader type")? {
            "multi" => Ok((None, "comp")),
            "compute" => Ok((Some(Stage::COMPUTE), "comp")),
            "vertex" => Ok((Some(Stage::VERTEX), "vert")),
            "fragment" => Ok((Some(Stage::FRAGMENT), "frag")),
            "geometry" => optional(self, "geometryShader", Stage::GEOMETRY, "geom"),
            "tessellation_control" => {
                optional(self, "tessellationShader", Stage::TESSELLATION_CONTROL, "tesc")
            }
            "tessellation_evaluation" => {
                optional(self, "tessellationShader", Stage::TESSELLATION_EVALUATION, "tese")
            }
            "ray_generation" => optional(self, "rayTracingPipeline", Stage::RAYGEN_KHR, "rgen"),
            "any_hit" => optional(self, "rayTracingPipeline", Stage::ANY_HIT_KHR, "rahit"),
            "closest_hit" => optional(self, "rayTracingPipeline", Stage::CLOSEST_HIT_KHR, "rchit"),
            "miss" => optional(self, "rayTracingPipeline", Stage::MISS_KHR, "rmiss"),
            "intersection" => optional(self, "rayTracingPipeline", Stage::INTERSECTION_KHR, "rint"),
            "callable" => optional(self, "rayTracingPipeline", Stage::CALLABLE_KHR, "rcall"),
            word => Err(self.words.unexpected(word, "a shader type")),
        }
    }

    fn code(&mut self, format: Format) -> Result<Code> {
        let mut path = self.script.path.clone();
        let text = if self.words.accept("FILE") {
            let bytes;
            (path, bytes) = self.file(MAX_SOURCE_BYTES)?;
            if format == Format::Binary {
                return Ok(Code::Spirv(bytes));
            }
            Located { line: 1, item: files::decode(&bytes) }
        } else if format == Format::Binary {
            return Err(self.words.error("SPIRV-BIN needs FILE"));
        } else if self.words.accept("VIRTUAL_FILE") {
            let name = self.words.word("a path")?;
            let text = self.script.virtual_files.get(name).cloned();
            text.ok_or_else(|| self.words.error(format!("no virtual file is named `{name}`")))?
        } else {
            self.words.verbatim("SHADER")?
        };
        if let Format::Text(language) = format {
            return Ok(Code::Text { language, path, text });
        }
        let bytes = text.item.split_whitespace().map(|word| {
            u8::from_str_radix(word.trim_start_matches("0x"), 16)
                .map_err(|_| self.words.unexpected(word, "a byte in hexadecimal"))
        });
        Ok(Code::Spirv(bytes.collect::<Result<_>>()?))
    }

    pub(super) fn virtual_file(&mut self) -> Result<()> {
        let name = self.words.word("a path")?;
        // These become real files in a temporary folder, which they must not leave.
        let stays = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(name).components().all(stays) {
            return Err(self.words.unexpected(name, "a relative path without `..`"));
        }
        if self.script.virtual_files.contains_key(name) {
            return Err(self.words.error(format!("a second virtual file is named `{name}`")));
        }
        let text = self.words.verbatim("VIRTUAL_FILE")?;
        self.script.virtual_files.insert(name.to_owned(), text);
        Ok(())
    }
}
