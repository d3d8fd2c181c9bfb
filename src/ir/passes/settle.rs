//! Gives a defined result to each operation that may read an inactive lane.

use super::rewrite;
use crate::ir::analysis::Presence;
use crate::ir::marks::{Mark, Suspect};
use crate::ir::{Expr, Function, Op, Quad};

/// Removes every [`Op::Quad`], and leaves no [`Op::Peek`] whose result could depend on the tier.
/// `None` if there is neither.
pub fn settle(function: &Function) -> Option<Function> {
    let has = |is_wanted: fn(Op) -> bool| function.iter().any(|(_, inst)| is_wanted(inst.op));
    let lanes =
        function.subgroup_size.filter(|_| has(|op| matches!(op, Op::Quad(_) | Op::Peek)))?;
    let presence = Presence::new(function, lanes);
    let terminates = has(|op| matches!(op, Op::Mark(Mark::Terminate, _)));
    Some(rewrite(function, |rewriter, value| {
        let (b, inst) = (&rewriter.builder, &function[value]);
        let operand = |index: usize| rewriter.get(inst.args[index]);
        let is_complete = presence.is_complete(value);
        let is_readable = || is_complete || presence.is_settled(inst.args[0]);
        Some(match inst.op {
            Op::Peek if !is_readable() => b.shuffle(operand(0), operand(1)),
            Op::Quad(Quad::Whole) => b.constant(inst.ty, 0),
            // A test of the whole vector keeps the code after it free of masks.
            Op::Quad(Quad::All) if is_complete => b.ballot(!operand(0)).eq(0),
            Op::Quad(Quad::All) => b.quad_ballot(!operand(0)).eq(0),
            Op::Quad(Quad::Difference { axis, is_coarse }) => {
                let step = 1u32 << axis;
                let first = b.lane() & if is_coarse { !3 } else { !step };
                match is_readable() {
                    true => difference(operand(0), first, step),
                    false => difference_of_active_lanes(operand(0), first, step),
                }
            }
            Op::Suspect(Suspect::Derivative) if is_complete && !terminates => operand(0),
            _ => return None,
        })
    }))
}

/// How `value` changes from the lane `first` to the one that is `step` further on.
fn difference<'b>(value: Expr<'b>, first: Expr<'b>, step: u32) -> Expr<'b> {
    let b = value.builder();
    b.peek(value, first + step) - b.peek(value, first)
}

/// The [`difference`] of two lanes if both are active. If not, that of the quad's other two lanes
/// if both of those are, or else zero.
fn difference_of_active_lanes<'b>(value: Expr<'b>, first: Expr<'b>, step: u32) -> Expr<'b> {
    let b = value.builder();
    let active = b.quad_ballot(b.bool(true));
    let if_both_active = |first: Expr<'b>, otherwise: Expr<'b>| {
        let pair = first.like(1 | 1u32 << step) << (first & 3);
        (active & pair).eq(pair).select(difference(value, first, step), otherwise)
    };
    let other_first = first ^ (3 ^ step);
    if_both_active(first, if_both_active(other_first, value.like(0.0)))
}
