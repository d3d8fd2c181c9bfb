//! Sampling, as the specification's chapter "Image Operations" lays it out: the level of detail
//! chooses levels and a filter, coordinates choose texels, and the filter combines those.

pub mod axis;
mod cube;
mod edges;
pub mod fetch;
pub mod filter;
mod lod;
mod ycbcr;

use std::mem::offset_of;

use ash::vk::{self, SamplerAddressMode as Mode};
use smallvec::SmallVec;

use self::axis::{Axis, Footprint, Weight, nearest_integer};
use self::cube::Face;
use self::fetch::Texels;
use self::filter::Filter;
use self::lod::Detail;
use super::format::Numeric;
use super::state::SamplerState;
use super::texel::{self, Color};
use super::view::View;
use crate::abi::{ImageDescriptor, SamplerDescriptor};
use crate::ir::image::{Action, ImageOp, ImageOperands};
use crate::ir::{Expr, Pointer, Type, maths};

pub struct Sampler<'b> {
    pub state: SamplerState,
    /// To a [`SamplerDescriptor`].
    pub descriptor: Pointer<'b>,
}

/// Coordinates, or their changes: one for each dimension of the image, or of a cube's face.
type Point<'b> = SmallVec<[Expr<'b>; 3]>;

/// One sampling operation, with its operands in the terms of one layer.
struct Lookup<'a, 'b> {
    view: &'a View<'b>,
    state: SamplerState,
    filter: Filter<'a, 'b>,
    /// For a cube, this is the layer of its first face.
    layer: Expr<'b>,
    face: Option<Face<'b>>,
    offset: Option<[Expr<'b>; 3]>,
    /// The sampler's least and greatest level of detail.
    lod_range: [Expr<'b>; 2],
    /// Whether the shader asks for a constant level of detail.
    has_fixed_lod: bool,
}

impl<'b> Sampler<'b> {
    /// Carries out an action that has a sampler.
    pub fn sample(&self, view: &View<'b>, op: ImageOp, operands: &ImageOperands<'b>) -> Color<'b> {
        let face = op.is_cube.then(|| Face::facing(operands.coordinates));
        let flat = |vector: [Expr<'b>; 3]| Point::from_slice(&vector[..op.dimensions.into()]);
        let point = face.map_or_else(|| flat(operands.coordinates), |face| face.point());
        let gradients = || {
            operands
                .gradients
                .map(|change| face.map_or_else(|| flat(change), |face| face.gradient(change)))
        };
        let lookup = self.lookup(view, op, operands, face);
        let finish =
            |color| ycbcr::convert(lookup.state.conversion, view.state.format, view.swizzle(color));
        match op.action {
            Action::Gather { component, .. } => lookup.gather(&point, component.into()),
            Action::Sample { has_gradients: false, .. } => {
                finish(lookup.at_lod(&point, operands.lod + self.bias(None)))
            }
            action => {
                let detail = Detail::new(view, &gradients(), self.max_anisotropy(&lookup.state));
                let biased = detail.doubled_lod.mul_add(0.5, self.bias(Some(operands.lod)));
                if action == Action::QueryLod {
                    return [lookup.level_accessed(biased), biased, biased, biased];
                }
                let has_limit =
                    operands.min_lod.constant() != Some(f32::NEG_INFINITY.to_bits().into());
                let lod = if has_limit { biased.max(operands.min_lod) } else { biased };
                finish(detail.average(&point, |point| lookup.at_lod(point, lod)))
            }
        }
    }

    fn lookup<'a>(
        &self,
        view: &'a View<'b>,
        op: ImageOp,
        operands: &ImageOperands<'b>,
        face: Option<Face<'b>>,
    ) -> Lookup<'a, 'b> {
        let format = view.state.format;
        let (compares, has_offset) = op.action.options();
        let state = match format.is_integer() {
            true => SamplerState {
                is_unnormalized: self.state.is_unnormalized,
                has_seams: self.state.has_seams,
                address_modes: self.state.address_modes,
                ..Default::default()
            },
            false => self.state,
        };
        let wrapped_axes = match op.is_cube {
            true if state.has_seams => 2,
            true => 0,
            false => op.dimensions.into(),
        };
        let modes = &state.address_modes[..wrapped_axes];
        let reference = match format.numeric {
            Numeric::Unorm => maths::clamp(operands.reference, 0.0, 1.0),
            _ => operands.reference,
        };
        let filter = Filter {
            view,
            reduction: state.reduction,
            border: modes.contains(&Mode::CLAMP_TO_BORDER).then(|| self.border(view)),
            comparison: (compares && !format.is_integer()).then_some((state.compare, reference)),
        };
        let faces = if op.is_cube { cube::FACES } else { 1 };
        let layer = match op.is_arrayed {
            true => {
                let last = (view.layers().udiv(faces) - 1).signed_to_float(Type::F32);
                nearest_integer(operands.layer.max(0.0).min(last)) * faces
            }
            false => view.builder().u32(0),
        };
        let lod_range =
            [offset_of!(SamplerDescriptor, min_lod), offset_of!(SamplerDescriptor, max_lod)]
                .map(|offset| self.number(offset));
        let offset = has_offset.then_some(operands.offset);
        let has_fixed_lod = matches!(op.action, Action::Sample { has_gradients: false, .. })
            && operands.lod.constant().is_some();
        Lookup { view, state, filter, layer, face, offset, lod_range, has_fixed_lod }
    }

    /// The border colour, as a texel of the view's format would hold it.
    fn border(&self, view: &View<'b>) -> Color<'b> {
        let format = view.state.format;
        texel::fill(format, view.builder(), |index, _| {
            let offset = offset_of!(SamplerDescriptor, border) + 4 * index;
            let value = self.descriptor.offset(offset as u32).load(texel::component_type(format));
            match format.numeric {
                Numeric::Unorm | Numeric::Srgb => maths::clamp(value, 0.0, 1.0),
                Numeric::Snorm => maths::clamp(value, -1.0, 1.0),
                Numeric::Ufloat => value.max(0.0),
                _ => value,
            }
        })
    }

    fn bias(&self, shader_bias: Option<Expr<'b>>) -> Expr<'b> {
        let own = self.number(offset_of!(SamplerDescriptor, lod_bias));
        let bias = shader_bias.map_or(own, |bias| own + bias);
        maths::clamp(bias, -f64::from(MAX_LOD_BIAS), MAX_LOD_BIAS.into())
    }

    fn max_anisotropy(&self, state: &SamplerState) -> Option<Expr<'b>> {
        let most = || self.number(offset_of!(SamplerDescriptor, max_anisotropy));
        state.is_anisotropic.then(|| maths::clamp(most(), 1.0, MAX_ANISOTROPY.into()))
    }

    fn number(&self, offset: usize) -> Expr<'b> {
        self.descriptor.offset(offset as u32).load(Type::F32)
    }
}

/// Whether gradients can change what is sampled through the descriptors of a view and a sampler.
pub fn uses_gradients<'b>(view: &Pointer<'b>, sampler: &Pointer<'b>) -> Expr<'b> {
    let levels = view.offset(offset_of!(ImageDescriptor, levels) as u32).load(Type::I32);
    let state = sampler.offset(offset_of!(SamplerDescriptor, state) as u32).load(Type::I32);
    let plain = SamplerState::default();
    let has = |flag: SamplerState| (state & (flag.to_bits() ^ plain.to_bits())).ne(0);
    let magnifies = has(SamplerState { magnifies_linearly: true, ..plain });
    let minifies = has(SamplerState { minifies_linearly: true, ..plain });
    levels.ugt(1) | (magnifies ^ minifies) | has(SamplerState { is_anisotropic: true, ..plain })
}

/// `maxSamplerLodBias`.
pub const MAX_LOD_BIAS: f32 = 16.0;
/// `maxSamplerAnisotropy`.
pub const MAX_ANISOTROPY: f32 = 16.0;

impl<'b> Lookup<'_, 'b> {
    /// `lod` is yet to be clamped.
    fn at_lod(&self, point: &[Expr<'b>], lod: Expr<'b>) -> Color<'b> {
        let b = self.view.builder();
        let SamplerState { magnifies_linearly, minifies_linearly, .. } = self.state;
        if magnifies_linearly == minifies_linearly {
            return self.in_levels(point, lod, minifies_linearly);
        }
        let color = texel::zeros(self.view.state.format, b).map(|zero| b.variable(zero));
        b.begin_if(lod.max(self.lod_range[0]).min(self.lod_range[1]).gt(0.0));
        texel::assign(color, self.in_levels(point, lod, minifies_linearly));
        b.begin_else();
        let magnified = match self.view.state.has_min_lod {
            true => self.in_levels(point, lod, magnifies_linearly),
            false => self.in_level(point, b.u32(0), magnifies_linearly),
        };
        texel::assign(color, magnified);
        b.end();
        color.map(|component| component.get())
    }

    fn in_levels(&self, point: &[Expr<'b>], lod: Expr<'b>, is_linear: bool) -> Color<'b> {
        let b = self.view.builder();
        if !self.view.state.is_mipmapped {
            return self.in_level(point, b.u32(0), is_linear);
        }
        let level = self.level_accessed(lod);
        if !self.state.blends_levels {
            return self.in_level(point, nearest_integer(level), is_linear);
        }
        let (finer, weight) = Weight::split(level);
        let fine = self.in_level(point, finer, is_linear);
        let color = fine.map(|component| b.variable(component));
        b.when(weight.steps.ne(0), || {
            let coarse = self.in_level(point, finer + 1, is_linear);
            texel::assign(color, self.filter.mix(fine, coarse, weight));
        });
        color.map(|component| component.get())
    }

    /// An `F32`, which is whole unless levels are blended.
    fn level_accessed(&self, lod: Expr<'b>) -> Expr<'b> {
        // The sampler's clamp and the view's become one, whose ends are the same in all lanes.
        let [low, high] = self.lod_range.map(|end| end.max(self.view.min_lod()));
        let level = lod.max(low).min(high.min((self.view.levels() - 1).signed_to_float(Type::F32)));
        // Vulkan allows either level at exactly one half. GPUs take the coarser.
        if self.state.blends_levels { level } else { (level + 0.5).floor() }
    }

    fn in_level(&self, point: &[Expr<'b>], level: Expr<'b>, is_linear: bool) -> Color<'b> {
        if let Some(planes) = self.view.state.format.ycbcr() {
            let place = (point, self.layer);
            return ycbcr::reconstruct(self.view, planes, self.state.conversion, place, is_linear);
        }
        self.filter.apply(&self.texels(point, level, Footprint::of_filter(is_linear)))
    }

    fn gather(&self, point: &[Expr<'b>], component: usize) -> Color<'b> {
        let (b, format) = (self.view.builder(), self.view.state.format);
        let texels = self.texels(point, b.u32(0), Footprint::Gather);
        let (is_shown, hidden) = (
            self.view.shows_level(b.u32(0)),
            texel::fill(format, b, |_, _| texel::number(format, b, 0)),
        );
        let mut colors = self.filter.colors(&texels);
        for color in &mut colors {
            *color = std::array::from_fn(|i| is_shown.select(color[i], hidden[i]));
        }
        // Anticlockwise from the lower left. An image that is not 2D has no such order.
        [2, 3, 1, 0].map(|corner| self.view.swizzle(colors[corner % colors.len()])[component % 4])
    }

    fn texels(&self, point: &[Expr<'b>], level: Expr<'b>, footprint: Footprint) -> Texels<'b> {
        let mut level = match self.face {
            Some(face) if self.state.has_seams => {
                self.view.level(level, self.layer + face.number())
            }
            Some(face) => {
                let level = self.view.level(level, self.layer);
                return face.texels(point, level, self.view.layer_pitch(), footprint);
            }
            None => self.view.level(level, self.layer),
        };
        level.is_shared |= self.has_fixed_lod;
        let along = |(axis, &at): (usize, &Expr<'b>)| {
            let (size, mode) = (level.extent[axis], self.state.address_modes[axis]);
            match self.state.is_unnormalized {
                true => Axis::in_texels(at, size, mode, footprint),
                false => Axis::new(at, self.offset.map(|by| by[axis]), size, mode, footprint),
            }
        };
        Texels::in_level(point.iter().enumerate().map(along).collect(), level)
    }
}

/// The result of a depth test of `reference` against `stored`, both `F32`.
pub fn compare<'b>(op: vk::CompareOp, reference: Expr<'b>, stored: Expr<'b>) -> Expr<'b> {
    match op {
        vk::CompareOp::LESS => reference.lt(stored),
        vk::CompareOp::EQUAL => reference.eq(stored),
        vk::CompareOp::LESS_OR_EQUAL => reference.le(stored),
        vk::CompareOp::GREATER => reference.gt(stored),
        vk::CompareOp::NOT_EQUAL => reference.ne(stored),
        vk::CompareOp::GREATER_OR_EQUAL => reference.ge(stored),
        _ => stored.builder().bool(op == vk::CompareOp::ALWAYS),
    }
}
