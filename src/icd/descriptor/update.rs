//! Descriptor writes, copies and update templates. A write is a template with one entry.

use ash::vk::{self, DescriptorType, DescriptorUpdateTemplateEntry as Entry};

use super::layout::{Place, sampler_offset};
use super::set::{BufferRange, Descriptor};
use super::{DescriptorSet, SetWriter};
use crate::abi::{ImageDescriptor, NULL_BASE};
use crate::host::memory::Region;
use crate::icd::buffer::Buffer;
use crate::icd::device::Device;
use crate::icd::error::Result;
use crate::icd::ffi::{Allocator, Count, List, Object, Opaque, Out, Ref, Valid, members};
use crate::icd::image::sampler::Sampler;
use crate::icd::image::view::{BufferView, ImageView};
use crate::icd::rays::structure::Structure;

pub struct UpdateTemplate {
    entries: Vec<Entry>,
    /// Only a template for push descriptors uses it.
    pub bind_point: vk::PipelineBindPoint,
}

impl Object for UpdateTemplate {
    type Handle = vk::DescriptorUpdateTemplate;
}

impl UpdateTemplate {
    /// # Safety
    /// For every descriptor of every entry, `data` must hold a valid info structure of the entry's
    /// type, at the entry's offset and stride. Its handles must be alive during the call.
    pub unsafe fn apply(&self, set: &SetWriter, data: Opaque) {
        for entry in &self.entries {
            // SAFETY: `data` has the structures of every entry, and this is one.
            unsafe { apply(set, entry, data) };
        }
    }
}

members! {
    vk::WriteDescriptorSet<'a> {
        set: Ref<'a, DescriptorSet> = dst_set,
        buffers: Opaque<'a> = p_buffer_info,
        images: Opaque<'a> = p_image_info,
        texel_buffers: Opaque<'a> = p_texel_buffer_view,
    }
    vk::WriteDescriptorSetInlineUniformBlock<'a> { bytes: Opaque<'a> = p_data }
    vk::CopyDescriptorSet<'a> {
        source: Ref<'a, DescriptorSet> = src_set,
        target: Ref<'a, DescriptorSet> = dst_set,
    }
    vk::DescriptorBufferInfo { buffer: Option<Ref<'a, Buffer>> = buffer }
    vk::DescriptorImageInfo {
        sampler: Option<Ref<'a, Sampler>> = sampler,
        view: Option<Ref<'a, ImageView>> = image_view,
    }
    vk::WriteDescriptorSetAccelerationStructureKHR<'a> { structures: Opaque<'a> = p_acceleration_structures }
    StructureInfo { structure: Option<Ref<'a, Structure>> = structure }
    TexelBufferInfo { view: Option<Ref<'a, BufferView>> = view }
    vk::DescriptorUpdateTemplateCreateInfo<'a> {
        entries: &'a [Entry] = p_descriptor_update_entries[descriptor_update_entry_count],
    }
}

/// An element of `pTexelBufferView`.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct TexelBufferInfo {
    view: vk::BufferView,
}

/// An element of `pAccelerationStructures`.
#[repr(transparent)]
#[derive(Clone, Copy)]
struct StructureInfo {
    structure: vk::AccelerationStructureKHR,
}

/// What the application gives for a descriptor.
enum InfoKind {
    Buffer,
    Image,
    TexelBuffer,
    Bytes,
    Structure,
}

impl InfoKind {
    fn of(ty: DescriptorType) -> Self {
        match ty {
            DescriptorType::UNIFORM_BUFFER
            | DescriptorType::STORAGE_BUFFER
            | DescriptorType::UNIFORM_BUFFER_DYNAMIC
            | DescriptorType::STORAGE_BUFFER_DYNAMIC => Self::Buffer,
            DescriptorType::UNIFORM_TEXEL_BUFFER | DescriptorType::STORAGE_TEXEL_BUFFER => {
                Self::TexelBuffer
            }
            DescriptorType::INLINE_UNIFORM_BLOCK => Self::Bytes,
            DescriptorType::ACCELERATION_STRUCTURE_KHR => Self::Structure,
            _ => Self::Image,
        }
    }
}

/// Applies `write` to `set`, whichever set it names.
pub fn write(set: &SetWriter, write: Valid<vk::WriteDescriptorSet>) {
    let (data, stride) = match InfoKind::of(write.descriptor_type) {
        InfoKind::Buffer => (write.buffers(), size_of::<vk::DescriptorBufferInfo>()),
        InfoKind::Image => (write.images(), size_of::<vk::DescriptorImageInfo>()),
        InfoKind::TexelBuffer => (write.texel_buffers(), size_of::<vk::BufferView>()),
        InfoKind::Structure => match write.next::<vk::WriteDescriptorSetAccelerationStructureKHR>()
        {
            Some(list) => (list.structures(), size_of::<StructureInfo>()),
            None => return,
        },
        InfoKind::Bytes => match write.next::<vk::WriteDescriptorSetInlineUniformBlock>() {
            Some(block) => (block.bytes(), 1),
            None => return,
        },
    };
    let entry = Entry {
        dst_binding: write.dst_binding,
        dst_array_element: write.dst_array_element,
        descriptor_count: write.descriptor_count,
        descriptor_type: write.descriptor_type,
        offset: 0,
        stride,
    };
    // SAFETY: the entry describes the array that goes with this type of descriptor.
    unsafe { apply(set, &entry, data) };
}

/// # Safety
/// For each of the entry's descriptors, `data` must hold a valid info structure of its type, at its
/// offset and stride. The handles in those must be alive during the call.
unsafe fn apply(set: &SetWriter, entry: &Entry, data: Opaque) {
    let places = set.layout.places(entry.dst_binding, entry.dst_array_element);
    for (index, place) in places.take(entry.descriptor_count as usize).enumerate() {
        let place = set.prepare(place, entry.descriptor_type);
        let offset = entry.offset.wrapping_add(index.wrapping_mul(entry.stride));
        let image = |info: Valid<_>| image_descriptor(info, entry.descriptor_type, place);
        // SAFETY: the index is below the entry's count, and each arm reads the structure that goes
        // with the entry's type. The bytes of an inline uniform block ignore the stride.
        let descriptor = unsafe {
            match InfoKind::of(entry.descriptor_type) {
                InfoKind::Buffer => data.with(offset, buffer_descriptor),
                InfoKind::Image => data.with(offset, image),
                InfoKind::TexelBuffer => data.with(offset, texel_buffer_descriptor),
                InfoKind::Structure => data.with(offset, structure_descriptor),
                InfoKind::Bytes => data.with(entry.offset + index, |byte| Descriptor::Byte(*byte)),
            }
        };
        set.write(place, descriptor);
    }
}

fn buffer_descriptor(info: Valid<vk::DescriptorBufferInfo>) -> Descriptor {
    let null = Region::at(NULL_BASE, 0);
    let rest = info.buffer().map_or(null, |buffer| buffer.slice(info.offset, vk::WHOLE_SIZE));
    Descriptor::Buffer(BufferRange { rest, range: info.range })
}

/// The handles that a descriptor has no use for may be anything.
fn image_descriptor(
    info: Valid<vk::DescriptorImageInfo>,
    ty: DescriptorType,
    place: Place,
) -> Descriptor {
    let takes_sampler = |at| matches!(place, Place::Memory { size, .. } if size > at);
    let sampler = sampler_offset(ty).is_some_and(takes_sampler).then(|| info.sampler()).flatten();
    let sampler = sampler.map(|sampler| sampler.descriptor);
    if ty == DescriptorType::SAMPLER {
        return sampler.map_or(Descriptor::Null, Descriptor::Sampler);
    }
    Descriptor::Image(info.view().map_or(null_image(), |view| view.descriptor(ty)), sampler)
}

fn texel_buffer_descriptor(info: Valid<TexelBufferInfo>) -> Descriptor {
    Descriptor::Image(info.view().map_or(null_image(), |view| view.descriptor), None)
}

fn structure_descriptor(info: Valid<StructureInfo>) -> Descriptor {
    Descriptor::Structure(info.structure().map_or(0, |structure| structure.address()))
}

pub(super) fn null_image() -> ImageDescriptor {
    ImageDescriptor { base: NULL_BASE, ..Default::default() }
}

pub fn update_sets(
    _: Ref<Device>,
    _: Count,
    writes: List<vk::WriteDescriptorSet>,
    _: Count,
    copies: List<vk::CopyDescriptorSet>,
) {
    for info in writes.iter() {
        let set = info.set();
        // SAFETY: Vulkan forbids updating a descriptor that a pending command uses, or from two
        // threads at once.
        write(&unsafe { set.shared_writer() }, info);
    }
    for copy in copies.iter() {
        let (source, target) = (copy.source(), copy.target());
        // SAFETY: Vulkan forbids copying to a descriptor that a pending command uses, or from two
        // threads at once.
        let target = unsafe { target.shared_writer() };
        let from = source.layout.places(copy.src_binding, copy.src_array_element);
        let to = target.layout.places(copy.dst_binding, copy.dst_array_element);
        for (to, from) in to.zip(from).take(copy.descriptor_count as usize) {
            target.copy(to, &source, from);
        }
    }
}

pub fn create_template(
    _: Ref<Device>,
    info: Valid<vk::DescriptorUpdateTemplateCreateInfo>,
    _: Allocator,
    out: Out<vk::DescriptorUpdateTemplate>,
) -> Result<()> {
    out.create(UpdateTemplate {
        entries: info.entries().to_vec(),
        bind_point: info.pipeline_bind_point,
    });
    Ok(())
}

pub fn update_with_template(
    _: Ref<Device>,
    set: Ref<DescriptorSet>,
    template: Ref<UpdateTemplate>,
    data: Opaque,
) {
    // SAFETY: Vulkan requires the data to be laid out as the template says. It forbids updating a
    // descriptor that a pending command uses, or from two threads at once.
    unsafe { template.apply(&set.shared_writer(), data) };
}
