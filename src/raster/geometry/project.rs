//! From clip coordinates to the screen.

use bytemuck::{Pod, Zeroable};
use wide::{f32x4, f32x8, i32x4};

use crate::host::avx2::{self, Avx2};
use crate::host::lanes::Lanes;
use crate::raster::MAX_DISTANCES;
use crate::raster::kinds::Extras;
use crate::raster::prepared::Window;
use crate::raster::records::PIXEL;

/// The guard band, in subpixels. Even with the widest line added, it spans less than 2^23.
pub const GUARD_BAND: [f32; 2] = [-7168.0 * PIXEL as f32, 23_552.0 * PIXEL as f32];
/// A vertex is spared clipping only this far inside the band, where the clipper would agree.
const GUARD_MARGIN: f32 = 64.0 * PIXEL as f32;
/// Between what x and y on the screen, z and 1/w must then lie.
const GUARDED: [[f32; 2]; 4] = {
    let inner = [GUARD_BAND[0] + GUARD_MARGIN, GUARD_BAND[1] - GUARD_MARGIN];
    [inner, inner, [f32::NEG_INFINITY, f32::INFINITY], [0.0, f32::INFINITY]]
};

/// The bits of an outcode: four for the sides of the view volume, and two for its ends.
pub const SIDES: u32 = 0b011_0011;
pub const ENDS: u32 = 0b100_0100;
/// Outside the guard band, behind the eye, or not a number.
pub const UNGUARDED: u32 = 1 << 7;
/// One for each clip or cull distance that is negative.
pub const DISTANCES: u32 = ((1 << MAX_DISTANCES) - 1) << 8;
/// The numbers of the viewport and the layer, and a bit for those that are too large for them.
pub const VIEWPORT: u32 = 0xF << 16;
pub const LAYER: u32 = 0x7FF << 20;
pub const ASTRAY: u32 = 1 << 31;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ScreenVertex {
    /// The depth, and then 1/w three times.
    pub values: f32x4,
    /// In subpixels. It means nothing if the outcode has `UNGUARDED`.
    pub at: [i32; 2],
    pub w: f32,
    pub outcode: u32,
}

// SAFETY: it has only numbers, and its fields add up to its size.
unsafe impl Zeroable for ScreenVertex {}
// SAFETY: so any bytes are valid, and none is padding.
unsafe impl Pod for ScreenVertex {}

impl ScreenVertex {
    #[inline(always)]
    pub fn new(position: [f32; 4], window: &Window) -> Self {
        let (position, w) = (f32x4::from_array(position), position[3]);
        let inverse_w = f32x4::splat(1.0 / w);
        let placed = position * inverse_w * window.scale + window.offset;
        let ([x, y, depth, _], [_, _, z, _]) = (placed.to_array(), position.to_array());
        let [low, high] = [0, 1].map(|end| f32x4::from_array(GUARDED.map(|range| range[end])));
        let tested = f32x4::from_array([x, y, z, 1.0 / w]);
        let is_guarded = (tested.simd_gt(low) & tested.simd_lt(high)).all();
        let below = position.simd_lt(window.lowest * w).to_bitmask();
        let above = position.simd_gt(f32x4::splat(w)).to_bitmask();
        let [x, y, ..] = placed.fast_round_int().to_array();
        Self {
            values: f32x4::from_array([depth, 1.0 / w, 1.0 / w, 1.0 / w]),
            at: [x, y],
            w,
            outcode: below | above << 4 | (u32::from(!is_guarded) * UNGUARDED),
        }
    }

    /// Adds what [`Self::new`] gives for each position, and works on eight at a time.
    pub fn extend(all: &mut Vec<Self>, positions: &[[f32; 4]], window: &Window) {
        let (eights, rest) = positions.as_chunks();
        avx2::with_best(
            #[inline(always)]
            |avx2| {
                for eight in eights {
                    all.extend_from_slice(&Self::eight(avx2, eight, window));
                }
            },
        );
        all.extend(rest.iter().map(|&position| Self::new(position, window)));
    }

    #[inline(always)]
    fn eight(
        avx2: Option<Avx2>,
        positions: &[[f32; 4]; Lanes::COUNT],
        window: &Window,
    ) -> [Self; Lanes::COUNT] {
        // Plain loops, since the compiler would not inline those of `map`.
        let mut rows = [Lanes::new(avx2, [0; Lanes::COUNT]); 4];
        for (lane, row) in rows.iter_mut().enumerate() {
            *row = row.with([positions[lane], positions[lane + 4]]);
        }
        let position @ [.., z, w] = Lanes::transpose(rows);
        let all = |value: f32| w.with([value; Lanes::COUNT]);
        let (inverse_w, mut placed, mut outcode) = (all(1.0).div_floats(w), [w; 3], w.splat(0));
        for (axis, placed) in placed.iter_mut().enumerate() {
            let along = |values: f32x4| all(values.to_array()[axis]);
            let [scale, offset, lowest] =
                [along(window.scale), along(window.offset), along(window.lowest)];
            let own = position[axis];
            *placed = own.mul_floats(inverse_w).mul_floats(scale).add_floats(offset);
            outcode = outcode
                | own.lt_floats(lowest.mul_floats(w)) & 1 << axis
                | w.lt_floats(own) & 16 << axis;
        }
        let ([x, y, depth], mut is_guarded) = (placed, w.splat(-1));
        for (value, [low, high]) in [x, y, z, inverse_w].into_iter().zip(GUARDED) {
            is_guarded = is_guarded & all(low).lt_floats(value) & value.lt_floats(all(high));
        }
        outcode = outcode | (is_guarded ^ -1) & UNGUARDED as i32;
        let halves = [
            Lanes::transpose([depth, inverse_w, inverse_w, inverse_w]),
            Lanes::transpose([x.round_floats(), y.round_floats(), w, outcode]),
        ];
        let mut vertices = [[i32x4::ZERO; 2]; Lanes::COUNT];
        for (lane, vertex) in vertices.iter_mut().enumerate() {
            for (half, rows) in vertex.iter_mut().zip(&halves) {
                *half = rows[lane % 4].get::<[i32x4; 2]>()[lane / 4];
            }
        }
        bytemuck::must_cast(vertices)
    }

    /// A vertex with the outcode that its other built-in outputs give it.
    #[inline(always)]
    pub fn with(self, extras: &Extras) -> Self {
        let negative = f32x8::from_array(extras.distances).simd_lt(f32x8::ZERO).to_bitmask();
        let field = |mask: u32, number: u32| match number <= mask >> mask.trailing_zeros() {
            true => number << mask.trailing_zeros(),
            false => ASTRAY,
        };
        let destination = field(VIEWPORT, extras.viewport) | field(LAYER, extras.layer);
        Self { outcode: self.outcode | field(DISTANCES, negative) | destination, ..self }
    }

    /// Its values, and then its other fields: one load for each.
    #[inline(always)]
    pub fn words(&self) -> &[i32x4; 2] {
        bytemuck::must_cast_ref(self)
    }

    pub fn inverse_w(&self) -> f32 {
        self.values.to_array()[1]
    }

    /// For a vertex that has been clipped, and so is outside the band only by rounding.
    pub fn clipped(position: [f32; 4], window: &Window) -> Self {
        let vertex = Self::new(position, window);
        Self {
            at: vertex.at.map(|at| at.clamp(GUARD_BAND[0] as i32, GUARD_BAND[1] as i32)),
            ..vertex
        }
    }
}

/// Rounds to the nearest integer, with no call into libm on a CPU that lacks the instruction.
#[inline(always)]
pub fn nearest(x: f32) -> i32 {
    const ROUNDER: f64 = (3u64 << 51) as f64;
    (f64::from(x) + ROUNDER).to_bits() as i32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raster::prepared::Rectangle;

    #[test]
    fn eight_at_a_time_are_projected_as_each_is_alone() {
        let window = Window {
            scale: f32x4::from_array([9000.0, -7000.0, 0.5, 0.0]),
            offset: f32x4::from_array([9000.0, 7000.0, 0.25, 0.0]),
            lowest: f32x4::from_array([-1.0, -1.0, 0.0, 1.0]),
            depth_range: [0.0, 1.0],
            scissor: Rectangle::default(),
            visible: Rectangle::default(),
        };
        let (mut random, mut all) = (fastrand::Rng::with_seed(1), Vec::new());
        let mut number = || {
            let any = 3.0 * random.f32() - 1.0;
            random.choice([any, any, any, 500.0 * any, 0.0, 1.0, f32::INFINITY, f32::NAN]).unwrap()
        };
        let positions = [(); 4003].map(|()| [(); 4].map(|()| number()));
        ScreenVertex::extend(&mut all, &positions, &window);
        assert_eq!(all.len(), positions.len());
        for (got, position) in all.iter().zip(positions) {
            let alone = ScreenVertex::new(position, &window);
            assert_eq!(got.outcode, alone.outcode, "{position:?}");
            assert!(got.outcode & UNGUARDED != 0 || got.words() == alone.words(), "{position:?}");
        }
    }
}
