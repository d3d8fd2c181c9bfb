//! Runs narrow workgroups of an image shader side by side, so that a vector lies along one row. All
//! that follows from y is then scalar, and a row of texels is one access.

use super::pack::{self, can_pack};
use super::rewrite::Rewriter;
use crate::ir::analysis::{Ranges, Shape, Shapes};
use crate::ir::image::has_few_lookups;
use crate::ir::{Binary, Function, Input, Op, Regions, Value};

/// A row should be as wide as a vector. All that follows from x is then computed once for all rows.
const ROW_LANES: u32 = 16;

/// `None` unless the workgroups are narrower than a row, and cannot tell that they run in lockstep.
pub fn widen_workgroups(function: &Function, register_lanes: u32) -> Option<Function> {
    function.iter().find(|(_, inst)| matches!(inst.op, Op::Image(_)))?;
    let row = if has_few_lookups(function) { ROW_LANES.max(2 * register_lanes) } else { ROW_LANES };
    let width =
        [16, 8, 4].into_iter().find(|&width| width < row && has_rows_of(function, width))?;
    let regions = Regions::new(function);
    (can_pack(function) && !has_ragged_loop(function, &regions)).then(|| {
        let (mut rewriter, count) = (Rewriter::new(function, &regions), row / width);
        let b = &rewriter.builder;
        let invocations = count * function.invocations;
        let group = pack::begin(b, invocations, count, |it| it.urem(row).udiv(width));
        let own = b.invocation_index();
        let index = (own.udiv(row) * width + own.urem(width)).value();
        pack::copy(function, &mut rewriter, group, index);
        rewriter.finish()
    })
}

/// Whether the function finds its x as it would if its workgroups had several rows of `width`.
fn has_rows_of(function: &Function, width: u32) -> bool {
    let has = |input: Input, op: Binary, constant: u32| {
        function.iter().any(|(_, inst)| {
            inst.op == Op::Binary(op)
                && function[inst.args[0]].op == Op::Input(input)
                && function.constant(inst.args[1]) == Some(constant.into())
        })
    };
    function.invocations > width
        && function.invocations.is_multiple_of(width)
        && has(Input::GroupId(0), Binary::Shl, width.ilog2())
        && has(Input::InvocationIndex, Binary::And, width - 1)
}

/// Whether lanes may part in a loop. Those of a square then stay together longer than those of a row.
fn has_ragged_loop(function: &Function, regions: &Regions) -> bool {
    let ranges = Ranges::new(function, regions, ROW_LANES);
    let shapes = Shapes::new(function, regions, &ranges, ROW_LANES);
    let is_ragged = |marker: Value| {
        !matches!(shapes.of(function[marker].args[0]), Shape::Uniform(_))
            && function[regions.parent(marker)].op == Op::Loop
            && shapes.flow(marker).is_lossy()
    };
    function.iter().any(|(value, inst)| inst.op == Op::If && is_ragged(value))
}
