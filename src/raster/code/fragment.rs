//! The fragment kernel: interpolation, the shader, late tests and blending, for a list of quads.
//!
//! Its own control flow is the same in all lanes. Coverage is a value, and lanes without any are
//! helpers, so the shader starts with no mask.

use std::array;
use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use ash::vk::LineRasterizationModeKHR as LineMode;
use rspirv::spirv::{BuiltIn, Capability, ExecutionMode};

use super::depth_stencil::DepthStencilTests;
use super::inputs::{Fragments, Requests};
use super::planes::TileWord;
use super::quads::QuadVector;
use super::sample::Sample;
use super::{StageSource, arguments, blend, context, field};
use crate::image::format::Format;
use crate::image::texel::{self, ALPHA, Color};
use crate::ir::image::has_few_lookups;
use crate::ir::marks::Mark;
use crate::ir::{Builder, Expr, Function, Op, Pointer, Quad, Space, Type, Value};
use crate::raster::behavior::{Behavior, EarlyTests};
use crate::raster::history::Topic;
use crate::raster::kinds::FragmentKind;
use crate::raster::records::{DrawContext, FragmentCounts, TileArguments};
use crate::raster::{FixedState, Slot};
use crate::translate::Registers;
use crate::translate::spirv::{Outputs, Word};
use crate::translate::vector::MAX_WIDE_INSTRUCTIONS;

pub struct FragmentCode {
    pub function: Function,
    /// The outputs of the vertex shader that it reads, in order.
    pub varyings: Vec<Word>,
    pub behavior: Behavior,
}

/// What a shader does that the code before it must allow for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Traits {
    shades_samples: bool,
    has_effects: bool,
    /// It can see its subgroup, or gains by what is flat being the same in all lanes.
    wants_one_primitive: bool,
}

/// Only linking a shader shows its traits. Most have none, and the others are written again.
pub fn build(source: StageSource, fixed: &FixedState, registers: Registers) -> FragmentCode {
    let assumed = Traits {
        shades_samples: fixed.multisample.samples > 1 && fixed.multisample.shades_samples,
        has_effects: false,
        wants_one_primitive: source.module.observes_subgroups(),
    };
    let (code, traits) = build_for(source, fixed, registers, assumed);
    if traits == assumed {
        return code;
    }
    build_for(source, fixed, registers, traits).0
}

fn build_for(
    source: StageSource,
    fixed: &FixedState,
    registers: Registers,
    mut traits: Traits,
) -> (FragmentCode, Traits) {
    let lanes = choose_lanes(source, registers, traits);
    let (b, requests) = (Builder::new(lanes, lanes), Requests::default());
    let arguments = arguments::<FragmentKind>(&b);
    let writer =
        Writer { b: &b, source, fixed, traits, arguments: arguments.clone(), requests: &requests };
    let (count, mut found) = (fixed.multisample.samples, None);
    QuadVector::for_each(&arguments, !traits.wants_one_primitive, |quads| {
        if !traits.shades_samples {
            let samples = (0..count).map(|number| Sample::new(b.u32(number), &fixed.multisample));
            found = Some(writer.process(quads, samples.collect()));
            return;
        }
        b.count_to(b.u32(count), |number| {
            let sample = Sample::new(number, &fixed.multisample);
            let is_needed = b.ballot(quads.is_live(&sample)).ne(0);
            b.when(is_needed, || found = Some(writer.process(quads, vec![sample])));
        });
    });
    let (behavior, shader) = found.expect("the body is written once");
    drop(writer);

    let function = b.finish();
    for value in shader.map(Value::at) {
        let op = function[value].op;
        traits.has_effects |= op.writes_buffers() || matches!(op, Op::Mark(Mark::Print, _));
        traits.wants_one_primitive |= requests.flat.get() && picks_descriptor(&function, value);
    }
    // What reads its attachments needs the same order as what writes to memory.
    traits.has_effects |= requests.attachments.get();
    traits.shades_samples |= count > 1 && requests.sample_shading.get();
    (FragmentCode { function, varyings: requests.varyings.take(), behavior }, traits)
}

/// Two registers for each value hide latency, but one primitive seldom fills so many.
fn choose_lanes(source: StageSource, registers: Registers, traits: Traits) -> u32 {
    let shader = &source.code.function;
    let may_widen = !traits.wants_one_primitive
        && shader.subgroup_size.is_none()
        && shader.instructions.len() <= MAX_WIDE_INSTRUCTIONS
        && has_few_lookups(shader);
    if may_widen { source.lanes().max(2 * registers.lanes) } else { source.lanes() }
}

/// Whether an instruction uses a descriptor that is chosen at run time.
fn picks_descriptor(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    let is_indexed = |&arg: &Value| {
        matches!(function[arg].op, Op::Load(_)) && !function.address(arg).terms.is_empty()
    };
    match inst.op {
        Op::Image(_) => crate::ir::image::candidates(function, value)
            .iter()
            .any(|array| array.is_none_or(|array| array.count > 1)),
        op => op.memory().is_some_and(|(_, first)| is_indexed(&inst.args[first])),
    }
}

struct Writer<'b> {
    b: &'b Builder,
    source: StageSource<'b>,
    fixed: &'b FixedState,
    traits: Traits,
    arguments: Pointer<'b>,
    requests: &'b Requests,
}

/// A vector on its way through the stages.
struct Work<'b> {
    fragments: Rc<Fragments<'b>>,
    /// By sample: whether it has survived so far.
    live: Vec<Expr<'b>>,
}

/// The new contents of the colour attachments.
struct Merged<'b> {
    /// By sample.
    stores: Vec<Stores<'b>>,
    /// What the shader gives each attachment that is written.
    colors: Vec<(usize, Color<'b>)>,
    /// A bit for each attachment that is written, and for each of those that is not read.
    written: u32,
    replaced: u32,
}

type Stores<'b> = Vec<(TileWord<'b>, Expr<'b>)>;

impl<'b> Work<'b> {
    fn new(fragments: Rc<Fragments<'b>>) -> Self {
        let live = fragments.samples.iter().map(|sample| fragments.quads.is_live(sample)).collect();
        Self { fragments, live }
    }

    fn store(&self, by_sample: &[Stores<'b>]) {
        for (&live, stores) in self.live.iter().zip(by_sample) {
            live.builder().when(live, || stores.iter().for_each(|(word, new)| word.store(*new)));
        }
    }

    /// Keeps the samples for which `test`, given their state so far, holds.
    fn narrow(&mut self, test: impl Fn(&Fragments<'b>, &Sample<'b>, Expr<'b>) -> Expr<'b>) {
        let samples = self.fragments.samples.iter().zip(&self.live);
        self.live = samples.map(|(sample, &live)| test(&self.fragments, sample, live)).collect();
    }
}

impl<'b> Writer<'b> {
    /// Draws these samples, with one run of the shader for each pixel. Also returns where the
    /// shader's instructions are.
    fn process(&self, quads: QuadVector<'b>, samples: Vec<Sample<'b>>) -> (Behavior, Range<usize>) {
        let &Self { b, fixed, requests, .. } = self;
        let is_dead = quads.is_dead(&samples);
        let (arguments, is_helper) = (self.arguments.clone(), b.variable(is_dead));
        let pixel_weights = OnceCell::new();
        let masks_after_tests = self.source.has_mode(ExecutionMode::PostDepthCoverage);
        let fragments = Rc::new(Fragments {
            fixed,
            arguments,
            quads,
            samples,
            masks_after_tests,
            is_helper,
            pixel_weights,
            requests,
        });
        fragments.find_weights();

        let first = b.instruction_count();
        let outputs = self.shade(&fragments, !is_dead);
        let shader = first..b.instruction_count();
        let [mask, depth, stencil] =
            [BuiltIn::SampleMask, BuiltIn::FragDepth, BuiltIn::FragStencilRefEXT]
                .map(|built_in| outputs.get(Word::BuiltIn(built_in, 0)));
        let changes_coverage =
            outputs.discards || mask.is_some() || fixed.multisample.alpha_to_coverage;
        let early_tests = self.early_tests(changes_coverage, depth.or(stencil).is_some());

        let Merged { stores, colors, written, replaced } = self.merge_colors(&fragments, &outputs);
        if early_tests == EarlyTests::Whole && !changes_coverage {
            self.mark_colors(&colors, || !is_dead);
            self.log_shading(&Work::new(fragments.clone()), &colors, &stores);
            b.begin_if(fragments.quads.is_whole(&fragments.samples));
            stores.iter().flatten().for_each(|(word, new)| word.store(*new));
            b.begin_else();
            Work::new(fragments).store(&stores);
            b.end();
        } else {
            let mut work = Work::new(fragments);
            self.narrow_by_shader(&mut work, &outputs, mask);
            self.log_shading(&work, &colors, &stores);
            if early_tests != EarlyTests::Whole {
                self.test(&mut work, depth.map(|bits| bits.bitcast(Type::F32)), stencil);
            }
            self.mark_colors(&colors, || work.live.iter().fold(b.bool(false), |any, &it| any | it));
            work.store(&stores);
        }
        let may_ask =
            self.source.declares(|number| number == Capability::DemoteToHelperInvocation as u32);
        let behavior = Behavior {
            early_tests,
            written_colors: written,
            replaced_colors: replaced,
            changes_coverage,
            // A fragment that is logged must keep its place, and never be hidden.
            has_effects: self.traits.has_effects || fixed.logs_pixel,
            sees_helpers: may_ask
                || masks_after_tests
                || requests.helper.get()
                || self.source.module.observes_subgroups(),
            reads_coverage: requests.coverage.get(),
            shades_samples: self.traits.shades_samples,
            mixes_primitives: !self.traits.wants_one_primitive,
        };
        (behavior, shader)
    }

    /// `work` has the samples that the shader has left.
    fn log_shading(&self, work: &Work<'b>, colors: &[(usize, Color<'b>)], stores: &[Stores<'b>]) {
        let Work { fragments, live } = work;
        for ((sample, &live), stores) in
            fragments.samples.iter().zip(live).zip(stores).filter(|_| self.fixed.logs_pixel)
        {
            fragments.log(sample, fragments.quads.is_live(sample), || {
                let (mut facts, mut words) =
                    (fragments.input_facts(), stores.iter().map(|&(_, word)| word));
                facts.add_flag(Topic::IsDiscarded, fragments.is_helper.get());
                facts.add_flag(Topic::IsInSampleMask, live);
                for &(attachment, color) in colors {
                    let format = self.fixed.colors[attachment]
                        .and_then(|it| Format::of(it.format))
                        .expect("it is written");
                    let words =
                        Vec::from_iter(words.by_ref().take(format.bytes.div_ceil(4) as usize));
                    facts.add_color(Topic::Output, attachment, format, color);
                    facts.add_color(
                        Topic::Blended,
                        attachment,
                        format,
                        texel::unpack(format, &words),
                    );
                }
                facts
            });
        }
    }

    fn mark_colors(&self, colors: &[(usize, Color<'b>)], is_live: impl Fn() -> Expr<'b>) {
        if self.source.code.function.has_marks() {
            for (attachment, color) in colors.iter().filter(|(_, color)| color[0].ty().is_float()) {
                self.b.mark(Mark::Color(*attachment as u8), &[&[is_live()][..], color].concat());
            }
        }
    }

    /// A shader `gives_operands` if it writes the depth or the stencil reference.
    fn early_tests(&self, changes_coverage: bool, gives_operands: bool) -> EarlyTests {
        if self.source.has_mode(ExecutionMode::EarlyFragmentTests) {
            EarlyTests::Whole
        } else if gives_operands
            || self.traits.has_effects
            || changes_coverage && self.fixed.logs_pixel
        {
            EarlyTests::Impossible
        } else if changes_coverage {
            EarlyTests::Forecast
        } else {
            EarlyTests::Whole
        }
    }

    fn shade(&self, fragments: &Rc<Fragments<'b>>, live: Expr<'b>) -> Outputs<'b> {
        let b = self.b;
        // Quads with no coverage may run along, unless they would be seen.
        let runs = match self.source.module.observes_subgroups() {
            true => b.quad_ballot(live).ne(0),
            false => b.bool(true),
        };
        b.begin_if(runs);
        if runs.constant().is_none() {
            b.quad(Quad::Whole, &[]);
        }
        let outputs = self.source.code.link(b, &**fragments);
        b.end();
        outputs
    }

    fn narrow_by_shader(&self, work: &mut Work<'b>, outputs: &Outputs<'b>, mask: Option<Expr<'b>>) {
        let multisample = self.fixed.multisample;
        let alpha = outputs.get(Word::Location { location: 0, component: 3, index: 0 });
        let alpha = alpha.filter(|_| multisample.alpha_to_coverage);
        work.narrow(|fragments, sample, mut live| {
            if outputs.discards {
                live = live & !fragments.is_helper.get();
            }
            if let Some(mask) = mask {
                live = live & ((mask >> sample.number) & 1).ne(0);
            }
            if let Some(alpha) = alpha {
                let threshold =
                    (sample.number.signed_to_float(Type::F32) + 0.5) / multisample.samples;
                live = live & alpha.bitcast(Type::F32).gt(threshold);
            }
            live
        });
    }

    /// The depth and stencil tests, with the depth and the reference that the shader wrote, if any.
    fn test(&self, work: &mut Work<'b>, depth: Option<Expr<'b>>, stencil: Option<Expr<'b>>) {
        let (b, fixed) = (self.b, self.fixed);
        work.narrow(|fragments, sample, live| {
            let QuadVector { primitives, planes, .. } = &fragments.quads;
            let tests = DepthStencilTests::new(b, fixed, primitives.is_back_facing())
                .with_reference(stencil);
            let depth = depth.unwrap_or_else(|| fragments.depth(sample));
            let depth = primitives.clamp_depth(fixed, depth);
            fragments.log(sample, live, || tests.facts(*planes, sample.number, depth));
            tests.run(*planes, sample.number, live, depth)
        });
        b.when(field!(context(b), DrawContext, counts_fragments).load(Type::I32).ne(0), || {
            let address = field!(self.arguments, TileArguments, counts).load(Type::I64);
            let size = b.u32(size_of::<FragmentCounts>() as u32);
            let counter =
                field!(Pointer::new(Space::Buffer, address, size), FragmentCounts, samples);
            let counts = work.live.iter().map(|&live| b.ballot(live).count_ones());
            counter.store(counts.fold(counter.load(Type::I64), |sum, count| sum + count));
        });
    }

    fn merge_colors(&self, fragments: &Fragments<'b>, outputs: &Outputs<'b>) -> Merged<'b> {
        let mut stores: Vec<_> = fragments.samples.iter().map(|_| Stores::new()).collect();
        let (mut colors, mut written, mut replaced) = (Vec::new(), 0, 0);
        let (planes, logic_op) = (fragments.quads.planes, self.fixed.logic_op);
        for (attachment, output) in self.fixed.colors.iter().enumerate() {
            let Some(output) = output.filter(|output| !output.write_mask.is_empty()) else {
                continue;
            };
            let Some(format) = Format::of(output.format).filter(|f| f.codec().is_none()) else {
                continue;
            };
            let location = output.other_location.unwrap_or(attachment as u32);
            let [Some(mut color), second] =
                [0, 1].map(|at| self.color(outputs, format, location, at))
            else {
                continue;
            };
            let is_smooth = self.fixed.drawn_lines() == Some(LineMode::RECTANGULAR_SMOOTH);
            if is_smooth && location == 0 && !format.is_integer() {
                color[ALPHA] = color[ALPHA] * fragments.line_coverage();
            }
            let sources = [color, second.unwrap_or(texel::zeros(format, self.b))];
            for (stores, sample) in stores.iter_mut().zip(&fragments.samples) {
                let word = |at| planes.word(Slot::Color(attachment), at, sample.number);
                let words: Vec<_> = (0..format.bytes.div_ceil(4) as usize).map(word).collect();
                let old: Vec<_> = words.iter().map(|word| word.load()).collect();
                let new = blend::merge(format, &output, logic_op, sources, &old);
                stores.extend(words.into_iter().zip(new));
            }
            colors.push((attachment, color));
            written |= 1 << attachment;
            replaced |= u32::from(blend::replaces(format, &output, logic_op)) << attachment;
        }
        Merged { stores, colors, written, replaced }
    }

    /// The colour that the shader gives an attachment, unless it gives no part of one.
    fn color(
        &self,
        outputs: &Outputs<'b>,
        format: &Format,
        location: u32,
        index: u32,
    ) -> Option<Color<'b>> {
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
