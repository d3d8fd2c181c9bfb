//! One shader of a ray pipeline, as a kernel.

use ash::vk::ShaderStageFlags as Flags;
use rspirv::spirv::ExecutionModel;

use super::run::Context;
use crate::abi::RayArguments;
use crate::check::Probes;
use crate::exec::compile::{passes, verified};
use crate::exec::{CompileError, Kernel, KernelSource, Kind, ShaderSource};
use crate::host::FloatState;
use crate::spirv_parse::Module;
use crate::translate::spirv::translate_ray_stage;

/// A lane is an invocation of any stage of a ray pipeline.
pub enum RayKind {}

impl Kind for RayKind {
    type Context = Context;
    type Arguments = RayArguments;
    const IS_MINOR: bool = true;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    Generation,
    AnyHit,
    ClosestHit,
    Miss,
    Intersection,
    Callable,
}

#[derive(Clone)]
pub struct Shader {
    pub kernel: Kernel<RayKind>,
    /// That of the largest payload that it takes or passes.
    pub payload_bytes: u32,
}

const STAGES: [(Stage, Flags, ExecutionModel, &str); 6] = [
    (Stage::Generation, Flags::RAYGEN_KHR, ExecutionModel::RayGenerationKHR, "ray generation"),
    (Stage::AnyHit, Flags::ANY_HIT_KHR, ExecutionModel::AnyHitKHR, "any hit"),
    (Stage::ClosestHit, Flags::CLOSEST_HIT_KHR, ExecutionModel::ClosestHitKHR, "closest hit"),
    (Stage::Miss, Flags::MISS_KHR, ExecutionModel::MissKHR, "miss"),
    (Stage::Intersection, Flags::INTERSECTION_KHR, ExecutionModel::IntersectionKHR, "intersection"),
    (Stage::Callable, Flags::CALLABLE_KHR, ExecutionModel::CallableKHR, "callable"),
];

impl Stage {
    pub fn of(flag: Flags) -> Option<Self> {
        STAGES.iter().find(|row| row.1 == flag).map(|row| row.0)
    }

    pub fn all_flags() -> Flags {
        STAGES.iter().fold(Flags::empty(), |all, row| all | row.1)
    }

    pub fn name(self) -> &'static str {
        STAGES[self as usize].3
    }
}

impl Shader {
    /// Any thread may call this, and several at once.
    pub fn compile(source: &ShaderSource, stage: Stage) -> Result<Self, CompileError> {
        let _float_state = FloatState::enter();
        let module =
            Module::parse_for_subgroups(source.spirv, source.specialization, source.subgroup_size)?;
        let entry = module.entry_point(source.entry_point, STAGES[stage as usize].2)?;
        let (function, payload_bytes) = translate_ray_stage(&module, entry, &source.options())?;
        let (function, mut probes) = (passes::optimize(&verified(function)?), Probes::default());
        let function = probes.instrument(function, (&module, entry), source.checks);
        let mut kernel =
            Kernel::new(KernelSource::of_shader(function, &module, entry, source.codegen))?;
        kernel.probes = probes.finish();
        Ok(Self { kernel, payload_bytes })
    }
}
