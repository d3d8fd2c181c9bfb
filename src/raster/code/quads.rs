//! Walks the list of quads, a vector at a time.

use std::mem::offset_of;

use super::planes::Planes;
use super::primitive::Primitives;
use super::sample::Sample;
use super::{element, field, record_at};
use crate::ir::{Expr, Pointer, Type};
use crate::raster::records::{QuadColumn, Quads, TileArguments};

/// One vector of quads. Each four lanes are a quad.
#[derive(Clone)]
pub struct QuadVector<'b> {
    pub primitives: Primitives<'b>,
    pub planes: Planes<'b>,
    /// The column and the row of each lane within the tile, as `F32`.
    pub pixel: [Expr<'b>; 2],
    /// The address of the [`Quads`], and the number of the vector's first.
    list: Expr<'b>,
    first: Expr<'b>,
}

impl<'b> QuadVector<'b> {
    /// Runs `body`, with all lanes active, for each vector. Unless it `mixes_primitives`, the quads
    /// of a vector have the same one.
    ///
    /// Vectors that all have one primitive make an inner loop, so that it is read only once.
    pub fn for_each(arguments: &Pointer<'b>, mixes_primitives: bool, body: impl FnOnce(Self)) {
        let b = arguments.base().builder();
        let (list, length) =
            (field!(arguments, TileArguments, fragments).load(Type::I64), b.subgroup_size() / 4);
        let (next, quad) = (b.variable(b.u32(0)), b.lane() >> 2);
        let primitive = |first, quad| {
            column(list, offset_of!(Quads, primitives), first, 4).index(quad, 4).load(Type::I32)
        };
        b.repeat(|all_done| {
            let leader = primitive(next.get(), b.u32(0));
            b.exit_if(leader.eq(Quads::END), all_done);
            let numbers = if mixes_primitives { primitive(next.get(), quad) } else { leader };
            let primitives = Primitives::new(arguments, numbers);
            b.repeat(|primitive_done| {
                let first = next.get();
                let places = column(list, offset_of!(Quads, places), first, 2);
                let planes = Planes::of_quads(arguments, half_word(&places, quad));
                let pixel = half_word(&column(list, offset_of!(Quads, pixels), first, 8), b.lane());
                let pixel = [pixel & 0xFF, pixel >> 8].map(|at| at.signed_to_float(Type::F32));
                body(Self { primitives, planes, pixel, list, first });
                next.set(first + length);
                b.exit_if(primitive(first, b.u32(2 * length - 1)).ne(leader), primitive_done);
            });
        });
    }

    /// Whether a sample has passed all tests so far.
    pub fn is_live(&self, sample: &Sample<'b>) -> Expr<'b> {
        self.has(offset_of!(Quads, live), sample)
    }

    /// Whether none of these samples is live.
    pub fn is_dead(&self, samples: &[Sample<'b>]) -> Expr<'b> {
        let lane = self.list.builder().lane();
        let word = |sample| half_word(&self.masks(offset_of!(Quads, live), sample), lane >> 2);
        let any = samples.iter().map(word).fold(lane.like(0), |any, word| any | word);
        (any & lane.like(1 << Quads::WHOLE.trailing_zeros()) << (lane & 3)).eq(0)
    }

    /// Whether a sample is inside the primitive.
    pub fn is_covered(&self, sample: &Sample<'b>) -> Expr<'b> {
        self.has(offset_of!(Quads, covered), sample)
    }

    /// Whether these samples are live in all lanes. It takes no vector work.
    pub fn is_whole(&self, samples: &[Sample<'b>]) -> Expr<'b> {
        let b = self.list.builder();
        let bytes = b.subgroup_size() / 2;
        let ty = Type::int(8 * bytes).unwrap_or(Type::I64);
        let words = samples.iter().flat_map(|sample| {
            let masks = self.masks(offset_of!(Quads, live), sample);
            (0..bytes).step_by(8).map(move |at| masks.offset(at).load(ty))
        });
        let whole = b.constant(ty, u64::MAX / 0xFFFF * u64::from(Quads::WHOLE));
        words.fold(whole, |all, word| all & word).eq(whole)
    }

    fn has(&self, masks: usize, sample: &Sample<'b>) -> Expr<'b> {
        let lane = self.list.builder().lane();
        let to_sign = 31 - Quads::WHOLE.trailing_zeros() as i32 - (lane & 3);
        (half_word(&self.masks(masks, sample), lane >> 2) << to_sign).slt(0)
    }

    fn masks(&self, masks: usize, sample: &Sample<'b>) -> Pointer<'b> {
        column(
            element(self.list, sample.number, size_of::<QuadColumn<u16>>()),
            masks,
            self.first,
            2,
        )
    }
}

/// The column at this offset in a list, from its entry `first` on.
fn column<'b>(list: Expr<'b>, offset: usize, first: Expr<'b>, entry_bytes: usize) -> Pointer<'b> {
    record_at::<Quads>(element(list, first, entry_bytes)).offset(offset as u32)
}

fn half_word<'b>(array: &Pointer<'b>, index: Expr<'b>) -> Expr<'b> {
    array.index(index, 2).load(Type::I16).resize_unsigned(Type::I32)
}
