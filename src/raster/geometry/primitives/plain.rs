//! The usual case: runs of primitives that need no clipping, and make one record each.

use super::{Shaded, at_places, own_corners};
use crate::host::avx2::{self, Avx2};
use crate::host::lanes::Lanes;
use crate::raster::geometry::bins::Bins;
use crate::raster::geometry::project::{ASTRAY, LAYER, ScreenVertex, VIEWPORT};
use crate::raster::geometry::setup::{Origin, Setup};
use crate::raster::records::Primitive;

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
        let (pipeline, room) = (self.draw.pipeline, bins.room(self.primitives.len() - first));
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
            let mut padded = [group[0]; Lanes::COUNT];
            let eight = group.first_chunk().unwrap_or_else(|| {
                padded[..group.len()].copy_from_slice(group);
                &padded
            });
            let [ax, ay, _, a] = corners_of(avx2, projected, eight, 0);
            let [bx, by, _, b] = corners_of(avx2, projected, eight, 1);
            let [cx, cy, _, c] = corners_of(avx2, projected, eight, 2);
            let (inside, own) = (lacking(a & b & c, rejecting), destination as i32);
            let others = inside & !lacking((a ^ own) | (b ^ own) | (c ^ own), ending);
            let count = group.len().min(others.trailing_zeros() as usize);
            let wanted = inside & ((1u32 << count) - 1) as u8;
            if let Some(sifted) = setup.sift([[ax, ay], [bx, by], [cx, cy]], wanted) {
                let mut left = sifted.kept;
                while left != 0 {
                    let lane = left.trailing_zeros() as usize;
                    let (places, area) = (eight[lane], sifted.areas[lane]);
                    let vertices @ [_, b, c] = at_places(projected, places);
                    let origin = Origin {
                        is_back_facing: setup.is_back_facing(area > 0.0),
                        ..self.origin(ids[lane], places, [b.w, c.w])
                    };
                    let (corners, bounds) = (own_corners(vertices), sifted.bounds(lane));
                    room[run.records] = setup.bounded_triangle(corners, area, bounds, &origin);
                    run.records += 1;
                    left &= left - 1;
                }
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

/// The [`ScreenVertex::words`] of one corner of eight triangles.
#[inline(always)]
fn corners_of(
    avx2: Option<Avx2>,
    projected: &[ScreenVertex],
    triangles: &[[u16; 3]; Lanes::COUNT],
    corner: usize,
) -> [Lanes; 4] {
    let mut rows = [[[0; 4]; 2]; 4];
    for (lane, places) in triangles.iter().enumerate() {
        rows[lane % 4][lane / 4] = projected[usize::from(places[corner])].words();
    }
    Lanes::transpose(rows.map(|row| Lanes::new(avx2, row)))
}
