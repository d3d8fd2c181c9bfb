//! Where the texels of a vector are in the memory of a tile.

use super::{element, field};
use crate::abi::MAX_SPAN_BYTES;
use crate::ir::{Expr, Pointer, Space, Type};
use crate::raster::Slot;
use crate::raster::records::{PLANE_PITCH, SLOT_WORDS, TILE_SIDE, TileArguments, plane_start};

#[derive(Clone, Copy)]
pub struct Planes<'b> {
    /// The address of the first plane.
    first: Expr<'b>,
    /// These add up to a lane's place in a plane.
    places: [Expr<'b>; 2],
    /// Whether two lanes can have one pixel.
    has_repeats: bool,
}

impl<'b> Planes<'b> {
    /// For the lanes of the stamp at this place.
    pub fn of_stamp(arguments: &Pointer<'b>, place: Expr<'b>) -> Self {
        let lane = place.builder().lane();
        let in_stamp = (lane >> 3) * (2 * TILE_SIDE) + (lane & 7);
        let first = element(field!(arguments, TileArguments, planes).load(Type::I64), place, 4);
        Self { first, places: [place.like(0), in_stamp], has_repeats: false }
    }

    /// For lanes whose quads are at these places.
    pub fn of_quads(arguments: &Pointer<'b>, places: Expr<'b>) -> Self {
        let first = field!(arguments, TileArguments, planes).load(Type::I64);
        Self { first, places: [places, places.builder().lane() & 3], has_repeats: true }
    }

    /// One word of one sample of an attachment.
    pub fn word(self, slot: Slot, word: usize, sample: Expr<'b>) -> TileWord<'b> {
        let start = slot.index() * SLOT_WORDS + plane_start(word, 0);
        let base = element(self.first, sample * PLANE_PITCH as u32 + start as u32, 4);
        let plane = Pointer::new(Space::Tile, base, sample.like(MAX_SPAN_BYTES));
        let pointer = plane.index(self.places[0], 4).index(self.places[1], 4);
        TileWord { pointer, has_repeats: self.has_repeats }
    }
}

pub struct TileWord<'b> {
    pointer: Pointer<'b>,
    has_repeats: bool,
}

impl<'b> TileWord<'b> {
    pub fn load(&self) -> Expr<'b> {
        self.pointer.load(Type::I32)
    }

    pub fn store(&self, value: Expr<'b>) {
        self.pointer.store(value);
    }

    pub fn store_where(&self, condition: Expr<'b>, value: Expr<'b>) {
        match self.has_repeats {
            true => value.builder().when(condition, || self.pointer.store(value)),
            false => self.pointer.store(condition.select(value, self.load())),
        }
    }
}
