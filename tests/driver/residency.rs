//! Resident memory is in proportion to what is touched, and what is used densely gets huge pages.

use ash::vk;

use crate::gpu::Gpu;
use crate::process::{alone, eventually, mapped_bytes, status};

const MIB: usize = 1 << 20;

fn resident_bytes() -> usize {
    status("/proc/self", "RssAnon").unwrap().trim_end_matches(" kB").parse::<usize>().unwrap() << 10
}

fn mapped(gpu: &Gpu, bytes: usize) -> *mut u8 {
    let info = vk::MemoryAllocateInfo::default().allocation_size(bytes as u64);
    unsafe {
        let memory = gpu.own(gpu.allocate_memory(&info, None), ash::Device::free_memory);
        gpu.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()).unwrap().cast()
    }
}

/// The bytes of the mappings that have asked for huge pages. Whether they get them is the kernel's choice.
fn bytes_that_want_huge_pages() -> usize {
    let smaps = std::fs::read_to_string("/proc/self/smaps").unwrap();
    let field = |name| smaps.lines().filter_map(move |line| line.strip_prefix(name));
    let wanting = field("Size:").zip(field("VmFlags:")).filter(|(_, flags)| flags.contains(" hg"));
    wanting
        .map(|(size, _)| size.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10)
        .sum()
}

/// Too large to run inside `vkQueueSubmit`, and too small to fill a huge page.
fn work(gpu: &Gpu) -> vk::CommandBuffer {
    gpu.record(|commands| gpu.fill(commands, &gpu.buffer(MIB / 4), 1))
}

#[test]
#[cfg_attr(emulated, ignore = "the process's memory is mostly qemu's")]
fn a_word_in_each_allocation_costs_a_page() {
    alone(&[], || {
        let gpu = Gpu::new();
        let (work, page) = (work(&gpu), unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize);
        gpu.wait(gpu.submit(work).unwrap());
        for (count, bytes) in [(500, 64 << 10), (200, MIB), (100, 2 * MIB), (2, 128 * MIB)] {
            let (before, mut words) = (resident_bytes(), 0);
            for start in (0..count).map(|_| mapped(&gpu, bytes)) {
                for offset in (0..bytes).step_by(2 * MIB) {
                    unsafe { start.add(offset).write_volatile(1) };
                    words += 1;
                }
            }
            gpu.wait(gpu.submit(work).unwrap());
            let grown = resident_bytes().saturating_sub(before);
            assert!(grown < words * page + 2 * MIB, "{count} of {bytes} bytes hold {grown}");
        }
        assert_eq!(bytes_that_want_huge_pages(), 0);
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu asks for huge pages itself")]
fn large_private_arrays_cost_what_is_touched() {
    alone(&[("SOFTLANE_THREADS", "8"), ("SOFTLANE_COMPILE", "eager")], || {
        let gpu = Gpu::new();
        let data = gpu.buffer(2);
        let glsl = "layout(local_size_x = 16) in;
            void main() { uint large[100000]; large[data[1]] = 7; data[0] = large[data[0]]; }";
        gpu.run(|commands| gpu.dispatch(commands, &gpu.kernel(&data, glsl), 1));
        assert_eq!((data.read()[0], bytes_that_want_huge_pages()), (7, 0));
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu ignores advice on pages")]
fn what_the_program_or_a_transfer_fills_asks_for_huge_pages() {
    alone(&[], || {
        let setting = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
        let is_allowed = setting.is_ok_and(|it| !it.contains("[never]"));
        let from_the_fill_on = if is_allowed { 28 * MIB } else { 0 };
        let gpu = Gpu::new();
        let (work, start) = (work(&gpu), mapped(&gpu, 32 * MIB));
        let dense = unsafe { std::slice::from_raw_parts_mut(start.add(4 * MIB), 8 * MIB) };
        dense.fill(9);
        gpu.wait(gpu.submit(work).unwrap());
        eventually("the fill is noticed", || bytes_that_want_huge_pages() == from_the_fill_on);
        assert!(dense.iter().all(|&byte| byte == 9));

        let target = gpu.buffer(8 * MIB);
        gpu.run(|commands| unsafe { gpu.cmd_fill_buffer(commands, target.handle, 0, 8 << 20, 1) });
        assert!(!is_allowed || bytes_that_want_huge_pages() >= from_the_fill_on + 8 * MIB);
    });
}

#[test]
fn freed_memory_gives_back_its_pages_and_lends_its_addresses() {
    alone(&[], || {
        let gpu = Gpu::new();
        let before = (resident_bytes(), mapped_bytes());
        for round in 0..40 {
            let bytes = 16 * MIB + round * 4096;
            let info = vk::MemoryAllocateInfo::default().allocation_size(bytes as u64);
            unsafe {
                let memory = gpu.allocate_memory(&info, None).unwrap();
                let start = gpu.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()).unwrap();
                assert_eq!(start.cast::<u8>().read(), 0);
                start.cast::<u8>().write_bytes(1, bytes);
                gpu.free_memory(memory, None);
            }
        }
        eventually("the pages are back", || resident_bytes() < before.0 + 4 * MIB);
        // A new thread's arena takes 64 MiB of them.
        assert!(mapped_bytes() < before.1 + 320 * MIB as u64);
    });
}
