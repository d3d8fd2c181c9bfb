//! The graphics state of a command buffer, and how it combines with that of a pipeline.

use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspects};

use super::feedback;
use super::values::{CodeValues, Values};
use crate::icd::error::{Error, Result};
use crate::icd::pipeline::graphics::GraphicsPipeline;
use crate::raster::{self, DrawState, Indices};

/// What draws use, until it is replaced.
pub struct Prepared {
    pub pipeline: Arc<raster::Pipeline>,
    pub state: DrawState,
}

/// What has been bound and set so far.
#[derive(Default)]
pub struct GraphicsState {
    pipeline: Option<Arc<GraphicsPipeline>>,
    values: Values,
    /// The depth and stencil aspects for which the current rendering has no attachment.
    missing_aspects: Aspects,
    /// The kernels of the last draw, while nothing that they depend on has changed.
    code: Option<Arc<raster::Pipeline>>,
    /// Whether the latest [`Prepared`] still holds.
    is_prepared: bool,
    pub indices: Option<Indices>,
    pub feedback_buffers: feedback::ByBuffer,
}

impl GraphicsState {
    pub fn bind(&mut self, pipeline: Arc<GraphicsPipeline>) {
        self.pipeline = Some(pipeline);
        self.invalidate_code();
    }

    /// Says whether what is drawn next has a depth attachment, and a stencil attachment.
    pub fn set_attachments(&mut self, has_depth: bool, has_stencil: bool) {
        let unless = |has, aspect| if has { Aspects::empty() } else { aspect };
        let missing = unless(has_depth, Aspects::DEPTH) | unless(has_stencil, Aspects::STENCIL);
        if std::mem::replace(&mut self.missing_aspects, missing) != missing {
            self.invalidate_code();
        }
    }

    /// Has the next draw prepared afresh.
    pub fn invalidate(&mut self) {
        self.is_prepared = false;
    }

    fn invalidate_code(&mut self) {
        self.code = None;
        self.invalidate();
    }

    pub fn draw_mut(&mut self) -> &mut DrawState {
        self.invalidate();
        &mut self.values.draw
    }

    pub fn code_mut(&mut self) -> &mut CodeValues {
        &mut self.values_mut().code
    }

    pub fn values_mut(&mut self) -> &mut Values {
        self.invalidate_code();
        &mut self.values
    }

    /// What the next draw needs, unless the one before it had the same.
    pub fn prepare(&mut self) -> Result<Option<Box<Prepared>>> {
        if self.is_prepared {
            return Ok(None);
        }
        let pipeline =
            self.pipeline.as_ref().ok_or(Error::Usage("a draw has no graphics pipeline bound"))?;
        let code = match &self.code {
            Some(code) => code.clone(),
            None => self.code.insert(self.find_code(pipeline)?).clone(),
        };
        let (mut state, set) = (pipeline.values.draw.clone(), &self.values.draw);
        pipeline.dynamic.copy_draw(&mut state, set);
        for (buffer, bound) in state.vertex_buffers.iter_mut().zip(&set.vertex_buffers) {
            buffer.bytes = bound.bytes;
        }
        self.is_prepared = true;
        Ok(Some(Box::new(Prepared { pipeline: code, state })))
    }

    fn find_code(&self, pipeline: &GraphicsPipeline) -> Result<Arc<raster::Pipeline>> {
        let own = &pipeline.values.code;
        let lacks = |aspect, format| {
            self.missing_aspects.contains(aspect) && format != vk::Format::UNDEFINED
        };
        let lacks_depth = lacks(Aspects::DEPTH, own.formats.depth);
        let lacks_stencil = lacks(Aspects::STENCIL, own.formats.stencil);
        if !(pipeline.dynamic.affects_code() || lacks_depth || lacks_stencil) {
            return pipeline.static_code();
        }
        let mut values = own.clone();
        pipeline.dynamic.copy_code(&mut values, &self.values.code);
        // A test whose attachment is missing passes.
        if lacks_depth {
            values.formats.depth = vk::Format::UNDEFINED;
        }
        if lacks_stencil {
            values.formats.stencil = vk::Format::UNDEFINED;
        }
        pipeline.program.code_for(values.to_fixed()?)
    }
}
