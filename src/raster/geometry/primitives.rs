//! Takes shaded vertices through culling, clipping and the polygon mode to set-up.

use std::cell::Cell;

use ash::vk;
use smallvec::SmallVec;

use super::bins::Bins;
use super::clip::{ClipVertex, Volume};
use super::project::{ASTRAY, DISTANCES, ENDS, LAYER, SIDES, ScreenVertex, UNGUARDED, VIEWPORT};
use super::setup::{Corner, Origin, Setup, doubled_area};
use crate::raster::Pipeline;
use crate::raster::calls::Extras;
use crate::raster::frame::Frame;
use crate::raster::prepared::PreparedDraw;
use crate::raster::records::Primitive;

/// Those of vertices 1 and 2, at each of a primitive's own vertices.
const OWN_WEIGHTS: [[f32; 2]; 3] = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]];

/// Primitives that have been through the last shader.
pub struct Shaded<'a> {
    pub draw: &'a PreparedDraw,
    pub frame: &'a Frame,
    pub view: u32,
    /// Parts of the lists of a `Primitives`.
    pub primitives: &'a [[u16; 3]],
    pub ids: &'a [u32],
    pub continues: &'a [bool],
    pub positions: &'a [[f32; 4]],
    /// Empty if the shader has none.
    pub extras: &'a [Extras],
    /// Where the first vertex's varyings are.
    pub first_row: u32,
    /// At the end of the last line segment.
    pub stipple_counter: &'a Cell<f64>,
}

/// What became of some triangles that needed no clipping.
struct PlainRun {
    /// The number of the one after them.
    end: usize,
    records: usize,
    /// How many were not wholly outside.
    survivors: u64,
}

impl Shaded<'_> {
    /// Returns how many primitives were not clipped away. `projected` is empty, or as an earlier
    /// call with the same vertices left it.
    pub fn bin(&self, bins: &mut Bins, projected: &mut Vec<ScreenVertex>) -> u64 {
        if projected.is_empty() {
            self.project(projected);
        }
        let mut setup = Setup::new(self.draw, 0);
        let (mut next, mut survivors) = (0, 0);
        while let Some(&places) = self.primitives.get(next) {
            if self.continues.get(next) != Some(&true) {
                self.stipple_counter.set(0.0);
            }
            if !self.select_destination(bins, &mut setup, places) {
                next += 1;
                continue;
            }
            if self.draw.pipeline.draws_triangles {
                let room = bins.room(self.primitives.len() - next);
                let run = self.plain_triangles(&setup, projected, next, room);
                bins.keep(run.records);
                survivors += run.survivors;
                if std::mem::replace(&mut next, run.end) != run.end {
                    continue;
                }
            }
            survivors += u64::from(self.any_primitive(bins, &setup, projected, next));
            next += 1;
        }
        survivors
    }

    /// Projects each vertex with the viewport that it names itself, which is as a rule its primitive's.
    fn project(&self, projected: &mut Vec<ScreenVertex>) {
        let (positions, windows) = (self.positions.iter(), &self.draw.state.windows[..]);
        if self.extras.is_empty() {
            return projected.extend(positions.map(|&at| ScreenVertex::new(at, &windows[0])));
        }
        projected.extend(positions.zip(self.extras).map(|(&at, extras)| {
            let window = windows.get(extras.viewport as usize).unwrap_or(&windows[0]);
            ScreenVertex::new(at, window).with(extras)
        }));
    }

    /// Turns to the layer and the viewport of a primitive. Returns false if there are none such.
    #[inline(always)]
    fn select_destination<'s>(
        &'s self,
        bins: &mut Bins,
        setup: &mut Setup<'s>,
        places: [u16; 3],
    ) -> bool {
        let Extras { layer, viewport, .. } = self.extras(self.provoking(places));
        let exists = (viewport as usize) < self.draw.state.windows.len();
        let Some(layer) = self.frame.layer_of(self.view, layer).filter(|_| exists) else {
            return false;
        };
        if viewport as usize != setup.viewport {
            *setup = Setup::new(self.draw, viewport as usize);
        }
        bins.select_layer(layer);
        true
    }

    /// Sets up the triangles from `first` until one needs clipping, or goes elsewhere. It calls
    /// nothing, so that its values stay in registers.
    #[inline(never)]
    fn plain_triangles(
        &self,
        setup: &Setup,
        projected: &[ScreenVertex],
        first: usize,
        room: &mut [Primitive],
    ) -> PlainRun {
        let (primitives, [rejecting, cutting]) = (self.primitives, self.planes());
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
            let area = doubled_area([a.at, b.at, c.at]);
            if let Some(is_back_facing) = setup.facing(area).filter(|_| area != 0) {
                let id = self.ids[end];
                let origin = Origin { is_back_facing, ..self.origin(id, places, [b.w, c.w]) };
                if let Some(record) = setup.triangle(own_corners([a, b, c]), area, &origin) {
                    room[records] = record;
                    records += 1;
                }
            }
            end += 1;
        }
        PlainRun { end, records, survivors: (end - first - outside) as u64 }
    }

    /// The outcode bits that drop a primitive if all its vertices have one, and those that make it
    /// need clipping if any has.
    #[inline(always)]
    fn planes(&self) -> [u32; 2] {
        let pipeline = &*self.draw.pipeline;
        let ends = if pipeline.fixed.skips_depth_clip { 0 } else { ENDS };
        let clipping = !(DISTANCES << pipeline.layout.clip_distances) & DISTANCES;
        [SIDES | ends | DISTANCES, UNGUARDED | ends | clipping]
    }

    #[inline(always)]
    fn provoking(&self, places: [u16; 3]) -> u16 {
        if self.draw.pipeline.fixed.is_last_vertex_provoking { places[2] } else { places[0] }
    }

    #[inline(always)]
    fn row(&self, place: u16) -> u32 {
        self.first_row + u32::from(place) * self.draw.pipeline.layout.varying_rows as u32
    }

    #[inline(always)]
    fn origin(&self, id: u32, places @ [a, b, c]: [u16; 3], w: [f32; 2]) -> Origin {
        let vertices = [self.row(a), self.row(b), self.row(c), self.row(self.provoking(places))];
        Origin { vertices, w, id, is_back_facing: false }
    }

    #[inline(always)]
    fn extras(&self, place: u16) -> Extras {
        self.extras.get(usize::from(place)).copied().unwrap_or_default()
    }

    /// Returns false if clipping leaves nothing of it.
    #[inline(never)]
    fn any_primitive(
        &self,
        bins: &mut Bins,
        setup: &Setup,
        projected: &[ScreenVertex],
        number: usize,
    ) -> bool {
        let (places, [rejecting, cutting]) = (self.primitives[number], self.planes());
        let mut vertices = at_places(projected, places);
        let outcodes = |[a, b, c]: [&ScreenVertex; 3]| {
            (a.outcode & b.outcode & c.outcode, a.outcode | b.outcode | c.outcode)
        };
        let (all, mut any) = outcodes(vertices);
        if all & rejecting != 0 {
            return false;
        }
        let in_one_viewport;
        if (all ^ any) & VIEWPORT | any & ASTRAY != 0 {
            in_one_viewport = places.map(|place| {
                ScreenVertex::new(self.positions[usize::from(place)], setup.window)
                    .with(&self.extras(place))
            });
            vertices = in_one_viewport.each_ref();
            any = outcodes(vertices).1;
        }

        let count = self.draw.pipeline.fixed.vertices_per_primitive() as usize;
        let (own, cut) =
            (own_corners(vertices), any & (cutting | if count == 2 { SIDES } else { 0 }));
        let corners = if cut == 0 { &own[..count] } else { &self.clip(setup, places, count) };
        let origin = self.origin(self.ids[number], places, [vertices[1].w, vertices[2].w]);
        match (count, corners) {
            (1, &[centre]) => {
                bins.add(setup.point(centre, self.extras(places[0]).point_size, &origin))
            }
            (2, &[from, to]) => setup.line(bins, [from, to], &origin, self.stipple_counter),
            (3, [_, _, _, ..]) => self.polygon(bins, setup, corners, places, origin),
            _ => return false,
        }
        true
    }

    /// What is left of a primitive of `count` vertices. A point that needs clipping is outside.
    #[inline(never)]
    fn clip(&self, setup: &Setup, places: [u16; 3], count: usize) -> SmallVec<[Corner; 8]> {
        let Pipeline { fixed, layout, .. } = &*self.draw.pipeline;
        let own = [0, 1, 2].map(|at| ClipVertex {
            position: self.positions[usize::from(places[at])].map(f64::from),
            weights: OWN_WEIGHTS[at].map(f64::from),
            distances: self.extras(places[at]).distances.map(f64::from),
        });
        let volume =
            Volume::new(setup.window, count == 2, !fixed.skips_depth_clip, layout.clip_distances);
        let kept = match count {
            _ if !own.iter().flat_map(|own| own.position).all(f64::is_finite) => SmallVec::new(),
            2 => volume.clip_line([own[0], own[1]]).into_iter().flatten().collect(),
            3 => volume.clip_triangle(own),
            _ => SmallVec::new(),
        };
        let corner = |vertex: &ClipVertex| {
            let on_screen = ScreenVertex::clipped(vertex.position.map(|x| x as f32), setup.window);
            let is_ahead = on_screen.inverse_w() > 0.0 && on_screen.inverse_w().is_finite();
            is_ahead.then(|| Corner::new(&on_screen, vertex.weights.map(|weight| weight as f32)))
        };
        // Only the eye itself is inside the volume without being ahead of the eye.
        kept.iter().filter_map(corner).collect()
    }

    #[inline(never)]
    fn polygon(
        &self,
        bins: &mut Bins,
        setup: &Setup,
        corners: &[Corner],
        places: [u16; 3],
        origin: Origin,
    ) {
        let fan = corners[1..].windows(2).map(|pair| [corners[0], pair[0], pair[1]]);
        let fan = fan.map(|triangle| (triangle, doubled_area(triangle.map(|corner| corner.at))));
        let whole: i64 = fan.clone().map(|(_, area)| area).sum();
        let Some(is_back_facing) = setup.facing(whole) else { return };
        let origin = Origin { is_back_facing, ..origin };

        let largest = fan.clone().max_by_key(|(_, area)| area.abs());
        let biased = |mut corner: Corner| {
            corner.values.as_mut_array()[0] +=
                largest.map_or(0.0, |(of, area)| setup.depth_offset(&of, area));
            corner
        };
        match self.draw.pipeline.fixed.polygon_mode {
            vk::PolygonMode::LINE => {
                for (&from, &to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
                    setup.line(bins, [from, to].map(biased), &origin, self.stipple_counter);
                }
            }
            vk::PolygonMode::POINT => {
                for &corner in corners {
                    let [_, inverse_w, weights @ ..] = corner.values.to_array();
                    let is_at = |own: &[f32; 2]| own.map(|weight| weight * inverse_w) == weights;
                    // A corner that clipping made is not a vertex.
                    let Some(own) = OWN_WEIGHTS.iter().position(is_at) else { continue };
                    let mut origin = origin;
                    origin.vertices[0] = origin.vertices[own];
                    bins.add(setup.point(
                        biased(corner),
                        self.extras(places[own]).point_size,
                        &origin,
                    ));
                }
            }
            // Rounding can turn a sliver of the fan over, and its neighbours then cover it.
            _ => fan
                .filter(|&(_, area)| area != 0 && (area > 0) == (whole > 0))
                .for_each(|(triangle, area)| bins.add(setup.triangle(triangle, area, &origin))),
        }
    }
}

#[inline(always)]
fn at_places(projected: &[ScreenVertex], [a, b, c]: [u16; 3]) -> [&ScreenVertex; 3] {
    [&projected[usize::from(a)], &projected[usize::from(b)], &projected[usize::from(c)]]
}

#[inline(always)]
fn own_corners([a, b, c]: [&ScreenVertex; 3]) -> [Corner; 3] {
    let [of_a, of_b, of_c] = OWN_WEIGHTS;
    [Corner::new(a, of_a), Corner::new(b, of_b), Corner::new(c, of_c)]
}
