//! Takes shaded vertices through culling, clipping and the polygon mode to set-up.

mod general;
mod plain;
mod rejections;

use std::cell::Cell;

use super::bins::Bins;
use super::project::{DISTANCES, ENDS, SIDES, ScreenVertex, UNGUARDED};
use super::setup::{Corner, Origin, Setup};
use crate::raster::frame::Frame;
use crate::raster::kinds::Extras;
use crate::raster::prepared::PreparedDraw;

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

impl Shaded<'_> {
    /// Returns how many primitives were not clipped away. `projected` is empty, or as an earlier
    /// call with the same vertices left it.
    pub fn bin(&self, bins: &mut Bins, projected: &mut Vec<ScreenVertex>) -> u64 {
        if projected.is_empty() {
            self.project(projected);
        }
        self.draw.pixel.inspect(|log| self.log_rejections(log));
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
            let run = self.bin_plain(bins, &setup, projected, next);
            survivors += run.survivors;
            if std::mem::replace(&mut next, run.end) != run.end {
                continue;
            }
            survivors += u64::from(self.any_primitive(bins, &setup, projected, next));
            next += 1;
        }
        survivors
    }

    /// Projects each vertex with the viewport that it names itself, which is as a rule its primitive's.
    fn project(&self, projected: &mut Vec<ScreenVertex>) {
        let (positions, windows) = (self.positions.iter(), &self.draw.state.windows[..]);
        if self.extras.is_empty() || windows.len() == 1 {
            ScreenVertex::extend(projected, self.positions, &windows[0]);
            return projected
                .iter_mut()
                .zip(self.extras)
                .for_each(|(it, extras)| *it = it.with(extras));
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

    /// The outcode bits that drop a primitive if all its vertices have one, and those that make it
    /// need clipping if any has.
    #[inline(always)]
    fn planes(&self, vertices: usize) -> [u32; 2] {
        let pipeline = self.draw.pipeline;
        let ends = if pipeline.fixed.skips_depth_clip { 0 } else { ENDS };
        let clipping = !(DISTANCES << pipeline.layout.clip_distances) & DISTANCES;
        let sides = if vertices == 2 { SIDES } else { 0 };
        [SIDES | ends | DISTANCES, UNGUARDED | ends | clipping | sides]
    }

    #[inline(always)]
    fn provoking<T: Copy>(&self, places: [T; 3]) -> T {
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
