//! Fuses products into the sums that use them. This changes results, so it is decided once, before
//! anything that depends on the vector width or the compile tier.

use super::rewrite;
use crate::ir::{Binary, Function, Op, Value};

/// Removes every `Contractible`. A product with other uses stays as it is, so that they all see
/// the same value.
pub fn contract(function: &Function) -> Function {
    let uses = function.use_counts();
    rewrite(function, |rewriter, value| {
        let inst = &function[value];
        let Op::Contractible(op) = inst.op else { return None };
        let factors = |product: Value| {
            let fusable = function[product].op == Op::Contractible(Binary::FMul);
            (fusable && uses[product.index()] == 1).then(|| rewriter.operands(product))
        };
        let (a, b) = (rewriter.get(inst.args[0]), rewriter.get(inst.args[1]));
        Some(match (op, factors(inst.args[0]), factors(inst.args[1])) {
            (Binary::FAdd, _, Some(f)) => f[0].mul_add(f[1], a),
            (Binary::FSub, _, Some(f)) => (-f[0]).mul_add(f[1], a),
            (Binary::FAdd, Some(f), _) => f[0].mul_add(f[1], b),
            (Binary::FSub, Some(f), _) => f[0].mul_add(f[1], -b),
            _ => a.binary(op, b),
        })
    })
}
