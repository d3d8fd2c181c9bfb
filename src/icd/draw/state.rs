//! The graphics state of a command buffer, and how it combines with that of a pipeline.

use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspects};

use super::feedback;
use super::objects::BoundObjects;
use super::target::Formats;
use super::values::{CodeValues, Values, class_of, items, locations};
use crate::host::memory::Region;
use crate::icd::dump::Recipe;
use crate::icd::error::{Error, Result};
use crate::icd::ffi::{Shared, Valid};
use crate::icd::pipeline::graphics::GraphicsPipeline;
use crate::icd::pipeline::object::ShaderObject;
use crate::profile;
use crate::raster::{self, DrawState, Indices, MAX_VERTEX_INPUTS, ShaderStage};

/// What draws use, until it is replaced.
pub struct Prepared {
    pub pipeline: Arc<raster::Pipeline>,
    pub state: DrawState,
    pub recipe: Option<Arc<Recipe>>,
}

/// What has been bound and set so far.
#[derive(Clone, Default)]
pub struct GraphicsState {
    pipeline: Option<Arc<GraphicsPipeline>>,
    /// They count while there is no pipeline.
    objects: BoundObjects,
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
        self.objects.unbind_all();
        self.invalidate_code();
    }

    pub fn bind_object(&mut self, stage: ShaderStage, object: Option<Shared<ShaderObject>>) {
        self.pipeline = None;
        self.objects.bind(stage, object);
        self.invalidate();
    }

    pub fn profile_id_of_objects(&self) -> Option<profile::Id> {
        self.pipeline.is_none().then(|| self.objects.profile_id())
    }

    pub fn bind_indices(&mut self, bytes: Region, ty: vk::IndexType) -> Result<()> {
        let index_bytes = match ty {
            vk::IndexType::UINT8_KHR => 1,
            vk::IndexType::UINT16 => 2,
            vk::IndexType::UINT32 => 4,
            _ => return Err(Error::Usage("an index must have 8, 16 or 32 bits")),
        };
        let restart = u32::MAX >> (32 - 8 * index_bytes);
        self.indices =
            Some(Indices { bytes: bytes.span(), index_bytes, vertex_offset: 0, restart });
        Ok(())
    }

    pub fn bind_vertices(
        &mut self,
        binding: u32,
        bytes: Region,
        stride: Option<u64>,
    ) -> Result<()> {
        let bound =
            &mut items(&mut self.draw_mut().vertex_buffers, binding, 1, MAX_VERTEX_INPUTS)?[0];
        (bound.bytes, bound.stride) =
            (bytes.span(), stride.map_or(bound.stride, |stride| stride as u32));
        Ok(())
    }

    pub fn set_topology(&mut self, topology: vk::PrimitiveTopology) {
        if class_of(std::mem::replace(&mut self.draw_mut().topology, topology))
            != class_of(topology)
        {
            self.invalidate_code();
        }
    }

    /// The same for another recording.
    pub fn fork(&self) -> Self {
        Self { is_prepared: false, ..self.clone() }
    }

    /// Those of a rendering that begins.
    pub fn set_formats(&mut self, formats: Formats) {
        let code = &self.values.code;
        if code.formats != formats || code.locations.is_some() {
            (self.code_mut().formats, self.code_mut().locations) = (formats, None);
        }
        self.set_attachments(
            formats.depth != vk::Format::UNDEFINED,
            formats.stencil != vk::Format::UNDEFINED,
        );
    }

    pub fn set_locations(
        &mut self,
        info: Valid<vk::RenderingAttachmentLocationInfoKHR>,
    ) -> Result<()> {
        self.code_mut().locations = locations(info)?;
        Ok(())
    }

    /// Says whether what is drawn next has a depth attachment, and a stencil attachment.
    fn set_attachments(&mut self, has_depth: bool, has_stencil: bool) {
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
        self.objects.forget_code();
        &mut self.values
    }

    /// What the next draw needs, unless the one before it had the same.
    pub fn prepare(&mut self) -> Result<Option<Box<Prepared>>> {
        if self.is_prepared {
            return Ok(None);
        }
        let Some(pipeline) = &self.pipeline else {
            let (pipeline, state) =
                (self.objects.code_for(&self.values)?, self.values.draw.clone());
            self.is_prepared = true;
            return Ok(Some(Box::new(Prepared { pipeline, state, recipe: None })));
        };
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
        Ok(Some(Box::new(Prepared {
            pipeline: code,
            state,
            recipe: pipeline.program.recipe.clone(),
        })))
    }

    fn find_code(&self, pipeline: &GraphicsPipeline) -> Result<Arc<raster::Pipeline>> {
        let own = &pipeline.values.code;
        let lacks = |aspect, format| {
            self.missing_aspects.contains(aspect) && format != vk::Format::UNDEFINED
        };
        let lacks_depth = lacks(Aspects::DEPTH, own.formats.depth);
        let lacks_stencil = lacks(Aspects::STENCIL, own.formats.stencil);
        let topology =
            if pipeline.dynamic.has_topology() { self.values.draw.topology } else { own.topology };
        let has_other_class = class_of(topology) != class_of(own.topology);
        if !(pipeline.dynamic.affects_code() || has_other_class || lacks_depth || lacks_stencil) {
            return pipeline.static_code();
        }
        let mut values = own.clone();
        pipeline.dynamic.copy_code(&mut values, &self.values.code);
        if has_other_class {
            values.topology = class_of(topology);
        }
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
