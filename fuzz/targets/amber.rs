//! The AmberScript parser.

#![no_main]
#![allow(unused, reason = "only the parser is called")]

include!("command.rs");

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A script may name files, and none outside its empty folder should be read.
    if !(text.contains("FILE") && text.contains('/')) {
        _ = amber::parse(text, "no such folder/fuzzed.amber".as_ref());
    }
});
