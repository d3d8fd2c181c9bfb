//! Splits a cluster of primitives in two, where the surface-area heuristic says.
//!
//! Centres are counted into bins along each axis, and the cheapest border between two bins is taken.

use bytemuck::{Pod, Zeroable, cast};
use wide::{f32x4, i32x4};

use super::geometry::Name;
use super::{CHUNK, Threads, map};
use crate::acceleration::bounds::{Bounds, larger};
use crate::acceleration::floats::Floats;
use crate::host::avx2::{self, Avx2};

const MAX_BINS: usize = 32;

/// The bounds of a primitive, with its name in their two spare numbers.
#[repr(transparent)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Reference([u32; 8]);

/// Primitives that will share a subtree.
pub struct Cluster<'a> {
    pub references: &'a mut [Reference],
    /// As long. A split moves the references here, and the two change places.
    pub spare: &'a mut [Reference],
    /// How many primitives come before it.
    pub first: usize,
    pub bounds: Bounds,
    pub centres: Bounds,
}

/// Finds the bins of a centre.
#[derive(Clone, Copy)]
struct Ruler {
    start: f32x4,
    scale: f32x4,
    bins: usize,
}

/// By bin and axis. Only as many are in use as a ruler has.
#[derive(Clone)]
pub struct Bins {
    bounds: [[Reference; 3]; MAX_BINS],
    counts: [[i32; 4]; MAX_BINS],
}

/// The first bin of the second half.
#[derive(Clone, Copy)]
struct Border {
    axis: usize,
    bin: usize,
}

impl Reference {
    #[inline(always)]
    pub fn new(bounds: Bounds, name: Name) -> Self {
        let names = [0, 0, 0, name.primitive, 0, 0, 0, name.geometry];
        cast(Self::only_bounds(cast(bounds)) | cast::<_, wide::u32x8>(names))
    }

    #[inline(always)]
    pub fn name(&self) -> Name {
        Name { primitive: self.0[3], geometry: self.0[7] }
    }

    #[inline(always)]
    fn bounds(self) -> Bounds {
        cast(Self::only_bounds(cast(self)))
    }

    #[inline(always)]
    fn only_bounds(words: wide::u32x8) -> wide::u32x8 {
        words & cast::<_, wide::u32x8>([-1i32, -1, -1, 0, -1, -1, -1, 0])
    }
}

impl<'a> Cluster<'a> {
    pub fn len(&self) -> usize {
        self.references.len()
    }

    /// `leaf` is how many primitives cost as much as one. It must have more than one.
    pub fn split(self, bins: &mut Bins, leaf: usize) -> [Self; 2] {
        let ruler = Ruler::of(&self);
        let found = avx2::with_best(
            #[inline(always)]
            |avx2| {
                bins.fill(avx2, ruler, self.references);
                let border = bins.cheapest(ruler, leaf)?;
                let count = bins.count_before(border);
                let (low, high) = self.spare.split_at_mut(count);
                let centres = distribute(ruler, border, self.references, [low, high]);
                Some((count, bins.bounds_around(ruler, border), centres))
            },
        );
        match found {
            Some((count, bounds, centres)) => self.moved(count, bounds, centres),
            None => self.halve(),
        }
    }

    /// The same, on several threads.
    pub fn split_together(self, threads: &dyn Threads, leaf: usize) -> [Self; 2] {
        let (ruler, size) = (Ruler::of(&self), CHUNK.max(self.len() / 256));
        let parts = map(threads, self.references.chunks(size).collect(), |chunk| {
            let mut bins = Box::new(Bins::new());
            avx2::with_best(
                #[inline(always)]
                |avx2| bins.fill(avx2, ruler, chunk),
            );
            bins
        });
        let all = parts[1..].iter().fold((*parts[0]).clone(), |all, part| all.and(part));
        let Some(border) = all.cheapest(ruler, leaf) else { return self.halve() };
        let count = all.count_before(border);
        let (mut low, mut high) = self.spare.split_at_mut(count);
        let job = |(chunk, bins): (_, &Bins)| {
            let (chunk, count): (&[Reference], _) = (chunk, bins.count_before(border));
            let targets = [low.split_off_mut(..count), high.split_off_mut(..chunk.len() - count)];
            (chunk, targets.map(|it| it.expect("they were counted")))
        };
        let jobs =
            self.references.chunks(size).zip(parts.iter().map(Box::as_ref)).map(job).collect();
        let centres = map(threads, jobs, |(chunk, targets)| {
            avx2::with_best(
                #[inline(always)]
                |_| distribute(ruler, border, chunk, targets),
            )
        });
        let union = |all: [Bounds; 2], own: [Bounds; 2]| [0, 1].map(|at| all[at].union(own[at]));
        let centres = centres.into_iter().fold([Bounds::EMPTY; 2], union);
        self.moved(count, all.bounds_around(ruler, border), centres)
    }

    /// Splits it in the middle of its order.
    pub fn halve(self) -> [Self; 2] {
        let middle = self.len() / 2;
        let halves = [&self.references[..middle], &self.references[middle..]];
        let over = |of: fn(Bounds) -> Bounds| {
            halves.map(|half| {
                half.iter().map(|it| of(it.bounds())).fold(Bounds::EMPTY, Bounds::union)
            })
        };
        let (bounds, centres) = (over(|it| it), over(|it| Bounds::of_point(it.centre())));
        Self { references: self.spare, spare: self.references, ..self }
            .moved(middle, bounds, centres)
    }

    /// The halves, once they are in the spare memory.
    #[inline(always)]
    fn moved(self, count: usize, bounds: [Bounds; 2], centres: [Bounds; 2]) -> [Self; 2] {
        let (references, spare) =
            (self.spare.split_at_mut(count), self.references.split_at_mut(count));
        let half = |references, spare, first, at: usize| Self {
            references,
            spare,
            first,
            bounds: bounds[at],
            centres: centres[at],
        };
        [
            half(references.0, spare.0, self.first, 0),
            half(references.1, spare.1, self.first + count, 1),
        ]
    }
}

impl Ruler {
    /// A small cluster has few bins, since looking through them would take longer than filling them.
    fn of(cluster: &Cluster) -> Self {
        let bins = (4 + cluster.len() / 16).min(MAX_BINS);
        let scale = f32x4::splat(bins as f32 * 0.999) / cluster.centres.extent();
        Self { start: cluster.centres.low(), scale: scale & scale.is_finite(), bins }
    }

    /// For each axis.
    #[inline(always)]
    fn places(self, centre: f32x4) -> f32x4 {
        (centre - self.start) * self.scale
    }
}

impl Bins {
    pub fn new() -> Self {
        Self { bounds: [[cast(Bounds::EMPTY); 3]; _], counts: [[0; 4]; _] }
    }

    #[inline(always)]
    fn fill(&mut self, avx2: Option<Avx2>, ruler: Ruler, references: &[Reference]) {
        self.bounds[..ruler.bins].fill([cast(Bounds::EMPTY); 3]);
        self.counts[..ruler.bins].fill([0; 4]);
        for &reference in references {
            let bounds = reference.bounds();
            let places = ruler.places(bounds.centre()).fast_trunc_int().to_array();
            for (axis, &place) in places[..3].iter().enumerate() {
                let bin = place as usize % MAX_BINS;
                let all = Floats::new(avx2, self.bounds[bin][axis]).max(Floats::new(avx2, bounds));
                self.bounds[bin][axis] = cast(all.get());
                self.counts[bin][axis] += 1;
            }
        }
    }

    fn and(mut self, other: &Self) -> Self {
        for bin in 0..MAX_BINS {
            for axis in 0..3 {
                self.bounds[bin][axis] = cast(self.at(bin, axis).union(other.at(bin, axis)));
                self.counts[bin][axis] += other.counts[bin][axis];
            }
        }
        self
    }

    /// `None` if no border has primitives on both sides.
    #[inline(always)]
    fn cheapest(&self, ruler: Ruler, leaf: usize) -> Option<Border> {
        let (mut above, mut side) = ([f32x4::ZERO; MAX_BINS], Side::new());
        for bin in (1..ruler.bins).rev() {
            above[bin] = side.add(self, bin, leaf);
        }
        let (mut least, mut best, mut side) =
            (f32x4::splat(f32::INFINITY), f32x4::ZERO, Side::new());
        for (bin, &above) in above[..ruler.bins].iter().enumerate().skip(1) {
            let cost = side.add(self, bin - 1, leaf) + above;
            let is_less = cost.simd_lt(least);
            (least, best) =
                (is_less.select(cost, least), is_less.select(f32x4::splat(bin as f32), best));
        }
        let (least, best) = (least.to_array(), best.to_array());
        let axis = usize::from(least[1] < least[0]);
        let axis = if least[2] < least[axis] { 2 } else { axis };
        (least[axis] < f32::INFINITY).then_some(Border { axis, bin: best[axis] as usize })
    }

    #[inline(always)]
    fn count_before(&self, Border { axis, bin }: Border) -> usize {
        self.counts[..bin].iter().map(|counts| counts[axis] as usize).sum()
    }

    #[inline(always)]
    fn bounds_around(&self, ruler: Ruler, Border { axis, bin }: Border) -> [Bounds; 2] {
        let mut halves = [Bounds::EMPTY; 2];
        for (half, bins) in halves.iter_mut().zip([0..bin, bin..ruler.bins]) {
            *half = bins.fold(Bounds::EMPTY, |all, bin| all.union(self.at(bin, axis)));
        }
        halves
    }

    #[inline(always)]
    fn at(&self, bin: usize, axis: usize) -> Bounds {
        cast(self.bounds[bin][axis])
    }
}

/// The bins on one side of a border, for each axis.
struct Side {
    bounds: [Bounds; 3],
    counts: i32x4,
}

impl Side {
    #[inline(always)]
    fn new() -> Self {
        Self { bounds: [Bounds::EMPTY; 3], counts: i32x4::ZERO }
    }

    /// Gives its cost with the new bin. That is NaN while it is empty.
    #[inline(always)]
    fn add(&mut self, bins: &Bins, bin: usize, leaf: usize) -> f32x4 {
        let mut extents = [f32x4::ZERO; 4];
        for (axis, bounds) in self.bounds.iter_mut().enumerate() {
            *bounds = bounds.union(bins.at(bin, axis));
            extents[axis] = bounds.extent();
        }
        self.counts += i32x4::from_array(bins.counts[bin]);
        let [x, y, z, _] = f32x4::transpose(extents);
        let leaves = (self.counts + i32x4::splat(leaf as i32 - 1)) >> leaf.ilog2();
        (x * y + (x + y) * z) * leaves.round_float()
    }
}

/// Copies each reference to its side of the border, and gives the bounds of each side's centres.
#[inline(always)]
fn distribute(
    ruler: Ruler,
    Border { axis, bin }: Border,
    references: &[Reference],
    [low, high]: [&mut [Reference]; 2],
) -> [Bounds; 2] {
    let (mut centres, border) = ([Bounds::EMPTY; 2], f32x4::splat(bin as f32));
    let (mut nowhere, mut counts) = ([Reference::zeroed(); 2], [0; 2]);
    let nothing = Bounds::EMPTY.high;
    // The side is hard to predict, so nothing branches on it. A copy to the wrong side is overwritten.
    for &reference in references {
        let centre = reference.bounds().centre();
        let is_low = ruler.places(centre).simd_lt(border).to_bitmask() as usize >> axis & 1;
        *low.get_mut(counts[0]).unwrap_or(&mut nowhere[0]) = reference;
        *high.get_mut(counts[1]).unwrap_or(&mut nowhere[1]) = reference;
        counts = [counts[0] + is_low, counts[1] + 1 - is_low];
        let mask: f32x4 = cast(i32x4::splat(-(is_low as i32)));
        let [first, second] = &mut centres;
        first.minus_low = larger(first.minus_low, mask.select(-centre, nothing));
        first.high = larger(first.high, mask.select(centre, nothing));
        second.minus_low = larger(second.minus_low, mask.select(nothing, -centre));
        second.high = larger(second.high, mask.select(nothing, centre));
    }
    centres
}
