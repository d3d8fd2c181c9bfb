//! From a fragment's colour to the texel that is stored: blending, logic operations, write masks.

use std::array;

use ash::vk::{BlendFactor, BlendOp, LogicOp};

use super::{advanced_blend, constants, field, load_array};
use crate::image::format::{Format, Numeric};
use crate::image::texel::{self, ALPHA, Color, Words};
use crate::ir::{Expr, Type};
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
            let operands = Operands::new(format, sources, old);
            match (output.advanced, format.numeric) {
                (Some(blend), _) => texel::pack(
                    format,
                    advanced_blend::blend(blend, operands.sources[0], operands.destination),
                ),
                (_, Numeric::Unorm) => operands.blend_in_steps(format, blends, old),
                _ => texel::pack(format, operands.blend(blends)),
            }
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

/// Whether nothing of the old texel is left in the new one.
pub fn replaces(format: &Format, output: &ColorOutput, logic_op: Option<LogicOp>) -> bool {
    let is_whole = (0..format.bytes.div_ceil(4)).all(|word| kept_bits(format, output, word) == 0);
    is_whole && logic_op.is_none() && (output.blend.is_none() || format.is_integer())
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

/// Whether the sum for a component is at most 1, in one of the usual ways.
fn is_convex(blend: Blend, index: usize) -> bool {
    match (blend.source, blend.destination) {
        (BlendFactor::SRC_ALPHA, BlendFactor::ONE_MINUS_SRC_ALPHA) => true,
        (BlendFactor::ONE, BlendFactor::ONE_MINUS_SRC_ALPHA) => index == ALPHA,
        (source, destination) => source == BlendFactor::ZERO || destination == BlendFactor::ZERO,
    }
}

struct Operands<'b> {
    sources: [Color<'b>; 2],
    destination: Color<'b>,
    constant: Color<'b>,
}

impl<'b> Operands<'b> {
    fn new(format: &Format, sources: [Color<'b>; 2], old: &[Expr<'b>]) -> Self {
        let low = match format.numeric {
            Numeric::Unorm | Numeric::Srgb => Some(0.0),
            Numeric::Snorm => Some(-1.0),
            _ => None,
        };
        // The minimum is of the bits, since LLVM would fold one of floats into slower masked products.
        let at_most_one = |x: Expr<'b>| x.bits().smin(x.like(1.0).bits()).bitcast(Type::F32);
        let clamp = |color: Color<'b>| color.map(|x| low.map_or(x, |low| at_most_one(x.max(low))));
        let constant = field!(constants(old[0].builder()), Constants, blend_constants);
        Self {
            sources: sources.map(clamp),
            destination: texel::unpack(format, old),
            constant: clamp(load_array(&constant, Type::F32)),
        }
    }

    fn blend(&self, blends: [Blend; 2]) -> Color<'b> {
        array::from_fn(|index| {
            let blend = blends[usize::from(index == ALPHA)];
            self.component(blend, index, 1.0, self.destination[index], None)
        })
    }

    /// Blends unsigned normalised channels in units of their last bit, which spares scaling the
    /// destination down and up again, and most clamps.
    fn blend_in_steps(&self, format: &Format, blends: [Blend; 2], old: &[Expr<'b>]) -> Words<'b> {
        let mut words: Words = old.iter().map(|word| word.like(0)).collect();
        for (index, channel) in format.channels.iter().enumerate() {
            let Some(channel) = *channel else { continue };
            let (blend, most) = (blends[usize::from(index == ALPHA)], (1u32 << channel.bits) - 1);
            let stored = texel::field(old, channel, false).signed_to_float(Type::F32);
            // In a sum that starts from this, the bits above the fraction are the rounded result.
            let fraction = (22 - channel.bits).min(8);
            let bias = f64::from(3u32 << (22 - fraction)) + 0.5;
            let steps = self.component(blend, index, most.into(), stored, Some(bias));
            let steps = match blend.op {
                BlendOp::ADD if !is_convex(blend, index) => steps.min(bias + f64::from(most)),
                BlendOp::SUBTRACT | BlendOp::REVERSE_SUBTRACT => steps.max(bias),
                _ => steps,
            };
            let word = &mut words[channel.offset as usize / 32];
            *word = *word | ((steps.bits() >> fraction) & most) << (channel.offset % 32);
        }
        words
    }

    /// One component of the result times `scale`, plus `bias`. `destination` is scaled already.
    fn component(
        &self,
        blend: Blend,
        index: usize,
        scale: f64,
        destination: Expr<'b>,
        bias: Option<f64>,
    ) -> Expr<'b> {
        let source = self.sources[0][index];
        let bias = bias.map(|bias| source.like(bias));
        let biased = |value| bias.map_or(value, |bias| value + bias);
        let [source_sign, destination_sign] = match blend.op {
            BlendOp::MIN => return biased((source * scale).min(destination)),
            BlendOp::MAX => return biased((source * scale).max(destination)),
            BlendOp::SUBTRACT => [1.0, -1.0],
            BlendOp::REVERSE_SUBTRACT => [-1.0, 1.0],
            _ => [1.0, 1.0],
        };
        let terms = [
            (source, blend.source, source_sign * scale),
            (destination, blend.destination, destination_sign),
        ];
        let terms = terms.into_iter().filter(|&(_, factor, _)| factor != BlendFactor::ZERO);
        let sum = terms.fold(bias, |sum, (value, factor, scale)| {
            let factor = self.factor(factor, index) * scale;
            Some(sum.map_or(value * factor, |sum| value.mul_add(factor, sum)))
        });
        sum.unwrap_or(source.like(0.0))
    }

    fn factor(&self, factor: BlendFactor, index: usize) -> Expr<'b> {
        let ([source, second], destination) = (self.sources, self.destination);
        // With a signed format this reaches 2. Certified GPUs, and the CTS, do not clamp it.
        let rest = |x: Expr<'b>| 1.0 - x;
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
