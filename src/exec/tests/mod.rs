//! Every tier against the oracle, on seeded random programs.

mod arithmetic;
mod effort;
mod program;
mod tiers;

use std::mem::offset_of;
use std::num::NonZeroUsize;

use fastrand::Rng;

use super::compile::kernel::Addresses;
use super::compile::passes::optimize_compute;
use super::compile::{self, DEFAULT_LEVEL, Effort};
use super::{Codegen, Cpu, Kernel, KernelSource, Pool, Scratch, Timing, Workgroups};
use crate::abi::{Bindings, Dispatch, Resources, Span};
use crate::host::FloatState;
use crate::host::cpu_features::LEVELS;
use crate::ir::interpret::{Memory, interpret};
use crate::ir::{Function, verify};
use crate::translate::Registers;
use program::{Launch, generate};

/// At the top level of a program, at most.
const STATEMENTS: u32 = 7;
/// Room after each buffer, which must stay as it is.
const GUARD_BYTES: usize = 256;

/// By `program::Buffer`.
type Buffers = [Vec<u8>; 3];

/// `SOFTLANE_TEST_SEEDS=1000..2000` runs other seeds.
fn seeds() -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("SOFTLANE_TEST_SEEDS") else { return 0..60 };
    let (first, end) = range.split_once("..").expect("FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn random_programs_give_the_same_bits_at_every_width_and_thread_count() {
    for seed in seeds() {
        check(seed, None, STATEMENTS);
    }
}

#[test]
fn random_programs_with_subgroups_give_the_same_bits() {
    for seed in seeds() {
        check(seed + (1 << 32), Some(4 << (seed % 5)), STATEMENTS);
    }
}

#[test]
fn lanes_across_workgroups_give_the_same_bits() {
    for (invocations, groups) in [(24, 13), (96, 35)] {
        let launch = Launch { invocations, groups, subgroup_size: None };
        let built = program::transposition(&launch);
        assert_eq!(optimize_compute(&built, Registers::AVX2).extra_groups, 15);
        let _float_state = FloatState::enter();
        check_program(0, &mut Rng::with_seed(0), &launch, &built);
    }
}

#[test]
fn long_programs_give_the_same_bits_in_pieces() {
    for seed in seeds().step_by(30) {
        check(seed, None, 150);
    }
}

/// Loading fails if the code calls a library, so this says more than that LLVM accepts it.
#[test]
#[cfg(target_arch = "x86_64")]
fn random_programs_compile_for_avx512_on_any_host() {
    for seed in seeds().step_by(3) {
        let subgroup_size = (seed % 2 == 0).then_some(4 << (seed % 5));
        let launch = Launch { invocations: 64, groups: 1, subgroup_size };
        let function = optimize_compute(
            &generate(&mut Rng::with_seed(seed), &launch, STATEMENTS),
            Registers::AVX2,
        );
        let cpu = Cpu::Level("x86-64-v4");
        compile::generate(DEFAULT_LEVEL, &function, "a test", cpu, None, None, Effort::ALONE)
            .unwrap();
    }
}

fn check(seed: u64, subgroup_size: Option<u32>, statements: u32) {
    let _float_state = FloatState::enter();
    let mut random = Rng::with_seed(seed);
    let invocations = random.choice([1, 1, 2, 3, 8, 16, 24, 32, 37, 64, 64, 96]).unwrap();
    let launch = Launch { invocations, groups: random.u32(1..4 + 40 / invocations), subgroup_size };
    let built = generate(&mut random, &launch, statements);
    check_program(seed, &mut random, &launch, &built);
}

fn check_program(seed: u64, random: &mut Rng, launch: &Launch, built: &Function) {
    verify(built, false).unwrap();
    let mut byte = |_| if random.bool() { random.u8(..) } else { 0 };
    let buffers =
        [(0..1501).map(&mut byte).collect(), vec![7; launch.output_bytes()], vec![0; 200]];

    let expected = interpreted(built, launch, &buffers);
    let function = optimize_compute(built, Registers::AVX2);
    assert!(
        interpreted(&function, launch, &buffers) == expected,
        "seed {seed}: the passes\n{built}"
    );
    // `make same-bits` compares these lines between the architectures.
    println!("result of seed {seed}: {}", blake3::hash(&expected.concat()));
    let levels = ["native", LEVELS[1], LEVELS[0]].map(Cpu::parse);
    for cpu in levels.into_iter().flatten() {
        let threads = random.usize(1..=4);
        let lanes = function.subgroup_size.unwrap_or(4 << random.u32(..4));
        let level = random.choice([0, DEFAULT_LEVEL, DEFAULT_LEVEL, 3]).unwrap();
        let effort = Effort { threads, ..Effort::ALONE };
        let code =
            compile::generate(level, &function, "a test", cpu, Some(lanes), None, effort).unwrap();
        let compiled = run(threads, launch, &buffers, |pool, scratch, context| {
            pool.for_each(launch.groups.into(), None, |thread, batch| {
                let row = Workgroups { x: batch.start as u32..batch.end as u32, y: 0, z: 0 };
                let part = scratch.part(thread, code.scratch_bytes()).unwrap();
                // SAFETY: the spans are alive, and the part is this thread's own.
                unsafe {
                    part.write_bytes(0xA5, code.scratch_bytes());
                    let context = std::ptr::from_ref(context).cast();
                    code.run(Addresses { context, arguments: std::ptr::null() }, part, row);
                }
            });
        });
        let [quick, slow] = [Timing::Quick, Timing::Never].map(|timing| {
            run(threads, launch, &buffers, dispatching(&kernel(function.clone(), cpu, timing)))
        });
        for (tier, results) in [("optimised", compiled), ("quick", quick), ("interpreted", slow)] {
            for (buffer, (got, expected)) in results.iter().zip(&expected).enumerate() {
                let wrong = got.iter().zip(expected).position(|(got, expected)| got != expected);
                assert_eq!(
                    wrong, None,
                    "seed {seed}: {tier}, buffer {buffer}, {cpu:?}, {lanes} lanes, level {level}\n{function}"
                );
            }
        }
    }
}

fn kernel(function: Function, cpu: Cpu, timing: Timing) -> Kernel {
    Kernel::new(KernelSource::new(function, "a test".into(), Codegen::plain(cpu, timing), None))
        .unwrap()
}

fn dispatching(kernel: &Kernel) -> impl FnOnce(&Pool, &Scratch, &Dispatch) {
    |pool, scratch, context| {
        let sets = context.resources.sets.map(|set| [set, Span::default()]);
        let (bindings, count) =
            (Bindings { sets: &sets, push_constants: &[] }, context.group_count);
        let launch = super::Launch {
            kernel,
            bindings,
            allocations: Span::default(),
            monitor: 0,
            shuffle: None,
            base: [0; 3],
            count,
        };
        // SAFETY: `run` gives live spans and a scratch of its own.
        unsafe {
            let choice = launch.prepare();
            pool.for_each(launch.items(), None, |worker, items| {
                launch.run(&choice, (scratch, worker), items, None).unwrap();
            });
        }
    }
}

fn interpreted(function: &Function, launch: &Launch, buffers: &Buffers) -> Buffers {
    let mut memory = Memory::default();
    let addresses = buffers.each_ref().map(|buffer| memory.add(guarded(buffer)));
    let mut context = vec![0; size_of::<Resources>()];
    for (index, (address, buffer)) in addresses.iter().zip(buffers).enumerate() {
        let span = &mut context[offset_of!(Resources, sets) + index * size_of::<Span>()..];
        span[offset_of!(Span, base)..][..8].copy_from_slice(&address.to_le_bytes());
        span[offset_of!(Span, size)..][..4].copy_from_slice(&(buffer.len() as u32).to_le_bytes());
    }
    let context = memory.add(context);
    (0..launch.groups).for_each(|x| interpret(function, &mut memory, context, [x, 0, 0]));
    addresses.map(|address| memory.at(address).to_vec())
}

fn run(
    threads: usize,
    launch: &Launch,
    buffers: &Buffers,
    work: impl FnOnce(&Pool, &Scratch, &Dispatch),
) -> Buffers {
    let mut results = buffers.each_ref().map(|buffer| guarded(buffer));
    let mut context = Dispatch { group_count: [launch.groups, 1, 1], ..Dispatch::default() };
    for (span, (result, buffer)) in
        context.resources.sets.iter_mut().zip(results.iter_mut().zip(buffers))
    {
        *span = Span {
            base: result.as_mut_ptr().expose_provenance() as u64,
            size: buffer.len() as u32,
        };
    }
    let pool = Pool::new(NonZeroUsize::new(threads).unwrap());
    work(&pool, &Scratch::new(&pool, 0).unwrap(), &context);
    results
}

fn guarded(buffer: &[u8]) -> Vec<u8> {
    [buffer, &[0xEE; GUARD_BYTES]].concat()
}
