//! The usual case: runs of primitives that need no clipping, and make one record each.

use super::{Shaded, at_places, own_corners};
use crate::host::avx2::{self, Avx2};
use crate::host::lanes::Lanes;
use crate::host::prefetch::prefetch_bytes;
use crate::raster::geometry::bins::Bins;
use crate::raster::geometry::project::{ASTRAY, LAYER, ScreenVertex, VIEWPORT};
use crate::raster::geometry::setup::{Setup, Sources};
use crate::raster::records::Primitive;

/// In records. They were last used a round ago, and their stores would wait for them in turn.
const PREFETCH_DISTANCE: usize = 3 * Lanes::COUNT;

/// What became of some primitives that needed no clipping.
pub struct PlainRun {
    /// The number of the one after them.
    pub end: usize,
    records: usize,
    /// How many were not wholly outside.
    pub survivors: u64,
}

impl Shaded<'_> {
    /// Bins as many from `first` on as are plain, which may be none.
    pub(super) fn bin_plain(
        &self,
        bins: &mut Bins,
        setup: &Setup,
        projected: &[ScreenVertex],
        first: usize,
    ) -> PlainRun {
        let (pipeline, room) =
            (self.draw.pipeline, bins.room(self.primitives.len() - first + Lanes::COUNT));
        let run = match pipeline.fixed.vertices_per_primitive() {
            _ if pipeline.draws_triangles => avx2::with_best(
                #[inline(always)]
                |avx2| self.set_up_triangles(avx2, setup, projected, first, room),
            ),
            2 if !self.draw.state.given.stipples_lines => avx2::with_best(
                #[inline(always)]
                |_| self.set_up_each::<2>(setup, projected, first, room),
            ),
            1 => avx2::with_best(
                #[inline(always)]
                |_| self.set_up_each::<1>(setup, projected, first, room),
            ),
            _ => PlainRun { end: first, records: 0, survivors: 0 },
        };
        bins.keep(run.records);
        run
    }

    /// Sets up the points or lines from `first` until one needs clipping, or goes elsewhere. It calls
    /// nothing, so that its values stay in registers.
    #[inline(always)]
    fn set_up_each<const VERTICES: usize>(
        &self,
        setup: &Setup,
        projected: &[ScreenVertex],
        first: usize,
        room: &mut [Primitive],
    ) -> PlainRun {
        let Outcodes { destination, rejecting, ending } = self.outcodes(VERTICES, projected, first);
        let mut run = PlainRun { end: first, records: 0, survivors: 0 };
        while let Some(&places) = self.primitives.get(run.end) {
            let [a, b, c] = at_places(projected, places);
            if a.outcode & b.outcode & c.outcode & rejecting == 0 {
                let [x, y, z] = [a, b, c].map(|vertex| vertex.outcode ^ destination);
                if (x | y | z) & ending != 0 {
                    break;
                }
                let origin = self.origin(self.ids[run.end], places, [b.w, c.w]);
                let [from, to, _] = own_corners([a, b, c]);
                let record = match VERTICES {
                    1 => setup.point(from, self.extras(places[0]).point_size, &origin),
                    _ => setup.segment([from, to], &origin).0,
                };
                if let Some(record) = record {
                    room[run.records] = record;
                    run.records += 1;
                }
                run.survivors += 1;
            }
            run.end += 1;
        }
        run
    }

    /// The same for triangles, which are sifted eight at a time.
    #[inline(always)]
    fn set_up_triangles(
        &self,
        avx2: Option<Avx2>,
        setup: &Setup,
        projected: &[ScreenVertex],
        first: usize,
        room: &mut [Primitive],
    ) -> PlainRun {
        let Outcodes { destination, rejecting, ending } = self.outcodes(3, projected, first);
        let mut run = PlainRun { end: first, records: 0, survivors: 0 };
        let groups = self.primitives[first..].chunks(Lanes::COUNT);
        for (group, ids) in groups.zip(self.ids[first..].chunks(Lanes::COUNT)) {
            let eight = padded(group);
            let vertices = [
                Corners::new(avx2, projected, &eight, 0),
                Corners::new(avx2, projected, &eight, 1),
                Corners::new(avx2, projected, &eight, 2),
            ];
            let [[ax, ay, _, a], [bx, by, bw, b], [cx, cy, cw, c]] =
                [vertices[0].words(1), vertices[1].words(1), vertices[2].words(1)];
            let (inside, own) = (lacking(a & b & c, rejecting), destination as i32);
            let others = inside & !lacking((a ^ own) | (b ^ own) | (c ^ own), ending);
            let count = group.len().min(others.trailing_zeros() as usize);
            let wanted = inside & ((1u32 << count) - 1) as u8;
            if let Some(sifted) = setup.sift([[ax, ay], [bx, by], [cx, cy]], wanted) {
                let sources = self.sources(&vertices, [bw, cw], a.with(padded(ids)));
                let room: &mut [_; Lanes::COUNT] =
                    room[run.records..].first_chunk_mut().expect("there is room");
                let later = room.as_ptr().wrapping_add(PREFETCH_DISTANCE);
                prefetch_bytes(later.cast(), size_of_val(room));
                setup.record_eight(&sifted, &sources, room);
                run.records += sifted.kept.count_ones() as usize;
            }
            run.survivors += u64::from(wanted.count_ones());
            run.end += count;
            if count < Lanes::COUNT {
                break;
            }
        }
        run
    }

    #[inline(always)]
    fn sources(&self, corners: &[Corners; 3], w: [Lanes; 2], ids: Lanes) -> Sources {
        let (mut values, mut vertices) = ([[ids; 2]; 3], [ids; 4]);
        let pitch = self.draw.pipeline.layout.varying_rows as i32;
        for at in 0..3 {
            let [depth, inverse_w, ..] = corners[at].words(0);
            values[at] = [depth, inverse_w];
            vertices[at] = corners[at].places * pitch + self.first_row as i32;
        }
        vertices[3] = self.provoking([vertices[0], vertices[1], vertices[2]]);
        Sources { values, vertices, w, ids }
    }

    #[inline(always)]
    fn outcodes(&self, vertices: usize, projected: &[ScreenVertex], first: usize) -> Outcodes {
        let [rejecting, cutting] = self.planes(vertices);
        let leader = projected[usize::from(self.provoking(self.primitives[first]))].outcode;
        let ending = cutting | VIEWPORT | LAYER | ASTRAY;
        Outcodes { destination: leader & (VIEWPORT | LAYER), rejecting, ending }
    }
}

/// What the outcodes of a run's vertices are tested for.
struct Outcodes {
    /// The viewport and the layer of its first primitive.
    destination: u32,
    /// A primitive is dropped if all its vertices have one of these.
    rejecting: u32,
    /// Otherwise it ends the run if any differs from the destination in one of these.
    ending: u32,
}

/// A bit for each lane that has none of these bits.
#[inline(always)]
fn lacking(outcodes: Lanes, bits: u32) -> u8 {
    (outcodes & bits as i32).eq(outcodes.splat(0)).signs()
}

/// Copies of the first item fill what is missing.
#[inline(always)]
fn padded<T: Copy>(items: &[T]) -> [T; Lanes::COUNT] {
    items.first_chunk().copied().unwrap_or_else(|| {
        let mut eight = [items[0]; Lanes::COUNT];
        eight[..items.len()].copy_from_slice(items);
        eight
    })
}

/// One corner of eight triangles.
struct Corners<'a> {
    vertices: [&'a ScreenVertex; Lanes::COUNT],
    places: Lanes,
}

impl<'a> Corners<'a> {
    #[inline(always)]
    fn new(
        avx2: Option<Avx2>,
        projected: &'a [ScreenVertex],
        triangles: &[[u16; 3]; Lanes::COUNT],
        corner: usize,
    ) -> Self {
        let (mut vertices, mut places) = ([&projected[0]; Lanes::COUNT], [0; Lanes::COUNT]);
        for (lane, triangle) in triangles.iter().enumerate() {
            vertices[lane] = &projected[usize::from(triangle[corner])];
            places[lane] = u32::from(triangle[corner]);
        }
        Self { vertices, places: Lanes::new(avx2, places) }
    }

    /// One half of their [`ScreenVertex::words`].
    #[inline(always)]
    fn words(&self, half: usize) -> [Lanes; 4] {
        let mut rows = [self.places; 4];
        for (lane, row) in rows.iter_mut().enumerate() {
            *row = row
                .with([self.vertices[lane].words()[half], self.vertices[lane + 4].words()[half]]);
        }
        Lanes::transpose(rows)
    }
}
