//! Finds which states the descriptors of an image operation have, so that its code can be inlined.

use super::routines::{descriptor, image_state, sampler_state};
use crate::exec::Region;
use crate::image::lower::{Site, States};
use crate::ir::image::DescriptorArray;
use crate::ir::resources::Resources;

/// A longer array of descriptors is not searched for whether they are alike.
const MAX_SEARCHED_DESCRIPTORS: u32 = 256;

/// The states of a site, if all the descriptors that it may use agree on them.
///
/// # Safety
/// The sets in `resources` must be alive.
pub unsafe fn site_states(site: &Site, resources: &Resources) -> Option<States> {
    let states_in = |array: Option<DescriptorArray>, state: unsafe fn(Region) -> u32| {
        let array = array.filter(|array| array.count <= MAX_SEARCHED_DESCRIPTORS)?;
        // SAFETY: the caller's promise.
        let states =
            array.handles().map(move |handle| unsafe { state(descriptor(resources, handle)) });
        // A descriptor that is null or was never written is no obstacle: inlined code tests for it.
        let mut written = states.filter(|&state| state != 0);
        let first = written.next().unwrap_or(0);
        written.all(|state| state == first).then_some(first)
    };
    Some([
        states_in(site.candidates[0], image_state)?,
        states_in(site.candidates[1], sampler_state)?,
    ])
}
