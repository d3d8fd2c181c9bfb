//! Reports the features in the [table], and checks what a device asks for against it.

mod table;

use std::ffi::c_void;
use std::mem::transmute;

use ash::vk;

use self::table::{CORE, STRUCTURES};
use super::PhysicalDevice;
use crate::check::Robustness;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{HEADER_BYTES, Out, Output, Ref, Valid, members};

const fn index_at(offset: usize) -> usize {
    (offset - HEADER_BYTES) / size_of::<vk::Bool32>()
}

/// `VkPhysicalDeviceFeatures`, which has no header.
type CoreFeatures = [vk::Bool32; CORE.count];

/// A feature structure, seen as a header and an array of booleans.
pub struct Structure {
    tag: vk::StructureType,
    count: usize,
    /// Indices into the array.
    supported: &'static [usize],
    /// Its `Debug` form, which is where the names of the other features can be had.
    describe: fn() -> String,
}

impl Structure {
    /// The array as the driver reports it.
    fn values(&self, device: &PhysicalDevice) -> impl Iterator<Item = vk::Bool32> {
        (0..self.count).map(|index| {
            (self.supported.contains(&index) && self.is_in_profile(device, index)).into()
        })
    }

    fn is_in_profile(&self, device: &PhysicalDevice, index: usize) -> bool {
        device
            .settings
            .device_profile
            .as_ref()
            .is_none_or(|it| it.has_feature(&self.feature_name(index)))
    }

    /// Refuses the array that an application asks for, if it has a feature that is not supported.
    fn check(&self, device: &PhysicalDevice, asked: &[vk::Bool32]) -> Result<()> {
        match asked
            .iter()
            .zip(self.values(device))
            .position(|(&asked, has)| asked != vk::FALSE && has == vk::FALSE)
        {
            Some(index) if self.supported.contains(&index) => {
                Err(Error::FeatureNotInProfile(self.feature_name(index)))
            }
            Some(index) => Err(Error::Feature(self.feature_name(index))),
            None => Ok(()),
        }
    }

    fn feature_name(&self, index: usize) -> String {
        let description = (self.describe)();
        let members = description.split(' ').filter_map(|word| word.strip_suffix(':'));
        let mut features = members.filter(|name| !["s_type", "p_next"].contains(name));
        features.nth(index).unwrap_or_default().to_owned()
    }
}

/// The feature structures in a chain, each with its array.
fn known(
    chain: impl Iterator<Item = (vk::StructureType, *mut c_void)>,
) -> impl Iterator<Item = (&'static Structure, *mut vk::Bool32)> {
    chain.filter_map(|(tag, address)| {
        let structure = STRUCTURES.iter().find(|structure| structure.tag == tag)?;
        Some((structure, address.wrapping_byte_add(HEADER_BYTES).cast()))
    })
}

pub fn get(device: Ref<PhysicalDevice>, out: Out<vk::PhysicalDeviceFeatures>) {
    let mut all = CORE.values(&device);
    let values: CoreFeatures = std::array::from_fn(|_| all.next().unwrap_or(vk::FALSE));
    // SAFETY: the structure is `repr(C)`, and consists of just these booleans.
    out.set(unsafe { transmute::<CoreFeatures, vk::PhysicalDeviceFeatures>(values) });
}

pub fn get2(device: Ref<PhysicalDevice>, out: Output<vk::PhysicalDeviceFeatures2>) {
    for (structure, features) in known(out.chain()) {
        for (index, value) in structure.values(&device).enumerate() {
            // SAFETY: the chain is writable, and a structure with this tag has `count` booleans.
            unsafe { features.add(index).write(value) };
        }
    }
}

members! {
    vk::DeviceCreateInfo<'a> {
        core_features: Option<Valid<'a, vk::PhysicalDeviceFeatures>> = p_enabled_features,
    }
}

/// Refuses a device that asks for a feature that is not in the table.
pub fn check(device: &PhysicalDevice, info: Valid<vk::DeviceCreateInfo>) -> Result<()> {
    if let Some(features) = info.core_features() {
        // SAFETY: the structure is `repr(C)`, and consists of just these booleans.
        CORE.check(device, &unsafe {
            transmute::<vk::PhysicalDeviceFeatures, CoreFeatures>(*features)
        })?;
    }
    for (structure, features) in known(info.chain()) {
        // SAFETY: the chain outlives the call, and a structure with this tag has `count` booleans.
        let features = unsafe { std::slice::from_raw_parts(features, structure.count) };
        structure.check(device, features)?;
    }
    Ok(())
}

/// The robust access that a device asks for.
pub fn robustness(info: Valid<vk::DeviceCreateInfo>) -> Robustness {
    let buffers = [
        info.core_features().map(|core| core.robust_buffer_access),
        info.next::<vk::PhysicalDeviceFeatures2>().map(|all| all.features.robust_buffer_access),
    ];
    let images = [
        info.next::<vk::PhysicalDeviceVulkan13Features>().map(|it| it.robust_image_access),
        info.next::<vk::PhysicalDeviceImageRobustnessFeatures>().map(|it| it.robust_image_access),
        info.next::<vk::PhysicalDeviceRobustness2FeaturesEXT>().map(|it| it.robust_image_access2),
    ];
    let [buffers, images] = [&buffers[..], &images].map(|asked| asked.contains(&Some(vk::TRUE)));
    Robustness { uniform_buffers: buffers, storage_buffers: buffers, images }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_structure_is_listed_once_and_has_as_many_names_as_features() {
        for structure in STRUCTURES {
            let tag = structure.tag;
            assert_eq!(STRUCTURES.iter().filter(|other| other.tag == tag).count(), 1, "{tag:?}");
            assert_ne!(structure.feature_name(structure.count - 1), "", "{tag:?}");
            assert!(matches!(&*structure.feature_name(structure.count), "" | "_marker"), "{tag:?}");
        }
    }
}
