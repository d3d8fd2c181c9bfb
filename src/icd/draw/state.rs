//! The graphics state of a command buffer, and how it combines with that of a pipeline.

use std::sync::Arc;

use ash::vk::DynamicState as Dynamic;
use smallvec::{Array, SmallVec};

use crate::icd::error::{Error, Result};
use crate::icd::pipeline::graphics::GraphicsPipeline;
use crate::raster::{self, DepthBias, DrawState, Indices};

/// The values of all state that can be dynamic, whether a pipeline or a command gave them.
#[derive(Clone, Default)]
pub struct Values {
    /// But for the depth bias, whose switch and factors are set apart.
    pub draw: DrawState,
    pub biases_depth: bool,
    pub depth_bias: DepthBias,
}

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
    /// Whether the latest [`Prepared`] still holds.
    is_prepared: bool,
    pub indices: Option<Indices>,
}

impl GraphicsState {
    pub fn bind(&mut self, pipeline: Arc<GraphicsPipeline>) {
        self.pipeline = Some(pipeline);
        self.invalidate();
    }

    /// Has the next draw prepared afresh.
    pub fn invalidate(&mut self) {
        self.is_prepared = false;
    }

    pub fn values_mut(&mut self) -> &mut Values {
        self.invalidate();
        &mut self.values
    }

    /// What the next draw needs, unless the one before it had the same.
    pub fn prepare(&mut self) -> Result<Option<Box<Prepared>>> {
        if self.is_prepared {
            return Ok(None);
        }
        let pipeline =
            self.pipeline.as_ref().ok_or(Error::Usage("a draw has no graphics pipeline bound"))?;
        let mut values = pipeline.values.clone();
        pipeline.dynamic.iter().for_each(|&state| values.take(state, &self.values));
        let mut state = values.draw;
        state.depth_bias = values.biases_depth.then_some(values.depth_bias);
        for (buffer, bound) in state.vertex_buffers.iter_mut().zip(&self.values.draw.vertex_buffers)
        {
            buffer.bytes = bound.bytes;
        }
        self.is_prepared = true;
        Ok(Some(Box::new(Prepared { pipeline: pipeline.code.clone(), state })))
    }
}

impl Values {
    /// Replaces one state with its value in `source`.
    fn take(&mut self, state: Dynamic, source: &Self) {
        let (to, from) = (&mut self.draw, &source.draw);
        macro_rules! take {
            ($($field:ident).+) => { to.$($field).+ = from.$($field).+ };
            (each $list:ident $(.$field:ident)?) => {
                for (to, from) in to.$list.iter_mut().zip(&from.$list) {
                    (*to)$(.$field)? = (*from)$(.$field)?;
                }
            };
        }
        match state {
            Dynamic::VIEWPORT => take!(each viewports),
            Dynamic::SCISSOR => take!(each scissors),
            Dynamic::VIEWPORT_WITH_COUNT => to.viewports.clone_from(&from.viewports),
            Dynamic::SCISSOR_WITH_COUNT => to.scissors.clone_from(&from.scissors),
            Dynamic::LINE_WIDTH => take!(line_width),
            Dynamic::DEPTH_BIAS => self.depth_bias = source.depth_bias,
            Dynamic::DEPTH_BIAS_ENABLE => self.biases_depth = source.biases_depth,
            Dynamic::BLEND_CONSTANTS => take!(blend_constants),
            Dynamic::DEPTH_BOUNDS => take!(depth_bounds),
            Dynamic::STENCIL_COMPARE_MASK => take!(each stencil_values.compare_mask),
            Dynamic::STENCIL_WRITE_MASK => take!(each stencil_values.write_mask),
            Dynamic::STENCIL_REFERENCE => take!(each stencil_values.reference),
            Dynamic::CULL_MODE => take!(cull_mode),
            Dynamic::FRONT_FACE => take!(front_face),
            Dynamic::PRIMITIVE_TOPOLOGY => take!(topology),
            Dynamic::PRIMITIVE_RESTART_ENABLE => take!(restarts_primitives),
            Dynamic::RASTERIZER_DISCARD_ENABLE => take!(discards_primitives),
            Dynamic::VERTEX_INPUT_BINDING_STRIDE => take!(each vertex_buffers.stride),
            Dynamic::DEPTH_TEST_ENABLE => take!(depth_stencil.tests_depth),
            Dynamic::DEPTH_WRITE_ENABLE => take!(depth_stencil.writes_depth),
            Dynamic::DEPTH_COMPARE_OP => take!(depth_stencil.depth_compare),
            Dynamic::DEPTH_BOUNDS_TEST_ENABLE => take!(depth_stencil.tests_bounds),
            Dynamic::STENCIL_TEST_ENABLE => take!(depth_stencil.tests_stencil),
            Dynamic::STENCIL_OP => take!(depth_stencil.stencil_ops),
            // The others belong to features that are not offered.
            _ => {}
        }
    }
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
