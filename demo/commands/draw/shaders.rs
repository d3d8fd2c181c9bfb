//! Loads the stages of a draw, and checks that they fit together.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use ash::vk;
use softlane::reflect::{EntryPoint, Stage};

use super::vertices::components;
use super::whole_frame;
use crate::module::{self, Compilation, Module};
use crate::usage::wrong_call;
use crate::vulkan::{self, Driver};

#[derive(clap::Args)]
#[group(id = "shaders")]
pub struct Options {
    /// [TASK] MESH FRAGMENT or VERTEX FRAGMENT, as SPIR-V or source. One file is a module with all, or
    /// a fragment shader that draws the whole frame
    #[arg(required = true, num_args = 1..=3, value_name = "SHADER")]
    files: Vec<PathBuf>,
    /// The vertex entry point, if the module has several
    #[arg(long, value_name = "NAME")]
    vertex_entry: Option<String>,
    /// The task entry point, if the module has several
    #[arg(long, value_name = "NAME", conflicts_with = "vertex_entry")]
    task_entry: Option<String>,
    /// The mesh entry point, if the module has several, or a vertex shader too
    #[arg(long, value_name = "NAME", conflicts_with = "vertex_entry")]
    mesh_entry: Option<String>,
    /// The fragment entry point, if the module has several
    #[arg(long, value_name = "NAME")]
    fragment_entry: Option<String>,
    #[command(flatten)]
    compilation: Compilation,
}

pub struct Shader {
    pub module: Module,
    pub entry: EntryPoint,
}

impl Shader {
    pub fn stage(&self) -> vulkan::Stage<'_> {
        let flag = match self.entry.stage {
            Stage::Task => vk::ShaderStageFlags::TASK_EXT,
            Stage::Mesh => vk::ShaderStageFlags::MESH_EXT,
            Stage::Vertex => vk::ShaderStageFlags::VERTEX,
            _ => vk::ShaderStageFlags::FRAGMENT,
        };
        self.module.stage(&self.entry, flag)
    }
}

/// Gives the stages in their order: two, or three with a task shader. Without `needs_vertex_shader`, one may be
/// made up.
pub fn load(options: &Options, needs_vertex_shader: bool, driver: &Driver) -> Result<Vec<Shader>> {
    let Options { files, vertex_entry, task_entry, mesh_entry, fragment_entry, .. } = options;
    let modules = Module::load_together(files, &options.compilation)?;
    let select = |module: &Module, file: usize, stage, name| {
        select(module.clone(), stage, name, driver)
            .with_context(|| files[file].display().to_string())
    };
    let has = |file: usize, stage| {
        modules[file].reflection.entry_points.iter().any(|entry| entry.stage == stage)
    };
    let (last, middle) = (files.len() - 1, files.len().saturating_sub(2));
    let fragment = select(&modules[last], last, Stage::Fragment, fragment_entry)?;
    let is_mesh_named = mesh_entry.is_some() || task_entry.is_some();
    let mut shaders = Vec::new();
    if files.len() == 3 || is_mesh_named || (has(0, Stage::Mesh) && !has(0, Stage::Vertex)) {
        if files.len() == 3 || task_entry.is_some() || has(0, Stage::Task) {
            shaders.push(select(&modules[0], 0, Stage::Task, task_entry)?);
        }
        shaders.push(select(&modules[middle], middle, Stage::Mesh, mesh_entry)?);
    } else if files.len() == 1 && !has(0, Stage::Vertex) {
        if needs_vertex_shader {
            return Err(wrong_call!(
                "vertices need a vertex shader, before {}",
                files[0].display()
            ));
        }
        let spirv = whole_frame::vertex_shader(&fragment.entry.inputs);
        let module = Module::unspecialized(spirv.with_context(|| files[0].display().to_string())?)?;
        shaders.push(select(&module, 0, Stage::Vertex, vertex_entry)?);
    } else {
        shaders.push(select(&modules[0], 0, Stage::Vertex, vertex_entry)?);
    }
    check_interface(&shaders[shaders.len() - 1].entry, &fragment.entry)?;
    shaders.push(fragment);
    Ok(shaders)
}

fn select(module: Module, stage: Stage, name: &Option<String>, driver: &Driver) -> Result<Shader> {
    module.check_entry_name(name)?;
    let named = module.entry_points(name).map(|(_, entry)| entry);
    let entry =
        module::only_entry_point(named, stage, &format!("--{stage}-entry"), driver)?.clone();
    Ok(Shader { module, entry })
}

/// Vulkan would leave an input that nothing writes undefined, and say nothing.
fn check_interface(before: &EntryPoint, fragment: &EntryPoint) -> Result<()> {
    for input in &fragment.inputs {
        let Some(location) = input.location else { continue };
        // An array, a matrix or a struct may reach any later location.
        let is_written = before.outputs.iter().any(|output| {
            output.location.is_some_and(|first| {
                first == location || (first < location && components(&output.ty).is_none())
            })
        });
        if !is_written {
            bail!(
                "the fragment shader reads location {location}, which the {} shader does not write",
                before.stage
            );
        }
    }
    Ok(())
}
