//! What a fragment shader is given: interpolated varyings and built-ins.

use std::array;
use std::cell::{Cell, OnceCell, RefCell};

use ash::vk;
use rspirv::spirv::BuiltIn;

use super::history::{Facts, Logged};
use super::primitive::{DEPTH, INVERSE_W, WEIGHTS};
use super::quads::QuadVector;
use super::sample::Sample;
use super::{element_by_lane, field, load_array, record_at};
use crate::image::format::Format;
use crate::image::texel;
use crate::ir::{Expr, Pointer, Type, Variable};
use crate::raster::history::{Number, Topic};
use crate::raster::records::{MAX_TEXEL_WORDS, Primitive, SLOTS, TileArguments};
use crate::raster::{FixedState, Slot};
use crate::translate::spirv::{Interpolation, Position, Stage, Word};

/// The index of the provoking vertex in `Primitive::vertices`.
const PROVOKING: usize = 3;

/// A place within a pixel, in pixels.
type Offset<'b> = [Expr<'b>; 2];

/// What the shader turns out to ask for.
#[derive(Default)]
pub struct Requests {
    /// The outputs of the vertex shader, in the order in which they are stored.
    pub varyings: RefCell<Vec<Word>>,
    /// Those of them that are its own inputs, with whether each is flat and whether it is linear.
    pub inputs: RefCell<Vec<(Word, [bool; 2])>>,
    /// Whether an input makes it run once for each sample.
    pub sample_shading: Cell<bool>,
    /// Whether it reads which samples are covered, whether it is a helper, and anything that is
    /// the same in all of a primitive.
    pub coverage: Cell<bool>,
    pub helper: Cell<bool>,
    pub flat: Cell<bool>,
    /// Whether it may read the planes of the tile.
    pub attachments: Cell<bool>,
}

/// The fragments of one vector.
pub struct Fragments<'b> {
    pub fixed: &'b FixedState,
    pub arguments: Pointer<'b>,
    pub quads: QuadVector<'b>,
    /// Those that this run of the shader stands for: one, or all of the pixel's.
    pub samples: Vec<Sample<'b>>,
    /// `PostDepthCoverage`: the sample mask lacks what failed the early tests.
    pub masks_after_tests: bool,
    pub is_helper: Variable<'b>,
    /// See [`Self::find_weights`].
    pub pixel_weights: OnceCell<[Expr<'b>; 2]>,
    pub requests: &'b Requests,
}

impl<'b> Stage<'b> for Fragments<'b> {
    fn input(&self, word: Word, interpolation: Interpolation<'b>) -> Option<Expr<'b>> {
        let Word::BuiltIn(built_in, index) = word else {
            let mut inputs = self.requests.inputs.borrow_mut();
            if self.fixed.logs_pixel && inputs.iter().all(|&(known, _)| known != word) {
                inputs.push((word, [interpolation.is_flat, interpolation.is_linear]));
            }
            return Some(self.varying(word, interpolation));
        };
        let (index, own) = (index as usize, self.offset(Position::Pixel));
        let (primitives, requests) = (&self.quads.primitives, self.requests);
        match built_in {
            BuiltIn::SampleId | BuiltIn::SamplePosition => requests.sample_shading.set(true),
            BuiltIn::HelperInvocation => requests.helper.set(true),
            BuiltIn::PrimitiveId | BuiltIn::ViewportIndex => requests.flat.set(true),
            _ => {}
        }
        let value = match (built_in, index) {
            (BuiltIn::ClipDistance | BuiltIn::CullDistance, _) => self.varying(word, interpolation),
            (BuiltIn::FragCoord, 0 | 1) => {
                let tile: [_; 2] =
                    load_array(&field!(self.arguments, TileArguments, origin), Type::I32);
                self.pixel(index, own[index], tile[index].signed_to_float(Type::F32))
            }
            (BuiltIn::FragCoord, 2) => self.interpolant(DEPTH, own),
            (BuiltIn::FragCoord, 3) => self.interpolant(INVERSE_W, own),
            (BuiltIn::PointCoord, 0 | 1) => self.interpolant(WEIGHTS[index], own),
            (BuiltIn::SamplePosition, 0 | 1) => self.offset(Position::OwnSample)[index],
            (BuiltIn::BaryCoordKHR | BuiltIn::BaryCoordNoPerspKHR, ..3) => self.barycentric(
                index,
                Interpolation { is_linear: built_in != BuiltIn::BaryCoordKHR, ..interpolation },
            ),
            (BuiltIn::SampleId, 0) => self.samples[0].number,
            (BuiltIn::SampleMask, 0) => self.sample_mask(),
            (BuiltIn::SampleMask, _) => self.samples[0].number.like(0),
            (BuiltIn::FrontFacing, 0) => primitives.is_back_facing().select(0, 1),
            (BuiltIn::HelperInvocation, 0) => self.is_helper.get().select(1, 0),
            (BuiltIn::PrimitiveId, 0) => field!(primitives.record, Primitive, id).load(Type::I32),
            (BuiltIn::ViewportIndex, 0) => {
                let viewport = field!(primitives.record, Primitive, viewport);
                viewport.load(Type::I16).resize_unsigned(Type::I32)
            }
            // It is what the shader before wrote, even if the framebuffer lacks that layer, as in
            // OpenGL and Direct3D. With multiview none is written, and otherwise the view is 0.
            (BuiltIn::Layer, 0) => {
                self.varying(word, Interpolation { is_flat: true, ..interpolation }) + self.view()
            }
            (BuiltIn::ViewIndex, 0) => self.view(),
            _ => return None,
        };
        Some(value.bits())
    }

    fn helper(&self) -> Option<Variable<'b>> {
        Some(self.is_helper)
    }

    fn attachment_layer(&self) -> Option<Expr<'b>> {
        Some(field!(self.arguments, TileArguments, layer).load(Type::I32))
    }

    fn attachment_texel(&self, address: Expr<'b>, sample: Expr<'b>) -> Option<[Expr<'b>; 5]> {
        let (b, fixed) = (address.builder(), self.fixed);
        let Some(colors) = fixed.read_formats else { return Some([b.u32(0); 5]) };
        self.requests.attachments.set(true);
        let stencil = Format::of(vk::Format::S8_UINT).filter(|_| fixed.has_stencil);
        let slots = (0..).map(Slot::Color).zip(colors.map(Format::of));
        let addresses = record_at::<[u64; SLOTS]>(
            field!(self.arguments, TileArguments, attachments).load(Type::I64),
        );
        let (found, sample) =
            ([0; 5].map(|_| b.variable(b.u32(0))), sample.umin(fixed.multisample.samples - 1));
        for (slot, format) in
            slots.chain([(Slot::Depth, fixed.depth_plane()), (Slot::Stencil, stencil)])
        {
            let Some(format) = format
                .filter(|it| it.codec().is_none() && it.bytes as usize <= 4 * MAX_TEXEL_WORDS)
            else {
                continue;
            };
            b.when(addresses.offset(8 * slot.index() as u32).load(Type::I64).eq(address), || {
                let word = |at| self.quads.planes.word(slot, at, sample).load();
                let words: Vec<_> = (0..format.bytes.div_ceil(4) as usize).map(word).collect();
                let values = [b.u32(1)].into_iter().chain(texel::unpack(format, &words));
                found.iter().zip(values).for_each(|(variable, value)| variable.set(value.bits()));
            });
        }
        Some(found.map(Variable::get))
    }
}

impl<'b> Fragments<'b> {
    /// The primitive's depth at a sample, before any clamp.
    pub fn depth(&self, sample: &Sample<'b>) -> Expr<'b> {
        self.interpolant(DEPTH, sample.position)
    }

    /// The share of each pixel that a smooth line covers.
    pub fn line_coverage(&self) -> Expr<'b> {
        let centre = self.arguments.base().builder().float(Type::F32, 0.5);
        self.quads.primitives.line_coverage(self.in_primitive([centre; 2]))
    }

    /// Logs a record for one of its samples.
    pub fn log(&self, sample: &Sample<'b>, covered: Expr<'b>, facts: impl FnOnce() -> Facts<'b>) {
        if self.fixed.logs_pixel {
            let QuadVector { corner, primitives, .. } = &self.quads;
            let lane = covered.builder().lane();
            let pixel = [0, 1]
                .map(|axis| corner[axis].float_to_signed(Type::I32) + (lane >> axis as u32 & 1));
            Logged { arguments: &self.arguments, primitives, pixel, sample: sample.number }
                .log(covered, facts);
        }
    }

    /// The inputs that the shader has read, as they are where it is shaded.
    pub fn input_facts(&self) -> Facts<'b> {
        let mut facts = Facts::default();
        for &(word, [is_flat, is_linear]) in self.requests.inputs.borrow().iter() {
            let Word::Location { location, component, .. } = word else { continue };
            let value =
                self.varying(word, Interpolation { is_flat, is_linear, position: Position::Pixel });
            facts.add(
                Topic::Input,
                if is_flat { Number::Unknown } else { Number::Float },
                [location, component],
                value,
            );
        }
        facts
    }

    fn view(&self) -> Expr<'b> {
        field!(self.arguments, TileArguments, view).load(Type::I32)
    }

    /// By sample.
    fn covered(&self) -> Vec<Expr<'b>> {
        self.requests.coverage.set(true);
        self.samples.iter().map(|sample| self.quads.is_covered(sample)).collect()
    }

    fn sample_mask(&self) -> Expr<'b> {
        let covered = match self.masks_after_tests {
            true => self.samples.iter().map(|sample| self.quads.is_live(sample)).collect(),
            false => self.covered(),
        };
        let samples = self.samples.iter().zip(covered);
        let bits = samples.map(|(sample, covered)| covered.select(1, 0) << sample.number);
        bits.reduce(|mask, bit| mask | bit).expect("a sample")
    }

    fn varying(&self, word: Word, interpolation: Interpolation<'b>) -> Expr<'b> {
        let index = word.number_in(&mut self.requests.varyings.borrow_mut());
        let rows: [_; 4] =
            load_array(&field!(self.quads.primitives.record, Primitive, vertices), Type::I32);
        let all = field!(self.arguments, TileArguments, varyings).load(Type::I64);
        let word_of = |vertex: usize| element_by_lane(all, rows[vertex], 16).offset(4 * index);
        let of = |vertex: usize| word_of(vertex).load(Type::F32);
        if matches!(interpolation.position, Position::OwnSample) {
            self.requests.sample_shading.set(true);
        }
        if let Position::Vertex(number) = interpolation.position {
            return word_of(number.into()).load(Type::I32);
        }
        if interpolation.is_flat {
            self.requests.flat.set(true);
            return word_of(PROVOKING).load(Type::I32);
        }
        if self.fixed.draws_points() {
            return of(0).bits();
        }
        let [first, second] = self.weights(interpolation);
        second.mul_add(of(2) - of(0), first.mul_add(of(1) - of(0), of(0))).bits()
    }

    fn barycentric(&self, vertex: usize, interpolation: Interpolation<'b>) -> Expr<'b> {
        if matches!(interpolation.position, Position::OwnSample) {
            self.requests.sample_shading.set(true);
        }
        let zero = self.arguments.base().builder().float(Type::F32, 0.0);
        let [first, second] =
            if self.fixed.draws_points() { [zero; 2] } else { self.weights(interpolation) };
        [1.0 - first - second, first, second][vertex]
    }

    /// The barycentric coordinates of vertices 1 and 2.
    fn weights(&self, interpolation: Interpolation<'b>) -> [Expr<'b>; 2] {
        let is_usual =
            matches!(interpolation.position, Position::Pixel) && !interpolation.is_linear;
        if let Some(&known) = self.pixel_weights.get().filter(|_| is_usual) {
            return known;
        }
        let offset = self.offset(interpolation.position);
        let factors = match interpolation.is_linear {
            true => load_array(&field!(self.quads.primitives.record, Primitive, w), Type::F32),
            false => [1.0 / self.interpolant(INVERSE_W, offset); 2],
        };
        array::from_fn(|at| self.interpolant(WEIGHTS[at], offset) * factors[at])
    }

    /// Finds the weights where the fragments are shaded. Flat graphics have a w of 1, and are spared
    /// a division for each pixel, with the same result.
    pub fn find_weights(&self) {
        let (b, offset) = (self.arguments.base().builder(), self.offset(Position::Pixel));
        let over_w = WEIGHTS.map(|index| self.interpolant(index, offset));
        let weights = over_w.map(|weight| b.variable(weight));
        b.when(b.ballot(!self.quads.primitives.is_one(INVERSE_W)).ne(0), || {
            let found = self.weights(Interpolation::default());
            (0..2).for_each(|at| weights[at].set(found[at]));
        });
        _ = self.pixel_weights.set(weights.map(Variable::get));
    }

    fn offset(&self, position: Position<'b>) -> Offset<'b> {
        let b = self.arguments.base().builder();
        let centre = [b.float(Type::F32, 0.5); 2];
        match (position, &self.samples[..]) {
            (Position::Offset(offset), _) => offset.map(|along| along + 0.5),
            (Position::Sample(number), _) => Sample::new(number, &self.fixed.multisample).position,
            (Position::Pixel, _) if self.fixed.multisample.samples == 1 => centre,
            (_, [only]) => only.position,
            (Position::Centroid, samples) => {
                // The centre if the whole pixel is covered, and otherwise its first covered sample.
                let covered = &self.covered();
                let is_whole = covered.iter().fold(b.bool(true), |all, &one| all & one);
                array::from_fn(|axis| {
                    let choices = samples.iter().zip(covered).rev();
                    let first = choices.fold(centre[axis], |later, (sample, covered)| {
                        covered.select(sample.position[axis], later)
                    });
                    is_whole.select(centre[axis], first)
                })
            }
            _ => centre,
        }
    }

    fn interpolant(&self, index: usize, offset: Offset<'b>) -> Expr<'b> {
        self.quads.primitives.interpolate(index, self.in_primitive(offset))
    }

    /// In pixels from the first corner.
    fn in_primitive(&self, offset: Offset<'b>) -> [Expr<'b>; 2] {
        array::from_fn(|axis| self.pixel(axis, offset[axis], self.quads.primitives.to_tile[axis]))
    }

    /// A coordinate of each lane, if the tile starts at `tile`.
    fn pixel(&self, axis: usize, offset: Expr<'b>, tile: Expr<'b>) -> Expr<'b> {
        let in_quad = ((tile.builder().lane() >> axis as u32) & 1).signed_to_float(Type::F32);
        self.quads.corner[axis] + (tile + (in_quad + offset))
    }
}
