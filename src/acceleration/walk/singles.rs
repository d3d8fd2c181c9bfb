//! Walks rays that have little in common, each against all the children of a node at once.
//!
//! One walk is a chain of cache misses and of branches that cannot be predicted. So many rays take turns,
//! a step each, and are grouped by what their next step is. A step at a node then has no branch, and its
//! memory has been fetched while the other rays had their turns.

use std::cell::RefCell;

use super::course::Course;
use super::primitives::{Leaf, Shear};
use super::search::{Search, Visit};
use super::stack::Stack;
use super::{GROUP, Scene};
use crate::abi::Instance;
use crate::acceleration::floats::Floats;
use crate::acceleration::tree::{Child, Contents, Node, Tree, WIDTH};
use crate::host::avx2::{self, Avx2};
use crate::host::bits::Bits;
use crate::host::prefetch::prefetch_bytes;

thread_local! {
    static STACKS: RefCell<Vec<Stack>> = const { RefCell::new(Vec::new()) };
}

/// A ray under way.
#[derive(Default)]
struct Lane<'a> {
    space: Space<'a>,
    start: f32,
    reach: f32,
    search: usize,
    instances: &'a [Instance],
    /// While it is in an instance: its space in the top level, and its reach when it left that.
    outer: Space<'a>,
    outer_reach: f32,
    is_inside: bool,
    has_boxes: bool,
    shear: Shear,
    visit: Visit,
}

/// A ray in one tree.
#[derive(Clone, Copy, Default)]
struct Space<'a> {
    course: Course,
    /// For each axis, how many bytes after the low sides of a node's children those are by which the ray enters.
    offsets: [u32; 3],
    /// Where the ray has entered the tree.
    floor: f32,
    /// A sound tree has each node visited at most once, so a damaged one is given up after as many.
    steps_left: i64,
    nodes: &'a [Node],
    /// Its instances or leaves, and the bytes of each of those or of their primitives.
    words: &'a [u32],
    pitch: usize,
}

impl<'a> Scene<'a> {
    /// The searches with these numbers have begun.
    pub(super) fn walk_singly(&mut self, searches: &mut [Search], numbers: &[u32]) {
        STACKS.with_borrow_mut(|stacks| {
            stacks.resize_with(GROUP, Stack::new);
            let stacks = stacks.first_chunk_mut::<GROUP>().expect("there are as many");
            avx2::with(
                self.avx2,
                #[inline(always)]
                |avx2| self.take_turns(avx2, searches, numbers, stacks),
            )
        })
    }

    #[inline(always)]
    fn take_turns(
        &mut self,
        avx2: Option<Avx2>,
        searches: &mut [Search],
        mut numbers: &[u32],
        stacks: &mut [Stack; GROUP],
    ) {
        let (mut lanes, mut busy) = (<[Lane; GROUP]>::default(), 0u32);
        for (at, (lane, stack)) in lanes.iter_mut().zip(&mut *stacks).enumerate() {
            busy |= u32::from(self.begin(lane, stack, searches, &mut numbers)) << at;
        }
        let mut at_nodes = busy;
        while busy != 0 {
            at_nodes = avx2::with(
                avx2,
                #[inline(always)]
                |avx2| visit_nodes(avx2, &mut lanes, stacks, at_nodes, busy),
            );
            let is_at_primitives = |at: usize| {
                lanes[at % GROUP].is_inside & (stacks[at % GROUP].next() != Child::WAY_OUT)
            };
            let at_primitives = Bits(busy & !at_nodes)
                .fold(0, |all, at| all | u32::from(is_at_primitives(at)) << at);
            let mut at_borders = busy & !at_nodes & !at_primitives;
            for at in Bits(at_primitives) {
                let (lane, stack) = (&mut lanes[at % GROUP], &mut stacks[at % GROUP]);
                lane.visit_leaf(avx2, stack, &mut searches[lane.search]);
                at_nodes |= u32::from(lane.space.prefetch(stack.next())) << at;
                at_borders |= u32::from(stack.next() == Child::WAY_OUT) << at;
            }
            for at in Bits(at_borders) {
                let (lane, stack) = (&mut lanes[at % GROUP], &mut stacks[at % GROUP]);
                if self.cross(lane, stack, &searches[lane.search])
                    || self.begin(lane, stack, searches, &mut numbers)
                {
                    at_nodes |= u32::from(lane.space.prefetch(stack.next())) << at;
                } else {
                    busy ^= 1 << at;
                }
            }
        }
    }

    /// Takes numbers until one is of a ray that could hit something, and returns whether one is.
    #[inline(always)]
    fn begin(
        &mut self,
        lane: &mut Lane<'a>,
        stack: &mut Stack,
        searches: &[Search],
        numbers: &mut &[u32],
    ) -> bool {
        while let Some(&number) = numbers.split_off_first() {
            let search = &searches[number as usize];
            if let (Some(top), Some(course)) = (self.top_of(&search.ray), Course::of(&search.ray)) {
                (lane.search, lane.start, lane.reach) =
                    (number as usize, search.start, search.reach);
                (lane.space, lane.instances) =
                    (Space::new(&top, course, search.t_min), top.instances());
                stack.begin(search.t_min);
                return true;
            }
        }
        false
    }

    /// Takes a ray out of an instance, into one, or both. Returns false once it has left the top level.
    #[inline(always)]
    fn cross(&mut self, lane: &mut Lane<'a>, stack: &mut Stack, search: &Search) -> bool {
        if lane.is_inside {
            stack.leave();
            (lane.space, lane.is_inside) = (lane.outer, false);
            if lane.reach != lane.outer_reach {
                stack.cut(lane.reach);
            }
        }
        if stack.next() == Child::WAY_OUT || !stack.next().is_leaf() {
            return stack.next() != Child::WAY_OUT;
        }
        let (leaf, entry) = stack.pop();
        if let Some(instance) = lane.instances.get(leaf.number()).filter(|it| search.sees(it))
            && let Some(bottom) = self.bottom_of(instance).filter(|it| search.wants(it.contents))
            && let Some(course) = lane.space.course.through(&instance.world_to_object)
        {
            stack.enter(entry);
            (lane.outer, lane.outer_reach, lane.is_inside) = (lane.space, lane.reach, true);
            (lane.space, lane.has_boxes) =
                (Space::new(&bottom, course, entry), bottom.contents == Contents::Boxes);
            (lane.shear, lane.visit) = (Shear::of(&course), Visit::of(leaf, instance));
        }
        true
    }
}

/// Steps those lanes that are at nodes until a quarter of the busy ones wait elsewhere, and gives the rest.
#[inline(always)]
fn visit_nodes(
    avx2: Option<Avx2>,
    lanes: &mut [Lane; GROUP],
    stacks: &mut [Stack; GROUP],
    mut at_nodes: u32,
    busy: u32,
) -> u32 {
    loop {
        for at in Bits(std::mem::take(&mut at_nodes)) {
            let (lane, stack) = (&mut lanes[at % GROUP], &mut stacks[at % GROUP]);
            lane.visit_node(avx2, stack);
            at_nodes |= u32::from(lane.space.prefetch(stack.next())) << at;
        }
        if 4 * at_nodes.count_ones() <= 3 * busy.count_ones() {
            return at_nodes;
        }
    }
}

impl Lane<'_> {
    #[inline(always)]
    fn visit_node(&mut self, avx2: Option<Avx2>, stack: &mut Stack) {
        let space = &mut self.space;
        space.steps_left -= 1;
        let Some(node) = space.nodes.get(stack.next().number()).filter(|_| space.steps_left >= 0)
        else {
            stack.pop();
            return;
        };
        let slabs = space.course.slabs(avx2);
        let entries = slabs.entry(space.sides(avx2, node, false), Floats::splat(avx2, space.floor));
        let exits = slabs.exit(space.sides(avx2, node, true), Floats::splat(avx2, self.reach));
        let order = node.orders[space.course.signs % 8];
        stack.open((node, order), entries, entries.max(Floats::splat(avx2, self.start)), exits);
    }

    #[inline(always)]
    fn visit_leaf(&mut self, avx2: Option<Avx2>, stack: &mut Stack, search: &mut Search) {
        let contents = if self.has_boxes { Contents::Boxes } else { Contents::Triangles };
        let from = (&self.space.course, &self.shear, self.visit);
        Leaf::meet(avx2, (self.space.words, contents), stack.pop(), from, search);
        if search.reach != self.reach {
            self.reach = search.reach;
            stack.cut(self.reach);
        }
    }
}

impl<'a> Space<'a> {
    const ROW_BYTES: u32 = size_of::<[f32; WIDTH]>() as u32;

    #[inline(always)]
    fn new(&Tree { contents, nodes, words, .. }: &Tree<'a>, course: Course, floor: f32) -> Self {
        let offsets = [0, 1, 2].map(|axis| course.entry_side(axis) as u32 * Self::ROW_BYTES);
        let pitch = if contents == Contents::Instances {
            size_of::<Instance>()
        } else {
            4 * contents.rows()
        };
        Self { course, offsets, floor, steps_left: nodes.len() as i64, nodes, words, pitch }
    }

    /// The sides by which the ray enters, or those by which it leaves.
    #[inline(always)]
    fn sides(&self, avx2: Option<Avx2>, node: &Node, is_far: bool) -> [Floats; 3] {
        let side = |axis: usize| {
            let offset =
                self.offsets[axis] & Self::ROW_BYTES ^ if is_far { Self::ROW_BYTES } else { 0 };
            let rows = bytemuck::bytes_of(&node.sides);
            let start = 2 * axis * Self::ROW_BYTES as usize + offset as usize;
            *rows[start..].first_chunk::<32>().expect("it is a row")
        };
        [Floats::new(avx2, side(0)), Floats::new(avx2, side(1)), Floats::new(avx2, side(2))]
    }

    /// Starts to fetch a child, or most of it, and returns whether it is a node.
    #[inline(always)]
    fn prefetch(&self, child: Child) -> bool {
        let node = self.nodes.as_ptr().wrapping_add(child.number()).cast::<i8>();
        let leaf = self.words.as_ptr().wrapping_byte_add(child.number() * self.pitch).cast();
        // An address that is not mapped costs a walk of the page tables.
        let leaf = std::hint::select_unpredictable(
            child == Child::WAY_OUT,
            self.nodes.as_ptr().cast(),
            leaf,
        );
        prefetch_bytes(
            std::hint::select_unpredictable(child.is_leaf(), leaf, node),
            size_of::<Node>(),
        );
        !child.is_leaf()
    }
}
