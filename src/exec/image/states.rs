//! Searches the descriptors that an image operation may use. They may be stale, so nothing here
//! follows one.

use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::sets::{BoundSets, image_state, sampler_state};
use crate::abi::{ImageDescriptor, Resources};
use crate::host::memory::Readable;
use crate::image::block_view::writes_blocks;
use crate::image::lower::{Inlining, Site, States};
use crate::ir::image::DescriptorArray;

/// A longer array of descriptors is not searched for each command.
const MAX_SEARCHED_DESCRIPTORS: u32 = 256;
/// The most states that one site tests for.
const MAX_TESTED_STATES: usize = 4;

/// The first states that a site has met. They are only a hint, so they need not be exact or up to
/// date, and a table of any length costs a command nothing.
#[derive(Default)]
pub struct SeenStates {
    /// 0 is a free one, since no image has that state.
    slots: [AtomicU64; MAX_TESTED_STATES],
    has_guessed: AtomicBool,
}

impl SeenStates {
    pub fn note(&self, site: &Site, states: States) {
        if states[0] == 0 || writes_blocks(site.op, states[0]) {
            return;
        }
        let bits = bytemuck::cast(states);
        let takes = |slot: &AtomicU64| match slot.load(Relaxed) {
            0 => slot.compare_exchange(0, bits, Relaxed, Relaxed).err().is_none_or(|it| it == bits),
            held => held == bits,
        };
        _ = self.slots.iter().any(takes);
    }

    /// In order, so that every run of a program asks the caches for the same code.
    fn to_vec(&self) -> Vec<States> {
        let held = self.slots.iter().map(|slot| slot.load(Relaxed)).filter(|&bits| bits != 0);
        let mut all: Vec<States> = held.map(bytemuck::cast).collect();
        all.sort_unstable();
        all
    }
}

/// What to inline at a site: the states on which all its descriptors agree, or else those that it
/// has met. A long table starts with those of its first descriptors, if they agree.
///
/// # Safety
/// The spans in `resources.sets` and `resources.dynamic` must be alive during the call.
pub unsafe fn inlining(site: &Site, seen: &SeenStates, resources: &Resources) -> Inlining {
    // SAFETY: the sets outlive this call, which follows no descriptor.
    let sets = unsafe { BoundSets::new(resources) };
    let is_short = |array: &Option<DescriptorArray>| {
        array.is_some_and(|it| it.count <= MAX_SEARCHED_DESCRIPTORS)
    };
    if site.candidates.iter().all(is_short) {
        if let Some(states) = common_states(site, sets) {
            return Inlining::Always(states);
        }
    } else if !seen.has_guessed.swap(true, Relaxed)
        && let Some(states) = common_states(site, sets)
    {
        seen.note(site, states);
    }
    Inlining::Tested(seen.to_vec())
}

/// The states on which the first descriptors that a site may use agree.
fn common_states(site: &Site, sets: BoundSets) -> Option<States> {
    let states_in = |array: Option<DescriptorArray>, state: fn(Readable) -> u32| {
        let handles = array?.handles().take(MAX_SEARCHED_DESCRIPTORS as usize);
        let states = handles.map(move |handle| state(sets.descriptor(handle)));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::abi::{DESCRIPTOR_ALIGNMENT, Span};
    use crate::ir::image::{Action, Handle, ImageOp};

    #[test]
    fn a_long_table_is_guessed_once_and_then_learnt_from_calls() {
        const WORDS: usize = size_of::<ImageDescriptor>() / 4;
        let mut table = vec![[0u32; WORDS]; 5000];
        let state = offset_of!(ImageDescriptor, state) / 4;
        table.iter_mut().for_each(|descriptor| descriptor[state] = 7);
        let array = DescriptorArray {
            first: Handle::new(0, 0),
            step: (4 * WORDS as u32 / DESCRIPTOR_ALIGNMENT) as u8,
            count: table.len() as u32,
        };
        let op = ImageOp {
            action: Action::Fetch,
            dimensions: 2,
            is_cube: false,
            is_arrayed: false,
            asks_residency: false,
        };
        let site = Site { op, candidates: [Some(array), Some(DescriptorArray::EMPTY)] };
        let seen = SeenStates::default();
        let choose = |table: &[[u32; WORDS]]| {
            let mut resources = Resources::default();
            let base = table.as_ptr().expose_provenance() as u64;
            resources.sets[0] = Span { base, size: size_of_val(table) as u32 };
            // SAFETY: the one set is the table, which is borrowed.
            unsafe { inlining(&site, &seen, &resources) }
        };
        assert_eq!(choose(&table), Inlining::Tested(vec![[7, 0]]));
        table.iter_mut().for_each(|descriptor| descriptor[state] = 8);
        assert_eq!(choose(&table), Inlining::Tested(vec![[7, 0]]));
        [9, 0, 7, 3, 9, 5, 4].into_iter().for_each(|state| seen.note(&site, [state, 0]));
        assert_eq!(choose(&table), Inlining::Tested(vec![[3, 0], [5, 0], [7, 0], [9, 0]]));
    }
}
