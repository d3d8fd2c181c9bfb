//! Code that finds one texel which an operation touches, whatever the state of its descriptors.

use std::mem::offset_of;

use super::format::Format;
use super::state::{SamplerState, ViewState};
use super::view::View;
use crate::abi::{ImageDescriptor, SamplerDescriptor};
use crate::ir::image::{Action, ImageOp, ImageOperands};
use crate::ir::{Expr, Pointer, Space, Type};

pub struct TouchedTexel<'b> {
    /// It has one index, with a stride of 1.
    pub pointer: Pointer<'b>,
    pub bytes: Expr<'b>,
    /// False if it is outside, or if the view or the sampler is of a rare kind.
    pub is_found: Expr<'b>,
}

/// For a filter, it is the texel under the coordinates in the nearest level. `None` for a cube.
pub fn texel<'b>(
    op: ImageOp,
    [image, sampler]: [Pointer<'b>; 2],
    operands: &ImageOperands<'b>,
) -> Option<TouchedTexel<'b>> {
    if op.is_cube || op.asks_residency || op.action == Action::QueryLod {
        return None;
    }
    let (b, plain) = (image.base().builder(), ViewState::plain(&Format::all()[0]));
    let field = |offset: usize, ty| image.offset(offset as u32).load(ty);
    let state = field(offset_of!(ImageDescriptor, state), Type::I32);
    let rare = ViewState { is_huge: true, shows_blocks: true, ..plain }.to_bits() ^ plain.to_bits();
    let sizes =
        Format::all().iter().map(|it| if it.ycbcr().is_some() { 0 } else { it.bytes as u8 });
    let mut sizes: Vec<_> = [0].into_iter().chain(sizes).collect();
    sizes.resize(sizes.len().next_multiple_of(4), 0);
    let size = b.table(sizes).index(state >> plain.to_bits().ilog2(), 1);
    let bytes = size.load(Type::I8).resize_unsigned(Type::I32);
    let mut is_found = (state & rare).eq(0) & bytes.ne(0);

    let view = View {
        state: ViewState { is_mipmapped: true, has_min_lod: true, ..plain },
        descriptor: image.clone(),
    };
    let (mut number, mut layer) = (operands.lod, operands.layer);
    if op.action.has_sampler() {
        number = nearest_level(&view, &sampler, op, operands);
        layer = (layer + 0.5).float_to_unsigned(Type::I32).umin(view.layers() - 1);
        let unnormalized = SamplerState { is_unnormalized: true, ..Default::default() }.to_bits()
            ^ SamplerState::default().to_bits();
        let state = sampler.offset(offset_of!(SamplerDescriptor, state) as u32).load(Type::I32);
        is_found = is_found & (state & unnormalized).eq(0);
    }
    let level = view.level(number, layer);
    let mut at = operands.coordinates[..op.dimensions.into()].to_vec();
    for ((at, side), offset) in at.iter_mut().zip(level.extent).zip(operands.offset) {
        if op.action.has_sampler() {
            is_found = is_found & at.ge(0.0);
            *at = (*at * side.signed_to_float(Type::F32)).float_to_signed(Type::I32) + offset;
        }
        is_found = is_found & at.ult(side);
    }
    let memory = Pointer::new(
        Space::Buffer,
        field(offset_of!(ImageDescriptor, base), Type::I64),
        field(offset_of!(ImageDescriptor, size), Type::I32),
    );
    Some(TouchedTexel {
        pointer: memory.index(level.index(&at) * bytes, 1),
        bytes,
        is_found: is_found & number.ult(view.levels()) & layer.ult(view.layers()),
    })
}

fn nearest_level<'b>(
    view: &View<'b>,
    sampler: &Pointer<'b>,
    op: ImageOp,
    operands: &ImageOperands<'b>,
) -> Expr<'b> {
    let (b, setting) =
        (view.builder(), |offset: usize| sampler.offset(offset as u32).load(Type::F32));
    let Action::Sample { has_gradients, .. } = op.action else { return b.u32(0) };
    let mut lod = operands.lod + setting(offset_of!(SamplerDescriptor, lod_bias));
    if has_gradients {
        let extent =
            view.level(b.u32(0), b.u32(0)).extent.map(|side| side.signed_to_float(Type::F32));
        let [x, y] = operands.gradients.map(|gradient| {
            let steps = gradient.into_iter().zip(extent).map(|(change, side)| change * side);
            steps.fold(b.float(Type::F32, 0.0), |sum, step| sum + step * step)
        });
        // A float's bits are nearly its logarithm.
        let logarithm =
            x.max(y).bits().signed_to_float(Type::F32) * (0.5 / f64::from(1 << 23)) - 63.5;
        lod = (lod + logarithm).max(operands.min_lod);
    }
    let lod = lod.max(setting(offset_of!(SamplerDescriptor, min_lod)));
    let lod = lod.min(setting(offset_of!(SamplerDescriptor, max_lod))).max(view.min_lod());
    (lod + 0.5).float_to_unsigned(Type::I32).umin(view.levels() - 1)
}
