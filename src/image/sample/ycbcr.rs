//! Sampler Y′CbCr conversion. Chroma is reconstructed implicitly: each plane is filtered by itself,
//! and the result is converted.

use ash::vk::{SamplerAddressMode, SamplerYcbcrModelConversion as Model};

use super::axis::{Axis, Footprint};
use super::fetch::Texels;
use super::filter::Filter;
use crate::image::format::{Format, Ycbcr};
use crate::image::state::Conversion;
use crate::image::texel::{self, Color};
use crate::image::view::View;
use crate::ir::{Expr, Type};

/// The shares of red and of blue in luma, from the ITU's recommendations.
const LUMA_WEIGHTS: [(Model, [f64; 2]); 3] = [
    (Model::YCBCR_601, [0.299, 0.114]),
    (Model::YCBCR_709, [0.2126, 0.0722]),
    (Model::YCBCR_2020, [0.2627, 0.0593]),
];

/// The components at a normalised point, before any swizzle.
pub fn reconstruct<'b>(
    view: &View<'b>,
    ycbcr: Ycbcr,
    conversion: Conversion,
    (point, layer): (&[Expr<'b>], Expr<'b>),
    is_linear: bool,
) -> Color<'b> {
    let b = view.builder();
    let extent = view.level(b.u32(0), layer).extent;
    let in_texels = |(&at, size): (&Expr<'b>, Expr<'b>)| at * size.signed_to_float(Type::F32);
    let luma_point: Vec<_> = point.iter().zip(extent).take(2).map(in_texels).collect();
    let is_chroma_linear =
        if ycbcr.is_halved.contains(&true) { conversion.filters_linearly } else { is_linear };
    let in_chroma = |(axis, &at): (usize, &Expr<'b>)| match ycbcr.is_halved[axis] {
        // A nearest filter may ignore the location, and then serves both texels of a pair alike.
        true if is_chroma_linear && conversion.is_cosited[axis] => at.mul_add(0.5, 0.25),
        true => at * 0.5,
        false => at,
    };
    let chroma_point: Vec<_> = luma_point.iter().enumerate().map(in_chroma).collect();

    let green = filter(&view.luma(), &luma_point, layer, is_linear);
    let chroma = |which| filter(&view.chroma(ycbcr, which), &chroma_point, layer, is_chroma_linear);
    let blue = chroma(0);
    let red = if ycbcr.planes == 3 { chroma(1) } else { blue };
    let [r, g, b] = ycbcr.components;
    [red[r], green[g], blue[b], texel::number(view.state.format, view.builder(), 1)]
}

/// A sampler with a conversion can only clamp to the edge.
fn filter<'b>(plane: &View<'b>, point: &[Expr<'b>], layer: Expr<'b>, is_linear: bool) -> Color<'b> {
    let level = plane.level(plane.builder().u32(0), layer);
    let (mode, footprint) = (SamplerAddressMode::CLAMP_TO_EDGE, Footprint::of_filter(is_linear));
    let along = |(&at, size)| Axis::in_texels(at, size, mode, footprint);
    let axes = point.iter().zip(level.extent).map(along).collect();
    Filter::plain(plane).apply(&Texels::in_level(axes, level))
}

/// Range expansion and model conversion, of a colour that has been swizzled.
pub fn convert<'b>(conversion: Conversion, format: &'static Format, color: Color<'b>) -> Color<'b> {
    let channel = format.luma().channels[0];
    let Some(channel) = channel.filter(|_| conversion.model != Model::RGB_IDENTITY) else {
        return color;
    };
    // The ranges are stated for eight bits, and this is one of their steps.
    let bits = channel.bits as i32;
    let step = 2f64.powi(bits - 8) / (2f64.powi(bits) - 1.0);
    let (black, luma_range, chroma_range) = match conversion.has_narrow_range {
        true => (16.0 * step, 219.0 * step, 224.0 * step),
        false => (0.0, 1.0, 1.0),
    };
    let expand = |x: Expr<'b>, zero: f64, range: f64| (x - zero) * range.recip();
    let y = expand(color[1], black, luma_range);
    let [cr, cb] = [color[0], color[2]].map(|x| expand(x, 128.0 * step, chroma_range));
    let Some(&(_, [kr, kb])) = LUMA_WEIGHTS.iter().find(|row| row.0 == conversion.model) else {
        return [cr, y, cb, color[3]];
    };
    let (to_red, to_blue, kg) = (2.0 - 2.0 * kr, 2.0 - 2.0 * kb, 1.0 - kr - kb);
    let green = cr.mul_add(-to_red * kr / kg, cb.mul_add(-to_blue * kb / kg, y));
    [cr.mul_add(to_red, y), green, cb.mul_add(to_blue, y), color[3]]
}
