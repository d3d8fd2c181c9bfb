//! Copies whose regions are in memory.

use std::sync::Arc;

use super::buffer::Recorder;
use super::{Command, CommandBuffer, Deferred, Recording};
use crate::host::memory::Region;
use crate::icd::address_table::AddressTable;
use crate::icd::error::Result;
use crate::icd::ffi::{Ref, Shared, Valid, members};
use crate::icd::image::Image;
use crate::icd::image::regions::{self, Corner, Direction, Linear};
use crate::icd::newer::vk;

struct Copies {
    addresses: Arc<AddressTable>,
    regions: Region,
    stride: u64,
    count: u32,
    /// With the subresource of each region. Without it, they go to memory.
    image: Option<(Shared<Image>, Vec<vk::ImageSubresourceLayers>)>,
}

members! {
    vk::CopyMemoryToImageIndirectInfoKHR<'a> {
        image: Ref<'a, Image> = dst_image,
        subresources: &'a [vk::ImageSubresourceLayers] = p_image_subresources[copy_count],
    }
}

pub fn to_memory(commands: Ref<CommandBuffer>, info: Valid<vk::CopyMemoryIndirectInfoKHR>) {
    commands.record(Command::Deferred(Box::new(Copies::new(
        &commands,
        info.copy_address_range,
        info.copy_count,
    ))));
}

pub fn to_image(commands: Ref<CommandBuffer>, info: Valid<vk::CopyMemoryToImageIndirectInfoKHR>) {
    let image = Some((info.image().share(), info.subresources().to_vec()));
    commands.record(Command::Deferred(Box::new(Copies {
        image,
        ..Copies::new(&commands, info.copy_address_range, info.copy_count)
    })));
}

impl Copies {
    fn new(commands: &CommandBuffer, range: vk::StridedDeviceAddressRangeKHR, count: u32) -> Self {
        Self {
            addresses: commands.addresses.clone(),
            regions: commands.strided(range),
            stride: range.stride,
            count,
            image: None,
        }
    }
}

impl Deferred for Copies {
    fn sources(&self) -> Vec<Region> {
        vec![self.regions]
    }

    unsafe fn record(&self) -> Result<Recording> {
        // SAFETY: the regions are alive, and nothing writes them.
        let (all, mut recorder) = (unsafe { self.regions.readable() }, Recorder::default());
        for at in 0..self.count as usize {
            let region = all.slice(self.stride.saturating_mul(at as u64), vk::WHOLE_SIZE);
            let Some([from, to, bytes]) = region.read::<[u64; 3]>(0) else { break };
            let Some((image, subresources)) = &self.image else {
                let [source, target] =
                    [from, to].map(|address| self.addresses.region(address, bytes));
                recorder.push(Command::Copy { source, target })?;
                continue;
            };
            // The rest of a `VkCopyMemoryToImageIndirectCommandKHR`.
            let Some([row, slice, _, _, _, _, x, y, z, width, height, depth]) =
                region.read::<[u32; 12]>(8)
            else {
                break;
            };
            let linear = Linear {
                memory: self.addresses.region(from, vk::WHOLE_SIZE),
                lengths: Some([row, slice]),
            };
            let offset = vk::Offset3D { x: x as i32, y: y as i32, z: z as i32 };
            let (corner, extent) = (
                Corner { image, subresource: subresources[at], offset },
                vk::Extent3D { width, height, depth },
            );
            for transfer in regions::copy_linear(linear, corner, extent, Direction::ToImage)? {
                recorder.push(Command::Transfer(Box::new(transfer)))?;
            }
        }
        Ok(recorder.finish())
    }
}
