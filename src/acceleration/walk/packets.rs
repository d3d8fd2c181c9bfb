//! Takes coherent rays through both levels as packets, for as long as that pays.

use std::cell::Cell;

use super::course::Course;
use super::packet::{Packet, Row, take_alike};
use super::primitives::{Leaf, Shear};
use super::search::{Search, Visit};
use super::{GROUP, Scene};
use crate::abi::Ray;
use crate::acceleration::tree::{Child, Tree};
use crate::host::avx2::{self, Avx2};
use crate::host::bits::Bits;

const MIN_RAYS: usize = 8;
/// Rays count as coherent while the cosine of their angle is at least this.
const MIN_COSINE: f32 = 0.97;
/// A packet pays if so many rays meet each child that it tests, on average.
const MIN_SHARE: u32 = 6;
/// After one that has not, so many go singly.
const PAUSE: u32 = 7;

thread_local! {
    static PAUSE_LEFT: Cell<u32> = const { Cell::new(0) };
}

/// Rays that go together. A bit of a set stands for the search with the number at its place.
struct Party<'a> {
    avx2: Option<Avx2>,
    searches: &'a mut [Search],
    numbers: &'a [u32],
    /// How many children its packets have tested, and how many rays have met those.
    effort: [u32; 2],
}

impl Scene<'_> {
    /// Returns whether it has walked them. The hits are the same either way.
    pub(super) fn walk_if_coherent(&mut self, searches: &mut [Search], numbers: &[u32]) -> bool {
        if !are_coherent(searches, numbers)
            || PAUSE_LEFT.replace(PAUSE_LEFT.get().saturating_sub(1)) > 0
        {
            return false;
        }
        let Some(top) = self.top_of(&searches[numbers[0] as usize].ray) else { return true };
        let [tests, meetings] = avx2::with(
            self.avx2,
            #[inline(always)]
            |avx2| {
                let mut party = Party { avx2, searches, numbers, effort: [0; 2] };
                party.walk_top(self, &top);
                party.effort
            },
        );
        PAUSE_LEFT.set(if meetings / MIN_SHARE < tests { PAUSE } else { 0 });
        true
    }
}

impl Party<'_> {
    #[inline(always)]
    fn walk_top(&mut self, scene: &mut Scene, top: &Tree) {
        let (mut courses, mut floor, mut chosen) = ([Course::default(); GROUP], [0.0; GROUP], 0);
        for ray in 0..self.numbers.len().min(GROUP) {
            let search = self.search(ray);
            if let Some(course) = Course::of(&search.ray) {
                (courses[ray], floor[ray], chosen) = (course, search.t_min, chosen | 1 << ray);
            }
        }
        let mut inner = [Course::default(); GROUP];
        while let Some(alike) = take_alike(&mut chosen, &courses) {
            let mut packet = self.packet(top, (&courses, &floor), alike);
            while let Some((leaf, met)) = packet.next(&mut self.effort) {
                self.enter(scene, (top, leaf), (&courses, &packet.entries), &mut inner, met);
                Bits(met).for_each(|ray| packet.shorten(ray, self.search(ray)));
            }
        }
    }

    /// Takes some rays through an instance. `inner` is room for their courses in it.
    #[inline(always)]
    fn enter(
        &mut self,
        scene: &mut Scene,
        (top, leaf): (&Tree, Child),
        (courses, entries): (&[Course; GROUP], &Row),
        inner: &mut [Course; GROUP],
        met: u32,
    ) {
        let Some(instance) = top.instances().get(leaf.number()) else { return };
        let Some(tree) = scene.bottom_of(instance) else { return };
        let (visit, mut entering) = (Visit::of(leaf, instance), 0);
        for ray in Bits(met).map(|ray| ray % GROUP) {
            let search = self.search(ray);
            if search.sees(instance)
                && search.wants(tree.contents)
                && let Some(course) = courses[ray].through(&instance.world_to_object)
            {
                (inner[ray], entering) = (course, entering | 1 << ray);
            }
        }
        while let Some(alike) = take_alike(&mut entering, inner) {
            let mut packet = self.packet(&tree, (inner, entries), alike);
            while let Some((leaf, met)) = packet.next(&mut self.effort) {
                for ray in Bits(met).map(|ray| ray % GROUP) {
                    let (avx2, course, search) = (self.avx2, &inner[ray], self.search(ray));
                    let from = (course, &Shear::of(course), visit);
                    Leaf::meet(
                        avx2,
                        (tree.words, tree.contents),
                        (leaf, packet.entries[ray]),
                        from,
                        search,
                    );
                    packet.shorten(ray, search);
                }
            }
        }
    }

    #[inline(always)]
    fn packet<'t>(
        &mut self,
        tree: &Tree<'t>,
        from: (&[Course; GROUP], &Row),
        rays: u32,
    ) -> Packet<'t> {
        let mut packet = Packet::new(self.avx2, tree.nodes, from, rays);
        Bits(rays).for_each(|ray| packet.shorten(ray, self.search(ray)));
        packet
    }

    #[inline(always)]
    fn search(&mut self, ray: usize) -> &mut Search {
        &mut self.searches[self.numbers[ray] as usize]
    }
}

/// A ray that takes any hit never is, since which it takes must not depend on its neighbours. Nor is one
/// that has walked before.
fn are_coherent(searches: &[Search], numbers: &[u32]) -> bool {
    let first = &searches[numbers[0] as usize].ray;
    let dot =
        |a: &Ray, b: &Ray| (0..3).map(|axis| a.direction[axis] * b.direction[axis]).sum::<f32>();
    let least = MIN_COSINE * MIN_COSINE * dot(first, first);
    let is_alike = |search @ Search { ray, .. }: &Search| {
        let product = dot(ray, first);
        product * product.abs() > least * dot(ray, ray)
            && ray.structure == first.structure
            && search.is_plain()
    };
    numbers.len() >= MIN_RAYS && numbers.iter().all(|&number| is_alike(&searches[number as usize]))
}
