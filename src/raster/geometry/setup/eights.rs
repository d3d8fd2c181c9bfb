//! Sets up eight triangles at a time, with one in each lane. It gives the records that [`Setup::triangle`] would,
//! but that tiny ones are covered at once.

use std::mem::offset_of;

use bytemuck::cast;

use super::{Setup, tiny};
use crate::host::lanes::Lanes;
use crate::raster::records::{PIXEL, Primitive, SMALL_SIDE, STAMP_SIDE, SUBPIXEL_BITS, Size};

/// The x and the y of a point in each lane.
pub type Points = [Lanes; 2];

/// What is known of eight triangles once they have been culled.
pub struct Sifted {
    /// A bit for each that may cover a sample. The other fields mean something only for those.
    pub kept: u8,
    corners: [Points; 3],
    /// The nearest floats to their `doubled_area`.
    areas: Lanes,
    /// As in [`Primitive`].
    bounds: [Lanes; 2],
    sizes: Lanes,
    last_corners: Points,
}

/// The rest of what their records are made from.
pub struct Sources {
    /// At each corner: the depth, and 1/w.
    pub values: [[Lanes; 2]; 3],
    /// As in [`Primitive`].
    pub vertices: [Lanes; 4],
    pub w: [Lanes; 2],
    pub ids: Lanes,
}

/// Pixels along one axis, within the scissor.
struct Span {
    first: Lanes,
    last: Lanes,
    /// All ones where the scissor has cut some off.
    cut: Lanes,
}

impl Setup<'_> {
    /// It looks at the lanes that are `wanted`, whose corners must be inside the guard band.
    #[inline(always)]
    pub fn sift(&self, corners: [Points; 3], wanted: u8) -> Option<Sifted> {
        let [a, b, c] = corners;
        let areas = Lanes::cross([b[0] - a[0], b[1] - a[1]], [c[0] - a[0], c[1] - a[1]]);
        let zero = areas.splat(0);
        let unless_culled = |lanes, is_clockwise| {
            if self.culls[usize::from(self.is_back_facing(is_clockwise))] { 0 } else { lanes }
        };
        let facing = unless_culled(areas.gt(zero).signs(), true)
            | unless_culled((areas ^ i32::MIN).gt(zero).signs(), false);
        if wanted & facing == 0 {
            return None;
        }

        let (x, y) = (self.span(0, [a[0], b[0], c[0]]), self.span(1, [a[1], b[1], c[1]]));
        let (widths, heights) = (x.last - x.first, y.last - y.first);
        let mut kept = wanted & facing & !(widths | heights).signs();
        let longest = widths.max(heights) | (x.cut | y.cut) & i32::MAX;
        let is_small = zero.splat(SMALL_SIDE.into()).gt(longest);
        let is_tiny =
            zero.splat(if self.has_one_sample { STAMP_SIDE as i32 } else { 0 }).gt(longest);
        let mut last_corners = a;
        if kept & is_tiny.signs() != 0 {
            let samples = tiny::samples(corners, areas >> 31, [x.first, y.first]);
            kept &= !(is_tiny & (samples[0] | samples[1]).eq(zero)).signs();
            last_corners = [is_tiny.select(samples[0], a[0]), is_tiny.select(samples[1], a[1])];
        }
        let [large, small, tiny] = [Size::LARGE, Size::SMALL, Size::TINY].map(|it| it.0.into());
        let sizes = is_small.select(zero.splat(small), zero.splat(large));
        (kept != 0).then_some(Sifted {
            kept,
            corners,
            areas,
            bounds: [x.first | y.first << 16, x.last | y.last << 16],
            sizes: is_tiny.select(zero.splat(tiny), sizes),
            last_corners,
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

    /// Fills the first records with the triangles that are kept. The others may get any contents.
    #[inline(always)]
    pub fn record_eight(
        &self,
        sifted: &Sifted,
        sources: &Sources,
        room: &mut [Primitive; Lanes::COUNT],
    ) {
        let &Sifted { kept, corners: [a, b, c], areas, bounds, sizes, last_corners } = sifted;
        let (zero, mut writer) = (areas.splat(0), Writer::new(room, kept));
        let is_clockwise = areas.gt(zero);
        let second = [is_clockwise.select(b[0], c[0]), is_clockwise.select(b[1], c[1])];
        let third = [is_clockwise.select(c[0], b[0]), is_clockwise.select(c[1], b[1])];
        writer.put(offset_of!(Primitive, corners), [a[0], a[1], second[0], second[1]]);
        writer.put(
            offset_of!(Primitive, corners) + ROW_BYTES,
            [third[0], third[1], last_corners[0], last_corners[1]],
        );
        let [near, far]: [i32; 2] = cast(self.window.depth_range);
        writer.put(
            offset_of!(Primitive, bounds),
            [bounds[0], bounds[1], zero.splat(near), zero.splat(far)],
        );

        let [origin, along_x, along_y] = gradients([a, b, c], areas, sources.values);
        writer.put(offset_of!(Primitive, gradients.origin), origin);
        writer.put(offset_of!(Primitive, gradients.steps), along_x);
        writer.put(offset_of!(Primitive, gradients.steps) + ROW_BYTES, along_y);

        writer.put(offset_of!(Primitive, vertices), sources.vertices);
        let is_back_facing = is_clockwise & 1 ^ i32::from(self.is_clockwise_front);
        let traits = sizes << 24 | is_back_facing << 16 | self.viewport as i32;
        writer.put(offset_of!(Primitive, w), [sources.w[0], sources.w[1], sources.ids, traits]);

        if self.bias.is_some() {
            let depths = sources.values.map(|values| values[0].get::<[f32; Lanes::COUNT]>());
            let lanes = (0..Lanes::COUNT).filter(|lane| kept >> lane & 1 != 0);
            for (lane, record) in lanes.zip(room) {
                self.add_bias(&mut record.gradients, depths.map(|all| all[lane]));
            }
        }
    }
}

/// The origin and the two steps of their `Gradients`.
#[inline(always)]
fn gradients([a, b, c]: [Points; 3], areas: Lanes, values: [[Lanes; 2]; 3]) -> [[Lanes; 4]; 3] {
    let (zero, scale) = (areas.splat(0), areas.splat(PIXEL).to_floats().div_floats(areas));
    let mut sides = [b[0] - a[0], b[1] - a[1], c[0] - a[0], c[1] - a[1]];
    for side in &mut sides {
        *side = side.to_floats().mul_floats(scale);
    }
    let ([b_x, b_y, c_x, c_y], [at_a, at_b, at_c]) = (sides, values);
    let to_b = [at_b[0].sub_floats(at_a[0]), at_b[1].sub_floats(at_a[1]), at_b[1], zero];
    let to_c = [at_c[0].sub_floats(at_a[0]), at_c[1].sub_floats(at_a[1]), zero, at_c[1]];
    let (mut along_x, mut along_y) = ([zero; 4], [zero; 4]);
    for at in 0..4 {
        along_x[at] = to_b[at].mul_floats(c_y).sub_floats(to_c[at].mul_floats(b_y));
        along_y[at] = to_c[at].mul_floats(b_x).sub_floats(to_b[at].mul_floats(c_x));
    }
    [[at_a[0], at_a[1], zero, zero], along_x, along_y]
}

type Row = [i32; 4];
const ROW_BYTES: usize = size_of::<Row>();

/// Writes the lanes to records, four words at a time. One that is not kept gets the place of the next.
struct Writer<'a> {
    records: &'a mut [[Row; size_of::<Primitive>() / ROW_BYTES]; Lanes::COUNT],
    places: [usize; Lanes::COUNT],
}

impl<'a> Writer<'a> {
    #[inline(always)]
    fn new(room: &'a mut [Primitive; Lanes::COUNT], kept: u8) -> Self {
        let places = std::array::from_fn(|lane| (kept & !(u8::MAX << lane)).count_ones() as usize);
        Self { records: bytemuck::must_cast_mut(room), places }
    }

    #[inline(always)]
    fn put(&mut self, offset: usize, words: [Lanes; 4]) {
        let rows = Lanes::transpose(words);
        for (lane, &place) in self.places.iter().enumerate() {
            self.records[place % Lanes::COUNT][offset / ROW_BYTES] =
                rows[lane % 4].get::<[Row; 2]>()[lane / 4];
        }
    }
}
