//! Reports the features in the [table], and checks what a device asks for against it.

mod table;

use std::ffi::c_void;

use ash::vk;

use self::table::{CORE, STRUCTURES};
use super::PhysicalDevice;
use crate::check::Robustness;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{HEADER_BYTES, Out, Output, Ref, Valid, members};

const fn index_at(offset: usize) -> usize {
    (offset - HEADER_BYTES) / size_of::<vk::Bool32>()
}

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
    /// # Safety
    /// `features` must be this structure's array.
    unsafe fn fill(&self, features: *mut vk::Bool32) {
        for index in 0..self.count {
            // SAFETY: the caller's promise.
            unsafe { features.add(index).write(self.supported.contains(&index).into()) };
        }
    }

    /// # Safety
    /// `features` must be this structure's array.
    unsafe fn check(&self, features: *const vk::Bool32) -> Result<()> {
        // SAFETY: the caller's promise.
        let asked = unsafe { std::slice::from_raw_parts(features, self.count) };
        match (0..self.count).find(|at| asked[*at] != vk::FALSE && !self.supported.contains(at)) {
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

pub fn get(_: Ref<PhysicalDevice>, out: Out<vk::PhysicalDeviceFeatures>) {
    let mut features = vk::PhysicalDeviceFeatures::default();
    // SAFETY: this structure is the array of `CORE`.
    unsafe { CORE.fill((&raw mut features).cast()) };
    out.set(features);
}

pub fn get2(_: Ref<PhysicalDevice>, out: Output<vk::PhysicalDeviceFeatures2>) {
    for (structure, features) in known(out.chain()) {
        // SAFETY: the tag says which structure it is.
        unsafe { structure.fill(features) };
    }
}

members! {
    vk::DeviceCreateInfo<'a> {
        core_features: Option<Valid<'a, vk::PhysicalDeviceFeatures>> = p_enabled_features,
    }
}

/// Refuses a device that asks for a feature that is not in the table.
pub fn check(info: Valid<vk::DeviceCreateInfo>) -> Result<()> {
    if let Some(features) = info.core_features() {
        // SAFETY: this structure is the array of `CORE`.
        unsafe { CORE.check((&raw const *features).cast()) }?;
    }
    // SAFETY: the tag says which structure it is.
    known(info.chain()).try_for_each(|(structure, features)| unsafe { structure.check(features) })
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
