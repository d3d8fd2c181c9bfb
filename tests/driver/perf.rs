//! `SOFTLANE_PERF=1`.

use std::ffi::CStr;
use std::fs;

use ash::{ext, vk};

use crate::canvas::Points;
use crate::gpu::Gpu;
use crate::kernel::{Kernel, with_data};
use crate::process::alone;

const PERF: &[(&str, &str)] = &[("SOFTLANE_PERF", "1")];

fn map_path() -> String {
    format!("/tmp/perf-{}.map", std::process::id())
}

pub fn set_name(gpu: &Gpu, object: impl vk::Handle, name: &CStr) {
    let info = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(object).object_name(name);
    unsafe { ext::debug_utils::Device::new(&gpu.instance, gpu).set_debug_utils_object_name(&info) }
        .unwrap();
}

/// Runs a compute shader on a device of its own.
fn run_compute(module_name: Option<&CStr>, pipeline_name: Option<&CStr>) {
    let gpu = Gpu::new();
    let data = gpu.buffer(1);
    let model = gpu.kernel(&data, "void main() {}");
    let info = gpu.pipeline_info(model.layout, &with_data("void main() { data[0] = 7; }"));
    module_name.inspect(|name| set_name(&gpu, info.stage.module, name));
    let pipeline = gpu.pipeline(vk::PipelineCache::null(), info);
    pipeline_name.inspect(|name| set_name(&gpu, pipeline, name));
    gpu.run(|commands| gpu.dispatch(commands, &Kernel { pipeline, ..model }, 1));
    assert_eq!(data.read(), [7]);
}

#[test]
fn code_that_runs_is_listed_by_name_at_addresses_of_its_own() {
    alone(PERF, || {
        let _ = fs::remove_file(map_path());
        run_compute(None, None);
        run_compute(Some(c"module"), None);
        run_compute(Some(c"module"), Some(c"two\nlines"));
        let gpu = Gpu::new();
        let pipeline = Points::of("1").build(&gpu);
        set_name(&gpu, pipeline, c"dots");
        gpu.paint(pipeline, |commands| gpu.points(commands, 0..1));

        let map = fs::read_to_string(map_path()).unwrap();
        fs::remove_file(map_path()).unwrap();
        let (mut ranges, mut names) = (Vec::new(), Vec::new());
        for line in map.lines() {
            let mut fields = line.splitn(3, ' ');
            let mut number = || u64::from_str_radix(fields.next().unwrap(), 16).unwrap();
            let start = number();
            ranges.push((start, start + number()));
            names.extend(fields);
        }
        assert!(names[0].starts_with("compute shader "), "{map}");
        assert_eq!(names[1..], ["module", "two lines", "dots (vertex)", "dots (fragment)"]);
        ranges.sort();
        assert!(ranges.windows(2).all(|pair| pair[0].1 <= pair[1].0), "{map}");
    });
}

#[test]
fn a_link_in_place_of_the_map_is_not_followed() {
    alone(PERF, || {
        let target = tempfile::NamedTempFile::new().unwrap();
        let _ = fs::remove_file(map_path());
        std::os::unix::fs::symlink(target.path(), map_path()).unwrap();
        run_compute(None, None);
        fs::remove_file(map_path()).unwrap();
        assert_eq!(fs::read(target.path()).unwrap(), b"");
    });
}
