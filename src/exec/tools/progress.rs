//! Follows an optimised function through the SPIR-V that it was made from. Many lines leave no
//! instruction, but a debugger should still stop at those that must have run.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::ir::{CallId, Function, InlinedCall};
use crate::spirv_parse::{Binary, Block};

/// A call, and a position in its function.
type Origin = (CallId, u32);

pub struct Progress<'a> {
    binary: &'a Binary,
    calls: &'a [InlinedCall],
    /// The call that stood at each origin.
    call_at: FxHashMap<Origin, CallId>,
    /// In ascending order.
    blocks: Vec<&'a Block>,
    /// For each call, the first position that has not been passed, or 0 if it was never entered.
    reached: Vec<u32>,
    /// The last origin, after those of the calls that led to it.
    chain: Vec<Origin>,
}

impl<'a> Progress<'a> {
    pub fn new(function: &'a Function, binary: &'a Binary) -> Self {
        let calls = &function.inlined_calls[..];
        Self {
            binary,
            calls,
            call_at: calls
                .iter()
                .map(|it| (it.call, it.position))
                .zip((0..).map_while(CallId::of_inlined))
                .collect(),
            blocks: binary.functions.iter().flat_map(|function| &function.blocks).collect(),
            reached: vec![0; calls.len() + 1],
            chain: Vec::new(),
        }
    }

    /// The origins on the way from the last one to `origin`, which ends the list.
    pub fn advance(&mut self, origin: Origin) -> Vec<Origin> {
        let caller = |&(call, _): &Origin| {
            self.calls.get(call.inlined_index()?).map(|it| (it.call, it.position))
        };
        let mut chain: Vec<_> = std::iter::successors(Some(origin), caller).collect();
        chain.reverse();
        let shared = chain.iter().zip(&self.chain).take_while(|(new, old)| new.0 == old.0).count();

        let mut passed = Vec::new();
        for (call, position) in self.chain.split_off(shared).into_iter().rev() {
            let next = self.binary.instruction(position).next();
            self.pass(call, next..self.block_around(position).end, &mut passed);
        }
        for &(call, position) in &chain[shared.saturating_sub(1)..] {
            self.pass(call, self.block_around(position).start..position, &mut passed);
            let reached = &mut self.reached[call.index()];
            if *reached <= position || (call, position) == origin {
                passed.push((call, position));
            }
            *reached = self.binary.instruction(position).next().max(*reached);
        }
        self.chain = chain;
        passed
    }

    /// Adds what is new of a straight run of code, with the first block of each call that vanished.
    fn pass(&mut self, call: CallId, positions: Range<u32>, passed: &mut Vec<Origin>) {
        let mut runs = vec![(call, positions)];
        while let Some((call, Range { start, end })) = runs.pop() {
            let reached = &mut self.reached[call.index()];
            let Some(inst) = self.binary.instructions(start.max(*reached), end).next() else {
                continue;
            };
            *reached = inst.next();
            passed.push((call, inst.position));
            runs.push((call, inst.next()..end));
            if let Some(&callee) = self.call_at.get(&(call, inst.position))
                && self.reached[callee.index()] == 0
                && let Ok(function) = self.binary.function(inst.operands[0])
                && let Some(block) = self.binary.functions[function].blocks.first()
            {
                runs.push((callee, block.start..block.terminator + 1));
            }
        }
    }

    /// Empty for a position that is in no block.
    fn block_around(&self, position: u32) -> Range<u32> {
        let block = self.blocks.get(self.blocks.partition_point(|it| it.terminator < position));
        let block = block.filter(|block| block.start <= position);
        block.map_or(position..position, |block| block.start..block.terminator + 1)
    }
}
