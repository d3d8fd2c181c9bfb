//! Runs a parsed script on a device.

use std::borrow::Cow;

use anyhow::{Context, ensure};
use ash::vk;

use super::script::{Command, Graphics, Located, Pipeline, Script, SubgroupSize};
use super::{Error, Result, shader};
use crate::check;
use crate::source::{self, SpirvVersion};
use crate::vulkan::{
    Buffer, ClearValues, ComputePipeline, Device, Driver, Framebuffer, GraphicsPipeline, Program,
    RayPipeline, Stage, Unsupported,
};

pub fn execute(
    mut script: Script,
    driver: &Driver,
    version: SpirvVersion,
    mut inspect: impl FnMut(&str, &[u8]),
) -> Result<u64> {
    if !script.features.iter().any(|feature| feature.item.contains("robust")) {
        check::ignore_robustness();
    }
    let device = Device::open(driver)?;
    check_requirements(&script, &device)?;
    let modules = shader::compile_all(&script, version)?;
    let mut buffers = Vec::new();
    for (index, buffer) in script.buffers.iter_mut().enumerate() {
        let image = buffer.image.as_ref().filter(|image| !image.usage.is_empty());
        let created = Buffer::at(
            &device,
            &std::mem::take(&mut buffer.contents),
            image,
            script.addresses.get(&index).copied(),
        );
        let created = created.with_context(|| buffer.name.clone());
        buffers.push(created.map_err(|error| Error::of_device(buffer.line, error))?);
    }
    for Located { line, item: instances } in &script.scenes {
        let created = Buffer::of_scene(&device, instances);
        buffers.push(created.map_err(|error| Error::of_device(*line, error))?);
    }
    let mut pipelines = Vec::new();
    for pipeline in &script.pipelines {
        let prepared = Prepared::new(&device, pipeline, &modules, &buffers, &pipelines);
        pipelines.push(prepared.map_err(|error| Error::of_device(pipeline.line, error))?);
    }
    let clear_values = vec![ClearValues::default(); pipelines.len()];
    let mut execution =
        Execution { script: &script, buffers, pipelines, clear_values, expectations: 0 };
    execution.run(&script.commands)?;
    for (declared, buffer) in script.buffers.iter().zip(&execution.buffers) {
        inspect(&declared.name, buffer.bytes());
    }
    Ok(execution.expectations)
}

fn check_requirements(script: &Script, device: &Device) -> Result<()> {
    let features = &device.features;
    for Located { line, item: name } in &script.features {
        let offered = match name.split_once('.') {
            Some(("SubgroupSupportedOperations", name)) => features.has_subgroup_operation(name),
            Some(("SubgroupSupportedStages", name)) => features.has_subgroups_in_stage(name),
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

/// A pipeline of the script, with what can be made of it ahead of its commands.
struct Prepared<'a> {
    declared: &'a Pipeline,
    /// The module and the subgroup size of each stage.
    stages: Vec<(Cow<'a, [u8]>, Option<u32>)>,
    push_bytes: usize,
    compute: Option<ComputePipeline<'a>>,
    rays: Option<RayPipeline<'a>>,
    /// A graphics pipeline also depends on its draw, and is made for each.
    framebuffer: Option<Framebuffer<'a>>,
}

impl<'a> Prepared<'a> {
    fn new(
        device: &'a Device,
        declared: &'a Pipeline,
        modules: &'a [Vec<u8>],
        buffers: &[Buffer<'a>],
        earlier: &[Prepared],
    ) -> anyhow::Result<Prepared<'a>> {
        let mut stages = Vec::new();
        for stage in &declared.stages {
            let spirv = match &stage.optimizations[..] {
                [] => Cow::Borrowed(&modules[stage.shader][..]),
                passes => Cow::Owned(source::optimize(&modules[stage.shader], passes)?),
            };
            stages.push((
                spirv,
                stage.subgroup_size.map(|size| subgroup_size(device, size)).transpose()?,
            ));
        }
        let push_bytes = declared.push_constants.map_or(0, |index| buffers[index].bytes().len());
        let mut prepared =
            Prepared { declared, stages, push_bytes, compute: None, rays: None, framebuffer: None };
        if let Some(graphics) = &declared.graphics {
            prepared.framebuffer = Some(Framebuffer::new(device, &graphics.attachments, buffers)?);
        } else if let Some(rays) = &declared.rays {
            let libraries: Vec<_> =
                rays.libraries.iter().flat_map(|&at| &earlier[at].rays).collect();
            let create =
                |program: &Program| RayPipeline::new(device, program, &rays.state, &libraries);
            prepared.rays = Some(prepared.with_program(create)?);
        } else {
            prepared.compute =
                Some(prepared.with_program(|program| ComputePipeline::new(device, program))?);
        }
        Ok(prepared)
    }

    fn with_program<T>(&self, create: impl FnOnce(&Program) -> T) -> T {
        let stages =
            self.declared.stages.iter().zip(&self.stages).map(|(stage, (spirv, size))| Stage {
                stage: stage.stage,
                spirv,
                entry_point: &stage.entry_point,
                specialization: &stage.specialization,
                flags: stage.flags,
                subgroup_size: *size,
            });
        let stages = &stages.collect::<Vec<_>>();
        create(&Program { stages, bindings: &self.declared.bindings, push_bytes: self.push_bytes })
    }

    fn push(&self, buffers: &[Buffer]) -> Vec<u8> {
        self.declared.push_constants.map_or(vec![], |index| buffers[index].bytes().to_vec())
    }

    fn graphics(&self) -> anyhow::Result<(&Graphics, &Framebuffer<'a>)> {
        let both = self.declared.graphics.as_ref().zip(self.framebuffer.as_ref());
        both.context("the command needs a graphics pipeline")
    }
}

fn subgroup_size(device: &Device, size: SubgroupSize) -> Result<u32, Unsupported> {
    let sizes = &device.features.subgroup_sizes;
    let sizes = sizes.min_subgroup_size..=sizes.max_subgroup_size;
    match size {
        SubgroupSize::Min => Ok(*sizes.start()),
        SubgroupSize::Max => Ok(*sizes.end()),
        SubgroupSize::Exactly(size) if sizes.contains(&size) => Ok(size),
        SubgroupSize::Exactly(size) => Err(Unsupported(format!("a subgroup size of {size}"))),
    }
}

/// The device's objects, indexed like the script's.
struct Execution<'a> {
    script: &'a Script,
    buffers: Vec<Buffer<'a>>,
    pipelines: Vec<Prepared<'a>>,
    clear_values: Vec<ClearValues>,
    /// How many have been reached.
    expectations: u64,
}

impl Execution<'_> {
    fn run(&mut self, commands: &[Located<Command>]) -> Result<()> {
        for Located { line, item: command } in commands {
            match command {
                Command::Repeat { count, commands } => {
                    (0..*count).try_for_each(|_| self.run(commands))
                }
                _ => self.step(command).map_err(|error| Error::of_device(*line, error)),
            }?;
        }
        Ok(())
    }

    fn step(&mut self, command: &Command) -> anyhow::Result<()> {
        let Execution { script, buffers, pipelines, clear_values, expectations } = self;
        *expectations +=
            u64::from(matches!(command, Command::Expect { .. } | Command::Probe { .. }));
        match *command {
            Command::Dispatch { pipeline, groups } => {
                let (pipeline, push) = (&pipelines[pipeline], pipelines[pipeline].push(buffers));
                let compute = pipeline.compute.as_ref().context("RUN needs a compute pipeline")?;
                compute.dispatch(groups, buffers, &push)?;
            }
            Command::Trace { pipeline, ref tables, size } => {
                let (pipeline, push) = (&pipelines[pipeline], pipelines[pipeline].push(buffers));
                let rays = pipeline.rays.as_ref().context("RUN needs a ray tracing pipeline")?;
                rays.trace(tables, size, buffers, &push)?;
            }
            Command::Draw { pipeline, ref draw } => {
                let (pipeline, push) = (&pipelines[pipeline], pipelines[pipeline].push(buffers));
                let (Graphics { state, .. }, framebuffer) = pipeline.graphics()?;
                pipeline
                    .with_program(|program| {
                        GraphicsPipeline::new(program, state, framebuffer, draw)
                    })?
                    .draw(buffers, &push)?;
            }
            Command::ClearColor { pipeline, color } => {
                clear_values[pipeline].color = vk::ClearColorValue { float32: color };
            }
            Command::ClearDepth { pipeline, depth } => {
                clear_values[pipeline].depth_stencil.depth = depth
            }
            Command::ClearStencil { pipeline, stencil } => {
                clear_values[pipeline].depth_stencil.stencil = stencil.into();
            }
            Command::Clear { pipeline } => {
                pipelines[pipeline].graphics()?.1.clear(clear_values[pipeline], buffers)?;
            }
            Command::Copy { from, to } => {
                let [from, to] =
                    buffers.get_disjoint_mut([from, to]).ok().context("COPY needs two buffers")?;
                ensure!(from.bytes().len() == to.bytes().len(), "the buffers differ in size");
                to.bytes_mut().copy_from_slice(from.bytes());
            }
            Command::Expect { buffer, ref expectation } => {
                let declared = &script.buffers[buffer];
                let contents = |index: usize| buffers[index].bytes();
                let checked = expectation.check(&declared.element, contents(buffer), contents);
                checked.with_context(|| declared.name.clone())?;
            }
            Command::Probe { buffer, ref probe } => {
                let declared = &script.buffers[buffer];
                let image = declared.image.as_ref().context("it has no width and height");
                let checked = image.and_then(|image| probe.check(image, buffers[buffer].bytes()));
                checked.with_context(|| declared.name.clone())?;
            }
            // `run` takes these apart, so that a failure has the line of the inner command.
            Command::Repeat { .. } => {}
        }
        Ok(())
    }
}
