//! How work moves from the interpreter to machine code.

use std::mem::offset_of;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use super::program::Launch;
use super::{Buffers, dispatching, kernel, run};
use crate::abi::Resources;
use crate::exec::compile::passes::optimize_compute;
use crate::exec::{Compiler, Cpu, Kernel, Timing};
use crate::host::FloatState;
use crate::ir::{Atomic, Binary, Builder, Expr, Op, Ordering, Pointer, Space, Type};

const INVOCATIONS: u32 = 32;
/// It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

/// A kernel whose `body` gets each invocation's own word.
fn built(timing: Timing, body: impl for<'b> FnOnce(&'b Builder, Pointer<'b>)) -> Kernel {
    let b = Builder::new(INVOCATIONS, 16);
    let sets = b.context(size_of::<Resources>()).offset(offset_of!(Resources, sets) as u32);
    let id = b.group_id(0) * INVOCATIONS + b.invocation_index();
    body(&b, sets.load_span(Space::Buffer).index(id, 4));
    kernel(optimize_compute(&b.finish()), Cpu::Native, timing)
}

/// Adds one to the word in memory, as often as the word says at first.
fn doubling(timing: Timing) -> Kernel {
    built(timing, |b, word| {
        b.count_to(word.load(Type::I32), |_| word.store(word.load(Type::I32) + 1));
    })
}

/// The words after a dispatch that finds `start` in each.
fn words(kernel: &Kernel, groups: u32, start: u32) -> Vec<u32> {
    let _float_state = FloatState::enter();
    let launch = Launch { invocations: INVOCATIONS, groups, subgroup_size: None };
    let bytes = start.to_le_bytes().repeat((groups * INVOCATIONS) as usize);
    let buffers: Buffers = [bytes.clone(), Vec::new(), Vec::new()];
    let [result, ..] = run(2, &launch, &buffers, dispatching(kernel));
    result[..bytes.len()].chunks(4).map(bytemuck::pod_read_unaligned).collect()
}

#[test]
fn a_long_workgroup_is_undone_and_done_again_in_machine_code() {
    let kernel = doubling(Timing::Hot);
    assert_eq!(words(&kernel, 3, 2_000_000), [4_000_000; 96]);
    assert!(kernel.has_machine_code());
}

#[test]
fn a_workgroup_may_store_more_than_can_be_undone_if_nothing_is_compiled() {
    let kernel = doubling(Timing::Never);
    assert_eq!(words(&kernel, 1, 20_000), [40_000; 32]);
    assert!(!kernel.has_machine_code());
}

#[test]
fn hot_work_gets_machine_code_and_loses_no_workgroup_on_the_way() {
    let _compiler = Compiler::shared(NonZeroUsize::MIN);
    let kernel = doubling(Timing::Hot);
    let start = Instant::now();
    while !kernel.has_machine_code() {
        assert!(start.elapsed() < PATIENCE, "no machine code has arrived");
        assert_eq!(words(&kernel, 200, 3), [6; 6400]);
        std::thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(words(&kernel, 200, 3), [6; 6400]);
}

#[test]
fn what_cannot_be_undone_before_a_loop_ends_is_compiled_at_once() {
    fn count<'b>(word: &Pointer<'b>, by: Expr<'b>) {
        word.atomic(Atomic::Update(Binary::Add), Ordering::Relaxed, by, by);
    }
    let inside =
        built(Timing::Hot, |b, word| b.count_to(word.load(Type::I32), |n| count(&word, n)));
    assert!(inside.has_machine_code());
    assert_eq!(words(&inside, 1, 4), [10; 32]);
    let clock = built(Timing::Never, |b, word| {
        word.store(b.push(Op::Clock, Type::I64, &[]).resize_unsigned(Type::I32));
    });
    assert!(clock.has_machine_code());
}
