//! Command pools, and the life of a command buffer.

use std::sync::{Arc, Mutex};

use ash::vk;
use rustc_hash::FxHashMap;

use super::binding::bind_points;
use super::bound::{Bound, EncodedSet, Snapshot};
use super::{Command, Dispatch, GroupCount, Recording, Trace, reserve};
use crate::abi::{MAX_PUSH_CONSTANT_BYTES, Span};
use crate::check::Seed;
use crate::exec::{Codegen, Kernel};
use crate::host::memory::Region;
use crate::icd::address_table::AddressTable;
use crate::icd::debug_utils::Messengers;
use crate::icd::descriptor::catalog::Catalog;
use crate::icd::descriptor::layout::SetLayout;
use crate::icd::descriptor::{DescriptorSet, heaps};
use crate::icd::device::Device;
use crate::icd::draw::state::GraphicsState;
use crate::icd::draw::target::Formats;
use crate::icd::error::{Error, Result, check_limit};
use crate::icd::ffi::{
    Allocator, Children, Count, Object, Out, OutArray, Ref, Shared, Unused, Valid, members,
};
use crate::icd::physical_device::limits::MAX_NESTING;
use crate::icd::rays::commands::Parameters;
use crate::icd::render_pass::commands::PassInstance;
use crate::rays;

pub struct CommandPool {
    buffers: Children<CommandBuffer>,
}

impl Object for CommandPool {
    type Handle = vk::CommandPool;
}

pub struct CommandBuffer {
    state: Mutex<Lifecycle>,
    is_secondary: bool,
    /// What the kernels of blits are compiled for.
    pub codegen: Codegen,
    pub keeps_labels: bool,
    shuffle: Option<Seed>,
    pub addresses: Arc<AddressTable>,
    pub catalog: Arc<Catalog>,
    messengers: Arc<Messengers>,
}

impl Object for CommandBuffer {
    type Handle = vk::CommandBuffer;

    fn messengers(&self) -> Option<&Messengers> {
        Some(&self.messengers)
    }

    fn as_command_buffer(&self) -> Option<&Self> {
        Some(self)
    }
}

enum Lifecycle {
    Initial,
    Recording(Box<Recorder>),
    /// A command could not be recorded. `vkEndCommandBuffer` is the first that can say so.
    Failed(Error),
    Executable(Arc<Recording>),
}

/// A command buffer that is being recorded, and the state that is resolved meanwhile.
#[derive(Default)]
pub struct Recorder {
    recording: Recording,
    /// By [`bound_at`].
    bound: [Bound; 3],
    /// What the latest dispatch had bound, and its base.
    last_dispatch: Option<(Snapshot, [u32; 3])>,
    /// The kernel of the bound compute pipeline.
    pub kernel: Option<Arc<Kernel>>,
    pub ray_pipeline: Option<Arc<rays::Pipeline>>,
    pub graphics: GraphicsState,
    pub render_pass: Option<PassInstance>,
    /// The latest push descriptors, which the next push starts from.
    pub pushed: FxHashMap<vk::PipelineBindPoint, Shared<DescriptorSet>>,
    /// The address of each that is bound.
    pub descriptor_buffers: Vec<u64>,
}

impl Recorder {
    /// One with no commands that has the same bound. This one's recording must outlive its own.
    pub fn fork(&self) -> Self {
        Self {
            bound: self.bound.each_ref().map(Bound::for_other_recording),
            kernel: self.kernel.clone(),
            ray_pipeline: self.ray_pipeline.clone(),
            graphics: self.graphics.fork(),
            ..Self::default()
        }
    }

    pub fn finish(self) -> Recording {
        self.recording
    }

    pub fn push_secondary(&mut self, secondary: Arc<Recording>) -> Result<()> {
        check_limit(
            "the nesting of command buffers",
            secondary.nesting.into(),
            MAX_NESTING.into(),
        )?;
        self.recording.nesting = self.recording.nesting.max(secondary.nesting + 1);
        self.graphics.invalidate();
        self.push(Command::Execute(secondary))
    }

    pub fn bind_encoded_set(
        &mut self,
        bind_point: vk::PipelineBindPoint,
        index: usize,
        layout: Shared<SetLayout>,
        source: Region,
    ) {
        self.bound[bound_at(bind_point)].bind_encoded(EncodedSet { index, layout, source });
    }

    pub fn push(&mut self, command: Command) -> Result<()> {
        let Recording { commands, needs, .. } = &mut self.recording;
        reserve(commands, 1)?;
        *needs = needs.then(command.needs());
        commands.push(command);
        Ok(())
    }

    /// `dynamic` has the set's dynamic buffers, with the offsets applied.
    pub fn bind_set(
        &mut self,
        bind_point: vk::PipelineBindPoint,
        index: usize,
        set: Shared<DescriptorSet>,
        dynamic: Box<[Span]>,
    ) -> Result<()> {
        self.bound[bound_at(bind_point)].bind(&mut self.recording.snapshots, index, set, dynamic)
    }

    pub fn push_constants(
        &mut self,
        stages: vk::ShaderStageFlags,
        offset: usize,
        bytes: &[u8],
    ) -> Result<()> {
        if offset + bytes.len() > MAX_PUSH_CONSTANT_BYTES {
            return Err(Error::Usage("push constants reach past maxPushConstantsSize"));
        }
        bind_points(stages)
            .for_each(|point| self.bound[bound_at(point)].push_constants(offset, bytes));
        Ok(())
    }

    pub fn push_dispatch(&mut self, base: [u32; 3], count: GroupCount) -> Result<()> {
        let kernel = self.kernel.clone();
        let kernel = kernel.ok_or(Error::Usage("a dispatch has no compute pipeline bound"))?;
        let bound = self.snapshot(vk::PipelineBindPoint::COMPUTE)?;
        let repeats = self.last_dispatch.replace((bound, base)) == Some((bound, base));
        self.push(Command::Dispatch(Dispatch { kernel, bound, base, count, repeats }))
    }

    /// `draw` is given what is bound for it.
    pub fn push_draw(&mut self, draw: impl FnOnce(Snapshot) -> Command) -> Result<()> {
        let bound = self.snapshot(vk::PipelineBindPoint::GRAPHICS)?;
        self.push(draw(bound))
    }

    pub fn push_trace(&mut self, parameters: Parameters) -> Result<()> {
        let pipeline = self.ray_pipeline.clone();
        let pipeline = pipeline.ok_or(Error::Usage("a trace has no ray tracing pipeline bound"))?;
        let bound = self.snapshot(vk::PipelineBindPoint::RAY_TRACING_KHR)?;
        self.push(Command::Trace(Box::new(Trace { pipeline, bound, parameters })))
    }

    fn snapshot(&mut self, bind_point: vk::PipelineBindPoint) -> Result<Snapshot> {
        self.bound[bound_at(bind_point)].snapshot(&mut self.recording.snapshots)
    }
}

fn bound_at(bind_point: vk::PipelineBindPoint) -> usize {
    match bind_point {
        vk::PipelineBindPoint::COMPUTE => 1,
        vk::PipelineBindPoint::RAY_TRACING_KHR => 2,
        _ => 0,
    }
}

impl CommandBuffer {
    pub fn record(&self, command: Command) {
        self.record_with(|recorder| recorder.push(command));
    }

    /// After the first failure, nothing more is recorded.
    pub fn record_with(&self, record: impl FnOnce(&mut Recorder) -> Result<()>) {
        let mut state = self.state.lock().unwrap();
        if let Lifecycle::Recording(recorder) = &mut *state
            && let Err(error) = record(recorder)
        {
            *state = Lifecycle::Failed(error);
        }
    }

    /// Marks the recording as failed after a command has unwound, perhaps from the middle of it.
    pub fn fail_recording(&self) {
        self.state.clear_poison();
        self.record_with(|_| Err(Error::Usage("an earlier command could not be recorded")));
    }

    pub fn recording(&self) -> Result<Arc<Recording>> {
        match &*self.state.lock().unwrap() {
            Lifecycle::Executable(recording) => Ok(recording.clone()),
            _ => Err(Error::Usage("a command buffer has not been ended successfully")),
        }
    }

    fn restart(&self, state: Lifecycle) {
        // Whatever a panic left half recorded is discarded here.
        self.state.clear_poison();
        *self.state.lock().unwrap() = state;
    }
}

members! {
    vk::CommandBufferAllocateInfo<'a> { pool: Ref<'a, CommandPool> = command_pool }
    vk::CommandBufferInheritanceRenderingInfo<'a> {
        colors: &'a [vk::Format] = p_color_attachment_formats[color_attachment_count],
    }
    vk::CommandBufferBeginInfo<'a> {
        inheritance: Option<Valid<'a, vk::CommandBufferInheritanceInfo<'a>>> = p_inheritance_info,
    }
}

pub fn create_pool(
    _: Ref<Device>,
    _: Unused<*const vk::CommandPoolCreateInfo>,
    _: Allocator,
    out: Out<vk::CommandPool>,
) -> Result<()> {
    out.create(CommandPool { buffers: Children::new() });
    Ok(())
}

pub fn reset_pool(
    _: Ref<Device>,
    pool: Ref<CommandPool>,
    _: Unused<vk::CommandPoolResetFlags>,
) -> Result<()> {
    pool.buffers.for_each(|buffer| buffer.restart(Lifecycle::Initial));
    Ok(())
}

/// A pool keeps no memory in reserve.
pub fn trim_pool(_: Ref<Device>, _: Ref<CommandPool>, _: Unused<vk::CommandPoolTrimFlags>) {}

pub fn allocate(
    device: Ref<Device>,
    info: Valid<vk::CommandBufferAllocateInfo>,
    out: OutArray<vk::CommandBuffer>,
) -> Result<()> {
    let new = || CommandBuffer {
        state: Mutex::new(Lifecycle::Initial),
        is_secondary: info.level == vk::CommandBufferLevel::SECONDARY,
        codegen: device.physical.settings.codegen,
        shuffle: device.physical.settings.shuffle,
        keeps_labels: device.physical.settings.names_commands(),
        addresses: device.addresses.clone(),
        catalog: device.catalog.clone(),
        messengers: device.physical.messengers.clone(),
    };
    // SAFETY: the array has an element for each command buffer.
    let mut out = unsafe { out.with_len(info.command_buffer_count as usize) };
    out.set(std::iter::repeat_with(|| info.pool().buffers.adopt(new())));
    Ok(())
}

pub fn free(_: Ref<Device>, pool: Ref<CommandPool>, _: Count, buffers: &[vk::CommandBuffer]) {
    pool.buffers.free(buffers);
}

pub fn begin(buffer: Ref<CommandBuffer>, info: Valid<vk::CommandBufferBeginInfo>) -> Result<()> {
    let mut recorder = Box::<Recorder>::default();
    let continues = info.flags.contains(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE);
    if buffer.is_secondary
        && continues
        && let Some(inherited) = info.inheritance()
        && inherited.render_pass == vk::RenderPass::null()
        && let Some(rendering) = inherited.next::<vk::CommandBufferInheritanceRenderingInfo>()
    {
        recorder.graphics.set_formats(Formats::of(
            rendering.colors(),
            rendering.depth_attachment_format,
            rendering.stencil_attachment_format,
        )?);
        if let Some(locations) = inherited.next() {
            recorder.graphics.set_locations(locations)?;
        }
    }
    buffer.restart(Lifecycle::Recording(recorder));
    if let Some(bound) = buffer.is_secondary.then(|| info.inheritance()?.next()).flatten() {
        heaps::inherit(&buffer, bound);
    }
    Ok(())
}

pub fn end(buffer: Ref<CommandBuffer>) -> Result<()> {
    let mut state = buffer.state.lock().unwrap();
    match std::mem::replace(&mut *state, Lifecycle::Initial) {
        Lifecycle::Recording(mut recorder) => {
            buffer.shuffle.inspect(|&seed| recorder.recording.shuffle(seed));
            *state = Lifecycle::Executable(Arc::new(recorder.recording));
            Ok(())
        }
        Lifecycle::Failed(error) => Err(error),
        Lifecycle::Initial | Lifecycle::Executable(_) => {
            Err(Error::Usage("the command buffer has not been begun"))
        }
    }
}

pub fn reset(buffer: Ref<CommandBuffer>, _: Unused<vk::CommandBufferResetFlags>) -> Result<()> {
    buffer.restart(Lifecycle::Initial);
    Ok(())
}
