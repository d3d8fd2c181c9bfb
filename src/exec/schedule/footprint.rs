//! The memory that some work may read and write.

use smallvec::SmallVec;

use crate::host::memory::Region;

/// Work with more ranges than this is taken to reach anything.
const MAX_RANGES: usize = 32;

#[derive(Clone, Default)]
pub struct Footprint {
    ranges: SmallVec<[Access; 4]>,
    reads_anything: bool,
    /// It may then read anything too.
    writes_anything: bool,
}

#[derive(Clone, Copy)]
struct Access {
    start: usize,
    end: usize,
    /// It may then be read too.
    is_written: bool,
}

/// What two footprints have in common, of which at least one writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    None,
    /// Both write to one range, as do those that share a buffer out. Or too little is known.
    Open,
    /// One writes to a range that the other only reads.
    Hazard,
}

impl Footprint {
    pub fn reading(region: Region) -> Self {
        let mut footprint = Self::default();
        footprint.add(Some(region), false);
        footprint
    }

    /// `None` stands for memory that is not known.
    pub fn add(&mut self, region: Option<Region>, is_written: bool) {
        match region {
            Some(region) if region.len() == 0 => {}
            Some(region) => {
                let start = region.as_ptr().addr();
                self.add_access(Access {
                    start,
                    end: start.saturating_add(region.len()),
                    is_written,
                });
            }
            None => {
                self.reads_anything = true;
                self.writes_anything |= is_written;
            }
        }
    }

    /// `None` if it may reach anything.
    pub fn regions(&self) -> Option<impl Iterator<Item = Region>> {
        let region = |it: &Access| Region::at(it.start as u64, it.end - it.start);
        (!self.reads_anything).then(|| self.ranges.iter().map(region))
    }

    /// Whether [`Self::include`] would lose nothing.
    pub fn has_room_for(&self, other: &Self) -> bool {
        self.ranges.len() + other.ranges.len() <= MAX_RANGES
    }

    pub fn include(&mut self, other: &Self) {
        other.ranges.iter().for_each(|&access| self.add_access(access));
        self.reads_anything |= other.reads_anything;
        self.writes_anything |= other.writes_anything;
    }

    pub fn overlap(&self, other: &Self) -> Overlap {
        let unknown = |a: &Self, b: &Self| {
            a.writes_anything && (b.reads_anything || !b.ranges.is_empty())
                || a.reads_anything && b.ranges.iter().any(|it| it.is_written)
        };
        let is_unknown = unknown(self, other) || unknown(other, self);
        let mut overlap = if is_unknown { Overlap::Open } else { Overlap::None };
        for a in &self.ranges {
            for b in other.ranges.iter().filter(|b| a.start < b.end && b.start < a.end) {
                match (a.is_written, b.is_written) {
                    (false, false) => {}
                    (true, true) => overlap = Overlap::Open,
                    _ => return Overlap::Hazard,
                }
            }
        }
        overlap
    }

    fn add_access(&mut self, mut new: Access) {
        if self.ranges.iter().any(|old| old.covers(new)) {
            return;
        }
        self.ranges.retain(|old| {
            let joins =
                old.is_written == new.is_written && old.start <= new.end && new.start <= old.end;
            if joins {
                (new.start, new.end) = (new.start.min(old.start), new.end.max(old.end));
            }
            !new.covers(*old)
        });
        match self.ranges.len() {
            MAX_RANGES => self.add(None, new.is_written),
            _ => self.ranges.push(new),
        }
    }
}

impl Access {
    fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end && self.is_written >= other.is_written
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(ranges: &[(u64, usize, bool)]) -> Footprint {
        let mut footprint = Footprint::default();
        for &(start, bytes, is_written) in ranges {
            footprint.add(Some(Region::at(start, bytes)), is_written);
        }
        footprint
    }

    #[test]
    fn only_what_one_writes_and_the_other_merely_reads_is_a_hazard() {
        let (reader, writer) = (of(&[(0, 8, false)]), of(&[(4, 8, true)]));
        let both = of(&[(0, 16, false), (0, 16, true)]);
        assert_eq!(reader.overlap(&reader), Overlap::None);
        assert_eq!(reader.overlap(&writer), Overlap::Hazard);
        assert_eq!(both.overlap(&writer), Overlap::Open);
        assert_eq!(of(&[(12, 4, true)]).overlap(&writer), Overlap::None);
        let mut unknown = Footprint::default();
        unknown.add(None, true);
        assert_eq!(unknown.overlap(&reader), Overlap::Open);
    }

    #[test]
    fn no_conflict_is_ever_missed_and_few_ranges_give_no_false_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let most = [3, 2 * MAX_RANGES][random.usize(..2)];
            let [a, b] = [most, 2].map(|most| {
                let count = random.usize(..=most);
                let range = |_| (random.u64(..1000), random.usize(..12), random.u8(..3) == 0);
                (0..count).map(range).collect::<Vec<_>>()
            });
            let conflicts = a.iter().any(|a| {
                let meet = |b: &(u64, usize, bool)| {
                    a.0.max(b.0) < (a.0 + a.1 as u64).min(b.0 + b.1 as u64)
                };
                b.iter().any(|b| (a.2 || b.2) && meet(b))
            });
            let is_found = of(&a).overlap(&of(&b)) != Overlap::None;
            assert!(is_found == conflicts || is_found && a.len() > MAX_RANGES, "{a:?} {b:?}");
        }
    }
}
