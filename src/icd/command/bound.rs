//! What is bound as each dispatch and draw is recorded. A command has its own snapshot of that, so it can
//! run while later ones are being read.

use smallvec::SmallVec;

use super::reserve;
use crate::abi::{Bindings, Span};
use crate::host::memory::Region;
use crate::icd::descriptor::DescriptorSet;
use crate::icd::descriptor::layout::SetLayout;
use crate::icd::error::{Result, check_limit};
use crate::icd::ffi::Shared;

/// One bind point of a command buffer that is being recorded.
#[derive(Clone, Default)]
pub struct Bound {
    sets: SmallVec<[[Span; 2]; 4]>,
    /// Those that are in descriptor buffers.
    encoded: SmallVec<[EncodedSet; 2]>,
    constants: SmallVec<[u8; 128]>,
    latest: Snapshot,
    has_changed: bool,
}

/// A place in [`Snapshots`].
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Snapshot {
    sets: Extent,
    encoded: Extent,
    constants: Extent,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Extent {
    start: u32,
    end: u32,
}

/// Those of one recording, with all that they refer to.
#[derive(Default)]
pub struct Snapshots {
    sets: Vec<[Span; 2]>,
    encoded: Vec<EncodedSet>,
    constants: Vec<u8>,
    held: Vec<(Shared<DescriptorSet>, Box<[Span]>)>,
}

#[derive(Clone)]
pub struct EncodedSet {
    pub index: usize,
    pub layout: Shared<SetLayout>,
    pub source: Region,
}

impl PartialEq for EncodedSet {
    fn eq(&self, other: &Self) -> bool {
        (self.index, self.source.as_ptr()) == (other.index, other.source.as_ptr())
            && std::ptr::eq(&*self.layout, &*other.layout)
    }
}

impl Bound {
    /// The same in another recording, which this one's outlives.
    pub fn for_other_recording(&self) -> Self {
        Self { latest: Snapshot::default(), has_changed: true, ..self.clone() }
    }

    pub fn bind_encoded(&mut self, set: EncodedSet) {
        self.put(set.index, Default::default());
        self.encoded.push(set);
    }

    fn put(&mut self, index: usize, spans: [Span; 2]) {
        self.sets.resize(self.sets.len().max(index + 1), Default::default());
        self.sets[index] = spans;
        self.encoded.retain(|it| it.index != index);
        self.has_changed = true;
    }

    /// `dynamic` has the set's dynamic buffers, with the offsets applied.
    pub fn bind(
        &mut self,
        all: &mut Snapshots,
        index: usize,
        set: Shared<DescriptorSet>,
        dynamic: Box<[Span]>,
    ) -> Result<()> {
        reserve(&mut all.held, 1)?;
        all.held.push((set, dynamic));
        let (set, dynamic) = &all.held[all.held.len() - 1];
        let array = Region::new(dynamic.as_ptr().cast_mut().cast(), size_of_val(&**dynamic));
        self.put(index, [set.span(), array.span()]);
        Ok(())
    }

    pub fn push_constants(&mut self, offset: usize, bytes: &[u8]) {
        self.constants.resize(self.constants.len().max(offset + bytes.len()), 0);
        self.constants[offset..][..bytes.len()].copy_from_slice(bytes);
        self.has_changed = true;
    }

    /// It equals the one before it if nothing differs.
    pub fn snapshot(&mut self, all: &mut Snapshots) -> Result<Snapshot> {
        if std::mem::take(&mut self.has_changed) {
            self.latest.sets.update(&mut all.sets, &self.sets)?;
            self.latest.encoded.update(&mut all.encoded, &self.encoded)?;
            self.latest.constants.update(&mut all.constants, &self.constants)?;
        }
        Ok(self.latest)
    }
}

impl Snapshots {
    #[inline]
    pub fn encoded(&self, snapshot: Snapshot) -> &[EncodedSet] {
        snapshot.encoded.of(&self.encoded)
    }

    /// The sets that are encoded are empty in it.
    #[inline]
    pub fn get(&self, Snapshot { sets, constants, .. }: Snapshot) -> Bindings<'_> {
        Bindings { sets: sets.of(&self.sets), push_constants: constants.of(&self.constants) }
    }
}

impl Extent {
    fn of<T>(self, all: &[T]) -> &[T] {
        &all[self.start as usize..self.end as usize]
    }

    fn update<T: Clone + PartialEq>(&mut self, all: &mut Vec<T>, current: &[T]) -> Result<()> {
        if self.of(all) != current {
            let (start, end) = (all.len(), all.len() + current.len());
            check_limit("what one command buffer binds and pushes", end as u64, u32::MAX.into())?;
            reserve(all, current.len())?;
            all.extend_from_slice(current);
            *self = Self { start: start as u32, end: end as u32 };
        }
        Ok(())
    }
}
