//! The `vkCmd*` entry points that take device addresses in place of buffers.

use super::{Command, CommandBuffer, GroupCount};
use crate::host::memory::Region;
use crate::icd::draw::commands as draws;
use crate::icd::draw::feedback::{self, ByBuffer};
use crate::icd::draw::indirect::{DrawKind, IndirectDraws};
use crate::icd::error::Result;
use crate::icd::ffi::{Count, Data, Optional, Ref, Unused, Valid, members};
use crate::icd::image::Image;
use crate::icd::image::regions::{self, Corner, Direction, Linear};
use crate::icd::newer::vk;
use crate::icd::query::{QueryPool, Request};

/// What a program says of the buffer behind an address changes nothing.
type AddressFlags = Unused<u32>;

members! {
    vk::CopyDeviceMemoryInfoKHR<'a> { regions: &'a [vk::DeviceMemoryCopyKHR<'a>] = p_regions[region_count] }
    vk::CopyDeviceMemoryImageInfoKHR<'a> {
        image: Ref<'a, Image> = image,
        regions: &'a [vk::DeviceMemoryImageCopyKHR<'a>] = p_regions[region_count],
    }
}

impl CommandBuffer {
    fn range(&self, range: vk::DeviceAddressRangeKHR) -> Region {
        self.addresses.region(range.address, range.size)
    }

    pub(super) fn strided(&self, range: vk::StridedDeviceAddressRangeKHR) -> Region {
        self.addresses.region(range.address, range.size)
    }

    fn draw_indirect(&self, kind: DrawKind, info: &vk::DrawIndirect2InfoKHR) {
        let (parameters, stride) = (self.strided(info.address_range), info.address_range.stride);
        IndirectDraws::new(kind, parameters, info.draw_count, stride as u32).record(self);
    }

    fn draw_counted(&self, kind: DrawKind, info: &vk::DrawIndirectCount2InfoKHR) {
        let (parameters, stride) = (self.strided(info.address_range), info.address_range.stride);
        let draws = IndirectDraws::new(kind, parameters, info.max_draw_count, stride as u32);
        draws.counted(self.range(info.count_address_range)).record(self);
    }

    fn counters(
        &self,
        first: u32,
        infos: &[vk::BindTransformFeedbackBuffer2InfoEXT],
    ) -> Result<ByBuffer> {
        let mut all = ByBuffer::default();
        for (at, info) in (first as usize..).zip(infos).filter(|it| it.1.address_range.size > 0) {
            feedback::put(&mut all, at, Some(self.range(info.address_range)))?;
        }
        Ok(all)
    }
}

pub fn bind_indices(commands: Ref<CommandBuffer>, info: Valid<vk::BindIndexBuffer3InfoKHR>) {
    commands.record_with(|recorder| {
        recorder.graphics.bind_indices(commands.range(info.address_range), info.index_type)
    });
}

pub fn bind_vertices(
    commands: Ref<CommandBuffer>,
    first: u32,
    _: Count,
    infos: &[vk::BindVertexBuffer3InfoKHR],
) {
    for (binding, info) in (first..).zip(infos) {
        let stride = (info.set_stride != vk::FALSE).then_some(info.address_range.stride);
        commands.record_with(|recorder| {
            recorder.graphics.bind_vertices(binding, commands.strided(info.address_range), stride)
        });
    }
}

pub fn draw(commands: Ref<CommandBuffer>, info: Valid<vk::DrawIndirect2InfoKHR>) {
    commands.draw_indirect(DrawKind::Plain, &info);
}

pub fn draw_count(commands: Ref<CommandBuffer>, info: Valid<vk::DrawIndirectCount2InfoKHR>) {
    commands.draw_counted(DrawKind::Plain, &info);
}

pub fn draw_indexed(commands: Ref<CommandBuffer>, info: Valid<vk::DrawIndirect2InfoKHR>) {
    commands.draw_indirect(DrawKind::Indexed, &info);
}

pub fn draw_indexed_count(
    commands: Ref<CommandBuffer>,
    info: Valid<vk::DrawIndirectCount2InfoKHR>,
) {
    commands.draw_counted(DrawKind::Indexed, &info);
}

pub fn draw_meshes(commands: Ref<CommandBuffer>, info: Valid<vk::DrawIndirect2InfoKHR>) {
    commands.draw_indirect(DrawKind::Meshes, &info);
}

pub fn draw_meshes_count(commands: Ref<CommandBuffer>, info: Valid<vk::DrawIndirectCount2InfoKHR>) {
    commands.draw_counted(DrawKind::Meshes, &info);
}

pub fn draw_byte_count(
    commands: Ref<CommandBuffer>,
    instance_count: u32,
    first_instance: u32,
    counter: Valid<vk::BindTransformFeedbackBuffer2InfoEXT>,
    skipped: u32,
    stride: u32,
) {
    draws::record_captured(
        &commands,
        [first_instance, instance_count],
        commands.range(counter.address_range),
        skipped,
        stride,
    );
}

pub fn dispatch(commands: Ref<CommandBuffer>, info: Valid<vk::DispatchIndirect2InfoKHR>) {
    let count = GroupCount::Indirect(commands.range(info.address_range));
    commands.record_with(|recorder| recorder.push_dispatch([0; 3], count));
}

pub fn copy(commands: Ref<CommandBuffer>, info: Option<Valid<vk::CopyDeviceMemoryInfoKHR>>) {
    for region in info.iter().flat_map(|info| info.regions()) {
        let source = commands.range(region.src_range);
        commands.record(Command::Copy {
            source,
            target: commands.range(region.dst_range).slice(0, source.len() as u64),
        });
    }
}

pub fn copy_to_image(
    commands: Ref<CommandBuffer>,
    info: Option<Valid<vk::CopyDeviceMemoryImageInfoKHR>>,
) {
    info.inspect(|&info| copy_texels(&commands, info, Direction::ToImage));
}

pub fn copy_from_image(
    commands: Ref<CommandBuffer>,
    info: Option<Valid<vk::CopyDeviceMemoryImageInfoKHR>>,
) {
    info.inspect(|&info| copy_texels(&commands, info, Direction::FromImage));
}

fn copy_texels(
    commands: &CommandBuffer,
    info: Valid<vk::CopyDeviceMemoryImageInfoKHR>,
    direction: Direction,
) {
    crate::icd::image::commands::record(commands, info.regions(), |region| {
        let lengths = Some([region.address_row_length, region.address_image_height]);
        let corner = Corner {
            image: &info.image(),
            subresource: region.image_subresource,
            offset: region.image_offset,
        };
        regions::copy_linear(
            Linear { memory: commands.range(region.address_range), lengths },
            corner,
            region.image_extent,
            direction,
        )
    });
}

pub fn update(
    commands: Ref<CommandBuffer>,
    range: Valid<vk::DeviceAddressRangeKHR>,
    _: AddressFlags,
    _: Count<u64>,
    Data(bytes): Data,
) {
    commands.record(Command::Update {
        target: commands.range(*range).slice(0, bytes.len() as u64),
        bytes: bytes.into(),
    });
}

pub fn fill(
    commands: Ref<CommandBuffer>,
    range: Valid<vk::DeviceAddressRangeKHR>,
    _: AddressFlags,
    word: u32,
) {
    commands.record(Command::Fill { target: commands.range(*range), word });
}

pub fn copy_query_results(
    commands: Ref<CommandBuffer>,
    pool: Ref<QueryPool>,
    first: u32,
    count: u32,
    range: Valid<vk::StridedDeviceAddressRangeKHR>,
    _: AddressFlags,
    flags: vk::QueryResultFlags,
) {
    let request = Request { queries: first..first + count, stride: range.stride, flags };
    commands.record(Command::CopyQueryResults {
        pool: pool.share(),
        request,
        target: commands.strided(*range),
    });
}

pub fn begin_condition(
    commands: Ref<CommandBuffer>,
    info: Valid<vk::ConditionalRenderingBeginInfo2EXT>,
) {
    commands.record(Command::BeginCondition {
        predicate: commands.range(info.address_range).slice(0, size_of::<u32>() as u64),
        is_inverted: info.flags.contains(vk::ConditionalRenderingFlagsEXT::INVERTED),
    });
}

type FeedbackRanges<'a> = Optional<&'a [vk::BindTransformFeedbackBuffer2InfoEXT<'a>]>;

pub fn bind_feedback(
    commands: Ref<CommandBuffer>,
    first: u32,
    _: Count,
    Optional(infos): FeedbackRanges,
) {
    for (at, info) in (first as usize..).zip(infos) {
        let region = Some(commands.range(info.address_range));
        commands.record_with(|recorder| {
            feedback::put(&mut recorder.graphics.feedback_buffers, at, region)
        });
    }
}

pub fn begin_feedback(
    commands: Ref<CommandBuffer>,
    first: u32,
    _: Count,
    Optional(infos): FeedbackRanges,
) {
    feedback::record(&commands, Command::BeginFeedback, commands.counters(first, infos));
}

pub fn end_feedback(
    commands: Ref<CommandBuffer>,
    first: u32,
    _: Count,
    Optional(infos): FeedbackRanges,
) {
    feedback::record(&commands, Command::EndFeedback, commands.counters(first, infos));
}
