//! Turns a long run of stores that differ only in their constants into a loop. Such runs are how
//! producers copy and fill arrays. The accesses keep their order, so it does not matter what aliases.

use super::rewrite;
use super::rewrite::Rewriter;
use crate::ir::analysis::{Node, Repetition, repetitions};
use crate::ir::{Builder, Expr, Function, Op, Type};

/// `function` must be promoted, and have no marks; the result has variables. `None` if there is no
/// such run.
pub fn reroll(function: &Function) -> Option<Function> {
    let found = repetitions(function);
    if found.is_empty() {
        return None;
    }
    let mut accesses =
        found.iter().flat_map(|run| run.accesses.iter().map(move |it| (it.value, run))).peekable();
    Some(rewrite(function, |rewriter, value| {
        let (_, run) = accesses.next_if(|&(access, _)| access == value)?;
        if run.accesses.last().is_some_and(|last| last.value == value) {
            write_loop(rewriter, function, run);
        }
        Some(rewriter.builder.constant(function[value].ty, 0))
    }))
}

/// An operand. An offset may bring an index and a stride, to be added to its address.
type Operand<'b> = (Expr<'b>, Option<[Expr<'b>; 2]>);

fn write_loop(rewriter: &Rewriter, function: &Function, run: &Repetition) {
    let b = &rewriter.builder;
    b.count_without_unrolling((run.accesses.len() / run.period) as u32, |iteration| {
        let mut results: Vec<Expr> = Vec::new();
        for (member, access) in run.accesses[..run.period].iter().enumerate() {
            b.set_origin(&function[access.value]);
            let (mut stack, mut column) = (Vec::<Operand>::new(), access.numbers.len());
            let mut next_column = || -> Vec<u64> {
                column -= 1;
                run.accesses[member..]
                    .iter()
                    .step_by(run.period)
                    .map(|it| it.numbers[column])
                    .collect()
            };
            for &node in access.nodes.iter().rev() {
                let operand = match node {
                    Node::Same(value) => (rewriter.get(value), None),
                    Node::Loaded(distance) => (results[member - distance], None),
                    Node::Number(ty) => (number(b, ty, &next_column(), iteration), None),
                    Node::Offset => offset(b, &next_column(), iteration),
                    Node::Apply(op, ty, count) => {
                        (apply(b, op, ty, stack.split_off(stack.len() - count)), None)
                    }
                };
                stack.push(operand);
            }
            results.push(stack[0].0);
        }
    });
}

fn apply<'b>(b: &'b Builder, op: Op, ty: Type, last_first: Vec<Operand<'b>>) -> Expr<'b> {
    let terms = last_first.iter().filter_map(|operand| operand.1).flatten();
    let args: Vec<Expr> = last_first.iter().rev().map(|operand| operand.0).chain(terms).collect();
    b.push(op, ty, &args)
}

/// The number of this iteration, by a formula if there is one, and otherwise from a table.
fn number<'b>(b: &'b Builder, ty: Type, numbers: &[u64], iteration: Expr<'b>) -> Expr<'b> {
    match even_step(numbers, ty.mask()) {
        Some(0) => b.constant(ty, numbers[0]),
        Some(step) if ty.is_int() => {
            iteration.resize_unsigned(ty) * b.constant(ty, step) + b.constant(ty, numbers[0])
        }
        _ => {
            let bytes = |bits: &u64| bits.to_le_bytes().into_iter().take(ty.bytes() as usize);
            b.table(numbers.iter().flat_map(bytes).collect()).index(iteration, ty.bytes()).load(ty)
        }
    }
}

fn offset<'b>(b: &'b Builder, offsets: &[u64], iteration: Expr<'b>) -> Operand<'b> {
    match even_step(offsets, u64::MAX).and_then(|step| u32::try_from(step).ok()) {
        Some(step) => (b.u32(offsets[0] as u32), Some([iteration, b.u32(step)])),
        None => (b.u32(0), Some([number(b, Type::I32, offsets, iteration), b.u32(1)])),
    }
}

/// The difference between each number and the next, in the bits of `mask`, if it is always the same.
fn even_step(numbers: &[u64], mask: u64) -> Option<u64> {
    let mut steps = numbers.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]) & mask);
    steps.next().filter(|&first| steps.all(|step| step == first))
}
