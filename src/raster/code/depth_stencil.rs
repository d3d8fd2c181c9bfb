//! The depth bounds, stencil and depth tests. Their state is IR values, so that the same code
//! serves a pipeline that fixes it, where it folds away, and one that leaves it dynamic.

use ash::vk::{CompareOp, StencilOp};

use super::history::Facts;
use super::planes::Planes;
use super::{constants, field, load_array};
use crate::image::format::{Format, Numeric};
use crate::image::texel;
use crate::ir::{Builder, Expr, Type};
use crate::raster::history::{Number, Topic};
use crate::raster::records::{Constants, Tests};
use crate::raster::{FixedState, Slot, StencilValues};

const STENCIL_MAX: u32 = 0xFF;

pub struct DepthStencilTests<'b> {
    depth_format: Option<&'static Format>,
    tests_depth: Expr<'b>,
    writes_depth: Expr<'b>,
    depth_compare: Expr<'b>,
    tests_bounds: Expr<'b>,
    tests_stencil: Expr<'b>,
    /// Those of the primitive's face, as in [`Tests`].
    stencil_ops: [Expr<'b>; 4],
    compare_mask: Expr<'b>,
    write_mask: Expr<'b>,
    reference: Expr<'b>,
}

impl<'b> DepthStencilTests<'b> {
    pub fn new(b: &'b Builder, fixed: &FixedState, is_back_facing: Expr<'b>) -> Self {
        let known = fixed.depth_stencil.map(Tests::from);
        let dynamic = field!(constants(b), Constants, tests);
        macro_rules! setting {
            ($name:ident) => {
                known.map_or(field!(dynamic, Tests, $name).load(Type::I32), |t| b.u32(t.$name))
            };
        }
        let dynamic_ops: [_; 8] = load_array(&field!(dynamic, Tests, stencil_ops), Type::I32);
        let op = |face: usize, at: usize| {
            known.map_or(dynamic_ops[4 * face + at], |tests| b.u32(tests.stencil_ops[face][at]))
        };
        let values = field!(constants(b), Constants, stencil_values)
            .index(is_back_facing.select(1, 0), size_of::<StencilValues>() as u32);
        let depth_format = fixed.depth_plane();
        let has_depth = b.bool(depth_format.is_some());
        Self {
            depth_format,
            tests_depth: setting!(tests_depth).ne(0) & has_depth,
            writes_depth: setting!(writes_depth).ne(0) & has_depth,
            depth_compare: setting!(depth_compare),
            tests_bounds: setting!(tests_bounds).ne(0) & has_depth,
            tests_stencil: setting!(tests_stencil).ne(0) & b.bool(fixed.has_stencil),
            stencil_ops: [0, 1, 2, 3].map(|at| is_back_facing.select(op(1, at), op(0, at))),
            compare_mask: field!(values, StencilValues, compare_mask).load(Type::I32) & STENCIL_MAX,
            write_mask: field!(values, StencilValues, write_mask).load(Type::I32),
            reference: field!(values, StencilValues, reference).load(Type::I32) & STENCIL_MAX,
        }
    }

    /// With the stencil reference that a shader gave, if it did.
    pub fn with_reference(self, given: Option<Expr<'b>>) -> Self {
        Self { reference: given.map_or(self.reference, |given| given & STENCIL_MAX), ..self }
    }

    /// Tests one sample, updates the attachments, and returns whether it is still covered.
    pub fn run(
        &self,
        planes: Planes<'b>,
        sample: Expr<'b>,
        covered: Expr<'b>,
        depth: Expr<'b>,
    ) -> Expr<'b> {
        let b = sample.builder();
        let stored = planes.word(Slot::Depth, 0, sample);
        let covered = covered & self.is_within_bounds(stored.load());
        let encoded = self.encode(depth);
        let passes_depth = self.passes_depth(stored.load(), encoded);
        let survives = b.variable(covered & passes_depth);
        b.when(self.tests_stencil, || {
            let stencil = planes.word(Slot::Stencil, 0, sample);
            let (old, [fail, pass, depth_fail, op]) = (stencil.load(), self.stencil_ops);
            let passes = compare(op, self.reference & self.compare_mask, old & self.compare_mask);
            let [fail, pass, depth_fail] = [fail, pass, depth_fail].map(|op| self.operate(op, old));
            let new = passes.select(passes_depth.select(pass, depth_fail), fail);
            stencil.store_where(covered, old ^ ((old ^ new) & self.write_mask));
            survives.set(survives.get() & passes);
        });
        b.when(self.writes_depth, || stored.store_where(survives.get(), encoded));
        survives.get()
    }

    /// How [`Self::run`] would judge a sample.
    pub fn facts(&self, planes: Planes<'b>, sample: Expr<'b>, depth: Expr<'b>) -> Facts<'b> {
        let (mut facts, stored) = (Facts::default(), planes.word(Slot::Depth, 0, sample).load());
        facts.add_flag(Topic::IsInDepthBounds, self.is_within_bounds(stored));
        facts.add_flag(Topic::PassesDepth, self.passes_depth(stored, self.encode(depth)));
        if let Some(format) = self.depth_format {
            facts.add(Topic::Depth, Number::Float, [0, 0], depth);
            facts.add(
                Topic::Depth,
                Number::Float,
                [0, 1],
                texel::unpack_component(format, &[stored], 0),
            );
        }
        if self.tests_stencil.constant() != Some(0) {
            let (old, mask) = (planes.word(Slot::Stencil, 0, sample).load(), self.compare_mask);
            let passes = compare(self.stencil_ops[3], self.reference & mask, old & mask);
            facts.add_flag(Topic::PassesStencil, passes | !self.tests_stencil);
            facts.add(Topic::Stencil, Number::Unsigned, [0, 0], self.reference);
            facts.add(Topic::Stencil, Number::Unsigned, [0, 1], old);
        }
        facts
    }

    /// False for a sample that is sure to fail and to change nothing, even after the draw has
    /// written more: writes only make each comparison but `NOT_EQUAL` harder to pass.
    pub fn may_matter(&self, planes: Planes<'b>, sample: Expr<'b>, depth: Expr<'b>) -> Expr<'b> {
        let is_open = self.tests_stencil | self.depth_compare.eq(CompareOp::NOT_EQUAL.as_raw());
        self.passes_depth(planes.word(Slot::Depth, 0, sample).load(), self.encode(depth)) | is_open
    }

    /// A depth as it would be stored.
    fn encode(&self, depth: Expr<'b>) -> Expr<'b> {
        self.depth_format.map_or(depth.bits(), |format| texel::pack(format, [depth; 4])[0])
    }

    fn is_within_bounds(&self, stored: Expr<'b>) -> Expr<'b> {
        let b = stored.builder();
        let Some(format) = self.depth_format else { return b.bool(true) };
        only_if(self.tests_bounds, || {
            // A bound is rounded as a depth is, so that a depth which equals it is inside.
            let bounds = load_array(&field!(constants(b), Constants, depth_bounds), Type::F32);
            let [low, high] = bounds.map(|bound| comparable(format, self.encode(bound)));
            let (at_most, stored) =
                (b.u32(CompareOp::LESS_OR_EQUAL.as_raw() as u32), comparable(format, stored));
            let is_reachable =
                b.bool(format.numeric != Numeric::Unorm) | bounds[0].le(1.0) & bounds[1].ge(0.0);
            compare(at_most, low, stored) & compare(at_most, stored, high) & is_reachable
        })
    }

    fn passes_depth(&self, stored: Expr<'b>, encoded: Expr<'b>) -> Expr<'b> {
        let Some(format) = self.depth_format else { return stored.builder().bool(true) };
        only_if(self.tests_depth, || {
            compare(self.depth_compare, comparable(format, encoded), comparable(format, stored))
        })
    }

    /// Every operation is a mask, a flip, a step and a clamp, each of which `op` decides.
    fn operate(&self, op: Expr<'b>, old: Expr<'b>) -> Expr<'b> {
        let is = |other: StencilOp| op.eq(other.as_raw());
        let kept = (is(StencilOp::ZERO) | is(StencilOp::REPLACE)).select(0, STENCIL_MAX);
        let flipped = is(StencilOp::REPLACE)
            .select(self.reference, is(StencilOp::INVERT).select(STENCIL_MAX, 0));
        let (clamps_up, clamps_down) =
            (is(StencilOp::INCREMENT_AND_CLAMP), is(StencilOp::DECREMENT_AND_CLAMP));
        let down = (clamps_down | is(StencilOp::DECREMENT_AND_WRAP)).select(-1, 0);
        let step = (clamps_up | is(StencilOp::INCREMENT_AND_WRAP)).select(1, down);
        let new = ((old & kept) ^ flipped) + step;
        (clamps_up | clamps_down).select(new.smax(0).smin(STENCIL_MAX), new & STENCIL_MAX)
    }
}

/// The number in a word of a depth plane.
fn comparable<'b>(format: &Format, word: Expr<'b>) -> Expr<'b> {
    match (format.numeric, format.channels[0]) {
        (Numeric::Unorm, Some(channel)) => texel::field(&[word], channel, false),
        _ => word.bitcast(Type::F32),
    }
}

/// The result of a test if it is enabled, and otherwise true.
fn only_if<'b>(is_enabled: Expr<'b>, test: impl FnOnce() -> Expr<'b>) -> Expr<'b> {
    let b = is_enabled.builder();
    let passes = b.variable(b.bool(true));
    b.when(is_enabled, || passes.set(test()));
    passes.get()
}

/// Of floats, or of integers that are not negative.
fn compare<'b>(op: Expr<'b>, new: Expr<'b>, old: Expr<'b>) -> Expr<'b> {
    let less = |a: Expr<'b>, b| if a.ty().is_float() { a.lt(b) } else { a.slt(b) };
    let at_most = |a: Expr<'b>, b| if a.ty().is_float() { a.le(b) } else { a.sle(b) };
    match op.constant().map(|raw| CompareOp::from_raw(raw as i32)) {
        Some(CompareOp::NEVER) => op.builder().bool(false),
        Some(CompareOp::LESS) => less(new, old),
        Some(CompareOp::EQUAL) => new.eq(old),
        Some(CompareOp::LESS_OR_EQUAL) => at_most(new, old),
        Some(CompareOp::GREATER) => less(old, new),
        Some(CompareOp::NOT_EQUAL) => !new.eq(old),
        Some(CompareOp::GREATER_OR_EQUAL) => at_most(old, new),
        Some(_) => op.builder().bool(true),
        // The bits of the operation's number stand for less, equal and greater. Both ways of
        // picking one end in a single comparison, since each costs a move out of the vector.
        None if new.ty().is_float() => {
            let [below, equal, above, unordered] =
                [CompareOp::LESS, CompareOp::EQUAL, CompareOp::GREATER, CompareOp::NOT_EQUAL]
                    .map(CompareOp::as_raw);
            let otherwise = less(old, new).select(above, unordered);
            let needed = less(new, old).select(below, new.eq(old).select(equal, otherwise));
            (needed & !op).eq(0)
        }
        None => (op << (30 - (new - old).smax(-1).smin(1))).slt(0),
    }
}
