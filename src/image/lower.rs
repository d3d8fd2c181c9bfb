//! Replaces the image operations of a function: by their code where the state of their descriptors
//! is known, and otherwise by calls to routines, which are that same code compiled by itself.

use std::borrow::Cow;
use std::mem::offset_of;

use ash::vk::{self, SamplerAddressMode as Mode};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::format::Format;
use super::sample::Sampler;
use super::state::{SamplerState, Swizzle, ViewState};
use super::texel::{self, Words};
use super::view::{View, zero_unless};
use crate::abi::{CallFrame, CallRow, ImageDescriptor, SamplerDescriptor, Span};
use crate::ir::analysis::{Ranges, Shape, Shapes};
use crate::ir::image::{self, Action, Descriptor, DescriptorArray, ImageOp, ImageOperands};
use crate::ir::passes::rewrite;
use crate::ir::{Builder, Expr, Function, Op, Pointer, Regions, Space, Type, Value};

/// The words of a call before its operands: the number of its site, and two handles.
pub const CALL_HEADER_WORDS: usize = 3;
/// The lanes that one run of a routine serves.
pub const ROUTINE_LANES: u32 = 16;

/// An image operation in a function.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub op: ImageOp,
    /// Which descriptors its image and its sampler may be, as far as that is known.
    pub candidates: [Option<DescriptorArray>; 2],
}

/// The `state` fields of an image's descriptor and a sampler's.
pub type States = [u32; 2];

/// Which code of a site is inlined.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Inlining {
    /// Its descriptors must have these states whenever the code runs, or be null.
    Always(States),
    /// The code tests for each of these states, and makes a call for any other.
    Tested(Vec<States>),
}

impl Inlining {
    pub const NONE: Self = Self::Tested(Vec::new());

    pub fn states(&self) -> &[States] {
        match self {
            Self::Always(states) => std::slice::from_ref(states),
            Self::Tested(all) => all,
        }
    }

    /// Whether its code is right wherever that of `other` is.
    pub fn can_replace(&self, other: &Self) -> bool {
        self == other || matches!(self, Self::Tested(_))
    }
}

/// The sites of an optimised function, in order.
pub fn sites(function: &Function) -> Vec<Site> {
    let site = |(value, inst): (Value, &crate::ir::Instruction)| {
        let Op::Image(op) = inst.op else { return None };
        Some(Site { op, candidates: image::candidates(function, value) })
    };
    function.iter().filter_map(site).collect()
}

/// Sites past the end of `known` become calls. The result has variables.
pub fn lower(function: &Function, known: &[Inlining]) -> Function {
    let divergent = divergent_sites(function, known);
    let mut function = Cow::Borrowed(function);
    if !divergent.is_empty() {
        let lanes = lanes_of(&function);
        function.to_mut().subgroup_size = Some(lanes);
    }
    let mut results = FxHashMap::<Value, [Value; 4]>::default();
    rewrite(&function, |rewriter, value| {
        let (b, inst): (&Builder, _) = (&rewriter.builder, &function[value]);
        let op = match inst.op {
            Op::Image(op) => op,
            Op::Result(index) => {
                return Some(b.expr(results.get(&inst.args[0])?[usize::from(index)]));
            }
            _ => return None,
        };
        let (number, args) = (results.len(), rewriter.operands(value));
        let (descriptors, words) = image::split_arguments(&args);
        let inlining = known.get(number).unwrap_or(const { &Inlining::NONE });
        let code = |descriptors| replace(op, number, inlining, descriptors, words);
        let new = match divergent.contains(&value) {
            true => for_each_distinct(descriptors, code),
            false => code(descriptors),
        };
        results.insert(value, new.map(Expr::value));
        Some(new[0])
    })
}

/// The results of the site with this number.
fn replace<'b>(
    op: ImageOp,
    number: usize,
    inlining: &Inlining,
    [image, sampler]: [Descriptor<'b>; 2],
    words: &[Expr<'b>],
) -> [Expr<'b>; 4] {
    let b = image.handle.builder();
    let call = || b.call(&[&[b.u32(number as u32), image.handle, sampler.handle], words].concat());
    let pointers = || [image.pointer(), sampler.pointer()];
    let code = |states| perform(op, states, pointers(), words);
    let four = |words: Words<'b>| [0, 1, 2, 3].map(|index| words[index]);
    match *inlining {
        Inlining::Always(states) if image.handle.constant().is_some() => four(code(states)),
        Inlining::Always(states) => {
            four(zero_unless(states_of(pointers())[0].ne(0), || code(states)))
        }
        Inlining::Tested(ref all) if all.is_empty() => call(),
        Inlining::Tested(ref all) => {
            by_states(states_of(pointers()), all, |states| four(code(states)), call)
        }
    }
}

/// The inlined sites that only read, and whose lanes may have different descriptors.
fn divergent_sites(function: &Function, known: &[Inlining]) -> FxHashSet<Value> {
    let handles = |site: Value| image::handles(function, site);
    let sites = function.iter().filter(|(_, inst)| matches!(inst.op, Op::Image(_))).zip(known);
    let mut indexed: FxHashSet<_> = sites
        .filter(|((_, inst), inlining)| !inst.op.has_effect() && !inlining.states().is_empty())
        .map(|((site, _), _)| site)
        .filter(|&site| handles(site).iter().any(|&it| function.constant(it).is_none()))
        .collect();
    if !indexed.is_empty() {
        let (regions, lanes) = (Regions::new(function), lanes_of(function));
        let shapes =
            Shapes::new(function, &regions, &Ranges::new(function, &regions, lanes), lanes);
        let varies = |&handle: &Value| !matches!(shapes.of(handle), Shape::Uniform(_));
        indexed.retain(|&site| handles(site).iter().any(varies));
    }
    indexed
}

/// The subgroup size, or one that suits a function which cannot observe it.
fn lanes_of(function: &Function) -> u32 {
    let fitting = function.invocations.next_power_of_two().clamp(4, ROUTINE_LANES);
    function.subgroup_size.unwrap_or(fitting)
}

/// Runs `code` for each pair of descriptors in a vector, with the lanes that have it. Most vectors have
/// one, and its fields are then scalars.
fn for_each_distinct<'b>(
    descriptors: [Descriptor<'b>; 2],
    code: impl FnOnce([Descriptor<'b>; 2]) -> [Expr<'b>; 4],
) -> [Expr<'b>; 4] {
    let b = descriptors[0].handle.builder();
    let results = [(); 4].map(|()| b.variable(b.u32(0)));
    b.repeat(|done| {
        let leader = b.ballot(b.bool(true)).trailing_zeros().resize_unsigned(Type::I32);
        let chosen = descriptors.map(|own| match own.handle.constant() {
            Some(_) => own,
            None => Descriptor { handle: b.shuffle(own.handle, leader), ..own },
        });
        let [image, sampler] = [0, 1].map(|it| chosen[it].handle.eq(descriptors[it].handle));
        b.when(image & sampler, || {
            texel::assign(results, code(chosen));
            b.exit(done);
        });
    });
    results.map(|result| result.get())
}

fn states_of<'b>([image, sampler]: [Pointer<'b>; 2]) -> [Expr<'b>; 2] {
    [
        image.offset(offset_of!(ImageDescriptor, state) as u32).load(Type::I32),
        sampler.offset(offset_of!(SamplerDescriptor, state) as u32).load(Type::I32),
    ]
}

/// The results of `code` for whichever of the `expected` states are `found`, and else of `otherwise`.
fn by_states<'b>(
    found: [Expr<'b>; 2],
    expected: &[States],
    code: impl Fn(States) -> [Expr<'b>; 4],
    otherwise: impl FnOnce() -> [Expr<'b>; 4],
) -> [Expr<'b>; 4] {
    let b = found[0].builder();
    let results = [(); 4].map(|()| b.variable(b.u32(0)));
    for &states in expected {
        b.begin_if(found[0].eq(states[0]) & found[1].eq(states[1]));
        texel::assign(results, code(states));
        b.begin_else();
    }
    texel::assign(results, otherwise());
    expected.iter().for_each(|_| b.end());
    results.map(|result| result.get())
}

/// The context of a routine.
#[repr(C)]
pub struct RoutineContext {
    /// The image's and the sampler's.
    pub descriptors: [Span; 2],
    /// A [`CallFrame`], from the first lane that this run serves.
    pub frame: Span,
    /// A bit for each lane.
    pub active: u32,
}

/// The routine that does `op` for descriptors with these states. It has variables.
pub fn routine(op: ImageOp, states: States) -> Function {
    let b = Builder::new(ROUTINE_LANES, ROUTINE_LANES);
    let context = b.context(size_of::<RoutineContext>());
    let field = |offset: usize| context.offset(offset as u32);
    let descriptor = |which: usize| {
        field(offset_of!(RoutineContext, descriptors) + which * size_of::<Span>())
            .load_span(Space::Constant)
    };
    let lane = b.invocation_index();
    let frame = field(offset_of!(RoutineContext, frame)).load_span(Space::Buffer).index(lane, 4);
    let row =
        |first: usize, number: usize| frame.offset((first + number * size_of::<CallRow>()) as u32);
    let active = field(offset_of!(RoutineContext, active)).load(Type::I32);
    b.when(((active >> lane) & 1).ne(0), || {
        let count = ImageOperands::zeros(&b, op).to_words(op).len();
        let word =
            |number| row(offset_of!(CallFrame, words), CALL_HEADER_WORDS + number).load(Type::I32);
        let words: Vec<_> = (0..count).map(word).collect();
        for (number, result) in
            perform(op, states, [0, 1].map(descriptor), &words).into_iter().enumerate()
        {
            row(offset_of!(CallFrame, results), number).store(result);
        }
    });
    b.finish()
}

/// The four results of an operation. A null descriptor gives zeros, and takes no write.
fn perform<'b>(
    op: ImageOp,
    states: States,
    [image, sampler]: [Pointer<'b>; 2],
    words: &[Expr<'b>],
) -> Words<'b> {
    let b = image.base().builder();
    let Some(state) = ViewState::from_bits(states[0]) else { return [b.u32(0); 4].into() };
    let view = View { state, descriptor: image };
    if op.asks_residency {
        let sampler = Sampler { state: SamplerState::from_bits(states[1]), descriptor: sampler };
        return [is_resident(view, sampler, op, words); 4].into();
    }
    // Vulkan lets a Y′CbCr view only be sampled.
    let view = if matches!(op.action, Action::Sample { .. }) { view } else { view.luma() };
    let operands = ImageOperands::from_words(b, op, words.iter().copied());
    let color = match op.action.has_sampler() {
        true => Sampler { state: SamplerState::from_bits(states[1]), descriptor: sampler }
            .sample(&view, op, &operands),
        false => view.access(op, &operands),
    };
    color.map(Expr::bits).into()
}

/// Does the same operation on the image's marks, with a filter that keeps the least.
fn is_resident<'b>(
    view: View<'b>,
    mut sampler: Sampler<'b>,
    op: ImageOp,
    words: &[Expr<'b>],
) -> Expr<'b> {
    let (b, has_marks) = (view.builder(), view.words_to_marks().ne(0));
    let format = Format::of(vk::Format::R8_UNORM).expect("the table has it");
    let state = ViewState {
        format,
        swizzle: [Swizzle::Red; 4],
        marked_bytes: Some(view.state.format.bytes),
        ..view.state
    };
    let (marks, operands) =
        (View { state, ..view }, ImageOperands::from_words(b, op, words.iter().copied()));
    sampler.state.reduction = vk::SamplerReductionMode::MIN;
    sampler.state.address_modes = sampler
        .state
        .address_modes
        .map(|mode| if mode == Mode::CLAMP_TO_BORDER { Mode::CLAMP_TO_EDGE } else { mode });
    let result = b.variable(b.u32(1));
    b.when(has_marks, || {
        let found = if op.action.has_sampler() {
            sampler.sample(&marks, op, &operands)
        } else {
            marks.access(op, &operands)
        };
        // An anisotropic filter takes the mean of up to 16.
        result.set(
            found.into_iter().fold(b.bool(true), |all, mark| all & mark.gt(0.99)).select(1, 0),
        );
    });
    result.get()
}
