//! Presenting returns before the image has been drawn, and all that depends on the image waits.

use std::ffi::{c_char, c_int, c_void};
use std::time::Duration;

use ash::prelude::VkResult;
use ash::{ext, khr, vk};
use x11rb::protocol::xproto::ConnectionExt;

use crate::chain::{Chain, IMAGES};
use crate::gpu::{Gpu, PATIENCE, entry};
use crate::process::{alone, driver_threads, eventually, status};
use crate::xvfb::Xvfb;

const SIZE: [u32; 2] = [37, 21];

/// The validation layer refuses to present an image that waits for the host.
fn unvalidated() -> Gpu {
    Gpu::open(entry(), &[])
}

/// Holds back what is submitted to the queue that paints, until it is released or dropped.
struct Hold(ash::Device, vk::Semaphore);

impl Hold {
    fn new(gpu: &Gpu) -> Self {
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        let created = unsafe { gpu.create_semaphore(&info, None) };
        let waits = [gpu.own(created, ash::Device::destroy_semaphore)];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&[1]);
        let submit = vk::SubmitInfo::default()
            .wait_semaphores(&waits)
            .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS])
            .push_next(&mut values);
        unsafe { gpu.queue_submit(gpu.queues[0], &[submit], vk::Fence::null()) }.unwrap();
        Self(ash::Device::clone(gpu), waits[0])
    }

    fn release(self) {}

    /// Releases it while `wait` runs, which must not return before that.
    fn release_during<T>(self, wait: impl FnOnce() -> T) -> T {
        let (device, semaphore) = (self.0.clone(), self.1);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(30));
                self.release();
            });
            let result = wait();
            assert_eq!(unsafe { device.get_semaphore_counter_value(semaphore) }, Ok(1));
            result
        })
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let signal = vk::SemaphoreSignalInfo::default().semaphore(self.1).value(1);
        unsafe { self.0.signal_semaphore(&signal) }.unwrap();
    }
}

fn acquire(gpu: &Gpu, chain: &Chain, timeout: u64) -> VkResult<u32> {
    let none = vk::Semaphore::null();
    unsafe { chain.api.acquire_next_image(chain.handle, timeout, none, gpu.fence()) }.map(|it| it.0)
}

/// Presents a frame with an id. Returns its pixels and its fence.
fn send(gpu: &Gpu, chain: &Chain, id: u64) -> (Vec<u32>, vk::Fence) {
    let index = acquire(gpu, chain, u64::MAX).unwrap();
    let (noise, done) = chain.paint(chain.images[index as usize], &[]);
    let (fences, ids) = ([gpu.fence()], [id]);
    let mut fence = vk::SwapchainPresentFenceInfoEXT::default().fences(&fences);
    let mut id = vk::PresentIdKHR::default().present_ids(&ids);
    let info = vk::PresentInfoKHR::default().push_next(&mut fence).push_next(&mut id);
    assert_eq!(chain.present_with(index, done, info), Ok(false));
    (noise, fences[0])
}

fn wait_for_id(gpu: &Gpu, chain: &Chain, id: u64, timeout: u64) -> VkResult<()> {
    let waiter = khr::present_wait::Device::new(&gpu.instance, gpu);
    unsafe { waiter.wait_for_present(chain.handle, id, timeout) }
}

#[test]
fn nothing_is_shown_signalled_or_given_back_until_the_image_is_drawn() {
    let tcp = ("127.0.0.1", &["-listen", "tcp"][..]);
    for (host, arguments) in [("", &[][..]), ("", &["-extension", "MIT-SHM"]), tcp] {
        let (server, gpu) = (Xvfb::start(24, host, arguments), unvalidated());
        let window = server.window(SIZE);
        let chain = Chain::new(&gpu, server.surface(&gpu, window), SIZE);
        let (before, hold) = (chain.show(), Hold::new(&gpu));
        let frames = [1, 2, 3].map(|id| send(&gpu, &chain, id));
        assert_eq!(acquire(&gpu, &chain, 0), Err(vk::Result::NOT_READY));
        assert_eq!(acquire(&gpu, &chain, 1_000_000), Err(vk::Result::TIMEOUT));
        assert_eq!(wait_for_id(&gpu, &chain, 1, 0), Err(vk::Result::TIMEOUT));
        assert_eq!(unsafe { gpu.get_fence_status(frames[0].1) }, Ok(false));
        server.assert_shows(window, SIZE, &before);

        assert_eq!(hold.release_during(|| acquire(&gpu, &chain, u64::MAX)), Ok(1));
        assert_eq!(wait_for_id(&gpu, &chain, 3, PATIENCE), Ok(()));
        server.assert_shows(window, SIZE, &frames[2].0);
        frames.iter().for_each(|&(_, fence)| gpu.wait(fence));
    }
}

#[test]
fn waiting_for_the_queue_or_the_device_and_destroying_the_swapchain_wait_for_the_image() {
    let (server, gpu) = (Xvfb::new(), unvalidated());
    let window = server.window(SIZE);
    let mut chain = Chain::new(&gpu, server.surface(&gpu, window), SIZE);
    let waits: [&dyn Fn(); 3] =
        [&|| chain.settle(), &|| unsafe { gpu.device_wait_idle() }.unwrap(), &|| unsafe {
            chain.api.destroy_swapchain(chain.handle, None)
        }];
    for wait in waits {
        let hold = Hold::new(&gpu);
        let noise = chain.send();
        hold.release_during(wait);
        server.assert_shows(window, SIZE, &noise);
    }
    assert_eq!(server.shared_images(), 0);
    chain.handle = vk::SwapchainKHR::null();
}

#[test]
fn an_image_without_a_semaphore_follows_the_earlier_work_of_its_queue_and_not_the_later() {
    let (server, gpu) = (Xvfb::new(), unvalidated());
    let window = server.window(SIZE);
    let chain = Chain::new(&gpu, server.surface(&gpu, window), SIZE);
    let (handles, indices) = ([chain.handle], [chain.acquire().unwrap().0]);
    let earlier = Hold::new(&gpu);
    let (noise, _) = chain.paint(chain.images[indices[0] as usize], &[]);
    let mut id = vk::PresentIdKHR::default().present_ids(&[1]);
    let info = vk::PresentInfoKHR::default().swapchains(&handles).image_indices(&indices);
    let presented = unsafe { chain.api.queue_present(gpu.queues[0], &info.push_next(&mut id)) };
    assert_eq!(presented, Ok(false));
    let _later = Hold::new(&gpu);
    assert_eq!(earlier.release_during(|| wait_for_id(&gpu, &chain, 1, PATIENCE)), Ok(()));
    server.assert_shows(window, SIZE, &noise);
}

#[test]
fn a_retired_swapchain_shows_what_it_had_queued_before_its_successor_does() {
    let (server, gpu) = (Xvfb::new(), unvalidated());
    let window = server.window(SIZE);
    let old = Chain::new(&gpu, server.surface(&gpu, window), SIZE);
    let new = {
        let hold = Hold::new(&gpu);
        for id in [1, 2] {
            send(&gpu, &old, id);
        }
        let new = old.replace(SIZE).unwrap();
        assert_eq!(wait_for_id(&gpu, &old, 2, 0), Err(vk::Result::TIMEOUT));
        hold.release();
        new
    };
    server.assert_shows(window, SIZE, &new.show());
    let waited = [2, 3].map(|id| wait_for_id(&gpu, &old, id, PATIENCE));
    assert_eq!(waited, [Ok(()), Err(vk::Result::ERROR_OUT_OF_DATE_KHR)]);
}

#[test]
fn slow_frames_do_not_make_an_acquisition_time_out() {
    let gpu = unvalidated();
    let chain = Chain::new(&gpu, gpu.headless_surface(), SIZE);
    Hold::new(&gpu).release_during(|| {
        for _ in 0..=IMAGES {
            let index = acquire(&gpu, &chain, 1).unwrap();
            chain.present(index, chain.paint(chain.images[index as usize], &[]).1).unwrap();
        }
    });
}

#[test]
fn a_queued_image_cannot_be_presented_again_or_released() {
    let gpu = unvalidated();
    let chain = Chain::new(&gpu, gpu.headless_surface(), SIZE);
    let _hold = Hold::new(&gpu);
    chain.send();
    let (_, done) = chain.paint(chain.images[0], &[]);
    assert_eq!(chain.present(0, done), Err(vk::Result::ERROR_UNKNOWN));
    gpu.messages.expect("has not been acquired");
    let maintenance = ext::swapchain_maintenance1::Device::new(&gpu.instance, &gpu);
    let info =
        vk::ReleaseSwapchainImagesInfoEXT::default().swapchain(chain.handle).image_indices(&[0]);
    assert!(unsafe { maintenance.release_swapchain_images(&info) }.is_err());
    gpu.messages.expect("has not been acquired");
}

#[test]
fn a_window_or_a_server_that_goes_while_an_image_is_queued_is_reported_by_the_next_call() {
    for (stops, why) in [(false, "its window no longer exists"), (true, "X server is closed")] {
        let (mut server, gpu) = (Xvfb::new(), unvalidated());
        let window = server.window(SIZE);
        let chain = Chain::new(&gpu, server.surface(&gpu, window), SIZE);
        let hold = Hold::new(&gpu);
        let (_, fence) = send(&gpu, &chain, 1);
        match stops {
            true => server.stop(),
            false => server.connection.destroy_window(window).unwrap().check().unwrap(),
        }
        hold.release();
        gpu.wait(fence);
        let lost = vk::Result::ERROR_SURFACE_LOST_KHR;
        assert_eq!(wait_for_id(&gpu, &chain, 1, PATIENCE), Err(lost));
        gpu.messages.expect(why);
        assert_eq!(acquire(&gpu, &chain, 0), Err(lost));
        gpu.messages.expect(why);
    }
}

#[test]
fn a_queued_image_needs_nothing_of_the_program_s_display() {
    type Open = unsafe extern "C" fn(*const c_char) -> *mut c_void;
    type Use = unsafe extern "C" fn(*mut c_void) -> c_int;
    alone(&[], || unsafe {
        let (server, gpu) = (Xvfb::new(), unvalidated());
        let library = libloading::Library::new("libX11.so.6").unwrap();
        let display = library.get::<Open>("XOpenDisplay").unwrap()(server.display.as_ptr());
        let call = |name: &str| library.get::<Use>(name).unwrap()(display);
        let window = server.window(SIZE);
        let info = vk::XlibSurfaceCreateInfoKHR::default().dpy(display).window(window.into());
        let xlib = khr::xlib_surface::Instance::new(&gpu.entry, &gpu.instance);
        let chain = Chain::new(&gpu, gpu.own_surface(xlib.create_xlib_surface(&info, None)), SIZE);

        // Xlib has the socket and a request for it, and would have to send that to let another in.
        let (hold, noise) = (Hold::new(&gpu), chain.send());
        call("XNoOp");
        call("XLockDisplay");
        hold.release();
        chain.settle();
        call("XUnlockDisplay");
        server.assert_shows(window, SIZE, &noise);

        let (hold, (_, fence)) = (Hold::new(&gpu), send(&gpu, &chain, 1));
        call("XCloseDisplay");
        hold.release();
        gpu.wait(fence);
        // Destroying the swapchain would need the display, so such a program just exits.
        std::mem::forget(chain);
    });
}

#[test]
fn the_thread_starts_with_the_first_image_and_ends_with_the_device() {
    alone(&[], || {
        let names = || driver_threads().into_iter().filter_map(|task| status(task, "Name"));
        let presenters = || names().filter(|name| name == "softlane-show").count();
        let gpu = unvalidated();
        let chain = Chain::new(&gpu, gpu.headless_surface(), SIZE);
        assert_eq!(presenters(), 0);
        chain.show();
        chain.show();
        assert_eq!(presenters(), 1);
        drop(chain);
        drop(gpu);
        eventually("the thread ends", || presenters() == 0);
    });
}

#[test]
fn the_child_of_a_fork_does_not_wait_for_its_parent_s_images() {
    alone(&[], || {
        let gpu = unvalidated();
        let chain = Chain::new(&gpu, gpu.headless_surface(), SIZE);
        let (hold, (_, fence)) = (Hold::new(&gpu), send(&gpu, &chain, 1));
        let mut status = -1;
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(60);
                chain.api.destroy_swapchain(chain.handle, None);
                libc::_exit(0);
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!(status, 0);
        hold.release();
        gpu.wait(fence);
    });
}
