//! What the passes remove and fuse. That they keep results is tested with the generated code.

use super::*;
use crate::ir::{Binary, Builder, Expr, Function, Op, Pointer, Space, Type};

/// A function that stores what `body` makes of three floats.
fn function(invocations: u32, body: impl for<'b> FnOnce([Expr<'b>; 3]) -> Expr<'b>) -> Function {
    let b = Builder::new(invocations, 16);
    let data = Pointer::new(Space::Buffer, b.context(0).base(), b.u32(64));
    let result = body([0, 4, 8].map(|offset| data.offset(offset).load(Type::F32)));
    data.index(b.group_id(0), 4).store(result);
    sweep(promote(&b.finish()))
}

fn count(function: &Function, wanted: impl Fn(Op) -> bool) -> usize {
    function.iter().filter(|(_, inst)| wanted(inst.op)).count()
}

fn sum_of_an_array(length: u32) -> Function {
    function(1, |[x, ..]| {
        let b = x.builder();
        let (array, sum) = (b.local(4 * length), b.variable(x));
        b.count_to(b.u32(length), |index| {
            array.index(index, 4).store(x * index.unsigned_to_float(Type::F32))
        });
        b.count_to(b.u32(length), |index| {
            sum.set(sum.get() + array.index(index, 4).load(Type::F32))
        });
        sum.get()
    })
}

#[test]
fn a_short_array_in_counted_loops_becomes_values() {
    let unrolled = unroll(&sum_of_an_array(8)).unwrap();
    let result = sweep(promote(&split_locals(&unrolled).unwrap()));
    assert_eq!(count(&result, |op| matches!(op, Op::Loop | Op::Local(_) | Op::Phi)), 0);
    assert_eq!(count(&result, |op| op == Op::Binary(Binary::FAdd)), 8);
}

#[test]
fn a_long_loop_stays() {
    assert!(unroll(&sum_of_an_array(1000)).is_none());
}

#[test]
fn only_a_contractible_product_with_one_use_is_fused() {
    use Binary::{FAdd, FMul, FSub};
    let fused = |function: Function| count(&sweep(contract(&function)), |op| op == Op::MulAdd);
    assert_eq!(fused(function(1, |[x, y, z]| x.contractible(FMul, y).contractible(FAdd, z))), 1);
    assert_eq!(fused(function(1, |[x, y, z]| z.contractible(FSub, x.contractible(FMul, y)))), 1);
    assert_eq!(fused(function(1, |[x, y, z]| (x * y).contractible(FAdd, z))), 0);
    assert_eq!(fused(function(1, |[x, y, z]| x.contractible(FMul, y) + z)), 0);
    assert_eq!(
        fused(function(1, |[x, y, _]| x
            .contractible(FMul, y)
            .contractible(FSub, x.contractible(FMul, y)))),
        0
    );
}

#[test]
fn workgroups_that_might_wait_for_each_other_are_not_packed() {
    assert_eq!(pack_workgroups(&function(2, |[x, ..]| x)).unwrap().extra_groups, 7);
    assert!(pack_workgroups(&function(64, |[x, ..]| x)).is_none());
    let watching = function(1, |[x, ..]| {
        let b = x.builder();
        Pointer::new(Space::Buffer, b.context(0).base(), b.u32(64)).volatile(true).load(Type::F32)
    });
    assert!(pack_workgroups(&watching).is_none());
}
