//! Makes nodes from the top down: the child with the largest surface is split until a node is full.
//!
//! All threads share the splits of large clusters. Each small one is then a job of its own.

use smallvec::SmallVec;

use super::leaves::Leaves;
use super::split::{Bins, Cluster};
use super::{CHUNK, Threads, map};
use crate::acceleration::tree::{Child, MAX_DEPTH, Node, WIDTH};

/// From here down clusters are halved, which brings any number of primitives to leaves in time.
const MAX_HEURISTIC_DEPTH: usize = MAX_DEPTH - 10;
/// A cluster is a job if it has no more than one in so many of the primitives.
const JOBS: usize = 32;

/// Some nodes, which number each other from 0.
struct Subtree<'a, 'c> {
    leaves: &'a Leaves<'a>,
    nodes: Vec<Node>,
    bins: Box<Bins>,
    /// For the top: who shares its splits, the size of a job, and the jobs so far.
    top: Option<(&'a dyn Threads, usize, Vec<Job<'c>>)>,
}

struct Job<'c> {
    cluster: Cluster<'c>,
    depth: usize,
    /// Its node in the top, and its slot there.
    parent: (usize, usize),
}

/// Gives the number of nodes. `target` has room for as many as there can be.
pub fn build(whole: Cluster, leaves: &Leaves, target: &mut [Node], threads: &dyn Threads) -> usize {
    let job_size = (whole.len() / JOBS).max(CHUNK);
    let mut top = Subtree::new(leaves);
    top.top = (whole.len() > job_size).then(|| (threads, job_size, Vec::new()));
    top.add_node(whole, 1);
    let mut jobs = top.top.map(|(.., jobs)| jobs).unwrap_or_default();
    jobs.sort_by_key(|job| std::cmp::Reverse(job.cluster.len()));
    let subtrees = map(threads, jobs, |Job { cluster, depth, parent }| {
        let mut subtree = Subtree::new(leaves);
        subtree.add_node(cluster, depth);
        (subtree.nodes, parent)
    });

    let (mut nodes, mut end) = (top.nodes, 0);
    let (start, mut rest) = target.split_at_mut(nodes.len());
    end += start.len();
    let place = |(own, (parent, slot)): (Vec<Node>, (usize, usize))| {
        nodes[parent].children[slot] = Child::node(end);
        let (first, target) = (end, rest.split_off_mut(..own.len()).expect("there is room"));
        end += own.len();
        (own, first, target)
    };
    map(threads, subtrees.into_iter().map(place).collect(), |(own, first, target)| {
        let moved = |child: Child| match child.is_leaf() || child == Child::NONE {
            true => child,
            false => Child::node(first + child.number()),
        };
        for (target, node) in target.iter_mut().zip(own) {
            *target = Node { children: node.children.map(moved), ..node };
        }
    });
    start.copy_from_slice(&nodes);
    end
}

impl<'a, 'c> Subtree<'a, 'c> {
    fn new(leaves: &'a Leaves<'a>) -> Self {
        Self { leaves, nodes: Vec::new(), bins: Box::new(Bins::new()), top: None }
    }

    fn add_node(&mut self, cluster: Cluster<'c>, depth: usize) -> Child {
        let (number, most) = (self.nodes.len(), self.leaves.inputs.contents.most_in_leaf());
        self.nodes.push(Node::EMPTY);
        for (slot, cluster) in self.children(cluster, depth).into_iter().enumerate() {
            self.nodes[number].set_bounds(slot, cluster.bounds);
            self.nodes[number].children[slot] = match &mut self.top {
                _ if cluster.len() <= most => {
                    self.leaves.add(cluster.first, cluster.references.iter().map(|it| it.name()))
                }
                Some((_, job_size, jobs)) if cluster.len() <= *job_size => {
                    jobs.push(Job { cluster, depth: depth + 1, parent: (number, slot) });
                    Child::NONE
                }
                _ => self.add_node(cluster, depth + 1),
            };
        }
        self.nodes[number].sort();
        Child::node(number)
    }

    fn children(&mut self, cluster: Cluster<'c>, depth: usize) -> SmallVec<[Cluster<'c>; WIDTH]> {
        let most = self.leaves.inputs.contents.most_in_leaf();
        let is_deep = depth > MAX_HEURISTIC_DEPTH;
        let weight = |it: &Cluster| if is_deep { it.len() as f32 } else { it.bounds.area() };
        let mut children = SmallVec::<[Cluster; WIDTH]>::new();
        children.extend((cluster.len() > 0).then_some(cluster));
        while children.len() < WIDTH {
            let open = (0..children.len()).filter(|&at| children[at].len() > most);
            let weights = open.map(|at| (weight(&children[at]), at));
            let Some((_, at)) = weights.reduce(|a, b| if b.0 > a.0 { b } else { a }) else { break };
            let cluster = children.swap_remove(at);
            children.extend(match self.top {
                _ if is_deep => cluster.halve(),
                Some((threads, ..)) if cluster.len() > CHUNK => {
                    cluster.split_together(threads, most)
                }
                _ => cluster.split(&mut self.bins, most),
            });
        }
        children
    }
}
