//! Drivers that misbehave, built from a line of C.

use std::process::Command;

use serde_json::json;

use crate::sandbox::{Finished, Sandbox};

pub const CRASHES: &str = "puts(\"last words\"); fflush(0); raise(SIGKILL);";
pub const HANGS: &str = "for (;;) pause();";

impl Sandbox {
    /// With a manifest at `path` that names `library`.
    pub fn with_manifest(self, path: &str, library: &str) -> Sandbox {
        let driver = json!({"library_path": library, "api_version": "1.3.0"});
        self.with(path, json!({"file_format_version": "1.0.0", "ICD": driver}).to_string())
    }

    /// With `NAME.json`, whose driver runs `body` when the loader first calls it.
    pub fn with_fake_driver(self, name: &str, body: &str) -> Sandbox {
        let headers = "#include <signal.h>\n#include <stdio.h>\n#include <unistd.h>";
        let source = format!("{headers}\nvoid *vk_icdGetInstanceProcAddr() {{ {body} }}");
        let sandbox = self.with("fake.c", source);
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "fake.c", "-o", &format!("{name}.so")]);
        Finished::of(compiler.current_dir(sandbox.path(""))).succeeds();
        sandbox.with_manifest(&format!("{name}.json"), &format!("./{name}.so"))
    }
}

/// The path of lavapipe's manifest.
pub fn lavapipe() -> String {
    let names = [format!("lvp_icd.{}.json", std::env::consts::ARCH), "lvp_icd.json".into()];
    let mut paths = names.into_iter().map(|name| format!("/usr/share/vulkan/icd.d/{name}"));
    let found = paths.find(|path| std::fs::exists(path).unwrap());
    found.expect("lavapipe is needed; Debian has it in mesa-vulkan-drivers")
}
