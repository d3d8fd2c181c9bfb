//! Asks early for the factors that a loop along K will load next. The CPU foresees neither lines
//! that lie a long stride apart, nor as many streams as a matrix has lines.

use crate::ir::{Expr, Type};

/// The lines of a matrix in a buffer.
#[derive(Clone, Copy)]
pub struct Upcoming<'b> {
    /// The host address of the first line.
    pub first: Expr<'b>,
    /// The bytes from one line to the next.
    pub pitch: Expr<'b>,
    pub lines: u32,
}

/// Asks for the lines that fall to one of the `steps` of one of the `blocks` of a product. Spread
/// out like this, the requests do not wait for each other, as they would in the loop of a load.
pub fn prefetch_share<'b>(
    matrices: &[Upcoming<'b>],
    (block, blocks): (Expr<'b>, u32),
    (step, steps): (u32, u32),
) {
    let turns = matrices.len() as u32;
    for (turn, &Upcoming { first, pitch, lines }) in (0..).zip(matrices) {
        let share = lines.div_ceil(blocks);
        let start = || first + (block * share).resize_unsigned(Type::I64) * pitch;
        let is_due = |line: &u32| (line * turns + turn) * steps / (share * turns) == step;
        (0..share).filter(is_due).for_each(|line| block.builder().prefetch(start() + pitch * line));
    }
}
