//! Draws as they wait for a flush, and as they run: with all that follows from their state worked out.

use std::array;
use std::sync::Arc;

use ash::vk;
use smallvec::SmallVec;
use wide::f32x4;

use super::behavior::EarlyTests;
use super::history::PixelDraw;
use super::records::{Constants, DrawContext, FragmentCounts, PIXEL, TILE_SIDE, address_of};
use super::statistics::Tally;
use super::topology::Topology;
use super::{Draw, DrawState, Pipeline, ShaderStage, Slot, Statistics, Viewport};
use crate::abi::{Bindings, Resources, Span};
use crate::exec::{AnyKernel, Choice};
use crate::profile;

/// A draw as a command buffer has it.
#[derive(Clone, Copy)]
pub struct GivenDraw<'a> {
    pub pipeline: &'a Pipeline,
    pub state: &'a DrawState,
    pub bindings: Bindings<'a>,
    pub parameters: Draw,
    /// As in `Resources`.
    pub monitor: u64,
    /// It must be there if the pipeline logs a pixel.
    pub pixel: Option<&'a PixelDraw<'a>>,
    pub profile_id: profile::Id,
}

/// What the queries that are active want to know.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counting {
    Nothing,
    Fragments,
    All,
}

/// Its references are good until its flush has ended, as are those of a [`PreparedDraw`].
pub struct ListedDraw {
    pub given: GivenDraw<'static>,
    pub first_job: u64,
    /// Whether transform feedback takes its primitives.
    pub is_captured: bool,
    pub counting: Counting,
    /// Which of its flush's it counts in.
    pub tally: u32,
}

pub struct PreparedDraw {
    /// That of the listed draw in its flush.
    pub number: usize,
    /// With the fragment kernel's callee.
    pub context: DrawContext,
    pub pipeline: &'static Pipeline,
    /// By `ShaderStage`.
    choices: [Choice; ShaderStage::ALL.len()],
    pub state: Arc<PreparedState>,
    pub parameters: Draw,
    /// A bit for each attachment, by `Slot::index`, that it reads or writes, and that it writes.
    pub used_slots: u32,
    pub written_slots: u32,
    pub is_captured: bool,
    pub counting: Counting,
    pub tally: &'static Tally,
    pub pixel: Option<&'static PixelDraw<'static>>,
    pub profile_id: profile::Id,
}

impl PreparedDraw {
    /// `last` is an earlier draw of the same flush, with which it may have much in common.
    ///
    /// # Safety
    /// The draw's descriptor sets must be alive during the call.
    pub unsafe fn new(
        (number, listed): (usize, &ListedDraw),
        last: Option<&Self>,
        (area, allocations): (Rectangle, Span),
        tally: &'static Tally,
    ) -> Self {
        let &ListedDraw { ref given, is_captured, counting, .. } = listed;
        let GivenDraw { pipeline, state, bindings, parameters, monitor, pixel, profile_id } =
            *given;
        let is_same =
            |last: &&Self| std::ptr::eq(last.state.given, state) || last.state.given == state;
        let new = || Arc::new(PreparedState::new(state, area));
        let prepared = last.filter(is_same).map_or_else(new, |last| last.state.clone());
        let mut resources = bindings.resources(allocations);
        resources.monitor = monitor;
        resources.callee =
            pipeline.kernels.fragment.as_deref().map(AnyKernel::callee).unwrap_or_default();
        let choose = |stage| {
            let kernel = pipeline.kernels.of(stage).filter(|kernel| kernel.has_images());
            // SAFETY: the sets are alive.
            kernel.map_or(Choice::General, |kernel| unsafe { kernel.choose(&resources) })
        };
        let alike = last.filter(|last| last.has_images_of(pipeline, &resources));
        let (used_slots, written_slots) = pipeline.slots(state);
        Self {
            number,
            choices: alike.map_or_else(|| ShaderStage::ALL.map(choose), |last| last.choices),
            context: DrawContext {
                resources,
                constants: address_of(std::slice::from_ref(&prepared.constants)),
                pixel_draw: pixel.map_or(0, |it| address_of(std::slice::from_ref(it))),
                base_vertex: parameters
                    .indices
                    .map_or(parameters.first, |it| it.vertex_offset as u32),
                base_instance: parameters.first_instance,
                draw_index: parameters.draw_index,
                counts_fragments: (counting != Counting::Nothing).into(),
            },
            pipeline,
            state: prepared,
            parameters,
            used_slots,
            written_slots,
            is_captured,
            counting,
            tally,
            pixel,
            profile_id,
        }
    }

    /// Whether it uses the same images as a draw with these.
    pub fn has_images_of(&self, pipeline: &Pipeline, resources: &Resources) -> bool {
        std::ptr::eq(self.pipeline, pipeline) && self.context.resources.sets == resources.sets
    }

    /// The variant of a stage's kernel that suits its descriptors.
    pub fn choice(&self, stage: ShaderStage) -> &Choice {
        &self.choices[stage as usize]
    }

    /// That of its vertices.
    pub fn topology(&self) -> Topology {
        self.pipeline.topology(self.state.given)
    }

    /// Takes the counts, if a query wants them.
    #[inline]
    pub fn count_geometry(&self, statistics: &mut Statistics) {
        if self.counting == Counting::All {
            self.tally.add(std::mem::take(statistics));
        }
    }

    /// Takes the counts, if a query wants them.
    #[inline]
    pub fn count_fragments(&self, counts: &mut FragmentCounts) {
        if self.counting != Counting::Nothing {
            self.tally.add_fragments(std::mem::take(counts));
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
    pub given: &'static DrawState,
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
    pub fn new(state: &'static DrawState, area: Rectangle) -> Self {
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
        Self { given: state, constants, windows }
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
