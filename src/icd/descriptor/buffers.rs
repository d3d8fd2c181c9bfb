//! The entry points of descriptor buffers.

use std::ffi::c_void;

use ash::vk::{self, DescriptorType as Type, PipelineBindPoint as BindPoint};

use super::layout::SetLayout;
use super::{DescriptorSet, PipelineLayout, decoded, encoding};
use crate::icd::buffer::Buffer;
use crate::icd::command::CommandBuffer;
use crate::icd::command::binding::bind_points;
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Count, Out, OutData, Ref, Shared, Unused, Valid, members};
use crate::icd::image::sampler::Sampler;
use crate::icd::image::view::ImageView;

/// A `VkDescriptorGetInfoEXT` with its union as a pointer.
#[repr(C)]
pub struct GetInfo {
    header: [usize; 2],
    ty: Type,
    data: *const c_void,
}

#[repr(transparent)]
pub struct SamplerInfo {
    sampler: vk::Sampler,
}

members! {
    GetInfo {
        of_sampler: Valid<'a, SamplerInfo> = data,
        of_image: Option<Valid<'a, vk::DescriptorImageInfo>> = data,
        of_buffer: Option<Valid<'a, vk::DescriptorAddressInfoEXT<'a>>> = data,
    }
    SamplerInfo { sampler: Option<Ref<'a, Sampler>> = sampler }
    vk::DescriptorImageInfo {
        given_sampler: Option<Ref<'a, Sampler>> = sampler,
        given_view: Option<Ref<'a, ImageView>> = image_view,
    }
    vk::SetDescriptorBufferOffsetsInfoEXT<'a> {
        layout: Ref<'a, PipelineLayout> = layout,
        buffers: &'a [u32] = p_buffer_indices[set_count],
        offsets: &'a [u64] = p_offsets[set_count],
    }
    vk::BindDescriptorBufferEmbeddedSamplersInfoEXT<'a> { layout: Ref<'a, PipelineLayout> = layout }
    vk::BufferCaptureDescriptorDataInfoEXT<'a> { buffer: Ref<'a, Buffer> = buffer }
    vk::ImageViewCaptureDescriptorDataInfoEXT<'a> { view: Ref<'a, ImageView> = image_view }
    vk::SamplerCaptureDescriptorDataInfoEXT<'a> { sampler: Ref<'a, Sampler> = sampler }
}

pub fn get_layout_size(_: Ref<Device>, layout: Ref<SetLayout>, out: Out<u64>) {
    out.set(decoded::encoded_bytes(&layout));
}

pub fn get_binding_offset(_: Ref<Device>, layout: Ref<SetLayout>, number: u32, out: Out<u64>) {
    out.set(
        decoded::places(&layout).find(|place| place.0.number == number).map_or(0, |place| place.1),
    );
}

pub fn get(device: Ref<Device>, info: Valid<GetInfo>, _: Count<usize>, mut out: OutData) {
    let encoded = match info.ty {
        Type::SAMPLER => encoding::of_objects(
            &device.catalog,
            info.ty,
            None,
            info.of_sampler().sampler().as_deref(),
        ),
        Type::COMBINED_IMAGE_SAMPLER
        | Type::SAMPLED_IMAGE
        | Type::STORAGE_IMAGE
        | Type::INPUT_ATTACHMENT => {
            let sampler = info
                .of_image()
                .filter(|_| info.ty == Type::COMBINED_IMAGE_SAMPLER)
                .and_then(|it| it.given_sampler());
            let view = info.of_image().and_then(|it| it.given_view());
            encoding::of_objects(&device.catalog, info.ty, view.as_deref(), sampler.as_deref())
        }
        Type::ACCELERATION_STRUCTURE_KHR => {
            encoding::of_address(info.ty, info.data.addr() as u64, 0, vk::Format::UNDEFINED)
        }
        ty => {
            let buffer = info.of_buffer().as_deref().copied().unwrap_or_default();
            let has_format = matches!(ty, Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER);
            encoding::of_address(
                ty,
                buffer.address,
                buffer.range,
                if has_format { buffer.format } else { vk::Format::UNDEFINED },
            )
        }
    };
    out.write(0, bytemuck::bytes_of(&encoded));
}

pub fn bind(commands: Ref<CommandBuffer>, _: Count, infos: &[vk::DescriptorBufferBindingInfoEXT]) {
    commands.record_with(|recorder| {
        let buffers = &mut recorder.descriptor_buffers;
        buffers.resize(buffers.len().max(infos.len()), 0);
        buffers.iter_mut().zip(infos).for_each(|(address, info)| *address = info.address);
        Ok(())
    });
}

pub fn set_offsets(
    commands: Ref<CommandBuffer>,
    bind_point: BindPoint,
    layout: Ref<PipelineLayout>,
    first: u32,
    _: Count,
    buffers: &[u32],
    offsets: &[u64],
) {
    record_offsets(&commands, bind_point, (&layout, first), buffers, offsets);
}

pub fn set_offsets2(
    commands: Ref<CommandBuffer>,
    info: Valid<vk::SetDescriptorBufferOffsetsInfoEXT>,
) {
    for bind_point in bind_points(info.stage_flags) {
        record_offsets(
            &commands,
            bind_point,
            (&info.layout(), info.first_set),
            info.buffers(),
            info.offsets(),
        );
    }
}

fn record_offsets(
    commands: &CommandBuffer,
    bind_point: BindPoint,
    (layout, first): (&PipelineLayout, u32),
    buffers: &[u32],
    offsets: &[u64],
) {
    commands.record_with(|recorder| {
        for ((index, &buffer), &offset) in (first as usize..).zip(buffers).zip(offsets) {
            let layout = layout.set(index)?;
            let address = recorder
                .descriptor_buffers
                .get(buffer as usize)
                .ok_or(Error::Usage("no descriptor buffer is bound there"))?;
            let source = commands
                .addresses
                .region(address.wrapping_add(offset), decoded::encoded_bytes(layout));
            recorder.bind_encoded_set(bind_point, index, layout.clone(), source);
        }
        Ok(())
    });
}

pub fn bind_embedded_samplers(
    commands: Ref<CommandBuffer>,
    bind_point: BindPoint,
    layout: Ref<PipelineLayout>,
    index: u32,
) {
    record_samplers(&commands, bind_point, &layout, index as usize);
}

pub fn bind_embedded_samplers2(
    commands: Ref<CommandBuffer>,
    info: Valid<vk::BindDescriptorBufferEmbeddedSamplersInfoEXT>,
) {
    bind_points(info.stage_flags)
        .for_each(|point| record_samplers(&commands, point, &info.layout(), info.set as usize));
}

fn record_samplers(
    commands: &CommandBuffer,
    bind_point: BindPoint,
    layout: &PipelineLayout,
    index: usize,
) {
    commands.record_with(|recorder| {
        let set = DescriptorSet::new(layout.set(index)?.clone(), 0)?;
        recorder.bind_set(bind_point, index, Shared::new(set), Box::default())
    });
}

pub fn capture_buffer(
    _: Ref<Device>,
    info: Valid<vk::BufferCaptureDescriptorDataInfoEXT>,
    out: Out<[u8; 8]>,
) -> Result<()> {
    out.set(info.buffer().address().to_ne_bytes());
    Ok(())
}

pub fn capture_view(
    _: Ref<Device>,
    info: Valid<vk::ImageViewCaptureDescriptorDataInfoEXT>,
    out: Out<[u8; 8]>,
) -> Result<()> {
    out.set(info.view().id.to_ne_bytes());
    Ok(())
}

pub fn capture_sampler(
    _: Ref<Device>,
    info: Valid<vk::SamplerCaptureDescriptorDataInfoEXT>,
    out: Out<[u8; 8]>,
) -> Result<()> {
    out.set(info.sampler().id.to_ne_bytes());
    Ok(())
}

/// A descriptor has nothing of an image, and of a structure only what follows from its buffer.
pub fn capture_nothing(_: Ref<Device>, _: Unused<*const c_void>, out: Out<[u8; 8]>) -> Result<()> {
    out.set([0; _]);
    Ok(())
}
