//! What the passes remove and fuse. That they keep results is tested with the generated code.

use super::*;
use crate::ir::analysis::{Ranges, Shapes, Sums};
use crate::ir::image::{Action, Descriptor, ImageOp, ImageOperands};
use crate::ir::{
    Atomic, Binary, Builder, Expr, Function, Op, Ordering, Pointer, Regions, Space, Type,
};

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
fn a_loop_with_continue_is_unrolled_unless_that_can_skip_its_test() {
    let is_unrolled = |tests_first: bool| {
        let function = function(1, |[x, ..]| {
            let b = x.builder();
            let (counter, sum, done) = (b.variable(b.u32(0)), b.variable(x), b.begin_block());
            b.begin_loop();
            let body = b.begin_block();
            let mut exits = [(counter.get().uge(3), done), (sum.get().gt(9.0), body)];
            exits.rotate_left(usize::from(!tests_first));
            exits.into_iter().for_each(|(condition, label)| b.exit_if(condition, label));
            sum.set(sum.get() * x);
            b.end();
            counter.set(counter.get() + 1u32);
            (0..2).for_each(|_| b.end());
            sum.get()
        });
        unroll(&function).is_some_and(|it| count(&sweep(it), |op| op == Op::Loop) == 0)
    };
    assert!(is_unrolled(true) && !is_unrolled(false));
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

/// A kernel with two buffers.
fn kernel(invocations: u32, body: impl for<'b> FnOnce(&'b Builder, [Pointer<'b>; 2])) -> Function {
    let b = Builder::new(invocations, 16);
    body(&b, [0, 16].map(|offset| b.context(32).offset(offset).load_span(Space::Buffer)));
    sweep(promote(&b.finish()))
}

fn shapes(function: &Function) -> Shapes {
    let regions = Regions::new(function);
    Shapes::new(function, &regions, &Ranges::new(function, &regions, 16), 16)
}

#[test]
fn lanes_run_along_the_rows_of_a_matrix_unless_subgroups_could_tell() {
    let copy = |x_step: u32, y_step: u32, has_subgroups: bool| {
        kernel(128, |b, [from, to]| {
            let index =
                b.invocation_index().urem(8u32) * x_step + b.invocation_index().udiv(8u32) * y_step;
            has_subgroups.then(|| b.subgroup_size());
            to.index(index, 4).store(from.index(index, 4).load(Type::F32));
        })
    };
    let turned = sweep(choose_axes(&copy(1000, 1, false)).unwrap());
    let (store, _) = turned.iter().find(|(_, inst)| matches!(inst.op, Op::Store(_))).unwrap();
    let (shapes, in_order) = (shapes(&turned), Vec::from_iter(0..16));
    assert_eq!(shapes.offsets(turned.address(store).terms[0].0), Some((&in_order[..], 16)));
    assert!(choose_axes(&copy(1, 1000, false)).is_none());
    assert!(choose_axes(&copy(1000, 1, true)).is_none());
}

#[test]
fn lanes_run_across_workgroups_only_if_enough_are_in_a_row() {
    let fill = |pitch: u32| {
        kernel(32, |b, [data, _]| {
            let index = b.invocation_index() * 1000u32 + b.group_id(1) * pitch + b.group_id(0);
            data.index(index, 4).store(index);
        })
    };
    assert_eq!(choose_axes(&fill(13)).unwrap().extra_groups, 15);
    assert!(choose_axes(&fill(2)).is_none());
}

#[test]
fn lanes_run_along_the_rows_of_an_image() {
    let fill = |[width, height]: [u32; 2]| {
        kernel(width * height, |b, _| {
            let action = Action::Write { volatile: false };
            let op = ImageOp {
                action,
                dimensions: 2,
                is_cube: false,
                is_arrayed: false,
                asks_residency: false,
            };
            let (mut operands, index) = (ImageOperands::zeros(b, op), b.invocation_index());
            operands.coordinates[0] = b.group_id(0) * width + index.urem(width);
            operands.coordinates[1] = b.group_id(1) * height + index.udiv(width);
            b.image(op, [Descriptor::null(b); 2], operands);
        })
    };
    assert_eq!(choose_axes(&fill([1, 32])).unwrap().extra_groups, 15);
    assert!(choose_axes(&fill([8, 8])).is_none() && choose_axes(&fill([32, 1])).is_none());
}

#[test]
fn a_sum_waits_only_if_nothing_can_see_that() {
    let pairs = |after: for<'b> fn(Expr<'b>, [Pointer<'b>; 2])| {
        let function = kernel(64, |b, buffers| {
            let (add, one) = (Atomic::Update(Binary::Add), b.u32(1));
            after(buffers[0].atomic(add, Ordering::Relaxed, one, one), buffers);
        });
        let (regions, uses) = (Regions::new(&function), function.use_counts());
        let sums = Sums::new(&function, &regions, &shapes(&function), &uses);
        function.iter().any(|(value, _)| sums.contains(value)).then_some(sums.pairs.len())
    };
    assert_eq!(pairs(|_, _| {}), Some(0));
    assert_eq!(pairs(|old, [_, other]| other.store(old.like(0))), Some(1));
    assert_eq!(pairs(|old, [own, _]| own.store(old.like(0))), None);
    assert_eq!(pairs(|old, [_, other]| other.store(old)), None);
    assert_eq!(pairs(|old, _| old.builder().fence(Ordering::Release)), None);
}

#[test]
fn only_loops_that_the_data_steers_are_refilled() {
    let lists = |are_ragged: bool| {
        kernel(64, |b, [links, _]| {
            let next = |at| links.index(at, 4).load(Type::I32);
            let list = b.variable(if are_ragged { next(b.invocation_index()) } else { b.u32(9) });
            b.repeat(|done| {
                b.exit_if(list.get().eq(0), done);
                list.set(list.get() - 1u32);
                let at = b.variable(list.get() + b.invocation_index());
                b.repeat(|end| {
                    b.exit_if(at.get().eq(0), end);
                    at.set(next(at.get()));
                });
            });
        })
    };
    assert_eq!(count(&refill_lanes(&lists(true), 16).unwrap(), |op| op == Op::Ballot), 2);
    assert!(refill_lanes(&lists(false), 16).is_none());
}

#[test]
fn a_structure_that_two_arms_read_is_loaded_once_and_as_a_row() {
    let function = kernel(64, |b, [data, _]| {
        let own = data.index(b.invocation_index(), 4);
        let (array, index) = (b.local(128), own.load(Type::I32));
        let read = |member| array.index(index, 8).offset(member).load(Type::I32);
        b.when(index.eq(1), || own.store(read(0) + read(4)));
        b.when(index.eq(2), || own.store(read(0) - read(4)));
    });
    let loads = |function: &Function, space| {
        count(function, |op| matches!(op, Op::Load(access) if access.space == space))
    };
    let hoisted = sweep(hoist_lookups(&function).unwrap());
    assert_eq!([&function, &hoisted].map(|it| loads(it, Space::Private)), [4, 2]);
    let rows = sweep(promote(&make_private_rows(&hoisted, 16).unwrap()));
    assert_eq!([Space::Private, Space::Shared].map(|space| loads(&rows, space)), [0, 2]);
}
