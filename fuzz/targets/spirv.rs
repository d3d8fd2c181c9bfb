//! SPIR-V through to LLVM IR.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| softlane::fuzzing::spirv(bytes));
