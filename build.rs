//! Links the parts of LLVM that the driver uses, statically, and builds the C++ shim.
//!
//! A static LLVM is hidden inside the library, so it cannot clash with another in the process.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const COMPONENTS: [&str; 5] = ["mcjit", "x86codegen", "aarch64codegen", "passes", "bitwriter"];
const SHIM: [&str; 5] = [
    "src/llvm_wrap/guest.cpp",
    "src/llvm_wrap/link.cpp",
    "src/llvm_wrap/pieces.cpp",
    "src/llvm_wrap/shim.cpp",
    "src/llvm_wrap/units.cpp",
];
const GDB_HOOKS: &str = "src/exec/tools/gdb_hooks.c";
/// What is changed in our copy of LLVM's archives. `guest.cpp` has the other half, and the reasons.
const RENAMES: [&str; 4] = [
    "--rename-section=.init_array=softlane_llvm_constructors",
    "--redefine-sym=__cxa_atexit=softlane_skip_destructor",
    "--redefine-sym=arc4random=softlane_random",
    // gdb takes a program's symbol of this name for that of `gdb_hooks.c`.
    "--redefine-sym=__jit_debug_descriptor=softlane_unused_jit_descriptor",
];
/// These get the prefix `softlane_` in that copy.
const REPLACED: &str = "stat stat64 lstat lstat64 fstat fstat64 mknod mallinfo2 __libc_single_threaded \
    compress2 compressBound uncompress crc32 ZSTD_CCtx_setParameter ZSTD_compress2 ZSTD_compressBound \
    ZSTD_createCCtx ZSTD_decompress ZSTD_freeCCtx ZSTD_getErrorName ZSTD_isError";

fn main() {
    for file in SHIM.iter().chain([&GDB_HOOKS]) {
        println!("cargo::rerun-if-changed={file}");
    }
    println!("cargo::rerun-if-env-changed=LLVM_SYS_191_PREFIX");
    println!("cargo::rerun-if-env-changed=LLVM_TARGET_PREFIX");
    println!("cargo::rerun-if-env-changed=OBJCOPY");
    // Tests that qemu cannot run are ignored by this.
    if env::var("HOST") != env::var("TARGET") {
        println!("cargo::rustc-cfg=emulated");
    }
    let Some(config) = find_llvm_config() else {
        println!(
            "cargo::error=LLVM 19 was not found. Install it (Debian and Ubuntu: llvm-19-dev), \
             or name its folder in LLVM_SYS_191_PREFIX."
        );
        return;
    };
    let ask = |args: &[&str]| output(&config, args).expect("llvm-config failed");

    // For another architecture, this machine's llvm-config speaks for that one's copy of LLVM.
    let (headers, folder) = match env::var_os("LLVM_TARGET_PREFIX").map(PathBuf::from) {
        Some(prefix) => (prefix.join("include"), prefix.join("lib")),
        None => (ask(&["--includedir"]).into(), ask(&["--libdir"]).into()),
    };

    let mut shim = cc::Build::new();
    shim.flags(ask(&["--cxxflags"]).split_whitespace().filter(|flag| !flag.starts_with("-I")));
    shim.cpp(true).cpp_link_stdlib(None).warnings(false).debug(false).flag("-fno-rtti");
    shim.include(headers).files(SHIM).compile("shim");

    let compiler = shim.get_compiler();
    let objcopy = env::var("OBJCOPY").ok();
    let objcopy = objcopy.or_else(|| output(compiler.path(), &["-print-prog-name=objcopy"]));
    let libraries = ask(&[&["--link-static", "--libs"], &COMPONENTS[..]].concat());
    for library in libraries.split_whitespace() {
        let objcopy = objcopy.as_deref().unwrap_or("objcopy");
        link_renamed_copy(objcopy, &folder, library.trim_start_matches("-l"));
    }
    link_standard_library(compiler.path());
    // Rust's own runtime has no `__clear_cache`, which LLVM and the driver call on ARM.
    println!("cargo::rustc-link-lib=gcc");

    // LLVM's tables and the shared routines are never freed, so each unloading would leak them.
    // Loaders also open a driver several times as a program starts, which then costs nothing.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    // Caches tell builds apart by it, and not every linker adds one unasked.
    println!("cargo::rustc-link-arg=-Wl,--build-id");
    build_gdb_hooks();
}

/// A shared object of a few kilobytes, which the library carries as data.
fn build_gdb_hooks() {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let status = Command::new(cc::Build::new().get_compiler().path())
        .args(["-shared", "-fPIC", "-nostdlib", GDB_HOOKS, "-o"])
        .arg(folder.join("gdb_hooks.so"))
        .status()
        .expect("cannot run the C compiler");
    assert!(status.success(), "{GDB_HOOKS} could not be compiled");
}

/// Changing the archives, unlike a linker script, works with any linker and in dependent crates.
fn link_renamed_copy(objcopy: &str, folder: &Path, library: &str) {
    let original = folder.join(format!("lib{library}.a"));
    let copies = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let status = Command::new(objcopy)
        .args(RENAMES)
        .args(
            REPLACED
                .split_whitespace()
                .map(|name| format!("--redefine-sym={name}=softlane_{name}")),
        )
        .args([&original, &copies.join(format!("libsoftlane_{library}.a"))])
        .status()
        .expect("cannot run objcopy; install binutils, or name it in OBJCOPY");
    assert!(status.success(), "objcopy could not copy {}", original.display());
    println!("cargo::rustc-link-lib=static:-bundle=softlane_{library}");
}

/// Statically where that is installed, since a host may bring an older libstdc++ of its own, as
/// conda's programs do.
fn link_standard_library(compiler: &Path) {
    let found = output(compiler, &["-print-file-name=libstdc++.a"]).map(PathBuf::from);
    match found.as_deref().filter(|archive| archive.is_absolute()).and_then(Path::parent) {
        Some(folder) => {
            println!("cargo::rustc-link-search=native={}", folder.display());
            println!("cargo::rustc-link-lib=static:-bundle=stdc++");
        }
        None => println!("cargo::rustc-link-lib=stdc++"),
    }
}

fn find_llvm_config() -> Option<String> {
    let named = env::var("LLVM_SYS_191_PREFIX").map(|dir| format!("{dir}/bin/llvm-config"));
    named
        .into_iter()
        .chain(["llvm-config-19", "llvm-config"].map(String::from))
        .find(|config| output(config, &["--version"]).is_some_and(|v| v.starts_with("19.")))
}

fn output(program: impl AsRef<Path>, args: &[&str]) -> Option<String> {
    let done = Command::new(program.as_ref()).args(args).output().ok()?;
    done.status.success().then(|| String::from_utf8_lossy(&done.stdout).trim().to_owned())
}
