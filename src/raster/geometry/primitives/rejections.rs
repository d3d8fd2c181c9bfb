//! Says why triangles that lie over the watched pixel give it no fragment.

use super::Shaded;
use crate::raster::geometry::setup::Setup;
use crate::raster::history::{PixelDraw, Rejection};
use crate::raster::prepared::Rectangle;
use crate::raster::records::PIXEL;

impl Shaded<'_> {
    #[cold]
    pub(super) fn log_rejections(&self, log: &PixelDraw) {
        for (&places, &primitive) in self.primitives.iter().zip(self.ids) {
            self.rejection(places, log.pixel)
                .inspect(|&reason| log.reject(Rejection { primitive, reason }));
        }
    }

    fn rejection(&self, places: [u16; 3], pixel: [u32; 2]) -> Option<&'static str> {
        let (pipeline, destination) = (self.draw.pipeline, self.extras(self.provoking(places)));
        let number = destination.viewport as usize;
        let window = self.draw.state.windows.get(number).filter(|_| pipeline.draws_triangles)?;
        let positions = places.map(|place| self.positions[usize::from(place)].map(f64::from));
        // On the screen, from the pixel's centre, and still times w. So nothing need be clipped.
        let corners = positions.map(|position| {
            [0, 1].map(|axis| {
                let [scale, offset] = [window.scale, window.offset]
                    .map(|it| f64::from(it.to_array()[axis]) / f64::from(PIXEL));
                position[axis] * scale + (offset - f64::from(pixel[axis]) - 0.5) * position[3]
            })
        });
        let others = |at: usize| [(at + 1) % 3, (at + 2) % 3];
        let areas = [0, 1, 2]
            .map(|at| others(at).map(|it| corners[it]))
            .map(|[a, b]| a[0] * b[1] - a[1] * b[0]);
        let area: f64 = (0..3).map(|at| areas[at] * positions[at][3]).sum();
        let is_inside = |at: usize| {
            let [a, b] = others(at).map(|it| corners[it]);
            // An edge through the centre belongs to one of the triangles that share it.
            let [own, to_left, to_top] = [areas[at], a[1] - b[1], b[0] - a[0]].map(|it| it / area);
            own > 0.0 || own == 0.0 && (to_left > 0.0 || to_left == 0.0 && to_top > 0.0)
        };
        if area == 0.0 || !(0..3).all(is_inside) {
            return None;
        }
        let at_pixel =
            |values: [f64; 3]| (0..3).map(|at| values[at] * areas[at] / area).sum::<f64>();
        let distances = |at: usize| places.map(|place| f64::from(self.extras(place).distances[at]));
        let (clipping, culling) = (pipeline.layout.clip_distances, pipeline.layout.cull_distances);
        let depths = f64::from(window.lowest.to_array()[2])..=1.0;
        let own =
            Rectangle { start: pixel.map(|it| it as i32), end: pixel.map(|it| it as i32 + 1) };
        let reasons = [
            (
                (clipping..clipping + culling).any(|at| distances(at).iter().all(|&it| it < 0.0)),
                "a cull distance",
            ),
            (
                !pipeline.fixed.skips_depth_clip
                    && !depths.contains(&at_pixel(positions.map(|it| it[2]))),
                "the near or far plane",
            ),
            ((0..clipping).any(|at| at_pixel(distances(at)) < 0.0), "a clip distance"),
            (Setup::new(self.draw, number).facing(area.signum() as i64).is_none(), "face culling"),
            (window.scissor.intersect(own).is_empty(), "the scissor test"),
            (window.visible.intersect(own).is_empty(), "the edge of the viewport"),
            (
                self.frame.layer_of(self.view, destination.layer).is_none(),
                "a layer that does not exist",
            ),
        ];
        reasons.into_iter().find(|&(applies, _)| applies).map(|(_, reason)| reason)
    }
}
