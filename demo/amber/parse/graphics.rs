//! What only a graphics pipeline contains: attachments, vertices and fixed-function state.

use ash::vk::{self, ImageUsageFlags as Usage};

use super::{BUFFER, Parser};
use crate::amber::element::Layout;
use crate::amber::lexer::Lexer;
use crate::amber::script::{Buffer, Graphics};
use crate::amber::{Error, Result};
use crate::format::Format;
use crate::scalar::Kind;
use crate::vulkan::{Attachments, Attribute, GraphicsState};

/// Stands in a pipeline's colour attachments for a location that has not been bound yet.
const UNBOUND: (usize, u32) = (usize::MAX, 0);

impl Parser<'_> {
    pub(super) fn graphics_statement(
        &mut self,
        keyword: &str,
        graphics: &mut Graphics,
    ) -> Result<()> {
        let (words, state) = (&mut self.words, &mut graphics.state);
        match keyword {
            "FRAMEBUFFER_SIZE" => {
                graphics.attachments.size = [words.integer("a width")?, words.integer("a height")?];
            }
            "VIEWPORT" => state.viewport = Some(viewport(words)?),
            "POLYGON_MODE" => {
                state.rasterization.polygon_mode =
                    words.enumerant("a polygon mode", vk::PolygonMode::from_raw)?;
            }
            "CULL_MODE" => {
                state.rasterization.cull_mode = words.choice(&[
                    ("front", vk::CullModeFlags::FRONT),
                    ("back", vk::CullModeFlags::BACK),
                    ("front_and_back", vk::CullModeFlags::FRONT_AND_BACK),
                ])?;
            }
            "FRONT_FACE" => {
                state.rasterization.front_face =
                    words.enumerant("a winding", vk::FrontFace::from_raw)?
            }
            "LINE_WIDTH" => state.rasterization.line_width = words.float("a width")?,
            "PRIMITIVE_RESTART" => state.restarts_primitives = true,
            "WRITE_MASK" => {
                let mask = words.integer("a bit for each component")?;
                state.blend.color_write_mask =
                    vk::ColorComponentFlags::from_raw(mask) & vk::ColorComponentFlags::RGBA;
            }
            "SCISSOR" => {
                let mut number = || words.integer::<u16>("a number of pixels");
                let offset = vk::Offset2D { x: number()?.into(), y: number()?.into() };
                state.scissor = Some(vk::Rect2D {
                    offset,
                    extent: vk::Extent2D { width: number()?.into(), height: number()?.into() },
                });
            }
            "BLEND_CONSTANTS" => {
                let mut number = || words.float("four numbers");
                state.blend_constants = [number()?, number()?, number()?, number()?];
            }
            "PATCH_CONTROL_POINTS" => state.patch_control_points = words.integer("a count")?,
            "DEPTH" => depth(words, state)?,
            "STENCIL" => stencil(words, &mut state.depth_stencil)?,
            "BLEND" => blend(words, &mut state.blend)?,
            "VERTEX_DATA" => {
                let attribute = self.attribute()?;
                graphics.attributes.retain(|other| other.location != attribute.location);
                graphics.attributes.push(attribute);
            }
            "INDEX_DATA" => graphics.indices = Some(self.indices()?),
            _ => return Err(words.unexpected(keyword, "a command of a graphics pipeline")),
        }
        Ok(())
    }

    fn attribute(&mut self) -> Result<Attribute> {
        let buffer = self.reference(BUFFER)?;
        self.words.expect("LOCATION")?;
        let location = self.words.integer("a location")?;
        let Buffer { element, format, .. } = &self.script.buffers[buffer];
        let (mut size, mut format) = (element.size, format.clone());
        let (mut rate, mut offset, mut stride) = (vk::VertexInputRate::VERTEX, 0, None);
        while let Some(keyword) = self.words.next() {
            match keyword {
                "RATE" => {
                    rate =
                        self.words.enumerant("vertex or instance", vk::VertexInputRate::from_raw)?
                }
                "OFFSET" => offset = self.words.integer("an offset in bytes")?,
                "STRIDE" => stride = Some(self.words.integer("a stride in bytes")?),
                "FORMAT" => {
                    (size, format) =
                        self.format().map(|(element, format)| (element.size, Some(format)))?
                }
                _ => return Err(self.words.unexpected(keyword, "RATE, FORMAT, OFFSET or STRIDE")),
            }
        }
        let format =
            format.ok_or_else(|| self.words.error("vertices of that type need a FORMAT"))?.vk;
        Ok(Attribute {
            location,
            buffer,
            format,
            offset,
            stride: stride.unwrap_or(size as u32),
            rate,
        })
    }

    fn indices(&mut self) -> Result<(usize, vk::IndexType)> {
        let buffer = self.reference(BUFFER)?;
        let element = &self.script.buffers[buffer].element;
        let is_integer = matches!(element.fields[..], [only] if only.scalar.kind != Kind::Float);
        match element.size {
            1 if is_integer => {
                self.require_feature("IndexTypeUint8Features.indexTypeUint8");
                Ok((buffer, vk::IndexType::UINT8_EXT))
            }
            2 if is_integer => Ok((buffer, vk::IndexType::UINT16)),
            4 if is_integer => Ok((buffer, vk::IndexType::UINT32)),
            _ => Err(self.words.error("indices are integers of 8, 16 or 32 bits")),
        }
    }

    /// Reads what follows `BIND BUFFER name AS role`.
    pub(super) fn attachment(
        &mut self,
        role: &str,
        buffer: usize,
        graphics: &mut Graphics,
    ) -> Result<()> {
        let attachments = &mut graphics.attachments;
        match role {
            "color" => {
                self.words.expect("LOCATION")?;
                let location = usize::from(self.words.integer::<u8>("a location")?);
                let level = self.base_level(&[buffer], Usage::COLOR_ATTACHMENT)?;
                attachments.colors.resize(attachments.colors.len().max(location + 1), UNBOUND);
                attachments.colors[location] = (buffer, level);
            }
            "resolve" => {
                self.base_level(&[buffer], Usage::COLOR_ATTACHMENT)?;
                attachments.resolves.push(buffer);
            }
            _ => {
                self.base_level(&[buffer], Usage::DEPTH_STENCIL_ATTACHMENT)?;
                attachments.depth_stencil = Some(buffer);
            }
        }
        Ok(())
    }

    /// Gives every attachment the size of the framebuffer, whatever it was declared with.
    pub(super) fn size_attachments(
        &mut self,
        attachments: &Attachments,
        line: usize,
    ) -> Result<()> {
        if let Some(location) = attachments.colors.iter().position(|&color| color == UNBOUND) {
            return Err(Error::at(line, format!("no colour attachment has LOCATION {location}")));
        }
        for (index, level) in attachments.all() {
            let [width, height] = attachments.size.map(|side| side.saturating_mul(1 << level));
            let is_shared = self
                .script
                .pipelines
                .iter()
                .filter_map(|pipeline| pipeline.graphics.as_ref())
                .any(|other| other.attachments.all().any(|(buffer, _)| buffer == index));
            let Buffer { name, image: Some(image), contents, .. } = &mut self.script.buffers[index]
            else {
                continue;
            };
            if is_shared && image.extent != [width, height, 1] {
                return Err(Error::at(
                    line,
                    format!("{name} has another size in another pipeline"),
                ));
            }
            (image.extent, image.view_type) = ([width, height, 1], vk::ImageViewType::TYPE_2D);
            let (bytes, old) = (image.bytes(), std::mem::take(contents));
            let mut resized = self.zeros(bytes)?;
            let kept = old.len().min(bytes);
            resized[..kept].copy_from_slice(&old[..kept]);
            self.script.buffers[index].contents = resized;
        }
        Ok(())
    }

    /// With no colour attachment, a pipeline draws to the buffer `framebuffer`, else to its own.
    pub(super) fn add_default_attachments(&mut self) -> Result<()> {
        for index in 0..self.script.pipelines.len() {
            let line = self.script.pipelines[index].line;
            let lacks_color = |graphics: &mut Graphics| graphics.attachments.colors.is_empty();
            let Some(mut graphics) = self.script.pipelines[index].graphics.take_if(lacks_color)
            else {
                continue;
            };
            let buffer = match self.names.get(&(BUFFER, "framebuffer")) {
                Some(&buffer) => buffer,
                None => self.unnamed_buffer("B8G8R8A8_UNORM", vec![])?,
            };
            graphics
                .attachments
                .colors
                .push((buffer, self.base_level(&[buffer], Usage::COLOR_ATTACHMENT)?));
            self.size_attachments(&graphics.attachments, line)?;
            self.script.pipelines[index].graphics = Some(graphics);
        }
        Ok(())
    }

    /// Adds a buffer that the script did not declare.
    pub(super) fn unnamed_buffer(&mut self, format: &str, contents: Vec<u8>) -> Result<usize> {
        let (line, name) = (self.words.line, format!("a buffer of {format}"));
        let element = self.element(format, Layout::Std430, None)?;
        let format = Format::named(format);
        self.script.buffers.push(Buffer { line, name, element, contents, format, image: None });
        Ok(self.script.buffers.len() - 1)
    }
}

fn viewport(words: &mut Lexer) -> Result<vk::Viewport> {
    let (x, y) = (words.float("a position")?, words.float("a position")?);
    words.expect("SIZE")?;
    let (width, height) = (words.float("a width")?, words.float("a height")?);
    let mut viewport = vk::Viewport { x, y, width, height, min_depth: 0.0, max_depth: 1.0 };
    while let Some(keyword) = words.next() {
        match keyword {
            "MIN_DEPTH" => viewport.min_depth = words.float("a depth")?,
            "MAX_DEPTH" => viewport.max_depth = words.float("a depth")?,
            _ => return Err(words.unexpected(keyword, "MIN_DEPTH or MAX_DEPTH")),
        }
    }
    Ok(viewport)
}

fn depth(words: &mut Lexer, state: &mut GraphicsState) -> Result<()> {
    let GraphicsState { depth_stencil: depth, rasterization, .. } = state;
    let labelled =
        |words: &mut Lexer, label| words.expect(label).and_then(|()| words.float("a number"));
    while let Some(keyword) = words.next_in_block("DEPTH")? {
        match keyword {
            "TEST" => depth.depth_test_enable = words.switch()?,
            "WRITE" => depth.depth_write_enable = words.switch()?,
            "CLAMP" => rasterization.depth_clamp_enable = words.switch()?,
            "COMPARE_OP" => {
                depth.depth_compare_op = words.enumerant("a comparison", vk::CompareOp::from_raw)?
            }
            // Amber sets the bounds, but never enables their test.
            "BOUNDS" => {
                depth.min_depth_bounds = labelled(words, "min")?;
                depth.max_depth_bounds = labelled(words, "max")?;
            }
            "BIAS" => {
                rasterization.depth_bias_enable = vk::TRUE;
                rasterization.depth_bias_constant_factor = labelled(words, "constant")?;
                rasterization.depth_bias_clamp = labelled(words, "clamp")?;
                rasterization.depth_bias_slope_factor = labelled(words, "slope")?;
            }
            _ => return Err(words.unexpected(keyword, "a setting of DEPTH")),
        }
    }
    Ok(())
}

fn stencil(words: &mut Lexer, state: &mut vk::PipelineDepthStencilStateCreateInfo) -> Result<()> {
    let chosen = words.choice(&[
        ("front", [true, false]),
        ("back", [false, true]),
        ("front_and_back", [true, true]),
    ])?;
    let operation =
        |words: &mut Lexer| words.enumerant("a stencil operation", vk::StencilOp::from_raw);
    while let Some(keyword) = words.next_in_block("STENCIL")? {
        // The setting is read once for each face.
        let setting = *words;
        let faces = [&mut state.front, &mut state.back].into_iter().zip(chosen);
        for (face, _) in faces.filter(|&(_, is_chosen)| is_chosen) {
            *words = setting;
            match keyword {
                "TEST" => state.stencil_test_enable = words.switch()?,
                "FAIL_OP" => face.fail_op = operation(words)?,
                "PASS_OP" => face.pass_op = operation(words)?,
                "DEPTH_FAIL_OP" => face.depth_fail_op = operation(words)?,
                "COMPARE_OP" => {
                    face.compare_op = words.enumerant("a comparison", vk::CompareOp::from_raw)?
                }
                "COMPARE_MASK" => face.compare_mask = words.integer("a mask")?,
                "WRITE_MASK" => face.write_mask = words.integer("a mask")?,
                "REFERENCE" => face.reference = words.integer("a stencil value")?,
                _ => return Err(words.unexpected(keyword, "a setting of STENCIL")),
            }
        }
    }
    Ok(())
}

fn blend(words: &mut Lexer, state: &mut vk::PipelineColorBlendAttachmentState) -> Result<()> {
    let factor = |words: &mut Lexer| words.enumerant("a blend factor", vk::BlendFactor::from_raw);
    let operation = |words: &mut Lexer| {
        let name = words.peek().unwrap_or_default().replace('_', "").to_uppercase();
        let advanced = vk::BlendOp::ZERO_EXT.as_raw()..=vk::BlendOp::BLUE_EXT.as_raw();
        let spelling =
            |raw| format!("{:?}", vk::BlendOp::from_raw(raw)).replace("_EXT", "").replace('_', "");
        if advanced.map(spelling).any(|advanced| advanced == name) {
            return Err(Error::missing("advanced blend operations"));
        }
        words.enumerant("a blend operation", vk::BlendOp::from_raw)
    };
    state.blend_enable = vk::TRUE;
    while let Some(keyword) = words.next_in_block("BLEND")? {
        match keyword {
            "SRC_COLOR_FACTOR" => state.src_color_blend_factor = factor(words)?,
            "DST_COLOR_FACTOR" => state.dst_color_blend_factor = factor(words)?,
            "COLOR_OP" => state.color_blend_op = operation(words)?,
            "SRC_ALPHA_FACTOR" => state.src_alpha_blend_factor = factor(words)?,
            "DST_ALPHA_FACTOR" => state.dst_alpha_blend_factor = factor(words)?,
            "ALPHA_OP" => state.alpha_blend_op = operation(words)?,
            _ => return Err(words.unexpected(keyword, "a setting of BLEND")),
        }
    }
    Ok(())
}
