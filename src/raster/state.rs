//! What each draw brings: its state, static or dynamic alike, and its parameters.

use std::ops::Range;

use ash::vk;
use smallvec::SmallVec;

use super::DepthBias;
use crate::abi::Span;
use crate::translate::spirv::STREAMS;

/// `maxViewports`.
pub const MAX_VIEWPORTS: usize = 16;
/// `maxTransformFeedbackStreams` and `maxTransformFeedbackBuffers`.
pub const MAX_STREAMS: usize = STREAMS.most as usize;
pub const MAX_FEEDBACK_BUFFERS: usize = 4;
/// The top of `pointSizeRange` and of `lineWidthRange`. Both start at 1, in steps of 1/128.
pub const MAX_WIDTH: f32 = 1024.0;

/// Changing any of this compiles nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DrawState {
    /// By binding. One that is missing is empty.
    pub vertex_buffers: SmallVec<[VertexBuffer; 4]>,
    pub topology: vk::PrimitiveTopology,
    pub restarts_primitives: bool,
    /// How many control points a patch has.
    pub patch_points: u32,
    pub domain_origin: vk::TessellationDomainOrigin,
    pub rasterization_stream: u32,
    pub discards_primitives: bool,
    pub viewports: SmallVec<[Viewport; 1]>,
    pub scissors: SmallVec<[vk::Rect2D; 1]>,
    pub cull_mode: vk::CullModeFlags,
    pub front_face: vk::FrontFace,
    pub line_width: f32,
    pub stipples_lines: bool,
    pub line_stipple: LineStipple,
    /// `negativeOneToOne`: the view volume starts at z = −w.
    pub has_signed_depth: bool,
    pub biases_depth: bool,
    pub depth_bias: DepthBias,
    /// Ignored if the pipeline has its own.
    pub depth_stencil: DepthStencil,
    pub depth_bounds: [f32; 2],
    /// For front faces, and for back faces.
    pub stencil_values: [StencilValues; 2],
    pub blend_constants: [f32; 4],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VertexBuffer {
    /// From the bound offset to the end of the bound size. An attribute outside reads as zeros.
    pub bytes: Span,
    pub stride: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Viewport {
    pub origin: [f32; 2],
    pub size: [f32; 2],
    /// `minDepth` and `maxDepth`.
    pub depths: [f32; 2],
}

impl From<vk::Viewport> for Viewport {
    fn from(v: vk::Viewport) -> Self {
        Self { origin: [v.x, v.y], size: [v.width, v.height], depths: [v.min_depth, v.max_depth] }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LineStipple {
    pub factor: u32,
    pub pattern: u16,
}

/// The switches and operations of the depth and stencil tests, as Vulkan gives them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DepthStencil {
    pub tests_depth: bool,
    pub writes_depth: bool,
    pub depth_compare: vk::CompareOp,
    pub tests_bounds: bool,
    pub tests_stencil: bool,
    /// For front faces, and for back faces.
    pub stencil_ops: [StencilOps; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StencilOps {
    pub fail: vk::StencilOp,
    pub pass: vk::StencilOp,
    pub depth_fail: vk::StencilOp,
    pub compare: vk::CompareOp,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StencilValues {
    pub compare_mask: u32,
    pub write_mask: u32,
    pub reference: u32,
}

/// The parameters of one draw. An indirect or multiple draw is a series of these.
#[derive(Clone, Copy, Debug, Default)]
pub struct Draw {
    pub indices: Option<Indices>,
    /// `firstIndex`, or else `firstVertex`.
    pub first: u32,
    /// `indexCount`, or else `vertexCount`.
    pub count: u32,
    pub first_instance: u32,
    pub instance_count: u32,
    /// The built-in `DrawIndex`.
    pub draw_index: u32,
    /// Workgroups along y. Their rows count as instances, with `count` in each.
    pub mesh_height: u32,
}

impl Draw {
    /// A draw of so many task or mesh workgroups.
    pub fn of_meshes([x, y, z]: [u32; 3], draw_index: u32) -> Self {
        Self {
            count: x,
            instance_count: y.saturating_mul(z),
            draw_index,
            mesh_height: y,
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Indices {
    /// An index outside reads as 0.
    pub bytes: Span,
    /// 1, 2 or 4.
    pub index_bytes: u32,
    pub vertex_offset: i32,
    /// The index that restarts primitives, if they do.
    pub restart: u32,
}

/// A part of some attachments to be cleared in the course of a pass.
#[derive(Clone, Debug)]
pub struct ClearRegion {
    pub area: vk::Rect2D,
    /// Ignored with multiview, where every view is cleared.
    pub layers: Range<u32>,
}
