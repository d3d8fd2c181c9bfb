//! Packs the live quads of stamps into vectors, so that small primitives leave few lanes idle.

use bytemuck::cast;
use wide::{u16x8, u16x16};

use crate::host::avx2;
use crate::raster::mask::{Mask, with_samples};
use crate::raster::records::{MAX_SAMPLES, QuadColumn, Quads, Spot, Stamp};

/// The most quads in a vector.
const MAX_VECTOR_QUADS: usize = 16;
/// Past this length, there may be no room for some padding, a stamp, more padding and the end.
const FULL_LENGTH: usize = Quads::CAPACITY - 3 * MAX_VECTOR_QUADS - 4;

/// A set of a stamp's quads. The arrays have its members in order, and then anything.
#[repr(align(64))]
#[derive(Clone, Copy)]
struct Members {
    /// What each adds to the stamp's [`Spot`].
    pixels: [[u16; 4]; 4],
    places: [u16; 4],
    /// What moves each one's part of a mask to the top.
    factors: [u16; 4],
    count: usize,
}

const MEMBERS: [Members; 16] = {
    let empty = Members { pixels: [[0; 4]; 4], places: [0; 4], factors: [0; 4], count: 0 };
    let (mut sets, mut case) = ([empty; 16], 0);
    while case < 16 * 4 {
        let (set, quad) = (&mut sets[case as usize / 4], case % 4);
        if (case / 4) >> quad & 1 != 0 {
            let spot = Spot::new([quad % 2 * 2, quad / 2 * 2]);
            let first = spot.pixel();
            set.pixels[set.count] = [first, first + 1, first + 0x100, first + 0x101];
            set.places[set.count] = spot.place();
            set.factors[set.count] = 0x1000 >> (4 * quad);
            set.count += 1;
        }
        case += 1;
    }
    sets
};

impl Members {
    /// Their pixels and their places, in a stamp at this spot.
    #[inline(always)]
    fn at(&self, spot: Spot) -> ([[u16; 4]; 4], [u16; 4]) {
        let pixels = u16x16::splat(spot.pixel()) + cast::<_, u16x16>(self.pixels);
        let places = u64::MAX / 0xFFFF * u64::from(spot.place()) + cast::<_, u64>(self.places);
        (cast(pixels), cast(places))
    }
}

/// What may share a vector.
#[derive(Clone, Copy)]
pub struct Packing {
    /// The quads of a vector: a power of two.
    pub quads: usize,
    pub samples: u32,
    pub mixes_primitives: bool,
    pub order: Order,
}

/// Which fragments need the results of earlier ones, and so cannot share a vector with them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Free,
    /// Those that have a sample in common.
    BySample,
    /// Those of one pixel. This is all that an interlock needs, since one thread has the tile.
    ByPixel,
}

/// Stamps that are yet to be packed.
pub struct Backlog<'a, M> {
    pub stamps: &'a [Stamp<M>],
    /// Their masks before the early tests, or nothing if the shader does not ask.
    pub covered: &'a [M],
}

impl Packing {
    /// Fills the list from the first stamps, and takes those off. Returns whether it has any quads.
    pub fn pack<M: Mask>(self, backlog: &mut Backlog<M>, list: &mut Quads) -> bool {
        let (taken, length) = with_samples!(M, self.samples, N => {
            match self.order != Order::Free || !self.mixes_primitives {
                true => self.pack_with::<M, N, true>(backlog, list),
                false => self.pack_with::<M, N, false>(backlog, list),
            }
        });
        backlog.stamps = &backlog.stamps[taken..];
        backlog.covered = backlog.covered.get(taken..).unwrap_or_default();
        let length = self.pad(list, length);
        list.primitives[length..][..MAX_VECTOR_QUADS].fill(Quads::END);
        length != 0
    }

    /// Returns how many stamps it took, and how many quads it made.
    fn pack_with<M: Mask, const SAMPLES: usize, const IS_GUARDED: bool>(
        self,
        backlog: &Backlog<M>,
        list: &mut Quads,
    ) -> (usize, usize) {
        avx2::with_best(
            #[inline(always)]
            |_| self.pack_each::<M, SAMPLES, IS_GUARDED>(backlog, list),
        )
    }

    #[inline(always)]
    fn pack_each<M: Mask, const SAMPLES: usize, const IS_GUARDED: bool>(
        self,
        &Backlog { stamps, covered }: &Backlog<M>,
        list: &mut Quads,
    ) -> (usize, usize) {
        let whole = M::of_pixels(SAMPLES, u16::MAX);
        // Up to `shared_end`, the vector has quads of primitives before the current one.
        let (mut length, mut primitive, mut shared_end) = (0, Quads::END, 0);
        let mut left = stamps.iter().enumerate();
        while let Some((number, stamp)) = left.next() {
            if stamp.live == M::NONE {
                continue;
            }
            if IS_GUARDED {
                if stamp.primitive != primitive {
                    (primitive, shared_end) = (stamp.primitive, self.vector_end(length));
                }
                if length < shared_end
                    && self.clashes::<M, SAMPLES>(stamp, &stamps[..number], length)
                {
                    length = self.pad(list, length);
                }
            }
            if length > FULL_LENGTH {
                return (number, length);
            }
            if stamp.live == whole && covered.is_empty() && length >= shared_end {
                let fitting = stamps[number..].iter().take(1 + (FULL_LENGTH - length) / 4);
                let alike = |other: &&Stamp<M>| {
                    (other.live == whole) & (other.primitive == stamp.primitive)
                };
                let run = &stamps[number..][..fitting.take_while(alike).count()];
                length += put_whole_stamps::<M, SAMPLES>(list, length, run);
                run.len().checked_sub(2).map(|skipped| left.nth(skipped));
                continue;
            }
            let (covered, members) = (covered.get(number).copied(), members::<M, SAMPLES>(stamp));
            length += put_stamp::<M, SAMPLES>(list, length, stamp, covered, members);
        }
        (stamps.len(), length)
    }

    /// Whether a stamp may not join the unfinished vector of a list, which has other primitives.
    #[inline(always)]
    fn clashes<M: Mask, const SAMPLES: usize>(
        self,
        stamp: &Stamp<M>,
        packed: &[Stamp<M>],
        length: usize,
    ) -> bool {
        if !self.mixes_primitives {
            return true;
        }
        let claimed = match self.order {
            Order::ByPixel => M::of_pixels(SAMPLES, stamp.live.pixels(SAMPLES)),
            _ => stamp.live,
        };
        let mut unseen = length & (self.quads - 1);
        for other in packed.iter().rev() {
            if (other.spot == stamp.spot) & (other.live & claimed != M::NONE) {
                return true;
            }
            unseen = unseen.saturating_sub(members::<M, SAMPLES>(other).count);
            if unseen == 0 {
                break;
            }
        }
        false
    }

    #[inline(always)]
    fn vector_end(self, length: usize) -> usize {
        (length + self.quads - 1) & !(self.quads - 1)
    }

    /// Fills up the last vector with dead copies of its last quad, which compute nothing new.
    #[inline(never)]
    fn pad(self, list: &mut Quads, length: usize) -> usize {
        let end = self.vector_end(length);
        for at in length..end {
            list.primitives[at] = list.primitives[length - 1];
            list.places[at] = list.places[length - 1];
            list.pixels[at] = list.pixels[length - 1];
            for sample in 0..self.samples as usize {
                list.covered[sample][at] = list.covered[sample][length - 1];
                list.live[sample][at] = 0;
            }
        }
        end
    }
}

/// Writes some stamps of one primitive, as its inside has many of, and returns how many quads they are.
#[inline(always)]
fn put_whole_stamps<M, const SAMPLES: usize>(
    list: &mut Quads,
    at: usize,
    run: &[Stamp<M>],
) -> usize {
    let quads = at..at + 4 * run.len();
    list.primitives[quads.clone()].fill(run[0].primitive);
    list.live[..SAMPLES].iter_mut().for_each(|column| column[quads.clone()].fill(Quads::WHOLE));
    let pixels = list.pixels[quads.clone()].as_chunks_mut().0;
    let places = list.places[quads.clone()].as_chunks_mut().0;
    for ((stamp, pixels), places) in run.iter().zip(pixels).zip(places) {
        (*pixels, *places) = MEMBERS[15].at(stamp.spot);
    }
    quads.len()
}

/// Writes four quads, and returns how many of them count.
#[inline(always)]
fn put_stamp<M: Mask, const SAMPLES: usize>(
    list: &mut Quads,
    at: usize,
    stamp: &Stamp<M>,
    covered: Option<M>,
    members: &Members,
) -> usize {
    let (pixels, places) = members.at(stamp.spot);
    put(&mut list.primitives, at, [stamp.primitive; 4]);
    put(&mut list.pixels, at, pixels);
    put(&mut list.places, at, places);
    put_masks::<M, SAMPLES>(&mut list.live, at, stamp.live, members);
    if let Some(mask) = covered {
        put_masks::<M, SAMPLES>(&mut list.covered, at, mask, members);
    }
    members.count
}

#[inline(always)]
fn put<T: Copy>(column: &mut QuadColumn<T>, at: usize, values: [T; 4]) {
    column[at..at + 4].copy_from_slice(&values);
}

#[inline(always)]
fn put_masks<M: Mask, const SAMPLES: usize>(
    columns: &mut [QuadColumn<u16>; MAX_SAMPLES as usize],
    at: usize,
    mask: M,
    members: &Members,
) {
    let factors: u16x8 = cast([members.factors; 2]);
    for (sample, column) in columns[..SAMPLES].iter_mut().enumerate() {
        let moved = u16x8::splat(mask.sample(sample)) * factors;
        put(column, at, cast::<_, [[u16; 4]; 2]>(moved)[0]);
    }
}

/// The quads of a stamp that have a live sample.
#[inline(always)]
fn members<M: Mask, const SAMPLES: usize>(stamp: &Stamp<M>) -> &'static Members {
    let pixels = usize::from(stamp.live.pixels(SAMPLES));
    let tops = (((pixels & 0x7777) + 0x7777) | pixels) & 0x8888;
    // The product moves the top bits of the four quads next to each other.
    &MEMBERS[(tops * 0x249) >> 12 & 15]
}
