//! Runs a parsed script on a device.

use std::borrow::Cow;

use anyhow::Context;

use super::script::{Command, Located, Pipeline, Script, SubgroupSize};
use super::{Error, Result, shader};
use crate::source::{self, SpirvVersion};
use crate::vulkan::{Buffer, ComputePipeline, Device, Driver, Stage};

pub fn execute(mut script: Script, driver: &Driver, version: SpirvVersion) -> Result<()> {
    let device = Device::open(driver)?;
    check_requirements(&script, &device)?;
    let modules = shader::compile_all(&script, version)?;
    let mut buffers = Vec::new();
    for buffer in &mut script.buffers {
        buffers.push(Buffer::new(&device, &std::mem::take(&mut buffer.contents))?);
    }
    let mut pipelines = Vec::new();
    for pipeline in &script.pipelines {
        let spirv = &modules[pipeline.stage.shader];
        let push_bytes = pipeline.push_constants.map_or(0, |index| buffers[index].bytes().len());
        pipelines.push(create_pipeline(&device, pipeline, spirv, push_bytes)?);
    }
    Execution { script: &script, buffers, pipelines }.run(&script.commands)
}

fn check_requirements(script: &Script, device: &Device) -> Result<()> {
    let features = &device.features;
    for Located { line, item: name } in &script.features {
        let offered = match name.split_once('.') {
            Some(("SubgroupSupportedOperations", name)) => features.has_subgroup_operation(name),
            Some(("SubgroupSupportedStages", name)) => features.has_subgroups_in_stage(name),
            Some(("RayTracingPipelineFeaturesKHR" | "AccelerationStructureFeaturesKHR", _)) => {
                return Err(Error::missing("ray tracing"));
            }
            Some((_, name)) => features.has(name),
            None => features.has(name),
        };
        if !offered.ok_or_else(|| Error::at(*line, format!("unknown feature `{name}`")))? {
            return Err(Error::missing(name));
        }
    }
    let absent = script.extensions.iter().find(|name| !device.has_extension(name));
    absent.map_or(Ok(()), |name| Err(Error::missing(name)))
}

fn create_pipeline<'d>(
    device: &'d Device,
    pipeline: &Pipeline,
    spirv: &[u8],
    push_bytes: usize,
) -> Result<ComputePipeline<'d>> {
    let located = |error| Error::at(pipeline.line, error);
    let stage = &pipeline.stage;
    let sizes = &device.features.subgroup_sizes;
    let sizes = sizes.min_subgroup_size..=sizes.max_subgroup_size;
    let subgroup_size = match stage.subgroup_size {
        None => None,
        Some(SubgroupSize::Min) => Some(*sizes.start()),
        Some(SubgroupSize::Max) => Some(*sizes.end()),
        Some(SubgroupSize::Exactly(size)) if sizes.contains(&size) => Some(size),
        Some(SubgroupSize::Exactly(size)) => {
            return Err(Error::Missing(format!("a subgroup size of {size}")));
        }
    };
    let spirv = match &stage.optimizations[..] {
        [] => Cow::Borrowed(spirv),
        passes => Cow::Owned(source::optimize(spirv, passes).map_err(located)?),
    };
    let stage = Stage {
        spirv: &spirv,
        entry_point: &stage.entry_point,
        specialization: &stage.specialization,
        flags: stage.flags,
        subgroup_size,
    };
    ComputePipeline::new(device, &stage, &pipeline.bindings, push_bytes).map_err(located)
}

/// The device's objects, indexed like the script's.
struct Execution<'a> {
    script: &'a Script,
    buffers: Vec<Buffer<'a>>,
    pipelines: Vec<ComputePipeline<'a>>,
}

impl Execution<'_> {
    fn run(&mut self, commands: &[Located<Command>]) -> Result<()> {
        for Located { line, item: command } in commands {
            let located = |error| Error::at(*line, error);
            match *command {
                Command::Dispatch { pipeline, groups } => {
                    let push = self.script.pipelines[pipeline].push_constants;
                    let push = push.map_or(vec![], |index| self.buffers[index].bytes().to_vec());
                    let pipeline = &self.pipelines[pipeline];
                    pipeline.dispatch(groups, &mut self.buffers, &push).map_err(located)?;
                }
                Command::Copy { from, to } => {
                    let both = self.buffers.get_disjoint_mut([from, to]);
                    let [from, to] =
                        both.map_err(|_| Error::at(*line, "COPY needs two buffers"))?;
                    to.bytes_mut().copy_from_slice(from.bytes());
                }
                Command::Expect { buffer, ref expectation } => {
                    let declared = &self.script.buffers[buffer];
                    let contents = |index: usize| self.buffers[index].bytes();
                    let checked = expectation.check(&declared.element, contents(buffer), contents);
                    checked.with_context(|| declared.name.clone()).map_err(located)?;
                }
                Command::Repeat { count, ref commands } => {
                    (0..count).try_for_each(|_| self.run(commands))?;
                }
            }
        }
        Ok(())
    }
}
