//! Links the parts of LLVM that the driver uses, statically, and builds the C++ shim.
//!
//! A static LLVM is hidden inside the library, so it cannot clash with another in the process.

use std::process::Command;

const COMPONENTS: [&str; 5] = ["mcjit", "x86codegen", "aarch64codegen", "passes", "bitwriter"];
const SHIM: &str = "src/llvm_wrap/shim.cpp";

fn main() {
    println!("cargo::rerun-if-changed={SHIM}");
    println!("cargo::rerun-if-env-changed=LLVM_SYS_191_PREFIX");
    let Some(config) = find_llvm_config() else {
        println!(
            "cargo::error=LLVM 19 was not found. Install it (Debian and Ubuntu: llvm-19-dev \
             libzstd-dev zlib1g-dev), or name its folder in LLVM_SYS_191_PREFIX."
        );
        return;
    };
    let ask = |args: &[&str]| output(&config, args).expect("llvm-config failed");

    let mut shim = cc::Build::new();
    for flag in ask(&["--cxxflags"]).split_whitespace() {
        shim.flag(flag);
    }
    shim.cpp(true).warnings(false).debug(false).flag("-fno-rtti").file(SHIM).compile("shim");

    println!("cargo::rustc-link-search=native={}", ask(&["--libdir"]));
    for library in ask(&[&["--link-static", "--libs"], &COMPONENTS[..]].concat()).split_whitespace()
    {
        println!("cargo::rustc-link-lib=static:-bundle={}", library.trim_start_matches("-l"));
    }
    let system = ask(&["--link-static", "--system-libs"]);
    for library in ["z", "zstd"] {
        if system.split_whitespace().any(|flag| flag.strip_prefix("-l") == Some(library)) {
            println!("cargo::rustc-link-lib={library}");
        }
    }
}

fn find_llvm_config() -> Option<String> {
    let named = std::env::var("LLVM_SYS_191_PREFIX").map(|dir| format!("{dir}/bin/llvm-config"));
    named
        .into_iter()
        .chain(["llvm-config-19", "llvm-config"].map(String::from))
        .find(|config| output(config, &["--version"]).is_some_and(|v| v.starts_with("19.")))
}

fn output(program: &str, args: &[&str]) -> Option<String> {
    let done = Command::new(program).args(args).output().ok()?;
    done.status.success().then(|| String::from_utf8_lossy(&done.stdout).trim().to_owned())
}
