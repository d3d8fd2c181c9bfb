//! Takes shaded vertices through culling, clipping and the polygon mode to set-up.

use std::cell::Cell;

use ash::vk;
use smallvec::SmallVec;

use super::bins::Bins;
use super::clip::{ClipVertex, Volume};
use super::project::{ENDS, SIDES, ScreenVertex, UNGUARDED};
use super::setup::{Corner, Origin, Setup, doubled_area};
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
        let primitives = self.primitives;
        let any = |bins: &mut Bins, at: usize| {
            if self.continues.get(at) != Some(&true) {
                self.stipple_counter.set(0.0);
            }
            u64::from(self.any_primitive(bins, self.ids[at], primitives[at]))
        };
        if !self.extras.is_empty() || !self.draw.pipeline.draws_triangles {
            return (0..primitives.len()).map(|at| any(bins, at)).sum();
        }

        // The usual case: plain triangles, few of which need clipping.
        let Some(layer) = self.frame.layer_of(self.view, 0) else { return 0 };
        let setup = Setup::new(self.draw, 0);
        if projected.is_empty() {
            projected.extend(self.positions.iter().map(|&at| ScreenVertex::new(at, setup.window)));
        }
        bins.select_layer(layer);
        let (mut next, mut survivors) = (0, 0);
        while next < primitives.len() {
            let run =
                self.plain_triangles(&setup, projected, next, bins.room(primitives.len() - next));
            bins.keep(run.records);
            survivors += run.survivors;
            if run.end < primitives.len() {
                survivors += any(bins, run.end);
            }
            next = run.end + 1;
        }
        survivors
    }

    /// Sets up the triangles from `first` until one needs clipping. It calls nothing, so that its
    /// values stay in registers.
    #[inline(never)]
    fn plain_triangles(
        &self,
        setup: &Setup,
        projected: &[ScreenVertex],
        first: usize,
        room: &mut [Primitive],
    ) -> PlainRun {
        let (primitives, ends) = (self.primitives, self.clipped_ends());
        let (mut records, mut outside) = (0, 0);
        let mut end = first;
        while let Some(&places) = primitives.get(end) {
            let [a, b, c] = places.map(|place| &projected[usize::from(place)]);
            if (a.outcode | b.outcode | c.outcode) != 0 {
                if a.outcode & b.outcode & c.outcode & (SIDES | ends) != 0 {
                    (outside, end) = (outside + 1, end + 1);
                    continue;
                }
                if (a.outcode | b.outcode | c.outcode) & (UNGUARDED | ends) != 0 {
                    break;
                }
            }
            let area = doubled_area([a.at, b.at, c.at]);
            if let Some(is_back_facing) = setup.facing(area).filter(|_| area != 0) {
                let id = self.ids[end];
                let origin = Origin { is_back_facing, ..self.origin(id, places, [b.w, c.w]) };
                let [of_a, of_b, of_c] = OWN_WEIGHTS;
                let corners = [Corner::new(a, of_a), Corner::new(b, of_b), Corner::new(c, of_c)];
                if let Some(record) = setup.triangle(corners, area, &origin) {
                    room[records] = record;
                    records += 1;
                }
            }
            end += 1;
        }
        PlainRun { end, records, survivors: (end - first - outside) as u64 }
    }

    /// The outcode bits of the near and far planes, if they clip.
    fn clipped_ends(&self) -> u32 {
        if self.draw.pipeline.fixed.skips_depth_clip { 0 } else { ENDS }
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
        Origin { vertices, w, id, viewport: 0, is_back_facing: false }
    }

    fn extras(&self, place: u16) -> Extras {
        self.extras.get(usize::from(place)).copied().unwrap_or_default()
    }

    /// Returns false if clipping leaves nothing of it.
    #[inline(never)]
    fn any_primitive(&self, bins: &mut Bins, id: u32, places: [u16; 3]) -> bool {
        let (pipeline, ends) = (&*self.draw.pipeline, self.clipped_ends());
        let Extras { layer, viewport, .. } = self.extras(self.provoking(places));
        let viewport = Some(viewport as usize).filter(|&at| at < self.draw.state.windows.len());
        let (Some(layer), Some(viewport)) = (self.frame.layer_of(self.view, layer), viewport)
        else {
            return false;
        };
        bins.select_layer(layer);
        let setup = Setup::new(self.draw, viewport);
        let positions = places.map(|place| self.positions[usize::from(place)]);
        let distances = places.map(|place| self.extras(place).distances);
        let vertices = positions.map(|position| ScreenVertex::new(position, setup.window));
        let [a, b, c] = vertices.map(|vertex| vertex.outcode);

        let clip_distances = pipeline.layout.clip_distances;
        let mut planes = 0..clip_distances + pipeline.layout.cull_distances;
        if a & b & c & (SIDES | ends) != 0
            || planes.any(|plane| distances.iter().all(|own| own[plane] < 0.0))
            || !positions.as_flattened().iter().all(|coordinate| coordinate.is_finite())
        {
            return false;
        }

        let count = pipeline.fixed.vertices_per_primitive() as usize;
        let planes = UNGUARDED | ends | if count == 2 { SIDES } else { 0 };
        let is_cut = distances.iter().any(|own| own[..clip_distances].iter().any(|&d| d < 0.0));
        let corners: SmallVec<[Corner; 8]> = if is_cut || (a | b | c) & planes != 0 {
            let volume = Volume::new(setup.window, count == 2, ends != 0, clip_distances);
            let own = [0, 1, 2].map(|at| ClipVertex {
                position: positions[at].map(f64::from),
                weights: OWN_WEIGHTS[at].map(f64::from),
                distances: distances[at].map(f64::from),
            });
            clip(&volume, own, count, &setup)
        } else {
            (0..count).map(|at| Corner::new(&vertices[at], OWN_WEIGHTS[at])).collect()
        };

        let origin = self.origin(id, places, [vertices[1].w, vertices[2].w]);
        let origin = Origin { viewport: viewport as u16, ..origin };
        match (count, &corners[..]) {
            (1, &[centre]) => {
                bins.add(setup.point(centre, self.extras(places[0]).point_size, &origin))
            }
            (2, &[from, to]) => setup.line(bins, [from, to], &origin, self.stipple_counter),
            (3, [_, _, _, ..]) => self.polygon(bins, &setup, &corners, places, origin),
            _ => return false,
        }
        true
    }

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

/// What is left of a primitive of `count` vertices. A point that needs clipping is outside.
fn clip(
    volume: &Volume,
    own: [ClipVertex; 3],
    count: usize,
    setup: &Setup,
) -> SmallVec<[Corner; 8]> {
    let kept = match count {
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
