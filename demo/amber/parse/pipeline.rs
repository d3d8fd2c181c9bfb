//! `PIPELINE`, `DERIVE_PIPELINE` and what they contain.

use ash::vk;

use super::rays::RAY_STAGES;
use super::{PIPELINE, Parser, SHADER};
use crate::amber::element::scalar_named;
use crate::amber::script::{Graphics, Pipeline, Rays, Stage, SubgroupSize};
use crate::amber::{Error, Result};

const SIZE_CONTROL: &str = "SubgroupSizeControl.subgroupSizeControl";
const FULL_SUBGROUPS: &str = "SubgroupSizeControl.computeFullSubgroups";
const DEFAULT_FRAMEBUFFER_SIZE: [u32; 2] = [250, 250];

impl Parser<'_> {
    pub(super) fn pipeline(&mut self) -> Result<()> {
        let mut pipeline = Pipeline::default();
        match self.words.word("a pipeline type")? {
            "compute" => {}
            "graphics" => {
                pipeline.graphics.insert(Graphics::default()).attachments.size =
                    DEFAULT_FRAMEBUFFER_SIZE
            }
            "raytracing" => {
                self.require_feature("rayTracingPipeline");
                pipeline.rays = Some(Rays::new());
            }
            word => return Err(self.words.unexpected(word, "a pipeline type")),
        }
        self.declare(PIPELINE, self.script.pipelines.len())?;
        self.pipeline_body(pipeline)
    }

    pub(super) fn derived_pipeline(&mut self) -> Result<()> {
        self.declare(PIPELINE, self.script.pipelines.len())?;
        self.words.expect("FROM")?;
        let parent = self.reference(PIPELINE)?;
        let parent = self.script.pipelines.get(parent).cloned();
        let parent =
            parent.ok_or_else(|| self.words.error("a pipeline cannot derive from itself"))?;
        self.pipeline_body(parent)
    }

    fn pipeline_body(&mut self, mut pipeline: Pipeline) -> Result<()> {
        pipeline.line = self.words.line;
        self.words.end_statement()?;
        while let Some(keyword) = self.words.next_in_block("PIPELINE")? {
            match (keyword, &mut pipeline.graphics) {
                ("ATTACH", _) if pipeline.rays.is_some() => {
                    let stage = self.attach(RAY_STAGES)?;
                    match pipeline.stages.iter_mut().find(|it| it.shader == stage.shader) {
                        Some(attached) => *attached = stage,
                        None => pipeline.stages.push(stage),
                    }
                }
                ("ATTACH", graphics) => {
                    let stage = self.attach(match graphics {
                        Some(_) => vk::ShaderStageFlags::ALL_GRAPHICS,
                        None => vk::ShaderStageFlags::COMPUTE,
                    })?;
                    pipeline.stages.retain(|attached| attached.stage != stage.stage);
                    pipeline.stages.push(stage);
                }
                ("BIND", _) => self.bind(&mut pipeline)?,
                ("SUBGROUP", _) => self.subgroup(&mut pipeline.stages)?,
                ("SHADER_OPTIMIZATION", _) => self.optimizations(&mut pipeline.stages)?,
                _ if let Some(rays) = &mut pipeline.rays => {
                    self.ray_statement(keyword, rays, &mut pipeline.stages)?
                }
                (_, Some(graphics)) => self.graphics_statement(keyword, graphics)?,
                // Amber accepts this in a compute pipeline, where it has no effect.
                ("FRAMEBUFFER_SIZE", None) => {
                    self.graphics_statement(keyword, &mut Graphics::default())?
                }
                _ => return Err(self.words.unexpected(keyword, "a command of a compute pipeline")),
            }
            self.words.end_statement()?;
        }
        if pipeline.stages.is_empty()
            && pipeline.rays.as_ref().is_none_or(|it| it.libraries.is_empty())
        {
            return Err(Error::at(pipeline.line, "the pipeline has no ATTACH"));
        }
        if let Some(graphics) = &pipeline.graphics {
            if pipeline.stages.iter().all(|stage| stage.stage != vk::ShaderStageFlags::VERTEX) {
                return Err(Error::at(pipeline.line, "the pipeline has no vertex shader"));
            }
            self.size_attachments(&graphics.attachments, pipeline.line)?;
        }
        self.script.pipelines.push(pipeline);
        Ok(())
    }

    fn attach(&mut self, allowed: vk::ShaderStageFlags) -> Result<Stage> {
        let shader = self.reference(SHADER)?;
        let stage = if self.words.accept("TYPE") {
            self.stage()?.0
        } else {
            self.script.shaders[shader].stage
        };
        let stage = stage.ok_or_else(|| self.words.error("a multi shader needs a TYPE"))?;
        if !allowed.contains(stage) {
            return Err(self.words.error("the shader's type does not suit the pipeline's"));
        }
        let named = self.words.accept("ENTRY_POINT");
        let entry_point = if named { self.words.word("an entry point")? } else { "main" };
        let mut stage =
            Stage { shader, stage, entry_point: entry_point.to_owned(), ..Stage::default() };
        while self.words.accept("SPECIALIZE") {
            let id = self.words.integer("a specialisation constant's id")?;
            self.words.expect("AS")?;
            let name = self.words.word("a scalar type")?;
            let scalar =
                scalar_named(name).ok_or_else(|| self.words.unexpected(name, "a scalar type"))?;
            let mut bytes = vec![0; scalar.bytes];
            scalar.store(self.value(scalar)?, &mut bytes);
            stage.specialization.insert(id, bytes);
        }
        Ok(stage)
    }

    /// Reads the name of the attached shader.
    fn attached<'s>(&mut self, stages: &'s mut [Stage]) -> Result<&'s mut Stage> {
        let shader = self.reference(SHADER)?;
        let stage = stages.iter_mut().find(|stage| stage.shader == shader);
        stage.ok_or_else(|| self.words.error("that shader is not attached to the pipeline"))
    }

    fn subgroup(&mut self, stages: &mut [Stage]) -> Result<()> {
        use vk::PipelineShaderStageCreateFlags as Flags;
        let stage = self.attached(stages)?;
        while let Some(keyword) = self.words.next_in_block("SUBGROUP")? {
            let (flag, feature) = match keyword {
                "FULLY_POPULATED" => (Flags::REQUIRE_FULL_SUBGROUPS, FULL_SUBGROUPS),
                "VARYING_SIZE" => (Flags::ALLOW_VARYING_SUBGROUP_SIZE, SIZE_CONTROL),
                "REQUIRED_SIZE" => {
                    self.require_feature(SIZE_CONTROL);
                    stage.subgroup_size = Some(self.subgroup_size()?);
                    continue;
                }
                _ => return Err(self.words.unexpected(keyword, "a setting of SUBGROUP")),
            };
            self.require_feature(feature);
            let on = self.words.switch()? == vk::TRUE;
            stage.flags = if on { stage.flags | flag } else { stage.flags & !flag };
        }
        Ok(())
    }

    fn subgroup_size(&mut self) -> Result<SubgroupSize> {
        let expected = "MIN, MAX or a power of two";
        match self.words.word(expected)? {
            "MIN" => Ok(SubgroupSize::Min),
            "MAX" => Ok(SubgroupSize::Max),
            word => {
                let size = word.parse().ok().filter(|size: &u32| size.is_power_of_two());
                size.map(SubgroupSize::Exactly).ok_or_else(|| self.words.unexpected(word, expected))
            }
        }
    }

    fn optimizations(&mut self, stages: &mut [Stage]) -> Result<()> {
        let stage = self.attached(stages)?;
        while let Some(pass) = self.words.next_in_block("SHADER_OPTIMIZATION")? {
            // Anything else would name a file for spirv-opt to read or write.
            if !pass.starts_with("--") && !matches!(pass, "-O" | "-Os") {
                return Err(self.words.unexpected(pass, "a pass of spirv-opt"));
            }
            stage.optimizations.push(pass.to_owned());
        }
        Ok(())
    }
}
