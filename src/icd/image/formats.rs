//! What the physical device says about formats.

use std::mem::offset_of;

use ash::vk::{
    self, FormatFeatureFlags2 as Features, ImageCreateFlags as Flags, ImageUsageFlags as Usage,
    SampleCountFlags,
};

use crate::icd::ffi::{Out, Output, Ref, Valid};
use crate::icd::memory;
use crate::icd::newer::vk as newer;
use crate::icd::physical_device::PhysicalDevice;
use crate::icd::physical_device::limits::{MAX_IMAGE_SIDE, MAX_LAYERS, MAX_VOLUME_SIDE};
use crate::image::format::{Class, Format};
use crate::image::layout::MAX_PLANE_BLOCKS;
use crate::image::sparse::Blocks;
use crate::raster::MAX_SAMPLES;

pub const SAMPLE_COUNTS: SampleCountFlags = SampleCountFlags::from_raw(2 * MAX_SAMPLES - 1);

/// Samples are stored as slices, so an image that is only loaded and stored can have any number.
const STORAGE_SAMPLE_COUNTS: SampleCountFlags =
    SampleCountFlags::from_raw(2 * SampleCountFlags::TYPE_64.as_raw() - 1);

/// The sample counts that an image with this usage can have, if its format and type allow several.
/// By "Supported Sample Counts", only a usage that has a limit of its own may take any away.
pub fn sample_counts(usage: Usage) -> SampleCountFlags {
    let limited =
        Usage::STORAGE | Usage::SAMPLED | Usage::COLOR_ATTACHMENT | Usage::DEPTH_STENCIL_ATTACHMENT;
    if usage & limited == Usage::STORAGE { STORAGE_SAMPLE_COUNTS } else { SAMPLE_COUNTS }
}

const ATTACHMENT: Features = Features::from_raw(
    Features::COLOR_ATTACHMENT.as_raw() | Features::DEPTH_STENCIL_ATTACHMENT.as_raw(),
);

/// Each usage needs one of its features.
const USAGES: [(Usage, Features); 10] = [
    (Usage::TRANSFER_SRC, Features::TRANSFER_SRC),
    (Usage::TRANSFER_DST, Features::TRANSFER_DST),
    (Usage::SAMPLED, Features::SAMPLED_IMAGE),
    (Usage::STORAGE, Features::STORAGE_IMAGE),
    (Usage::COLOR_ATTACHMENT, Features::COLOR_ATTACHMENT),
    (Usage::DEPTH_STENCIL_ATTACHMENT, Features::DEPTH_STENCIL_ATTACHMENT),
    (Usage::INPUT_ATTACHMENT, ATTACHMENT),
    (Usage::ATTACHMENT_FEEDBACK_LOOP_EXT, ATTACHMENT),
    (Usage::TRANSIENT_ATTACHMENT, Features::TRANSFER_SRC),
    (Usage::HOST_TRANSFER_EXT, Features::HOST_IMAGE_TRANSFER_EXT),
];

const FLAGS: [Flags; 15] = [
    Flags::SPARSE_RESIDENCY,
    Flags::SAMPLE_LOCATIONS_COMPATIBLE_DEPTH_EXT,
    Flags::MULTISAMPLED_RENDER_TO_SINGLE_SAMPLED_EXT,
    Flags::SPARSE_BINDING,
    Flags::SPARSE_ALIASED,
    Flags::DESCRIPTOR_BUFFER_CAPTURE_REPLAY_EXT,
    newer::IMAGE_CREATE_ALIAS_SINGLE_LAYER_DESCRIPTOR_KHR,
    Flags::MUTABLE_FORMAT,
    Flags::CUBE_COMPATIBLE,
    Flags::ALIAS,
    Flags::TYPE_2D_ARRAY_COMPATIBLE,
    Flags::TYPE_2D_VIEW_COMPATIBLE_EXT,
    Flags::BLOCK_TEXEL_VIEW_COMPATIBLE,
    Flags::EXTENDED_USAGE,
    Flags::DISJOINT,
];

pub fn get_properties(_: Ref<PhysicalDevice>, format: vk::Format, out: Out<vk::FormatProperties>) {
    out.set(narrow(&properties(format)));
}

pub fn get_properties2(
    _: Ref<PhysicalDevice>,
    format: vk::Format,
    out: Output<vk::FormatProperties2>,
) {
    let properties = properties(format);
    // Programs compare this structure with `memcmp`, so its padding must stay as it is.
    let padding = offset_of!(vk::FormatProperties2, _marker)..size_of::<vk::FormatProperties2>();
    out.set_but(vk::FormatProperties2::default().format_properties(narrow(&properties)), padding);
    out.set_next(properties);
    let is_attachment = properties.optimal_tiling_features.intersects(ATTACHMENT);
    out.set_next(vk::SubpassResolvePerformanceQueryEXT::default().optimal(is_attachment));
}

pub fn properties(format: vk::Format) -> vk::FormatProperties3<'static> {
    Format::of(format).map_or_else(Default::default, |format| {
        let of_tiling = |tiling| match format.image_features(tiling) {
            own if own.contains(Features::TRANSFER_DST) => {
                let copies = |aspect, features| {
                    if format.aspects().contains(aspect) { features } else { Features::empty() }
                };
                own | newer::FORMAT_FEATURE_2_COPY_IMAGE_INDIRECT_DST_KHR
                    | copies(vk::ImageAspectFlags::DEPTH, newer::FORMAT_FEATURE_2_DEPTH_COPIES_KHR)
                    | copies(
                        vk::ImageAspectFlags::STENCIL,
                        newer::FORMAT_FEATURE_2_STENCIL_COPIES_KHR,
                    )
            }
            own => own,
        };
        vk::FormatProperties3::default()
            .linear_tiling_features(of_tiling(vk::ImageTiling::LINEAR))
            .optimal_tiling_features(of_tiling(vk::ImageTiling::OPTIMAL))
            .buffer_features(format.buffer_features())
    })
}

/// The older flags are the low 31 bits.
fn narrow(properties: &vk::FormatProperties3) -> vk::FormatProperties {
    let low = |features: Features| {
        vk::FormatFeatureFlags::from_raw(features.as_raw() as u32 & !(1 << 31))
    };
    vk::FormatProperties {
        linear_tiling_features: low(properties.linear_tiling_features),
        optimal_tiling_features: low(properties.optimal_tiling_features),
        buffer_features: low(properties.buffer_features),
    }
}

pub fn get_image_properties(
    _: Ref<PhysicalDevice>,
    format: vk::Format,
    ty: vk::ImageType,
    tiling: vk::ImageTiling,
    usage: Usage,
    flags: Flags,
    out: Out<vk::ImageFormatProperties>,
) -> vk::Result {
    let info = vk::PhysicalDeviceImageFormatInfo2 {
        format,
        ty,
        tiling,
        usage,
        flags,
        ..Default::default()
    };
    let properties = image_properties(&info);
    out.set(properties.unwrap_or_default());
    verdict(properties)
}

pub fn get_image_properties2(
    _: Ref<PhysicalDevice>,
    info: Valid<vk::PhysicalDeviceImageFormatInfo2>,
    out: Output<vk::ImageFormatProperties2>,
) -> vk::Result {
    let stencil_usage =
        info.next::<vk::ImageStencilUsageCreateInfo>().map(|next| next.stencil_usage);
    let external =
        info.next::<vk::PhysicalDeviceExternalImageFormatInfo>().map(|next| next.handle_type);
    let external = external
        .filter(|handle_type| !handle_type.is_empty())
        .map(|it| memory::external_properties(it, info.flags.contains(Flags::SPARSE_BINDING)));
    let properties = image_properties(&info.usage(info.usage | stencil_usage.unwrap_or_default()))
        .filter(|_| external.is_none_or(|external| !external.external_memory_features.is_empty()));
    out.set(
        vk::ImageFormatProperties2::default()
            .image_format_properties(properties.unwrap_or_default()),
    );
    out.set_next(
        vk::ExternalImageFormatProperties::default()
            .external_memory_properties(external.unwrap_or_default()),
    );
    out.set_next(
        vk::SamplerYcbcrConversionImageFormatProperties::default()
            .combined_image_sampler_descriptor_count(1),
    );
    out.set_next(
        vk::HostImageCopyDevicePerformanceQueryEXT::default()
            .optimal_device_access(true)
            .identical_memory_layout(true),
    );
    verdict(properties)
}

fn verdict(properties: Option<vk::ImageFormatProperties>) -> vk::Result {
    properties.map_or(vk::Result::ERROR_FORMAT_NOT_SUPPORTED, |_| vk::Result::SUCCESS)
}

pub fn image_properties(
    info: &vk::PhysicalDeviceImageFormatInfo2,
) -> Option<vk::ImageFormatProperties> {
    let format = Format::of(info.format)?;
    let own = format.image_features(info.tiling);
    let lenders = Format::all().iter().filter(|view| lends_usage(view, format, info.flags));
    let features = lenders.fold(own, |all, view| all | view.image_features(info.tiling));
    let usable = USAGES.iter().filter(|(_, needs)| features.intersects(*needs));
    let is_supported = !own.is_empty()
        && usable.fold(Usage::empty(), |all, row| all | row.0).contains(info.usage)
        && FLAGS.iter().fold(Flags::empty(), |all, &flag| all | flag).contains(info.flags)
        && !info.flags.contains(Flags::SPARSE_BINDING | Flags::DISJOINT);
    let is_resident = info.flags.contains(Flags::SPARSE_RESIDENCY);
    if is_resident {
        Blocks::shape(format, false).filter(|_| {
            info.ty != vk::ImageType::TYPE_1D && info.tiling == vk::ImageTiling::OPTIMAL
        })?;
    }
    let [width, height, depth] = match info.ty {
        vk::ImageType::TYPE_1D | vk::ImageType::TYPE_3D if format.needs_conversion() => {
            return None;
        }
        vk::ImageType::TYPE_1D if format.codec().is_none() => [MAX_IMAGE_SIDE, 1, 1],
        vk::ImageType::TYPE_2D => [MAX_IMAGE_SIDE, MAX_IMAGE_SIDE, 1],
        vk::ImageType::TYPE_3D if format.aspects() == vk::ImageAspectFlags::COLOR => {
            [MAX_VOLUME_SIDE; 3]
        }
        _ => return None,
    };
    let can_multisample = (info.ty, info.tiling)
        == (vk::ImageType::TYPE_2D, vk::ImageTiling::OPTIMAL)
        && !info.flags.intersects(Flags::CUBE_COMPATIBLE | Flags::SPARSE_RESIDENCY)
        && own.intersects(ATTACHMENT);
    is_supported.then(|| vk::ImageFormatProperties {
        max_extent: vk::Extent3D { width, height, depth },
        max_mip_levels: if format.needs_conversion() { 1 } else { width.ilog2() + 1 },
        max_array_layers: if depth == 1 { MAX_LAYERS } else { 1 },
        sample_counts: if can_multisample {
            sample_counts(info.usage)
        } else {
            SampleCountFlags::TYPE_1
        },
        max_resource_size: if is_resident {
            super::residency::MAX_BYTES
        } else {
            MAX_PLANE_BLOCKS * u64::from(format.decoded().luma().bytes)
        },
    })
}

/// Whether an image of `format` may have a usage for the sake of its views in another format.
fn lends_usage(view: &Format, format: &Format, flags: Flags) -> bool {
    let is_color = |format: &Format| {
        matches!(format.class, Class::Color | Class::SharedExponent(_) | Class::Long)
    };
    let has_block_views =
        format.codec().is_some() && flags.contains(Flags::BLOCK_TEXEL_VIEW_COMPATIBLE);
    let fits = match format.ycbcr() {
        Some(ycbcr) => {
            ycbcr.planes > 1 && [ycbcr.luma().bytes, ycbcr.chroma().bytes].contains(&view.bytes)
        }
        None => view.bytes == format.bytes && (is_color(format) || has_block_views),
    };
    flags.contains(Flags::EXTENDED_USAGE) && is_color(view) && fits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sampling_and_drawing_take_sample_counts_from_a_storage_image() {
        let takes_some =
            |&usage: &Usage| !sample_counts(usage | Usage::STORAGE).contains(STORAGE_SAMPLE_COUNTS);
        let usages: Vec<_> = USAGES.iter().map(|row| row.0).filter(takes_some).collect();
        assert_eq!(
            usages,
            [Usage::SAMPLED, Usage::COLOR_ATTACHMENT, Usage::DEPTH_STENCIL_ATTACHMENT]
        );
    }

    #[test]
    fn signed_formats_with_two_bits_of_alpha_are_not_for_storage() {
        let is_for_storage = |format| {
            let properties = properties(format);
            let features = properties.optimal_tiling_features | properties.buffer_features;
            features.intersects(Features::STORAGE_IMAGE | Features::STORAGE_TEXEL_BUFFER)
        };
        assert!(is_for_storage(vk::Format::A2B10G10R10_UINT_PACK32));
        assert!(!is_for_storage(vk::Format::A2B10G10R10_SINT_PACK32));
        assert!(!is_for_storage(vk::Format::A2R10G10B10_SINT_PACK32));
    }

    #[test]
    fn a_normalised_alpha_of_one_step_is_not_blitted_to() {
        let is_target =
            |format| properties(format).optimal_tiling_features.contains(Features::BLIT_DST);
        assert!(is_target(vk::Format::A2B10G10R10_UNORM_PACK32));
        assert!(!is_target(vk::Format::A2B10G10R10_SNORM_PACK32));
        assert!(!is_target(vk::Format::A2R10G10B10_SNORM_PACK32));
    }
}
