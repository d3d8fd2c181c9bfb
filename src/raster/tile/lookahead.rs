//! Asks early for what the next segments of a tile will read.
//!
//! Scattered primitives, such as particles, leave each tile many short segments. Every step from a
//! segment to its entries, their primitives and their varyings would then wait for memory.

use super::Step;
use super::coverage::PREFETCH_DISTANCE;
use crate::host::prefetch::{prefetch, prefetch_bytes};
use crate::raster::geometry::bins::Bins;

/// In segments: how much earlier than the next each of those is asked for.
const LEAD: usize = 2;

/// To be called before each segment, with those that follow it.
pub fn look_ahead(later: &[Step], bins: &[&Bins]) {
    // Coverage itself looks further into a long segment.
    let first_entries = |distance: usize| {
        let step = later.get(distance * LEAD - 1)?;
        let entries = step.entries(bins);
        Some((bins[step.chunk], &entries[..entries.len().min(PREFETCH_DISTANCE)]))
    };
    if let Some((_, entries)) = first_entries(3) {
        prefetch(entries);
    }
    if let Some((bins, entries)) = first_entries(2) {
        entries.iter().for_each(|&number| prefetch(&bins.primitives[number as usize]));
    }
    // The primitives of a long segment are mostly neighbours, and so are their vertices.
    if let Some((bins, entries)) = first_entries(1).filter(|it| it.1.len() < PREFETCH_DISTANCE) {
        for &number in entries {
            for &row in &bins.primitives[number as usize].vertices[..3] {
                prefetch_bytes(bins.varyings.as_ptr().wrapping_add(row as usize).cast(), 1);
            }
        }
    }
}
