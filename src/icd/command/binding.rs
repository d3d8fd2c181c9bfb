//! The `vkCmd*` entry points that bind descriptor sets, and push descriptors and constants.

use ash::vk::{self, PipelineBindPoint as BindPoint, ShaderStageFlags as Stages};

use super::CommandBuffer;
use crate::abi::MAX_SETS;
use crate::icd::descriptor::update::{self, UpdateTemplate};
use crate::icd::descriptor::{DescriptorSet, PipelineLayout, SetWriter};
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Count, Data, List, Objects, Opaque, Ref, Shared, Unused, Valid, members};

members! {
    vk::BindDescriptorSetsInfoKHR<'a> {
        sets: Objects<'a, DescriptorSet> = p_descriptor_sets[descriptor_set_count],
        dynamic_offsets: &'a [u32] = p_dynamic_offsets[dynamic_offset_count],
    }
    vk::PushDescriptorSetInfoKHR<'a> {
        layout: Ref<'a, PipelineLayout> = layout,
        writes: List<'a, vk::WriteDescriptorSet<'a>> = p_descriptor_writes[descriptor_write_count],
    }
    vk::PushDescriptorSetWithTemplateInfoKHR<'a> {
        template: Ref<'a, UpdateTemplate> = descriptor_update_template,
        layout: Ref<'a, PipelineLayout> = layout,
        data: Opaque<'a> = p_data,
    }
    vk::PushConstantsInfoKHR<'a> { bytes: &'a [u8] = p_values[size] }
}

/// The newer commands name stages, and act on each bind point that has one of them.
pub fn bind_points(stages: Stages) -> impl Iterator<Item = BindPoint> {
    [
        (BindPoint::GRAPHICS, crate::raster::ShaderStage::all_flags()),
        (BindPoint::COMPUTE, Stages::COMPUTE),
        (BindPoint::RAY_TRACING_KHR, crate::rays::Stage::all_flags()),
    ]
    .into_iter()
    .filter_map(move |(bind_point, own)| stages.intersects(own).then_some(bind_point))
}

#[expect(clippy::too_many_arguments, reason = "the prototype is Vulkan's")]
pub fn bind_sets(
    commands: Ref<CommandBuffer>,
    bind_point: BindPoint,
    _: Unused<vk::PipelineLayout>,
    first: u32,
    _: Count,
    sets: Objects<DescriptorSet>,
    _: Count,
    dynamic_offsets: &[u32],
) {
    record_sets(&commands, bind_point, first, &sets, dynamic_offsets);
}

pub fn bind_sets2(commands: Ref<CommandBuffer>, info: Valid<vk::BindDescriptorSetsInfoKHR>) {
    for bind_point in bind_points(info.stage_flags) {
        record_sets(&commands, bind_point, info.first_set, &info.sets(), info.dynamic_offsets());
    }
}

fn record_sets(
    commands: &CommandBuffer,
    bind_point: BindPoint,
    first: u32,
    sets: &Objects<DescriptorSet>,
    dynamic_offsets: &[u32],
) {
    let mut offsets = dynamic_offsets.iter().copied();
    commands.record_with(|recorder| {
        for (index, set) in (first as usize..).zip(sets.iter_nullable()) {
            // A layout of independent sets may have holes.
            let Some(set) = set else { continue };
            let (index, dynamic) = (check_set(index)?, set.dynamic_spans(&mut offsets));
            recorder.bind_set(bind_point, index, set.share(), dynamic)?;
        }
        Ok(())
    });
}

pub fn push_set(
    commands: Ref<CommandBuffer>,
    bind_point: BindPoint,
    layout: Ref<PipelineLayout>,
    index: u32,
    _: Count,
    writes: List<vk::WriteDescriptorSet>,
) {
    push_descriptors(&commands, bind_point, &layout, index, |set| write_all(set, &writes));
}

pub fn push_set2(commands: Ref<CommandBuffer>, info: Valid<vk::PushDescriptorSetInfoKHR>) {
    for bind_point in bind_points(info.stage_flags) {
        let write = |set: &SetWriter| write_all(set, &info.writes());
        push_descriptors(&commands, bind_point, &info.layout(), info.set, write);
    }
}

fn write_all(set: &SetWriter, writes: &List<vk::WriteDescriptorSet>) {
    writes.iter().for_each(|write| update::write(set, write));
}

pub fn push_set_with_template(
    commands: Ref<CommandBuffer>,
    template: Ref<UpdateTemplate>,
    layout: Ref<PipelineLayout>,
    index: u32,
    data: Opaque,
) {
    // SAFETY: the application lays the data out as the template says.
    let write = |set: &SetWriter| unsafe { template.apply(set, data) };
    push_descriptors(&commands, template.bind_point, &layout, index, write);
}

pub fn push_set_with_template2(
    commands: Ref<CommandBuffer>,
    info: Valid<vk::PushDescriptorSetWithTemplateInfoKHR>,
) {
    push_set_with_template(commands, info.template(), info.layout(), info.set, info.data());
}

/// Each push makes a new set, since the commands before it must keep seeing the old one.
fn push_descriptors(
    commands: &CommandBuffer,
    bind_point: BindPoint,
    layout: &PipelineLayout,
    index: u32,
    write: impl FnOnce(&SetWriter),
) {
    commands.record_with(|recorder| {
        let index = check_set(index as usize)?;
        let mut set = DescriptorSet::new(layout.set(index)?.clone(), 0)?;
        if let Some(previous) = recorder.pushed.get(&bind_point) {
            set.writer().inherit(previous);
        }
        write(&set.writer());
        let set = Shared::new(set);
        recorder.pushed.insert(bind_point, set.clone());
        recorder.bind_set(bind_point, index, set, Box::default())
    });
}

fn check_set(index: usize) -> Result<usize> {
    if index < MAX_SETS {
        Ok(index)
    } else {
        Err(Error::Usage("a set is past maxBoundDescriptorSets"))
    }
}

pub fn push_constants(
    commands: Ref<CommandBuffer>,
    _: Unused<vk::PipelineLayout>,
    stages: Stages,
    offset: u32,
    _: Count,
    Data(bytes): Data,
) {
    record_constants(&commands, stages, offset as usize, bytes);
}

pub fn push_constants2(commands: Ref<CommandBuffer>, info: Valid<vk::PushConstantsInfoKHR>) {
    record_constants(&commands, info.stage_flags, info.offset as usize, info.bytes());
}

fn record_constants(commands: &CommandBuffer, stages: Stages, offset: usize, bytes: &[u8]) {
    commands.record_with(|recorder| recorder.push_constants(stages, offset, bytes));
}
