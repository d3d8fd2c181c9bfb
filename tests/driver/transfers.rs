//! Memory, copies, fills, secondary command buffers and private data.

use ash::{ext, vk};

use crate::gpu::Gpu;

#[test]
fn fills_updates_and_copies_touch_only_their_ranges() {
    let gpu = Gpu::new();
    let (source, target) = (gpu.buffer(6), gpu.buffer(6));
    gpu.run(|commands| unsafe {
        gpu.cmd_fill_buffer(commands, source.handle, 4, 8, 7);
        gpu.cmd_update_buffer(commands, source.handle, 16, &9u32.to_ne_bytes());
        gpu.barrier(commands);
        let region = [vk::BufferCopy2::default().src_offset(8).dst_offset(4).size(12)];
        let info = vk::CopyBufferInfo2::default()
            .src_buffer(source.handle)
            .dst_buffer(target.handle)
            .regions(&region);
        gpu.cmd_copy_buffer2(commands, &info);
    });
    assert_eq!(source.read(), [0, 7, 7, 0, 9, 0]);
    assert_eq!(target.read(), [0, 7, 0, 9, 0, 0]);
}

#[test]
fn large_transfers_are_whole() {
    const WORDS: u32 = 1_000_003;
    let gpu = Gpu::new();
    let (source, target) = (gpu.buffer(WORDS as usize), gpu.buffer(WORDS as usize));
    source.write(&Vec::from_iter(0..WORDS));
    gpu.run(|commands| {
        gpu.copy(commands, &source, &target);
        gpu.barrier(commands);
        gpu.fill(commands, &source, 0x0102_0304);
    });
    assert!(target.read().into_iter().eq(0..WORDS));
    assert!(source.read().iter().all(|&word| word == 0x0102_0304));
}

#[test]
fn a_secondary_runs_in_its_place_on_every_submit() {
    let gpu = Gpu::new();
    let [a, b, c] = [1; 3].map(|words| gpu.buffer(words));
    let secondary = gpu.begin(vk::CommandBufferLevel::SECONDARY);
    gpu.copy(secondary, &a, &b);
    gpu.barrier(secondary);
    unsafe { gpu.end_command_buffer(secondary) }.unwrap();
    let primary = gpu.record(|commands| {
        unsafe { gpu.cmd_execute_commands(commands, &[secondary]) };
        gpu.copy(commands, &b, &c);
    });
    for word in [5, 6] {
        a.write(&[word]);
        gpu.wait(gpu.submit(primary).unwrap());
        assert_eq!(c.read(), [word]);
    }
}

#[test]
fn imported_host_memory_is_used_in_place() {
    #[repr(align(4096))]
    struct Page([u32; 1024]);
    const HOST: vk::ExternalMemoryHandleTypeFlags =
        vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;

    let mut page = Box::new(Page([1; 1024]));
    let pointer = page.0.as_mut_ptr().cast();
    let gpu = Gpu::new();
    unsafe {
        let mut properties = vk::MemoryHostPointerPropertiesEXT::default();
        let host = ext::external_memory_host::Device::new(&gpu.instance, &gpu);
        (host.fp().get_memory_host_pointer_properties_ext)(
            gpu.handle(),
            HOST,
            pointer,
            &mut properties,
        )
        .result()
        .unwrap();
        let mut import =
            vk::ImportMemoryHostPointerInfoEXT::default().handle_type(HOST).host_pointer(pointer);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(4096)
            .memory_type_index(properties.memory_type_bits.trailing_zeros())
            .push_next(&mut import);
        let memory = gpu.own(gpu.allocate_memory(&info, None), ash::Device::free_memory);
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(HOST);
        let info = vk::BufferCreateInfo::default()
            .size(6)
            .usage(vk::BufferUsageFlags::TRANSFER_DST)
            .push_next(&mut external);
        let buffer = gpu.own(gpu.create_buffer(&info, None), ash::Device::destroy_buffer);
        gpu.bind_buffer_memory(buffer, memory, 64).unwrap();
        gpu.run(|commands| gpu.cmd_fill_buffer(commands, buffer, 0, vk::WHOLE_SIZE, 2));
    }
    drop(gpu);
    assert_eq!(page.0[15..18], [1, 2, 1]);
}

#[test]
fn private_data_belongs_to_one_object_and_one_slot() {
    let gpu = Gpu::new();
    unsafe {
        let slots = [(); 2].map(|()| {
            gpu.own(
                gpu.create_private_data_slot(&Default::default(), None),
                ash::Device::destroy_private_data_slot,
            )
        });
        // Later fences are likely to get the address of the first.
        for _ in 0..3 {
            let fence = gpu.create_fence(&Default::default(), None).unwrap();
            assert_eq!(gpu.get_private_data(fence, slots[0]), 0);
            gpu.set_private_data(fence, slots[0], 1).unwrap();
            gpu.set_private_data(fence, slots[0], 2).unwrap();
            assert_eq!(slots.map(|slot| gpu.get_private_data(fence, slot)), [2, 0]);
            gpu.destroy_fence(fence, None);
        }
    }
}

#[test]
fn new_memory_is_poisoned_on_request() {
    crate::process::alone(&[("SOFTLANE_POISON", "0xa5")], || {
        assert_eq!(Gpu::new().buffer(3).read(), [0xa5a5_a5a5; 3]);
    });
}
