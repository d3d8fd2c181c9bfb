//! The values of all graphics state, whether a pipeline, a library or a command gave them.

use std::array;

use ash::vk;
use smallvec::{Array, SmallVec};

use super::target::Formats;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Valid, members};
use crate::icd::image::formats::SAMPLE_COUNTS;
use crate::raster::{
    AdvancedBlend, Attribute, Blend, ColorOutput, DepthBias, DepthStencil, DrawState, FixedState,
    MAX_COLOR_ATTACHMENTS, Multisample, SampleLocations,
};

#[derive(Clone, Default)]
pub struct Values {
    /// What kernels read as they run.
    pub draw: DrawState,
    pub code: CodeValues,
}

/// The state that is compiled in, in the pieces in which Vulkan sets it.
#[derive(Clone, Default)]
pub struct CodeValues {
    pub attributes: Vec<Attribute>,
    /// A draw's own topology may differ from this one, but only within its class.
    pub topology: vk::PrimitiveTopology,
    /// Whether every draw discards its primitives, so that no fragment state counts.
    pub never_rasterizes: bool,
    pub polygon_mode: vk::PolygonMode,
    pub provoking_vertex: vk::ProvokingVertexModeEXT,
    pub line_mode: vk::LineRasterizationModeKHR,
    pub clamps_depth: bool,
    /// Unless this says otherwise, depth is clipped where it is not clamped.
    pub clips_depth: Option<bool>,
    /// None stands for one sample.
    pub samples: Option<vk::SampleCountFlags>,
    pub has_custom_locations: bool,
    pub sample_locations: SampleLocations,
    /// The complement of the sample mask.
    pub masked_samples: u32,
    /// 0 without sample shading.
    pub min_sample_shading: f32,
    pub alpha_to_coverage: bool,
    pub alpha_to_one: bool,
    /// None if any part of it is dynamic.
    pub depth_stencil: Option<DepthStencil>,
    pub formats: Formats,
    /// The output that goes to each attachment. None gives each the output with its own number.
    pub locations: Option<ByAttachment<u32>>,
    pub applies_logic_op: bool,
    pub logic_op: vk::LogicOp,
    pub blends: ByAttachment<bool>,
    pub equations: ByAttachment<vk::ColorBlendEquationEXT>,
    /// Each takes the place of its equation.
    pub advanced_blends: ByAttachment<Option<AdvancedBlend>>,
    /// Whether input attachments are read in the order of rasterisation.
    pub reads_in_order: bool,
    pub write_masks: ByAttachment<vk::ColorComponentFlags>,
    pub skips_writes: ByAttachment<bool>,
}

pub type ByAttachment<T> = [T; MAX_COLOR_ATTACHMENTS];

impl CodeValues {
    /// What the rasteriser compiles. State that can have no effect is left out, so that it makes
    /// no new code.
    pub fn to_fixed(&self) -> Result<FixedState> {
        let geometry = FixedState {
            attributes: self.attributes.clone(),
            topology: self.topology,
            polygon_mode: self.polygon_mode,
            is_last_vertex_provoking: self.provoking_vertex
                == vk::ProvokingVertexModeEXT::LAST_VERTEX,
            line_mode: self.line_mode,
            clamps_depth: self.clamps_depth,
            skips_depth_clip: self.clips_depth.map_or(self.clamps_depth, |clips| !clips),
            ..FixedState::default()
        };
        if self.never_rasterizes {
            return Ok(geometry);
        }
        Ok(FixedState {
            multisample: self.multisample()?,
            colors: array::from_fn(|attachment| self.color_output(attachment)),
            logic_op: self.applies_logic_op.then_some(self.logic_op),
            read_formats: self.reads_in_order.then_some(self.formats.colors),
            depth_format: self.formats.depth,
            has_stencil: self.formats.stencil != vk::Format::UNDEFINED,
            depth_stencil: self.depth_stencil,
            ..geometry
        })
    }

    fn multisample(&self) -> Result<Multisample> {
        let count = self.samples.unwrap_or(vk::SampleCountFlags::TYPE_1);
        let samples = count.as_raw();
        if !SAMPLE_COUNTS.contains(count) || !samples.is_power_of_two() {
            return Err(Error::Usage("rasterizationSamples is not a count that the device has"));
        }
        Ok(Multisample {
            samples,
            custom_locations: self.has_custom_locations.then_some(self.sample_locations),
            mask: !self.masked_samples,
            shades_samples: self.min_sample_shading * samples as f32 > 1.0,
            alpha_to_coverage: self.alpha_to_coverage,
            alpha_to_one: self.alpha_to_one,
        })
    }

    fn color_output(&self, attachment: usize) -> Option<ColorOutput> {
        let (format, write_mask) = (self.formats.colors[attachment], self.write_masks[attachment]);
        let location = self.locations.map_or(attachment as u32, |all| all[attachment]);
        let is_written = format != vk::Format::UNDEFINED
            && location != vk::ATTACHMENT_UNUSED
            && !(write_mask.is_empty() || self.skips_writes[attachment]);
        let given = self.equations[attachment];
        let blend = [
            (given.src_color_blend_factor, given.dst_color_blend_factor, given.color_blend_op),
            (given.src_alpha_blend_factor, given.dst_alpha_blend_factor, given.alpha_blend_op),
        ]
        .map(|(source, destination, op)| Blend { source, destination, op });
        let blend = self.blends[attachment].then_some(blend);
        let other_location = Some(location).filter(|&location| location != attachment as u32);
        let advanced = blend.and(self.advanced_blends[attachment]);
        is_written.then_some(ColorOutput { format, write_mask, blend, advanced, other_location })
    }
}

members! {
    vk::SampleLocationsInfoEXT<'a> {
        locations: &'a [vk::SampleLocationEXT] = p_sample_locations[sample_locations_count],
    }
    vk::RenderingAttachmentLocationInfoKHR<'a> {
        locations: &'a [u32] = p_color_attachment_locations[color_attachment_count],
    }
}

/// For [`CodeValues::locations`].
pub fn locations(
    info: Valid<vk::RenderingAttachmentLocationInfoKHR>,
) -> Result<Option<ByAttachment<u32>>> {
    let (mut all, given) = ([vk::ATTACHMENT_UNUSED; _], info.locations());
    set_attachments(&mut all, 0, given.iter().copied())?;
    Ok((!given.is_empty()).then_some(all))
}

/// Sets the values of consecutive attachments.
pub fn set_attachments<T>(
    all: &mut ByAttachment<T>,
    first: u32,
    given: impl ExactSizeIterator<Item = T>,
) -> Result<()> {
    let range = first as usize..first as usize + given.len();
    let places = all.get_mut(range).ok_or(super::target::TOO_MANY_COLORS)?;
    places.iter_mut().zip(given).for_each(|(place, value)| *place = value);
    Ok(())
}

/// `count` items of a list from `first` on. The list grows to hold them, up to `limit` items.
pub fn items<A: Array<Item: Clone + Default>>(
    list: &mut SmallVec<A>,
    first: u32,
    count: usize,
    limit: usize,
) -> Result<&mut [A::Item]> {
    let range = first as usize..first as usize + count;
    if range.end > limit {
        return Err(Error::Usage("a viewport, scissor or vertex binding is past its limit"));
    }
    if list.len() < range.end {
        list.resize(range.end, Default::default());
    }
    Ok(&mut list[range])
}

pub fn depth_bias(
    [constant, clamp, slope]: [f32; 3],
    unit: Option<Valid<vk::DepthBiasRepresentationInfoEXT>>,
) -> DepthBias {
    let unit = unit.as_deref().copied().unwrap_or_default();
    DepthBias {
        constant,
        clamp,
        slope,
        representation: unit.depth_bias_representation,
        is_exact: unit.depth_bias_exact != vk::FALSE,
    }
}

/// Those of the first pixel, each rounded down to a sixteenth.
pub fn sample_locations(info: Valid<vk::SampleLocationsInfoEXT>) -> SampleLocations {
    let given = |sample: usize| info.locations().get(sample).map_or([0.5; 2], |at| [at.x, at.y]);
    array::from_fn(|sample| given(sample).map(|at| ((at * 16.0) as u8).min(15)))
}

/// The list of the same kind of primitive. All topologies with the same one can share their code.
pub fn class_of(topology: vk::PrimitiveTopology) -> vk::PrimitiveTopology {
    use vk::PrimitiveTopology as T;
    match topology {
        T::LINE_STRIP | T::LINE_LIST_WITH_ADJACENCY | T::LINE_STRIP_WITH_ADJACENCY => T::LINE_LIST,
        T::POINT_LIST | T::LINE_LIST | T::PATCH_LIST => topology,
        _ => T::TRIANGLE_LIST,
    }
}
