//! The shaders of a graphics pipeline, and the kernels made from them for each state in use.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, Weak};

use ash::vk;

use super::cache::{self, Cacheable, Compiled, PipelineCache};
use super::options::Compilation;
use super::shader::Stage;
use crate::abi::Layout;
use crate::check::{Probes, Request};
use crate::exec::compile::cache::Key;
use crate::exec::{AnyKernel, Codegen, SavedKernel};
use crate::icd::dump::{Folder, Recipe};
use crate::icd::error::Result;
use crate::profile::{self, Part};
use crate::raster::{self, ByStage, FixedState, Reusable, ShaderStage};

/// A program keeps the kernels of this many states, and then forgets those unused for longest.
const MAX_VARIANTS: usize = 64;

pub struct Program {
    /// If draws are dumped.
    pub recipe: Option<Arc<Recipe>>,
    shaders: Arc<Shaders>,
    compilation: Compilation,
    of_device: DeviceState,
    reusable: Arc<Reusable>,
    variants: Mutex<Variants>,
    /// The pipeline that it was made for, which is charged with the linking at draws.
    profile_id: profile::Id,
    /// Where other pipelines find it.
    listing: Option<(Arc<Programs>, Key)>,
}

/// The parts of a [`FixedState`] that a device decides.
#[derive(Clone, Copy, Default)]
pub struct DeviceState {
    pub has_unrestricted_depth: bool,
    pub logs_pixel: bool,
}

#[derive(Default, Hash)]
pub struct Shaders {
    pub stages: ByStage<Arc<Stage>>,
    pub layout: Layout,
}

#[derive(Default)]
struct Variants {
    /// The one that was used last comes first.
    code: Vec<(FixedState, Arc<raster::Pipeline>)>,
    /// That which the application gave the pipeline.
    name: Option<String>,
}

/// The shared programs of a device. Translation layers link the same shaders many times, once
/// quickly and once for good, and with many states; they then share their machine code.
#[derive(Default)]
pub struct Programs {
    dump: Option<Arc<Folder>>,
    of_device: DeviceState,
    listed: Mutex<BTreeMap<Key, Weak<Program>>>,
    /// What programs that differ can still have in common.
    reusable: Arc<Reusable>,
}

impl Programs {
    pub fn new(of_device: DeviceState, dump: Option<Arc<Folder>>) -> Self {
        Self { of_device, dump, ..Self::default() }
    }
}

impl Program {
    pub fn new(programs: &Programs, shaders: Shaders, compilation: Compilation) -> Self {
        let reusable = programs.reusable.clone();
        let stages = || shaders.stages.iter().map(|(_, stage)| stage.clone()).collect();
        Self {
            recipe: programs
                .dump
                .clone()
                .map(|it| Arc::new(Recipe::new(it, stages(), shaders.layout.clone()))),
            shaders: Arc::new(shaders),
            compilation,
            of_device: programs.of_device,
            reusable,
            variants: Mutex::default(),
            profile_id: profile::item(),
            listing: None,
        }
    }

    /// The reports of checks name the pipeline, so code that has any belongs to one.
    pub fn shared_if_unchecked(
        programs: &Arc<Programs>,
        shaders: Shaders,
        compilation: Compilation,
    ) -> Arc<Self> {
        match compilation.checks.changes_code() {
            true => Arc::new(Self::new(programs, shaders, compilation)),
            false => Self::shared(programs, shaders, compilation),
        }
    }

    /// The one that `programs` has for these shaders, or else a new one that it then has.
    fn shared(programs: &Arc<Programs>, shaders: Shaders, compilation: Compilation) -> Arc<Self> {
        let key = Key::of(&(&shaders, compilation.checks));
        let mut all = programs.listed.lock().unwrap();
        all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let mut program = Self::new(programs, shaders, compilation);
            program.listing = Some((programs.clone(), key));
            let program = Arc::new(program);
            all.insert(key, Arc::downgrade(&program));
            program
        })
    }

    /// The kernels that a draw needs.
    pub fn code_for(&self, fixed: FixedState) -> Result<Arc<raster::Pipeline>> {
        let fixed = self.on_its_device(fixed);
        if let Some(code) = self.variants.lock().unwrap().find(&fixed) {
            return Ok(code);
        }
        let _scope = profile::enter_for(Part::Creation, self.profile_id);
        let compiled = self.compile(fixed, None, vk::PipelineCreateFlags::empty())?;
        Ok(compiled.expect("no flag forbids compiling").0)
    }

    /// The kernels for a state, and whether `cache` had them. None if `flags` forbid compiling.
    pub fn compile(
        &self,
        fixed: FixedState,
        cache: Option<&PipelineCache>,
        flags: vk::PipelineCreateFlags,
    ) -> Result<Option<(Arc<raster::Pipeline>, bool)>> {
        let fixed = self.on_its_device(fixed);
        let known = self.variants.lock().unwrap().find(&fixed);
        let inputs =
            Inputs { shaders: self.shaders.clone(), fixed, reusable: self.reusable.clone() };
        let found = cache::get_or_compile(cache, &inputs, known, self.compilation, flags)?;
        if let Some((code, is_hit)) = &found {
            let mut variants = self.variants.lock().unwrap();
            if variants.find(&inputs.fixed).is_none() {
                self.introduce_shaders(code, *is_hit);
                variants.add(inputs.fixed, code.clone());
            }
        }
        Ok(found)
    }

    pub fn set_name(&self, name: &str) {
        let mut variants = self.variants.lock().unwrap();
        variants.code.iter().for_each(|(_, code)| set_name(code, name));
        variants.name = Some(name.into());
    }

    fn on_its_device(&self, fixed: FixedState) -> FixedState {
        let DeviceState { has_unrestricted_depth, logs_pixel } = self.of_device;
        FixedState { has_unrestricted_depth, logs_pixel, ..fixed }
    }

    fn introduce_shaders(&self, code: &raster::Pipeline, is_hit: bool) {
        for (stage, shader) in self.shaders.stages.iter() {
            code.kernel_of(stage)
                .inspect(|kernel| shader.introduce(kernel, code.probes.as_deref(), is_hit));
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let Some((programs, key)) = &self.listing else { return };
        let mut all = programs.listed.lock().unwrap();
        // Another thread may have put a new one in its place already.
        if all.get(key).is_some_and(|listed| listed.strong_count() == 0) {
            all.remove(key);
        }
    }
}

impl Variants {
    fn find(&mut self, fixed: &FixedState) -> Option<Arc<raster::Pipeline>> {
        let at = self.code.iter().position(|(known, _)| known == fixed)?;
        self.code[..=at].rotate_right(1);
        Some(self.code[0].1.clone())
    }

    fn add(&mut self, fixed: FixedState, code: Arc<raster::Pipeline>) {
        self.name.iter().for_each(|name| set_name(&code, name));
        self.code.truncate(MAX_VARIANTS - 1);
        self.code.insert(0, (fixed, code));
    }
}

fn set_name(code: &raster::Pipeline, name: &str) {
    code.kernels().for_each(|kernel| kernel.set_name(name));
    code.probes.iter().for_each(|probes| probes.set_pipeline_name(name));
}

impl Shaders {
    pub(super) fn check(&self, stage: ShaderStage) -> Result<()> {
        Ok(self.stages[stage].as_ref().map_or(Ok(()), |it| it.shader().check(stage))?)
    }
}

pub(super) struct Inputs {
    shaders: Arc<Shaders>,
    fixed: FixedState,
    reusable: Arc<Reusable>,
}

/// What can be reused changes no code.
impl Hash for Inputs {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.shaders, &self.fixed).hash(hasher);
    }
}

impl Cacheable for raster::Pipeline {
    type Inputs = Inputs;
    type Saved = raster::SavedPipeline;
    const KIND: &str = "graphics";

    fn compile(inputs: &Inputs, codegen: Codegen, checks: Request) -> Compiled<Self> {
        let Shaders { stages, layout } = &*inputs.shaders;
        raster::Pipeline::compile(&raster::Description {
            shaders: stages.map(|stage| stage.shader()),
            layout,
            codegen,
            checks,
            fixed: &inputs.fixed,
            reusable: &inputs.reusable,
        })
    }

    fn restore(saved: &Self::Saved, inputs: &Inputs, codegen: Codegen) -> Compiled<Self> {
        raster::Pipeline::restore(saved, &inputs.fixed, codegen, &inputs.reusable)
    }

    fn save(&self, save_kernel: fn(&AnyKernel) -> SavedKernel) -> Self::Saved {
        raster::Pipeline::save(self, save_kernel)
    }

    fn probes(&self) -> Option<&Probes> {
        self.probes.as_deref()
    }

    fn with_probes(mut self, probes: Option<Arc<Probes>>) -> Self {
        self.probes = probes;
        self
    }
}
