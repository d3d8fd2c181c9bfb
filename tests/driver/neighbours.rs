//! The driver shares a process with another LLVM, and with another driver.

use std::ffi::c_void;
use std::path::PathBuf;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use crate::gpu::{Gpu, entry_from_library, entry_from_loader};
use crate::guest::{TWO_THREADS, run_compiled_code, run_on_both_threads};
use crate::loader::manifest;
use crate::process::alone;

/// The same version as the driver's, so that every symbol has a twin.
fn shared_llvm() -> PathBuf {
    let folder = option_env!("LLVM_SYS_191_PREFIX").map(|prefix| PathBuf::from(prefix).join("lib"));
    folder.unwrap_or_default().join("libLLVM.so.19.1")
}

fn lavapipe() -> String {
    let manifests = std::fs::read_dir("/usr/share/vulkan/icd.d").into_iter().flatten().flatten();
    let paths = manifests.map(|entry| entry.path().display().to_string());
    let found: Vec<_> = paths.filter(|path| path.contains("/lvp_icd")).collect();
    assert!(!found.is_empty(), "lavapipe is needed; Debian has it in mesa-vulkan-drivers");
    found.join(":")
}

#[test]
#[cfg_attr(emulated, ignore = "it needs this machine's own programs and libraries")]
fn the_hosts_own_llvm_is_neither_used_nor_disturbed() {
    alone(TWO_THREADS, || unsafe {
        let llvm = Library::open(Some(&shared_llvm()), RTLD_NOW | RTLD_GLOBAL).unwrap();
        let first_target =
            llvm.get::<extern "C" fn() -> *mut c_void>("LLVMGetFirstTarget").unwrap();
        let add_target = llvm.get::<extern "C" fn()>("LLVMInitializeX86TargetInfo").unwrap();

        let (_library, entry) = entry_from_library();
        let gpu = Gpu::open(entry, &[]);
        run_compiled_code(&gpu);
        assert!(first_target().is_null(), "the driver registered a target with the host's LLVM");
        add_target();
        assert!(!first_target().is_null());
        run_compiled_code(&gpu);
    });
}

#[test]
#[cfg_attr(emulated, ignore = "it needs this machine's own programs and libraries")]
fn it_takes_turns_with_lavapipe_under_one_loader() {
    let manifest = manifest();
    let both = format!("{}:{}", lavapipe(), manifest.path().display());
    let drivers = [("VK_DRIVER_FILES", both.as_str()), ("VK_ICD_FILENAMES", both.as_str())];
    alone(&[TWO_THREADS, &drivers].concat(), || {
        let lavapipe = Gpu::open_named(entry_from_loader(), &[], "llvmpipe");
        let softlane = Gpu::open(entry_from_loader(), &[]);
        let data = lavapipe.buffer(1);
        for turn in 1..=2 {
            let kernel = lavapipe.kernel(&data, &format!("void main() {{ data[0] = {turn}; }}"));
            lavapipe.run(|commands| lavapipe.dispatch(commands, &kernel, 1));
            assert_eq!(data.read(), [turn]);
            run_compiled_code(&softlane);
        }
        drop(lavapipe);
        run_on_both_threads(&softlane);
    });
}
