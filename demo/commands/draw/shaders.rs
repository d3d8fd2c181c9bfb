//! Loads the two stages of a draw, and checks that they fit together.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use softlane::reflect::{EntryPoint, Stage};

use super::vertices::components;
use super::whole_frame;
use crate::module::{self, Compilation, Module};
use crate::usage::wrong_call;
use crate::vulkan::Driver;

#[derive(clap::Args)]
#[group(id = "shaders")]
pub struct Options {
    /// The vertex and the fragment shader, as SPIR-V or source. One file is a module with both, or
    /// a fragment shader that draws the whole frame
    #[arg(required = true, num_args = 1..=2, value_name = "SHADER")]
    files: Vec<PathBuf>,
    /// The vertex entry point, if the module has several
    #[arg(long, value_name = "NAME")]
    vertex_entry: Option<String>,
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

/// Gives the vertex and the fragment shader. Without `needs_vertex_shader`, one may be made up.
pub fn load(options: &Options, needs_vertex_shader: bool, driver: &Driver) -> Result<[Shader; 2]> {
    let mut modules = Module::load_together(&options.files, &options.compilation)?;
    let (first, last) = (&options.files[0], &options.files[options.files.len() - 1]);
    let select = |module, path: &Path, stage, name| {
        select(module, stage, name, driver).with_context(|| path.display().to_string())
    };
    let fragment =
        select(modules[modules.len() - 1].clone(), last, Stage::Fragment, &options.fragment_entry)?;
    let mut module = modules.swap_remove(0);
    let has_vertex =
        module.reflection.entry_points.iter().any(|entry| entry.stage == Stage::Vertex);
    if options.files.len() == 1 && !has_vertex {
        if needs_vertex_shader {
            return Err(wrong_call!("vertices need a vertex shader, before {}", last.display()));
        }
        let spirv = whole_frame::vertex_shader(&fragment.entry.inputs);
        module = Module::unspecialized(spirv.with_context(|| last.display().to_string())?)?;
    }
    let vertex = select(module, first, Stage::Vertex, &options.vertex_entry)?;
    check_interface(&vertex.entry, &fragment.entry)?;
    Ok([vertex, fragment])
}

fn select(module: Module, stage: Stage, name: &Option<String>, driver: &Driver) -> Result<Shader> {
    module.check_entry_name(name)?;
    let named = module.entry_points(name).map(|(_, entry)| entry);
    let entry =
        module::only_entry_point(named, stage, &format!("--{stage}-entry"), driver)?.clone();
    Ok(Shader { module, entry })
}

/// Vulkan would leave an input that nothing writes undefined, and say nothing.
fn check_interface(vertex: &EntryPoint, fragment: &EntryPoint) -> Result<()> {
    for input in &fragment.inputs {
        let Some(location) = input.location else { continue };
        // An array, a matrix or a struct may reach any later location.
        let is_written = vertex.outputs.iter().any(|output| {
            output.location.is_some_and(|first| {
                first == location || (first < location && components(&output.ty).is_none())
            })
        });
        if !is_written {
            bail!(
                "the fragment shader reads location {location}, which the vertex shader does not write"
            );
        }
    }
    Ok(())
}
