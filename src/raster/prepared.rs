//! Draws as they wait for a flush, with all that follows from their state worked out once.

use std::array;
use std::sync::Arc;

use ash::vk;
use smallvec::SmallVec;
use wide::f32x4;

use super::behavior::EarlyTests;
use super::records::{Constants, DrawContext, PIXEL, TILE_SIDE};
use super::topology::Topology;
use super::{Draw, DrawState, Pipeline, ShaderStage, Slot, Viewport};
use crate::exec::Choice;
use crate::profile;
use crate::translate::spirv::PATCH_POINTS;

pub struct PreparedDraw {
    /// With the fragment kernel's callee.
    pub context: DrawContext,
    pub pipeline: Arc<Pipeline>,
    /// By `ShaderStage`.
    pub choices: [Choice; ShaderStage::ALL.len()],
    pub state: Arc<PreparedState>,
    pub parameters: Draw,
    /// A bit for each attachment, by `Slot::index`, that it reads or writes, and that it writes.
    pub used_slots: u32,
    pub written_slots: u32,
    /// Whether transform feedback takes its primitives.
    pub is_captured: bool,
    pub profile_id: profile::Id,
}

impl PreparedDraw {
    /// The variant of a stage's kernel that suits its descriptors.
    pub fn choice(&self, stage: ShaderStage) -> &Choice {
        &self.choices[stage as usize]
    }

    /// That of its vertices.
    pub fn topology(&self) -> Topology {
        let state = &self.state.given;
        match self.pipeline.plan.tessellation {
            Some(_) => Topology::of_patches(state.patch_points.clamp(1, PATCH_POINTS.most as u32)),
            None => Topology::new(state.topology),
        }
    }

    /// Whether it has a depth, depth bounds or stencil test.
    pub fn has_tests(&self) -> bool {
        self.used_slots >> Slot::Depth.index() != 0
    }

    /// Whether its fragment kernel uses depth or stencil.
    pub fn tests_late(&self) -> bool {
        self.pipeline.behavior.early_tests != EarlyTests::Whole && self.has_tests()
    }

    /// Whether nothing but its colours would show that a fragment was shaded.
    pub fn may_be_hidden(&self) -> bool {
        let behavior = &self.pipeline.behavior;
        let counts =
            behavior.early_tests != EarlyTests::Whole && self.context.counts_fragments != 0;
        !(behavior.has_effects || behavior.sees_helpers || counts || self.tests_late())
    }
}

pub struct PreparedState {
    pub given: DrawState,
    pub constants: Constants,
    /// Never empty.
    pub windows: SmallVec<[Window; 1]>,
}

/// A viewport and its scissor.
#[derive(Clone, Copy)]
pub struct Window {
    /// From normalised device coordinates to subpixels, and to depth.
    pub scale: f32x4,
    pub offset: f32x4,
    /// Times w, where the view volume starts along x, y and z. The last is 1.
    pub lowest: f32x4,
    /// In ascending order.
    pub depth_range: [f32; 2],
    pub scissor: Rectangle,
    /// The part of the scissor inside the viewport. Triangles are cut to it instead of being clipped.
    pub visible: Rectangle,
}

/// Pixels from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rectangle {
    pub start: [i32; 2],
    pub end: [i32; 2],
}

impl PreparedState {
    pub fn new(state: &DrawState, area: Rectangle) -> Self {
        let window = |index: usize| {
            let scissor = state.scissors.get(index).copied().unwrap_or_default();
            let viewport = state.viewports.get(index).copied().unwrap_or_default();
            Window::new(viewport, area.intersect(scissor.into()), state.has_signed_depth)
        };
        let constants = Constants {
            vertex_buffers: array::from_fn(|at| {
                state.vertex_buffers.get(at).copied().unwrap_or_default()
            }),
            tests: state.depth_stencil.into(),
            depth_bounds: state.depth_bounds,
            stencil_values: state.stencil_values,
            blend_constants: state.blend_constants,
        };
        let windows = (0..state.viewports.len().max(1)).map(window).collect();
        Self { given: state.clone(), constants, windows }
    }
}

impl Window {
    fn new(viewport: Viewport, scissor: Rectangle, has_signed_depth: bool) -> Self {
        let Viewport { origin, size, depths: [near, far] } = viewport;
        let (lowest_z, depth_scale, depth_offset) = match has_signed_depth {
            true => (-1.0, (far - near) / 2.0, (near + far) / 2.0),
            false => (0.0, far - near, near),
        };
        let half = size.map(|side| side / 2.0);
        // The first pixel whose centre is at or past a coordinate.
        let pixel = |coordinate: f32| (coordinate - 0.5).ceil() as i32;
        let sides = |pick: fn(f32, f32) -> f32| {
            array::from_fn(|axis| pixel(pick(origin[axis], origin[axis] + size[axis])))
        };
        let pixel = PIXEL as f32;
        Self {
            scale: f32x4::from_array([half[0] * pixel, half[1] * pixel, depth_scale, 0.0]),
            offset: f32x4::from_array([
                (origin[0] + half[0]) * pixel,
                (origin[1] + half[1]) * pixel,
                depth_offset,
                0.0,
            ]),
            lowest: f32x4::from_array([-1.0, -1.0, lowest_z, 1.0]),
            depth_range: [near.min(far), near.max(far)],
            scissor,
            visible: scissor.intersect(Rectangle { start: sides(f32::min), end: sides(f32::max) }),
        }
    }
}

impl Rectangle {
    /// The tile at these coordinates.
    pub fn of_tile(tile: [u32; 2]) -> Self {
        let start = tile.map(|at| (at * TILE_SIDE) as i32);
        Self { start, end: start.map(|at| at + TILE_SIDE as i32) }
    }

    #[inline]
    pub fn intersect(self, other: Self) -> Self {
        Self {
            start: [self.start[0].max(other.start[0]), self.start[1].max(other.start[1])],
            end: [self.end[0].min(other.end[0]), self.end[1].min(other.end[1])],
        }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        (self.start[0] >= self.end[0]) | (self.start[1] >= self.end[1])
    }

    /// The tiles that it touches, row by row. It must have no negative coordinate.
    pub fn tiles(self) -> impl Iterator<Item = [u32; 2]> {
        let along = move |axis: usize| match self.is_empty() {
            true => 0..0,
            false => {
                self.start[axis] as u32 / TILE_SIDE..(self.end[axis] as u32).div_ceil(TILE_SIDE)
            }
        };
        along(1).flat_map(move |y| along(0).map(move |x| [x, y]))
    }
}

impl From<vk::Rect2D> for Rectangle {
    fn from(vk::Rect2D { offset, extent }: vk::Rect2D) -> Self {
        let end = [
            offset.x.saturating_add_unsigned(extent.width),
            offset.y.saturating_add_unsigned(extent.height),
        ];
        Self { start: [offset.x, offset.y], end }
    }
}
