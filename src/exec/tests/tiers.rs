//! How work moves from the first tier to optimised code.

use std::mem::offset_of;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use super::program::Launch;
use super::{Buffers, dispatching, kernel, run};
use crate::abi::Resources;
use crate::exec::compile::passes::optimize_compute;
use crate::exec::quick::QuickCode;
use crate::exec::{AnyKernel, Compiler, Cpu, Kernel, Pool, Timing};
use crate::host::FloatState;
use crate::ir::{Atomic, Binary, Builder, Op, Ordering, Pointer, Space, Type};
use crate::translate::Registers;

const INVOCATIONS: u32 = 32;
/// It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

/// The host, and if it is another, a CPU whose first tier is the interpreter.
fn cpus() -> impl Iterator<Item = Cpu> {
    ["native", crate::host::cpu_features::LEVELS[0]].map(Cpu::parse).into_iter().flatten()
}

/// A kernel whose `body` gets each invocation's own word.
fn built(cpu: Cpu, timing: Timing, body: impl for<'b> FnOnce(&'b Builder, Pointer<'b>)) -> Kernel {
    let b = Builder::new(INVOCATIONS, 16);
    let sets = b.context(size_of::<Resources>()).offset(offset_of!(Resources, sets) as u32);
    let id = b.group_id(0) * INVOCATIONS + b.invocation_index();
    body(&b, sets.load_span(Space::Buffer).index(id, 4));
    kernel(optimize_compute(&b.finish(), Registers::AVX2), cpu, timing)
}

/// Adds one to the word in memory, as often as the word says at first.
fn doubling(cpu: Cpu, timing: Timing) -> Kernel {
    built(cpu, timing, |b, word| {
        b.count_to(word.load(Type::I32), |_| word.store(word.load(Type::I32) + 1));
    })
}

/// The same with atomics, which cannot be undone.
fn doubling_for_good(cpu: Cpu) -> Kernel {
    built(cpu, Timing::Hot, |b, word| {
        b.count_to(word.load(Type::I32), |_| {
            word.atomic(Atomic::Update(Binary::Add), Ordering::Relaxed, b.u32(1), b.u32(1));
        });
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
fn a_long_workgroup_is_undone_and_done_again_in_optimised_code() {
    for kernel in cpus().map(|cpu| doubling(cpu, Timing::Hot)) {
        assert_eq!(words(&kernel, 3, 2_000_000), [4_000_000; 96]);
        assert!(kernel.has_machine_code());
    }
}

#[test]
fn a_workgroup_may_store_more_than_can_be_undone_if_nothing_is_compiled() {
    for kernel in [Timing::Quick, Timing::Never].map(|timing| doubling(Cpu::Native, timing)) {
        assert_eq!(words(&kernel, 1, 20_000), [40_000; 32]);
        assert!(!kernel.has_machine_code());
    }
}

#[test]
fn hot_work_gets_optimised_code_and_loses_no_workgroup_on_the_way() {
    let _compiler = Compiler::shared(&Pool::new(NonZeroUsize::MIN));
    for kernel in cpus().flat_map(|cpu| [doubling(cpu, Timing::Hot), doubling_for_good(cpu)]) {
        let start = Instant::now();
        while !kernel.has_machine_code() {
            assert!(start.elapsed() < PATIENCE, "no optimised code has arrived");
            // Every other dispatch has workgroups that are long enough to pause.
            assert_eq!(words(&kernel, 200, 3), [6; 6400]);
            assert_eq!(words(&kernel, 2, 5000), [10_000; 64]);
        }
        assert_eq!(words(&kernel, 200, 3), [6; 6400]);
    }
}

#[test]
fn only_what_the_interpreter_would_be_stuck_with_is_compiled_at_once() {
    fn clock<'b>(b: &'b Builder, word: Pointer<'b>) {
        word.store(b.push(Op::Clock, Type::I64, &[]).resize_unsigned(Type::I32));
    }
    for cpu in cpus() {
        let (atomics, clock) = (doubling_for_good(cpu), built(cpu, Timing::Hot, clock));
        let is_interpreted = !QuickCode::is_possible_for(cpu);
        assert_eq!([atomics.has_machine_code(), clock.has_machine_code()], [is_interpreted; 2]);
        assert_eq!(words(&atomics, 1, 4), [8; 32]);
        assert_ne!(words(&clock, 1, 0), words(&clock, 1, 0));
    }
    assert!(built(Cpu::Native, Timing::Never, clock).has_machine_code());
}

#[test]
fn a_submission_orders_the_kernels_whose_work_pays_before_any_of_it_runs() {
    let [light, heavy] = [(); 2].map(|()| doubling(Cpu::Native, Timing::Hot));
    let work = [(&*light, 10), (&*heavy, 1 << 28), (&*light, 10), (&*heavy, 1 << 28)];
    AnyKernel::announce(work.into_iter());
    assert_eq!([light.is_ordered(), heavy.is_ordered()], [false, true]);
}

#[test]
fn a_long_shader_gets_quick_code_only_for_more_than_a_few_workgroups() {
    let step = |x: u32| (x ^ x >> 3).wrapping_mul(5);
    let kernel = built(Cpu::Native, Timing::Hot, |_, word| {
        word.store((0..1000).fold(word.load(Type::I32), |x, _| (x ^ x >> 3) * 5));
    });
    let result = (0..1000).fold(7, |x, _| step(x));
    assert_eq!(words(&kernel, 1, 7), [result; 32]);
    assert!(!kernel.has_quick_code());
    assert_eq!(words(&kernel, 200, 7), [result; 6400]);
    assert_eq!(kernel.has_quick_code(), QuickCode::is_possible_for(Cpu::Native));
}
