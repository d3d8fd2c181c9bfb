//! The readers of the disk cache and of a pipeline cache's data.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| softlane::fuzzing::cache(bytes));
