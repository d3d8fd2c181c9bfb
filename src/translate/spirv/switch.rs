//! `OpSwitch`. A small one is a run of `if`s.
//!
//! In a large one, each target has a number. A lane finds that of its own in a table, and a balanced
//! tree of `if`s on the number leads there. So a vector visits only the targets that its lanes take,
//! each once, whichever literals they take it by.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::control::{Task, Tasks};
use super::{Result, Translator};
use crate::ir::{Builder, Expr, Pointer, Type};
use crate::spirv_parse::Instruction;

/// A switch with no more literals than this compares its selector with each.
const MAX_COMPARED: usize = 16;
/// A table with an entry for every value in a range may have this many for each literal.
const MAX_SPARSENESS: u64 = 4;

/// A large switch, on the way to its targets.
pub struct Cases<'b> {
    /// The block that it ends.
    from: usize,
    /// The index in `targets` of each lane's.
    number: Expr<'b>,
    targets: Vec<usize>,
    /// Runs of targets, in which each may fall through to the next.
    chains: Vec<Range<usize>>,
}

impl<'b> Translator<'b> {
    /// `joins` are those that the block `from` has to open regions for.
    pub(super) fn switch(
        &mut self,
        from: usize,
        inst: &Instruction,
        joins: &[usize],
        tasks: &mut Tasks<'b>,
    ) -> Result<()> {
        let (selector, default) = (self.integer(inst.operands[0])?, self.block(inst.operands[1])?);
        let mut cases = Vec::new();
        for (literal, label) in self.module.binary.cases(inst) {
            self.progress.spend(1)?;
            cases.push((literal & selector.ty().mask(), self.block(label)?));
        }
        if cases.len() <= MAX_COMPARED {
            self.open_joins(joins, tasks)?;
            self.compare_with_each(from, selector, (&cases, default), tasks);
            return Ok(());
        }

        let mut targets: Vec<_> = cases.iter().map(|&(_, to)| to).chain([default]).collect();
        targets.sort_unstable();
        targets.dedup();
        let (doomed, others): (Vec<_>, Vec<_>) =
            targets.into_iter().partition(|&to| self.goes_on_after(to, default));
        let next = self.falls_through(from, &others, joins);
        let followers: FxHashSet<usize> = next.values().copied().collect();
        let outer: Vec<_> = joins.iter().copied().filter(|it| !followers.contains(it)).collect();
        self.open_joins(&outer, tasks)?;

        let (mut targets, mut chains) = (Vec::new(), Vec::new());
        for &first in others.iter().chain(&doomed).filter(|it| !followers.contains(it)) {
            let start = targets.len();
            targets.extend(std::iter::successors(Some(first), |it| next.get(it).copied()));
            chains.push(start..targets.len());
        }
        let numbers: FxHashMap<usize, u32> = targets.iter().copied().zip(0..).collect();
        let entries = cases.iter().map(|(literal, to)| (*literal, numbers[to])).collect();
        let number = look_up(selector, entries, numbers[&default]);

        // Lanes that discard go on as helpers, and take the default.
        let (is_doomed, first_doomed) =
            (number.uge(others.len() as u32), chains.len() - doomed.len());
        let search = |number, range| {
            let cases = Cases { from, number, targets: targets.clone(), chains: chains.clone() };
            Task::Search(Rc::new(cases), range)
        };
        match doomed.is_empty() {
            true => tasks.push(search(number, 0..chains.len())),
            false => tasks.extend([
                search(is_doomed.select(numbers[&default], number), 0..first_doomed),
                Task::EndDoom,
                search(number, first_doomed..chains.len()),
                Task::Doom(is_doomed),
            ]),
        }
        Ok(())
    }

    /// A run of `if`s that each end in an exit, then the default.
    fn compare_with_each(
        &mut self,
        from: usize,
        selector: Expr<'b>,
        (cases, default): (&[(u64, usize)], usize),
        tasks: &mut Tasks<'b>,
    ) {
        let mut conditions = BTreeMap::new();
        for &(literal, to) in cases {
            let condition = conditions.entry(to).or_insert(self.b.bool(false));
            *condition = *condition | selector.eq(literal);
        }
        conditions.remove(&default);
        tasks.push(Task::Branch { from, to: default });
        for (&to, &condition) in conditions.iter().rev() {
            let case = Task::Branch { from, to };
            tasks.extend(match self.goes_on_after(to, default) {
                true => [Task::EndDoom, case, Task::Doom(condition)],
                false => [Task::End(None), case, Task::If(condition)],
            });
        }
    }

    /// The target that each of these ascending `targets` falls through to, if nothing else does.
    /// Such a join needs no region around the whole tree.
    fn falls_through(
        &mut self,
        from: usize,
        targets: &[usize],
        joins: &[usize],
    ) -> FxHashMap<usize, usize> {
        let graph = self.calls.current_graph();
        let is_target = |block: &usize| targets.binary_search(block).is_ok();
        let has_one_way_in = |&to: &usize| !graph.nodes[to].is_join && graph.is_forward(from, to);
        // The targets whose code stands in the tree, by their place among the dominators.
        let place = |block: usize| graph.nodes[block].subtree.start;
        let mut in_tree: BTreeMap<_, _> =
            targets.iter().copied().filter(has_one_way_in).map(|to| (place(to), to)).collect();
        let mut next = FxHashMap::default();
        for join in joins.iter().copied().filter(is_target) {
            let node = &graph.nodes[join];
            let mut sources = node.sources.iter().copied().filter(|&source| source != from);
            if let Some(source) = sources.clone().next()
                && let Some((_, &before)) = in_tree.range(..=place(source)).next_back()
                && sources.all(|source| graph.dominates(before, source))
                && !node.is_declared
                && !next.contains_key(&before)
            {
                next.insert(before, join);
                in_tree.insert(place(join), join);
            }
        }
        next
    }
}

impl<'b> Cases<'b> {
    /// Adds the tasks that tell these chains apart, or that go through the one that is left.
    pub fn search(self: Rc<Self>, chains: Range<usize>, tasks: &mut Tasks<'b>) {
        if chains.len() == 1 {
            return tasks.extend(self.chain(self.chains[chains.start].clone()).into_iter().rev());
        }
        let middle = chains.start.midpoint(chains.end);
        tasks.extend([
            Task::End(None),
            Task::Search(self.clone(), chains.start..middle),
            Task::Else,
            Task::Search(self.clone(), middle..chains.end),
            Task::IfAtLeast(self.number, self.chains[middle].start as u32),
        ]);
    }

    /// The targets in turn, each skipped by the lanes that start further on. Nothing nests, however
    /// long the chain is.
    fn chain(&self, numbers: Range<usize>) -> Vec<Task<'b>> {
        let (from, mut tasks) = (self.from, Vec::new());
        let mut body = Task::Branch { from, to: self.targets[numbers.start] };
        for number in numbers.skip(1) {
            let to = self.targets[number];
            tasks.extend([Task::Open(to), Task::IfAtLeast(self.number, number as u32)]);
            tasks.extend([Task::Branch { from, to }, Task::End(None), body, Task::End(Some(to))]);
            body = Task::Enter(to);
        }
        tasks.push(body);
        tasks
    }
}

/// The number that `entries` have for the selector, or else `default`.
fn look_up<'b>(selector: Expr<'b>, mut entries: Vec<(u64, u32)>, default: u32) -> Expr<'b> {
    let mask = selector.ty().mask();
    entries.sort_by_key(|&(literal, _)| literal);
    entries.dedup_by_key(|&mut (literal, _)| literal);
    // Keys count from the end of the widest gap, so that negative literals lie beside the others.
    let count = entries.len();
    let gap = |&at: &usize| entries[at].0.wrapping_sub(entries[(at + count - 1) % count].0) & mask;
    let first = (0..count).max_by_key(gap).unwrap_or(0);
    entries.rotate_left(first);
    let lowest = entries[0].0;
    entries.iter_mut().for_each(|(literal, _)| *literal = literal.wrapping_sub(lowest) & mask);
    let key = selector - selector.builder().constant(selector.ty(), lowest);
    match entries[count - 1].0 < MAX_SPARSENESS * count as u64 {
        true => index_by_key(key, &entries, default),
        false => bisect(key, entries, default),
    }
}

fn index_by_key<'b>(key: Expr<'b>, entries: &[(u64, u32)], default: u32) -> Expr<'b> {
    // A load past the end gives 0, which so stands for the default.
    let mut numbers = vec![0; entries[entries.len() - 1].0 as usize + 1];
    entries.iter().for_each(|&(key, number)| numbers[key as usize] = u64::from(number ^ default));
    table(key.builder(), Type::I32, numbers).index(key, 4).load(Type::I32) ^ default
}

/// A binary search with no branch. The first key is 0.
fn bisect<'b>(key: Expr<'b>, mut entries: Vec<(u64, u32)>, default: u32) -> Expr<'b> {
    let ty = if key.ty() == Type::I64 { Type::I64 } else { Type::I32 };
    let key = key.resize_unsigned(ty);
    entries.resize(entries.len().next_power_of_two(), entries[entries.len() - 1]);
    let keys = table(key.builder(), ty, entries.iter().map(|&(key, _)| key));
    let numbers = table(key.builder(), Type::I32, entries.iter().map(|&(_, number)| number.into()));
    let key_at = |at| keys.index(at, ty.bytes()).load(ty);
    let found = (0..entries.len().ilog2()).rev().fold(key.builder().u32(0), |found, level| {
        let probe = found | 1u32 << level;
        key_at(probe).ule(key).select(probe, found)
    });
    key_at(found).eq(key).select(numbers.index(found, 4).load(Type::I32), default)
}

fn table<'b>(b: &'b Builder, ty: Type, items: impl IntoIterator<Item = u64>) -> Pointer<'b> {
    let bytes = |item: u64| item.to_le_bytes().into_iter().take(ty.bytes() as usize);
    b.table(items.into_iter().flat_map(bytes).collect())
}
