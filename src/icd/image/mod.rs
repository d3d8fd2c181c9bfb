//! Images, and all that goes with them: formats, views, samplers and transfers.

pub mod commands;
pub mod conversion;
pub mod formats;
pub mod host_copy;
pub mod regions;
pub mod residency;
pub mod sampler;
pub mod sparse_properties;
pub mod view;

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use ash::vk::{self, ImageAspectFlags as Aspect, ImageCreateFlags as Flags};

use super::device::Device;
use super::error::{Error, Result, check_limit};
use super::ffi::{Allocator, Count, List, Object, Out, Output, Owned, Ref, Valid, members};
use super::memory::sparse::Sparse;
use super::memory::{self, Memory};
use super::physical_device::limits::{MAX_IMAGE_SIDE, MAX_LAYERS};
use super::wsi::swapchain::Swapchain;
use crate::abi::ImageDescriptor;
use crate::check::Lease;
use crate::host::memory::Region;
use crate::image::descriptor::Selection;
use crate::image::format::{Format, PLANE_ASPECTS};
use crate::image::layout::{MAX_PLANE_BLOCKS, Plane, Shape, TexelLayout};
use crate::image::sparse::{BLOCK_BYTES, Blocks};
use residency::ResidentImage;

pub struct Image {
    pub layout: TexelLayout,
    pub ty: vk::ImageType,
    flags: Flags,
    /// Only a disjoint image has more than the first.
    bound: [OnceLock<Region>; PLANE_ASPECTS.len()],
    pub sparse: Option<Sparse>,
    /// In checked mode, until it is destroyed.
    leases: Mutex<Vec<Lease>>,
}

impl Object for Image {
    type Handle = vk::Image;
}

impl Image {
    pub fn new(info: &vk::ImageCreateInfo) -> Result<Self> {
        let vk::Extent3D { width, height, depth } = info.extent;
        let longest = width.max(height).max(depth);
        check_limit("a side of the image", longest.into(), MAX_IMAGE_SIDE.into())?;
        check_limit("the number of layers", info.array_layers.into(), MAX_LAYERS.into())?;
        if [width, height, depth, info.array_layers, info.mip_levels].contains(&0) {
            return Err(Error::Usage("the image has no texels"));
        }
        check_limit("the number of levels", info.mip_levels.into(), (longest.ilog2() + 1).into())?;
        if !formats::sample_counts(info.usage).contains(info.samples) {
            return Err(Error::Usage("only a storage image can have more than 8 samples"));
        }
        let shape = Shape {
            format: format(info.format)?,
            extent: [width, height, depth],
            levels: info.mip_levels,
            layers: info.array_layers,
            samples: info.samples.as_raw(),
            tiling: info.tiling,
            is_mutable: info.flags.contains(Flags::MUTABLE_FORMAT),
            is_disjoint: info.flags.contains(Flags::DISJOINT),
        };
        if shape.format.ycbcr().is_some() {
            check_limit("the number of levels of a Y′CbCr image", shape.levels.into(), 1)?;
        }
        let layout = TexelLayout::new(shape).ok_or(Error::ImageSize(MAX_PLANE_BLOCKS))?;
        Ok(Self {
            layout,
            ty: info.image_type,
            flags: info.flags,
            bound: Default::default(),
            sparse: None,
            leases: Mutex::default(),
        })
    }

    /// Binds the whole image, or if it is disjoint, the plane of this aspect.
    pub fn bind(&self, aspect: Aspect, memory: Region) -> Result<()> {
        let bytes = self.layout.binding_bytes(aspect);
        let region = memory.slice(0, bytes);
        if (region.len() as u64) < bytes {
            return Err(Error::Usage("the memory is too small for the image"));
        }
        let bound = &self.bound[self.layout.plane(aspect).binding];
        bound.set(region).map_err(|_| Error::Usage("the image is bound already"))
    }

    /// What a plane's offsets count from. Empty until the image is bound.
    pub fn memory(&self, plane: &Plane) -> Region {
        self.bound[plane.binding].get().copied().unwrap_or_default()
    }

    /// Null until the image is bound.
    pub fn descriptor(&self, selection: &Selection) -> ImageDescriptor {
        let address_of = |plane: &Plane| Some(self.bound[plane.binding].get()?.span().base);
        let mut descriptor = selection.descriptor(&self.layout, address_of);
        if let Some(Sparse::Copied(image)) = &self.sparse {
            image.add_marks(&mut descriptor, selection);
        }
        descriptor
    }

    /// If it has sparse residency.
    fn blocks(&self) -> Option<Blocks> {
        let is_3d = self.ty == vk::ImageType::TYPE_3D;
        self.flags.contains(Flags::SPARSE_RESIDENCY).then(|| Blocks::new(&self.layout, is_3d))?
    }

    /// The memory that a program must give the binding in which an aspect is.
    fn required_bytes(&self, aspect: Aspect) -> u64 {
        let in_blocks =
            |blocks: Blocks| blocks.per_layer * u64::from(self.layout.shape.layers) * BLOCK_BYTES;
        self.blocks().map_or_else(|| self.layout.binding_bytes(aspect), in_blocks)
    }

    /// The levels from `first` on, where the count may be `VK_REMAINING_MIP_LEVELS`.
    pub fn levels(&self, first: u32, count: u32) -> Result<Range<u32>> {
        within(first, count, self.layout.shape.levels)
            .ok_or(Error::Usage("the image has no such level"))
    }

    /// Like [`Self::levels`].
    pub fn layers(&self, first: u32, count: u32) -> Result<Range<u32>> {
        within(first, count, self.layout.shape.layers)
            .ok_or(Error::Usage("the image has no such layer"))
    }

    /// Where every view starts that can show its texels. `None` if a buffer, or a view that starts
    /// elsewhere, may see them too.
    pub fn addresses_of_views(&self) -> Option<[u64; 2]> {
        let shape = &self.layout.shape;
        let is_private = shape.tiling == vk::ImageTiling::OPTIMAL
            && shape.format.ycbcr().is_none()
            && !self.flags.intersects(Flags::ALIAS | Flags::SPARSE_BINDING);
        let memory = self.bound[0].get().filter(|_| is_private)?;
        Some([0, memory.len() as u64].map(|offset| memory.span().base + offset))
    }

    fn subresource_layout(&self, at: &vk::ImageSubresource) -> vk::SubresourceLayout {
        let level = at.mip_level.min(self.layout.shape.levels - 1);
        let part = self.layout.plane(at.aspect_mask).subresource(level, at.array_layer);
        vk::SubresourceLayout {
            offset: part.offset,
            size: part.bytes(),
            row_pitch: part.row_pitch,
            array_pitch: part.layer_pitch,
            depth_pitch: part.slice_pitch,
        }
    }
}

/// A range that is not empty, cut to end at `end`.
fn within(first: u32, count: u32, end: u32) -> Option<Range<u32>> {
    Some(first..first.saturating_add(count).min(end)).filter(|range| !range.is_empty())
}

pub fn format(format: vk::Format) -> Result<&'static Format> {
    Format::of(format).ok_or(Error::Format(format))
}

members! {
    vk::BindImageMemoryInfo<'a> {
        image: Ref<'a, Image> = image,
        memory: Ref<'a, Memory> = memory,
    }
    vk::BindImageMemorySwapchainInfoKHR<'a> { swapchain: Option<Ref<'a, Swapchain>> = swapchain }
    vk::ImageMemoryRequirementsInfo2<'a> { image: Ref<'a, Image> = image }
    vk::DeviceImageSubresourceInfoKHR<'a> {
        create_info: Valid<'a, vk::ImageCreateInfo<'a>> = p_create_info,
        subresource: Valid<'a, vk::ImageSubresource2KHR<'a>> = p_subresource,
    }
    vk::DeviceImageMemoryRequirements<'a> {
        create_info: Valid<'a, vk::ImageCreateInfo<'a>> = p_create_info,
    }
}

pub fn create(
    device: Ref<Device>,
    info: Valid<vk::ImageCreateInfo>,
    _: Allocator,
    out: Out<vk::Image>,
) -> Result<()> {
    let mut image = Image::new(&info)?;
    if info.flags.contains(Flags::SPARSE_RESIDENCY) {
        let own = ResidentImage::new(
            &image.layout,
            image.ty == vk::ImageType::TYPE_3D,
            device.residents.clone(),
        )?;
        image.bind(Aspect::COLOR, own.region())?;
        image.sparse = Some(Sparse::Copied(Arc::new(own)));
    } else if info.flags.contains(Flags::SPARSE_BINDING) {
        let reservation = memory::sparse::reserve(&device, image.layout.bytes)?;
        image.bind(Aspect::COLOR, reservation.region())?;
        image.sparse = Some(Sparse::Mapped(reservation));
    }
    out.create(image);
    Ok(())
}

pub fn destroy(device: Ref<Device>, image: Owned<Image>, _: Allocator) {
    if let Some(image) = image.0 {
        device.catalog.remove_views_of(&image);
        image.leases.lock().unwrap().clear();
    }
}

pub fn bind(_: Ref<Device>, image: Ref<Image>, memory: Ref<Memory>, offset: u64) -> Result<()> {
    bind_memory(&image, Aspect::COLOR, &memory, offset)
}

pub fn bind2(_: Ref<Device>, _: Count, binds: List<vk::BindImageMemoryInfo>) -> Result<()> {
    memory::bind_each(&binds, |bind| {
        let presentable = bind.next::<vk::BindImageMemorySwapchainInfoKHR>();
        match presentable.and_then(|info| Some((info.swapchain()?, info.image_index))) {
            Some((swapchain, index)) => bind.image().bind(Aspect::COLOR, swapchain.memory(index)?),
            None => {
                let plane = bind.next::<vk::BindImagePlaneMemoryInfo>();
                let aspect = plane.map_or(Aspect::COLOR, |plane| plane.plane_aspect);
                bind_memory(&bind.image(), aspect, &bind.memory(), bind.memory_offset)
            }
        }
    })
}

fn bind_memory(image: &Image, aspect: Aspect, memory: &Memory, offset: u64) -> Result<()> {
    image.bind(aspect, memory.region().slice(offset, vk::WHOLE_SIZE))?;
    image.leases.lock().unwrap().extend(memory.lease(image.memory(image.layout.plane(aspect))));
    Ok(())
}

pub fn get_requirements(_: Ref<Device>, image: Ref<Image>, out: Out<vk::MemoryRequirements>) {
    let bytes = image.blocks().map_or(image.layout.bytes, |_| image.required_bytes(Aspect::COLOR));
    out.set(memory::requirements(bytes, image.sparse.is_some()));
}

pub fn get_requirements2(
    _: Ref<Device>,
    info: Valid<vk::ImageMemoryRequirementsInfo2>,
    out: Output<vk::MemoryRequirements2>,
) {
    let plane = info.next::<vk::ImagePlaneMemoryRequirementsInfo>();
    let aspect = plane.map_or(Aspect::COLOR, |plane| plane.plane_aspect);
    memory::set_requirements(
        &out,
        info.image().required_bytes(aspect),
        info.image().sparse.is_some(),
    );
}

/// An image that cannot be created needs more memory than there is.
pub fn get_device_requirements(
    _: Ref<Device>,
    info: Valid<vk::DeviceImageMemoryRequirements>,
    out: Output<vk::MemoryRequirements2>,
) {
    memory::set_requirements(
        &out,
        Image::new(&info.create_info())
            .map_or(u64::MAX, |image| image.required_bytes(info.plane_aspect)),
        info.create_info().flags.contains(Flags::SPARSE_BINDING),
    );
}

pub fn get_subresource_layout(
    _: Ref<Device>,
    image: Ref<Image>,
    subresource: Valid<vk::ImageSubresource>,
    out: Out<vk::SubresourceLayout>,
) {
    out.set(image.subresource_layout(&subresource));
}

pub fn get_subresource_layout2(
    _: Ref<Device>,
    image: Ref<Image>,
    subresource: Valid<vk::ImageSubresource2KHR>,
    out: Output<vk::SubresourceLayout2KHR>,
) {
    set_subresource_layout(&out, image.subresource_layout(&subresource.image_subresource));
}

/// An image that cannot be created has no layout.
pub fn get_device_subresource_layout(
    _: Ref<Device>,
    info: Valid<vk::DeviceImageSubresourceInfoKHR>,
    out: Output<vk::SubresourceLayout2KHR>,
) {
    let of = |image: Image| image.subresource_layout(&info.subresource().image_subresource);
    set_subresource_layout(&out, Image::new(&info.create_info()).map(of).unwrap_or_default());
}

fn set_subresource_layout(out: &Output<vk::SubresourceLayout2KHR>, layout: vk::SubresourceLayout) {
    out.set(vk::SubresourceLayout2KHR::default().subresource_layout(layout));
    out.set_next(vk::SubresourceHostMemcpySizeEXT::default().size(layout.size));
}
