//! Recognises `for (i = 0; i < N; i++)` with no `break` and no `continue`, however long it runs.

use crate::ir::{Binary, Compare, Function, Op, Regions, Value};

/// A loop whose code after `test` runs once for each number below `count`, unless it leaves a region
/// around `block`.
pub struct PlainLoop {
    pub counter: Value,
    pub count: u32,
    /// The `if` whose first arm ends the loop.
    pub test: Value,
    /// The region that it then exits to, and that nothing else does.
    pub block: Value,
}

impl PlainLoop {
    pub fn find(function: &Function, regions: &Regions, marker: Value) -> Option<Self> {
        let block = regions.parent(marker);
        let (Op::Loop, Op::Block) = (function[marker].op, function[block].op) else { return None };
        let (&[latch], &[leave]) = (regions.exits(marker), regions.exits(block)) else {
            return None;
        };
        let test = regions.parent(leave);
        let second_arm = regions.else_marker(test).filter(|&arm| leave < arm)?;
        let is_plain = [test, latch].iter().all(|&it| regions.parent(it) == marker)
            && regions.exits(test).iter().all(|&exit| exit > second_arm);

        let condition = &function[function[test].args[0]];
        let Op::Compare(Compare::ULe | Compare::SLe) = condition.op else { return None };
        let (count, counter) = (function.constant(condition.args[0])?, condition.args[1]);
        let is_own = function[counter].op == Op::Phi && regions.phi_region(counter) == marker;
        let index = (is_plain && is_own).then(|| counter.index() - marker.index() - 1)?;
        let next = &function[function[latch].args[index]];
        let counts_up = function.constant(function[marker].args[index]) == Some(0)
            && next.op == Op::Binary(Binary::Add)
            && (next.args[0], function.constant(next.args[1])) == (counter, Some(1));
        let count = u32::try_from(next.ty.signed(count)).ok()?;
        counts_up.then_some(Self { counter, count, test, block })
    }
}
