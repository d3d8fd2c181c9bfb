//! Replaces the image operations of a function: by their code where the state of their descriptors
//! is known, and otherwise by calls to routines, which are that same code compiled by itself.

use std::mem::offset_of;

use rustc_hash::FxHashMap;

use super::sample::Sampler;
use super::state::{SamplerState, ViewState};
use super::texel::Words;
use super::view::{View, zero_unless};
use crate::abi::{CallFrame, CallRow, ImageDescriptor, Span};
use crate::ir::image::{self, Action, DescriptorArray, ImageOp, ImageOperands};
use crate::ir::passes::rewrite;
use crate::ir::{Builder, Expr, Function, Op, Pointer, Space, Type, Value};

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

/// The sites of an optimised function, in order.
pub fn sites(function: &Function) -> Vec<Site> {
    let site = |(value, inst): (Value, &crate::ir::Instruction)| {
        let Op::Image(op) = inst.op else { return None };
        Some(Site { op, candidates: image::candidates(function, value) })
    };
    function.iter().filter_map(site).collect()
}

/// `known` has the states of the sites to inline. The descriptors of such a site must have those
/// states whenever the code runs, or be null. The result has variables.
pub fn lower(function: &Function, known: &[Option<States>]) -> Function {
    let mut results = FxHashMap::<Value, [Value; 4]>::default();
    rewrite(function, |rewriter, value| {
        let (b, inst) = (&rewriter.builder, &function[value]);
        let op = match inst.op {
            Op::Image(op) => op,
            Op::Result(index) => {
                return Some(b.expr(results.get(&inst.args[0])?[usize::from(index)]));
            }
            _ => return None,
        };
        let (number, args) = (results.len(), rewriter.operands(value));
        let ([image, sampler], words) = image::split_arguments(&args);
        let new = match known.get(number).copied().flatten() {
            None => {
                b.call(&[&[b.u32(number as u32), image.handle, sampler.handle], words].concat())
            }
            Some(states) => {
                let code = || perform(op, states, [image.pointer(), sampler.pointer()], words);
                let state = image.pointer().offset(offset_of!(ImageDescriptor, state) as u32);
                let words = match image.handle.constant() {
                    Some(_) => code(),
                    None => zero_unless(state.load(Type::I32).ne(0), code),
                };
                [0, 1, 2, 3].map(|index| words[index])
            }
        };
        results.insert(value, new.map(Expr::value));
        Some(new[0])
    })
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
