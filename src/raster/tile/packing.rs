//! Packs the live quads of stamps into vectors, so that small primitives leave few lanes idle.

use crate::host::avx2::{self, Avx2};
use crate::host::lanes::Lanes;
use crate::raster::mask::{Mask, with_samples};
use crate::raster::records::{QuadColumn, Quads, Spot, Stamp};

/// The most quads in a vector.
const MAX_VECTOR_QUADS: usize = 16;
/// Past this length, there may be no room for some padding, two stamps, more padding and the end.
const FULL_LENGTH: usize = Quads::CAPACITY - 3 * MAX_VECTOR_QUADS - Lanes::COUNT;

/// Each quad of a stamp, from its first.
const SPOTS: [u32; 4] =
    [Spot::new([0, 0]).0, Spot::new([2, 0]).0, Spot::new([0, 2]).0, Spot::new([2, 2]).0];

/// For each set of lanes, the others in order.
static OTHERS: [[u8; Lanes::COUNT]; 1 << Lanes::COUNT] = {
    let (mut others, mut case, mut count) = ([[0; _]; _], 0, 0);
    while case < Lanes::COUNT << Lanes::COUNT {
        let (set, lane) = (case / Lanes::COUNT, case % Lanes::COUNT);
        if lane == 0 {
            count = 0;
        }
        if set >> lane & 1 == 0 {
            others[set][count] = lane as u8;
            count += 1;
        }
        case += 1;
    }
    others
};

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
            |avx2| {
                let (taken, length) = self.pack_each::<M, SAMPLES, IS_GUARDED>(avx2, backlog, list);
                let length = self.pad(list, length);
                list.primitives[length..][..MAX_VECTOR_QUADS].fill(Quads::END);
                (taken, length)
            },
        )
    }

    #[inline(always)]
    fn pack_each<M: Mask, const SAMPLES: usize, const IS_GUARDED: bool>(
        self,
        avx2: Option<Avx2>,
        &Backlog { stamps, covered }: &Backlog<M>,
        list: &mut Quads,
    ) -> (usize, usize) {
        // Up to `shared_end`, the vector has quads of primitives before the current one.
        let (mut length, mut primitive, mut shared_end) = (0, Quads::END, 0);
        let mut left = stamps;
        loop {
            while covered.is_empty()
                && length <= FULL_LENGTH
                && let [first, second, rest @ ..] = left
                && (!IS_GUARDED || second.primitive == primitive && length >= shared_end)
            {
                if first.live | second.live != M::NONE {
                    length += put_pair::<M, SAMPLES>(avx2, list, length, [first, second], None);
                }
                left = rest;
            }
            let number = stamps.len() - left.len();
            let Some(stamp) = left.split_off_first().filter(|_| length <= FULL_LENGTH) else {
                return (number, length);
            };
            if IS_GUARDED {
                if stamp.primitive != primitive {
                    (primitive, shared_end) = (stamp.primitive, self.vector_end(length));
                }
                if length < shared_end && self.clashes::<M, SAMPLES>(stamp, list, length) {
                    length = self.pad(list, length);
                }
            }
            let pair = [stamp, &Stamp { live: M::NONE, ..*stamp }];
            length += put_pair::<M, SAMPLES>(avx2, list, length, pair, covered.get(number));
        }
    }

    /// Whether a stamp may not join the unfinished vector of a list, which has other primitives.
    #[inline(always)]
    fn clashes<M: Mask, const SAMPLES: usize>(
        self,
        stamp: &Stamp<M>,
        list: &Quads,
        length: usize,
    ) -> bool {
        if !self.mixes_primitives {
            return stamp.live != M::NONE;
        }
        let claimed = match self.order {
            Order::ByPixel => M::of_pixels(SAMPLES, stamp.live.pixels(SAMPLES)),
            _ => stamp.live,
        };
        for at in length & !(self.quads - 1)..length {
            let in_stamp = list.spots[at] ^ stamp.spot.0;
            if in_stamp & !SPOTS[3] == 0 {
                let quad =
                    i32::from(in_stamp & SPOTS[1] != 0) + 2 * i32::from(in_stamp >= SPOTS[2]);
                let of_word = |word| (claimed.word(word) >> (4 * quad) & OF_QUAD) << (4 * word);
                if (0..SAMPLES.div_ceil(2)).any(|word| of_word(word) as u32 & list.live[at] != 0) {
                    return true;
                }
            }
        }
        false
    }

    #[inline(always)]
    fn vector_end(self, length: usize) -> usize {
        (length + self.quads - 1) & !(self.quads - 1)
    }

    /// Fills up the last vector with dead copies of its last quad, which compute nothing new.
    #[inline(always)]
    fn pad(self, list: &mut Quads, length: usize) -> usize {
        let Quads { primitives, spots, live, covered } = list;
        for column in [primitives, spots, covered] {
            let last = column[length.saturating_sub(1)];
            column[length..][..MAX_VECTOR_QUADS].fill(last);
        }
        live[length..][..MAX_VECTOR_QUADS].fill(0);
        self.vector_end(length)
    }
}

/// In a word of a stamp's mask, the bits of the first quad.
const OF_QUAD: i32 = 0x000F_000F;

/// Writes eight quads, the live ones first, and returns how many those are. `covered` is of the first stamp.
#[inline(always)]
fn put_pair<M: Mask, const SAMPLES: usize>(
    avx2: Option<Avx2>,
    list: &mut Quads,
    at: usize,
    [first, second]: [&Stamp<M>; 2],
    covered: Option<&M>,
) -> usize {
    let in_stamp = Lanes::new(avx2, [SPOTS; 2]);
    let live = by_quad::<M, SAMPLES>(in_stamp, [first.live, second.live]);
    let dead = live.eq(live.splat(0)).signs();
    let order = OTHERS[usize::from(dead)];
    let primitives = live.splat_halves([first.primitive as i32, second.primitive as i32]);
    let spots = live.splat_halves([first.spot.0 as i32, second.spot.0 as i32]) + in_stamp;
    put(&mut list.primitives, at, primitives.pick(order));
    put(&mut list.spots, at, spots.pick(order));
    put(&mut list.live, at, live.pick(order));
    if let Some(&mask) = covered {
        put(&mut list.covered, at, by_quad::<M, SAMPLES>(live, [mask; 2]).pick(order));
    }
    dead.count_zeros() as usize
}

#[inline(always)]
fn put(column: &mut QuadColumn, at: usize, values: Lanes) {
    *column[at..].first_chunk_mut().expect("there is room") = values.get::<[u32; Lanes::COUNT]>();
}

/// The masks of the quads of two stamps, as [`Quads::first_bit`] has them.
#[inline(always)]
fn by_quad<M: Mask, const SAMPLES: usize>(any: Lanes, [first, second]: [M; 2]) -> Lanes {
    let (mut masks, shifts) = (any.splat(0), any.with([[0, 4, 8, 12]; 2]));
    for word in 0..SAMPLES.div_ceil(2) {
        let words = any.splat_halves([first.word(word), second.word(word)]);
        masks = masks | (words >> shifts & OF_QUAD) << (4 * word as i32);
    }
    masks
}
