//! The data of a pipeline cache: Vulkan's header, then a record for each pipeline.
//!
//! A record is a key, the length of an entry in eight bytes, and that entry. Each stands alone, so
//! data that has been cut or damaged keeps the records that are whole.

#![forbid(unsafe_code)]

use ash::vk;

use crate::exec::compile::cache::{Key, Secret, entry};
use crate::icd::physical_device::{PhysicalDevice, properties};

pub fn header(device: &PhysicalDevice) -> Vec<u8> {
    let properties = properties::vulkan10(device);
    let words = [
        size_of::<vk::PipelineCacheHeaderVersionOne>() as u32,
        vk::PipelineCacheHeaderVersion::ONE.as_raw() as u32,
        properties.vendor_id,
        properties.device_id,
    ];
    [words.map(u32::to_le_bytes).as_flattened(), &properties.pipeline_cache_uuid].concat()
}

pub fn record(secret: &Secret, key: &Key, contents: &[u8]) -> Vec<u8> {
    let entry = entry::seal(secret, key, contents);
    [key.as_bytes(), &(entry.len() as u64).to_le_bytes()[..], &entry].concat()
}

/// The contents of the entries that were made with one of `secrets`. Data with another header has none.
pub fn entries<'a>(
    header: &[u8],
    data: &'a [u8],
    secrets: &'a [&Secret],
) -> impl Iterator<Item = (Key, &'a [u8])> + use<'a> {
    let mut records = data.strip_prefix(header).unwrap_or_default();
    let next = move || {
        let (key, rest) = records.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let (entry, rest) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        records = rest;
        Some((Key::from_bytes(*key), entry))
    };
    std::iter::from_fn(next).filter_map(|(key, bytes)| {
        Some((key, secrets.iter().find_map(|secret| entry::open(secret, &key, bytes))?))
    })
}
