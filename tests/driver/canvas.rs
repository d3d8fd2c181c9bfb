//! Attachments of one row of texels, and graphics pipelines from GLSL that draw into them.

use ash::vk::{self, ShaderStageFlags as Stage};

use crate::gpu::Gpu;
use crate::kernel::stage_spirv;
use crate::picture::{GENERAL, Picture, picture_info};

pub const GRAPHICS: vk::PipelineBindPoint = vk::PipelineBindPoint::GRAPHICS;
pub const COLOR: vk::Format = vk::Format::R32_UINT;
pub const DEPTH: vk::Format = vk::Format::D32_SFLOAT;
pub const WIDTH: u32 = 4;
pub const AREA: vk::Rect2D = columns(0, WIDTH);
pub const VIEWPORT: vk::Viewport = vk::Viewport {
    x: 0.0,
    y: 0.0,
    width: WIDTH as f32,
    height: 1.0,
    min_depth: 0.0,
    max_depth: 1.0,
};

pub const fn columns(x: i32, width: u32) -> vk::Rect2D {
    vk::Rect2D { offset: vk::Offset2D { x, y: 0 }, extent: vk::Extent2D { width, height: 1 } }
}

/// Serves as a colour, and as the bits of a depth.
pub fn clear_value(word: u32) -> vk::ClearValue {
    vk::ClearValue { color: vk::ClearColorValue { uint32: [word, 0, 0, 0] } }
}

/// A picture that can be an attachment.
pub struct Canvas {
    pub picture: Picture,
    pub view: vk::ImageView,
    pub usage: vk::ImageUsageFlags,
}

impl Canvas {
    /// An attachment that is cleared and stored.
    pub fn cleared(&self, word: u32) -> vk::RenderingAttachmentInfo<'static> {
        vk::RenderingAttachmentInfo::default()
            .image_view(self.view)
            .image_layout(GENERAL)
            .load_op(vk::AttachmentLoadOp::CLEAR)
            .clear_value(clear_value(word))
    }
}

pub fn rendering<'a>(colors: &'a [vk::RenderingAttachmentInfo]) -> vk::RenderingInfo<'a> {
    vk::RenderingInfo::default().render_area(AREA).layer_count(1).color_attachments(colors)
}

/// A pipeline that draws each vertex as a point, at a depth of one half, in the column that its index
/// names. It has one colour attachment.
pub struct Points<'a> {
    /// What the vertex shader passes on as `value`. It may use the attribute `given`.
    pub value: &'a str,
    /// The fragment shader, after its declarations of `value` and `color`.
    pub fragment: &'a str,
    /// Of the binding that `given` comes from, if there is one.
    pub stride: Option<u32>,
    pub dynamic: &'a [vk::DynamicState],
    pub depth_format: vk::Format,
    pub view_mask: u32,
    pub subpass: (vk::RenderPass, u32),
    pub sets: &'a [vk::DescriptorSetLayout],
}

impl<'a> Points<'a> {
    pub fn of(value: &'a str) -> Self {
        Self {
            value,
            fragment: "void main() { color = value; }",
            stride: None,
            dynamic: &[],
            depth_format: vk::Format::UNDEFINED,
            view_mask: 0,
            subpass: Default::default(),
            sets: &[],
        }
    }

    pub fn build(&self, gpu: &Gpu) -> vk::Pipeline {
        self.with_info(gpu, |info| gpu.graphics_pipeline(Default::default(), info))
    }

    pub fn with_info<T>(
        &self,
        gpu: &Gpu,
        work: impl FnOnce(vk::GraphicsPipelineCreateInfo) -> T,
    ) -> T {
        let stages = self.stages(gpu);
        let binding = |stride| vk::VertexInputBindingDescription::default().stride(stride);
        let bindings = Vec::from_iter(self.stride.map(binding));
        let attributes = [vk::VertexInputAttributeDescription::default().format(COLOR)];
        let vertex_input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&bindings)
            .vertex_attribute_descriptions(&attributes[..bindings.len()]);
        let input_assembly = Default::default();
        let viewport =
            vk::PipelineViewportStateCreateInfo::default().viewports(&[VIEWPORT]).scissors(&[AREA]);
        let rasterization = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let multisample = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let depth_stencil = Default::default();
        let outputs = [vk::PipelineColorBlendAttachmentState::default()
            .color_write_mask(vk::ColorComponentFlags::R)];
        let color_blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&outputs);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(self.dynamic);
        let mut rendering = vk::PipelineRenderingCreateInfo::default()
            .view_mask(self.view_mask)
            .color_attachment_formats(&[COLOR])
            .depth_attachment_format(self.depth_format);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&vertex_input)
            .input_assembly_state(&input_assembly)
            .viewport_state(&viewport)
            .rasterization_state(&rasterization)
            .multisample_state(&multisample)
            .depth_stencil_state(&depth_stencil)
            .color_blend_state(&color_blend)
            .dynamic_state(&dynamic)
            .layout(gpu.pipeline_layout(self.sets))
            .render_pass(self.subpass.0)
            .subpass(self.subpass.1)
            .push_next(&mut rendering);
        work(info)
    }

    fn stages(&self, gpu: &Gpu) -> [vk::PipelineShaderStageCreateInfo<'static>; 2] {
        let given = if self.stride.is_some() { "layout(location = 0) in uint given;" } else { "" };
        let vertex = format!(
            "#extension GL_EXT_multiview : require
            {given}
            layout(location = 0) out uint value;
            void main() {{
                gl_Position = vec4((gl_VertexIndex + 0.5) * 2 / {WIDTH} - 1, 0, 0.5, 1);
                gl_PointSize = 1;
                value = {};
            }}",
            self.value
        );
        let fragment = format!(
            "layout(location = 0) flat in uint value; layout(location = 0) out uint color; {}",
            self.fragment
        );
        [(Stage::VERTEX, "vert", vertex), (Stage::FRAGMENT, "frag", fragment)]
            .map(|(stage, name, glsl)| gpu.stage(stage, &stage_spirv(name, &glsl)))
    }
}

impl Gpu {
    pub fn canvas(&self, format: vk::Format) -> Canvas {
        self.canvas_with(format, 1, vk::SampleCountFlags::TYPE_1)
    }

    pub fn canvas_with(
        &self,
        format: vk::Format,
        layers: u32,
        samples: vk::SampleCountFlags,
    ) -> Canvas {
        use vk::ImageUsageFlags as Usage;
        let usage = match format {
            DEPTH => Usage::DEPTH_STENCIL_ATTACHMENT,
            _ => Usage::COLOR_ATTACHMENT,
        };
        let usage = usage | Usage::INPUT_ATTACHMENT | Usage::TRANSFER_SRC;
        let usage = usage | Usage::SAMPLED | Usage::ATTACHMENT_FEEDBACK_LOOP_EXT;
        let info =
            picture_info(format, WIDTH, 1).array_layers(layers).samples(samples).usage(usage);
        let picture = self.picture(info, &[]);
        Canvas { picture, view: self.picture_view(picture, format, usage), usage }
    }

    pub fn pipeline_layout(&self, sets: &[vk::DescriptorSetLayout]) -> vk::PipelineLayout {
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(sets);
        let layout = unsafe { self.create_pipeline_layout(&info, None) };
        self.own(layout, ash::Device::destroy_pipeline_layout)
    }

    pub fn graphics_pipeline(
        &self,
        cache: vk::PipelineCache,
        info: vk::GraphicsPipelineCreateInfo,
    ) -> vk::Pipeline {
        let pipelines = unsafe { self.create_graphics_pipelines(cache, &[info], None) };
        let pipeline = pipelines.map(|all| all[0]).map_err(|(_, code)| code);
        self.own(pipeline, ash::Device::destroy_pipeline)
    }

    /// What `record` draws on zeros with this pipeline bound.
    pub fn paint(
        &self,
        pipeline: vk::Pipeline,
        record: impl FnOnce(vk::CommandBuffer),
    ) -> Vec<u32> {
        let canvas = self.canvas(COLOR);
        self.run(|commands| unsafe {
            self.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
            self.cmd_begin_rendering(commands, &rendering(&[canvas.cleared(0)]));
            record(commands);
            self.cmd_end_rendering(commands);
        });
        self.texels(canvas.picture)
    }

    /// One point in each of these columns.
    pub fn points(&self, commands: vk::CommandBuffer, columns: std::ops::Range<u32>) {
        unsafe { self.cmd_draw(commands, columns.len() as u32, 1, columns.start, 0) };
    }
}
