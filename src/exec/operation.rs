//! A dispatch or a transfer, as a loop whose items any threads may run.

use std::ops::Range;

use super::schedule::{Footprint, Pace, Scratch, Stage, Worker};
use super::transfer::images::Transfer;
use super::{Choice, CompileError, Launch, transfer};
use crate::host::memory::{Region, huge_pages};
use crate::host::stop::Stop;

#[derive(Clone, Copy)]
pub enum Operation<'a> {
    Dispatch(Launch<'a>),
    /// As much of the source as fits.
    Copy {
        source: Region,
        target: Region,
    },
    /// As many whole copies of the word as fit.
    Fill {
        target: Region,
        word: u32,
    },
    Image(&'a Transfer),
    Job(&'a dyn Job),
}

/// Work of another part of the driver. It is ordered like a dispatch, and its methods are as those of an
/// [`Operation`].
pub trait Job: Sync {
    fn items(&self) -> u64;

    fn item_cost(&self) -> Option<u64> {
        None
    }

    fn pace(&self) -> Option<&Pace> {
        None
    }

    fn add_to(&self, footprint: &mut Footprint);

    /// # Safety
    /// All memory that it uses must be alive during the call. Other threads may use what these items write,
    /// or write what they read, only as a shader's invocations may.
    unsafe fn run(
        &self,
        worker: &Worker,
        items: Range<u64>,
        stop: Option<&Stop>,
    ) -> Result<(), CompileError>;
}

impl Operation<'_> {
    pub fn stage(&self) -> Stage {
        if let Self::Dispatch(_) | Self::Job(_) = self { Stage::Compute } else { Stage::Transfer }
    }

    pub fn items(&self) -> u64 {
        match self {
            Self::Dispatch(launch) => launch.items(),
            Self::Copy { target, .. } | Self::Fill { target, .. } => transfer::chunks(target.len()),
            Self::Image(transfer) => transfer.all_rows(),
            Self::Job(job) => job.items(),
        }
    }

    /// In rough instructions, if that is certain.
    pub fn item_cost(&self) -> Option<u64> {
        match self {
            Self::Dispatch(launch) => launch.item_cost(),
            Self::Copy { target, .. } | Self::Fill { target, .. } => {
                Some(transfer::chunk_cost(target.len()))
            }
            Self::Image(transfer) => Some(transfer.row_cost()),
            Self::Job(job) => job.item_cost(),
        }
    }

    /// Where its items have no certain cost.
    pub fn pace(&self) -> Option<&Pace> {
        match self {
            Self::Dispatch(Launch { kernel, .. }) if kernel.cost().is_none() => Some(&kernel.pace),
            Self::Job(job) => job.pace(),
            _ => None,
        }
    }

    /// Whether its items could tell in which order they start.
    pub fn shows_order(&self) -> bool {
        matches!(self, Self::Dispatch(launch) if launch.kernel.reach().shows_order)
    }

    /// # Safety
    /// The descriptor sets of a dispatch must be alive during the call.
    pub unsafe fn footprint(&self) -> Footprint {
        let mut footprint = Footprint::default();
        match *self {
            // SAFETY: its sets are alive.
            Self::Dispatch(launch) => unsafe { launch.add_to(&mut footprint) },
            Self::Copy { source, target } => {
                footprint.add(Some(source), false);
                footprint.add(Some(target), true);
            }
            Self::Fill { target, .. } => footprint.add(Some(target), true),
            Self::Image(transfer) => transfer.add_to(&mut footprint),
            Self::Job(job) => job.add_to(&mut footprint),
        }
        footprint
    }

    /// Comes once before its items, and may come before the commands that it waits for.
    ///
    /// # Safety
    /// The descriptor sets of a dispatch must be alive during the call.
    pub unsafe fn prepare(&self) -> Choice {
        match *self {
            // SAFETY: its sets are alive.
            Self::Dispatch(launch) => return unsafe { launch.prepare() },
            Self::Copy { source, target } => {
                huge_pages::will_fill(target.slice(0, source.len() as u64))
            }
            Self::Fill { target, .. } => huge_pages::will_fill(target),
            Self::Image(transfer) => transfer.announce_fill(),
            Self::Job(_) => {}
        }
        Choice::General
    }

    /// A dispatch leaves the rest of the items out once `stop` is raised.
    ///
    /// # Safety
    /// All memory that it uses must be alive during the call. Other threads may use what these items write,
    /// or write what they read, only as a shader's invocations may. `choice` is from [`Self::prepare`]. No
    /// other thread has the worker's part of the scratch, and this one is in a `FloatState`.
    pub unsafe fn run(
        &self,
        choice: &Choice,
        (scratch, worker): (&Scratch, &Worker),
        items: Range<u64>,
        stop: Option<&Stop>,
    ) -> Result<(), CompileError> {
        // SAFETY: each needs no more than that, and Vulkan forbids a transfer's two sides to overlap.
        unsafe {
            match *self {
                Self::Dispatch(ref launch) => {
                    launch.run(choice, (scratch, worker.index()), items, stop)?
                }
                Self::Copy { source, target } => transfer::copy(source, target, items),
                Self::Fill { target, word } => transfer::fill(target, word, items),
                Self::Image(transfer) => transfer.run_rows(items, scratch, worker.index())?,
                Self::Job(job) => job.run(worker, items, stop)?,
            }
        }
        Ok(())
    }
}
