//! Judges an access by what earlier commands, and the host, have done to its bytes.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::findings::{Cause, Finding, Subject, Witness};
use super::probes::Verb;
use super::shadow::Shadows;
use super::shadow::block::{Block, plane};
use super::shadow::stamp::{DESTROYED, Horizon, OLD, Scope, Stamp};
use super::shadow::table::field;
use super::{Checker, CommandName, Kind, Request};
use crate::host::memory::Region;

/// An access, or a part of one.
pub struct Touch<'a> {
    pub request: &'a Request,
    pub verb: Verb,
    /// It has no bytes.
    pub stamp: Stamp,
    pub horizon: &'a Horizon,
    /// The events that do not count, being of its own command.
    pub own_events: Range<u32>,
}

impl Touch<'_> {
    /// Why these bytes may not be used. Nothing may write them meanwhile, except a shader.
    pub fn misuse(
        &self,
        block: &Block,
        addresses: &Range<u64>,
        uses_values: bool,
    ) -> Option<Cause> {
        let kinds = self.request.kinds;
        if block.is_freed() {
            return kinds.has(Kind::Destroyed).then_some(Cause::Freed);
        }
        let floor = block.field(field::FLOOR).load(Relaxed);
        let least = if uses_values && kinds.has(Kind::Uninitialized) { 0 } else { DESTROYED };
        let mut doubtful = block.cells(plane::WRITTEN, addresses);
        doubtful.find_map(|(word, address, _)| {
            if !(least..floor).contains(&word.load(Relaxed)) {
                return None;
            }
            if !block.has_resource_at(address.max(addresses.start)) {
                return kinds.has(Kind::Destroyed).then_some(Cause::Destroyed);
            }
            // SAFETY: the word is in an allocation that has not been freed.
            let value = unsafe { Region::at(address, 4).readable() }.read::<[u8; 4]>(0);
            // Some of the driver's own writes leave no stamp.
            if word.load(Relaxed) == DESTROYED
                || value != Some([self.request.poison.unwrap_or(0); 4])
            {
                let _ = word.fetch_max(OLD, Relaxed);
            }
            // Another invocation may have written it just now, which is a race if anything.
            (word.load(Relaxed) == 0).then_some(Cause::Unwritten)
        })
    }

    /// The access of another command that nothing orders with this one.
    pub fn rival(&self, block: &Block, addresses: &Range<u64>) -> Option<Cause> {
        let in_plane = |plane| {
            block.cells(plane, addresses).find_map(|(word, _, bytes)| {
                let earlier = Stamp(word.load(Relaxed));
                let collides = earlier.collides_with(Stamp(self.stamp.0 | bytes), self.horizon);
                (collides && !self.own_events.contains(&earlier.event()))
                    .then(|| Cause::MissingBarrier(earlier.event(), plane == plane::WRITTEN))
            })
        };
        let planes = [Some(plane::WRITTEN), (self.verb != Verb::Read).then_some(plane::READ)];
        planes
            .into_iter()
            .flatten()
            .filter(|_| self.request.kinds.has(Kind::Race))
            .find_map(in_plane)
    }
}

/// Where a command stands among the others of its queue.
#[derive(Clone, Default)]
pub struct Occasion {
    pub name: Arc<CommandName>,
    /// For all but its fragments, and for those: for each [`Scope`], the time (by [`Shadows::now`]) up
    /// to which commands are ordered before it.
    pub ordered_until: [[u64; 4]; 2],
}

impl Occasion {
    pub(super) fn horizons(&self, shadows: &Shadows) -> [Horizon; 2] {
        let events = shadows.events();
        self.ordered_until.map(|times| times.map(|time| events.event_at(time)))
    }
}

/// What a command does to memory by itself, with no shader.
#[derive(Clone, Copy, PartialEq)]
pub enum Deed {
    /// It reads what it only moves, so that may be unwritten.
    Take,
    /// It reads indices.
    Use,
    /// It reads parameters, in a stage that has no scope. So that leaves no stamp.
    Consult,
    Write,
    /// It writes an attachment. Passes are not checked against each other.
    Attach,
}

/// The accesses of one such command.
pub struct Deeds<'a> {
    checker: &'a Checker,
    shadows: &'a Shadows,
    name: Arc<CommandName>,
    event: u32,
    horizon: Horizon,
    /// Events from this one on are its own, or those of its draws.
    own_from: u32,
}

impl Checker {
    /// `since` is when the command began, as by [`Shadows::now`].
    pub fn deeds(&self, occasion: &Occasion, since: u64) -> Option<Deeds<'_>> {
        let (shadows, name) = (self.shadows.as_deref()?, occasion.name.clone());
        let event = shadows.begin(name.clone(), None);
        let ([horizon, _], own_from) =
            (occasion.horizons(shadows), shadows.events().event_at(since));
        Some(Deeds { checker: self, shadows, name, event, horizon, own_from })
    }
}

impl Deeds<'_> {
    /// The rows are all of one allocation. All commands before this one must have ended.
    pub fn add(&self, deed: Deed, scope: Scope, rows: impl Iterator<Item = Region>) {
        let mut rows = rows.map(Region::addresses).peekable();
        let Some(block) = rows.peek().and_then(|row| self.shadows.find(row.start)) else { return };
        let writes = matches!(deed, Deed::Write | Deed::Attach);
        let (request, verb) =
            (&self.checker.request, if writes { Verb::Write } else { Verb::Read });
        let stamp = Stamp::new(self.event, scope, deed == Deed::Attach);
        let own_events = self.own_from..u32::MAX;
        let touch = Touch { request, verb, stamp, horizon: &self.horizon, own_events };
        let stamps_reads = request.kinds.has(Kind::Race) && deed != Deed::Consult;
        let mut causes = [None; 2];
        for row in rows {
            let uses_values = matches!(deed, Deed::Use | Deed::Consult);
            causes[0] = causes[0].or_else(|| touch.misuse(&block, &row, uses_values));
            causes[1] = causes[1].or_else(|| touch.rival(&block, &row));
            if writes || stamps_reads {
                let cells = block.cells(if writes { plane::WRITTEN } else { plane::READ }, &row);
                cells.for_each(|(word, _, bytes)| word.store(stamp.0 | bytes, Relaxed));
            }
        }
        let (name, shadows) = (&self.name, Some(self.shadows));
        let subject = Subject { name, probes: None, first_event: self.event, shadows };
        let report = |cause| {
            subject.report(&Finding::new(Witness { site: 0, identity: [0; 4] }, cause), verb)
        };
        self.checker.report(causes.into_iter().flatten().filter_map(report));
    }

    /// Has NaNs keep their origins through a copy. The rows of each side are of one allocation.
    pub fn carry_nans(&self, rows: impl Iterator<Item = [Region; 2]>) {
        let mut rows = rows.map(|pair| pair.map(Region::addresses)).peekable();
        let blocks =
            rows.peek().map(|pair| pair.each_ref().map(|row| self.shadows.find(row.start)));
        let Some([Some(source), Some(target)]) = blocks else { return };
        let latest = source.field(field::LATEST_NAN).load(Relaxed);
        if latest == 0 {
            return;
        }
        target.field(field::LATEST_NAN).store(latest, Relaxed);
        for [from, to] in rows {
            let pairs = source.words(plane::NAN, &from).iter().zip(target.words(plane::NAN, &to));
            for (from, to) in pairs.filter(|(from, to)| from.load(Relaxed) != to.load(Relaxed)) {
                to.store(from.load(Relaxed), Relaxed);
            }
        }
    }
}
