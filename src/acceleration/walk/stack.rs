//! The children that one ray has yet to visit.

use crate::acceleration::floats::Floats;
use crate::acceleration::tree::{Child, MAX_DEPTH, Node, WIDTH};

/// That of a top level and a bottom level together. Only a damaged tree can need more, and loses children.
const DEPTH: usize = (2 * (MAX_DEPTH * (WIDTH - 1) + WIDTH)).next_power_of_two();
/// The places that stay free, so that a ray can always enter an instance.
const SPARE: usize = 4;

/// For each set of places in a node's order, where the slot of each is in the word.
static SHIFTS: [[u8; WIDTH]; 1 << WIDTH] = {
    let (mut all, mut at) = ([[0; _]; _], 0);
    while at < WIDTH << WIDTH {
        let (set, place) = (at / WIDTH, at % WIDTH);
        if set >> place & 1 != 0 {
            all[set][(set & ((1 << place) - 1)).count_ones() as usize] = 3 * place as u8;
        }
        at += 1;
    }
    all
};

/// The children of a tree lie on a [`Child::WAY_OUT`].
#[repr(C)]
pub struct Stack {
    /// The place of the one that is next.
    top: usize,
    /// That of the lowest child of the tree that the ray is in.
    base: usize,
    children: [Child; DEPTH + WIDTH],
    /// Where the ray enters each.
    entries: [f32; DEPTH + WIDTH],
}

impl Stack {
    pub fn new() -> Self {
        Self { top: 0, base: 0, children: [Child::NONE; _], entries: [0.0; _] }
    }

    /// Starts on a top level.
    #[inline(always)]
    pub fn begin(&mut self, entry: f32) {
        self.top = usize::MAX;
        self.enter(entry);
    }

    /// Starts on a tree, which the ray enters there.
    #[inline(always)]
    pub fn enter(&mut self, entry: f32) {
        let at = self.top.wrapping_add(1) % DEPTH;
        (self.children[at], self.children[at + 1], self.entries[at + 1]) =
            (Child::WAY_OUT, Child::ROOT, entry);
        (self.base, self.top) = (at + 1, at + 1);
    }

    /// Goes back to the top level.
    #[inline(always)]
    pub fn leave(&mut self) {
        (self.top, self.base) = (self.base.saturating_sub(2), 1);
    }

    #[inline(always)]
    pub fn next(&self) -> Child {
        self.children[self.top % DEPTH]
    }

    #[inline(always)]
    pub fn pop(&mut self) -> (Child, f32) {
        let at = self.top % DEPTH;
        self.top = at.wrapping_sub(1);
        (self.children[at], self.entries[at])
    }

    /// Puts those children of a node that the ray is in somewhere between `from` and `to` in place of the
    /// next, in one of the node's orders.
    #[inline(always)]
    pub fn open(&mut self, (node, order): (&Node, u32), entries: Floats, from: Floats, to: Floats) {
        let (entries, is_met, at) =
            (entries.lanes(), from.lanes().le_floats(to.lanes()), self.top % DEPTH);
        let met = is_met.pick_words(entries.shifts_of(order, [0, 3, 6, 9, 12, 15, 18, 21])).signs();
        let slots = entries.shifts_of(order, SHIFTS[usize::from(met)]);
        let children = entries.with(node.children).pick_words(slots);
        *self.children[at..].first_chunk_mut::<WIDTH>().expect("there is room") = children.get();
        *self.entries[at..].first_chunk_mut::<WIDTH>().expect("there is room") =
            entries.pick_words(slots).get();
        self.top = (at + met.count_ones() as usize).wrapping_sub(1).min(DEPTH - SPARE);
    }

    /// Drops those children of the tree that the ray no longer reaches.
    #[inline(always)]
    pub fn cut(&mut self, reach: f32) {
        let mut end = self.base;
        for at in self.base..self.top.wrapping_add(1).min(DEPTH) {
            let (child, entry) = (self.children[at], self.entries[at]);
            (self.children[end % DEPTH], self.entries[end % DEPTH]) = (child, entry);
            end += usize::from(entry <= reach);
        }
        self.top = end - 1;
    }
}
