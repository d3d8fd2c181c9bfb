//! Compiling a large kernel on several threads, and giving up.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::exec::compile::machine_code::MachineCode;
use crate::exec::compile::passes::optimize_compute;
use crate::exec::compile::{DEFAULT_LEVEL, Effort, generate};
use crate::exec::{CompileError, Cpu};
use crate::host::FloatState;
use crate::ir::{Builder, Pointer, Space, Type};
use crate::translate::Registers;

/// Compiles 12,000 operations in a row, with a table that every piece reads.
fn compile_long_kernel(effort: Effort) -> Result<MachineCode, CompileError> {
    let _float_state = FloatState::enter();
    let b = Builder::new(64, 16);
    let place = Pointer::new(Space::Buffer, b.context(0).base(), b.u32(256));
    let (place, table) = (place.index(b.invocation_index(), 4), b.table((0..128).collect()));
    let mut x = place.load(Type::I32);
    for round in 1..=4000u32 {
        x = (x ^ x >> 15u32) + round;
        if round % 500 == 0 {
            x = x + table.index(x, 4).load(Type::I32);
        }
    }
    place.store(x);
    let function = optimize_compute(&b.finish(), Registers::AVX2);
    generate(DEFAULT_LEVEL, &function, "a test", Cpu::Native, None, None, effort)
}

#[test]
fn the_code_does_not_depend_on_the_threads_that_compile_it() {
    let bytes = |threads| {
        let code = compile_long_kernel(Effort { threads, ..Effort::ALONE }).unwrap();
        postcard::to_allocvec(&code.save()).unwrap()
    };
    assert!(bytes(1) == bytes(3));
}

#[test]
fn a_compilation_stops_at_the_first_question_after_it_is_no_longer_wanted() {
    for wanted_for in [0, 3, 7] {
        let asked = AtomicU32::new(0);
        let is_wanted = &|| asked.fetch_add(1, Relaxed) < wanted_for;
        let outcome = compile_long_kernel(Effort { threads: 1, is_wanted });
        assert!(matches!(outcome, Err(CompileError::Abandoned)));
        assert_eq!(asked.into_inner(), wanted_for + 1);
    }
}
