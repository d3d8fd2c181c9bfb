//! When the driver starts LLVM, and that nobody waits for what nobody needs.

use std::path::Path;

use crate::dynamic_state::under_condition;
use crate::gpu::{Buffer, Gpu};
use crate::kernel::Kernel;
use crate::process::{alone, driver_threads, eventually, status};

fn is_compiling() -> bool {
    driver_threads()
        .iter()
        .any(|thread| status(thread, "Name").is_some_and(|it| it == "softlane-jit"))
}

/// A shader that takes LLVM seconds.
fn long_kernel(gpu: &Gpu, data: &Buffer) -> Kernel {
    let rounds = (0..4000).map(|n| format!("x = (x ^ x >> 15) * 747u + data[x & {n}];"));
    let rounds: String = rounds.collect();
    gpu.kernel(data, &format!("layout(local_size_x = 64) in; void main() {{ uint x = gl_GlobalInvocationID.x; {rounds} data[0] = x; }}"))
}

fn entries(folder: &Path) -> usize {
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.map(|path| if path.is_dir() { entries(&path) } else { 1 }).sum()
}

#[test]
fn a_short_run_of_a_long_shader_starts_no_compiler() {
    alone(
        &[("SOFTLANE_THREADS", "2"), ("SOFTLANE_CACHE", "off"), ("SOFTLANE_COMPILE", "hot")],
        || {
            let gpu = Gpu::new();
            let data = gpu.buffer(4096);
            let kernel = long_kernel(&gpu, &data);
            gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
            assert!(!is_compiling());
        },
    );
}

#[test]
fn destroying_the_device_abandons_a_compilation() {
    let folder = tempfile::tempdir().unwrap();
    let cache = ("SOFTLANE_CACHE", folder.path().to_str().unwrap());
    alone(&[("SOFTLANE_THREADS", "2"), ("SOFTLANE_COMPILE", "hot"), cache], || {
        let folder = std::env::var_os("SOFTLANE_CACHE").unwrap();
        let gpu = Gpu::new();
        let data = gpu.buffer(4096);
        let kernel = long_kernel(&gpu, &data);
        // The submission announces the work, which is then left out.
        let heavy = |commands| unsafe {
            gpu.bind(commands, &kernel, &[]);
            gpu.cmd_dispatch(commands, 60_000, 60_000, 1);
        };
        gpu.run(|commands| under_condition(&gpu, commands, (0, false), || heavy(commands)));
        eventually("the compiler starts", is_compiling);
        let before = entries(folder.as_ref());
        drop(gpu);
        eventually("the compiler stops", || driver_threads().is_empty());
        assert_eq!(entries(folder.as_ref()), before);
    });
}
