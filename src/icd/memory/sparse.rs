//! Sparse resources. Each has a range of addresses, and a binding maps pages of some memory there.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk;

use super::{Backing, Memory};
use crate::host::memory::{Reservation, SharedPages};
use crate::icd::buffer::Buffer;
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Count, List, Objects, Ref, Valid, members};
use crate::icd::image::Image;
use crate::icd::queue::{Batch, Queue};
use crate::icd::submit::time_points;
use crate::icd::sync::{Fence, Semaphore};

/// The unit of binding. No system has larger pages.
pub const BLOCK_BYTES: u64 = 64 << 10;

/// One `VkSparseMemoryBind`.
pub struct Bind {
    resource: Arc<Reservation>,
    offset: u64,
    bytes: u64,
    source: Option<(Arc<SharedPages>, u64)>,
}

impl Bind {
    pub fn apply(&self) -> Result<()> {
        let source = self.source.as_ref().map(|(pages, offset)| (&**pages, *offset));
        self.resource
            .show(self.offset, self.bytes, source)
            .map_err(|error| Error::System("a sparse binding", error))
    }
}

/// The addresses of a new resource.
pub fn reserve(device: &Device, bytes: u64) -> Result<Arc<Reservation>> {
    device.has_aliases.store(true, Relaxed);
    let reservation = Reservation::new(bytes.next_multiple_of(BLOCK_BYTES));
    Ok(Arc::new(reservation.map_err(|error| Error::System("a sparse resource", error))?))
}

members! {
    vk::BindSparseInfo<'a> {
        waits: Objects<'a, Semaphore> = p_wait_semaphores[wait_semaphore_count],
        buffers: List<'a, vk::SparseBufferMemoryBindInfo<'a>> = p_buffer_binds[buffer_bind_count],
        opaque_images: List<'a, vk::SparseImageOpaqueMemoryBindInfo<'a>> =
            p_image_opaque_binds[image_opaque_bind_count],
        signals: Objects<'a, Semaphore> = p_signal_semaphores[signal_semaphore_count],
    }
    vk::SparseBufferMemoryBindInfo<'a> {
        buffer: Ref<'a, Buffer> = buffer,
        binds: List<'a, vk::SparseMemoryBind> = p_binds[bind_count],
    }
    vk::SparseImageOpaqueMemoryBindInfo<'a> {
        image: Ref<'a, Image> = image,
        binds: List<'a, vk::SparseMemoryBind> = p_binds[bind_count],
    }
    vk::SparseMemoryBind { memory: Option<Ref<'a, Memory>> = memory }
}

pub fn bind(
    queue: Ref<Queue>,
    _: Count,
    infos: List<vk::BindSparseInfo>,
    fence: Option<Ref<Fence>>,
) -> Result<vk::Result> {
    queue.submit(infos.iter().map(batch).collect::<Result<_>>()?, fence.map(|fence| fence.share()))
}

fn batch(info: Valid<vk::BindSparseInfo>) -> Result<Batch> {
    if info.image_bind_count > 0 {
        return Err(Error::Feature("sparse_residency_image2_d".into()));
    }
    let buffers = info.buffers().iter().map(|it| (it.buffer().reservation.clone(), it.binds()));
    let images = info.opaque_images().iter().map(|it| (it.image().reservation.clone(), it.binds()));
    let mut binds = Vec::new();
    for (resource, list) in buffers.chain(images) {
        let resource =
            resource.ok_or(Error::Usage("a resource of a sparse binding is not sparse"))?;
        for bind in list.iter() {
            let source = bind.memory().map(|memory| match &memory.backing {
                Backing::Shared(pages) => Ok((pages.clone(), bind.memory_offset)),
                _ => Err(Error::Usage("the type of some memory does not suit a sparse resource")),
            });
            let (offset, bytes) = (bind.resource_offset, bind.size);
            binds.push(Bind {
                resource: resource.clone(),
                offset,
                bytes,
                source: source.transpose()?,
            });
        }
    }
    let [waits, signals] = time_points(info, [info.waits(), info.signals()]);
    Ok(Batch { waits, binds, signals, ..Batch::default() })
}
