//! `PIPELINE`, `DERIVE_PIPELINE` and what they contain.

use ash::vk;

use super::{BUFFER, PIPELINE, Parser, SHADER};
use crate::amber::element::scalar_named;
use crate::amber::script::{Pipeline, Stage, SubgroupSize};
use crate::amber::{Error, Result};
use crate::scalar::Number;
use crate::vulkan::{Binding, BufferRange};

const SIZE_CONTROL: &str = "SubgroupSizeControl.subgroupSizeControl";
const FULL_SUBGROUPS: &str = "SubgroupSizeControl.computeFullSubgroups";

impl Parser<'_> {
    pub(super) fn pipeline(&mut self) -> Result<()> {
        match self.words.word("a pipeline type")? {
            "compute" => {}
            "graphics" => return Err(Error::missing("drawing")),
            "ray_tracing" => return Err(Error::missing("ray tracing")),
            word => return Err(self.words.unexpected(word, "a pipeline type")),
        }
        self.declare(PIPELINE, self.script.pipelines.len())?;
        self.pipeline_body(Pipeline::default(), None)
    }

    pub(super) fn derived_pipeline(&mut self) -> Result<()> {
        self.declare(PIPELINE, self.script.pipelines.len())?;
        self.words.expect("FROM")?;
        let parent = self.reference(PIPELINE)?;
        let parent = self.script.pipelines.get(parent).cloned();
        let parent =
            parent.ok_or_else(|| self.words.error("a pipeline cannot derive from itself"))?;
        let stage = parent.stage.clone();
        self.pipeline_body(parent, Some(stage))
    }

    fn pipeline_body(&mut self, mut pipeline: Pipeline, mut stage: Option<Stage>) -> Result<()> {
        let line = self.words.line;
        self.words.end_statement()?;
        while let Some(keyword) = self.words.next_in_block("PIPELINE")? {
            match keyword {
                "ATTACH" => stage = Some(self.attach()?),
                "BIND" => self.bind(&mut pipeline)?,
                "SUBGROUP" => self.subgroup(&mut stage)?,
                "SHADER_OPTIMIZATION" => self.optimizations(&mut stage)?,
                // Amber accepts this in a compute pipeline, where it has no effect.
                "FRAMEBUFFER_SIZE" => {
                    self.words.integer::<u32>("a width")?;
                    self.words.integer::<u32>("a height")?;
                }
                _ => return Err(self.words.unexpected(keyword, "a command of a compute pipeline")),
            }
            self.words.end_statement()?;
        }
        let stage = stage.ok_or_else(|| Error::at(line, "the pipeline has no ATTACH"))?;
        self.script.pipelines.push(Pipeline { line, stage, ..pipeline });
        Ok(())
    }

    fn attach(&mut self) -> Result<Stage> {
        let shader = self.reference(SHADER)?;
        if self.words.accept("TYPE") {
            self.stage()?;
        }
        let named = self.words.accept("ENTRY_POINT");
        let entry_point = if named { self.words.word("an entry point")? } else { "main" };
        let mut stage = Stage { shader, entry_point: entry_point.to_owned(), ..Stage::default() };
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
    fn attached<'s>(&mut self, stage: &'s mut Option<Stage>) -> Result<&'s mut Stage> {
        let shader = self.reference(SHADER)?;
        let stage = stage.as_mut().filter(|stage| stage.shader == shader);
        stage.ok_or_else(|| self.words.error("that shader is not attached to the pipeline"))
    }

    fn subgroup(&mut self, stage: &mut Option<Stage>) -> Result<()> {
        use vk::PipelineShaderStageCreateFlags as Flags;
        let stage = self.attached(stage)?;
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
            let on = self.words.choice(&[("on", true), ("off", false)])?;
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

    fn optimizations(&mut self, stage: &mut Option<Stage>) -> Result<()> {
        let stage = self.attached(stage)?;
        while let Some(pass) = self.words.next_in_block("SHADER_OPTIMIZATION")? {
            // Anything else would name a file for spirv-opt to read or write.
            if !pass.starts_with("--") && !matches!(pass, "-O" | "-Os") {
                return Err(self.words.unexpected(pass, "a pass of spirv-opt"));
            }
            stage.optimizations.push(pass.to_owned());
        }
        Ok(())
    }

    fn bind(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        let is_array = self.words.choice(&[("BUFFER", false), ("BUFFER_ARRAY", true)])?;
        let mut buffers = Vec::new();
        while buffers.is_empty() || (is_array && self.words.peek() != Some("AS")) {
            buffers.push(BufferRange { buffer: self.reference(BUFFER)?, ..BufferRange::default() });
        }
        self.words.expect("AS")?;
        let descriptor_type = match self.words.word("a buffer type")? {
            "storage" => vk::DescriptorType::STORAGE_BUFFER,
            "uniform" => vk::DescriptorType::UNIFORM_BUFFER,
            "storage_dynamic" => vk::DescriptorType::STORAGE_BUFFER_DYNAMIC,
            "uniform_dynamic" => vk::DescriptorType::UNIFORM_BUFFER_DYNAMIC,
            "push_constant" if !is_array => {
                pipeline.push_constants = Some(buffers[0].buffer);
                return Ok(());
            }
            "storage_image"
            | "sampled_image"
            | "combined_image_sampler"
            | "uniform_texel_buffer"
            | "storage_texel_buffer" => return Err(Error::missing("images")),
            "color" | "depth_stencil" | "resolve" => return Err(Error::missing("drawing")),
            word => return Err(self.words.unexpected(word, "a buffer type")),
        };
        self.words.expect("DESCRIPTOR_SET")?;
        let set = self.words.integer("a set number")?;
        self.words.expect("BINDING")?;
        let number = self.words.integer("a binding number")?;
        let mut binding = Binding { descriptor_type, buffers };
        self.ranges(&mut binding)?;
        pipeline.bindings.insert((set, number), binding);
        Ok(())
    }

    /// Each keyword is followed by one number for each buffer.
    fn ranges(&mut self, binding: &mut Binding) -> Result<()> {
        if binding.is_dynamic() {
            self.words.expect("OFFSET")?;
            for range in &mut binding.buffers {
                range.dynamic_offset = self.words.integer("an offset for each buffer")?;
            }
        }
        if self.words.accept("DESCRIPTOR_OFFSET") {
            for range in &mut binding.buffers {
                range.offset = self.words.integer("an offset for each buffer")?;
            }
        }
        if self.words.accept("DESCRIPTOR_RANGE") {
            let whole = [Number::Integer(-1), Number::Integer(vk::WHOLE_SIZE.into())];
            for range in &mut binding.buffers {
                let size = self.words.number("a range for each buffer")?;
                range.size = (!whole.contains(&size)).then_some(size.to_f64() as u64);
            }
        }
        Ok(())
    }
}
