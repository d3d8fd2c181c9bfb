//! LLVM behind a safe interface: targets, modules, the instruction builder, passes and the JIT.
//!
//! Handles borrow their [`Module`], which owns its context, so each compiling thread has its own.
//! LLVM does not check operand types as code is built; [`Module::verify`] does, and must pass before
//! any pass or code generator sees the module.

mod builder;
mod code;
mod debug_info;
mod handles;
mod jit;
mod module;
mod target;

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::io::Write;
use std::sync::Once;

use crate::host::fork::NoFork;
pub use builder::Builder;
pub use code::{Code, ExecutableMemory, Image, check_not_denied, executable_memory};
pub use debug_info::{DebugInfo, Line, Location, SourceFrame, Sources};
pub use handles::{Block, Type, Value};
pub use jit::{link, loaded_size};
pub use llvm_sys::{
    LLVMAtomicOrdering as AtomicOrdering, LLVMAtomicRMWBinOp as AtomicOp,
    LLVMIntPredicate as IntPredicate, LLVMOpcode as Opcode, LLVMRealPredicate as RealPredicate,
};
pub use module::MAX_FRAME_BYTES;
pub use module::{Division, Module};
pub use target::{Architecture, FileType, TargetCpu, TargetMachine};

/// Why LLVM could not do what was asked.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("LLVM knows no {1} CPU named `{0}`")]
    UnknownCpu(String, Architecture),
    #[error("the pass list is wrong: {0}")]
    Passes(String),
    #[error("there is no memory left for machine code")]
    OutOfMemory,
    #[error(
        "this process is denied executable memory, both anonymous and from a file (by seccomp, \
         SELinux or noexec mounts), so it can have no machine code"
    )]
    Denied,
    #[error("the shader is too large: it needs more than {} MiB of stack", module::MAX_FRAME_BYTES >> 20)]
    FrameTooLarge,
    #[error("internal error in {0}: {1}")]
    Internal(&'static str, String),
}

/// The command line of our LLVM, which is private to this library.
const OPTIONS: &[&CStr] = &[
    c"softlane",
    // It moves a chain of arithmetic past the bounds checks of all the loads that feed it, so that
    // they are all live at once: spills, and compile time that grows with the square of their number.
    c"-disable-machine-sink",
    // It takes a tenth of the time, and gains nothing where a vector's worth of work follows each step.
    c"-disable-lsr",
    // Unbounded, the search for where to split a live range grows with the square of the blocks.
    c"-grow-region-complexity-budget=300",
    // These bound two searches that grow with the square of the memory accesses in a block.
    c"-dag-maps-huge-region=128",
    c"-combiner-tokenfactor-inline-limit=64",
    // With AVX-512 its time grows with the square of the scalar code, and it finds nothing to change.
    #[cfg(target_arch = "x86_64")]
    c"-disable-x86-domain-reassignment",
];

thread_local! {
    /// The name of the module that this thread is working on.
    static WORKING_ON: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Starts LLVM, on the first call. LLVM has locks of its own, so it may be used only while the
/// guard that this returns keeps a `fork` waiting.
#[must_use]
fn initialize() -> NoFork {
    use llvm_sys::target::*;
    unsafe extern "C" {
        fn softlane_construct_llvm();
    }
    static ONCE: Once = Once::new();
    let no_fork = NoFork::enter();
    // SAFETY: these fill global registries, once, before anything reads them.
    ONCE.call_once(|| unsafe {
        softlane_construct_llvm();
        LLVMInitializeX86TargetInfo();
        LLVMInitializeAArch64TargetInfo();
        (const { back_end(Architecture::HOST) })();
        let options: Vec<_> = OPTIONS.iter().map(|option| option.as_ptr()).collect();
        llvm_sys::support::LLVMParseCommandLineOptions(
            options.len() as i32,
            options.as_ptr(),
            c"".as_ptr(),
        );
        llvm_sys::execution_engine::LLVMLinkInMCJIT();
        llvm_sys::error_handling::LLVMInstallFatalErrorHandler(Some(name_the_shader));
    });
    no_fork
}

/// Lets LLVM generate code for the architecture that is not the host's. The driver never calls
/// this, so the linker leaves that back end out of its library.
pub fn enable_cross_compilation() {
    static ONCE: Once = Once::new();
    let _no_fork = initialize();
    let other = match Architecture::HOST {
        Architecture::X86_64 => Architecture::AArch64,
        Architecture::AArch64 => Architecture::X86_64,
    };
    ONCE.call_once(back_end(other));
}

/// What registers an architecture's code generator, which nothing may be using yet.
const fn back_end(architecture: Architecture) -> fn() {
    use llvm_sys::target::*;
    match architecture {
        // SAFETY: these fill in only the architecture's own entry in the registry.
        Architecture::X86_64 => || unsafe {
            LLVMInitializeX86Target();
            LLVMInitializeX86TargetMC();
            LLVMInitializeX86AsmPrinter();
        },
        // SAFETY: these fill in only the architecture's own entry in the registry.
        Architecture::AArch64 => || unsafe {
            LLVMInitializeAArch64Target();
            LLVMInitializeAArch64TargetMC();
            LLVMInitializeAArch64AsmPrinter();
        },
    }
}

/// LLVM ends the process after a fatal error; all that can be done is to say what led to it.
extern "C" fn name_the_shader(reason: *const c_char) {
    // SAFETY: LLVM passes a C string.
    let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy();
    let _ = WORKING_ON.try_with(|name| {
        writeln!(std::io::stderr(), "softlane: LLVM failed on {}: {reason}", name.borrow())
    });
}

/// `text` up to its first NUL.
fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// Copies a message and frees it.
///
/// # Safety
/// `message` is null, or a string from LLVM that is the caller's to dispose of.
unsafe fn take_message(message: *mut c_char) -> String {
    if message.is_null() {
        return String::new();
    }
    // SAFETY: it is a C string from LLVM that nobody else frees, and it is copied first.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        llvm_sys::core::LLVMDisposeMessage(message);
        text
    }
}

/// Copies a buffer and frees it.
///
/// # Safety
/// `buffer` is valid, and the caller's to dispose of.
unsafe fn take_buffer(buffer: llvm_sys::prelude::LLVMMemoryBufferRef) -> Vec<u8> {
    use llvm_sys::core::*;
    // SAFETY: the buffer is live, nobody else frees it, and its bytes are copied first.
    unsafe {
        let start = LLVMGetBufferStart(buffer).cast();
        let bytes = std::slice::from_raw_parts(start, LLVMGetBufferSize(buffer)).to_vec();
        LLVMDisposeMemoryBuffer(buffer);
        bytes
    }
}
