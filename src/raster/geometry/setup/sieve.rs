//! Culls and bounds eight triangles at a time, with one in each lane. Fine meshes lose many of theirs here.

use bytemuck::cast;

use super::{Bounds, Setup, tiny};
use crate::host::lanes::Lanes;
use crate::raster::records::{SMALL_SIDE, STAMP_SIDE, SUBPIXEL_BITS, Size};

/// The x and the y of a point in each lane.
pub type Points = [Lanes; 2];

/// What is known of eight triangles, by lane.
pub struct Sifted {
    /// A bit for each that may cover a sample. The other fields mean something only for those.
    pub kept: u8,
    /// The nearest floats to their `doubled_area`.
    pub areas: [f32; Lanes::COUNT],
    /// The first pixels of their bounds, and the last.
    pixels: [[[u16; 2]; Lanes::COUNT]; 2],
    small: u8,
    /// Those that are [`Size::Tiny`], and the two words of their samples.
    tiny: u8,
    samples: [[i32; Lanes::COUNT]; 2],
}

impl Setup<'_> {
    /// It looks at the lanes that are `wanted`, whose corners must be inside the guard band.
    #[inline(always)]
    pub fn sift(&self, corners: [Points; 3], wanted: u8) -> Option<Sifted> {
        let [a, b, c] = corners;
        let areas = Lanes::cross([b[0] - a[0], b[1] - a[1]], [c[0] - a[0], c[1] - a[1]]);
        let (clockwise, anticlockwise) =
            (areas.gt(areas.splat(0)).signs(), (areas ^ i32::MIN).gt(areas.splat(0)).signs());
        let unless_culled = |lanes, is_clockwise| {
            if self.culls[usize::from(self.is_back_facing(is_clockwise))] { 0 } else { lanes }
        };
        let facing = unless_culled(clockwise, true) | unless_culled(anticlockwise, false);
        if wanted & facing == 0 {
            return None;
        }

        let (x, y) = (self.span(0, [a[0], b[0], c[0]]), self.span(1, [a[1], b[1], c[1]]));
        let (widths, heights) = (x.last - x.first, y.last - y.first);
        let (mut kept, is_cut) = (wanted & facing & !(widths | heights).signs(), x.cut | y.cut);
        let longest = widths.max(heights) | is_cut & i32::MAX;
        let small = (longest - i32::from(SMALL_SIDE)).signs();
        let tiny =
            if self.has_one_sample { kept & (longest - STAMP_SIDE as i32).signs() } else { 0 };
        let mut samples = [areas.splat(0); 2];
        if tiny != 0 {
            samples = tiny::samples(corners, areas >> 31, [x.first, y.first]);
            kept &= !(tiny & (samples[0] | samples[1]).eq(areas.splat(0)).signs());
        }
        Some(Sifted {
            kept,
            areas: areas.get(),
            pixels: [(x.first | y.first << 16).get(), (x.last | y.last << 16).get()],
            small,
            tiny,
            samples: [samples[0].words(), samples[1].words()],
        })
    }

    /// As [`Self::bounds`], along one axis.
    #[inline(always)]
    fn span(&self, axis: usize, [a, b, c]: [Lanes; 3]) -> Span {
        let scissor: [[i16; 2]; 4] = cast(self.scissor);
        let [start, end] = [i32::from(scissor[0][axis]), -i32::from(scissor[1][axis])];
        let (start, end) = (a.splat(start), a.splat(end - 1));
        let first = (a.min(b).min(c) + a.with(self.rounding[0])) >> SUBPIXEL_BITS as i32;
        let last = (a.max(b).max(c) + a.with(self.rounding[1])) >> SUBPIXEL_BITS as i32;
        Span { first: first.max(start), last: last.min(end), cut: start.gt(first) | last.gt(end) }
    }
}

/// Pixels along one axis, within the scissor.
struct Span {
    first: Lanes,
    last: Lanes,
    /// All ones where the scissor has cut some off.
    cut: Lanes,
}

impl Sifted {
    #[inline(always)]
    pub fn bounds(&self, lane: usize) -> Bounds {
        let size = match (self.tiny >> lane & 1, self.small >> lane & 1) {
            (0, 0) => Size::Large,
            (0, _) => Size::Small,
            _ => Size::Tiny,
        };
        Bounds {
            pixels: [self.pixels[0][lane], self.pixels[1][lane]],
            size,
            samples: [self.samples[0][lane], self.samples[1][lane]],
        }
    }
}
