//! A swapchain for tests, whose images are filled from buffers.

use std::cell::Cell;

use ash::prelude::VkResult;
use ash::vk::{self, ImageLayout, ImageUsageFlags as Usage};
use ash::{ext, khr};

use crate::gpu::{Gpu, PATIENCE};
use crate::picture::FIRST_LEVEL;

pub const IMAGES: usize = 3;

impl Gpu {
    pub fn surfaces(&self) -> khr::surface::Instance {
        khr::surface::Instance::new(&self.entry, &self.instance)
    }

    pub fn own_surface(&self, surface: VkResult<vk::SurfaceKHR>) -> vk::SurfaceKHR {
        let (surface, surfaces) = (surface.unwrap(), self.surfaces());
        self.defer(move |_| unsafe { surfaces.destroy_surface(surface, None) });
        surface
    }

    pub fn headless_surface(&self) -> vk::SurfaceKHR {
        let headless = ext::headless_surface::Instance::new(&self.entry, &self.instance);
        self.own_surface(unsafe { headless.create_headless_surface(&Default::default(), None) })
    }

    pub fn capabilities(&self, surface: vk::SurfaceKHR) -> VkResult<vk::SurfaceCapabilitiesKHR> {
        unsafe { self.surfaces().get_physical_device_surface_capabilities(self.physical, surface) }
    }
}

pub struct Chain<'a> {
    gpu: &'a Gpu,
    pub api: khr::swapchain::Device,
    pub info: vk::SwapchainCreateInfoKHR<'static>,
    pub handle: vk::SwapchainKHR,
    pub images: Vec<vk::Image>,
    /// How many images have been painted, which makes each one differ.
    painted: Cell<u64>,
    /// The bits that are set in every painted pixel.
    pub forced_bits: u32,
}

impl<'a> Chain<'a> {
    /// In the surface's first format.
    pub fn new(gpu: &'a Gpu, surface: vk::SurfaceKHR, [width, height]: [u32; 2]) -> Self {
        let formats =
            unsafe { gpu.surfaces().get_physical_device_surface_formats(gpu.physical, surface) };
        let info = vk::SwapchainCreateInfoKHR::default()
            .surface(surface)
            .min_image_count(IMAGES as u32)
            .image_format(formats.unwrap()[0].format)
            .image_extent(vk::Extent2D { width, height })
            .image_array_layers(1)
            .image_usage(Usage::TRANSFER_SRC | Usage::TRANSFER_DST)
            .pre_transform(vk::SurfaceTransformFlagsKHR::IDENTITY)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
            .present_mode(vk::PresentModeKHR::FIFO);
        Self::create(gpu, info).unwrap()
    }

    /// A swapchain that retires this one.
    pub fn replace(&self, [width, height]: [u32; 2]) -> VkResult<Self> {
        self.replace_with(self.info.image_extent(vk::Extent2D { width, height }))
    }

    pub fn replace_with(&self, info: vk::SwapchainCreateInfoKHR<'static>) -> VkResult<Self> {
        let mut new = Self::create(self.gpu, info.old_swapchain(self.handle))?;
        new.forced_bits = self.forced_bits;
        Ok(new)
    }

    pub fn create(gpu: &'a Gpu, info: vk::SwapchainCreateInfoKHR<'static>) -> VkResult<Self> {
        let api = khr::swapchain::Device::new(&gpu.instance, gpu);
        let handle = unsafe { api.create_swapchain(&info, None) }?;
        let images = unsafe { api.get_swapchain_images(handle) }?;
        Ok(Self { gpu, api, info, handle, images, painted: Cell::new(0), forced_bits: 0 })
    }

    /// The image's index, and whether the swapchain is suboptimal.
    pub fn acquire(&self) -> VkResult<(u32, bool)> {
        let (fence, none) = (self.gpu.fence(), vk::Semaphore::null());
        let acquired = unsafe { self.api.acquire_next_image(self.handle, PATIENCE, none, fence) }?;
        self.gpu.wait(fence);
        Ok(acquired)
    }

    /// Starts to fill an image with noise. Returns that, and a semaphore that says when it is there.
    pub fn paint(&self, image: vk::Image, waits: &[vk::Semaphore]) -> (Vec<u32>, vk::Semaphore) {
        let (gpu, extent) = (self.gpu, self.info.image_extent);
        let done = gpu.semaphore();
        let mut random = fastrand::Rng::with_seed(self.painted.replace(self.painted.get() + 1));
        let noise: Vec<_> =
            (0..extent.width * extent.height).map(|_| random.u32(..) | self.forced_bits).collect();
        let source = gpu.buffer(noise.len());
        source.write(&noise);
        let commands = [gpu.record(|commands| unsafe {
            let layout = ImageLayout::TRANSFER_DST_OPTIMAL;
            let region = vk::BufferImageCopy::default()
                .image_subresource(FIRST_LEVEL)
                .image_extent(extent.into());
            gpu.transition(commands, image, ImageLayout::UNDEFINED, layout);
            gpu.cmd_copy_buffer_to_image(commands, source.handle, image, layout, &[region]);
            gpu.transition(commands, image, layout, ImageLayout::PRESENT_SRC_KHR);
        })];
        let (stages, signals) = (vec![vk::PipelineStageFlags::ALL_COMMANDS; waits.len()], [done]);
        let submit = vk::SubmitInfo::default()
            .wait_semaphores(waits)
            .wait_dst_stage_mask(&stages)
            .command_buffers(&commands)
            .signal_semaphores(&signals);
        unsafe { gpu.queue_submit(gpu.queues[0], &[submit], vk::Fence::null()) }.unwrap();
        (noise, done)
    }

    /// On another queue than the one that paints. Returns whether the swapchain is suboptimal.
    pub fn present(&self, index: u32, wait: vk::Semaphore) -> VkResult<bool> {
        self.present_with(index, wait, Default::default())
    }

    /// As [`Self::present`], with the chain of `info`.
    pub fn present_with(
        &self,
        index: u32,
        wait: vk::Semaphore,
        info: vk::PresentInfoKHR,
    ) -> VkResult<bool> {
        let (waits, handles, indices) = ([wait], [self.handle], [index]);
        let info = info.wait_semaphores(&waits).swapchains(&handles).image_indices(&indices);
        unsafe { self.api.queue_present(self.gpu.queues[1], &info) }
    }

    /// Waits until all that has been presented is in its window.
    pub fn settle(&self) {
        unsafe { self.gpu.queue_wait_idle(self.gpu.queues[1]) }.unwrap();
    }

    /// One whole frame. Returns its pixels, once they are in the window.
    pub fn show(&self) -> Vec<u32> {
        let noise = self.send();
        self.settle();
        noise
    }

    /// Starts a frame, with only semaphores to order it. Returns its pixels.
    pub fn send(&self) -> Vec<u32> {
        let (ready, none) = (self.gpu.semaphore(), vk::Fence::null());
        let acquired = unsafe { self.api.acquire_next_image(self.handle, PATIENCE, ready, none) };
        let (index, is_suboptimal) = acquired.unwrap();
        let (noise, done) = self.paint(self.images[index as usize], &[ready]);
        assert_eq!((is_suboptimal, self.present(index, done)), (false, Ok(false)));
        noise
    }
}

impl Drop for Chain<'_> {
    fn drop(&mut self) {
        unsafe {
            assert_eq!(self.gpu.device_wait_idle().is_err(), self.gpu.is_lost.get());
            self.api.destroy_swapchain(self.handle, None);
        }
    }
}
