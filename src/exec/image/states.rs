//! Searches the descriptors that an image operation may use. They may be stale, so nothing here
//! follows one.

use std::mem::offset_of;

use super::sets::{BoundSets, image_state, sampler_state};
use crate::abi::{ImageDescriptor, Resources};
use crate::host::memory::Readable;
use crate::image::block_view::writes_blocks;
use crate::image::lower::{Site, States};
use crate::ir::image::DescriptorArray;

/// A longer array of descriptors is not searched.
const MAX_SEARCHED_DESCRIPTORS: u32 = 256;

/// The states of a site, if all the descriptors that it may use agree on them.
///
/// # Safety
/// The spans in `resources.sets` and `resources.dynamic` must be alive during the call.
pub unsafe fn site_states(site: &Site, resources: &Resources) -> Option<States> {
    // SAFETY: the sets outlive this call, which follows no descriptor.
    let sets = unsafe { BoundSets::new(resources) };
    let states_in = |array: Option<DescriptorArray>, state: fn(Readable) -> u32| {
        let array = array.filter(|array| array.count <= MAX_SEARCHED_DESCRIPTORS)?;
        let states = array.handles().map(move |handle| state(sets.descriptor(handle)));
        // A descriptor that is null or was never written is no obstacle: inlined code tests for it.
        let mut written = states.filter(|&state| state != 0);
        let first = written.next().unwrap_or(0);
        written.all(|state| state == first).then_some(first)
    };
    // Only a call decodes the blocks that it writes.
    let image =
        states_in(site.candidates[0], image_state).filter(|&it| !writes_blocks(site.op, it));
    Some([image?, states_in(site.candidates[1], sampler_state)?])
}

/// Whether a site may use a view that starts at an address which `is_watched`.
///
/// # Safety
/// The spans in `resources.sets` and `resources.dynamic` must be alive during the call.
pub unsafe fn may_reach(
    site: &Site,
    resources: &Resources,
    is_watched: impl Fn(u64) -> bool,
) -> bool {
    let array = site.candidates[0].filter(|array| array.count <= MAX_SEARCHED_DESCRIPTORS);
    // SAFETY: the sets outlive this call, which follows no descriptor.
    let sets = unsafe { BoundSets::new(resources) };
    let base = |handle| sets.descriptor(handle).read(offset_of!(ImageDescriptor, base) as u64);
    array.is_none_or(|array| array.handles().filter_map(base).any(is_watched))
}
