//! A sampler in AmberScript's words.

use ash::vk;

use super::Refusal;
use crate::abi::SamplerDescriptor;
use crate::image::state::SamplerState;

const ONE: u32 = 1f32.to_bits();
const BORDERS: [([u32; 4], &str); 5] = [
    ([0; 4], "float_transparent_black"),
    ([0, 0, 0, ONE], "float_opaque_black"),
    ([ONE; 4], "float_opaque_white"),
    ([0, 0, 0, 1], "int_opaque_black"),
    ([1; 4], "int_opaque_white"),
];

/// What follows the name in a `SAMPLER` statement.
pub(super) fn describe(sampler: &SamplerDescriptor) -> Result<String, Refusal> {
    let state = SamplerState::from_bits(sampler.state);
    let border = BORDERS.iter().find(|border| border.0 == sampler.border);
    let (_, border) = border.ok_or(Refusal::Inexpressible("a custom border colour"))?;
    let averages = state.reduction == vk::SamplerReductionMode::WEIGHTED_AVERAGE;
    if !averages || state.has_seams {
        return Err(Refusal::Inexpressible("a sampler's reduction or seams"));
    }
    if state.conversion != Default::default() {
        return Err(Refusal::Inexpressible("a Y′CbCr conversion"));
    }
    let [magnifier, minifier] = [state.magnifies_linearly, state.minifies_linearly]
        .map(|is_linear| if is_linear { "linear" } else { "nearest" });
    let [u, v, w] = state.address_modes.map(lower_case);
    let coordinates = match state.is_unnormalized {
        true => "UNNORMALIZED_COORDS".into(),
        false => format!("MIN_LOD {} MAX_LOD {}", sampler.min_lod, sampler.max_lod),
    };
    let comparison = match state.compare {
        vk::CompareOp::ALWAYS => String::new(),
        other => format!(" COMPARE on COMPARE_OP {}", lower_case(other)),
    };
    let own = [
        (state.blends_levels && sampler.max_lod > 0.0).then(|| " MIPMAP_MODE linear".into()),
        (sampler.lod_bias != 0.0).then(|| format!(" LOD_BIAS {}", sampler.lod_bias)),
        state.is_anisotropic.then(|| format!(" ANISOTROPY {}", sampler.max_anisotropy)),
    ];
    let own: String = own.into_iter().flatten().collect();
    Ok(format!(
        "MAG_FILTER {magnifier} MIN_FILTER {minifier} ADDRESS_MODE_U {u} ADDRESS_MODE_V {v} \
         ADDRESS_MODE_W {w} BORDER_COLOR {border} {coordinates}{comparison}{own}"
    ))
}

pub(super) fn lower_case(enumerant: impl std::fmt::Debug) -> String {
    format!("{enumerant:?}").to_lowercase()
}
