//! `SOFTLANE_PROFILE`.

use std::ffi::{CStr, CString};
use std::path::Path;

use ash::{ext, vk};
use softlane::profile::{Report, Row};

use crate::canvas::Points;
use crate::gpu::Gpu;
use crate::perf::set_name;
use crate::process::alone;

const VARIABLE: &str = "SOFTLANE_PROFILE";
/// Its point takes a million rounds if it is instance 1, and otherwise none.
const SPIN: &str = "void main() {
    color = 1;
    for (uint n = 0; n < value * 1000000; n++) color = color * color + n;
}";

/// Runs `body` in a process that is recorded, and gives it the means to read the report so far.
fn recorded(body: impl FnOnce(&dyn Fn() -> Report)) {
    let folder = tempfile::tempdir().unwrap();
    alone(&[(VARIABLE, folder.path().to_str().unwrap())], || {
        body(&|| Report::read(Path::new(&std::env::var(VARIABLE).unwrap())).unwrap())
    });
}

fn label(name: &CStr) -> vk::DebugUtilsLabelEXT<'_> {
    vk::DebugUtilsLabelEXT::default().label_name(name)
}

/// Their labels and runs, sorted.
fn labels_and_runs(rows: &[Row]) -> Vec<(&str, u64)> {
    let mut found =
        Vec::from_iter(rows.iter().map(|it| (it.label.as_deref().unwrap_or(""), it.runs)));
    found.sort();
    found
}

#[test]
fn a_slow_draw_is_named_among_many_of_one_pipeline() {
    recorded(|report| {
        let gpu = Gpu::new();
        let utils = ext::debug_utils::Device::new(&gpu.instance, &gpu);
        let pipeline = Points { fragment: SPIN, ..Points::of("gl_InstanceIndex") }.build(&gpu);
        set_name(&gpu, pipeline, c"dots");
        for _ in 0..5 {
            gpu.paint(pipeline, |commands| unsafe {
                for number in 0..500 {
                    let name = CString::new(format!("object {number}")).unwrap();
                    utils.cmd_begin_debug_utils_label(commands, &label(&name));
                    // No later draw hides the slow one.
                    let is_slow = u32::from(number == 317);
                    gpu.cmd_draw(commands, 1, 1, is_slow, is_slow);
                    utils.cmd_end_debug_utils_label(commands);
                }
            });
        }
        let report = report();
        let slowest = &report.draws[0];
        assert_eq!(slowest.name, "draw 317 of pass 0");
        assert_eq!(slowest.label.as_deref(), Some("object 317"));
        assert_eq!(slowest.pipeline.as_deref(), Some("dots"));
        assert_eq!(report.draws.len(), 500);
        assert!(report.draws.iter().all(|draw| draw.runs == 5));
        assert_eq!(labels_and_runs(&report.passes), [("", 5)]);
        assert_eq!(report.labels[0].name, "object 317");
        let in_draws: f64 = report.draws.iter().map(|draw| draw.times.cpu_ms).sum();
        assert!(in_draws <= report.passes[0].times.cpu_ms * 1.000_001);
    });
}

#[test]
fn a_pass_of_tiny_draws_keeps_its_counts_over_many_runs() {
    recorded(|report| {
        let gpu = Gpu::new();
        let pipeline = Points::of("1").build(&gpu);
        for _ in 0..40 {
            gpu.paint(pipeline, |commands| (0..200).for_each(|_| gpu.points(commands, 0..1)));
        }
        let report = report();
        assert_eq!(labels_and_runs(&report.passes), [("", 40)]);
        assert_eq!(labels_and_runs(&report.draws), [("", 40); 200]);
    });
}

#[test]
fn labels_nest_across_command_buffers_and_within_the_queues() {
    recorded(|report| unsafe {
        let gpu = Gpu::new();
        let utils = ext::debug_utils::Device::new(&gpu.instance, &gpu);
        let data = gpu.buffer(1);
        let kernel = gpu.kernel(&data, "void main() { data[0]++; }");
        utils.queue_begin_debug_utils_label(gpu.queues[0], &label(c"frame"));
        gpu.run(|commands| {
            gpu.dispatch(commands, &kernel, 1);
            utils.cmd_begin_debug_utils_label(commands, &label(c"two\nlines"));
            gpu.dispatch(commands, &kernel, 1);
        });
        gpu.run(|commands| {
            gpu.dispatch(commands, &kernel, 1);
            utils.cmd_end_debug_utils_label(commands);
            gpu.barrier(commands);
            gpu.copy(commands, &data, &gpu.buffer(1));
        });
        utils.queue_end_debug_utils_label(gpu.queues[0]);
        gpu.run(|commands| gpu.dispatch(commands, &kernel, 1));
        assert_eq!(data.read(), [4]);

        let report = report();
        let expected = [("", 1), ("frame", 1), ("frame > two\nlines", 2)];
        assert_eq!(labels_and_runs(&report.dispatches), expected);
        assert_eq!(labels_and_runs(&report.transfers), [("frame", 1)]);
        assert!(report.pipelines[0].name.starts_with("compute main "));
    });
}

#[test]
fn endless_new_labels_stop_being_told_apart_and_lose_no_run() {
    recorded(|report| unsafe {
        let gpu = Gpu::new();
        let utils = ext::debug_utils::Device::new(&gpu.instance, &gpu);
        let data = gpu.buffer(1);
        gpu.run(|commands| {
            for number in 0..10_000 {
                let name = CString::new(format!("{number} {}", "é".repeat(200))).unwrap();
                utils.cmd_begin_debug_utils_label(commands, &label(&name));
                gpu.fill(commands, &data, number);
                utils.cmd_end_debug_utils_label(commands);
            }
        });
        let report = report();
        assert!(report.processes[0].lacks_details);
        assert_eq!(report.labels.len(), 8192);
        assert!(report.labels.iter().all(|label| label.name.len() <= 256));
        assert_eq!(report.transfers.iter().map(|row| row.runs).sum::<u64>(), 10_000);
    });
}

#[test]
fn a_forked_child_that_is_killed_leaves_a_recording_of_its_own() {
    recorded(|report| {
        let dispatch = |gpu: &Gpu, workgroups| {
            let kernel = gpu.kernel(&gpu.buffer(1), "void main() { data[0] = 7; }");
            gpu.run(|commands| gpu.dispatch(commands, &kernel, workgroups));
        };
        // Several devices share the recording of their process.
        (0..2).for_each(|_| dispatch(&Gpu::new(), 1));
        let mut status = 0;
        unsafe {
            let child = libc::fork();
            if child == 0 {
                let gpu = Gpu::new();
                dispatch(&gpu, 2);
                libc::raise(libc::SIGKILL);
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!(libc::WTERMSIG(status), libc::SIGKILL);
        let report = report();
        let mut runs = Vec::from_iter(report.dispatches.iter().map(|it| (it.size[0], it.runs)));
        runs.sort();
        assert_eq!((report.processes.len(), runs), (2, vec![(1, 2), (2, 1)]));
    });
}
