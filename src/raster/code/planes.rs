//! Where a stamp's texels are in the memory of a tile.

use super::coverage::lane_pixel;
use super::element;
use crate::ir::{Expr, Pointer, Space, Type};
use crate::raster::Slot;
use crate::raster::records::{PLANE_PITCH, PLANE_WORDS, SLOT_WORDS, TILE_SIDE, plane_start};

#[derive(Clone, Copy)]
pub struct Planes<'b> {
    /// The address of the stamp's first pixel in the first plane.
    first: Expr<'b>,
}

impl<'b> Planes<'b> {
    pub fn new(tile: Expr<'b>, [x, y]: [Expr<'b>; 2]) -> Self {
        Self { first: element(tile, y * TILE_SIDE + x * 2, 4) }
    }

    /// One word of one sample of an attachment.
    pub fn word(self, slot: Slot, word: usize, sample: Expr<'b>) -> TileWord<'b> {
        let b = sample.builder();
        let start = slot.index() * SLOT_WORDS + plane_start(word, 0);
        let base = element(self.first, sample * PLANE_PITCH as u32 + start as u32, 4);
        let [x, y] = lane_pixel(b);
        let index = (y >> 1) * (2 * TILE_SIDE) + (x >> 1) * 4 + (b.lane() & 3);
        TileWord(Pointer::new(Space::Buffer, base, b.u32(4 * PLANE_WORDS as u32)).index(index, 4))
    }
}

pub struct TileWord<'b>(Pointer<'b>);

impl<'b> TileWord<'b> {
    pub fn load(&self) -> Expr<'b> {
        self.0.load(Type::I32)
    }

    /// The tile is this thread's own, so the other lanes can write back what is there.
    pub fn store_where(&self, condition: Expr<'b>, value: Expr<'b>) {
        self.0.store(condition.select(value, self.load()));
    }
}
