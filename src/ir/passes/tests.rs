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
        let flag = Pointer::new(Space::Buffer, b.context(0).base(), b.u32(64)).volatile(true);
        b.repeat(|done| b.exit_if(flag.load(Type::I32).ne(0), done));
        x
    });
    assert!(pack_workgroups(&watching).is_none());
}

/// Sums a row in a loop, and then does `finish` with the sum.
fn row_kernel(invocations: u32, finish: impl for<'b> FnOnce(Expr<'b>) -> Expr<'b>) -> Function {
    let b = Builder::new(invocations, 32);
    let data = Pointer::new(Space::Buffer, b.context(0).base(), b.u32(4096));
    let sum = b.variable(b.u32(0));
    b.count_to(data.load(Type::I32), |at| {
        sum.set(sum.get() + data.index(at * 32u32 + b.lane(), 4).load(Type::I32))
    });
    data.index(b.invocation_index(), 4).store(finish(sum.get()));
    sweep(promote(&b.finish()))
}

#[test]
fn a_subgroup_is_sliced_unless_that_costs_or_could_be_seen() {
    use crate::ir::Scan;
    fn total(x: Expr) -> Expr {
        x.builder().scan(Binary::Add, Scan::Reduce(32), x)
    }
    let width = |function| slice_subgroups(&function).map(|sliced| sliced.subgroup_size);
    assert_eq!(width(row_kernel(64, total)), Some(Some(16)));
    assert_eq!(width(row_kernel(8, total)), Some(Some(16)));
    assert_eq!(width(row_kernel(64, |x| x)), Some(None));
    assert_eq!(width(row_kernel(48, total)), None);
    assert_eq!(width(row_kernel(64, |x| x.builder().scan(Binary::Add, Scan::Inclusive, x))), None);
    let in_lockstep = row_kernel(32, |x| {
        let (b, tile) = (x.builder(), x.builder().shared(0, 128));
        tile.index(b.lane(), 4).store(x);
        tile.index(b.lane() ^ 16u32, 4).load(Type::I32)
    });
    assert_eq!(width(in_lockstep), None);
}

#[test]
fn a_tiny_loop_is_unrolled_however_long_the_function_is() {
    let long = function(1, |[x, y, _]| {
        let (b, sum) = (x.builder(), x.builder().variable(x));
        for _ in 0..2000 {
            b.count_to(b.u32(4), |_| sum.set(sum.get() * y));
        }
        sum.get()
    });
    assert_eq!(count(&unroll(&long).unwrap(), |op| op == Op::Loop), 0);
}
