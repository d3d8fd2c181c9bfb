//! Vertex input: its bindings and attributes, static or dynamic, and the buffers that are bound.

use ash::vk;

use super::values::{Values, items};
use crate::icd::buffer::Buffer;
use crate::icd::command::CommandBuffer;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Count, Objects, Optional, Ref, Valid, members};
use crate::icd::image;
use crate::raster::{Attribute, MAX_VERTEX_INPUTS};

members! {
    vk::PipelineVertexInputStateCreateInfo<'a> {
        bindings: &'a [vk::VertexInputBindingDescription] =
            p_vertex_binding_descriptions[vertex_binding_description_count],
        attributes: &'a [vk::VertexInputAttributeDescription] =
            p_vertex_attribute_descriptions[vertex_attribute_description_count],
    }
    vk::PipelineVertexInputDivisorStateCreateInfoKHR<'a> {
        divisors: &'a [vk::VertexInputBindingDivisorDescriptionKHR] =
            p_vertex_binding_divisors[vertex_binding_divisor_count],
    }
}

/// Reads that of a pipeline.
pub fn read(
    values: &mut Values,
    info: Valid<vk::PipelineVertexInputStateCreateInfo>,
) -> Result<()> {
    let divisors = info.next::<vk::PipelineVertexInputDivisorStateCreateInfoKHR>();
    let divisors = divisors.map(|info| info.divisors()).unwrap_or_default();
    let bindings = info.bindings().iter().map(|given| {
        let divisor = divisors.iter().find(|divisor| divisor.binding == given.binding);
        vk::VertexInputBindingDescription2EXT::default()
            .binding(given.binding)
            .stride(given.stride)
            .input_rate(given.input_rate)
            .divisor(divisor.map_or(1, |divisor| divisor.divisor))
    });
    describe(values, bindings, info.attributes().iter().copied())
}

pub fn set(
    commands: Ref<CommandBuffer>,
    _: Count,
    bindings: &[vk::VertexInputBindingDescription2EXT],
    _: Count,
    attributes: &[vk::VertexInputAttributeDescription2EXT],
) {
    let attributes = attributes.iter().map(|given| vk::VertexInputAttributeDescription {
        location: given.location,
        binding: given.binding,
        format: given.format,
        offset: given.offset,
    });
    commands.record_with(|recorder| {
        describe(recorder.graphics.values_mut(), bindings.iter().copied(), attributes)
    });
}

fn describe<'a>(
    values: &mut Values,
    bindings: impl Iterator<Item = vk::VertexInputBindingDescription2EXT<'a>> + Clone,
    attributes: impl Iterator<Item = vk::VertexInputAttributeDescription>,
) -> Result<()> {
    for binding in bindings.clone() {
        items(&mut values.draw.vertex_buffers, binding.binding, 1, MAX_VERTEX_INPUTS)?[0].stride =
            binding.stride;
    }
    values.code.attributes.clear();
    for vk::VertexInputAttributeDescription { location, binding, format, offset } in attributes {
        let features = image::format(format)?.buffer_features();
        if !features.contains(vk::FormatFeatureFlags2::VERTEX_BUFFER) {
            return Err(Error::Format(format));
        }
        let source = bindings.clone().find(|source| source.binding == binding);
        let source = source.ok_or(Error::Usage("a vertex attribute has no binding"))?;
        let divisor =
            (source.input_rate == vk::VertexInputRate::INSTANCE).then_some(source.divisor);
        values.code.attributes.push(Attribute { location, binding, format, offset, divisor });
    }
    Ok(())
}

pub fn bind_buffers(
    commands: Ref<CommandBuffer>,
    first: u32,
    count: Count,
    buffers: Objects<Buffer>,
    offsets: &[u64],
) {
    bind_buffers2(commands, first, count, buffers, offsets, Optional(&[]), Optional(&[]));
}

pub fn bind_buffers2(
    commands: Ref<CommandBuffer>,
    first: u32,
    _: Count,
    buffers: Objects<Buffer>,
    offsets: &[u64],
    Optional(sizes): Optional<&[u64]>,
    Optional(strides): Optional<&[u64]>,
) {
    commands.record_with(|recorder| {
        for (at, buffer) in buffers.iter_nullable().enumerate() {
            let size = sizes.get(at).copied().unwrap_or(vk::WHOLE_SIZE);
            let bytes = buffer.map(|it| it.slice(offsets[at], size)).unwrap_or_default();
            recorder.graphics.bind_vertices(first + at as u32, bytes, strides.get(at).copied())?;
        }
        Ok(())
    });
}
