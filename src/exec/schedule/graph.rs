//! The commands of a queue that are under way, and which of them wait for which.
//!
//! Nodes are added and *retired* in the order of submission, and run in any order that their edges allow.
//! Whatever the host can observe, such as a fence or a query, happens as a node retires.
//!
//! | Their footprints | A node waits for an earlier one |
//! |---|---|
//! | Do not meet | After a global barrier, or as a transfer after any: it may set a flag that the host watches |
//! | Have a hazard | Always, so a forgotten barrier does no harm |
//! | Leave it open | Always too, but for the two cases below |
//!
//! Dispatches of one submission, and geometry after painting, are then left to the program's barriers.

use std::collections::VecDeque;
use std::ops::BitOr;

use super::footprint::{Footprint, Overlap};

/// So a set of nodes is a word, in which bit 0 is the nearest.
const MAX_NODES: usize = u64::BITS as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Transfer,
    Compute,
    /// All before rasterisation.
    Geometry,
    Painting,
    /// It has no nodes, but barriers may form a chain through it.
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stages(u8);

/// Which memory a barrier is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breadth {
    #[default]
    Resources,
    Global,
}

/// What the graph must know of a node.
pub struct Demand {
    pub stage: Stage,
    pub footprint: Footprint,
    /// How many threads it keeps busy. 0 for one that may wait for another node while it runs.
    pub width: usize,
    /// What it holds until it retires, in any unit.
    pub memory: usize,
    /// Whether it runs together with the node before it, whatever they access.
    pub is_paired: bool,
}

/// They count up from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(u64);

pub struct Graph<T> {
    nodes: VecDeque<Node<T>>,
    retired: u64,
    /// By stage: its nodes, those that barriers have put before its next one, and those that global ones have.
    members: [u64; Stage::ALL.len()],
    barred: [u64; Stage::ALL.len()],
    barred_globally: [u64; Stage::ALL.len()],
    unfinished: u64,
    /// Those that wait for nothing, and have not started.
    ready: u64,
    /// Those of earlier submissions.
    old: u64,
    /// Nodes start while the running ones are narrower than `most_width`. More at once would only make
    /// each take longer.
    width: usize,
    most_width: usize,
    memory: usize,
    /// Whether two addresses may lead to the same bytes. Barriers then count whatever footprints say.
    pub has_aliases: bool,
}

struct Node<T> {
    demand: Demand,
    /// All that must finish before it starts, and those that wait for it directly.
    earlier: u64,
    later: u64,
    blockers: u32,
    content: T,
}

impl Stage {
    pub const ALL: [Self; 5] =
        [Self::Transfer, Self::Compute, Self::Geometry, Self::Painting, Self::Other];
}

impl Stages {
    pub const ALL: Self = Self((1 << Stage::ALL.len()) - 1);

    pub const fn of(stage: Stage) -> Self {
        Self(1 << stage as u8)
    }

    pub fn indices(self) -> impl Iterator<Item = usize> {
        (0..Stage::ALL.len()).filter(move |at| self.0 >> at & 1 != 0)
    }
}

impl BitOr for Stages {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl NodeId {
    /// No two nodes that are in a graph at once have the same.
    pub fn bit(self) -> u64 {
        1 << (self.0 % MAX_NODES as u64)
    }
}

impl<T> Graph<T> {
    pub fn new(threads: usize) -> Self {
        Self {
            nodes: VecDeque::new(),
            retired: 0,
            members: Default::default(),
            barred: Default::default(),
            barred_globally: Default::default(),
            unfinished: 0,
            ready: 0,
            old: 0,
            width: 0,
            most_width: 2 * threads,
            memory: 0,
            has_aliases: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn has_room_for(&self, nodes: usize) -> bool {
        self.nodes.len() + nodes <= MAX_NODES
    }

    /// What its nodes hold.
    pub fn memory(&self) -> usize {
        self.memory
    }

    pub fn begin_submission(&mut self) {
        self.old = u64::MAX;
    }

    pub fn barrier(&mut self, source: Stages, target: Stages, breadth: Breadth) {
        if self.unfinished != 0 {
            let before =
                source.indices().fold(0, |all, at| all | self.members[at] | self.barred[at]);
            self.bar(before, target, breadth);
        }
    }

    /// A global barrier whose first half is all the nodes but so many of the newest.
    pub fn barrier_after(&mut self, skipped: usize, target: Stages) {
        self.bar(u64::MAX << skipped, target, Breadth::Global);
    }

    fn bar(&mut self, nodes: u64, target: Stages, breadth: Breadth) {
        for at in target.indices() {
            self.barred[at] |= nodes;
            self.barred_globally[at] |= if breadth == Breadth::Global { nodes } else { 0 };
        }
    }

    /// Whether work like this would have to wait.
    pub fn would_wait(&self, stage: Stage, footprint: &Footprint) -> bool {
        distances(self.unfinished).any(|distance| self.must_follow(distance, stage, footprint))
    }

    /// There must be room for it.
    pub fn add(&mut self, demand: Demand, content: T) {
        assert!(self.has_room_for(1));
        let (mut earlier, mut blockers) = (0, 0);
        for distance in distances(self.unfinished & !u64::from(demand.is_paired)) {
            if earlier >> distance & 1 == 0
                && self.must_follow(distance, demand.stage, &demand.footprint)
            {
                let other = self.at_mut(distance);
                other.later |= 1 << distance;
                earlier |= (other.earlier << 1 | 1) << distance;
                blockers += 1;
            }
        }
        let sets = [&mut self.unfinished, &mut self.ready, &mut self.old];
        let by_stage = [&mut self.members, &mut self.barred, &mut self.barred_globally];
        by_stage.into_iter().flatten().chain(sets).for_each(|set| *set <<= 1);
        self.members[demand.stage as usize] |= 1;
        self.unfinished |= 1;
        self.ready |= u64::from(blockers == 0);
        self.memory += demand.memory;
        self.nodes.push_back(Node { demand, earlier, later: 0, blockers, content });
    }

    /// The oldest node that may start. It then counts as running.
    pub fn start_next(&mut self) -> Option<(NodeId, &T)> {
        let fits = |&at: &usize| self.width < self.most_width || self.at(at).demand.width == 0;
        let distance = distances(self.ready).filter(fits).last()?;
        self.ready &= !(1 << distance);
        self.width += self.at(distance).demand.width;
        Some((self.id(distance), &self.at(distance).content))
    }

    /// Notes that running nodes have finished, each given by its [`NodeId::bit`].
    pub fn finish(&mut self, bits: u64) {
        let newest = self.retired + self.nodes.len() as u64;
        for distance in
            distances(bits.rotate_right((newest % MAX_NODES as u64) as u32).reverse_bits())
        {
            self.unfinished &= !(1 << distance);
            self.width -= self.at(distance).demand.width;
            for successor in distances(self.at(distance).later).map(|gap| distance - 1 - gap) {
                let node = self.at_mut(successor);
                node.blockers -= 1;
                self.ready |= u64::from(node.blockers == 0) << successor;
            }
        }
    }

    /// Takes out the oldest node, if it has finished.
    pub fn retire(&mut self) -> Option<T> {
        let distance = self.nodes.len().checked_sub(1)?;
        let node = self.nodes.pop_front_if(|_| self.unfinished >> distance & 1 == 0)?;
        self.retired += 1;
        self.memory -= node.demand.memory;
        Some(node.content)
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &T> {
        self.nodes.iter().rev().map(|node| &node.content)
    }

    pub fn newest_mut(&mut self) -> Option<&mut T> {
        self.nodes.back_mut().map(|node| &mut node.content)
    }

    fn must_follow(&self, distance: usize, stage: Stage, footprint: &Footprint) -> bool {
        let other = &self.at(distance).demand;
        let is_barred = self.barred[stage as usize] >> distance & 1 != 0;
        let is_left_to_barriers = match (other.stage, stage) {
            (Stage::Compute, Stage::Compute) => self.old >> distance & 1 == 0,
            (Stage::Painting, Stage::Geometry) => true,
            _ => false,
        };
        match other.footprint.overlap(footprint) {
            Overlap::None if self.has_aliases || stage == Stage::Transfer => is_barred,
            Overlap::None => self.barred_globally[stage as usize] >> distance & 1 != 0,
            Overlap::Open => is_barred || !is_left_to_barriers,
            Overlap::Hazard => true,
        }
    }

    fn id(&self, distance: usize) -> NodeId {
        NodeId(self.retired + (self.nodes.len() - 1 - distance) as u64)
    }

    fn at(&self, distance: usize) -> &Node<T> {
        &self.nodes[self.nodes.len() - 1 - distance]
    }

    fn at_mut(&mut self, distance: usize) -> &mut Node<T> {
        let index = self.nodes.len() - 1 - distance;
        &mut self.nodes[index]
    }
}

/// The members of a set, nearest first.
fn distances(set: u64) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}
