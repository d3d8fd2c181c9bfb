//! Reads the state that a `VkGraphicsPipelineCreateInfo` gives.
//!
//! Vulkan ignores many pointers when the state behind them is dynamic, belongs to another part of
//! the pipeline or can have no effect. Applications leave those dangling, so none is followed before
//! that has been ruled out.

use ash::vk::{self, DynamicState as Dynamic, FALSE, GraphicsPipelineLibraryFlagsEXT as Parts};

use crate::icd::draw::pieces::{
    FRAGMENT_OUTPUT, FRAGMENT_SHADER, PRE_RASTERIZATION, Pieces, VERTEX_INPUT,
};
use crate::icd::draw::target::Formats;
use crate::icd::draw::values::{
    Values, depth_bias, items, locations, sample_locations, set_attachments,
};
use crate::icd::draw::vertex_input;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Ref, Valid, members};
use crate::icd::render_pass::RenderPass;
use crate::raster::{
    AdvancedBlend, DepthStencil, LineStipple, MAX_VIEWPORTS, StencilOps, StencilValues,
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

members! {
    vk::GraphicsPipelineCreateInfo<'a> {
        vertex_input: Option<Valid<'a, vk::PipelineVertexInputStateCreateInfo<'a>>> =
            p_vertex_input_state,
        input_assembly: Option<Valid<'a, vk::PipelineInputAssemblyStateCreateInfo<'a>>> =
            p_input_assembly_state,
        tessellation: Option<Valid<'a, vk::PipelineTessellationStateCreateInfo<'a>>> =
            p_tessellation_state,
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
    vk::PipelineViewportStateCreateInfo<'a> {
        viewports: &'a [vk::Viewport] = p_viewports[viewport_count],
        scissors: &'a [vk::Rect2D] = p_scissors[scissor_count],
    }
    vk::PipelineMultisampleStateCreateInfo<'a> { mask: Option<Valid<'a, u32>> = p_sample_mask }
    vk::PipelineColorBlendStateCreateInfo<'a> {
        attachments: &'a [vk::PipelineColorBlendAttachmentState] = p_attachments[attachment_count],
    }
    vk::PipelineColorWriteCreateInfoEXT<'a> {
        enables: &'a [vk::Bool32] = p_color_write_enables[attachment_count],
    }
    vk::PipelineRenderingCreateInfo<'a> {
        colors: &'a [vk::Format] = p_color_attachment_formats[color_attachment_count],
    }
}

/// Adds what one create info gives to the values of the libraries that it links.
pub struct Reader<'a, 'v> {
    pub info: Valid<'a, vk::GraphicsPipelineCreateInfo<'a>>,
    pub values: &'v mut Values,
    /// The parts that `info` gives, and those that the libraries do.
    pub own: Parts,
    pub linked: Parts,
    pub tessellates: bool,
    pub has_meshes: bool,
}

impl<'a> Reader<'a, '_> {
    /// Returns the pieces that are dynamic.
    pub fn read(mut self) -> Result<Pieces> {
        if self.own.contains(VERTEX_INPUT) && !self.has_meshes {
            self.read_vertex_input()?;
        }
        if self.own.contains(PRE_RASTERIZATION) {
            self.read_tessellation();
            self.read_rasterization()?;
            self.read_viewports()?;
        }
        if self.values.code.never_rasterizes {
            self.own &= VERTEX_INPUT | PRE_RASTERIZATION;
        }
        if self.own.intersects(FRAGMENT_SHADER | FRAGMENT_OUTPUT) {
            self.read_multisample();
        }
        if self.own.contains(FRAGMENT_OUTPUT) {
            self.read_attachments()?;
            self.read_color_blend()?;
        }
        if self.own.contains(FRAGMENT_SHADER) {
            self.read_depth_stencil()?;
        }
        Ok(Pieces::dynamic(self.own, self.dynamic_states()))
    }

    fn dynamic_states(&self) -> &'a [Dynamic] {
        self.info.dynamic().map(|dynamic| dynamic.states()).unwrap_or_default()
    }

    fn is_dynamic(&self, state: Dynamic) -> bool {
        self.dynamic_states().contains(&state)
    }

    /// A structure that may be left out only if its state is dynamic, of which `state` is a part.
    fn unless_dynamic<T>(&self, structure: Option<T>, state: Dynamic) -> Result<Option<T>> {
        if structure.is_none() && !self.is_dynamic(state) {
            return Err(Error::Usage("a graphics pipeline lacks a state structure that it needs"));
        }
        Ok(structure)
    }

    fn read_vertex_input(&mut self) -> Result<()> {
        if !self.is_dynamic(Dynamic::VERTEX_INPUT_EXT)
            && let Some(info) =
                self.unless_dynamic(self.info.vertex_input(), Dynamic::VERTEX_INPUT_EXT)?
        {
            vertex_input::read(self.values, info)?;
        }
        let assembly = self.info.input_assembly();
        let assembly = assembly.ok_or(Error::Usage("a graphics pipeline has no topology"))?;
        let Values { draw, code } = self.values;
        (draw.topology, code.topology) = (assembly.topology, assembly.topology);
        draw.restarts_primitives = assembly.primitive_restart_enable != FALSE;
        Ok(())
    }

    fn read_tessellation(&mut self) {
        let Some(info) = self.tessellates.then(|| self.info.tessellation()).flatten() else {
            return;
        };
        self.values.draw.patch_points = info.patch_control_points;
        if let Some(origin) = info.next::<vk::PipelineTessellationDomainOriginStateCreateInfo>() {
            self.values.draw.domain_origin = origin.domain_origin;
        }
    }

    fn read_rasterization(&mut self) -> Result<()> {
        let given = self.unless_dynamic(self.info.rasterization(), Dynamic::POLYGON_MODE_EXT)?;
        let Some(info) = given else { return Ok(()) };
        let may_rasterize = self.is_dynamic(Dynamic::RASTERIZER_DISCARD_ENABLE);
        let Values { draw, code } = self.values;
        draw.discards_primitives = info.rasterizer_discard_enable != FALSE;
        draw.cull_mode = info.cull_mode;
        draw.front_face = info.front_face;
        draw.line_width = info.line_width;
        draw.biases_depth = info.depth_bias_enable != FALSE;
        draw.depth_bias = depth_bias(
            [info.depth_bias_constant_factor, info.depth_bias_clamp, info.depth_bias_slope_factor],
            info.next(),
        );
        code.never_rasterizes = draw.discards_primitives && !may_rasterize;
        code.polygon_mode = info.polygon_mode;
        code.clamps_depth = info.depth_clamp_enable != FALSE;
        if let Some(clip) = info.next::<vk::PipelineRasterizationDepthClipStateCreateInfoEXT>() {
            code.clips_depth = Some(clip.depth_clip_enable != FALSE);
        }
        if let Some(it) = info.next::<vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT>()
        {
            code.provoking_vertex = it.provoking_vertex_mode;
        }
        if let Some(stream) = info.next::<vk::PipelineRasterizationStateStreamCreateInfoEXT>() {
            draw.rasterization_stream = stream.rasterization_stream;
        }
        if let Some(lines) = info.next::<vk::PipelineRasterizationLineStateCreateInfoKHR>() {
            code.line_mode = lines.line_rasterization_mode;
            draw.stipples_lines = lines.stippled_line_enable != FALSE;
            draw.line_stipple = LineStipple {
                factor: lines.line_stipple_factor,
                pattern: lines.line_stipple_pattern,
            };
        }
        Ok(())
    }

    /// Where only the values are dynamic, the lists still get their lengths.
    fn read_viewports(&mut self) -> Result<()> {
        if self.values.code.never_rasterizes {
            return Ok(());
        }
        let given = self.unless_dynamic(self.info.viewport(), Dynamic::VIEWPORT_WITH_COUNT)?;
        let Some(info) = given else { return Ok(()) };
        if !self.is_dynamic(Dynamic::VIEWPORT_WITH_COUNT) {
            let given = if self.is_dynamic(Dynamic::VIEWPORT) { &[] } else { info.viewports() };
            let viewports = &mut self.values.draw.viewports;
            viewports.extend(given.iter().map(|&viewport| viewport.into()));
            items(viewports, 0, info.viewport_count as usize, MAX_VIEWPORTS)?;
        }
        if !self.is_dynamic(Dynamic::SCISSOR_WITH_COUNT) {
            let given = if self.is_dynamic(Dynamic::SCISSOR) { &[] } else { info.scissors() };
            let scissors = &mut self.values.draw.scissors;
            scissors.extend_from_slice(given);
            items(scissors, 0, info.scissor_count as usize, MAX_VIEWPORTS)?;
        }
        if let Some(clip) = info.next::<vk::PipelineViewportDepthClipControlCreateInfoEXT>() {
            self.values.draw.has_signed_depth = clip.negative_one_to_one != FALSE;
        }
        Ok(())
    }

    fn read_multisample(&mut self) {
        let Some(info) = self.info.multisample() else { return };
        let has_mask = !self.is_dynamic(Dynamic::SAMPLE_MASK_EXT);
        let has_locations = !self.is_dynamic(Dynamic::SAMPLE_LOCATIONS_EXT);
        let may_enable = self.is_dynamic(Dynamic::SAMPLE_LOCATIONS_ENABLE_EXT);
        let code = &mut self.values.code;
        if info.sample_shading_enable != FALSE {
            code.min_sample_shading = info.min_sample_shading;
        }
        if self.own.contains(FRAGMENT_OUTPUT) {
            code.samples = Some(info.rasterization_samples);
            code.masked_samples = has_mask.then(|| info.mask()).flatten().map_or(0, |mask| !*mask);
            code.alpha_to_coverage = info.alpha_to_coverage_enable != FALSE;
            code.alpha_to_one = info.alpha_to_one_enable != FALSE;
            if let Some(custom) = info.next::<vk::PipelineSampleLocationsStateCreateInfoEXT>() {
                code.has_custom_locations = custom.sample_locations_enable != FALSE;
                if has_locations && (code.has_custom_locations || may_enable) {
                    code.sample_locations =
                        sample_locations(custom.part(|it| &it.sample_locations_info));
                }
            }
        }
    }

    fn read_attachments(&mut self) -> Result<()> {
        let code = &mut self.values.code;
        if let Some(pass) = self.info.render_pass() {
            code.formats = pass.subpass(self.info.subpass)?.formats;
            return Ok(());
        }
        if let Some(rendering) = self.info.next::<vk::PipelineRenderingCreateInfo>() {
            code.formats = Formats::of(
                rendering.colors(),
                rendering.depth_attachment_format,
                rendering.stencil_attachment_format,
            )?;
        }
        if let Some(mapping) = self.info.next() {
            code.locations = locations(mapping)?;
        }
        Ok(())
    }

    fn read_color_blend(&mut self) -> Result<()> {
        if self.values.code.formats.colors.iter().all(|&format| format == vk::Format::UNDEFINED) {
            return Ok(());
        }
        let given = self.unless_dynamic(self.info.color_blend(), Dynamic::COLOR_WRITE_MASK_EXT)?;
        let Some(info) = given else { return Ok(()) };
        let by_attachment = [
            Dynamic::COLOR_BLEND_ENABLE_EXT,
            Dynamic::COLOR_BLEND_EQUATION_EXT,
            Dynamic::COLOR_WRITE_MASK_EXT,
        ];
        let is_ignored = by_attachment.into_iter().all(|state| self.is_dynamic(state));
        let given = if is_ignored { &[] } else { info.attachments() };
        let enables = info.next::<vk::PipelineColorWriteCreateInfoEXT>();
        let enables = enables.filter(|_| !self.is_dynamic(Dynamic::COLOR_WRITE_ENABLE_EXT));
        let enables = enables.map(|it| it.enables()).unwrap_or_default();

        let Values { draw, code } = self.values;
        draw.blend_constants = info.blend_constants;
        (code.applies_logic_op, code.logic_op) = (info.logic_op_enable != FALSE, info.logic_op);
        set_attachments(&mut code.blends, 0, given.iter().map(|it| it.blend_enable != FALSE))?;
        set_attachments(&mut code.equations, 0, given.iter().map(equation))?;
        let advanced = |it: &vk::PipelineColorBlendAttachmentState| {
            advanced_blend(it.color_blend_op, info.next())
        };
        set_attachments(&mut code.advanced_blends, 0, given.iter().map(advanced))?;
        code.reads_in_order |= !info.flags.is_empty();
        set_attachments(&mut code.write_masks, 0, given.iter().map(|it| it.color_write_mask))?;
        set_attachments(&mut code.skips_writes, 0, enables.iter().map(|&on| on == FALSE))
    }

    /// None in a library that leaves them to a later one.
    fn known_formats(&self) -> Result<Option<Formats>> {
        if (self.own | self.linked).contains(FRAGMENT_OUTPUT) {
            return Ok(Some(self.values.code.formats));
        }
        let pass = self.info.render_pass();
        pass.map(|pass| Ok(pass.subpass(self.info.subpass)?.formats)).transpose()
    }

    fn read_depth_stencil(&mut self) -> Result<()> {
        let has_neither = |it: Formats| [it.depth, it.stencil] == [vk::Format::UNDEFINED; 2];
        let given = match self.known_formats()? {
            Some(formats) if has_neither(formats) => None,
            Some(_) => self.unless_dynamic(self.info.depth_stencil(), Dynamic::STENCIL_OP)?,
            None => self.info.depth_stencil(),
        };
        let is_dynamic = DEPTH_STENCIL_STATES.into_iter().any(|state| self.is_dynamic(state));
        let Values { draw, code } = self.values;
        if let Some(info) = given {
            code.reads_in_order |= !info.flags.is_empty();
            let faces = [info.front, info.back];
            draw.depth_stencil = DepthStencil {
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
            draw.depth_bounds = [info.min_depth_bounds, info.max_depth_bounds];
            draw.stencil_values = faces.map(|face| StencilValues {
                compare_mask: face.compare_mask,
                write_mask: face.write_mask,
                reference: face.reference,
            });
        }
        code.depth_stencil = (!is_dynamic).then_some(draw.depth_stencil);
        Ok(())
    }
}

fn equation(state: &vk::PipelineColorBlendAttachmentState) -> vk::ColorBlendEquationEXT {
    vk::ColorBlendEquationEXT {
        src_color_blend_factor: state.src_color_blend_factor,
        dst_color_blend_factor: state.dst_color_blend_factor,
        color_blend_op: state.color_blend_op,
        src_alpha_blend_factor: state.src_alpha_blend_factor,
        dst_alpha_blend_factor: state.dst_alpha_blend_factor,
        alpha_blend_op: state.alpha_blend_op,
    }
}

fn advanced_blend(
    op: vk::BlendOp,
    info: Option<Valid<vk::PipelineColorBlendAdvancedStateCreateInfoEXT>>,
) -> Option<AdvancedBlend> {
    (op.as_raw() >= vk::BlendOp::ZERO_EXT.as_raw()).then(|| AdvancedBlend {
        op,
        is_premultiplied: info.map_or([true; 2], |it| {
            [it.src_premultiplied, it.dst_premultiplied].map(|on| on != FALSE)
        }),
        overlap: info.map(|it| it.blend_overlap).unwrap_or_default(),
    })
}
