//! The options of `--sampler`.

use anyhow::{Context, Result, bail, ensure};
use ash::vk;

use crate::format::Format;
use crate::scalar::Kind;
use crate::vulkan::{Sampler, enumerant};

/// Filters linearly, and repeats.
pub fn default() -> Sampler {
    Sampler::default().mag_filter(vk::Filter::LINEAR).min_filter(vk::Filter::LINEAR)
}

/// Vulkan does not filter integers.
pub fn for_format(sampler: Sampler, format: &Format) -> Sampler {
    if format.shader_kind() == Kind::Float {
        return sampler;
    }
    sampler.mag_filter(vk::Filter::NEAREST).min_filter(vk::Filter::NEAREST)
}

pub fn uses_mipmaps(sampler: &Sampler) -> bool {
    sampler.max_lod > 0.0
}

/// Changes `sampler` as the options in `text` say.
pub fn apply(text: &str, sampler: &mut Sampler) -> Result<()> {
    for option in text.split(',').map(str::trim) {
        *sampler = with_option(*sampler, option)?;
    }
    if sampler.unnormalized_coordinates == vk::TRUE {
        let is_plain = !uses_mipmaps(sampler)
            && sampler.anisotropy_enable | sampler.compare_enable == vk::FALSE;
        use vk::SamplerAddressMode as Mode;
        let clamps = matches!(sampler.address_mode_u, Mode::CLAMP_TO_EDGE | Mode::CLAMP_TO_BORDER);
        ensure!(is_plain, "unnormalized rules out mipmap, anisotropy and compare");
        ensure!(clamps, "unnormalized needs clamp-to-edge or clamp-to-border");
    }
    if uses_mipmaps(sampler) && sampler.min_filter == vk::Filter::LINEAR {
        sampler.mipmap_mode = vk::SamplerMipmapMode::LINEAR;
    } else {
        sampler.mipmap_mode = vk::SamplerMipmapMode::NEAREST;
    }
    Ok(())
}

fn with_option(sampler: Sampler, option: &str) -> Result<Sampler> {
    if let Some(filter) = enumerant(option, vk::Filter::from_raw) {
        return Ok(sampler.mag_filter(filter).min_filter(filter));
    }
    if let Some(mode) = enumerant(option, vk::SamplerAddressMode::from_raw) {
        return Ok(sampler.address_mode_u(mode).address_mode_v(mode).address_mode_w(mode));
    }
    let border = |name: &str| enumerant(name, vk::BorderColor::from_raw);
    if let Some(color) = border(option).or_else(|| border(&format!("float-{option}"))) {
        return Ok(sampler.border_color(color));
    }
    Ok(match option.split_once(':') {
        None if option == "mipmap" => sampler.max_lod(vk::LOD_CLAMP_NONE),
        None if option == "unnormalized" => sampler.unnormalized_coordinates(true),
        Some(("anisotropy", ratio)) => {
            let ratio = ratio.parse().ok().filter(|&ratio| ratio >= 1.0);
            sampler
                .anisotropy_enable(true)
                .max_anisotropy(ratio.context("anisotropy is a number from 1 up")?)
        }
        Some(("compare", name)) => {
            let comparison = enumerant(name, vk::CompareOp::from_raw);
            let wrong =
                || format!("`{name}` is not a comparison, such as less or greater-or-equal");
            sampler.compare_enable(true).compare_op(comparison.with_context(wrong)?)
        }
        _ => bail!("`{option}` is not an option of a sampler; --help lists them"),
    })
}
