//! The usual case: runs of primitives that need no clipping, and make one record each.

use super::{Shaded, at_places, own_corners};
use crate::host::avx2;
use crate::raster::geometry::bins::Bins;
use crate::raster::geometry::project::{ASTRAY, LAYER, ScreenVertex, VIEWPORT};
use crate::raster::geometry::setup::{Origin, Setup, doubled_area};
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
        let (pipeline, room) = (&*self.draw.pipeline, bins.room(self.primitives.len() - first));
        let run = match pipeline.fixed.vertices_per_primitive() {
            _ if pipeline.draws_triangles => self.plain_run::<3>(setup, projected, first, room),
            2 if !self.draw.state.given.stipples_lines => {
                self.plain_run::<2>(setup, projected, first, room)
            }
            1 => self.plain_run::<1>(setup, projected, first, room),
            _ => PlainRun { end: first, records: 0, survivors: 0 },
        };
        bins.keep(run.records);
        run
    }

    /// Sets up the primitives from `first` until one needs clipping, or goes elsewhere. It calls
    /// nothing, so that its values stay in registers.
    fn plain_run<const VERTICES: usize>(
        &self,
        setup: &Setup,
        projected: &[ScreenVertex],
        first: usize,
        room: &mut [Primitive],
    ) -> PlainRun {
        avx2::with_best(
            #[inline(always)]
            |_| self.set_up_each::<VERTICES>(setup, projected, first, room),
        )
    }

    #[inline(always)]
    fn set_up_each<const VERTICES: usize>(
        &self,
        setup: &Setup,
        projected: &[ScreenVertex],
        first: usize,
        room: &mut [Primitive],
    ) -> PlainRun {
        let (primitives, [rejecting, cutting]) = (self.primitives, self.planes(VERTICES));
        let leader = projected[usize::from(self.provoking(primitives[first]))].outcode;
        let destination = leader & (VIEWPORT | LAYER);
        let (mut records, mut outside) = (0, 0);
        let mut end = first;
        while let Some(&places) = primitives.get(end) {
            let [a, b, c] = at_places(projected, places);
            let unusual =
                (a.outcode ^ destination) | (b.outcode ^ destination) | (c.outcode ^ destination);
            if unusual != 0 {
                if a.outcode & b.outcode & c.outcode & rejecting != 0 {
                    (outside, end) = (outside + 1, end + 1);
                    continue;
                }
                if unusual & (cutting | VIEWPORT | LAYER | ASTRAY) != 0 {
                    break;
                }
            }
            let origin = || self.origin(self.ids[end], places, [b.w, c.w]);
            let corners @ [from, to, _] = own_corners([a, b, c]);
            let record = match VERTICES {
                1 => setup.point(from, self.extras(places[0]).point_size, &origin()),
                2 => setup.segment([from, to], &origin()).0,
                _ => {
                    let area = doubled_area([a.at, b.at, c.at]);
                    match setup.facing(area).filter(|_| area != 0) {
                        Some(is_back_facing) => {
                            setup.triangle(corners, area, &Origin { is_back_facing, ..origin() })
                        }
                        None => None,
                    }
                }
            };
            if let Some(record) = record {
                room[records] = record;
                records += 1;
            }
            end += 1;
        }
        PlainRun { end, records, survivors: (end - first - outside) as u64 }
    }
}
