//! The formulas of the specification's "Advanced Blend Operations".

use std::array;

use ash::vk::{BlendOp as Op, BlendOverlapEXT as Overlap};

use crate::image::texel::{ALPHA, Color};
use crate::ir::Expr;
use crate::raster::AdvancedBlend;

type Rgb<'b> = [Expr<'b>; 3];

pub fn blend<'b>(blend: AdvancedBlend, source: Color<'b>, destination: Color<'b>) -> Color<'b> {
    let [is_source_premultiplied, is_destination_premultiplied] = blend.is_premultiplied;
    let premultiplied = if blend.op.as_raw() >= Op::PLUS_EXT.as_raw() {
        let source = if is_source_premultiplied { source } else { multiplied(source) };
        let destination =
            if is_destination_premultiplied { destination } else { multiplied(destination) };
        array::from_fn(|index| additional(blend.op, index, source, destination))
    } else {
        let source = if is_source_premultiplied { divided(source) } else { source };
        composite(
            blend,
            source,
            if is_destination_premultiplied { divided(destination) } else { destination },
        )
    };
    if is_destination_premultiplied { premultiplied } else { divided(premultiplied) }
}

fn multiplied([r, g, b, a]: Color<'_>) -> Color<'_> {
    [r * a, g * a, b * a, a]
}

fn divided([r, g, b, a]: Color<'_>) -> Color<'_> {
    let [r, g, b] = [r, g, b].map(|x| a.eq(0.0).select(a, x / a));
    [r, g, b, a]
}

/// Adds up the parts of a pixel that both colours cover, that only the source does, and that only the
/// destination does.
fn composite<'b>(
    blend: AdvancedBlend,
    [source @ .., s]: Color<'b>,
    [destination @ .., d]: Color<'b>,
) -> Color<'b> {
    let areas = match blend.overlap {
        Overlap::CONJOINT => [s.min(d), (s - d).max(0.0), (d - s).max(0.0)],
        Overlap::DISJOINT => [(s + d - 1.0).max(0.0), s.min(1.0 - d), d.min(1.0 - s)],
        _ => [s * d, s * (1.0 - d), d * (1.0 - s)],
    };
    let counts = match blend.op {
        Op::ZERO_EXT => [false, false, false],
        Op::SRC_EXT | Op::DST_ATOP_EXT => [true, true, false],
        Op::DST_EXT | Op::SRC_ATOP_EXT | Op::INVERT_EXT | Op::INVERT_RGB_EXT => [true, false, true],
        Op::SRC_IN_EXT | Op::DST_IN_EXT => [true, false, false],
        Op::SRC_OUT_EXT => [false, true, false],
        Op::DST_OUT_EXT => [false, false, true],
        Op::XOR_EXT => [false, true, true],
        _ => [true, true, true],
    };
    let both = match blend.op {
        Op::HSL_HUE_EXT => with_luminosity(with_saturation(source, destination), destination),
        Op::HSL_SATURATION_EXT => {
            with_luminosity(with_saturation(destination, source), destination)
        }
        Op::HSL_COLOR_EXT => with_luminosity(source, destination),
        Op::HSL_LUMINOSITY_EXT => with_luminosity(destination, source),
        op => array::from_fn(|index| mix(op, source[index], destination[index])),
    };
    let colors = [both, source, destination];
    array::from_fn(|index| {
        let term = |part: usize| {
            if index == ALPHA { areas[part] } else { colors[part][index] * areas[part] }
        };
        (0..3).filter(|&part| counts[part]).fold(s.like(0.0), |sum, part| sum + term(part))
    })
}

/// One component, where both colours cover a pixel.
fn mix<'b>(op: Op, s: Expr<'b>, d: Expr<'b>) -> Expr<'b> {
    let light = |deciding: Expr<'b>| {
        deciding.le(0.5).select(2.0 * s * d, 1.0 - 2.0 * (1.0 - s) * (1.0 - d))
    };
    let dodge = |s: Expr<'b>| s.lt(1.0).select((d / (1.0 - s)).min(1.0), 1.0);
    let burn = |s: Expr<'b>| s.gt(0.0).select(1.0 - ((1.0 - d) / s).min(1.0), 0.0);
    let signed = 2.0 * s - 1.0;
    match op {
        Op::DST_EXT | Op::DST_OVER_EXT | Op::DST_IN_EXT | Op::DST_ATOP_EXT => d,
        Op::MULTIPLY_EXT => s * d,
        Op::SCREEN_EXT => s + d - s * d,
        Op::OVERLAY_EXT => light(d),
        Op::HARDLIGHT_EXT => light(s),
        Op::DARKEN_EXT => s.min(d),
        Op::LIGHTEN_EXT => s.max(d),
        Op::COLORDODGE_EXT => d.le(0.0).select(0.0, dodge(s)),
        Op::COLORBURN_EXT => d.ge(1.0).select(1.0, burn(s)),
        Op::SOFTLIGHT_EXT => {
            let lighter = d.le(0.25).select(d * ((16.0 * d - 12.0) * d + 3.0), d.sqrt() - d);
            d + signed * s.le(0.5).select(d * (1.0 - d), lighter)
        }
        Op::DIFFERENCE_EXT => (d - s).abs(),
        Op::EXCLUSION_EXT => s + d - 2.0 * s * d,
        Op::INVERT_EXT => 1.0 - d,
        Op::INVERT_RGB_EXT => s * (1.0 - d),
        Op::LINEARDODGE_EXT => (s + d).min(1.0),
        Op::LINEARBURN_EXT => (s + d - 1.0).max(0.0),
        Op::VIVIDLIGHT_EXT => s.lt(0.5).select(burn(2.0 * s), dodge(signed)),
        Op::LINEARLIGHT_EXT => (signed + d).max(0.0).min(1.0),
        Op::PINLIGHT_EXT => signed.gt(d).select(signed.max(0.0), (2.0 * s).min(d)),
        Op::HARDMIX_EXT => (s + d).lt(1.0).select(s.like(0.0), 1.0),
        _ => s,
    }
}

fn extremes([r, g, b]: Rgb<'_>) -> [Expr<'_>; 2] {
    [r.min(g).min(b), r.max(g).max(b)]
}

fn luminosity([r, g, b]: Rgb<'_>) -> Expr<'_> {
    0.30 * r + 0.59 * g + 0.11 * b
}

fn with_saturation<'b>(color: Rgb<'b>, model: Rgb<'b>) -> Rgb<'b> {
    let ([low, high], [model_low, model_high]) = (extremes(color), extremes(model));
    color.map(|x| high.gt(low).select((x - low) * (model_high - model_low) / (high - low), 0.0))
}

/// What would leave the range from 0 to 1 is drawn towards grey.
fn with_luminosity<'b>(color: Rgb<'b>, model: Rgb<'b>) -> Rgb<'b> {
    let change = luminosity(model) - luminosity(color);
    let color = color.map(|x| x + change);
    let (grey, [low, high]) = (luminosity(color), extremes(color));
    let color = color.map(|x| low.lt(0.0).select(grey + (x - grey) * grey / (grey - low), x));
    color.map(|x| high.gt(1.0).select(grey + (x - grey) * (1.0 - grey) / (high - grey), x))
}

/// One component of an operation on premultiplied colours.
fn additional<'b>(op: Op, index: usize, source: Color<'b>, destination: Color<'b>) -> Expr<'b> {
    let [s, d, source_alpha, destination_alpha] =
        [source[index], destination[index], source[ALPHA], destination[ALPHA]];
    let alpha = (source_alpha + destination_alpha).min(1.0);
    match (op, index) {
        (Op::PLUS_EXT, _) => s + d,
        (Op::PLUS_CLAMPED_EXT, _) => (s + d).min(1.0),
        (Op::PLUS_CLAMPED_ALPHA_EXT, _) => (s + d).min(alpha),
        (Op::PLUS_DARKER_EXT, _) => {
            (alpha - ((source_alpha - s) + (destination_alpha - d))).max(0.0)
        }
        (Op::MINUS_EXT, _) => d - s,
        (Op::MINUS_CLAMPED_EXT, _) => (d - s).max(0.0),
        (Op::CONTRAST_EXT, ..ALPHA) => {
            0.5 * destination_alpha + 2.0 * (d - 0.5 * destination_alpha) * (s - 0.5 * source_alpha)
        }
        (Op::INVERT_OVG_EXT, ALPHA) => s + d - s * d,
        (Op::INVERT_OVG_EXT, _) => source_alpha * (1.0 - d) + (1.0 - source_alpha) * d,
        (Op::RED_EXT, 0) | (Op::GREEN_EXT, 1) | (Op::BLUE_EXT, 2) => s,
        _ => d,
    }
}
