//! The table of the pieces of graphics state: the part of a pipeline that each belongs to, and the
//! dynamic states that take it away from there.
//!
//! Linking a library and applying dynamic state are the same thing, a copy of some pieces.

use ash::vk::{DynamicState as Dynamic, GraphicsPipelineLibraryFlagsEXT as Parts};

use super::values::{CodeValues, Values};
use crate::raster::DrawState;

pub const VERTEX_INPUT: Parts = Parts::VERTEX_INPUT_INTERFACE;
pub const PRE_RASTERIZATION: Parts = Parts::PRE_RASTERIZATION_SHADERS;
pub const FRAGMENT_SHADER: Parts = Parts::FRAGMENT_SHADER;
pub const FRAGMENT_OUTPUT: Parts = Parts::FRAGMENT_OUTPUT_INTERFACE;

struct Piece<T> {
    part: Parts,
    dynamic: &'static [Dynamic],
    /// To the first from the second.
    copy: fn(&mut T, &T),
}

/// A row is `DYNAMIC_STATES => field`. With `(field)` after a list, only that part of each item is
/// copied, and the list keeps its length. With `with function`, that merges the two values.
macro_rules! pieces {
    ($($part:ident {$(
        $($dynamic:ident)|* => $($field:ident).+ $(($($inner:ident)?))? $(with $merge:path)?,
    )*})*) => {
        &[$($(Piece {
            part: $part,
            dynamic: &[$(Dynamic::$dynamic),*],
            copy: |to, from| {
                pieces!(@copy to.$($field).+, from.$($field).+, $(($($inner)?))? $($merge)?)
            },
        },)*)*]
    };
    (@copy $to:expr, $from:expr,) => { $to.clone_from(&$from) };
    (@copy $to:expr, $from:expr, ($($inner:ident)?)) => {
        for (to, from) in $to.iter_mut().zip(&$from) {
            (*to)$(.$inner)? = (*from)$(.$inner)?;
        }
    };
    (@copy $to:expr, $from:expr, $merge:path) => { $to = $merge($to, $from) };
}

const DRAW: &[Piece<DrawState>] = pieces! {
    VERTEX_INPUT {
        VERTEX_INPUT_BINDING_STRIDE | VERTEX_INPUT_EXT => vertex_buffers,
        PRIMITIVE_TOPOLOGY => topology,
        PRIMITIVE_RESTART_ENABLE => restarts_primitives,
    }
    PRE_RASTERIZATION {
        PATCH_CONTROL_POINTS_EXT => patch_points,
        TESSELLATION_DOMAIN_ORIGIN_EXT => domain_origin,
        RASTERIZATION_STREAM_EXT => rasterization_stream,
        DEPTH_CLIP_NEGATIVE_ONE_TO_ONE_EXT => has_signed_depth,
        VIEWPORT_WITH_COUNT => viewports,
        SCISSOR_WITH_COUNT => scissors,
        VIEWPORT => viewports(),
        SCISSOR => scissors(),
        RASTERIZER_DISCARD_ENABLE => discards_primitives,
        CULL_MODE => cull_mode,
        FRONT_FACE => front_face,
        LINE_WIDTH => line_width,
        LINE_STIPPLE_ENABLE_EXT => stipples_lines,
        LINE_STIPPLE_KHR => line_stipple,
        DEPTH_BIAS_ENABLE => biases_depth,
        DEPTH_BIAS => depth_bias,
    }
    FRAGMENT_SHADER {
        DEPTH_TEST_ENABLE => depth_stencil.tests_depth,
        DEPTH_WRITE_ENABLE => depth_stencil.writes_depth,
        DEPTH_COMPARE_OP => depth_stencil.depth_compare,
        DEPTH_BOUNDS_TEST_ENABLE => depth_stencil.tests_bounds,
        STENCIL_TEST_ENABLE => depth_stencil.tests_stencil,
        STENCIL_OP => depth_stencil.stencil_ops,
        DEPTH_BOUNDS => depth_bounds,
        STENCIL_COMPARE_MASK => stencil_values(compare_mask),
        STENCIL_WRITE_MASK => stencil_values(write_mask),
        STENCIL_REFERENCE => stencil_values(reference),
    }
    FRAGMENT_OUTPUT {
        BLEND_CONSTANTS => blend_constants,
    }
};

const CODE: &[Piece<CodeValues>] = pieces! {
    VERTEX_INPUT {
        VERTEX_INPUT_EXT => attributes,
        => topology,
    }
    PRE_RASTERIZATION {
        POLYGON_MODE_EXT => polygon_mode,
        PROVOKING_VERTEX_MODE_EXT => provoking_vertex,
        LINE_RASTERIZATION_MODE_EXT => line_mode,
        DEPTH_CLAMP_ENABLE_EXT => clamps_depth,
        DEPTH_CLIP_ENABLE_EXT => clips_depth,
        => never_rasterizes,
    }
    // Either of these two parts may be the only one that has a multisample state.
    FRAGMENT_SHADER {
        => min_sample_shading with f32::max,
        => depth_stencil,
        => reads_in_order with bool::max,
    }
    FRAGMENT_OUTPUT {
        => min_sample_shading with f32::max,
        RASTERIZATION_SAMPLES_EXT => samples,
        SAMPLE_LOCATIONS_ENABLE_EXT => has_custom_locations,
        SAMPLE_LOCATIONS_EXT => sample_locations,
        SAMPLE_MASK_EXT => masked_samples,
        ALPHA_TO_COVERAGE_ENABLE_EXT => alpha_to_coverage,
        ALPHA_TO_ONE_ENABLE_EXT => alpha_to_one,
        LOGIC_OP_ENABLE_EXT => applies_logic_op,
        LOGIC_OP_EXT => logic_op,
        COLOR_BLEND_ENABLE_EXT => blends,
        COLOR_BLEND_EQUATION_EXT => equations,
        COLOR_BLEND_EQUATION_EXT | COLOR_BLEND_ADVANCED_EXT => advanced_blends,
        COLOR_WRITE_MASK_EXT => write_masks,
        COLOR_WRITE_ENABLE_EXT => skips_writes,
        => reads_in_order with bool::max,
        => formats,
        => locations,
    }
};

/// A set of pieces: a bit for each row of each table.
#[derive(Clone, Copy, Default)]
pub struct Pieces {
    draw: u64,
    code: u64,
}

impl Pieces {
    /// All that these parts of a pipeline have.
    pub fn of(parts: Parts) -> Self {
        Self { draw: rows(DRAW, parts, |_| true), code: rows(CODE, parts, |_| true) }
    }

    /// The pieces of these parts that `states` make dynamic.
    pub fn dynamic(parts: Parts, states: &[Dynamic]) -> Self {
        let is_named = |own: &[Dynamic]| own.iter().any(|state| states.contains(state));
        Self { draw: rows(DRAW, parts, is_named), code: rows(CODE, parts, is_named) }
    }

    pub fn union(self, other: Self) -> Self {
        Self { draw: self.draw | other.draw, code: self.code | other.code }
    }

    pub fn has_topology(self) -> bool {
        let row = DRAW.iter().position(|piece| piece.dynamic == [Dynamic::PRIMITIVE_TOPOLOGY]);
        row.is_some_and(|row| self.draw >> row & 1 != 0)
    }

    /// Whether any of them is compiled in.
    pub fn affects_code(self) -> bool {
        self.code != 0
    }

    pub fn copy(self, to: &mut Values, from: &Values) {
        self.copy_draw(&mut to.draw, &from.draw);
        self.copy_code(&mut to.code, &from.code);
    }

    pub fn copy_draw(self, to: &mut DrawState, from: &DrawState) {
        copy_rows(DRAW, self.draw, to, from);
    }

    pub fn copy_code(self, to: &mut CodeValues, from: &CodeValues) {
        copy_rows(CODE, self.code, to, from);
    }
}

fn rows<T>(table: &[Piece<T>], parts: Parts, is_wanted: impl Fn(&[Dynamic]) -> bool) -> u64 {
    let is_chosen = |piece: &Piece<T>| parts.contains(piece.part) && is_wanted(piece.dynamic);
    table.iter().enumerate().map(|(row, piece)| u64::from(is_chosen(piece)) << row).sum()
}

fn copy_rows<T>(table: &[Piece<T>], mut rows: u64, to: &mut T, from: &T) {
    while rows != 0 {
        (table[rows.trailing_zeros() as usize].copy)(to, from);
        rows &= rows - 1;
    }
}
