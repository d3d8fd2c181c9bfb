//! The test kernel: the depth and stencil tests of one stamp, before anything is shaded.

use std::array;

use super::depth_stencil::DepthStencilTests;
use super::planes::Planes;
use super::primitive::{DEPTH, Primitives};
use super::sample::Sample;
use super::{call, element, field};
use crate::ir::{Builder, Expr, Function, Pointer, Space, Type};
use crate::raster::FixedState;
use crate::raster::behavior::EarlyTests;
use crate::raster::records::{STAMP_PIXELS, Stamp, TileCall};

/// `None` if the kernel would never have anything to do.
pub fn build(fixed: &FixedState, early: EarlyTests) -> Option<Function> {
    if early == EarlyTests::Impossible || !fixed.may_test() {
        return None;
    }
    let b = Builder::new(STAMP_PIXELS, STAMP_PIXELS);
    let call = call::<TileCall>(&b);
    let stamps = field!(call, TileCall, fragments).load(Type::I64);
    let address = element(stamps, b.group_id(0), size_of::<Stamp>());
    let stamp = Pointer::new(Space::Buffer, address, b.u32(size_of::<Stamp>() as u32));
    let primitive = Primitives::new(&call, field!(stamp, Stamp, primitive).load(Type::I32));
    let tests = DepthStencilTests::new(&b, fixed, primitive.is_back_facing());
    let spot = field!(stamp, Stamp, spot).load(Type::I32);
    let (planes, first) =
        (Planes::of_stamp(&call, spot & 0xFFFF), [(spot >> 16) & 0xFF, spot >> 24]);
    let given = field!(stamp, Stamp, live).load(Type::I64);

    let (count, mut survivors) = (fixed.multisample.samples, given.like(0));
    for number in 0..count {
        let (sample, shift) = (Sample::new(b.u32(number), count), number * STAMP_PIXELS);
        let at = array::from_fn(|axis| {
            let in_stamp = in_stamp(&b, axis).signed_to_float(Type::F32) + sample.position[axis];
            primitive.to_tile[axis] + first[axis].signed_to_float(Type::F32) + in_stamp
        });
        let depth = primitive.clamp_depth(fixed, primitive.interpolate(DEPTH, at));
        let live = ((given >> shift).resize_unsigned(Type::I32) << (31 - b.lane())).slt(0);
        let live = match early {
            EarlyTests::Whole => tests.run(planes, sample.number, live, depth),
            _ => live & tests.may_matter(planes, sample.number, depth),
        };
        survivors = survivors | b.ballot(live) << shift;
    }
    field!(stamp, Stamp, live).store(survivors);
    Some(b.finish())
}

/// A lane's column is the even bits of its number, and its row the odd ones.
fn in_stamp(b: &Builder, axis: usize) -> Expr<'_> {
    let bits = b.lane() >> axis as u32;
    (bits & 1) + ((bits >> 1) & 2)
}
