//! A device for one test. It destroys what the test made, and fails on any unexpected message.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_void};
use std::ops::Deref;
use std::sync::{Arc, Mutex};

use ash::{ext, khr, vk};
use libloading::Library;

/// Set by `loader`, to run other modules' tests under the validation layer.
pub const VALIDATE: &str = "DRIVER_TEST_VALIDATE";
/// In nanoseconds. It only turns a hang into a failure.
pub const PATIENCE: u64 = 60_000_000_000;

pub fn entry() -> ash::Entry {
    entry_from(softlane::get_instance_proc_addr)
}

pub fn entry_from_loader() -> ash::Entry {
    let loader = Box::leak(Box::new(unsafe { Library::new("libvulkan.so.1") }.unwrap()));
    entry_from(*unsafe { loader.get("vkGetInstanceProcAddr") }.unwrap())
}

/// Of the shared library, which stays open for as long as the first part lives.
pub fn entry_from_library() -> (Library, ash::Entry) {
    let library = unsafe { Library::new(crate::process::library()) }.unwrap();
    let entry = entry_from(*unsafe { library.get("vk_icdGetInstanceProcAddr") }.unwrap());
    (library, entry)
}

pub fn entry_from(get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr) -> ash::Entry {
    unsafe { ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr }) }
}

/// What a debug messenger has heard.
#[derive(Default)]
pub struct Messages(Arc<Mutex<Vec<String>>>);

impl Messages {
    pub fn messenger(&self) -> vk::DebugUtilsMessengerCreateInfoEXT<'_> {
        unsafe extern "system" fn hear(
            _: vk::DebugUtilsMessageSeverityFlagsEXT,
            _: vk::DebugUtilsMessageTypeFlagsEXT,
            data: *const vk::DebugUtilsMessengerCallbackDataEXT,
            messages: *mut c_void,
        ) -> vk::Bool32 {
            let text = unsafe { (*data).message_as_c_str() }.unwrap().to_string_lossy();
            unsafe { &*messages.cast::<Mutex<Vec<String>>>() }.lock().unwrap().push(text.into());
            vk::FALSE
        }
        use vk::DebugUtilsMessageTypeFlagsEXT as Kind;
        vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
            .message_type(Kind::GENERAL | Kind::VALIDATION)
            .pfn_user_callback(Some(hear))
            .user_data(Arc::as_ptr(&self.0).cast_mut().cast())
    }

    /// Takes the one message that there must be, which must contain `text`.
    #[track_caller]
    pub fn expect(&self, text: &str) {
        let messages = std::mem::take(&mut *self.0.lock().unwrap());
        assert!(matches!(&messages[..], [one] if one.contains(text)), "{text:?} in {messages:?}");
    }

    /// Takes all messages, of which the first must contain all of `texts`.
    #[track_caller]
    pub fn expect_all(&self, texts: &[&str]) {
        let messages = std::mem::take(&mut *self.0.lock().unwrap());
        let has_all = |first: &String| texts.iter().all(|text| first.contains(text));
        assert!(messages.first().is_some_and(has_all), "{texts:?} in {messages:?}");
    }

    #[track_caller]
    pub fn expect_none(&self) {
        assert_eq!(*self.0.lock().unwrap(), [""; 0]);
    }
}

type Features<'a> = [&'a mut dyn vk::ExtendsDeviceCreateInfo];
type Cleanup = Box<dyn FnOnce(&ash::Device)>;
type Destroy<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks>);

pub struct Gpu {
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    device: ash::Device,
    /// Of the first family.
    pub queues: [vk::Queue; 2],
    pub messages: Messages,
    /// Whether the test expects that.
    pub is_lost: Cell<bool>,
    messenger: vk::DebugUtilsMessengerEXT,
    cleanups: RefCell<Vec<Cleanup>>,
}

impl Deref for Gpu {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.device
    }
}

impl Gpu {
    pub fn new() -> Self {
        Self::with(&[], &mut [])
    }

    /// With these extensions and features too.
    pub fn with(extensions: &[&CStr], features: &mut Features) -> Self {
        let (entry, layers) = match std::env::var_os(VALIDATE) {
            None => (entry(), vec![]),
            Some(_) => (entry_from_loader(), vec![c"VK_LAYER_KHRONOS_validation".as_ptr()]),
        };
        Self::open_with(entry, &layers, "Softlane", (extensions, features))
    }

    pub fn open(entry: ash::Entry, layers: &[*const std::ffi::c_char]) -> Self {
        Self::open_named(entry, layers, "Softlane")
    }

    /// Opens the device whose name starts with `name`, and turns on every core feature.
    pub fn open_named(entry: ash::Entry, layers: &[*const std::ffi::c_char], name: &str) -> Self {
        Self::open_with(entry, layers, name, (&[], &mut []))
    }

    fn open_with(
        entry: ash::Entry,
        layers: &[*const std::ffi::c_char],
        name: &str,
        (more_extensions, more_features): (&[&CStr], &mut Features),
    ) -> Self {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let extensions = [
            ext::debug_utils::NAME,
            ext::headless_surface::NAME,
            ext::surface_maintenance1::NAME,
            khr::get_surface_capabilities2::NAME,
            khr::surface::NAME,
            khr::wayland_surface::NAME,
            khr::xcb_surface::NAME,
            khr::xlib_surface::NAME,
        ]
        .map(CStr::as_ptr);
        let info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_layer_names(layers)
            .enabled_extension_names(&extensions);
        unsafe {
            let instance = entry.create_instance(&info, None).unwrap();
            let messages = Messages::default();
            let messenger = ext::debug_utils::Instance::new(&entry, &instance)
                .create_debug_utils_messenger(&messages.messenger(), None)
                .unwrap();
            let is_named = |&physical: &vk::PhysicalDevice| {
                let properties = instance.get_physical_device_properties(physical);
                properties.device_name_as_c_str().unwrap().to_bytes().starts_with(name.as_bytes())
            };
            let devices = instance.enumerate_physical_devices().unwrap();
            let physical = devices.into_iter().find(is_named).expect(name);
            let family = instance.get_physical_device_queue_family_properties(physical)[0];
            let priorities = vec![1.0; family.queue_count.min(2) as usize];
            let mut feedback = vk::PhysicalDeviceAttachmentFeedbackLoopLayoutFeaturesEXT::default();
            let mut multi_draw = vk::PhysicalDeviceMultiDrawFeaturesEXT::default();
            let mut present_id = vk::PhysicalDevicePresentIdFeaturesKHR::default();
            let mut present_wait = vk::PhysicalDevicePresentWaitFeaturesKHR::default();
            let mut swapchain = vk::PhysicalDeviceSwapchainMaintenance1FeaturesEXT::default();
            let mut conditions = vk::PhysicalDeviceConditionalRenderingFeaturesEXT::default();
            let mut dynamic2 = vk::PhysicalDeviceExtendedDynamicState2FeaturesEXT::default();
            let mut dynamic3 = vk::PhysicalDeviceExtendedDynamicState3FeaturesEXT::default();
            let mut libraries = vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT::default();
            let mut local_read = vk::PhysicalDeviceDynamicRenderingLocalReadFeaturesKHR::default();
            let mut unused =
                vk::PhysicalDeviceDynamicRenderingUnusedAttachmentsFeaturesEXT::default();
            let mut vertex_input = vk::PhysicalDeviceVertexInputDynamicStateFeaturesEXT::default();
            let mut write_enable = vk::PhysicalDeviceColorWriteEnableFeaturesEXT::default();
            let mut vulkan11 = vk::PhysicalDeviceVulkan11Features::default();
            let mut vulkan12 = vk::PhysicalDeviceVulkan12Features::default();
            let mut vulkan13 = vk::PhysicalDeviceVulkan13Features::default();
            let mut features = vk::PhysicalDeviceFeatures2::default()
                .push_next(&mut feedback)
                .push_next(&mut multi_draw)
                .push_next(&mut present_id)
                .push_next(&mut present_wait)
                .push_next(&mut swapchain)
                .push_next(&mut conditions)
                .push_next(&mut dynamic2)
                .push_next(&mut dynamic3)
                .push_next(&mut libraries)
                .push_next(&mut vertex_input)
                .push_next(&mut write_enable)
                .push_next(&mut vulkan11)
                .push_next(&mut vulkan12)
                .push_next(&mut vulkan13);
            // Debian's validation layer is older than these.
            let mut newer: &[&CStr] = &[];
            if layers.is_empty() {
                features = features.push_next(&mut local_read).push_next(&mut unused);
                newer = &[
                    ext::dynamic_rendering_unused_attachments::NAME,
                    khr::dynamic_rendering_local_read::NAME,
                ];
            }
            instance.get_physical_device_features2(physical, &mut features);
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&priorities)];
            let wanted = [
                khr::push_descriptor::NAME,
                ext::attachment_feedback_loop_layout::NAME,
                ext::color_write_enable::NAME,
                ext::conditional_rendering::NAME,
                ext::extended_dynamic_state2::NAME,
                ext::extended_dynamic_state3::NAME,
                ext::external_memory_host::NAME,
                ext::graphics_pipeline_library::NAME,
                ext::vertex_input_dynamic_state::NAME,
                khr::pipeline_library::NAME,
                ext::multi_draw::NAME,
                ext::swapchain_maintenance1::NAME,
                khr::incremental_present::NAME,
                khr::present_id::NAME,
                khr::present_wait::NAME,
                khr::swapchain::NAME,
            ];
            // Another driver may lack some.
            let offered = instance.enumerate_device_extension_properties(physical).unwrap();
            let offered = offered.iter().map(|offer| offer.extension_name_as_c_str().unwrap());
            let extensions = Vec::from_iter(
                offered
                    .filter(|name| [&wanted[..], newer, more_extensions].concat().contains(name))
                    .map(CStr::as_ptr),
            );
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions)
                .push_next(&mut features);
            let info = more_features.iter_mut().fold(info, |info, more| info.push_next(*more));
            let device = instance.create_device(physical, &info, None).unwrap();
            let queues = [0, 1].map(|index| device.get_device_queue(0, index % family.queue_count));
            Self {
                entry,
                instance,
                physical,
                device,
                queues,
                messages,
                is_lost: Cell::new(false),
                messenger,
                cleanups: RefCell::default(),
            }
        }
    }

    /// Unwraps a new object, and destroys it with the device.
    pub fn own<T: Copy + 'static>(
        &self,
        object: ash::prelude::VkResult<T>,
        destroy: Destroy<T>,
    ) -> T {
        let object = object.unwrap();
        self.defer(move |device| unsafe { destroy(device, object, None) });
        object
    }

    /// Runs `cleanup` before the device is destroyed.
    pub fn defer(&self, cleanup: impl FnOnce(&ash::Device) + 'static) {
        self.cleanups.borrow_mut().push(Box::new(cleanup));
    }

    /// A mapped buffer of zeros, for every use.
    pub fn buffer(&self, words: usize) -> Buffer {
        self.buffer_for(words, vk::BufferUsageFlags::empty())
    }

    /// The same, for the uses of an extension too.
    pub fn buffer_for(&self, words: usize, more: vk::BufferUsageFlags) -> Buffer {
        use vk::BufferUsageFlags as Usage;
        let usage = more
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::UNIFORM_BUFFER
            | Usage::STORAGE_BUFFER
            | Usage::INDEX_BUFFER
            | Usage::VERTEX_BUFFER
            | Usage::INDIRECT_BUFFER
            | Usage::CONDITIONAL_RENDERING_EXT
            | Usage::SHADER_DEVICE_ADDRESS;
        let info = vk::BufferCreateInfo::default().size(4 * words as u64).usage(usage);
        unsafe {
            let handle = self.own(self.create_buffer(&info, None), ash::Device::destroy_buffer);
            let mut flags = vk::MemoryAllocateFlagsInfo::default()
                .flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(self.get_buffer_memory_requirements(handle).size)
                .push_next(&mut flags);
            let memory = self.own(self.allocate_memory(&info, None), ash::Device::free_memory);
            self.bind_buffer_memory(handle, memory, 0).unwrap();
            let data = self.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()).unwrap();
            Buffer { handle, memory, data: data.cast(), words }
        }
    }

    pub fn fence(&self) -> vk::Fence {
        self.own(
            unsafe { self.create_fence(&Default::default(), None) },
            ash::Device::destroy_fence,
        )
    }

    pub fn semaphore(&self) -> vk::Semaphore {
        let semaphore = unsafe { self.create_semaphore(&Default::default(), None) };
        self.own(semaphore, ash::Device::destroy_semaphore)
    }

    /// A command buffer that has been begun.
    pub fn begin(&self, level: vk::CommandBufferLevel) -> vk::CommandBuffer {
        self.begin_inheriting(level, Default::default())
    }

    pub fn begin_inheriting(
        &self,
        level: vk::CommandBufferLevel,
        inheritance: vk::CommandBufferInheritanceInfo,
    ) -> vk::CommandBuffer {
        unsafe {
            let pool = self.own(
                self.create_command_pool(&Default::default(), None),
                ash::Device::destroy_command_pool,
            );
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(pool)
                .level(level)
                .command_buffer_count(1);
            let commands = self.allocate_command_buffers(&info).unwrap()[0];
            let info = vk::CommandBufferBeginInfo::default().inheritance_info(&inheritance);
            self.begin_command_buffer(commands, &info).unwrap();
            commands
        }
    }

    pub fn record(&self, record: impl FnOnce(vk::CommandBuffer)) -> vk::CommandBuffer {
        let commands = self.begin(vk::CommandBufferLevel::PRIMARY);
        record(commands);
        unsafe { self.end_command_buffer(commands) }.unwrap();
        commands
    }

    pub fn submit(&self, commands: vk::CommandBuffer) -> ash::prelude::VkResult<vk::Fence> {
        let (fence, commands) = (self.fence(), [commands]);
        let info = vk::SubmitInfo::default().command_buffers(&commands);
        unsafe { self.queue_submit(self.queues[0], &[info], fence) }.map(|()| fence)
    }

    pub fn wait(&self, fence: vk::Fence) {
        unsafe { self.wait_for_fences(&[fence], true, PATIENCE) }.unwrap();
    }

    /// Records, submits and waits.
    pub fn run(&self, record: impl FnOnce(vk::CommandBuffer)) {
        self.wait(self.submit(self.record(record)).unwrap());
    }

    pub fn barrier(&self, commands: vk::CommandBuffer) {
        let barrier = [vk::MemoryBarrier2::default()
            .src_stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
            .src_access_mask(vk::AccessFlags2::MEMORY_WRITE)
            .dst_stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)
            .dst_access_mask(vk::AccessFlags2::MEMORY_READ | vk::AccessFlags2::MEMORY_WRITE)];
        unsafe {
            self.cmd_pipeline_barrier2(
                commands,
                &vk::DependencyInfo::default().memory_barriers(&barrier),
            )
        };
    }

    pub fn fill(&self, commands: vk::CommandBuffer, buffer: &Buffer, word: u32) {
        unsafe { self.cmd_fill_buffer(commands, buffer.handle, 0, vk::WHOLE_SIZE, word) };
    }

    pub fn copy(&self, commands: vk::CommandBuffer, source: &Buffer, target: &Buffer) {
        let region = vk::BufferCopy::default().size(4 * source.words as u64);
        unsafe { self.cmd_copy_buffer(commands, source.handle, target.handle, &[region]) };
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // After a failure, a queue may be waiting for something that will never come.
        if std::thread::panicking() {
            return;
        }
        unsafe {
            assert_eq!(self.device_wait_idle().is_err(), self.is_lost.get());
            self.cleanups.take().into_iter().rev().for_each(|cleanup| cleanup(&self.device));
            self.destroy_device(None);
            ext::debug_utils::Instance::new(&self.entry, &self.instance)
                .destroy_debug_utils_messenger(self.messenger, None);
            self.instance.destroy_instance(None);
        }
        assert_eq!(*self.messages.0.lock().unwrap(), [""; 0]);
    }
}

pub struct Buffer {
    pub handle: vk::Buffer,
    pub memory: vk::DeviceMemory,
    data: *mut u32,
    words: usize,
}

impl Buffer {
    pub fn read(&self) -> Vec<u32> {
        unsafe { std::slice::from_raw_parts(self.data, self.words) }.to_vec()
    }

    pub fn write(&self, words: &[u32]) {
        let mapped = unsafe { std::slice::from_raw_parts_mut(self.data, self.words) };
        mapped[..words.len()].copy_from_slice(words);
    }

    pub fn whole(&self) -> vk::DescriptorBufferInfo {
        vk::DescriptorBufferInfo { buffer: self.handle, offset: 0, range: vk::WHOLE_SIZE }
    }
}
