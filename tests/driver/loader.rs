//! The built library, through the system's loader and under the validation layer.

use ash::vk;

use crate::gpu::{Gpu, VALIDATE};
use crate::process::{alone, eventually, library, run_tests};
use crate::weston::{BACKGROUND, SCREEN, Weston};

pub fn manifest() -> tempfile::NamedTempFile {
    let manifest = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    let json = serde_json::json!({
        "file_format_version": "1.0.0",
        "ICD": { "library_path": library(), "api_version": "1.4.0" },
    });
    serde_json::to_writer(&manifest, &json).unwrap();
    manifest
}

fn with_loader(run: impl FnOnce(&[(&str, &str)])) {
    let manifest = manifest();
    let path = manifest.path().to_str().unwrap();
    // In this process, most of the same tests never leave the first tier.
    let machine_code = ("SOFTLANE_COMPILE", "eager");
    run(&[("VK_DRIVER_FILES", path), ("VK_ICD_FILENAMES", path), (VALIDATE, "1"), machine_code]);
}

/// The loader may leave a layer out in silence, so this shows that silence means something.
#[test]
fn the_validation_layer_is_loaded_over_this_driver() {
    with_loader(|variables| {
        alone(variables, || unsafe {
            let gpu = Gpu::new();
            let properties = gpu.instance.get_physical_device_properties(gpu.physical);
            assert!(properties.device_name_as_c_str().unwrap().to_bytes().starts_with(b"Softlane"));
            let empty = vk::BufferCreateInfo::default().usage(vk::BufferUsageFlags::TRANSFER_SRC);
            if let Ok(buffer) = gpu.create_buffer(&empty, None) {
                gpu.destroy_buffer(buffer, None);
            }
            gpu.messages.expect("VkBufferCreateInfo");
        });
    });
}

#[test]
fn the_tests_of_valid_usage_pass_under_validation() {
    let modules = [
        "block_views::",
        "compute::",
        "descriptors::",
        "drawing::",
        "dynamic_state::",
        "feedback::",
        "images::",
        "passes::",
        "presentation::",
        "queries::",
        "sparse::",
        "synchronization::",
        "transfers::",
        "views::",
        "ycbcr::",
        "wayland::",
    ];
    // Debian 12's layer does not know that maintenance6 allows block views of several layers.
    let skipped = ["--skip", "block_views::layers_and_slices"];
    with_loader(|variables| run_tests(&[&modules[..], &skipped].concat(), variables));
}

#[test]
#[cfg_attr(emulated, ignore = "it needs this machine's own programs and libraries")]
fn vkcube_draws_on_a_wayland_compositor() {
    let weston = Weston::new();
    with_loader(|variables| {
        let mut vkcube = weston.command("vkcube-wayland");
        let mut vkcube = vkcube.envs(variables.iter().copied()).spawn().unwrap();
        let mut shown = Vec::new();
        eventually("vkcube shows a frame", || {
            shown = weston.screenshot(SCREEN);
            shown[0] != BACKGROUND || vkcube.try_wait().unwrap().is_some()
        });
        vkcube.kill().unwrap();
        vkcube.wait().unwrap();
        let colours: std::collections::HashSet<_> = shown.iter().collect();
        assert!(colours.len() > 100, "a textured cube has more than {} colours", colours.len());
    });
}
