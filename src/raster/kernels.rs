//! The kernels of a pipeline, and the way from linked IR to each.

use serde::{Deserialize, Serialize};

use super::code::StageSource;
use super::code::outputs::VertexLayout;
use super::kinds::{ControlKind, EvaluationKind, FragmentKind, GeometryKind, TestKind, VertexKind};
use super::{Reusable, ShaderStage};
use crate::check::{Probes, Request};
use crate::exec::compile::cache::Key;
use crate::exec::compile::passes::optimize;
use crate::exec::{self, AnyKernel, Codegen, CompileError, Kernel, Kind, SavedKernel};
use crate::ir::{Function, Op};

#[derive(Default)]
pub struct Kernels {
    pub vertex: Option<Kernel<VertexKind>>,
    pub control: Option<Kernel<ControlKind>>,
    pub evaluation: Option<Kernel<EvaluationKind>>,
    pub geometry: Option<Kernel<GeometryKind>>,
    pub tests: Option<Kernel<TestKind>>,
    pub fragment: Option<Kernel<FragmentKind>>,
}

/// In the order of the fields of [`Kernels`].
#[derive(Serialize, Deserialize)]
pub struct SavedKernels([Option<SavedKernel>; 6]);

impl Kernels {
    /// The one that holds a stage's shader.
    pub fn of(&self, stage: ShaderStage) -> Option<&AnyKernel> {
        match stage {
            ShaderStage::Vertex => self.vertex.as_deref(),
            ShaderStage::Control => self.control.as_deref(),
            ShaderStage::Evaluation => self.evaluation.as_deref(),
            ShaderStage::Geometry => self.geometry.as_deref(),
            ShaderStage::Fragment => self.fragment.as_deref(),
        }
    }

    pub fn all(&self) -> [Option<&AnyKernel>; 6] {
        let [vertex, control, evaluation, geometry, fragment] =
            ShaderStage::ALL.map(|stage| self.of(stage));
        [vertex, control, evaluation, geometry, self.tests.as_deref(), fragment]
    }

    pub fn save(&self, save_kernel: fn(&AnyKernel) -> SavedKernel) -> SavedKernels {
        SavedKernels(self.all().map(|kernel| kernel.map(save_kernel)))
    }

    pub fn restore(saved: &SavedKernels, maker: &KernelMaker) -> Result<Self, CompileError> {
        let [vertex, control, evaluation, geometry, tests, fragment] = &saved.0;
        Ok(Self {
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
        match self.may_share(&function) {
            true => {
                self.reusable.kernels.get_or_make(&function, || self.compile(&function, source))
            }
            false => self.compile(&function, source),
        }
    }

    /// The same, but `link` is not called if a kernel of this `recipe` is alive. That stands for all
    /// that `link` depends on.
    pub fn make_by_recipe<K: Kind>(
        &mut self,
        recipe: Key,
        link: impl FnOnce() -> (Function, VertexLayout),
        source: Option<StageSource>,
    ) -> Result<(Kernel<K>, VertexLayout), CompileError> {
        let known = &self.reusable.by_recipe;
        if let Some(found) = known.get(recipe).filter(|_| !self.serves_one_pipeline()) {
            return Ok(found);
        }
        let (function, layout) = link();
        let may_share = self.may_share(&function);
        let kernel = self.make(function, source)?;
        if may_share {
            known.insert(recipe, &kernel, layout.clone());
        }
        Ok((kernel, layout))
    }

    /// Reports and tools name the pipeline, so code that serves them belongs to one.
    fn serves_one_pipeline(&self) -> bool {
        self.checks.changes_code() || self.codegen.tools.any()
    }

    fn may_share(&self, function: &Function) -> bool {
        let prints = function.iter().any(|(_, inst)| matches!(inst.op, Op::Mark(..)));
        !prints && !self.serves_one_pipeline()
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
        &self,
        saved: &Option<SavedKernel>,
    ) -> Result<Option<Kernel<K>>, CompileError> {
        let restore = |saved: &SavedKernel| {
            let restore = || Kernel::restore(saved, self.codegen);
            // Code that comes with it would be lost, were it to share a kernel that has none.
            match saved.has_code() {
                true => restore(),
                false => self.reusable.kernels.get_or_make(saved.function(), restore),
            }
        };
        saved.as_ref().map(restore).transpose()
    }
}
