//! Asks early for the factors that a loop along K will load next. The CPU foresees neither lines
//! that lie a long stride apart, nor as many streams as a matrix has lines.

use crate::ir::{Expr, Type};

/// The lines of a matrix in a buffer.
#[derive(Clone, Copy)]
pub struct Upcoming<'b> {
    /// The host address of the first.
    pub first: Expr<'b>,
    /// In bytes.
    pub pitch: Expr<'b>,
    pub lines: u32,
}

impl<'b> Upcoming<'b> {
    /// Asks for line `index` of the part with this `number`, of parts that have `length` lines.
    pub fn prefetch(&self, number: Expr<'b>, length: u32, index: u32) {
        let part = self.first + (number * length).resize_unsigned(Type::I64) * self.pitch;
        number.builder().prefetch(part + self.pitch * index);
    }

    /// Asks for the lines that fall to one of the `steps` of one of the `blocks` of a product.
    /// Spread out like this, the requests never wait for each other.
    pub fn prefetch_share(&self, (block, blocks): (Expr<'b>, u32), (step, steps): (u32, u32)) {
        let length = self.lines.div_ceil(blocks);
        let due = (0..length).filter(|index| index * steps / length == step);
        due.for_each(|index| self.prefetch(block, length, index));
    }
}
