//! A null that the program should not have passed is named, and is not the driver's fault.

use std::ptr::{null, null_mut};

use ash::vk;

use crate::gpu::Gpu;

#[test]
fn the_argument_or_member_is_named() {
    let gpu = Gpu::new();
    let (device, raw, fence) = (gpu.handle(), gpu.fp_v1_0(), gpu.fence());
    let assert_names = |result: ash::prelude::VkResult<()>, message| {
        assert_eq!(result, Err(vk::Result::ERROR_UNKNOWN));
        gpu.messages.expect(message);
    };
    unsafe {
        assert_names(
            gpu.get_fence_status(vk::Fence::null()).map(drop),
            "vkGetFenceStatus: invalid usage: fence is VK_NULL_HANDLE",
        );
        assert_names(
            gpu.reset_fences(&[fence, vk::Fence::null()]),
            "an element of pFences is null",
        );
        let (info, out) = (vk::FenceCreateInfo::default(), &mut vk::Fence::null());
        assert_names(
            (raw.create_fence)(device, null(), null(), out).result(),
            "pCreateInfo is NULL",
        );
        assert_names(
            (raw.create_fence)(device, &info, null(), null_mut()).result(),
            "pFence is NULL",
        );
        assert_names((raw.reset_fences)(device, 1, null()).result(), "pFences is NULL");
        assert_eq!(
            (raw.queue_submit)(gpu.queues[0], 0, null(), vk::Fence::null()).result(),
            Ok(())
        );
        let list = gpu.instance.fp_v1_0().enumerate_physical_devices;
        let listed = list(gpu.instance.handle(), null_mut(), null_mut());
        assert_names(listed.result(), "pPhysicalDeviceCount is NULL");
        assert_names(
            gpu.signal_semaphore(&Default::default()),
            "VkSemaphoreSignalInfo::semaphore is VK_NULL_HANDLE",
        );
        let commands = [vk::CommandBuffer::null()];
        let submit = vk::SubmitInfo::default().command_buffers(&commands);
        assert_names(
            gpu.queue_submit(gpu.queues[0], &[submit], fence),
            "an element of VkSubmitInfo::pCommandBuffers is null",
        );
    }
}

#[test]
fn a_null_in_a_recorded_command_fails_the_recording() {
    let gpu = Gpu::new();
    let data = gpu.buffer(1);
    let cases: [(&dyn Fn(_), _); 2] = unsafe {
        [
            (
                &|commands| gpu.cmd_copy_buffer(commands, data.handle, vk::Buffer::null(), &[]),
                "vkCmdCopyBuffer: invalid usage: dstBuffer is VK_NULL_HANDLE",
            ),
            (
                &|commands| gpu.cmd_execute_commands(commands, &[vk::CommandBuffer::null()]),
                "an element of pCommandBuffers is null",
            ),
        ]
    };
    for (record, message) in cases {
        let commands = gpu.begin(vk::CommandBufferLevel::PRIMARY);
        record(commands);
        gpu.fill(commands, &data, 1);
        gpu.messages.expect(message);
        assert_eq!(unsafe { gpu.end_command_buffer(commands) }, Err(vk::Result::ERROR_UNKNOWN));
        gpu.messages.expect("an earlier command could not be recorded");
    }
}
