//! The driver through a process's life: loading, forking, unloading and exit.

use std::sync::Barrier;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{panic, thread};

use ash::vk;

use crate::gpu::{Buffer, Gpu, entry_from_library};
use crate::guest::{TWO_THREADS, run_compiled_code, run_on_both_threads};
use crate::kernel::with_data;
use crate::process::{alone, driver_threads, eventually, heap_bytes, mapped_bytes, status};

/// Turns a hang into a failure.
const ALARM_SECONDS: u32 = 120;

/// Runs `body` in a forked child, and returns what waits for the child to succeed.
fn fork(body: fn()) -> impl FnOnce() {
    let child = unsafe { libc::fork() };
    if child == 0 {
        unsafe {
            libc::alarm(ALARM_SECONDS);
            libc::_exit(panic::catch_unwind(body).is_err().into());
        }
    }
    move || {
        let mut status = -1;
        assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
    }
}

/// Compiles and destroys one pipeline after another, from when all have reached `start`.
fn compile_until(gpu: &Gpu, start: &Barrier, stop: &AtomicBool) {
    let layout = gpu.layout(&[(vk::DescriptorType::STORAGE_BUFFER, 1)], Default::default());
    let info = gpu.pipeline_info(layout, &with_data("void main() { data[data[0]] *= 3; }"));
    start.wait();
    while !stop.load(Relaxed) {
        unsafe {
            let made = gpu.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            gpu.destroy_pipeline(made.unwrap()[0], None);
        }
    }
}

#[test]
fn listing_devices_starts_no_thread_and_no_llvm() {
    /// LLVM's static constructors alone allocate more.
    const MOST_BYTES: usize = 192 << 10;
    alone(TWO_THREADS, || unsafe {
        let threads = || status("/proc/self", "Threads");
        let (threads_before, heap_before) = (threads(), heap_bytes());
        let (_library, entry) = entry_from_library();
        let instance = entry.create_instance(&Default::default(), None).unwrap();
        let [physical] = instance.enumerate_physical_devices().unwrap()[..] else { panic!() };
        let _ = instance.get_physical_device_properties(physical);
        let _ = instance.get_physical_device_features(physical);
        let _ = instance.get_physical_device_memory_properties(physical);
        let _ = instance.get_physical_device_format_properties(physical, vk::Format::R8_UNORM);
        instance.enumerate_device_extension_properties(physical).unwrap();
        assert_eq!(threads(), threads_before);
        let grown = || heap_bytes() - heap_before;
        assert!(grown() < MOST_BYTES, "{} bytes", grown());

        run_compiled_code(&Gpu::open(entry, &[]));
        assert!(grown() > 2 * MOST_BYTES, "LLVM took only {} bytes", grown());
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu aborts when a forked child starts a thread")]
fn a_forked_child_gets_workers_of_its_own() {
    alone(TWO_THREADS, || {
        let parent = Gpu::new();
        run_on_both_threads(&parent);
        fork(|| run_on_both_threads(&Gpu::new()))();
        run_on_both_threads(&parent);
    });
}

/// The first fork comes while LLVM is being started.
#[test]
#[cfg_attr(emulated, ignore = "qemu aborts when a forked child starts a thread")]
fn a_child_that_is_forked_amid_compilations_and_work_can_compile() {
    alone(TWO_THREADS, || {
        let gpu = Gpu::new();
        let (start, stop) = (Barrier::new(3), AtomicBool::new(false));
        let data = gpu.buffer(1);
        let work_in_child = || {
            let gpu = Gpu::new();
            run_compiled_code(&gpu);
            run_on_both_threads(&gpu);
        };
        let children = thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| compile_until(&Gpu::new(), &start, &stop));
            }
            start.wait();
            thread::sleep(Duration::from_millis(3));
            let first = fork(work_in_child);
            let spin = gpu.kernel(&data, "void main() { while (atomicOr(data[0], 0) == 0) {} }");
            gpu.submit(gpu.record(|commands| gpu.dispatch(commands, &spin, 2))).unwrap();
            let children = [first, fork(work_in_child), fork(work_in_child)];
            data.write(&[1]);
            stop.store(true, Relaxed);
            children
        });
        children.into_iter().for_each(|wait| wait());
    });
}

#[test]
#[cfg_attr(emulated, ignore = "the process's memory is mostly qemu's")]
fn the_library_can_be_unloaded_and_loaded_again_and_leaves_nothing() {
    fn round() {
        let (_library, entry) = entry_from_library();
        let gpu = Gpu::open(entry, &[]);
        run_compiled_code(&gpu);
        run_on_both_threads(&gpu);
    }
    // One arena, since another would be 64 MiB of address space.
    alone(&[TWO_THREADS, &[("MALLOC_ARENA_MAX", "1")]].concat(), || {
        // The thread's end runs its destructors, after the library has been closed.
        let used_after = |rounds| {
            (0..rounds).for_each(|_| thread::spawn(round).join().unwrap());
            assert_eq!(driver_threads().len(), 0);
            (heap_bytes(), mapped_bytes())
        };
        let (early, late) = (used_after(2), used_after(4));
        assert!(late.0 < early.0 + (128 << 10), "{early:?} grew to {late:?}");
        assert!(late.1 < early.1 + (32 << 20), "{early:?} grew to {late:?}");
    });
}

#[test]
fn the_process_may_exit_amid_compilations_and_work_and_compile_as_it_does() {
    /// Registered before the library is loaded, so it runs after any handler of the library's.
    extern "C" fn last_handler() {
        let (_library, entry) = entry_from_library();
        run_compiled_code(&Gpu::open(entry, &[]));
    }
    static START: Barrier = Barrier::new(2);
    static NEVER: AtomicBool = AtomicBool::new(false);
    alone(TWO_THREADS, || unsafe {
        libc::alarm(ALARM_SECONDS);
        libc::atexit(last_handler);
        let (_library, entry) = entry_from_library();
        let gpu = Gpu::open(entry.clone(), &[]);
        run_compiled_code(&gpu);
        let spin =
            gpu.kernel(&gpu.buffer(1), "void main() { while (atomicOr(data[0], 0) == 0) {} }");
        gpu.submit(gpu.record(|commands| gpu.dispatch(commands, &spin, 2))).unwrap();
        thread::spawn(|| compile_until(&Gpu::open(entry, &[]), &START, &NEVER));
        START.wait();
        libc::exit(0);
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu aborts when a forked child starts a thread")]
fn the_process_may_fork_and_exit_while_it_compiles_in_the_background() {
    /// Enough work to be hot, so that LLVM is at it when this returns.
    fn start_hot_work(gpu: &Gpu) -> (vk::Fence, Buffer) {
        let data = gpu.buffer(1);
        let kernel = gpu.kernel(&data, "void main() { atomicAdd(data[0], 1); }");
        let fence = gpu.submit(gpu.record(|commands| unsafe {
            gpu.bind(commands, &kernel, &[]);
            gpu.cmd_dispatch(commands, 1000, 1000, 1);
        }));
        let is_compiler =
            |thread| status(thread, "Name").is_some_and(|name| name == "softlane-jit");
        eventually("the compiler starts", || driver_threads().into_iter().any(is_compiler));
        (fence.unwrap(), data)
    }
    alone(&[TWO_THREADS, &[("SOFTLANE_COMPILE", "hot")]].concat(), || unsafe {
        libc::alarm(ALARM_SECONDS);
        let gpu = Gpu::new();
        start_hot_work(&gpu);
        fork(|| {
            let gpu = Gpu::new();
            let (fence, data) = start_hot_work(&gpu);
            gpu.wait(fence);
            assert_eq!(data.read(), [1_000_000]);
        })();
        start_hot_work(&gpu);
        libc::exit(0);
    });
}
