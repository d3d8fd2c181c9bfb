//! Values that an application attaches to objects.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk;

use super::device::Device;
use super::error::Result;
use super::ffi::{Allocator, Header, Object, Out, Ref, Unused};

/// The values of one object, by the id of their slot. They are kept in the object, so that a new
/// one at the same address starts with none.
#[derive(Default)]
pub struct PrivateData(Mutex<Vec<(u64, u64)>>);

pub struct PrivateDataSlot {
    /// Never reused, for the same reason.
    id: u64,
}

impl Object for PrivateDataSlot {
    type Handle = vk::PrivateDataSlot;
}

pub fn create_slot(
    _: Ref<Device>,
    _: Unused<*const vk::PrivateDataSlotCreateInfo>,
    _: Allocator,
    out: Out<vk::PrivateDataSlot>,
) -> Result<()> {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    out.create(PrivateDataSlot { id: NEXT_ID.fetch_add(1, Relaxed) });
    Ok(())
}

pub fn set(
    _: Ref<Device>,
    _: Unused<vk::ObjectType>,
    object: &Header,
    slot: Ref<PrivateDataSlot>,
    value: u64,
) -> Result<()> {
    let mut values = object.private_data.0.lock().unwrap();
    values.retain(|&(id, _)| id != slot.id);
    values.push((slot.id, value));
    Ok(())
}

pub fn get(
    _: Ref<Device>,
    _: Unused<vk::ObjectType>,
    object: &Header,
    slot: Ref<PrivateDataSlot>,
    out: Out<u64>,
) {
    let values = object.private_data.0.lock().unwrap();
    out.set(values.iter().find(|&&(id, _)| id == slot.id).map_or(0, |&(_, value)| value));
}
