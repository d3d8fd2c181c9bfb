//! Loads a shader file as SPIR-V, and reflects it with the user's specialisation constants.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ash::vk;
use softlane::reflect::{self, EntryPoint, Reflection, SpecConstant};

use crate::data::literal;
use crate::files::{self, MAX_SOURCE_BYTES};
use crate::printable;
use crate::scalar::Scalar;
use crate::source::{Language, MESH_STAGES, RAY_STAGES, Source, SpirvVersion};
use crate::usage::wrong_call;
use crate::vulkan::{Driver, Stage};

/// The options of every subcommand that takes one shader.
#[derive(clap::Args)]
pub struct Options {
    /// The entry point, if the module has several
    #[arg(short, long, value_name = "NAME")]
    pub entry: Option<String>,
    #[command(flatten)]
    pub compilation: Compilation,
}

#[derive(clap::Args)]
pub struct Compilation {
    /// Set a specialisation constant, by name or id
    #[arg(short, long, value_name = "NAME=VALUE", value_parser = assignment)]
    spec: Vec<(String, String)>,
    /// SPIR-V version to compile source for [default: 1.3]
    #[arg(long, value_name = "VERSION")]
    spirv_version: Option<SpirvVersion>,
}

/// Parses `NAME=VALUE`.
pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected a name, `=` and a value")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

#[derive(Clone)]
pub struct Module {
    pub spirv: Vec<u8>,
    pub specialization: BTreeMap<u32, Vec<u8>>,
    pub reflection: Reflection,
}

impl Module {
    /// Reflects `spirv`, which came from `path`.
    pub fn new(path: &Path, spirv: Vec<u8>, options: &Options) -> Result<Module> {
        let file = || path.display().to_string();
        let mut modules = [Module::unspecialized(spirv).with_context(file)?];
        specialize(&mut modules, &options.compilation).with_context(file)?;
        let [module] = modules;
        module.check_entry_name(&options.entry).with_context(file)?;
        Ok(module)
    }

    pub fn unspecialized(spirv: Vec<u8>) -> Result<Module> {
        let specialization = BTreeMap::new();
        let reflection = reflect::reflect(&spirv, &specialization)?;
        Ok(Module { spirv, specialization, reflection })
    }

    pub fn load(path: &Path, options: &Options) -> Result<Module> {
        Module::new(path, read_spirv(path, &options.compilation)?, options)
    }

    /// Loads the modules of one pipeline. A constant is set in each of them that has it.
    pub fn load_together(paths: &[PathBuf], options: &Compilation) -> Result<Vec<Module>> {
        let load = |path: &PathBuf| {
            Module::unspecialized(read_spirv(path, options)?)
                .with_context(|| path.display().to_string())
        };
        let mut modules = paths.iter().map(load).collect::<Result<Vec<_>>>()?;
        specialize(&mut modules, options)?;
        Ok(modules)
    }

    pub fn check_entry_name(&self, name: &Option<String>) -> Result<()> {
        if let (Some(name), None) = (name, self.entry_points(name).next()) {
            let names = list(self.reflection.entry_points.iter().map(|entry| &entry.name));
            return Err(wrong_call!("no entry point is named `{name}`; it has {names}"));
        }
        Ok(())
    }

    pub fn stage<'a>(&'a self, entry: &'a EntryPoint, stage: vk::ShaderStageFlags) -> Stage<'a> {
        // Vulkan requires this of a shader with cooperative matrices, before SPIR-V 1.6.
        let mut flags = vk::PipelineShaderStageCreateFlags::empty();
        let has_matrices =
            self.reflection.capabilities.iter().any(|it| it == "CooperativeMatrixKHR");
        if has_matrices
            && stage == vk::ShaderStageFlags::COMPUTE
            && self.reflection.version < (1, 6)
        {
            flags |= vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
        }
        Stage {
            stage,
            spirv: &self.spirv,
            entry_point: &entry.name,
            specialization: &self.specialization,
            flags,
            subgroup_size: None,
        }
    }

    /// The entry points with this name, or all of them, each with its index.
    pub fn entry_points(
        &self,
        name: &Option<String>,
    ) -> impl Iterator<Item = (usize, &EntryPoint)> {
        let all = self.reflection.entry_points.iter().enumerate();
        all.filter(|(_, entry)| name.as_ref().is_none_or(|name| *name == entry.name))
    }
}

/// The one entry point of `stage` among `entries`. `flag` is what chooses between several.
pub fn only_entry_point<'a>(
    entries: impl Iterator<Item = &'a EntryPoint>,
    stage: reflect::Stage,
    flag: &str,
    driver: &Driver,
) -> Result<&'a EntryPoint> {
    let (wanted, others): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.stage == stage);
    match wanted[..] {
        [entry] => match &entry.refusal {
            // Another driver may support what Softlane does not.
            Some(refusal) if driver.manifest.is_none() => Err(refusal.clone().into()),
            _ => Ok(entry),
        },
        [] => bail!(
            "the command needs a {stage} shader, not {}",
            list(others.iter().map(|e| e.stage))
        ),
        _ => Err(wrong_call!("choose with {flag} from {}", list(wanted.iter().map(|e| &e.name)))),
    }
}

/// Reads a module, compiling it first if its extension is that of a source language.
pub fn read_spirv(path: &Path, options: &Compilation) -> Result<Vec<u8>> {
    const MAGIC: u32 = 0x0723_0203;
    let bytes = files::read(path, MAX_SOURCE_BYTES)?;
    let is_binary = [MAGIC.to_le_bytes(), MAGIC.to_be_bytes()].iter().any(|m| bytes.starts_with(m));
    let Some(language) = language(path).filter(|_| !is_binary) else { return Ok(bytes) };
    let text = files::decode(&bytes);
    // Disassemblers note the version in a comment, which spirv-as itself ignores.
    let noted =
        || text.lines().find_map(|line| line.strip_prefix("; Version:")?.trim().parse().ok());
    let source = Source {
        text: &text,
        language,
        path,
        first_line: 1,
        include_folders: &[files::folder_of(path)],
        version: options.spirv_version.or_else(noted).unwrap_or(SpirvVersion::DEFAULT),
    };
    source.compile().with_context(|| path.display().to_string())
}

fn language(path: &Path) -> Option<Language> {
    let stage = |path: &Path| {
        let extension = files::extension(path);
        ["comp", "vert", "frag", "geom", "tesc", "tese"]
            .into_iter()
            .chain(RAY_STAGES)
            .chain(MESH_STAGES)
            .find(|&s| s == extension)
    };
    let inner_stage = || stage(&path.with_extension("")).unwrap_or("comp");
    match files::extension(path).as_str() {
        "spvasm" => Some(Language::Assembly),
        "glsl" => Some(Language::Glsl { stage: inner_stage() }),
        "hlsl" => Some(Language::Hlsl { stage: inner_stage() }),
        _ => stage(path).map(|stage| Language::Glsl { stage }),
    }
}

fn specialize(modules: &mut [Module], options: &Compilation) -> Result<()> {
    for (name, value) in &options.spec {
        set_constant(modules, name, value)
            .map_err(|error| wrong_call!("--spec {name}: {error}"))?;
    }
    for module in modules.iter_mut().filter(|module| !module.specialization.is_empty()) {
        module.reflection = reflect::reflect(&module.spirv, &module.specialization)?;
    }
    Ok(())
}

fn set_constant(modules: &mut [Module], name: &str, value: &str) -> Result<()> {
    let is_named = |c: &&SpecConstant| c.name.as_deref() == Some(name) || name.parse() == Ok(c.id);
    let all = modules.iter().flat_map(|module| &module.reflection.spec_constants);
    if !all.clone().any(|constant| is_named(&constant)) {
        let names = all.map(|c| c.name.clone().unwrap_or_else(|| c.id.to_string()));
        bail!("no such specialisation constant; the module has {}", list(names));
    }
    for Module { reflection, specialization, .. } in modules {
        let Some(constant) = reflection.spec_constants.iter().find(is_named) else { continue };
        let scalar = Scalar::from(constant.ty);
        let mut bytes = vec![0; scalar.bytes];
        scalar.store(scalar.admit(literal::number(value.trim())?)?, &mut bytes);
        specialization.insert(constant.id, bytes);
    }
    Ok(())
}

/// Names with commas between them, or `none`.
pub fn list(names: impl IntoIterator<Item = impl ToString>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| printable::name(name.to_string())).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
