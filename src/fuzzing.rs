//! What the targets in `fuzz/` call. Only `make fuzz` builds it. Bad input may give any error that
//! blames the input; a panic, or an error that blames the driver, is a find.

use crate::check::Probes;
use crate::exec::compile::cache::{Key, Secret, entry};
use crate::exec::compile::{self, passes};
use crate::exec::{CompileError, Cpu, Interpreter, SavedCode, SavedKernel};
use crate::host::FloatState;
use crate::raster::{self, SavedPipeline};
use crate::spirv_parse::{EntryPoint, Module};
use crate::translate::{Registers, quick, spirv, vector};
use crate::{icd, reflect};

/// Takes every entry point of a module to the interpreter's steps, to quick code and to verified LLVM IR.
pub fn spirv(bytes: &[u8]) {
    let _float_state = FloatState::enter();
    let specialization = Default::default();
    _ = reflect::reflect(bytes, &specialization);
    let Ok(module) = Module::parse(bytes, &specialization) else { return };
    for entry in &module.entry_points {
        match to_llvm(&module, entry) {
            Ok(()) | Err(CompileError::Shader(_)) => {}
            Err(error) => panic!("{error}"),
        }
    }
}

fn to_llvm(module: &Module, entry: &EntryPoint) -> Result<(), CompileError> {
    let layout = &reflect::layout(module, entry)?;
    let options = &spirv::Options::plain(layout);
    let function = compile::verified(raster::standalone(module, entry, options)?)?;
    let function =
        passes::lower_images(&passes::optimize_compute(&function, options.registers), &[]);
    Interpreter::new(&function, true);
    quick::translate(&function, Registers::AVX2);
    let machine = compile::target_machine(&Cpu::Native.target()?, 0)?;
    let function = passes::lower_for(&function, machine.target());
    let lanes = vector::choose_lanes(&function, machine.target());
    let vectorize = || compile::vectorize(&function, "a fuzzed shader", lanes, None, &machine);
    compile::with_stack_for(&function, vectorize).map(drop)
}

/// Reads bytes as a pipeline cache's data and as a file of the disk cache. No mutation is authentic,
/// so they are also read as if they were.
pub fn cache(bytes: &[u8]) {
    icd::cache_entries(&[], bytes, &[&Secret::PUBLIC]).for_each(drop);
    entry::open(&Secret::PUBLIC, &Key::from_bytes([0; _]), bytes);
    let contents = &bytes[..bytes.len().saturating_sub(blake3::OUT_LEN)];
    entry::deserialize::<(SavedKernel, Option<Probes>)>(contents);
    entry::deserialize::<(SavedPipeline, Option<Probes>)>(contents);
    entry::deserialize::<SavedCode>(contents);
}
