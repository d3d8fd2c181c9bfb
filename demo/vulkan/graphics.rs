//! Graphics pipelines, each made for one draw.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use ash::vk;

use super::buffer::Buffer;
use super::device::{Device, Unsupported};
use super::framebuffer::Framebuffer;
use super::pipeline::{Pipeline, Program};

/// The fixed-function state. By default nothing is culled, tested or blended.
#[derive(Clone, Copy)]
pub struct GraphicsState {
    /// For these two, `None` covers the framebuffer.
    pub viewport: Option<vk::Viewport>,
    pub scissor: Option<vk::Rect2D>,
    pub restarts_primitives: bool,
    pub blend_constants: [f32; 4],
    pub rasterization: vk::PipelineRasterizationStateCreateInfo<'static>,
    pub depth_stencil: vk::PipelineDepthStencilStateCreateInfo<'static>,
    /// For every colour attachment.
    pub blend: vk::PipelineColorBlendAttachmentState,
    pub patch_control_points: u32,
}

impl Default for GraphicsState {
    fn default() -> GraphicsState {
        let always = vk::CompareOp::ALWAYS;
        let stencil =
            vk::StencilOpState::default().compare_op(always).compare_mask(!0).write_mask(!0);
        GraphicsState {
            viewport: None,
            scissor: None,
            restarts_primitives: false,
            blend_constants: [0.0; 4],
            rasterization: vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0),
            depth_stencil: vk::PipelineDepthStencilStateCreateInfo::default()
                .depth_compare_op(always)
                .front(stencil)
                .back(stencil),
            blend: vk::PipelineColorBlendAttachmentState::default()
                .src_color_blend_factor(vk::BlendFactor::ONE)
                .src_alpha_blend_factor(vk::BlendFactor::ONE)
                .color_write_mask(vk::ColorComponentFlags::RGBA),
            patch_control_points: 3,
        }
    }
}

/// Buffers are given by index.
#[derive(Clone)]
pub struct Draw {
    pub topology: vk::PrimitiveTopology,
    pub attributes: Vec<Attribute>,
    pub indices: Option<(usize, vk::IndexType)>,
    /// Of vertices, or of indices from the first on.
    pub count: u32,
    /// What is added to every vertex's number or index.
    pub first_vertex: u32,
    pub instances: Range<u32>,
    /// Of a task or a mesh shader. With them, the other fields do not count.
    pub groups: Option<[u32; 3]>,
}

#[derive(Clone, Copy)]
pub struct Attribute {
    pub location: u32,
    pub buffer: usize,
    pub format: vk::Format,
    pub offset: u32,
    pub stride: u32,
    pub rate: vk::VertexInputRate,
}

pub struct GraphicsPipeline<'a, 'd> {
    pipeline: Pipeline<'d>,
    framebuffer: &'a Framebuffer<'d>,
    draw: &'a Draw,
}

impl<'a, 'd> GraphicsPipeline<'a, 'd> {
    pub fn new(
        program: &Program,
        state: &GraphicsState,
        framebuffer: &'a Framebuffer<'d>,
        draw: &'a Draw,
    ) -> Result<Self> {
        let device = framebuffer.pass.device;
        let (mut bindings, mut attributes) = (Vec::new(), Vec::new());
        for (binding, attribute) in (0..).zip(&draw.attributes) {
            attribute.check(device)?;
            let Attribute { location, format, offset, stride, rate: input_rate, .. } = *attribute;
            bindings.push(vk::VertexInputBindingDescription { binding, stride, input_rate });
            attributes.push(vk::VertexInputAttributeDescription {
                location,
                binding,
                format,
                offset,
            });
        }
        let vertex_input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&bindings)
            .vertex_attribute_descriptions(&attributes);
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(draw.topology)
            .primitive_restart_enable(state.restarts_primitives);
        let tessellation = vk::PipelineTessellationStateCreateInfo::default()
            .patch_control_points(state.patch_control_points);
        let [width, height] = framebuffer.attachments.size.map(|side| side as f32);
        let whole = vk::Viewport { width, height, max_depth: 1.0, ..Default::default() };
        let (viewports, scissors) =
            ([state.viewport.unwrap_or(whole)], [state.scissor.unwrap_or(framebuffer.area)]);
        let viewport = vk::PipelineViewportStateCreateInfo::default()
            .viewports(&viewports)
            .scissors(&scissors);
        let multisample = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(framebuffer.samples);
        let blends = vec![state.blend; framebuffer.attachments.colors.len()];
        let blend = vk::PipelineColorBlendStateCreateInfo::default()
            .attachments(&blends)
            .blend_constants(state.blend_constants);
        let pipeline =
            Pipeline::new(device, program, vk::PipelineBindPoint::GRAPHICS, |stages, layout| {
                let info = vk::GraphicsPipelineCreateInfo::default()
                    .stages(stages)
                    .vertex_input_state(&vertex_input)
                    .input_assembly_state(&assembly)
                    .tessellation_state(&tessellation)
                    .viewport_state(&viewport)
                    .rasterization_state(&state.rasterization)
                    .multisample_state(&multisample)
                    .depth_stencil_state(&state.depth_stencil)
                    .color_blend_state(&blend)
                    .layout(layout)
                    .render_pass(framebuffer.pass.handle);
                // SAFETY: `info` borrows all that it points to.
                unsafe {
                    device.api.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None)
                }
            })?;
        Ok(GraphicsPipeline { pipeline, framebuffer, draw })
    }

    /// Draws over what the attachments hold, waits, and returns the time that it took.
    pub fn draw(&self, buffers: &mut [Buffer<'d>], push: &[u8]) -> Result<Duration> {
        let Draw { ref attributes, indices, count, first_vertex, ref instances, .. } = *self.draw;
        let handle = |buffer: usize| buffers[buffer].buffer.handle;
        let vertices: Vec<_> =
            attributes.iter().map(|attribute| handle(attribute.buffer)).collect();
        let indices = indices.map(|(buffer, index_type)| (handle(buffer), index_type));
        let (api, copies, first) =
            (&self.pipeline.device().api, instances.len() as u32, instances.start);
        // SAFETY: every attribute has its buffer, and robust access covers a fetch beyond one.
        unsafe {
            self.pipeline.run(buffers, push, &self.framebuffer.uses, |commands| {
                if !vertices.is_empty() {
                    api.cmd_bind_vertex_buffers(commands, 0, &vertices, &vec![0; vertices.len()]);
                }
                self.framebuffer.render(commands, || match (self.draw.groups, indices) {
                    (Some([x, y, z]), _) => {
                        ash::ext::mesh_shader::Device::new(self.pipeline.device().instance(), api)
                            .cmd_draw_mesh_tasks(commands, x, y, z);
                    }
                    (None, Some((buffer, index_type))) => {
                        api.cmd_bind_index_buffer(commands, buffer, 0, index_type);
                        api.cmd_draw_indexed(
                            commands,
                            count,
                            copies,
                            0,
                            first_vertex as i32,
                            first,
                        );
                    }
                    (None, None) => api.cmd_draw(commands, count, copies, first_vertex, first),
                });
            })
        }
    }
}

impl Attribute {
    fn check(&self, device: &Device) -> Result<()> {
        let limits = &device.limits;
        let locations = limits.max_vertex_input_attributes.min(limits.max_vertex_input_bindings);
        for (what, value, limit) in [
            ("location", self.location, locations - 1),
            ("offset", self.offset, limits.max_vertex_input_attribute_offset),
            ("stride", self.stride, limits.max_vertex_input_binding_stride),
        ] {
            ensure!(value <= limit, "an attribute's {what} is {value}; the limit is {limit}");
        }
        let offered = device.format_properties(self.format).buffer_features;
        let is_offered = offered.contains(vk::FormatFeatureFlags::VERTEX_BUFFER);
        ensure!(is_offered, Unsupported(format!("{:?} vertices", self.format)));
        Ok(())
    }
}
