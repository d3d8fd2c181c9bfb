//! Sparse resources. Each has a range of addresses, and a binding maps pages of some memory there.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk;

use super::{Backing, Memory};
use crate::host::memory::Reservation;
use crate::icd::buffer::Buffer;
use crate::icd::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Count, List, Objects, Ref, Valid, members};
use crate::icd::image::Image;
use crate::icd::image::residency::{MAX_BYTES, ResidentImage, Source};
use crate::icd::queue::{Batch, Queue};
use crate::icd::submit::time_points;
use crate::icd::sync::{Fence, Semaphore};
pub use crate::image::sparse::BLOCK_BYTES;

/// How a resource gets the contents of its memory.
#[derive(Clone)]
pub enum Sparse {
    Mapped(Arc<Reservation>),
    Copied(Arc<ResidentImage>),
}

/// One range of a resource's opaque memory.
pub struct Bind {
    resource: Sparse,
    offset: u64,
    bytes: u64,
    source: Option<Source>,
}

impl Bind {
    pub fn apply(&self) -> Result<()> {
        match &self.resource {
            Sparse::Mapped(reservation) => {
                let source = self.source.as_ref().map(|(pages, offset)| (&**pages, *offset));
                reservation
                    .show(self.offset, self.bytes, source)
                    .map_err(|error| Error::System("a sparse binding", error))
            }
            Sparse::Copied(image) => {
                for skipped in (0..self.bytes.min(4 * MAX_BYTES)).step_by(BLOCK_BYTES as usize) {
                    image.bind(
                        (self.offset + skipped) / BLOCK_BYTES,
                        further(&self.source, skipped),
                    );
                }
                Ok(())
            }
        }
    }
}

fn further(source: &Option<Source>, bytes: u64) -> Option<Source> {
    source.clone().map(|(pages, offset)| (pages, offset + bytes))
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
        images: List<'a, vk::SparseImageMemoryBindInfo<'a>> = p_image_binds[image_bind_count],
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
    vk::SparseImageMemoryBindInfo<'a> {
        image: Ref<'a, Image> = image,
        binds: List<'a, vk::SparseImageMemoryBind> = p_binds[bind_count],
    }
    vk::SparseImageMemoryBind { memory: Option<Ref<'a, Memory>> = memory }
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
    let not_sparse = || Error::Usage("a resource of a sparse binding is not sparse");
    let buffers = info
        .buffers()
        .iter()
        .map(|it| (it.buffer().reservation.clone().map(Sparse::Mapped), it.binds()));
    let images = info.opaque_images().iter().map(|it| (it.image().sparse.clone(), it.binds()));
    let mut binds = Vec::new();
    for (resource, list) in buffers.chain(images) {
        let resource = resource.ok_or_else(not_sparse)?;
        for bind in list.iter() {
            let source = source(bind.memory(), bind.memory_offset)?;
            binds.push(Bind {
                resource: resource.clone(),
                offset: bind.resource_offset,
                bytes: bind.size,
                source,
            });
        }
    }
    for given in info.images().iter() {
        let Some(Sparse::Copied(image)) = &given.image().sparse.clone() else {
            return Err(not_sparse());
        };
        for bind in given.binds().iter() {
            let (first, vk::SparseImageMemoryBind { subresource: at, offset, extent, .. }) =
                (source(bind.memory(), bind.memory_offset)?, *bind);
            let (start, extent) = (
                [offset.x, offset.y, offset.z].map(i32::cast_unsigned),
                [extent.width, extent.height, extent.depth],
            );
            let blocks = image.blocks.in_box(at.mip_level, at.array_layer, start, extent);
            binds.extend((0..).zip(blocks).map(|(number, block)| Bind {
                resource: Sparse::Copied(image.clone()),
                offset: block * BLOCK_BYTES,
                bytes: BLOCK_BYTES,
                source: further(&first, number * BLOCK_BYTES),
            }));
        }
    }
    let [waits, signals] = time_points(info, [info.waits(), info.signals()]);
    Ok(Batch { waits, binds, signals, ..Batch::default() })
}

fn source(memory: Option<Ref<Memory>>, offset: u64) -> Result<Option<Source>> {
    let pages = memory.map(|memory| match &memory.backing {
        Backing::Shared(pages) => Ok((pages.clone(), offset)),
        _ => Err(Error::Usage("the type of some memory does not suit a sparse resource")),
    });
    pages.transpose()
}
