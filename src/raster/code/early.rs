//! The test kernel: the depth and stencil tests of one stamp, before anything is shaded.

use std::array;

use super::depth_stencil::DepthStencilTests;
use super::history::Logged;
use super::planes::Planes;
use super::primitive::{DEPTH, Primitives};
use super::sample::Sample;
use super::{arguments, element, field};
use crate::ir::{Builder, Expr, Function, Pointer, Space, Type};
use crate::raster::FixedState;
use crate::raster::behavior::EarlyTests;
use crate::raster::kinds::TestKind;
use crate::raster::mask::{Mask, is_wide};
use crate::raster::records::{PIXEL, STAMP_PIXELS, Stamp, TileArguments};

/// Whether the kernel would ever have anything to do.
pub fn is_needed(fixed: &FixedState, early: EarlyTests) -> bool {
    early != EarlyTests::Impossible && fixed.may_test()
}

pub fn build(fixed: &FixedState, early: EarlyTests) -> Function {
    match is_wide(fixed.multisample.samples) {
        true => build_for::<u128>(fixed, early),
        false => build_for::<u64>(fixed, early),
    }
}

fn build_for<M>(fixed: &FixedState, early: EarlyTests) -> Function {
    let b = Builder::new(STAMP_PIXELS, STAMP_PIXELS);
    let arguments = arguments::<TestKind>(&b);
    let stamps = field!(arguments, TileArguments, fragments).load(Type::I64);
    let address = element(stamps, b.group_id(0), size_of::<Stamp<M>>());
    let stamp = Pointer::new(Space::Buffer, address, b.u32(size_of::<Stamp<M>>() as u32));
    let primitive = Primitives::new(&arguments, field!(stamp, Stamp<M>, primitive).load(Type::I32));
    let tests = DepthStencilTests::new(&b, fixed, primitive.is_back_facing());
    let spot = field!(stamp, Stamp<M>, spot).load(Type::I32);
    let (planes, first) =
        (Planes::of_stamp(&arguments, spot & 0xFFFF), [(spot >> 16) & 0xFF, spot >> 24]);

    let count = fixed.multisample.samples;
    let test = |number: u32, live| {
        let sample = Sample::new(b.u32(number), &fixed.multisample);
        let at = array::from_fn(|axis| {
            let to_stamp = primitive.subpixels_to_tile[axis] + first[axis] * PIXEL;
            let to_pixel = (to_stamp + in_stamp(&b, axis) * PIXEL).signed_to_float(Type::F32);
            to_pixel.mul_add(1.0 / f64::from(PIXEL), sample.position[axis])
        });
        let depth = primitive.clamp_depth(fixed, primitive.interpolate(DEPTH, at));
        if fixed.logs_pixel {
            let pixel = array::from_fn(|axis| first[axis] + in_stamp(&b, axis));
            let logged = Logged {
                arguments: &arguments,
                primitives: &primitive,
                pixel,
                sample: sample.number,
            };
            logged.log(live, || tests.facts(planes, sample.number, depth));
        }
        match early {
            EarlyTests::Whole => tests.run(planes, sample.number, live, depth),
            _ => live & tests.may_matter(planes, sample.number, depth),
        }
    };
    let per_word = u64::SAMPLES as u32;
    for start in (0..count).step_by(u64::SAMPLES) {
        let word = field!(stamp, Stamp<M>, live).offset(start * STAMP_PIXELS / 8);
        let given = word.load(Type::I64);
        word.store((0..count.min(per_word)).fold(given.like(0), |survivors, in_word| {
            let shift = in_word * STAMP_PIXELS;
            let live = ((given >> shift).resize_unsigned(Type::I32) << (31 - b.lane())).slt(0);
            survivors | b.ballot(test(start + in_word, live)) << shift
        }));
    }
    b.finish()
}

/// A lane's column is the even bits of its number, and its row the odd ones.
fn in_stamp(b: &Builder, axis: usize) -> Expr<'_> {
    let bits = b.lane() >> axis as u32;
    (bits & 1) + ((bits >> 1) & 2)
}
