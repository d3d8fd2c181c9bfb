//! Fits the nodes of a structure to primitives that have moved.

use super::leaves::Leaves;
use super::{Threads, map};
use crate::acceleration::bounds::Bounds;
use crate::acceleration::tree::{Node, WIDTH};

const NODES_PER_JOB: usize = 128;

/// Gives the bounds of all.
pub fn refit(nodes: &mut [Node], leaves: &Leaves, threads: &dyn Threads) -> Bounds {
    map(threads, nodes.chunks_mut(NODES_PER_JOB).collect(), |chunk| {
        for node in chunk {
            for (slot, leaf) in node.children.into_iter().enumerate().filter(|it| it.1.is_leaf()) {
                node.set_bounds(slot, leaves.renew(leaf));
            }
        }
    });
    for number in (0..nodes.len()).rev() {
        for slot in 0..WIDTH {
            let child = nodes[number].children[slot];
            if let Some(below) = nodes.get(child.number()).filter(|_| !child.is_leaf()) {
                let bounds = below.bounds();
                nodes[number].set_bounds(slot, bounds);
            }
        }
    }
    map(threads, nodes.chunks_mut(NODES_PER_JOB).collect(), |chunk| {
        chunk.iter_mut().for_each(Node::sort)
    });
    nodes.first().map_or(Bounds::EMPTY, Node::bounds)
}
