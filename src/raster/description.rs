//! What a pipeline fixes: all that its generated code depends on.

use ash::vk;

use super::Reusable;
use super::records::{MAX_SAMPLES, standard_locations};
use super::shaders::{ByStage, Shader};
use super::state::DepthStencil;
use super::topology::Topology;
use crate::abi::Layout;
use crate::check::Request;
use crate::exec::Codegen;
use crate::image::format::{Class, Format};

/// `maxColorAttachments`.
pub const MAX_COLOR_ATTACHMENTS: usize = 8;
/// `maxVertexInputBindings` and `maxVertexInputAttributes`.
pub const MAX_VERTEX_INPUTS: usize = 32;
/// `maxClipDistances`, `maxCullDistances` and `maxCombinedClipAndCullDistances`.
pub const MAX_DISTANCES: usize = 8;

/// All that [`Pipeline::compile`](super::Pipeline::compile) needs.
pub struct Description<'a> {
    /// There is a vertex or a mesh shader.
    pub shaders: ByStage<Shader<'a>>,
    pub layout: &'a Layout,
    pub codegen: Codegen,
    pub checks: Request,
    pub fixed: &'a FixedState,
    pub reusable: &'a Reusable,
}

/// The state that is compiled in. It can be the key of a cache.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FixedState {
    pub attributes: Vec<Attribute>,
    /// Only its class counts, which is points, lines or triangles: each draw has its own topology.
    pub topology: vk::PrimitiveTopology,
    pub polygon_mode: vk::PolygonMode,
    pub line_mode: vk::LineRasterizationModeKHR,
    pub is_last_vertex_provoking: bool,
    pub clamps_depth: bool,
    /// Unless the application says otherwise, this is `clamps_depth`.
    pub skips_depth_clip: bool,
    /// Whether a depth that is stored as a float may lie outside 0 to 1.
    pub has_unrestricted_depth: bool,
    /// Whether each draw has a `PixelDraw`.
    pub logs_pixel: bool,
    pub multisample: Multisample,
    /// By attachment. `None` is one that is not written.
    pub colors: [Option<ColorOutput>; MAX_COLOR_ATTACHMENTS],
    pub logic_op: Option<vk::LogicOp>,
    /// If input attachments are read in the order of rasterisation: the formats of all colour attachments.
    pub read_formats: Option<[vk::Format; MAX_COLOR_ATTACHMENTS]>,
    /// The format of the attachment that has a depth aspect. Without one, this is `UNDEFINED`.
    pub depth_format: vk::Format,
    pub has_stencil: bool,
    /// `None` if any part of it is dynamic: the code then follows each draw's.
    pub depth_stencil: Option<DepthStencil>,
}

/// A vertex attribute, with the input rate of its binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attribute {
    pub location: u32,
    pub binding: u32,
    pub format: vk::Format,
    pub offset: u32,
    /// For an attribute of the instance: how many share an element, or 0 for all.
    pub divisor: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Multisample {
    /// 1, 2, 4 or 8.
    pub samples: u32,
    /// Unless they are the standard ones.
    pub custom_locations: Option<SampleLocations>,
    pub mask: u32,
    /// Whether sample shading is enabled and `minSampleShading × samples` is above 1.
    pub shades_samples: bool,
    pub alpha_to_coverage: bool,
    pub alpha_to_one: bool,
}

/// Within a pixel, in sixteenths of it.
pub type SampleLocations = [[u8; 2]; MAX_SAMPLES as usize];

impl Multisample {
    #[inline]
    pub(super) fn locations(&self) -> &[[u8; 2]] {
        match &self.custom_locations {
            Some(all) => &all[..self.samples as usize],
            None => standard_locations(self.samples as usize),
        }
    }
}

impl Default for Multisample {
    fn default() -> Self {
        Self {
            samples: 1,
            custom_locations: None,
            mask: u32::MAX,
            shades_samples: false,
            alpha_to_coverage: false,
            alpha_to_one: false,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ColorOutput {
    pub format: vk::Format,
    pub write_mask: vk::ColorComponentFlags,
    /// For colour, and for alpha.
    pub blend: Option<[Blend; 2]>,
    /// What it blends with instead.
    pub advanced: Option<AdvancedBlend>,
    /// That of the output which it takes, if that is not its own number.
    pub other_location: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blend {
    pub source: vk::BlendFactor,
    pub destination: vk::BlendFactor,
    pub op: vk::BlendOp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AdvancedBlend {
    pub op: vk::BlendOp,
    /// For the source, and for the destination.
    pub is_premultiplied: [bool; 2],
    pub overlap: vk::BlendOverlapEXT,
}

impl FixedState {
    /// Without what the depth and stencil tests do not depend on.
    pub(super) fn for_tests(&self) -> Self {
        Self {
            attributes: Vec::new(),
            colors: [None; _],
            logic_op: None,
            read_formats: None,
            ..*self
        }
    }

    /// The same, for shaders that may make primitives of their own.
    pub(super) fn with_output(&self, topology: Option<vk::PrimitiveTopology>) -> Self {
        Self { topology: topology.unwrap_or(self.topology), ..self.clone() }
    }

    /// Whether what reaches the screen is filled triangles.
    pub fn draws_triangles(&self) -> bool {
        self.vertices_per_primitive() == 3 && self.polygon_mode == vk::PolygonMode::FILL
    }

    /// Whether what reaches the screen is points.
    pub(super) fn draws_points(&self) -> bool {
        let vertices = self.vertices_per_primitive();
        vertices == 1 || vertices == 3 && self.polygon_mode == vk::PolygonMode::POINT
    }

    /// The mode of the lines that reach the screen, if that is what does.
    pub(super) fn drawn_lines(&self) -> Option<vk::LineRasterizationModeKHR> {
        (!self.draws_triangles() && !self.draws_points()).then_some(self.line_mode)
    }

    /// Whether the centre of a pixel decides the coverage of all its samples.
    pub(super) fn covers_whole_pixels(&self) -> bool {
        use vk::LineRasterizationModeKHR as Mode;
        matches!(self.line_mode, Mode::BRESENHAM | Mode::RECTANGULAR_SMOOTH)
            && self.drawn_lines().is_some()
    }

    /// The points of a pixel that decide its coverage.
    #[inline]
    pub(super) fn coverage_points(&self) -> &[[u8; 2]] {
        if self.covers_whole_pixels() {
            standard_locations(1)
        } else {
            self.multisample.locations()
        }
    }

    pub(super) fn vertices_per_primitive(&self) -> u32 {
        Topology::new(self.topology).vertices
    }

    /// Whether any draw can have a depth, depth bounds or stencil test.
    pub(super) fn may_test(&self) -> bool {
        let known = self.depth_stencil;
        self.depth_plane().is_some() && known.is_none_or(|t| t.tests_depth || t.tests_bounds)
            || self.has_stencil && known.is_none_or(|tests| tests.tests_stencil)
    }

    /// The format in which depth is stored.
    pub(super) fn depth_plane(&self) -> Option<&'static Format> {
        let format = Format::of(self.depth_format)?.of_aspect(vk::ImageAspectFlags::DEPTH);
        (format.class == Class::Depth).then_some(format)
    }
}
