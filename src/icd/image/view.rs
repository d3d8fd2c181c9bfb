//! Image views and buffer views. Each is little more than its descriptor.

use std::ops::Range;

use ash::vk::{self, ComponentSwizzle};

use super::conversion::YcbcrConversion;
use super::{Image, format, within};
use crate::abi::ImageDescriptor;
use crate::icd::buffer::Buffer;
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Allocator, Object, Out, Owned, Ref, Shared, Valid, members};
use crate::image::descriptor::{self, Selection};
use crate::image::layout::Plane;
use crate::image::state::Swizzle;

pub struct ImageView {
    pub image: Shared<Image>,
    pub selection: Selection,
    /// Its name in the device's catalog.
    pub id: u64,
    descriptor: ImageDescriptor,
    /// What a storage image shows instead, if the view names some slices of a 3D image.
    sliced: Option<ImageDescriptor>,
}

impl ImageView {
    pub fn new(info: Valid<vk::ImageViewCreateInfo>, id: u64) -> Result<Self> {
        let (image, range) = (info.image(), info.subresource_range);
        let levels = image.levels(range.base_mip_level, range.level_count)?;
        let layers_are_slices =
            image.ty == vk::ImageType::TYPE_3D && info.view_type != vk::ImageViewType::TYPE_3D;
        let depth = (image.layout.shape.extent[2] >> levels.start).max(1);
        let slices = |first, count| {
            within(first, count, depth).ok_or(Error::Usage("the image has no such slice"))
        };
        let layers = match layers_are_slices {
            true => slices(range.base_array_layer, range.layer_count)?,
            false => image.layers(range.base_array_layer, range.layer_count)?,
        };
        let vk::ComponentMapping { r, g, b, a } =
            YcbcrConversion::of(info).map_or(info.components, |conversion| conversion.components);
        let min_lod = info.next::<vk::ImageViewMinLodCreateInfoEXT>().map_or(0.0, |it| it.min_lod);
        let mut selection = Selection {
            format: format(info.format)?,
            aspect: range.aspect_mask,
            swizzle: std::array::from_fn(|index| {
                source([r, g, b, a][index]).unwrap_or(Swizzle::IDENTITY[index])
            }),
            min_lod: min_lod - levels.start as f32,
            levels,
            layers,
            layers_are_slices,
        };
        if selection.shows_blocks(&image.layout) {
            selection.levels.end = selection.levels.start + 1;
        }
        let sliced = info.next::<vk::ImageViewSlicedCreateInfoEXT>();
        let sliced = sliced.map(|it| slices(it.slice_offset, it.slice_count)).transpose()?;
        Ok(Self {
            descriptor: image.descriptor(&selection),
            sliced: sliced.map(|slices| of_slices(&image, &selection, slices)),
            id,
            image: image.share(),
            selection,
        })
    }

    pub fn descriptor(&self, ty: vk::DescriptorType) -> ImageDescriptor {
        self.sliced.filter(|_| ty == vk::DescriptorType::STORAGE_IMAGE).unwrap_or(self.descriptor)
    }

    pub fn range(&self) -> vk::ImageSubresourceRange {
        let Selection { aspect, levels, layers, .. } = &self.selection;
        vk::ImageSubresourceRange {
            aspect_mask: *aspect,
            base_mip_level: levels.start,
            level_count: levels.len() as u32,
            base_array_layer: layers.start,
            layer_count: layers.len() as u32,
        }
    }

    /// The plane that it draws to as an attachment of this aspect.
    pub fn attached_plane(&self, aspect: vk::ImageAspectFlags) -> &Plane {
        // Only the view knows which plane of a Y′CbCr image its colour is.
        let is_color = aspect == vk::ImageAspectFlags::COLOR;
        self.image.layout.plane(if is_color { self.selection.aspect } else { aspect })
    }
}

impl Object for ImageView {
    type Handle = vk::ImageView;
}

pub struct BufferView {
    pub descriptor: ImageDescriptor,
}

impl Object for BufferView {
    type Handle = vk::BufferView;
}

members! {
    vk::ImageViewCreateInfo<'a> { image: Ref<'a, Image> = image }
    vk::BufferViewCreateInfo<'a> { buffer: Ref<'a, Buffer> = buffer }
}

pub fn create_image_view(
    device: Ref<Device>,
    info: Valid<vk::ImageViewCreateInfo>,
    _: Allocator,
    out: Out<vk::ImageView>,
) -> Result<()> {
    let is_captured =
        info.flags.contains(vk::ImageViewCreateFlags::DESCRIPTOR_BUFFER_CAPTURE_REPLAY_EXT);
    out.create(ImageView::new(info, device.catalog.id(info, is_captured))?);
    Ok(())
}

pub fn destroy_image_view(device: Ref<Device>, view: Owned<ImageView>, _: Allocator) {
    view.0.inspect(|view| device.catalog.remove(view.id));
}

/// Slices lie as the layers of an array do, so this is their array with its layers as its depth.
fn of_slices(image: &Image, whole: &Selection, slices: Range<u32>) -> ImageDescriptor {
    let array =
        image.descriptor(&Selection { layers: slices, layers_are_slices: true, ..whole.clone() });
    let [width, height, _] = array.extent;
    ImageDescriptor { extent: [width, height, array.layers], layers: 1, ..array }
}

fn source(swizzle: ComponentSwizzle) -> Option<Swizzle> {
    Some(match swizzle {
        ComponentSwizzle::R => Swizzle::Red,
        ComponentSwizzle::G => Swizzle::Green,
        ComponentSwizzle::B => Swizzle::Blue,
        ComponentSwizzle::A => Swizzle::Alpha,
        ComponentSwizzle::ZERO => Swizzle::Zero,
        ComponentSwizzle::ONE => Swizzle::One,
        _ => return None,
    })
}

pub fn create_buffer_view(
    _: Ref<Device>,
    info: Valid<vk::BufferViewCreateInfo>,
    _: Allocator,
    out: Out<vk::BufferView>,
) -> Result<()> {
    let format = format(info.format)?;
    if format.channels.iter().all(Option::is_none) {
        return Err(Error::Format(format.vk));
    }
    let bytes = info.buffer().slice(info.offset, info.range).span();
    out.create(BufferView { descriptor: descriptor::of_buffer(format, bytes) });
    Ok(())
}
