//! Swapchains on a Wayland compositor.

use ash::{khr, vk};

use crate::chain::{Chain, IMAGES};
use crate::gpu::{Gpu, PATIENCE};
use crate::weston::{BACKGROUND, SCREEN, Weston};

fn colours(image: &[u32]) -> Vec<[u8; 3]> {
    image.iter().map(|pixel| [16, 8, 0].map(|shift| (pixel >> shift) as u8)).collect()
}

#[test]
fn frames_reach_the_screen_in_both_modes_and_at_a_new_size() {
    let (mut weston, gpu) = (Weston::new(), Gpu::new());
    let fifo = weston.chain(&gpu);
    let capabilities = gpu.capabilities(fifo.info.surface).unwrap();
    assert_eq!(capabilities.current_extent, vk::Extent2D { width: u32::MAX, height: u32::MAX });
    for _ in 0..=IMAGES {
        let image = fifo.show();
        assert_eq!(weston.screenshot(SCREEN), colours(&image));
    }
    assert_eq!(weston.shared_images(), IMAGES);

    let size = [38, 22];
    let smaller = fifo.replace(size).unwrap();
    let mailbox = smaller.replace_with(smaller.info.present_mode(vk::PresentModeKHR::MAILBOX));
    let mailbox = mailbox.unwrap();
    let images: Vec<_> = (0..10 * IMAGES).map(|_| mailbox.show()).collect();
    assert_eq!(weston.screenshot(size), colours(images.last().unwrap()));
    drop((fifo, smaller));
    assert_eq!(weston.shared_images(), IMAGES);
}

#[test]
fn an_image_is_not_given_back_while_the_compositor_shows_it() {
    let (mut weston, gpu) = (Weston::new(), Gpu::new());
    let chain = weston.chain(&gpu);
    let image = chain.show();
    for _ in 1..IMAGES {
        chain.paint(chain.images[chain.acquire().unwrap().0 as usize], &[]);
    }
    assert_eq!(weston.screenshot(SCREEN), colours(&image));
    let (fence, none) = (gpu.fence(), vk::Semaphore::null());
    let acquired = unsafe { chain.api.acquire_next_image(chain.handle, 0, none, fence) };
    assert_eq!(acquired, Err(vk::Result::NOT_READY));
}

#[test]
fn premultiplied_alpha_lets_the_background_through() {
    let (mut weston, gpu) = (Weston::new(), Gpu::new());
    let opaque = weston.chain(&gpu);
    let info = opaque.info.composite_alpha(vk::CompositeAlphaFlagsKHR::PRE_MULTIPLIED);
    let mut chain = opaque.replace_with(info).unwrap();
    chain.forced_bits = 0;
    let image = chain.show();
    let over_blue = |pixel: &u32| pixel & !0xff | ((pixel & 0xff) + 255 - (pixel >> 24)).min(255);
    assert_eq!(
        weston.screenshot(SCREEN),
        colours(&image.iter().map(over_blue).collect::<Vec<_>>())
    );
}

#[test]
fn damage_is_shown_and_can_be_waited_for() {
    let (mut weston, gpu) = (Weston::new(), Gpu::new());
    let chain = weston.chain(&gpu);
    chain.show();
    let (index, _) = chain.acquire().unwrap();
    let (image, done) = chain.paint(chain.images[index as usize], &[]);
    let top_rows =
        [vk::RectLayerKHR::default().extent(vk::Extent2D { width: SCREEN[0], height: 9 })];
    let regions = [vk::PresentRegionKHR::default().rectangles(&top_rows)];
    let mut regions = vk::PresentRegionsKHR::default().regions(&regions);
    let mut id = vk::PresentIdKHR::default().present_ids(&[7]);
    let info = vk::PresentInfoKHR::default().push_next(&mut regions).push_next(&mut id);
    assert_eq!(chain.present_with(index, done, info), Ok(false));

    let waiter = khr::present_wait::Device::new(&gpu.instance, &gpu);
    assert_eq!(unsafe { waiter.wait_for_present(chain.handle, 7, PATIENCE) }, Ok(()));
    assert_eq!(unsafe { waiter.wait_for_present(chain.handle, 8, 0) }, Err(vk::Result::TIMEOUT));
    let damaged = ..9 * SCREEN[0] as usize;
    assert_eq!(weston.screenshot(SCREEN)[damaged], colours(&image)[damaged]);
}

#[test]
fn a_hidden_window_does_not_stop_its_swapchain() {
    let (weston, gpu) = (Weston::new(), Gpu::new());
    let chain = Chain::new(&gpu, weston.surface(&gpu, &weston.hidden_window()), SCREEN);
    for _ in 0..=IMAGES {
        chain.show();
    }
    assert!(weston.screenshot(SCREEN).iter().all(|&pixel| pixel == BACKGROUND));
}
