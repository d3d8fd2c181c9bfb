//! CPUs to compile for, and LLVM's target machines for them.

use std::ffi::c_char;
use std::{fmt, ptr};

use llvm_sys::prelude::LLVMModuleRef;
use llvm_sys::target_machine::*;

use super::{Error, Module, c_string, initialize, take_buffer, take_message};

unsafe extern "C" {
    fn softlane_knows_cpu(machine: LLVMTargetMachineRef, cpu: *const c_char) -> bool;
    fn softlane_has_feature(machine: LLVMTargetMachineRef, feature: *const c_char) -> bool;
    fn softlane_split_long_blocks(module: LLVMModuleRef);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    X86_64,
    AArch64,
}

impl Architecture {
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::AArch64 } else { Self::X86_64 };

    pub(super) fn triple(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64-unknown-linux-gnu",
            Self::AArch64 => "aarch64-unknown-linux-gnu",
        }
    }

    /// A CPU that most machines can stand in for.
    pub fn common_cpu(self) -> &'static str {
        if self == Self::X86_64 { "x86-64-v3" } else { "generic" }
    }

    /// The features that the shape of generated code depends on.
    fn notable_features(self) -> &'static [&'static str] {
        match self {
            Self::X86_64 => &[
                "avx", "avx2", "avx512bw", "avx512dq", "avx512f", "avx512vl", "bmi", "bmi2",
                "f16c", "fma", "lzcnt", "popcnt", "sse4.2",
            ],
            Self::AArch64 => &["dotprod", "fp-armv8", "fullfp16", "i8mm", "lse", "neon"],
        }
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Self::X86_64 { "x86-64" } else { "AArch64" })
    }
}

/// A CPU and its features.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TargetCpu {
    pub architecture: Architecture,
    pub cpu: String,
    /// LLVM's names of features, sorted, each with `+` or `-` before it.
    features: Vec<String>,
}

impl TargetCpu {
    /// The CPU that this process runs on.
    pub fn host() -> Self {
        // SAFETY: both return new strings.
        let (cpu, features) =
            unsafe { (take_message(LLVMGetHostCPUName()), take_message(LLVMGetHostCPUFeatures())) };
        let mut features: Vec<String> = features.split_terminator(',').map(Into::into).collect();
        features.sort_by(|a, b| a[1..].cmp(&b[1..]));
        Self { architecture: Architecture::HOST, cpu, features }
    }

    /// An ARM CPU with just these features. Its name would imply others, such as SVE, which a kernel
    /// or a hypervisor may have switched off.
    pub fn arm<'a>(features: impl Iterator<Item = &'a str>) -> Self {
        let mut features: Vec<_> = features.map(|name| format!("+{name}")).collect();
        features.sort();
        Self { architecture: Architecture::AArch64, cpu: "generic".into(), features }
    }

    /// The CPU that code is scheduled for. To LLVM, a generic ARM core is a small one that runs in order.
    pub fn tuning(&self) -> &str {
        match (self.architecture, self.cpu.as_str()) {
            (Architecture::AArch64, "generic") => "neoverse-n2",
            (_, cpu) => cpu,
        }
    }

    /// A CPU by LLVM's name for it.
    pub fn named(architecture: Architecture, cpu: &str) -> Result<Self, Error> {
        let mut target = Self { architecture, cpu: String::new(), features: Vec::new() };
        let generic = TargetMachine::new(&target, 0)?;
        // SAFETY: the machine is live, and the string outlives the call.
        if !unsafe { softlane_knows_cpu(generic.raw, c_string(cpu).as_ptr()) } {
            return Err(Error::UnknownCpu(cpu.into(), architecture));
        }
        target.cpu = cpu.into();
        let machine = TargetMachine::new(&target, 0)?;
        let features = architecture.notable_features().iter().map(|name| format!("+{name}"));
        // SAFETY: the machine is live, and the string outlives the call.
        let has =
            |flag: &String| unsafe { softlane_has_feature(machine.raw, c_string(flag).as_ptr()) };
        target.features = features.filter(has).collect();
        Ok(target)
    }

    /// Whether it has the feature with this LLVM name.
    pub fn has(&self, feature: &str) -> bool {
        self.features.iter().any(|flag| flag.strip_prefix('+') == Some(feature))
    }

    /// The value of `target-features`.
    pub fn feature_list(&self) -> String {
        self.features.join(",")
    }
}

/// What [`TargetMachine::emit`] can write.
#[derive(Clone, Copy)]
pub enum FileType {
    Assembly,
    Object,
}

/// A code generator. It is costly to warm up, so it is worth keeping; one thread uses it at a time.
pub struct TargetMachine {
    pub(super) raw: LLVMTargetMachineRef,
    target: TargetCpu,
}

// SAFETY: it belongs to no context or thread, and it is not `Sync`.
unsafe impl Send for TargetMachine {}

impl TargetMachine {
    /// `level` is the code generator's effort, from 0 to 3.
    pub fn new(target: &TargetCpu, level: u8) -> Result<Self, Error> {
        use LLVMCodeGenOptLevel::*;
        let _no_fork = initialize();
        let triple = c_string(target.architecture.triple());
        let (mut found, mut message) = (ptr::null_mut(), ptr::null_mut());
        let levels = [
            LLVMCodeGenLevelNone,
            LLVMCodeGenLevelLess,
            LLVMCodeGenLevelDefault,
            LLVMCodeGenLevelAggressive,
        ];
        // SAFETY: the strings outlive the calls, and `found` is used only if it was set.
        let raw = unsafe {
            if LLVMGetTargetFromTriple(triple.as_ptr(), &mut found, &mut message) != 0 {
                return Err(Error::Internal("the target registry", take_message(message)));
            }
            LLVMCreateTargetMachine(
                found,
                triple.as_ptr(),
                c_string(&target.cpu).as_ptr(),
                c_string(&target.feature_list()).as_ptr(),
                levels[usize::from(level.min(3))],
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelSmall,
            )
        };
        Ok(Self { raw, target: target.clone() })
    }

    pub fn target(&self) -> &TargetCpu {
        &self.target
    }

    /// Generates code for a verified module.
    pub fn emit(&self, module: Module, file_type: FileType) -> Result<Vec<u8>, Error> {
        self.generate(&module, module.raw, file_type)
    }

    /// Generates code from a copy of a verified module, since code generation changes its input.
    pub fn emit_copy(&self, module: &Module, file_type: FileType) -> Result<Vec<u8>, Error> {
        // SAFETY: the module is live. The copy belongs to its context, and goes with that.
        self.generate(module, unsafe { llvm_sys::core::LLVMCloneModule(module.raw) }, file_type)
    }

    fn generate(
        &self,
        module: &Module,
        raw: LLVMModuleRef,
        file_type: FileType,
    ) -> Result<Vec<u8>, Error> {
        let file_type = match file_type {
            FileType::Assembly => LLVMCodeGenFileType::LLVMAssemblyFile,
            FileType::Object => LLVMCodeGenFileType::LLVMObjectFile,
        };
        let (mut buffer, mut message) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: both are live, and of the two results only the one that was set is taken.
        let bytes = unsafe {
            softlane_split_long_blocks(raw);
            match LLVMTargetMachineEmitToMemoryBuffer(
                self.raw,
                raw,
                file_type,
                &mut message,
                &mut buffer,
            ) {
                0 => take_buffer(buffer),
                _ => return Err(Error::Internal("code generation", take_message(message))),
            }
        };
        module.check_diagnostics("code generation").map(|()| bytes)
    }
}

impl Drop for TargetMachine {
    fn drop(&mut self) {
        // SAFETY: it is ours, and nothing borrows it.
        unsafe { LLVMDisposeTargetMachine(self.raw) }
    }
}
