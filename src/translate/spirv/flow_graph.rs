//! Arranges a function's blocks as a tree of regions.
//!
//! A block that has one way in is translated where that branch is. Any other is a *join*: its
//! immediate dominator opens a region, branches to it become exits, and it follows the region's end.
//! Declared merge blocks and continue targets count as successors of their header, and always as
//! joins, so invocations meet again exactly where the module says. Switch cases that fall through,
//! and arms that meet before their merge block, need nothing more.

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Result;
use super::discards::is_discard;
use super::limits::TranslationProgress;
use crate::spirv_parse::{Binary, Block, Function, Id, Instruction, invalid};

/// The inputs of a phi with more operands than this are looked up, not searched.
const MAX_SEARCHED_OPERANDS: usize = 32;

pub struct FlowGraph {
    /// A node for each block.
    pub nodes: Vec<Node>,
    order: Order,
    /// The input of each long phi, by its position and the label that the branch comes from.
    phi_inputs: FxHashMap<(u32, Id), Id>,
}

#[derive(Default)]
pub struct Node {
    /// The positions of its `OpPhi`s.
    pub phis: Vec<u32>,
    pub is_join: bool,
    pub is_loop: bool,
    /// Whether it is a merge block or a continue target.
    pub is_declared: bool,
    /// The blocks that branch forward to it.
    pub sources: SmallVec<[usize; 2]>,
    /// Whether every way from it leads straight to a discard.
    pub is_doomed: bool,
    /// The joins that it immediately dominates, in the order of their code.
    pub joins: Vec<usize>,
    /// How many of those lie inside its loop: all, if it heads none.
    pub inner_joins: usize,
    /// The blocks that it dominates have their `start` in this range.
    pub subtree: std::ops::Range<usize>,
}

/// The edges that leave a block.
#[derive(Default)]
struct Edges {
    /// Its merge block, then its continue target.
    declared: SmallVec<[usize; 2]>,
    /// Without repeats.
    branches: SmallVec<[usize; 2]>,
}

impl FlowGraph {
    pub fn new(
        binary: &Binary,
        function: &Function,
        progress: &TranslationProgress,
    ) -> Result<Self> {
        if function.blocks.is_empty() {
            return Err(invalid!("function {} has no body", binary.label(function.id)));
        }
        let edges = function.blocks.iter().map(|block| read_edges(binary, function, block));
        let edges = edges.collect::<Result<Vec<_>>>()?;
        let order = Order::new(&edges);
        let mut nodes: Vec<Node> =
            function.blocks.iter().map(|block| read_node(binary, block)).collect();

        for &from in &order.blocks {
            for &to in edges[from].declared.iter().filter(|&&to| order.is_forward(from, to)) {
                (nodes[to].is_join, nodes[to].is_declared) = (true, true);
            }
            for &to in &edges[from].branches {
                match order.is_forward(from, to) {
                    true => {
                        nodes[to].is_join |= !nodes[to].sources.is_empty();
                        nodes[to].sources.push(from);
                    }
                    false => nodes[to].is_loop = true,
                }
            }
        }
        for &block in order.blocks.iter().rev() {
            let branches = &edges[block].branches;
            nodes[block].is_doomed |= !branches.is_empty()
                && branches.iter().all(|&to| nodes[to].is_doomed && order.is_forward(block, to));
        }
        let all = |from: usize| edges[from].declared.iter().chain(&edges[from].branches).copied();
        let owners = order.dominators(all, progress)?;
        for &join in &order.blocks {
            let (true, Some(owner)) = (nodes[join].is_join, owners[join]) else { continue };
            let merge = edges[owner].declared.first().filter(|_| nodes[owner].is_loop);
            nodes[owner].joins.push(join);
            nodes[owner].inner_joins +=
                usize::from(merge.is_none_or(|&m| order.is_forward(join, m)));
        }
        let dominators = order.dominators(|from| edges[from].branches.iter().copied(), progress)?;
        number_subtrees(&mut nodes, &order, &dominators);
        let phi_inputs = index_long_phis(binary, &nodes);
        Ok(Self { nodes, order, phi_inputs })
    }

    /// The value that an `OpPhi` takes on the way from the block `label`.
    pub fn phi_input(&self, phi: &Instruction, label: Id) -> Option<Id> {
        match phi.operands.len() > MAX_SEARCHED_OPERANDS {
            true => self.phi_inputs.get(&(phi.position, label)).copied(),
            false => phi.operands.chunks(2).find(|pair| pair[1] == label).map(|pair| pair[0]),
        }
    }

    /// Whether a branch is other than a back edge.
    pub fn is_forward(&self, from: usize, to: usize) -> bool {
        self.order.is_forward(from, to)
    }

    /// Whether every path to `block` passes `dominator`.
    pub fn dominates(&self, dominator: usize, block: usize) -> bool {
        self.nodes[dominator].subtree.contains(&self.nodes[block].subtree.start)
    }
}

fn index_long_phis(binary: &Binary, nodes: &[Node]) -> FxHashMap<(u32, Id), Id> {
    let phis = nodes.iter().flat_map(|node| &node.phis).map(|&phi| binary.instruction(phi));
    phis.filter(|phi| phi.operands.len() > MAX_SEARCHED_OPERANDS)
        .flat_map(|phi| phi.operands.chunks(2).map(move |pair| ((phi.position, pair[1]), pair[0])))
        .collect()
}

fn read_node(binary: &Binary, block: &Block) -> Node {
    let all = |op| binary.instructions(block.start, block.terminator).filter(move |i| i.op == op);
    let discards = |block: &Block| is_discard(binary.instruction(block.terminator).op);
    // Optimisers move a discard into a function of its own.
    let mut callees =
        all(Op::FunctionCall).filter_map(|call| binary.function(call.operands[0]).ok());
    Node {
        phis: all(Op::Phi).map(|phi| phi.position).collect(),
        is_doomed: discards(block)
            || callees.any(|callee| binary.functions[callee].blocks.first().is_some_and(discards)),
        ..Node::default()
    }
}

fn read_edges(binary: &Binary, function: &Function, block: &Block) -> Result<Edges> {
    let find = |labels: &[Id]| {
        labels.iter().map(|&label| binary.block(function, label)).collect::<Result<SmallVec<_>>>()
    };
    let declared = match block.merge.map(|position| binary.instruction(position)) {
        Some(merge) if merge.op == Op::LoopMerge => find(&merge.operands[..2])?,
        Some(merge) => find(&merge.operands[..1])?,
        None => SmallVec::new(),
    };
    let terminator = binary.instruction(block.terminator);
    let mut branches = match terminator.op {
        Op::Branch => find(terminator.operands)?,
        Op::BranchConditional => find(&terminator.operands[1..3])?,
        Op::Switch => {
            let cases = binary.cases(&terminator).map(|(_, label)| label);
            find(&cases.chain([terminator.operands[1]]).collect::<Vec<_>>())?
        }
        _ => SmallVec::new(),
    };
    branches.sort_unstable_by_key(|&block| std::cmp::Reverse(block));
    branches.dedup();
    Ok(Edges { declared, branches })
}

/// Reverse postorder. The search takes declared edges first, which puts a continue target after
/// its loop's body, and a merge block after its whole construct.
struct Order {
    blocks: Vec<usize>,
    /// The index of each block in `blocks`.
    ranks: Vec<usize>,
}

impl Order {
    fn new(edges: &[Edges]) -> Self {
        let successors = |block: usize| edges[block].declared.iter().chain(&edges[block].branches);
        let mut seen = vec![false; edges.len()];
        let mut blocks = Vec::with_capacity(edges.len());
        let mut path = vec![(0, successors(0))];
        seen[0] = true;
        while let Some((block, rest)) = path.last_mut() {
            match rest.find(|&&next| !std::mem::replace(&mut seen[next], true)) {
                Some(&next) => path.push((next, successors(next))),
                None => {
                    blocks.push(*block);
                    path.pop();
                }
            }
        }
        blocks.reverse();
        let mut ranks = vec![usize::MAX; edges.len()];
        blocks.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
        Self { blocks, ranks }
    }

    fn is_forward(&self, from: usize, to: usize) -> bool {
        self.ranks[from] < self.ranks[to]
    }

    /// The immediate dominator of each block that the entry reaches. Back edges change none in a
    /// structured function, and translation refuses any other.
    fn dominators<I: Iterator<Item = usize>>(
        &self,
        successors: impl Fn(usize) -> I,
        progress: &TranslationProgress,
    ) -> Result<Vec<Option<usize>>> {
        let mut parents: Vec<Option<usize>> = vec![None; self.ranks.len()];
        let mut predecessors = vec![SmallVec::<[usize; 2]>::new(); self.ranks.len()];
        for &block in &self.blocks {
            // Latest first: a long run of early exits then costs a step each.
            let mut common = predecessors[block].pop();
            for &(mut other) in predecessors[block].iter().rev() {
                while let Some(candidate) = common.filter(|&candidate| candidate != other) {
                    progress.spend(1)?;
                    match self.is_forward(other, candidate) {
                        true => common = parents[candidate],
                        false => other = parents[other].unwrap_or(0),
                    }
                }
            }
            parents[block] = common;
            if block == 0 || common.is_some() {
                for next in successors(block).filter(|&next| self.is_forward(block, next)) {
                    predecessors[next].push(block);
                }
            }
        }
        Ok(parents)
    }
}

/// Numbers the dominator tree in preorder.
fn number_subtrees(nodes: &mut [Node], order: &Order, parents: &[Option<usize>]) {
    let children = || order.blocks.iter().filter_map(|&block| Some((block, parents[block]?)));
    let mut sizes = vec![1; nodes.len()];
    for (block, parent) in children().rev() {
        sizes[parent] += sizes[block];
    }
    let mut next_free = vec![1; nodes.len()];
    nodes[0].subtree = 0..sizes[0];
    for (block, parent) in children() {
        let start = next_free[parent];
        next_free[parent] += sizes[block];
        next_free[block] = start + 1;
        nodes[block].subtree = start..start + sizes[block];
    }
}
