//! The fragment kernel: all that happens to one primitive in one tile.
//!
//! Its own control flow is the same in all lanes. Coverage is a value, and lanes without any are
//! helpers, so the code around the shader needs no masks.

use std::array;
use std::ops::Range;
use std::rc::Rc;

use rspirv::spirv::{BuiltIn, ExecutionMode};

use super::coverage::{Outline, Sample, Stamp};
use super::depth_stencil::DepthStencilTests;
use super::inputs::{Fragments, Requests};
use super::planes::Planes;
use super::{LANES, Source, blend, call, context, element, field, load_array, record_at};
use crate::image::format::Format;
use crate::image::texel::{self, ALPHA, Color};
use crate::ir::marks::Mark;
use crate::ir::{Builder, Expr, Function, Label, Op, Pointer, Space, Type, maths};
use crate::raster::records::{DrawContext, FragmentCounts, Primitive, TileCall};
use crate::raster::{FixedState, Slot};
use crate::spirv_parse::Error;
use crate::translate::spirv::{self, Outputs, Word};

pub struct FragmentCode {
    pub function: Function,
    /// The outputs of the vertex shader that it reads, in order.
    pub varyings: Vec<Word>,
    /// A bit for each colour attachment that it writes.
    pub written_colors: u32,
}

/// What a shader does that the code around it must allow for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Traits {
    shades_samples: bool,
    /// It discards, or writes the sample mask.
    changes_coverage: bool,
    replaces_depth: bool,
    has_effects: bool,
    has_loops: bool,
}

/// Only translating a shader shows its traits. Most have none, and the others are written again.
pub fn build(source: Option<Source>, fixed: &FixedState) -> Result<FragmentCode, Error> {
    let (code, traits) = build_for(source, fixed, Traits::default())?;
    if traits == Traits::default() {
        return Ok(code);
    }
    Ok(build_for(source, fixed, traits)?.0)
}

fn build_for(
    source: Option<Source>,
    fixed: &FixedState,
    traits: Traits,
) -> Result<(FragmentCode, Traits), Error> {
    let lanes = source.map_or(LANES, |source| source.lanes());
    let (b, requests) = (Builder::new(lanes, lanes), Requests::default());
    let call = call::<TileCall>(&b);
    let entry = element(field!(call, TileCall, entries).load(Type::I64), b.group_id(0), 4);
    let primitives = field!(call, TileCall, primitives).load(Type::I64);
    let number = record_at::<u32>(entry).load(Type::I32);
    let primitive = record_at::<Primitive>(element(primitives, number, size_of::<Primitive>()));
    let is_back_facing = field!(primitive, Primitive, is_back_facing).load(Type::I16).ne(0);
    let tests = DepthStencilTests::new(&b, fixed, is_back_facing);
    let kernel =
        Kernel { b: &b, source, fixed, traits, call, primitive, tests, requests: &requests };

    let count = fixed.multisample.samples;
    let mut found = Ok(Findings::default());
    if count > 1 && (traits.shades_samples || fixed.multisample.shades_samples) {
        b.count_to(b.u32(count), |number| found = kernel.draw(vec![Sample::new(number, count)]));
    } else {
        found = kernel.draw((0..count).map(|number| Sample::new(b.u32(number), count)).collect());
    }
    let Findings { mut traits, shader, written_colors } = found?;
    drop(kernel);

    let function = b.finish();
    for op in function.instructions[shader].iter().map(|inst| inst.op) {
        traits.has_effects |= op.writes_buffers() || matches!(op, Op::Mark(Mark::Print, _));
        traits.has_loops |= op == Op::Loop;
    }
    traits.shades_samples = count > 1 && requests.sample_shading.get();
    Ok((FragmentCode { function, varyings: requests.varyings.take(), written_colors }, traits))
}

#[derive(Default)]
struct Findings {
    traits: Traits,
    /// The shader's instructions.
    shader: Range<usize>,
    written_colors: u32,
}

struct Kernel<'b> {
    b: &'b Builder,
    source: Option<Source<'b>>,
    fixed: &'b FixedState,
    traits: Traits,
    call: Pointer<'b>,
    primitive: Pointer<'b>,
    tests: DepthStencilTests<'b>,
    requests: &'b Requests,
}

/// A stamp on its way through the stages.
struct Work<'b> {
    fragments: Rc<Fragments<'b>>,
    planes: Planes<'b>,
    /// By sample: whether it has survived so far.
    live: Vec<Expr<'b>>,
    done: Label,
}

impl<'b> Work<'b> {
    fn any_live(&self) -> Expr<'b> {
        self.live.iter().copied().reduce(|any, live| any | live).expect("a sample")
    }

    /// Keeps the samples for which `test`, given their state so far, holds.
    fn narrow(&mut self, test: impl Fn(&Self, &Sample<'b>, Expr<'b>) -> Expr<'b>) {
        let samples = self.fragments.samples.iter().zip(&self.live);
        self.live = samples.map(|(sample, &live)| test(self, sample, live)).collect();
    }

    fn stop_if_empty(&self) {
        let b = self.live[0].builder();
        b.exit_if(b.ballot(self.any_live()).eq(0), self.done);
    }
}

impl<'b> Kernel<'b> {
    /// Draws these samples of the primitive, with one run of the shader for each pixel.
    fn draw(&self, samples: Vec<Sample<'b>>) -> Result<Findings, Error> {
        let origin = load_array(&field!(self.call, TileCall, origin), Type::I32);
        let corners = if self.fixed.draws_triangles() { 3 } else { 4 };
        let mut found = Ok(Findings::default());
        Outline::new(&self.primitive, corners, origin, &samples).for_each_stamp(|stamp| {
            let done = self.b.begin_block();
            found = self.process(self.start(samples.clone(), stamp, done));
            self.b.end();
        });
        found
    }

    fn start(&self, samples: Vec<Sample<'b>>, mut stamp: Stamp<'b>, done: Label) -> Work<'b> {
        let b = self.b;
        for (covered, sample) in stamp.covered.iter_mut().zip(&samples) {
            *covered = *covered & has_bit(b.u32(self.fixed.multisample.mask), sample);
        }
        let planes = Planes::new(field!(self.call, TileCall, planes).load(Type::I64), stamp.origin);
        let live = stamp.covered.clone();
        let fragments = Fragments {
            fixed: self.fixed,
            call: self.call.clone(),
            primitive: self.primitive.clone(),
            samples,
            stamp,
            is_helper: b.variable(b.bool(false)),
            pixel_w: Default::default(),
            requests: self.requests,
        };
        Work { fragments: Rc::new(fragments), planes, live, done }
    }

    fn process(&self, mut work: Work<'b>) -> Result<Findings, Error> {
        let Traits { changes_coverage, replaces_depth, has_effects, .. } = self.traits;
        let changes_coverage = changes_coverage || self.fixed.multisample.alpha_to_coverage;
        let tests_early = self.source.is_none_or(|source| {
            let mut modes = source.module.modes(source.entry);
            modes.any(|(mode, _)| mode == ExecutionMode::EarlyFragmentTests)
        }) || !(changes_coverage || replaces_depth || has_effects);

        if tests_early {
            self.test(&mut work, None);
        } else if !replaces_depth && !has_effects {
            work.narrow(|work, sample, live| {
                let depth = self.clamp_depth(work.fragments.depth(sample));
                live & self.tests.may_matter(work.planes, sample.number, depth)
            });
        }
        let Some(source) = self.source else { return Ok(Findings::default()) };
        work.stop_if_empty();
        self.count(field!(self.counts(), FragmentCounts, invocations), &[work.any_live()]);

        let first = self.b.instruction_count();
        let outputs = self.shade(source, &work)?;
        let shader = first..self.b.instruction_count();
        let [mask, depth] = [BuiltIn::SampleMask, BuiltIn::FragDepth]
            .map(|built_in| outputs.get(Word::BuiltIn(built_in, 0)));
        self.narrow_by_shader(&mut work, &outputs, mask);
        if !tests_early {
            self.test(&mut work, depth.map(|bits| bits.bitcast(Type::F32)));
        }
        let traits = Traits {
            changes_coverage: outputs.discards || mask.is_some(),
            replaces_depth: depth.is_some(),
            ..Traits::default()
        };
        Ok(Findings { traits, shader, written_colors: self.write_colors(&work, &outputs) })
    }

    fn shade(&self, source: Source<'b>, work: &Work<'b>) -> Result<Outputs<'b>, Error> {
        let b = self.b;
        work.fragments.find_w();
        work.fragments.is_helper.set(!work.any_live());
        // Quads with no coverage may run along, unless they would be seen or could prolong a loop.
        let runs = match self.traits.has_loops || source.observes_subgroups() {
            true => {
                let ty = if b.subgroup_size() > 32 { Type::I64 } else { Type::I32 };
                let quad = b.constant(ty, 15) << (b.lane() & !3).resize_unsigned(ty);
                (b.ballot(work.any_live()).resize_unsigned(ty) & quad).ne(0)
            }
            false => b.bool(true),
        };
        b.begin_if(runs);
        let outputs =
            spirv::inline(b, source.module, source.entry, source.options, work.fragments.clone())?;
        b.end();
        Ok(outputs)
    }

    fn narrow_by_shader(&self, work: &mut Work<'b>, outputs: &Outputs<'b>, mask: Option<Expr<'b>>) {
        let multisample = self.fixed.multisample;
        let alpha = outputs.get(Word::Location { location: 0, component: 3, index: 0 });
        let alpha = alpha.filter(|_| multisample.alpha_to_coverage);
        work.narrow(|work, sample, mut live| {
            if outputs.discards {
                live = live & !work.fragments.is_helper.get();
            }
            if let Some(mask) = mask {
                live = live & has_bit(mask, sample);
            }
            if let Some(alpha) = alpha {
                let threshold =
                    (sample.number.signed_to_float(Type::F32) + 0.5) / multisample.samples;
                live = live & alpha.bitcast(Type::F32).gt(threshold);
            }
            live
        });
    }

    /// The depth and stencil tests, with the depth that the shader wrote if it did.
    fn test(&self, work: &mut Work<'b>, depth: Option<Expr<'b>>) {
        work.narrow(|work, sample, live| {
            let depth = self.clamp_depth(depth.unwrap_or_else(|| work.fragments.depth(sample)));
            self.tests.run(work.planes, sample.number, live, depth)
        });
        self.count(field!(self.counts(), FragmentCounts, samples), &work.live);
    }

    fn clamp_depth(&self, depth: Expr<'b>) -> Expr<'b> {
        let [low, high] = load_array(&field!(self.primitive, Primitive, depth_range), Type::F32);
        if self.fixed.clamps_depth {
            depth.max(low).min(high)
        } else {
            maths::clamp(depth, 0.0, 1.0)
        }
    }

    fn counts(&self) -> Pointer<'b> {
        let address = field!(self.call, TileCall, counts).load(Type::I64);
        Pointer::new(Space::Buffer, address, self.b.u32(size_of::<FragmentCounts>() as u32))
    }

    /// Adds the lanes in which each condition holds to a counter, if a query wants to know.
    fn count(&self, counter: Pointer<'b>, conditions: &[Expr<'b>]) {
        let b = self.b;
        b.when(field!(context(b), DrawContext, counts_fragments).load(Type::I32).ne(0), || {
            let counts = conditions.iter().map(|&condition| b.ballot(condition).count_ones());
            counter.store(counts.fold(counter.load(Type::I64), |sum, count| sum + count));
        });
    }

    /// Returns a bit for each attachment that it writes.
    fn write_colors(&self, work: &Work<'b>, outputs: &Outputs<'b>) -> u32 {
        let mut written = 0;
        for (location, output) in self.fixed.colors.iter().enumerate() {
            let Some(output) = output.filter(|output| !output.write_mask.is_empty()) else {
                continue;
            };
            let Some(format) = Format::of(output.format).filter(|f| f.codec().is_none()) else {
                continue;
            };
            let [Some(color), second] = [0, 1].map(|at| self.color(outputs, format, location, at))
            else {
                continue;
            };
            let sources = [color, second.unwrap_or(texel::zeros(format, self.b))];
            for (sample, &live) in work.fragments.samples.iter().zip(&work.live) {
                let word = |at| work.planes.word(Slot::Color(location), at, sample.number);
                let words: Vec<_> = (0..format.bytes.div_ceil(4) as usize).map(word).collect();
                let old: Vec<_> = words.iter().map(|word| word.load()).collect();
                let new = blend::merge(format, &output, self.fixed.logic_op, sources, &old);
                words.iter().zip(new).for_each(|(word, new)| word.store_where(live, new));
            }
            written |= 1 << location;
        }
        written
    }

    /// The colour that the shader gives an attachment, unless it gives no part of one.
    fn color(
        &self,
        outputs: &Outputs<'b>,
        format: &Format,
        location: usize,
        index: u32,
    ) -> Option<Color<'b>> {
        let location = location as u32;
        let given = [0, 1, 2, 3]
            .map(|component| outputs.get(Word::Location { location, component, index }));
        let has_unit_alpha = self.fixed.multisample.alpha_to_one && !format.is_integer();
        let component = |at: usize| match given[at].filter(|_| !(at == ALPHA && has_unit_alpha)) {
            Some(bits) => bits.bitcast(texel::component_type(format)),
            None => texel::number(format, self.b, (at == ALPHA).into()),
        };
        given.iter().any(Option::is_some).then(|| array::from_fn(component))
    }
}

fn has_bit<'b>(mask: Expr<'b>, sample: &Sample<'b>) -> Expr<'b> {
    ((mask >> sample.number) & 1).ne(0)
}
