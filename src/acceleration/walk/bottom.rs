//! Takes rays through the bottom level of one instance.

use ash::vk::GeometryInstanceFlagsKHR as InstanceFlags;

use super::GROUP;
use super::course::Course;
use super::packet::{MIN_RAYS, Packet, Row};
use super::primitives::{Leaf, Shear};
use super::search::{Search, Visit};
use super::single::{Stack, Walk};
use crate::abi::Instance;
use crate::acceleration::tree::{Child, Contents, Tree};
use crate::host::avx2::{self, Avx2};
use crate::host::bits::Bits;

pub struct Bottom<'a> {
    tree: Tree<'a>,
    visit: Visit,
}

impl<'a> Bottom<'a> {
    /// `leaf` is the instance's, in its top level.
    #[inline(always)]
    pub fn new(tree: Tree<'a>, leaf: Child, instance: &Instance) -> Self {
        let flags = InstanceFlags::from_raw(instance.flags);
        Self { tree, visit: Visit { number: leaf.number() as u32, flags } }
    }

    /// The ray enters the child `first` at the distance beside it.
    #[inline(always)]
    pub fn walk(&self, avx2: Option<Avx2>, course: &Course, first: (Child, f32), search: &mut Search) {
        avx2::with(avx2, #[inline(always)] |avx2| {
            let (mut stack, shear) = (Stack::new(), Shear::of(course));
            let mut walk = Walk::new(avx2, self.tree.nodes, course, first, &mut stack);
            while let Some(leaf) = walk.next(search) {
                self.meet(avx2, leaf, (course, &shear), search);
            }
        })
    }

    /// The courses of the `chosen` rays have the same signs, and enter the instance at `entries`.
    pub fn walk_together(
        &self,
        avx2: Option<Avx2>,
        (courses, entries): (&[Course; GROUP], &Row),
        searches: &mut [Search; GROUP],
        chosen: u32,
    ) {
        if chosen.count_ones() < MIN_RAYS {
            let alone = |ray: usize| self.walk(avx2, &courses[ray], (Child::ROOT, entries[ray]), &mut searches[ray]);
            return Bits(chosen).for_each(alone);
        }
        avx2::with(avx2, #[inline(always)] |avx2| {
            let mut packet = Packet::new(avx2, self.tree.nodes, (courses, entries), searches, chosen);
            while let Some((child, met)) = packet.next() {
                for ray in Bits(met).map(|ray| ray % GROUP) {
                    let (course, search, first) = (&courses[ray], &mut searches[ray], (child, packet.entries[ray]));
                    if child.is_leaf() {
                        self.meet(avx2, first, (course, &Shear::of(course)), search);
                    } else {
                        self.walk(avx2, course, first, search);
                    }
                    packet.shorten(ray, search);
                }
            }
        })
    }

    #[inline(always)]
    fn meet(
        &self,
        avx2: Option<Avx2>,
        (leaf, entry): (Child, f32),
        (course, shear): (&Course, &Shear),
        search: &mut Search,
    ) {
        let Self { tree: Tree { words, contents, .. }, visit } = *self;
        if contents == Contents::Triangles {
            if let Some(leaf) = Leaf::new(avx2, (words, Contents::Triangles), leaf, visit) {
                leaf.meet_triangles(shear, entry, search);
            }
        } else if let Some(leaf) = Leaf::new(avx2, (words, Contents::Boxes), leaf, visit) {
            leaf.meet_boxes(course, entry, search);
        }
    }
}
