//! Walks the list of quads, a vector at a time.

use std::mem::offset_of;

use super::planes::Planes;
use super::primitive::Primitives;
use super::sample::Sample;
use super::{element, field, record_at};
use crate::ir::{Expr, Pointer, Type};
use crate::raster::records::{Quads, TileArguments};

/// One vector of quads. Each four lanes are a quad.
#[derive(Clone)]
pub struct QuadVector<'b> {
    pub primitives: Primitives<'b>,
    pub planes: Planes<'b>,
    /// The column and the row of each lane's quad within the tile, as `F32`.
    pub corner: [Expr<'b>; 2],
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
            column(list, offset_of!(Quads, primitives), first).index(quad, 4).load(Type::I32)
        };
        b.repeat(|all_done| {
            let leader = primitive(next.get(), b.u32(0));
            b.exit_if(leader.eq(Quads::END), all_done);
            let numbers = if mixes_primitives { primitive(next.get(), quad) } else { leader };
            let primitives = Primitives::new(arguments, numbers);
            b.repeat(|primitive_done| {
                let first = next.get();
                let spot = column(list, offset_of!(Quads, spots), first).index(quad, 4);
                let planes =
                    Planes::of_quads(arguments, spot.load(Type::I16).resize_unsigned(Type::I32));
                let spot = spot.load(Type::I32);
                let corner =
                    [(spot >> 16) & 0xFF, spot >> 24].map(|at| at.signed_to_float(Type::F32));
                body(Self { primitives, planes, corner, list, first });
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
        // By its own address, since the load would otherwise be shared, and be made even if this is unused.
        let masks = column(self.list + offset_of!(Quads, live) as u64, 0, self.first);
        (masks.index(lane >> 2, 4).load(Type::I32) & first_pixels(samples) << (lane & 3)).eq(0)
    }

    /// Whether a sample is inside the primitive.
    pub fn is_covered(&self, sample: &Sample<'b>) -> Expr<'b> {
        self.has(offset_of!(Quads, covered), sample)
    }

    /// Whether these samples are live in all lanes. It takes no vector work.
    pub fn is_whole(&self, samples: &[Sample<'b>]) -> Expr<'b> {
        let (bytes, whole) = (self.list.builder().subgroup_size(), first_pixels(samples) * 15);
        let masks = column(self.list, offset_of!(Quads, live), self.first);
        if bytes == 4 {
            return (masks.load(Type::I32) & whole).eq(whole);
        }
        let whole = whole.resize_unsigned(Type::I64) * (1u64 << 32 | 1);
        let pairs = (0..bytes).step_by(8).map(|at| masks.offset(at).load(Type::I64));
        pairs.fold(whole, |all, pair| all & pair).eq(whole)
    }

    fn has(&self, masks: usize, sample: &Sample<'b>) -> Expr<'b> {
        let lane = self.list.builder().lane();
        let mask = column(self.list, masks, self.first).index(lane >> 2, 4).load(Type::I32);
        (mask << (31 - Quads::first_bit(sample.number) - (lane & 3))).slt(0)
    }
}

/// The bits of a mask that these samples have in a quad's first pixel.
fn first_pixels<'b>(samples: &[Sample<'b>]) -> Expr<'b> {
    let bits = samples.iter().map(|it| it.number.like(1) << Quads::first_bit(it.number));
    bits.reduce(|all, bit| all | bit).expect("a sample")
}

/// The column at this offset in a list, from its entry `first` on.
fn column<'b>(list: Expr<'b>, offset: usize, first: Expr<'b>) -> Pointer<'b> {
    record_at::<Quads>(element(list, first, 4)).offset(offset as u32)
}
