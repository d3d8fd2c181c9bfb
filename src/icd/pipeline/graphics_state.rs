//! Reads the state of a graphics pipeline.
//!
//! Vulkan ignores many pointers when the state behind them is dynamic or can have no effect.
//! Applications leave those dangling, so none is followed before that has been ruled out.

use ash::vk::{self, DynamicState as Dynamic, FALSE};

use crate::icd::draw::state::{Values, items};
use crate::icd::draw::target::Formats;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Ref, Valid, members};
use crate::icd::image::{self, formats::SAMPLE_COUNTS};
use crate::icd::render_pass::RenderPass;
use crate::raster::{
    Attribute, Blend, ColorOutput, DepthBias, DepthStencil, FixedState, MAX_VERTEX_INPUTS,
    MAX_VIEWPORTS, Multisample, Slot, StencilOps, StencilValues,
};

/// The dynamic states that are parts of [`DepthStencil`].
const DEPTH_STENCIL_STATES: [Dynamic; 6] = [
    Dynamic::DEPTH_TEST_ENABLE,
    Dynamic::DEPTH_WRITE_ENABLE,
    Dynamic::DEPTH_COMPARE_OP,
    Dynamic::DEPTH_BOUNDS_TEST_ENABLE,
    Dynamic::STENCIL_TEST_ENABLE,
    Dynamic::STENCIL_OP,
];

#[derive(Default)]
pub struct PipelineState {
    pub fixed: FixedState,
    pub values: Values,
    pub dynamic: Vec<Dynamic>,
    /// False if every draw discards its primitives.
    pub can_rasterize: bool,
}

members! {
    vk::GraphicsPipelineCreateInfo<'a> {
        vertex_input: Option<Valid<'a, vk::PipelineVertexInputStateCreateInfo<'a>>> =
            p_vertex_input_state,
        input_assembly: Option<Valid<'a, vk::PipelineInputAssemblyStateCreateInfo<'a>>> =
            p_input_assembly_state,
        viewport: Option<Valid<'a, vk::PipelineViewportStateCreateInfo<'a>>> = p_viewport_state,
        rasterization: Option<Valid<'a, vk::PipelineRasterizationStateCreateInfo<'a>>> =
            p_rasterization_state,
        multisample: Option<Valid<'a, vk::PipelineMultisampleStateCreateInfo<'a>>> =
            p_multisample_state,
        depth_stencil: Option<Valid<'a, vk::PipelineDepthStencilStateCreateInfo<'a>>> =
            p_depth_stencil_state,
        color_blend: Option<Valid<'a, vk::PipelineColorBlendStateCreateInfo<'a>>> =
            p_color_blend_state,
        dynamic: Option<Valid<'a, vk::PipelineDynamicStateCreateInfo<'a>>> = p_dynamic_state,
        render_pass: Option<Ref<'a, RenderPass>> = render_pass,
    }
    vk::PipelineDynamicStateCreateInfo<'a> {
        states: &'a [Dynamic] = p_dynamic_states[dynamic_state_count],
    }
    vk::PipelineVertexInputStateCreateInfo<'a> {
        bindings: &'a [vk::VertexInputBindingDescription] =
            p_vertex_binding_descriptions[vertex_binding_description_count],
        attributes: &'a [vk::VertexInputAttributeDescription] =
            p_vertex_attribute_descriptions[vertex_attribute_description_count],
    }
    vk::PipelineVertexInputDivisorStateCreateInfoKHR<'a> {
        divisors: &'a [vk::VertexInputBindingDivisorDescriptionKHR] =
            p_vertex_binding_divisors[vertex_binding_divisor_count],
    }
    vk::PipelineViewportStateCreateInfo<'a> {
        viewports: &'a [vk::Viewport] = p_viewports[viewport_count],
        scissors: &'a [vk::Rect2D] = p_scissors[scissor_count],
    }
    vk::PipelineMultisampleStateCreateInfo<'a> { mask: Option<Valid<'a, u32>> = p_sample_mask }
    vk::PipelineColorBlendStateCreateInfo<'a> {
        attachments: &'a [vk::PipelineColorBlendAttachmentState] = p_attachments[attachment_count],
    }
    vk::PipelineRenderingCreateInfo<'a> {
        colors: &'a [vk::Format] = p_color_attachment_formats[color_attachment_count],
    }
}

impl PipelineState {
    pub fn new(info: Valid<vk::GraphicsPipelineCreateInfo>) -> Result<Self> {
        let dynamic = info.dynamic().map(|dynamic| dynamic.states().to_vec()).unwrap_or_default();
        let mut state = Self { dynamic, ..Default::default() };
        state.read_vertex_input(required(info.vertex_input())?)?;
        state.read_input_assembly(&*required(info.input_assembly())?);
        state.read_rasterization(required(info.rasterization())?);
        if !state.can_rasterize {
            return Ok(state);
        }
        state.read_viewports(required(info.viewport())?)?;
        state.fixed.multisample = info.multisample().map_or(Ok(Default::default()), multisample)?;

        let formats = attachment_formats(info)?;
        let is_used = |format: &vk::Format| *format != vk::Format::UNDEFINED;
        (state.fixed.depth_format, state.fixed.has_stencil) =
            (formats.depth, is_used(&formats.stencil));
        state.fixed.depth_stencil = Some(DepthStencil::default());
        if [formats.depth, formats.stencil].iter().any(is_used) {
            state.read_depth_stencil(&*required(info.depth_stencil())?);
        }
        if formats.colors.iter().any(is_used) {
            state.read_color_blend(required(info.color_blend())?, &formats);
        }
        Ok(state)
    }

    fn is_dynamic(&self, states: &[Dynamic]) -> bool {
        self.dynamic.iter().any(|state| states.contains(state))
    }

    fn read_vertex_input(
        &mut self,
        info: Valid<vk::PipelineVertexInputStateCreateInfo>,
    ) -> Result<()> {
        let buffers = &mut self.values.draw.vertex_buffers;
        for binding in info.bindings() {
            items(buffers, binding.binding, 1, MAX_VERTEX_INPUTS)?[0].stride = binding.stride;
        }
        let divisors = info.next::<vk::PipelineVertexInputDivisorStateCreateInfoKHR>();
        let divisors = divisors.map(|info| info.divisors()).unwrap_or_default();
        for attribute in info.attributes() {
            let &vk::VertexInputAttributeDescription { location, binding, format, offset } =
                attribute;
            let features = image::format(format)?.buffer_features();
            if !features.contains(vk::FormatFeatureFlags2::VERTEX_BUFFER) {
                return Err(Error::Format(format));
            }
            let source = info.bindings().iter().find(|source| source.binding == binding);
            let source = source.ok_or(Error::Usage("a vertex attribute has no binding"))?;
            let divisor = divisors.iter().find(|divisor| divisor.binding == binding);
            let divisor = (source.input_rate == vk::VertexInputRate::INSTANCE)
                .then(|| divisor.map_or(1, |divisor| divisor.divisor));
            self.fixed.attributes.push(Attribute { location, binding, format, offset, divisor });
        }
        Ok(())
    }

    fn read_input_assembly(&mut self, info: &vk::PipelineInputAssemblyStateCreateInfo) {
        self.fixed.topology = info.topology;
        self.values.draw.topology = info.topology;
        self.values.draw.restarts_primitives = info.primitive_restart_enable != FALSE;
    }

    fn read_rasterization(&mut self, info: Valid<vk::PipelineRasterizationStateCreateInfo>) {
        let discards = info.rasterizer_discard_enable != FALSE;
        self.can_rasterize = !discards || self.is_dynamic(&[Dynamic::RASTERIZER_DISCARD_ENABLE]);

        let (fixed, values) = (&mut self.fixed, &mut self.values);
        fixed.polygon_mode = info.polygon_mode;
        fixed.clamps_depth = info.depth_clamp_enable != FALSE;
        fixed.skips_depth_clip = info
            .next::<vk::PipelineRasterizationDepthClipStateCreateInfoEXT>()
            .map_or(fixed.clamps_depth, |clip| clip.depth_clip_enable == FALSE);
        fixed.is_last_vertex_provoking = info
            .next::<vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT>()
            .is_some_and(|it| it.provoking_vertex_mode == vk::ProvokingVertexModeEXT::LAST_VERTEX);

        values.draw.discards_primitives = discards;
        values.draw.cull_mode = info.cull_mode;
        values.draw.front_face = info.front_face;
        values.draw.line_width = info.line_width;
        values.biases_depth = info.depth_bias_enable != FALSE;
        values.depth_bias = DepthBias {
            constant: info.depth_bias_constant_factor,
            clamp: info.depth_bias_clamp,
            slope: info.depth_bias_slope_factor,
        };
    }

    /// Where only the values are dynamic, the lists still get their lengths.
    fn read_viewports(&mut self, info: Valid<vk::PipelineViewportStateCreateInfo>) -> Result<()> {
        if !self.is_dynamic(&[Dynamic::VIEWPORT_WITH_COUNT]) {
            let given = if self.is_dynamic(&[Dynamic::VIEWPORT]) { &[] } else { info.viewports() };
            let viewports = &mut self.values.draw.viewports;
            viewports.extend(given.iter().map(|&viewport| viewport.into()));
            items(viewports, 0, info.viewport_count as usize, MAX_VIEWPORTS)?;
        }
        if !self.is_dynamic(&[Dynamic::SCISSOR_WITH_COUNT]) {
            let given = if self.is_dynamic(&[Dynamic::SCISSOR]) { &[] } else { info.scissors() };
            let scissors = &mut self.values.draw.scissors;
            scissors.extend_from_slice(given);
            items(scissors, 0, info.scissor_count as usize, MAX_VIEWPORTS)?;
        }
        Ok(())
    }

    fn read_depth_stencil(&mut self, info: &vk::PipelineDepthStencilStateCreateInfo) {
        let faces = [info.front, info.back];
        let tests = DepthStencil {
            tests_depth: info.depth_test_enable != FALSE,
            writes_depth: info.depth_write_enable != FALSE,
            depth_compare: info.depth_compare_op,
            tests_bounds: info.depth_bounds_test_enable != FALSE,
            tests_stencil: info.stencil_test_enable != FALSE,
            stencil_ops: faces.map(|face| StencilOps {
                fail: face.fail_op,
                pass: face.pass_op,
                depth_fail: face.depth_fail_op,
                compare: face.compare_op,
            }),
        };
        self.fixed.depth_stencil = (!self.is_dynamic(&DEPTH_STENCIL_STATES)).then_some(tests);
        let draw = &mut self.values.draw;
        draw.depth_stencil = tests;
        draw.depth_bounds = [info.min_depth_bounds, info.max_depth_bounds];
        draw.stencil_values = faces.map(|face| StencilValues {
            compare_mask: face.compare_mask,
            write_mask: face.write_mask,
            reference: face.reference,
        });
    }

    fn read_color_blend(
        &mut self,
        info: Valid<vk::PipelineColorBlendStateCreateInfo>,
        formats: &Formats,
    ) {
        self.values.draw.blend_constants = info.blend_constants;
        self.fixed.logic_op = (info.logic_op_enable != FALSE).then_some(info.logic_op);
        let given = formats.colors.into_iter().zip(info.attachments());
        for (output, (format, state)) in self.fixed.colors.iter_mut().zip(given) {
            *output = (format != vk::Format::UNDEFINED).then(|| color_output(format, state));
        }
    }
}

fn required<T>(state: Option<T>) -> Result<T> {
    state.ok_or(Error::Usage("a graphics pipeline lacks a state structure that it needs"))
}

fn attachment_formats(info: Valid<vk::GraphicsPipelineCreateInfo>) -> Result<Formats> {
    if let Some(pass) = info.render_pass() {
        return Ok(pass.subpass(info.subpass)?.formats);
    }
    let mut formats = Formats::default();
    if let Some(rendering) = info.next::<vk::PipelineRenderingCreateInfo>() {
        formats.depth = rendering.depth_attachment_format;
        formats.stencil = rendering.stencil_attachment_format;
        for (at, &format) in rendering.colors().iter().enumerate() {
            formats.set(Slot::Color(at), format)?;
        }
    }
    Ok(formats)
}

fn multisample(info: Valid<vk::PipelineMultisampleStateCreateInfo>) -> Result<Multisample> {
    let samples = info.rasterization_samples.as_raw();
    if !SAMPLE_COUNTS.contains(info.rasterization_samples) || !samples.is_power_of_two() {
        return Err(Error::Usage("a pipeline must have 1 or 4 samples"));
    }
    Ok(Multisample {
        samples,
        mask: info.mask().map_or(u32::MAX, |mask| *mask),
        shades_samples: info.sample_shading_enable != FALSE
            && info.min_sample_shading * samples as f32 > 1.0,
        alpha_to_coverage: info.alpha_to_coverage_enable != FALSE,
        alpha_to_one: info.alpha_to_one_enable != FALSE,
    })
}

fn color_output(format: vk::Format, state: &vk::PipelineColorBlendAttachmentState) -> ColorOutput {
    let blend = [
        (state.src_color_blend_factor, state.dst_color_blend_factor, state.color_blend_op),
        (state.src_alpha_blend_factor, state.dst_alpha_blend_factor, state.alpha_blend_op),
    ]
    .map(|(source, destination, op)| Blend { source, destination, op });
    let blend = (state.blend_enable != FALSE).then_some(blend);
    ColorOutput { format, write_mask: state.color_write_mask, blend }
}
