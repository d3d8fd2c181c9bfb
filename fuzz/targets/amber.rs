//! The AmberScript parser. It is part of the command, whose modules are built in here.

#![no_main]
#![allow(unused, reason = "only the parser is called")]

#[path = "../../demo"]
mod demo {
    pub mod amber;
    pub mod check;
    pub mod data;
    pub mod files;
    pub mod format;
    pub mod isolate;
    pub mod module;
    pub mod scalar;
    pub mod source;
    pub mod usage;
    pub mod variables;
    pub mod vulkan;
}

use demo::*;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A script may name files, and none outside its empty folder should be read.
    if !(text.contains("FILE") && text.contains('/')) {
        _ = amber::parse(text, "no such folder/fuzzed.amber".as_ref());
    }
});
