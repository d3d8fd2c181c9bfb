//! A module with a context of its own: its functions and constants, the verifier and the passes.

use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::ptr;

use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::bit_reader::LLVMParseBitcodeInContext2;
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMGetErrorMessage};
use llvm_sys::prelude::*;
use llvm_sys::target::{LLVMDisposeTargetData, LLVMSetModuleDataLayout};
use llvm_sys::target_machine::LLVMCreateTargetDataLayout;
use llvm_sys::transforms::pass_builder::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMDiagnosticSeverity, LLVMLinkage, LLVMUnnamedAddr};

use super::{
    Error, TargetCpu, TargetMachine, Type, Value, WORKING_ON, c_string, take_buffer, take_message,
};
use crate::host::fork::NoFork;

unsafe extern "C" {
    fn softlane_cut_long_functions(module: LLVMModuleRef) -> bool;
    fn softlane_divide(
        module: LLVMModuleRef,
        receive: extern "C" fn(*mut c_void, *const u8, usize),
        receiver: *mut c_void,
    );
}

/// The most stack that a function may need: half of what the driver's threads have.
pub const MAX_FRAME_BYTES: u32 = 4 << 20;
/// How LLVM words its warning that a function needs more.
const FRAME_WARNING: &str = "stack frame size";

pub struct Module {
    pub(super) context: LLVMContextRef,
    pub(super) raw: LLVMModuleRef,
    target: TargetCpu,
    /// The errors that LLVM has reported. Boxed, since the context points to it.
    diagnostics: Box<RefCell<String>>,
    _no_fork: NoFork,
}

/// What [`Module::divide`] gives.
pub enum Division {
    Whole(Module),
    /// Each is for [`Module::from_bitcode`]. Their objects are to be linked together.
    Units(Vec<Vec<u8>>),
}

impl Module {
    /// `name` is what a fatal error calls it.
    pub fn new(name: &str, machine: &TargetMachine) -> Self {
        let _no_fork = NoFork::enter();
        // An exit handler runs after its thread's variables have been destroyed.
        let _ = WORKING_ON.try_with(|current| current.replace(name.into()));
        let target = machine.target().clone();
        let diagnostics = Box::<RefCell<String>>::default();
        // SAFETY: the handler's state lives as long as the context, and the layout is copied.
        unsafe {
            let context = LLVMContextCreate();
            let state = ptr::from_ref(&*diagnostics).cast_mut().cast();
            LLVMContextSetDiagnosticHandler(context, Some(note_diagnostic), state);
            let raw = LLVMModuleCreateWithNameInContext(c"shader".as_ptr(), context);
            LLVMSetTarget(raw, c_string(target.architecture.triple()).as_ptr());
            let layout = LLVMCreateTargetDataLayout(machine.raw);
            LLVMSetModuleDataLayout(raw, layout);
            LLVMDisposeTargetData(layout);
            Self { context, raw, target, diagnostics, _no_fork }
        }
    }

    /// One of the units of a module that was divided.
    pub fn from_bitcode(name: &str, unit: &[u8], machine: &TargetMachine) -> Result<Self, Error> {
        let mut module = Self::new(name, machine);
        // SAFETY: the bytes outlive the buffer, which the parser reads to the end and does not keep.
        // Both modules belong to the context.
        unsafe {
            let (start, mut parsed) = (unit.as_ptr().cast(), ptr::null_mut());
            let buffer = LLVMCreateMemoryBufferWithMemoryRange(start, unit.len(), c"".as_ptr(), 0);
            if LLVMParseBitcodeInContext2(module.context, buffer, &mut parsed) == 0 {
                module.raw = parsed;
            }
            LLVMDisposeMemoryBuffer(buffer);
        }
        module.check_diagnostics("reading a unit").map(|()| module)
    }

    pub fn target(&self) -> &TargetCpu {
        &self.target
    }

    /// Adds an external function that returns nothing, to be compiled for the module's target.
    pub fn add_function<'m>(&'m self, name: &str, parameters: &[Type<'m>]) -> Value<'m> {
        let features = self.target.feature_list();
        let max_frame = MAX_FRAME_BYTES.to_string();
        let attributes = [
            ("target-cpu", self.target.cpu.as_str()),
            ("tune-cpu", self.target.tuning()),
            ("target-features", &features),
            // Otherwise LLVM keeps to 256 bits on most CPUs with AVX-512.
            ("min-legal-vector-width", "512"),
            ("prefer-vector-width", "512"),
            // A large frame must meet the guard page, not jump over it.
            ("probe-stack", "inline-asm"),
            ("warn-stack-size", &max_frame),
            // Otherwise spilled vectors may straddle cache lines.
            ("stackrealign", ""),
            ("no-builtins", ""),
        ];
        // SAFETY: all handles are of this context, and the strings are copied.
        unsafe {
            let void = LLVMVoidTypeInContext(self.context);
            let ty = LLVMFunctionType(void, Type::list(parameters), parameters.len() as u32, 0);
            let function = LLVMAddFunction(self.raw, c_string(name).as_ptr(), ty);
            let add = |attribute| {
                LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute)
            };
            for (key, value) in attributes {
                let (key_length, length) = (key.len() as u32, value.len() as u32);
                add(LLVMCreateStringAttribute(
                    self.context,
                    key.as_ptr().cast(),
                    key_length,
                    value.as_ptr().cast(),
                    length,
                ));
            }
            let kind = LLVMGetEnumAttributeKindForName(c"nounwind".as_ptr(), "nounwind".len());
            add(LLVMCreateEnumAttribute(self.context, kind, 0));
            Value::new(function)
        }
    }

    /// Adds read-only bytes, padded to whole 64-byte lines, and returns their address.
    pub fn add_constant(&self, bytes: &[u8]) -> Value<'_> {
        let mut padded = bytes.to_vec();
        padded.resize(bytes.len().max(1).next_multiple_of(64), 0);
        // SAFETY: all handles are of this context, and the bytes are copied.
        unsafe {
            let data =
                LLVMConstStringInContext2(self.context, padded.as_ptr().cast(), padded.len(), 1);
            let global = LLVMAddGlobal(self.raw, LLVMTypeOf(data), c"table".as_ptr());
            LLVMSetInitializer(global, data);
            LLVMSetGlobalConstant(global, 1);
            LLVMSetLinkage(global, LLVMLinkage::LLVMPrivateLinkage);
            LLVMSetUnnamedAddress(global, LLVMUnnamedAddr::LLVMGlobalUnnamedAddr);
            LLVMSetAlignment(global, 64);
            Value::new(global)
        }
    }

    pub fn verify(&self) -> Result<(), Error> {
        let mut message = ptr::null_mut();
        let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
        // SAFETY: the module is live, and the message is ours either way.
        let (broken, message) =
            unsafe { (LLVMVerifyModule(self.raw, action, &mut message), take_message(message)) };
        if broken == 0 { Ok(()) } else { Err(Error::Internal("the LLVM verifier", message)) }
    }

    /// Runs passes, named as for `opt -passes`, on a verified module.
    pub fn run_passes(&mut self, passes: &str, machine: &TargetMachine) -> Result<(), Error> {
        if passes.is_empty() {
            return Ok(());
        }
        self.trust_branch_weights();
        // SAFETY: all handles are live, and each is disposed of once.
        unsafe {
            let options = LLVMCreatePassBuilderOptions();
            let error = LLVMRunPasses(self.raw, c_string(passes).as_ptr(), machine.raw, options);
            LLVMDisposePassBuilderOptions(options);
            if !error.is_null() {
                let message = LLVMGetErrorMessage(error);
                let text = CStr::from_ptr(message).to_string_lossy().into_owned();
                LLVMDisposeErrorMessage(message);
                return Err(Error::Passes(text));
            }
        }
        self.check_diagnostics("LLVM's passes")
    }

    /// Has LLVM take the weights of branches as measured. Only then does it keep work that a rare
    /// path needs out of the way of the usual one.
    fn trust_branch_weights(&mut self) {
        // SAFETY: all handles are live, and the strings have these lengths.
        unsafe {
            let (name, context) = ("function_entry_count", self.context);
            let name = LLVMMDStringInContext2(context, name.as_ptr().cast(), name.len());
            let count =
                LLVMValueAsMetadata(LLVMConstInt(LLVMInt64TypeInContext(context), 1 << 20, 0));
            let profile = LLVMMDNodeInContext2(context, [name, count].as_mut_ptr(), 2);
            let kind = LLVMGetMDKindIDInContext(context, c"prof".as_ptr(), 4);
            let mut function = LLVMGetFirstFunction(self.raw);
            while !function.is_null() {
                if LLVMIsDeclaration(function) == 0 {
                    LLVMGlobalSetMetadata(function, kind, profile);
                }
                function = LLVMGetNextFunction(function);
            }
        }
    }

    /// Cuts the long functions of a verified module into pieces, which keeps the time to compile them
    /// linear. It must have no debug information.
    pub fn cut_long_functions(&mut self) -> Result<(), Error> {
        // SAFETY: the module is live, and no handle into it is held, since it is borrowed mutably.
        if unsafe { softlane_cut_long_functions(self.raw) } { self.verify() } else { Ok(()) }
    }

    /// Shares out the functions of a large, verified module with no debug information.
    pub fn divide(self) -> Division {
        let mut units = Vec::<Vec<u8>>::new();
        // SAFETY: the module is live, and is dropped if it has given up its functions.
        unsafe { softlane_divide(self.raw, receive_unit, ptr::from_mut(&mut units).cast()) };
        if units.is_empty() { Division::Whole(self) } else { Division::Units(units) }
    }

    pub fn to_text(&self) -> String {
        // SAFETY: the module is live, and the string is new.
        unsafe { take_message(LLVMPrintModuleToString(self.raw)) }
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        // SAFETY: the module is live, and the buffer is new.
        unsafe { take_buffer(llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer(self.raw)) }
    }

    pub(super) fn check_diagnostics(&self, stage: &'static str) -> Result<(), Error> {
        let errors = self.diagnostics.take();
        match errors {
            _ if errors.is_empty() => Ok(()),
            _ if errors.contains(FRAME_WARNING) => Err(Error::FrameTooLarge),
            _ => Err(Error::Internal(stage, errors)),
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the context any more, and it takes its module with it.
        unsafe { LLVMContextDispose(self.context) }
    }
}

extern "C" fn receive_unit(units: *mut c_void, bytes: *const u8, size: usize) {
    // SAFETY: `units` is the list in `divide`, which nothing else uses meanwhile, and the bytes are
    // valid during the call.
    unsafe { (*units.cast::<Vec<Vec<u8>>>()).push(std::slice::from_raw_parts(bytes, size).into()) }
}

/// Without a handler, LLVM would print an error and exit.
extern "C" fn note_diagnostic(info: LLVMDiagnosticInfoRef, state: *mut c_void) {
    // SAFETY: `state` is the module's `diagnostics`, and `info` is valid during the call.
    unsafe {
        use LLVMDiagnosticSeverity::{LLVMDSError, LLVMDSWarning};
        let severity = LLVMGetDiagInfoSeverity(info);
        if !matches!(severity, LLVMDSError | LLVMDSWarning) {
            return;
        }
        let text = take_message(LLVMGetDiagInfoDescription(info));
        if matches!(severity, LLVMDSError) || text.contains(FRAME_WARNING) {
            (*state.cast::<RefCell<String>>()).borrow_mut().push_str(&text);
        }
    }
}
