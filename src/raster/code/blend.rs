//! From a fragment's colour to the texel that is stored: blending, logic operations, write masks.

use std::array;

use ash::vk::{BlendFactor, BlendOp, LogicOp};

use super::{constants, field, load_array};
use crate::image::format::{Format, Numeric};
use crate::image::texel::{self, ALPHA, Color, Words};
use crate::ir::{Expr, Type, maths};
use crate::raster::records::Constants;
use crate::raster::{Blend, ColorOutput};

/// The new contents of a texel. `sources` has the second colour of dual-source blending too.
pub fn merge<'b>(
    format: &Format,
    output: &ColorOutput,
    logic_op: Option<LogicOp>,
    sources: [Color<'b>; 2],
    old: &[Expr<'b>],
) -> Words<'b> {
    let takes_logic = !matches!(format.numeric, Numeric::Sfloat | Numeric::Ufloat | Numeric::Srgb);
    let mut words = match (logic_op, output.blend) {
        (None, Some(blends)) if !format.is_integer() => {
            texel::pack(format, Operands::new(format, sources, old).blend(blends))
        }
        _ => texel::pack(format, sources[0]),
    };
    for (index, (word, &old)) in words.iter_mut().zip(old).enumerate() {
        if let Some(op) = logic_op.filter(|_| takes_logic) {
            *word = logic(op, *word, old);
        }
        let kept = kept_bits(format, output, index as u32);
        *word = (*word & !kept) | (old & kept);
    }
    words
}

/// The bits of one word of a texel that the write mask protects.
fn kept_bits(format: &Format, output: &ColorOutput, word: u32) -> u32 {
    let is_masked = |&index: &usize| output.write_mask.as_raw() & 1 << index == 0;
    let channels = (0..4).filter(is_masked).filter_map(|index| format.channels[index]);
    let own = channels.filter(|channel| channel.offset / 32 == word);
    own.map(|channel| u32::MAX >> (32 - channel.bits) << (channel.offset % 32)).sum()
}

/// The bits of the operation's number are its truth table.
fn logic<'b>(op: LogicOp, source: Expr<'b>, old: Expr<'b>) -> Expr<'b> {
    let cases = [source & old, source & !old, !source & old, !source & !old];
    let chosen = (0..4).filter(|case| op.as_raw() & 1 << case != 0).map(|case| cases[case]);
    chosen.fold(source.like(0), |result, case| result | case)
}

struct Operands<'b> {
    sources: [Color<'b>; 2],
    destination: Color<'b>,
    constant: Color<'b>,
    /// The least value of a factor, in a format that has a range.
    low: Option<f64>,
}

impl<'b> Operands<'b> {
    fn new(format: &Format, sources: [Color<'b>; 2], old: &[Expr<'b>]) -> Self {
        let low = match format.numeric {
            Numeric::Unorm | Numeric::Srgb => Some(0.0),
            Numeric::Snorm => Some(-1.0),
            _ => None,
        };
        let clamp =
            |color: Color<'b>| color.map(|x| low.map_or(x, |low| maths::clamp(x, low, 1.0)));
        let constant = field!(constants(old[0].builder()), Constants, blend_constants);
        Self {
            sources: sources.map(clamp),
            destination: texel::unpack(format, old),
            constant: clamp(load_array(&constant, Type::F32)),
            low,
        }
    }

    fn blend(&self, blends: [Blend; 2]) -> Color<'b> {
        array::from_fn(|index| {
            let blend = blends[usize::from(index == ALPHA)];
            let (source, destination) = (self.sources[0][index], self.destination[index]);
            let terms = [(source, blend.source), (destination, blend.destination)];
            let signs = match blend.op {
                BlendOp::MIN => return source.min(destination),
                BlendOp::MAX => return source.max(destination),
                BlendOp::SUBTRACT => [false, true],
                BlendOp::REVERSE_SUBTRACT => [true, false],
                _ => [false, false],
            };
            let terms = terms.into_iter().zip(signs).filter(|((_, f), _)| *f != BlendFactor::ZERO);
            let sum = terms.fold(None, |sum, ((value, factor), is_negative)| {
                let value = if is_negative { -value } else { value };
                let factor = self.factor(factor, index);
                Some(sum.map_or(value * factor, |sum| value.mul_add(factor, sum)))
            });
            sum.unwrap_or(source.like(0.0))
        })
    }

    fn factor(&self, factor: BlendFactor, index: usize) -> Expr<'b> {
        let ([source, second], destination) = (self.sources, self.destination);
        let rest = |x: Expr<'b>| if self.low == Some(-1.0) { (1.0 - x).min(1.0) } else { 1.0 - x };
        match factor {
            BlendFactor::SRC_COLOR => source[index],
            BlendFactor::ONE_MINUS_SRC_COLOR => rest(source[index]),
            BlendFactor::DST_COLOR => destination[index],
            BlendFactor::ONE_MINUS_DST_COLOR => rest(destination[index]),
            BlendFactor::SRC_ALPHA => source[ALPHA],
            BlendFactor::ONE_MINUS_SRC_ALPHA => rest(source[ALPHA]),
            BlendFactor::DST_ALPHA => destination[ALPHA],
            BlendFactor::ONE_MINUS_DST_ALPHA => rest(destination[ALPHA]),
            BlendFactor::CONSTANT_COLOR => self.constant[index],
            BlendFactor::ONE_MINUS_CONSTANT_COLOR => rest(self.constant[index]),
            BlendFactor::CONSTANT_ALPHA => self.constant[ALPHA],
            BlendFactor::ONE_MINUS_CONSTANT_ALPHA => rest(self.constant[ALPHA]),
            BlendFactor::SRC_ALPHA_SATURATE if index != ALPHA => {
                source[ALPHA].min(rest(destination[ALPHA]))
            }
            BlendFactor::SRC1_COLOR => second[index],
            BlendFactor::ONE_MINUS_SRC1_COLOR => rest(second[index]),
            BlendFactor::SRC1_ALPHA => second[ALPHA],
            BlendFactor::ONE_MINUS_SRC1_ALPHA => rest(second[ALPHA]),
            _ => source[0].like(1.0),
        }
    }
}
