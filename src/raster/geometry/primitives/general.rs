//! Any one primitive: clipped, stippled, or drawn as its edges or its corners.

use ash::vk;
use smallvec::SmallVec;

use super::{OWN_WEIGHTS, Shaded, at_places, own_corners};
use crate::raster::Pipeline;
use crate::raster::geometry::bins::Bins;
use crate::raster::geometry::clip::{ClipVertex, Volume};
use crate::raster::geometry::project::{ASTRAY, ScreenVertex, VIEWPORT};
use crate::raster::geometry::setup::{Corner, Origin, Setup, doubled_area};

impl Shaded<'_> {
    /// Returns false if clipping leaves nothing of it.
    #[inline(never)]
    pub(super) fn any_primitive(
        &self,
        bins: &mut Bins,
        setup: &Setup,
        projected: &[ScreenVertex],
        number: usize,
    ) -> bool {
        let count = self.draw.pipeline.fixed.vertices_per_primitive() as usize;
        let (places, [rejecting, cutting]) = (self.primitives[number], self.planes(count));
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

        let own = own_corners(vertices);
        let corners =
            if any & cutting == 0 { &own[..count] } else { &self.clip(setup, places, count) };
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
        let Pipeline { fixed, layout, .. } = self.draw.pipeline;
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
