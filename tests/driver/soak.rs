//! Memory stays flat however much is created and destroyed. `make soak` runs these at full length.

use std::time::{Duration, Instant};

use ash::vk::{self, DescriptorType as Type};

use crate::canvas::Points;
use crate::gpu::Gpu;
use crate::images::image_kernel;
use crate::kernel::with_data;
use crate::picture::picture_info;
use crate::process::{alone, code_bytes, heap_bytes, status};

const THREADS: u32 = 8;
/// Memory is measured after each, when no device is left.
const STRETCHES: u32 = 5;

fn length() -> Option<Duration> {
    Some(Duration::from_secs(60 * std::env::var("SOAK_MINUTES").ok()?.parse::<u64>().unwrap()))
}

#[test]
fn devices_pipelines_and_images_on_many_threads_leave_nothing() {
    alone(&[], || {
        let stretch = length().unwrap_or_default() / STRETCHES;
        let measure = |number: u32| {
            let end = Instant::now() + stretch;
            let work = move |thread: u32| {
                let mut random = fastrand::Rng::with_seed((number * THREADS + thread).into());
                let rounds = std::iter::repeat_with(|| one_life(random.u32(1..1 << 20)));
                1 + rounds.take_while(|()| Instant::now() < end).count()
            };
            let threads =
                Vec::from_iter((0..THREADS).map(|it| std::thread::spawn(move || work(it))));
            let devices: usize = threads.into_iter().map(|thread| thread.join().unwrap()).sum();
            let (heap, resident) = (heap_bytes(), status("/proc/self", "VmRSS").unwrap());
            println!(
                "{devices} devices, then {} kB in use on the heap and {resident} resident",
                heap >> 10
            );
            heap
        };
        let heaps = Vec::from_iter((0..STRETCHES).map(measure));
        // LLVM's tables and a code generator for each thread stay, from whenever they are first needed.
        let kept = if length().is_some() { 1 << 20 } else { 8 << 20 };
        assert!(heaps[heaps.len() - 1] < heaps[1] + kept, "{heaps:?}");
    });
}

/// Uses a device for a dispatch that samples and for a draw, with pipelines of its own.
fn one_life(number: u32) {
    let gpu = Gpu::new();
    let groups = 1 << (number % 9);
    let data = gpu.buffer(64 * groups as usize);
    let kernel = image_kernel(
        &gpu,
        &data,
        (Type::COMBINED_IMAGE_SAMPLER, 1),
        "layout(local_size_x = 64) in;
        layout(binding = 1) uniform usampler2D picture;
        void main() { data[gl_GlobalInvocationID.x] = textureLod(picture, vec2(0.3), 0).r; }",
    );
    let (format, side) = (vk::Format::R32_UINT, 1 + number % 300);
    let picture =
        gpu.picture(picture_info(format, side, side), &vec![number; (side * side) as usize]);
    let view = gpu.picture_view(picture, format, vk::ImageUsageFlags::SAMPLED);
    let sampler = gpu.plain_sampler(vk::Filter::NEAREST);
    gpu.write_images(kernel.set, 1, Type::COMBINED_IMAGE_SAMPLER, &[(view, sampler)]);
    gpu.run(|commands| gpu.dispatch(commands, &kernel, groups));
    assert!(data.read().iter().all(|&word| word == number));
    let pipeline = Points::of("gl_VertexIndex + 1").build(&gpu);
    assert_eq!(gpu.paint(pipeline, |commands| gpu.points(commands, 1..3)), [0, 2, 3, 0]);
}

#[test]
fn destroyed_pipelines_leave_no_code_pages() {
    /// Each is compiled once, and loaded from the disk cache after that.
    const DIFFERENT: u32 = 20;
    const ALIVE_AT_ONCE: u32 = 200;
    let cache = tempfile::tempdir().unwrap();
    let folder = cache.path().join("cache");
    alone(&[("SOFTLANE_COMPILE", "eager"), ("SOFTLANE_CACHE", folder.to_str().unwrap())], || {
        let gpu = Gpu::new();
        let layout = gpu.layout(&[(Type::STORAGE_BUFFER, 1)], Default::default());
        let glsl = "layout(constant_id = 0) const uint value = 0; void main() { data[0] = value; }";
        let info = gpu.pipeline_info(layout, &with_data(glsl));
        let create = |number: u32| {
            let entries = [vk::SpecializationMapEntry { constant_id: 0, offset: 0, size: 4 }];
            let value = (number % DIFFERENT).to_ne_bytes();
            let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&value);
            let info = info.stage(info.stage.specialization_info(&constants));
            unsafe { gpu.create_compute_pipelines(Default::default(), &[info], None) }.unwrap()[0]
        };
        let count = if length().is_some() { 100_000 } else { 2 * ALIVE_AT_ONCE };
        for _ in 0..count / ALIVE_AT_ONCE {
            let pipelines = Vec::from_iter((0..ALIVE_AT_ONCE).map(create));
            assert!(code_bytes() >= 4096 * u64::from(ALIVE_AT_ONCE));
            pipelines.into_iter().for_each(|it| unsafe { gpu.destroy_pipeline(it, None) });
            assert_eq!(code_bytes(), 0);
        }
        println!("{count} pipelines left no code pages");
    });
}

#[test]
fn a_pipeline_that_is_made_for_each_dispatch_is_compiled_once() {
    alone(&[("SOFTLANE_COMPILE", "eager"), ("SOFTLANE_CACHE", "off")], || {
        let (gpu, glsl) = (Gpu::new(), "void main() { data[0] += 1; }");
        let data = gpu.buffer(1);
        let kernel = gpu.kernel(&data, glsl);
        let info = gpu.pipeline_info(kernel.layout, &with_data(glsl));
        let sizes = [0, 1, 2].map(|_| unsafe {
            let pipeline =
                gpu.create_compute_pipelines(Default::default(), &[info], None).unwrap()[0];
            gpu.run(|commands| {
                gpu.bind(commands, &kernel, &[]);
                gpu.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
                gpu.cmd_dispatch(commands, 1, 1, 1);
            });
            let size = code_bytes();
            gpu.destroy_pipeline(pipeline, None);
            assert_eq!(code_bytes(), size);
            size
        });
        assert_eq!(sizes, [sizes[0]; 3]);
    });
}
