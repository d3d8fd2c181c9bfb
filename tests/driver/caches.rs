//! The data of pipeline caches, and pipelines that come from the disk cache.

use std::ffi::OsStr;
use std::path::Path;

use ash::vk::{self, PipelineCreateFlags as Flags, PipelineCreationFeedbackFlags as Feedback};

use crate::canvas::Points;
use crate::gpu::{Gpu, PATIENCE};
use crate::kernel::{Kernel, with_data};
use crate::process::{alone, eventually, has_machine_code};

const HEADER_BYTES: usize = size_of::<vk::PipelineCacheHeaderVersionOne>();
/// Nothing is compiled later, so a cache's data does not change by itself.
const EAGER: &[(&str, &str)] = &[("SOFTLANE_COMPILE", "eager")];

/// Where the code of a pipeline was found.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Found {
    Nowhere,
    InCache,
    OnDisk,
}

impl Gpu {
    fn cache_from(&self, data: &[u8]) -> vk::PipelineCache {
        let info = vk::PipelineCacheCreateInfo::default().initial_data(data);
        let cache = unsafe { self.create_pipeline_cache(&info, None) };
        self.own(cache, ash::Device::destroy_pipeline_cache)
    }

    fn data_of(&self, cache: vk::PipelineCache) -> Vec<u8> {
        unsafe { self.get_pipeline_cache_data(cache) }.unwrap()
    }

    /// Makes a compute and a graphics pipeline that write `number`, and checks that they do.
    fn use_both(&self, cache: vk::PipelineCache, number: u32) -> [Found; 2] {
        let data = self.buffer(1);
        let model = self.kernel(&data, "void main() {}");
        let glsl = with_data(&format!("void main() {{ data[0] = {number}; }}"));
        let info = self.pipeline_info(model.layout, &glsl);
        let (pipeline, compute) = self.create(|flags, request| unsafe {
            self.create_compute_pipelines(cache, &[info.flags(flags).push_next(request)], None)
        });
        self.run(|commands| self.dispatch(commands, &Kernel { pipeline, ..model }, 1));
        assert_eq!(data.read(), [number]);

        let (pipeline, graphics) = Points::of(&number.to_string()).with_info(self, |info| {
            self.create(|flags, request| unsafe {
                self.create_graphics_pipelines(cache, &[info.flags(flags).push_next(request)], None)
            })
        });
        let texels = self.paint(pipeline, |commands| self.points(commands, 1..3));
        assert_eq!(texels, [0, number, number, 0]);
        [compute, graphics]
    }

    /// Calls `create` so that it may not compile, and if that fails, so that it may.
    fn create(
        &self,
        create: impl Fn(
            Flags,
            &mut vk::PipelineCreationFeedbackCreateInfo,
        ) -> Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>,
    ) -> (vk::Pipeline, Found) {
        let attempt = |flags| {
            let mut feedback = vk::PipelineCreationFeedback::default();
            let mut request = vk::PipelineCreationFeedbackCreateInfo::default()
                .pipeline_creation_feedback(&mut feedback);
            let pipeline = create(flags, &mut request).map_err(|(_, code)| code)?[0];
            let is_hit = feedback.flags.contains(Feedback::APPLICATION_PIPELINE_CACHE_HIT);
            Ok::<_, vk::Result>((self.own(Ok(pipeline), ash::Device::destroy_pipeline), is_hit))
        };
        match attempt(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED) {
            Ok((pipeline, true)) => (pipeline, Found::InCache),
            Ok((pipeline, false)) => (pipeline, Found::OnDisk),
            Err(code) => {
                assert_eq!(code, vk::Result::PIPELINE_COMPILE_REQUIRED);
                (attempt(Flags::empty()).unwrap().0, Found::Nowhere)
            }
        }
    }
}

/// For a test that is alone in its process, while it has no instance.
fn set_variable(name: &str, value: impl AsRef<OsStr>) {
    unsafe { std::env::set_var(name, value) };
}

/// The data of a cache that has been used for `number`, on a device that has gone.
fn data_for(number: u32) -> Vec<u8> {
    let gpu = Gpu::new();
    let cache = gpu.cache_from(&[]);
    assert_eq!(gpu.use_both(cache, number), [Found::Nowhere; 2]);
    gpu.data_of(cache)
}

#[test]
fn data_serves_another_device_and_survives_a_merge() {
    alone(EAGER, || {
        let (gpu, data) = (Gpu::new(), [1, 2].map(data_for));
        let [first, second] = data.each_ref().map(|data| gpu.cache_from(data));
        assert_eq!(gpu.use_both(first, 1), [Found::InCache; 2]);
        assert_eq!(gpu.data_of(first), data[0]);

        unsafe { gpu.merge_pipeline_caches(first, &[second, second]) }.unwrap();
        let merged = gpu.data_of(first);
        assert_eq!(merged.len(), data[0].len() + data[1].len() - HEADER_BYTES);
        let found = [1, 2, 3].map(|number| gpu.use_both(gpu.cache_from(&merged), number));
        assert_eq!(found, [[Found::InCache; 2], [Found::InCache; 2], [Found::Nowhere; 2]]);
    });
}

#[test]
fn too_little_room_gets_the_records_that_fit() {
    let (gpu, whole) = (Gpu::new(), data_for(1));
    let cache = gpu.cache_from(&whole);
    let cut = |room: usize| {
        let (mut bytes, mut size) = (vec![0xAA; room + 1], room);
        let get = gpu.fp_v1_0().get_pipeline_cache_data;
        let result = unsafe { get(gpu.handle(), cache, &mut size, bytes.as_mut_ptr().cast()) };
        assert_eq!(result, vk::Result::INCOMPLETE);
        assert!(bytes.drain(size..).all(|byte| byte == 0xAA));
        bytes
    };
    assert_eq!(cut(HEADER_BYTES - 1), b"");
    assert_eq!(cut(HEADER_BYTES + 1), whole[..HEADER_BYTES]);
    let found = gpu.use_both(gpu.cache_from(&cut(whole.len() - 1)), 1);
    assert!(found.contains(&Found::InCache) && found.contains(&Found::Nowhere));
}

#[test]
fn damaged_or_foreign_data_is_a_miss() {
    let (gpu, whole) = (Gpu::new(), data_for(1));
    let mut random = fastrand::Rng::with_seed(1);
    // The header, the first record's key and length, and then anywhere.
    let start = 0..HEADER_BYTES + 40;
    for at in start.chain((0..100).map(|_| random.usize(..whole.len()))) {
        let mut flipped = whole.clone();
        flipped[at] ^= 0x80;
        for data in [&flipped, &whole[..at]] {
            let kept = gpu.data_of(gpu.cache_from(data)).len();
            assert!(kept < whole.len() && (at >= HEADER_BYTES || kept == HEADER_BYTES));
        }
    }
    let mut foreign = whole;
    foreign[HEADER_BYTES - 1] ^= 1;
    assert_eq!(gpu.use_both(gpu.cache_from(&foreign), 1), [Found::Nowhere; 2]);
}

#[test]
fn data_is_a_hit_only_for_the_user_who_made_it() {
    alone(&[("SOFTLANE_CACHE", "off")], || {
        let homes = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let live_in = |home: &Path| set_variable("XDG_STATE_HOME", home);
        let found = |data: &[u8]| {
            let gpu = Gpu::new();
            gpu.use_both(gpu.cache_from(data), 1)
        };
        live_in(homes[0].path());
        let ours = data_for(1);
        live_in(homes[1].path());
        assert_eq!(found(&ours), [Found::Nowhere; 2]);
        live_in(homes[0].path());
        assert_eq!(found(&ours), [Found::InCache; 2]);

        live_in("/dev/null".as_ref());
        assert_eq!(found(&ours), [Found::Nowhere; 2]);
        assert_eq!(found(&data_for(1)), [Found::InCache; 2]);
    });
}

#[test]
fn the_disk_serves_another_device_and_fills_its_cache() {
    let folder = tempfile::tempdir().unwrap();
    alone(&[("SOFTLANE_CACHE", folder.path().join("cache").to_str().unwrap())], || {
        assert_eq!(Gpu::new().use_both(vk::PipelineCache::null(), 1), [Found::Nowhere; 2]);
        let gpu = Gpu::new();
        let cache = gpu.cache_from(&[]);
        let found = [1, 1, 2].map(|number| gpu.use_both(cache, number));
        assert_eq!(found, [[Found::OnDisk; 2], [Found::InCache; 2], [Found::Nowhere; 2]]);
    });
}

#[test]
fn saving_compiles_nothing() {
    alone(&[("SOFTLANE_THREADS", "1"), ("SOFTLANE_COMPILE", "hot")], || {
        let gpu = Gpu::new();
        let cache = gpu.cache_from(&[]);
        Points::of("1").with_info(&gpu, |info| gpu.graphics_pipeline(cache, info));
        let data = gpu.data_of(cache);
        assert!(!has_machine_code());
        assert_eq!(gpu.use_both(gpu.cache_from(&data), 1), [Found::Nowhere, Found::InCache]);
    });
}

#[test]
fn data_that_was_made_eagerly_holds_machine_code() {
    alone(&[("SOFTLANE_THREADS", "1"), ("SOFTLANE_COMPILE", "eager")], || {
        let data = data_for(1);
        assert!(!has_machine_code());
        set_variable("SOFTLANE_COMPILE", "hot");
        let gpu = Gpu::new();
        let cache = gpu.cache_from(&data);
        Points::of("1").with_info(&gpu, |info| gpu.graphics_pipeline(cache, info));
        assert!(has_machine_code());
    });
}

#[test]
fn data_gains_machine_code_only_when_its_size_is_asked_for() {
    alone(&[("SOFTLANE_THREADS", "1"), ("SOFTLANE_COMPILE", "hot")], || {
        let gpu = Gpu::new();
        let (cache, buffer) = (gpu.cache_from(&[]), gpu.buffer(1 << 16));
        let model = gpu.kernel(&buffer, "void main() {}");
        let glsl = "layout(local_size_x = 64) in; void main() { data[gl_GlobalInvocationID.x]++; }";
        let pipeline = gpu.pipeline(cache, gpu.pipeline_info(model.layout, &with_data(glsl)));
        let kernel = Kernel { pipeline, ..model };
        let first = gpu.data_of(cache);
        eventually("the data grows", || {
            let mut size = gpu.data_of(cache).len();
            let (mut bytes, promised) = (vec![0u8; size], size);
            gpu.run(|commands| gpu.dispatch(commands, &kernel, 1 << 10));
            let get = gpu.fp_v1_0().get_pipeline_cache_data;
            let result = unsafe { get(gpu.handle(), cache, &mut size, bytes.as_mut_ptr().cast()) };
            assert_eq!((result, size), (vk::Result::SUCCESS, promised));
            size > first.len()
        });
    });
}

#[test]
fn code_with_checks_has_entries_of_its_own_whatever_the_time_limit() {
    let folder = tempfile::tempdir().unwrap();
    alone(&[("SOFTLANE_CACHE", folder.path().join("cache").to_str().unwrap())], || {
        for (timeout, check, expected) in [
            ("off", "off", Found::Nowhere),
            ("100", "off", Found::Nowhere),
            ("200", "off", Found::OnDisk),
            ("200", "on", Found::Nowhere),
            ("200", "on,nan", Found::Nowhere),
            ("300", "on", Found::OnDisk),
            ("off", "off", Found::OnDisk),
        ] {
            set_variable("SOFTLANE_TIMEOUT", timeout);
            set_variable("SOFTLANE_CHECK", check);
            let found = Gpu::new().use_both(vk::PipelineCache::null(), 1);
            assert_eq!(found, [expected; 2], "{timeout} {check}");
        }
    });
}

#[test]
fn a_hit_reports_a_loop_that_never_ends_under_the_name_of_its_own_pipeline() {
    alone(&[("SOFTLANE_TIMEOUT", "0.05")], || {
        let mut data = Vec::new();
        for (names, is_hit) in [([c"first", c"second"], false), ([c"third", c"fourth"], true)] {
            let gpu = Gpu::new();
            let (cache, buffer) = (gpu.cache_from(&data), gpu.buffer(1));
            let model = gpu.kernel(&buffer, "void main() {}");
            let glsl = with_data("void main() { while (data[0] == 0) {} }");
            let info = gpu.pipeline_info(model.layout, &glsl);
            let [(pipeline, found), (_, again)] = names.map(|name| {
                let (pipeline, found) = gpu.create(|flags, request| unsafe {
                    let infos = [info.flags(flags).push_next(request)];
                    gpu.create_compute_pipelines(cache, &infos, None)
                });
                let name = vk::DebugUtilsObjectNameInfoEXT::default().object_name(name);
                let utils = ash::ext::debug_utils::Device::new(&gpu.instance, &gpu);
                unsafe { utils.set_debug_utils_object_name(&name.object_handle(pipeline)) }
                    .unwrap();
                (pipeline, found)
            });
            assert_eq!((found == Found::InCache, again), (is_hit, Found::InCache));
            data = gpu.data_of(cache);

            let kernel = Kernel { pipeline, ..model };
            let fence = gpu.submit(gpu.record(|commands| gpu.dispatch(commands, &kernel, 1)));
            let waited = unsafe { gpu.wait_for_fences(&[fence.unwrap()], true, PATIENCE) };
            assert_eq!(waited, Err(vk::Result::ERROR_DEVICE_LOST));
            gpu.messages.expect(&format!("pipeline '{}'", names[0].to_str().unwrap()));
            gpu.is_lost.set(true);
        }
    });
}
