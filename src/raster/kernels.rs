//! The kernels of a pipeline, and the way from linked IR to each.

use serde::{Deserialize, Serialize};

use super::code::StageSource;
use super::code::outputs::VertexLayout;
use super::kinds::{
    ControlKind, EvaluationKind, FragmentKind, GeometryKind, MeshKind, TaskKind, TestKind,
    VertexKind,
};
use super::{Reusable, ShaderStage};
use crate::check::{Probes, Request, Sites};
use crate::exec::compile::cache::Key;
use crate::exec::compile::passes::optimize;
use crate::exec::{
    self, AnyKernel, Codegen, CompileError, Kernel, Kind, SavedKernel, SharedKernels,
};
use crate::ir::Function;

#[derive(Clone, Default)]
pub struct Kernels {
    pub task: Option<Kernel<TaskKind>>,
    pub mesh: Option<Kernel<MeshKind>>,
    pub vertex: Option<Kernel<VertexKind>>,
    pub control: Option<Kernel<ControlKind>>,
    pub evaluation: Option<Kernel<EvaluationKind>>,
    pub geometry: Option<Kernel<GeometryKind>>,
    pub tests: Option<Kernel<TestKind>>,
    pub fragment: Option<Kernel<FragmentKind>>,
}

/// In the order of the fields of [`Kernels`].
#[derive(Serialize, Deserialize)]
pub struct SavedKernels([Option<SavedKernel>; 8]);

impl Kernels {
    /// The one that holds a stage's shader.
    pub fn of(&self, stage: ShaderStage) -> Option<&AnyKernel> {
        match stage {
            ShaderStage::Task => self.task.as_deref(),
            ShaderStage::Mesh => self.mesh.as_deref(),
            ShaderStage::Vertex => self.vertex.as_deref(),
            ShaderStage::Control => self.control.as_deref(),
            ShaderStage::Evaluation => self.evaluation.as_deref(),
            ShaderStage::Geometry => self.geometry.as_deref(),
            ShaderStage::Fragment => self.fragment.as_deref(),
        }
    }

    pub fn all(&self) -> [Option<&AnyKernel>; 8] {
        let [task, mesh, vertex, control, evaluation, geometry, fragment] =
            ShaderStage::ALL.map(|stage| self.of(stage));
        [task, mesh, vertex, control, evaluation, geometry, self.tests.as_deref(), fragment]
    }

    pub fn save(&self, save_kernel: fn(&AnyKernel) -> SavedKernel) -> SavedKernels {
        SavedKernels(self.all().map(|kernel| kernel.map(save_kernel)))
    }

    pub fn restore(saved: &SavedKernels, maker: &mut KernelMaker) -> Result<Self, CompileError> {
        let [task, mesh, vertex, control, evaluation, geometry, tests, fragment] = &saved.0;
        Ok(Self {
            task: maker.restore(task)?,
            mesh: maker.restore(mesh)?,
            vertex: maker.restore(vertex)?,
            control: maker.restore(control)?,
            evaluation: maker.restore(evaluation)?,
            geometry: maker.restore(geometry)?,
            tests: maker.restore(tests)?,
            fragment: maker.restore(fragment)?,
        })
    }
}

/// Makes the kernels of one pipeline. The thread must be in a `FloatState`.
pub struct KernelMaker<'a> {
    pub codegen: Codegen,
    pub checks: Request,
    pub reusable: &'a Reusable,
    pub probes: Probes,
}

impl KernelMaker<'_> {
    /// `source` is the shader that is linked into `function`, if one is.
    pub fn make<K: Kind>(
        &mut self,
        function: Function,
        source: Option<StageSource>,
    ) -> Result<Kernel<K>, CompileError> {
        let mut key = Key::of("kernel").with_saved(&function);
        if function.has_marks() {
            // Its sites quote the shader.
            key = self.with_checks(key.with(&source.and_then(|source| source.key)));
        }
        let make = |maker: &mut Self| Ok((maker.compile(&function, source)?, ()));
        Ok(self.share(&self.reusable.kernels, key, make)?.0)
    }

    /// The same, but `link` is not called if a kernel of this `recipe` is alive. That stands for all
    /// that `link` depends on.
    pub fn make_by_recipe<K: Kind>(
        &mut self,
        recipe: Key,
        link: impl FnOnce() -> (Function, VertexLayout),
        source: Option<StageSource>,
    ) -> Result<(Kernel<K>, VertexLayout), CompileError> {
        self.share(&self.reusable.by_recipe, self.with_checks(recipe), |maker| {
            let (function, layout) = link();
            Ok((maker.make(function, source)?, layout))
        })
    }

    /// Instrumented code holds the numbers of its sites, which follow those of the kernels before it.
    fn with_checks(&self, key: Key) -> Key {
        key.with(&(self.checks.in_code(), self.probes.site_count()))
    }

    /// What `known` has for `key`, or else what `make` gives. Either way the probes gain its sites.
    fn share<K: Kind, T: Clone>(
        &mut self,
        known: &SharedKernels<(Sites, T)>,
        key: Key,
        make: impl FnOnce(&mut Self) -> Result<(Kernel<K>, T), CompileError>,
    ) -> Result<(Kernel<K>, T), CompileError> {
        // Tools know code by the name of its pipeline.
        if self.codegen.tools.any() {
            return make(self);
        }
        if let Some((kernel, (sites, extra))) = known.get(key) {
            self.probes.add_sites(&sites);
            return Ok((kernel, extra));
        }
        let first = self.probes.site_count();
        let (kernel, extra) = make(self)?;
        known.insert(key, &kernel, (self.probes.sites_from(first), extra.clone()));
        Ok((kernel, extra))
    }

    fn compile<K: Kind>(
        &mut self,
        function: &Function,
        source: Option<StageSource>,
    ) -> Result<Kernel<K>, CompileError> {
        // The shader's part was verified when it was translated, and the rest comes from no user.
        debug_assert_eq!(crate::ir::verify(function, false), Ok(()));
        let function = optimize(function);
        Kernel::new(match source {
            Some(StageSource { module, entry, .. }) => {
                let function = self.probes.instrument(function, (module, entry), self.checks);
                exec::KernelSource::of_shader(function, module, entry, self.codegen)
            }
            None => exec::KernelSource::new(
                function,
                "depth and stencil tests".into(),
                self.codegen,
                None,
            ),
        })
    }

    fn restore<K: Kind>(
        &mut self,
        saved: &Option<SavedKernel>,
    ) -> Result<Option<Kernel<K>>, CompileError> {
        let Some(saved) = saved else { return Ok(None) };
        // Code that comes with it would be lost, were it to share a kernel that has none.
        if saved.has_code() {
            return Kernel::restore(saved, self.codegen).map(Some);
        }
        let key = Key::of("kernel").with_saved(saved.function());
        let restore = |maker: &mut Self| Ok((Kernel::restore(saved, maker.codegen)?, ()));
        Ok(Some(self.share(&self.reusable.kernels, key, restore)?.0))
    }
}
