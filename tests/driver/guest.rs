//! The driver leaves the host process as it found it.

use std::process::Command;

use crate::gpu::Gpu;
use crate::process::{alone, driver_threads, library, status};

/// With no interpreter and no disk cache, so that LLVM has to run.
pub const TWO_THREADS: &[(&str, &str)] =
    &[("SOFTLANE_THREADS", "2"), ("SOFTLANE_CACHE", "off"), ("SOFTLANE_COMPILE", "eager")];

/// Has LLVM compile a shader, and runs that.
pub fn run_compiled_code(gpu: &Gpu) {
    let data = gpu.buffer(1);
    let kernel = gpu.kernel(&data, "void main() { data[0] += 7; }");
    gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
    assert_eq!(data.read(), [7]);
}

/// Returns only once two threads have run its workgroups: the first waits for the last.
pub fn run_on_both_threads(gpu: &Gpu) {
    let data = gpu.buffer(1);
    let kernel = gpu.kernel(
        &data,
        "void main() { atomicAdd(data[0], 1); while (atomicOr(data[0], 0) < 2) {} }",
    );
    gpu.run(|commands| gpu.dispatch(commands, &kernel, 2));
    assert_eq!(data.read(), [2]);
}

#[test]
fn only_the_loaders_entry_points_are_exported() {
    let output =
        Command::new("nm").args(["-D", "--defined-only", "-j"]).arg(library()).output().unwrap();
    let symbols = String::from_utf8(output.stdout).unwrap();
    assert_eq!(
        Vec::from_iter(symbols.lines()),
        [
            "vk_icdGetInstanceProcAddr",
            "vk_icdGetPhysicalDeviceProcAddr",
            "vk_icdNegotiateLoaderICDInterfaceVersion"
        ]
    );
}

#[test]
#[cfg_attr(emulated, ignore = "qemu's thread outlives the one that it runs")]
fn threads_start_with_real_work_and_end_with_the_last_device() {
    alone(TWO_THREADS, || {
        let threads = || status("/proc/self", "Threads");
        let before = threads();
        let (first, second) = (Gpu::new(), Gpu::new());
        let small = first.buffer(16);
        first.run(|commands| first.fill(commands, &small, 1));
        assert_eq!(threads(), before);

        run_on_both_threads(&first);
        run_on_both_threads(&second);
        assert_eq!(driver_threads().len(), 3, "two queues and one shared worker");
        drop(first);
        assert_eq!(driver_threads().len(), 2);
        drop(second);
        assert_eq!(driver_threads().len(), 0);
    });
}

#[test]
fn signals_are_neither_handled_nor_taken() {
    alone(TWO_THREADS, || {
        let handlers = || {
            Vec::from_iter((1..32).map(|signal| unsafe {
                let mut action = std::mem::zeroed::<libc::sigaction>();
                libc::sigaction(signal, std::ptr::null(), &mut action);
                action.sa_sigaction
            }))
        };
        let own_mask = || status("/proc/thread-self", "SigBlk");
        let before = (handlers(), own_mask());
        let gpu = Gpu::new();
        run_on_both_threads(&gpu);
        assert_eq!((handlers(), own_mask()), before);
        let blocks_interrupt = |thread| {
            u64::from_str_radix(&status(thread, "SigBlk").unwrap(), 16).unwrap()
                >> (libc::SIGINT - 1)
                & 1
                == 1
        };
        assert_eq!(Vec::from_iter(driver_threads().into_iter().map(blocks_interrupt)), [true; 2]);
    });
}

#[test]
fn no_page_is_both_writable_and_executable() {
    alone(TWO_THREADS, || {
        let gpu = Gpu::new();
        run_on_both_threads(&gpu);
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert_eq!(maps.lines().find(|line| line.split(' ').nth(1).unwrap().contains("wx")), None);
    });
}

#[test]
fn shaders_neither_see_nor_change_the_callers_float_state() {
    /// Flushes denormals and rounds towards zero, with every exception masked.
    const HOSTILE: u32 = if cfg!(target_arch = "x86_64") { 0xFFC0 } else { 0x1C0_0000 };
    #[cfg(target_arch = "aarch64")]
    fn swap_control(new: u32) -> u32 {
        let old: u64;
        unsafe {
            std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) u64::from(new))
        };
        old as u32
    }
    #[cfg(target_arch = "x86_64")]
    fn swap_control(new: u32) -> u32 {
        let mut old = 0u32;
        unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new) };
        old
    }
    alone(TWO_THREADS, || {
        let gpu = Gpu::new();
        let usual = swap_control(HOSTILE);
        // The small dispatch runs on this thread, and the large one on threads that it starts.
        for groups in [1, 50_000] {
            let data = gpu.buffer(groups);
            data.write(&vec![3; groups]);
            let kernel = gpu.kernel(
                &data,
                "void main() {
                    uint at = gl_WorkGroupID.x;
                    data[at] = floatBitsToUint(uintBitsToFloat(data[at]) * 0.5);
                }",
            );
            gpu.run(|commands| gpu.dispatch(commands, &kernel, groups as u32));
            assert!(data.read().iter().all(|&half| half == 2));
        }
        assert_eq!(swap_control(usual) & HOSTILE, HOSTILE);
    });
}
