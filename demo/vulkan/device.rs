//! A logical device with everything enabled, the objects that it owns, and its queue.

use std::ffi::CString;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ash::prelude::VkResult;
use ash::vk;

use super::driver::{Driver, Instance, extension_names};
use super::features::Features;

pub struct Device {
    pub name: String,
    pub(super) api: ash::Device,
    physical: vk::PhysicalDevice,
    memory: vk::PhysicalDeviceMemoryProperties,
    pub features: Features,
    pub limits: vk::PhysicalDeviceLimits,
    extensions: Vec<CString>,
    queue_family: u32,
    instance: Instance,
}

impl Device {
    /// Opens the driver's first device. Must be called before any thread is started.
    pub fn open(driver: &Driver) -> Result<Device> {
        let instance = Instance::new(driver)?;
        let api = &instance.api;
        // SAFETY: the instance is alive.
        let devices = unsafe { api.enumerate_physical_devices() };
        let physical = *devices.context("cannot list devices")?.first().context("no device")?;
        // SAFETY: `physical` belongs to the instance.
        let (properties, memory, families, extensions) = unsafe {
            (
                api.get_physical_device_properties(physical),
                api.get_physical_device_memory_properties(physical),
                api.get_physical_device_queue_family_properties(physical),
                extension_names(&api.enumerate_device_extension_properties(physical)?),
            )
        };
        let version = properties.api_version;
        ensure!(version >= vk::API_VERSION_1_1, "the device does not offer Vulkan 1.1");
        let with = |flags| families.iter().position(|family| family.queue_flags.contains(flags));
        let compute = vk::QueueFlags::COMPUTE;
        let family = with(compute | vk::QueueFlags::GRAPHICS).or(with(compute));
        let queue_family = family.context("the device has no compute queue")? as u32;

        // Vulkan forbids these two beside their successors in the core.
        let superseded =
            [ash::ext::buffer_device_address::NAME, c"VK_AMD_negative_viewport_height"];
        let names = extensions.iter().filter(|name| !superseded.contains(&name.as_c_str()));
        let names: Vec<_> = names.map(|name| name.as_ptr()).collect();
        let queues = [vk::DeviceQueueCreateInfo::default()
            .queue_family_index(queue_family)
            .queue_priorities(&[1.0])];
        // SAFETY: only what the device has just offered is asked for.
        let (features, device) = unsafe {
            Features::query(&instance, physical, version, &extensions, |features| {
                let info = vk::DeviceCreateInfo::default()
                    .queue_create_infos(&queues)
                    .enabled_extension_names(&names)
                    .push_next(features);
                api.create_device(physical, &info, None)
            })
        };
        let api = device.context("cannot create the device")?;
        let limits = properties.limits;
        let name = properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into();
        Ok(Device {
            name,
            api,
            physical,
            memory,
            features,
            limits,
            extensions,
            queue_family,
            instance,
        })
    }

    /// Whether the device or its instance has an extension.
    pub fn has_extension(&self, name: &str) -> bool {
        let mut offered = self.extensions.iter().chain(&self.instance.extensions);
        offered.any(|extension| extension.as_bytes() == name.as_bytes())
    }

    pub(super) fn instance(&self) -> &ash::Instance {
        &self.instance.api
    }

    pub fn check_groups(&self, groups: [u32; 3]) -> Result<()> {
        check_counts(groups, self.limits.max_compute_work_group_count)
    }

    /// Those of a draw with a mesh shader.
    pub fn check_mesh_groups(&self, groups: [u32; 3], has_tasks: bool) -> Result<()> {
        ensure!(self.features.has("meshShader") == Some(true), Unsupported("mesh shaders".into()));
        let limits = &self.features.mesh_limits;
        let (each, all) = match has_tasks {
            true => (limits.max_task_work_group_count, limits.max_task_work_group_total_count),
            false => (limits.max_mesh_work_group_count, limits.max_mesh_work_group_total_count),
        };
        check_counts(groups, each)?;
        let total: u128 = groups.into_iter().map(u128::from).product();
        ensure!(total <= all.into(), "{total} workgroups is beyond the device's limit of {all}");
        Ok(())
    }

    pub(super) fn format_properties(&self, format: vk::Format) -> vk::FormatProperties {
        // SAFETY: the physical device belongs to the instance.
        unsafe { self.instance.api.get_physical_device_format_properties(self.physical, format) }
    }

    /// `None` if the device has no images of that format, type and usage.
    pub(super) fn image_limits(
        &self,
        info: &vk::ImageCreateInfo,
    ) -> Option<vk::ImageFormatProperties> {
        let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, .. } = *info;
        let (api, physical) = (&self.instance.api, self.physical);
        // SAFETY: the physical device belongs to the instance.
        unsafe {
            api.get_physical_device_image_format_properties(
                physical, format, image_type, tiling, usage, flags,
            )
        }
        .ok()
    }

    pub(super) fn allocate(
        &self,
        needs: vk::MemoryRequirements,
        properties: vk::MemoryPropertyFlags,
        flags: vk::MemoryAllocateFlags,
    ) -> Result<Owned<'_, vk::DeviceMemory>> {
        let fits = |(index, memory): &(u32, &vk::MemoryType)| {
            needs.memory_type_bits >> index & 1 == 1 && memory.property_flags.contains(properties)
        };
        let found = (0..).zip(self.memory.memory_types_as_slice()).find(fits);
        let (index, _) = found.context("the device has no suitable type of memory")?;
        let info =
            vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        let mut more = vk::MemoryAllocateFlagsInfo::default().flags(flags);
        let info = if flags.is_empty() { info } else { info.push_next(&mut more) };
        // SAFETY: the type is one of the device's.
        unsafe { self.create(ash::Device::allocate_memory, ash::Device::free_memory, &info) }
            .with_context(|| format!("cannot allocate {} bytes", needs.size))
    }

    /// Creates an object that is destroyed when the result is dropped.
    ///
    /// # Safety
    /// `info` is valid for `create`, and `destroy` is its counterpart.
    pub(super) unsafe fn create<Info, Handle: Copy>(
        &self,
        create: unsafe fn(&ash::Device, &Info, Allocator) -> VkResult<Handle>,
        destroy: Destroy<Handle>,
        info: &Info,
    ) -> VkResult<Owned<'_, Handle>> {
        // SAFETY: the caller's promise.
        let handle = unsafe { create(&self.api, info, None) }?;
        Ok(Owned { device: self, handle, destroy })
    }

    /// Runs the commands that `record` adds, and makes their writes visible to the host.
    /// Returns the time from submission to completion.
    ///
    /// # Safety
    /// The commands are valid, and the host is not using the memory that they write.
    pub(super) unsafe fn submit(
        &self,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> VkResult<Duration> {
        use ash::Device as Api;
        let api = &self.api;
        let pool = vk::CommandPoolCreateInfo::default().queue_family_index(self.queue_family);
        // SAFETY: the pool is private to this call, and outlives the work.
        unsafe {
            let pool = self.create(Api::create_command_pool, Api::destroy_command_pool, &pool)?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool.handle);
            let commands = api.allocate_command_buffers(&info.command_buffer_count(1))?;
            api.begin_command_buffer(commands[0], &vk::CommandBufferBeginInfo::default())?;
            record(commands[0]);
            self.barrier(commands[0]);
            api.end_command_buffer(commands[0])?;

            let queue = api.get_device_queue(self.queue_family, 0);
            let submit = vk::SubmitInfo::default().command_buffers(&commands);
            let start = Instant::now();
            api.queue_submit(queue, &[submit], vk::Fence::null())?;
            api.queue_wait_idle(queue)?;
            Ok(start.elapsed())
        }
    }

    /// Makes all earlier writes visible to later commands and to the host.
    ///
    /// # Safety
    /// `commands` is recording, and outside any render pass.
    pub(super) unsafe fn barrier(&self, commands: vk::CommandBuffer) {
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
        let before = vk::PipelineStageFlags::ALL_COMMANDS;
        let (after, flags) = (before | vk::PipelineStageFlags::HOST, vk::DependencyFlags::empty());
        // SAFETY: the caller's promise.
        unsafe {
            self.api.cmd_pipeline_barrier(commands, before, after, flags, &[barrier], &[], &[])
        }
    }
}

fn check_counts(groups: [u32; 3], limit: [u32; 3]) -> Result<()> {
    let fits = groups.iter().zip(&limit).all(|(count, limit)| count <= limit);
    ensure!(fits, "{groups:?} workgroups is beyond the device's limit of {limit:?}");
    Ok(())
}

/// Something optional in Vulkan that the device lacks.
#[derive(Debug, thiserror::Error)]
#[error("the device does not support {0}")]
pub struct Unsupported(pub String);

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: every object borrows the device, and `submit` leaves the queue idle.
        unsafe { self.api.destroy_device(None) }
    }
}

type Allocator<'a> = Option<&'a vk::AllocationCallbacks<'a>>;
type Destroy<Handle> = unsafe fn(&ash::Device, Handle, Allocator);

/// A Vulkan object, destroyed with its Rust value.
pub(super) struct Owned<'d, Handle: Copy> {
    pub device: &'d Device,
    pub handle: Handle,
    pub destroy: Destroy<Handle>,
}

impl<Handle: Copy> Drop for Owned<'_, Handle> {
    fn drop(&mut self) {
        // SAFETY: the handle came from this device, whose queue is idle between submissions.
        unsafe { (self.destroy)(&self.device.api, self.handle, None) }
    }
}
