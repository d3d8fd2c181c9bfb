//! From gradients to a level of detail, and to the line that an anisotropic filter samples along.

use std::array;

use super::Point;
use super::axis::nearest_integer;
use crate::image::texel::{self, Color};
use crate::image::view::View;
use crate::ir::{Expr, Type, maths};

/// log2(1 + x) / x on [0, 1]. The logarithm is within 2^-12, and exact at both ends.
const LOG2: [f64; 4] = [1.4387256, -0.6777838, 0.3218886, -0.0828304];

pub struct Detail<'b> {
    /// Twice the level of detail, before any bias or clamp.
    pub doubled_lod: Expr<'b>,
    /// For an anisotropic filter: the longer gradient, and how many samples cover it, as an `F32`.
    line: Option<(Point<'b>, Expr<'b>)>,
}

impl<'b> Detail<'b> {
    pub fn new(
        view: &View<'b>,
        gradients: &[Point<'b>; 2],
        max_anisotropy: Option<Expr<'b>>,
    ) -> Self {
        let b = view.builder();
        let extent = view.level(b.u32(0), b.u32(0)).extent;
        // Lengths in texels, squared, as are all of the ratios below.
        let [x, y] = gradients.each_ref().map(|gradient| {
            let steps =
                gradient.iter().zip(extent).map(|(&d, size)| d * size.signed_to_float(Type::F32));
            steps.fold(b.float(Type::F32, 0.0), |sum, step| step.mul_add(step, sum))
        });
        let longer = x.max(y).max(0.0);
        let Some(most) = max_anisotropy else {
            return Self { doubled_lod: log2(longer), line: None };
        };
        // Samples closer than a texel would add nothing.
        let ratio = (longer / x.min(y)).min(longer).max(1.0).min(most * most);
        let along = gradients[0].iter().zip(&gradients[1]).map(|(&dx, &dy)| x.gt(y).select(dx, dy));
        Self {
            doubled_lod: log2(longer / ratio),
            line: Some((along.collect(), ratio.sqrt().ceil())),
        }
    }

    /// The mean of `sample` at even steps along the line through `centre`.
    pub fn average(
        &self,
        centre: &[Expr<'b>],
        sample: impl Fn(&[Expr<'b>]) -> Color<'b>,
    ) -> Color<'b> {
        let Some((line, count)) = &self.line else { return sample(centre) };
        let b = count.builder();
        let sum = [(); 4].map(|()| b.variable(count.like(0.0)));
        let step = 1.0 / *count;
        b.count_to(nearest_integer(*count), |number| {
            let along = (number.signed_to_float(Type::F32) + 0.5).mul_add(step, -0.5);
            let point: Point =
                line.iter().zip(centre).map(|(d, &at)| d.mul_add(along, at)).collect();
            let color = sample(&point);
            texel::assign(sum, array::from_fn(|i| sum[i].get() + color[i]));
        });
        sum.map(|component| component.get() / *count)
    }
}

/// `x` must not be negative. Zero gives -127 and infinity 128, which every clamp cuts off.
fn log2(x: Expr<'_>) -> Expr<'_> {
    let exponent = ((x.bits() >> 23) - 127).signed_to_float(Type::F32);
    let fraction = ((x.bits() & 0x007F_FFFF) | x.like(1.0).bits()).bitcast(Type::F32) - 1.0;
    fraction.mul_add(maths::polynomial(fraction, &LOG2), exponent)
}
