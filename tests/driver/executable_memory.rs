//! Machine code where a policy denies the usual way to executable pages.

use std::io::{Read, Write};

use ash::vk;

use crate::gpu::{Buffer, Gpu};
use crate::guest::{TWO_THREADS, run_compiled_code};
use crate::kernel::{Kernel, with_data};
use crate::policy::Policy;
use crate::process::alone;

/// The interpreter has no clock.
const NEEDS_MACHINE_CODE: &str = "#extension GL_ARB_shader_clock : require
    layout(binding = 0) buffer Data { uint data[]; };
    void main() { data[0] = clock2x32ARB().x; }";

fn create_uninterpretable(gpu: &Gpu) -> Result<(), vk::Result> {
    let layout = gpu.layout(&[(vk::DescriptorType::STORAGE_BUFFER, 1)], Default::default());
    let info = gpu.pipeline_info(layout, NEEDS_MACHINE_CODE);
    let created = unsafe { gpu.create_compute_pipelines(Default::default(), &[info], None) };
    created.map(|all| unsafe { gpu.destroy_pipeline(all[0], None) }).map_err(|(_, code)| code)
}

/// The permissions of the mappings of files that have no name.
fn nameless_mappings() -> Vec<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let nameless = maps.lines().filter(|line| line.ends_with("(deleted)"));
    nameless.map(|line| line.split(' ').nth(1).unwrap().into()).collect()
}

/// A pipeline that writes `value`.
fn writing(gpu: &Gpu, model: &Kernel, value: u32) -> Kernel {
    let glsl = "layout(constant_id = 0) const uint value = 0; void main() { data[0] = value; }";
    let info = gpu.pipeline_info(model.layout, &with_data(glsl));
    let entries = [vk::SpecializationMapEntry { constant_id: 0, offset: 0, size: 4 }];
    let value = value.to_ne_bytes();
    let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&value);
    let info = info.stage(info.stage.specialization_info(&constants));
    let pipelines = unsafe { gpu.create_compute_pipelines(Default::default(), &[info], None) };
    Kernel { pipeline: pipelines.unwrap()[0], ..*model }
}

fn written_by(gpu: &Gpu, kernel: &Kernel, data: &Buffer) -> u32 {
    gpu.run(|commands| gpu.dispatch(commands, kernel, 1));
    data.read()[0]
}

fn assert_code_comes_from_files() {
    let descriptors = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    let (gpu, before) = (Gpu::new(), descriptors());
    assert_eq!(create_uninterpretable(&gpu), Ok(()));
    let data = gpu.buffer(1);
    let model = gpu.kernel(&data, "void main() {}");
    let kernels = Vec::from_iter((0..80).map(|value| writing(&gpu, &model, value)));
    let mappings = nameless_mappings();
    assert!((2..20).contains(&mappings.len()), "{mappings:?}");
    assert!(mappings.iter().all(|permissions| !permissions.contains('w')), "{mappings:?}");
    assert_eq!(descriptors(), before);
    for (value, kernel) in (0..).zip(kernels) {
        assert_eq!(written_by(&gpu, &kernel, &data), value);
        unsafe { gpu.destroy_pipeline(kernel.pipeline, None) };
    }
    drop(gpu);
    assert!(nameless_mappings().iter().all(|permissions| !permissions.contains('x')));
}

#[test]
#[cfg_attr(emulated, ignore = "qemu has no seccomp")]
fn machine_code_runs_under_the_kernels_deny_write_execute() {
    alone(TWO_THREADS, || {
        let refuse_gain = libc::c_ulong::from(libc::PR_MDWE_REFUSE_EXEC_GAIN);
        // Linux has it from 6.3 on. Before that, systemd uses the filter.
        if unsafe { libc::prctl(libc::PR_SET_MDWE, refuse_gain, 0usize, 0usize, 0usize) } != 0 {
            Policy::NoWriteThenExecute.impose();
        }
        assert_code_comes_from_files();
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu has no seccomp")]
fn machine_code_runs_without_memory_files() {
    alone(TWO_THREADS, || {
        Policy::NoMemoryFiles.impose();
        assert_code_comes_from_files();
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu has no seccomp")]
fn a_parent_and_its_child_keep_out_of_each_others_code() {
    alone(TWO_THREADS, || {
        Policy::NoWriteThenExecute.impose();
        let gpu = Gpu::new();
        let data = gpu.buffer(1);
        let model = gpu.kernel(&data, "void main() {}");
        let (mut from_parent, mut to_child) = std::io::pipe().unwrap();
        let child = unsafe { libc::fork() };
        if child == 0 {
            drop(to_child);
            let _ = from_parent.read(&mut [0]);
            let ran = std::panic::catch_unwind(|| run_compiled_code(&Gpu::new()));
            unsafe { libc::_exit(ran.is_err().into()) };
        }
        // This takes the page that was next when the child was made.
        let kernel = writing(&gpu, &model, 42);
        to_child.write_all(&[0]).unwrap();
        let mut status = -1;
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!((status, written_by(&gpu, &kernel, &data)), (0, 42));
        unsafe { gpu.destroy_pipeline(kernel.pipeline, None) };
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu has no seccomp")]
fn with_no_executable_memory_only_what_cannot_be_interpreted_is_refused() {
    alone(&[("SOFTLANE_COMPILE", "hot")], || {
        Policy::OnlyLibraries.impose();
        let gpu = Gpu::new();
        let data = gpu.buffer(2);
        data.write(&[0, 100_000]);
        // What cannot be undone gets machine code at its creation, where there is any.
        let glsl = "void main() { for (uint i = 0; i < data[1]; i++) atomicAdd(data[0], 2); }";
        assert_eq!(written_by(&gpu, &gpu.kernel(&data, glsl), &data), 200_000);
        assert_eq!(create_uninterpretable(&gpu), Err(vk::Result::ERROR_UNKNOWN));
        gpu.messages.expect("denied executable memory");
    });
}
