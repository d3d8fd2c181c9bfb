//! Which Vulkan formats have the pixels of an X visual.

use ash::vk::{CompositeAlphaFlagsKHR as Alpha, Format};
use x11rb::protocol::xproto::{ImageOrder, Setup, VisualClass, Visualid};

use crate::icd::wsi::Pixels;

/// Every row of an image that is sent to the server is a multiple of this.
pub const SCANLINE_ALIGNMENT: usize = 4;

/// The bits of a pixel, and the masks of red, green and blue in it.
type Packing = (u8, [u32; 3]);

const FORMATS: [(Packing, &[Format]); 4] = [
    ((32, [0xff_0000, 0xff00, 0xff]), &[Format::B8G8R8A8_SRGB, Format::B8G8R8A8_UNORM]),
    ((32, [0xff, 0xff00, 0xff_0000]), &[Format::R8G8B8A8_SRGB, Format::R8G8B8A8_UNORM]),
    ((32, [0x3ff0_0000, 0xf_fc00, 0x3ff]), &[Format::A2R10G10B10_UNORM_PACK32]),
    ((16, [0xf800, 0x7e0, 0x1f]), &[Format::R5G6B5_UNORM_PACK16]),
];

/// None unless the server can show an image in this visual just as it is in memory.
pub fn pixels(setup: &Setup, id: Visualid) -> Option<Pixels> {
    let mut depths = setup.roots.iter().flat_map(|screen| &screen.allowed_depths);
    let (depth, visual) = depths.find_map(|depth| {
        Some((depth.depth, depth.visuals.iter().find(|visual| visual.visual_id == id)?))
    })?;
    let storage = setup.pixmap_formats.iter().find(|format| format.depth == depth)?;
    let masks = [visual.red_mask, visual.green_mask, visual.blue_mask];
    let (_, formats) = FORMATS.iter().find(|row| row.0 == (storage.bits_per_pixel, masks))?;
    let is_plain = matches!(visual.class, VisualClass::TRUE_COLOR | VisualClass::DIRECT_COLOR)
        && setup.image_byte_order == ImageOrder::LSB_FIRST
        && usize::from(storage.scanline_pad) == 8 * SCANLINE_ALIGNMENT;
    let color_bits: u32 = masks.iter().map(|mask| mask.count_ones()).sum();
    let own = if u32::from(depth) > color_bits { Alpha::PRE_MULTIPLIED } else { Alpha::OPAQUE };
    is_plain.then_some(Pixels { formats, alpha: own | Alpha::INHERIT })
}
