//! Vulkan's execution dependencies, in the stages that the graph of commands knows.
//!
//! Access masks are not read, since the caches are coherent. Nor does it matter which resources a barrier
//! names, since a command's footprint says more about what it touches.

use ash::vk::{self, PipelineStageFlags2 as Flags};

use crate::exec::schedule::{Breadth, Stage, Stages};
use crate::icd::ffi::{List, Valid, members};
use crate::icd::newer::vk::{MemoryRangeBarrierKHR, MemoryRangeBarriersInfoKHR};

const TRANSFER: Flags =
    union(&[Flags::TRANSFER, Flags::COPY, Flags::BLIT, Flags::RESOLVE, Flags::CLEAR]);
/// These are read as a command is added to the graph.
const PARAMETERS: Flags = union(&[Flags::DRAW_INDIRECT, Flags::CONDITIONAL_RENDERING_EXT]);
const GEOMETRY: Flags = union(&[
    Flags::VERTEX_INPUT,
    Flags::INDEX_INPUT,
    Flags::VERTEX_ATTRIBUTE_INPUT,
    Flags::VERTEX_SHADER,
    Flags::TESSELLATION_CONTROL_SHADER,
    Flags::TESSELLATION_EVALUATION_SHADER,
    Flags::GEOMETRY_SHADER,
    Flags::TASK_SHADER_EXT,
    Flags::MESH_SHADER_EXT,
    Flags::PRE_RASTERIZATION_SHADERS,
    Flags::TRANSFORM_FEEDBACK_EXT,
]);
const PAINTING: Flags = union(&[
    Flags::EARLY_FRAGMENT_TESTS,
    Flags::FRAGMENT_SHADER,
    Flags::LATE_FRAGMENT_TESTS,
    Flags::COLOR_ATTACHMENT_OUTPUT,
]);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Dependency {
    pub source: Stages,
    pub target: Stages,
    pub breadth: Breadth,
}

members! {
    MemoryRangeBarriersInfoKHR<'a> {
        barriers: &'a [MemoryRangeBarrierKHR<'a>] = p_memory_range_barriers[memory_range_barrier_count],
    }
    vk::DependencyInfo<'a> {
        for_all: List<'a, vk::MemoryBarrier2<'a>> = p_memory_barriers[memory_barrier_count],
        for_buffers: List<'a, vk::BufferMemoryBarrier2<'a>> =
            p_buffer_memory_barriers[buffer_memory_barrier_count],
        for_images: List<'a, vk::ImageMemoryBarrier2<'a>> =
            p_image_memory_barriers[image_memory_barrier_count],
    }
}

impl Dependency {
    pub const PAINTING_FIRST: Self = Self::between(Stage::Painting, Stage::Geometry);

    pub const fn between(source: Stage, target: Stage) -> Self {
        Self { source: Stages::of(source), target: Stages::of(target), breadth: Breadth::Resources }
    }

    /// A source takes in the stages before it, and a target those after it.
    pub fn new(source: Flags, target: Flags) -> Self {
        use Stage::{Compute, Geometry, Other, Painting, Transfer};
        let sources: [(_, &[_]); _] = [
            (Flags::TOP_OF_PIPE, &[]),
            (TRANSFER, &[Transfer]),
            (Flags::COMPUTE_SHADER, &[Compute]),
            (PARAMETERS | Flags::HOST, &[Other]),
            (GEOMETRY, &[Geometry]),
            (PAINTING, &[Geometry, Painting]),
        ];
        let targets: [(_, &[_]); _] = [
            (Flags::BOTTOM_OF_PIPE, &[]),
            (TRANSFER, &[Transfer]),
            (Flags::COMPUTE_SHADER, &[Compute]),
            (Flags::HOST, &[Other]),
            (PARAMETERS, &[Other, Compute, Geometry, Painting]),
            (GEOMETRY, &[Geometry, Painting]),
            (PAINTING, &[Painting]),
        ];
        let (source, target) = (stages(source, &sources), stages(target, &targets));
        Self { source, target, breadth: Breadth::Resources }
    }

    /// The older flags are the low bits of the newer.
    pub fn from_old(source: vk::PipelineStageFlags, target: vk::PipelineStageFlags) -> Self {
        let [source, target] = [source, target].map(|it| Flags::from_raw(it.as_raw().into()));
        Self::new(source, target)
    }

    pub fn of(info: Valid<vk::DependencyInfo>) -> Self {
        let globals =
            info.for_all().iter().map(|it| Self::new(it.src_stage_mask, it.dst_stage_mask));
        let buffers =
            info.for_buffers().iter().map(|it| Self::new(it.src_stage_mask, it.dst_stage_mask));
        let images =
            info.for_images().iter().map(|it| Self::new(it.src_stage_mask, it.dst_stage_mask));
        let ranges =
            info.next::<MemoryRangeBarriersInfoKHR>().into_iter().flat_map(|it| it.barriers());
        let ranges = ranges.map(|it| Self::new(it.src_stage_mask, it.dst_stage_mask));
        globals
            .map(Self::global)
            .chain(buffers)
            .chain(ranges)
            .chain(images)
            .fold(Self::default(), Self::and)
    }

    pub fn global(self) -> Self {
        Self { breadth: Breadth::Global, ..self }
    }

    /// One that orders at least what both do.
    pub fn and(self, other: Self) -> Self {
        Self {
            source: self.source | other.source,
            target: self.target | other.target,
            breadth: self.breadth.max(other.breadth),
        }
    }
}

const fn union(flags: &[Flags]) -> Flags {
    match flags {
        [] => Flags::NONE,
        [first, rest @ ..] => Flags::from_raw(first.as_raw() | union(rest).as_raw()),
    }
}

/// A flag that the table lacks stands for all stages.
fn stages(mut flags: Flags, table: &[(Flags, &[Stage])]) -> Stages {
    let mut found = Stages::default();
    for &(known, stages) in table {
        if flags.intersects(known) {
            found = stages.iter().fold(found, |all, &stage| all | Stages::of(stage));
            flags &= !known;
        }
    }
    if flags.is_empty() { found } else { Stages::ALL }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_of_the_pipe_mean_nothing_on_one_side_and_all_on_the_other() {
        let (top, bottom) = (Flags::TOP_OF_PIPE, Flags::BOTTOM_OF_PIPE);
        assert_eq!(Dependency::new(top, bottom), Dependency::default());
        assert_eq!(
            Dependency::new(bottom, top),
            Dependency { source: Stages::ALL, target: Stages::ALL, breadth: Breadth::Resources }
        );
    }

    #[test]
    fn only_a_target_before_rasterisation_holds_geometry_back() {
        let holds = |flags| {
            let target = Dependency::new(Flags::NONE, flags).target;
            target | Stages::of(Stage::Geometry) == target
        };
        let early =
            [Flags::DRAW_INDIRECT, Flags::INDEX_INPUT, Flags::VERTEX_SHADER, Flags::ALL_GRAPHICS];
        assert!(early.into_iter().all(holds));
        assert!(!holds(Flags::FRAGMENT_SHADER | Flags::COMPUTE_SHADER | Flags::COPY));
    }
}
