//! The memory that the geometry and the painting of some draws may access, but for the attachments.

use super::ShaderStage;
use super::prepared::GivenDraw;
use crate::abi::Span;
use crate::exec::image::BoundSets;
use crate::exec::schedule::Footprint;

/// Descriptors are searched for so many draws. A longer pass is taken to read anything.
const MAX_SEARCHES: usize = 16;

#[derive(Default)]
pub struct Footprints {
    pub geometry: Footprint,
    pub painting: Footprint,
    searches: usize,
}

impl Footprints {
    /// `last` is the draw that was added before.
    ///
    /// # Safety
    /// The draw's descriptor sets must be alive during the call.
    #[inline]
    pub unsafe fn add(&mut self, draw: &GivenDraw, last: Option<&GivenDraw>, is_captured: bool) {
        let index_buffer = |draw: &GivenDraw| draw.parameters.indices.map(|it| it.bytes);
        let is_covered = |last: &GivenDraw| {
            std::ptr::eq(last.pipeline, draw.pipeline)
                && (self.searches > MAX_SEARCHES
                    || std::ptr::eq(last.state, draw.state)
                        && std::ptr::eq(last.bindings.sets, draw.bindings.sets)
                        && index_buffer(last) == index_buffer(draw))
        };
        if !last.is_some_and(is_covered) {
            // SAFETY: the sets are alive.
            unsafe { self.search(draw, index_buffer(draw)) };
        }
        if is_captured {
            self.geometry.add(None, true);
        }
    }

    /// # Safety
    /// The draw's descriptor sets must be alive during the call.
    unsafe fn search(&mut self, draw: &GivenDraw, index_buffer: Option<Span>) {
        self.searches += 1;
        let resources =
            (self.searches <= MAX_SEARCHES).then(|| draw.bindings.resources(Span::default()));
        for stage in ShaderStage::ALL {
            let Some(kernel) = draw.pipeline.kernel_of(stage) else { continue };
            let is_fragment = stage == ShaderStage::Fragment;
            let footprint = if is_fragment { &mut self.painting } else { &mut self.geometry };
            match &resources {
                Some(resources) => {
                    // SAFETY: the sets outlive this call, which follows no descriptor.
                    kernel.reach().add_to(footprint, unsafe { BoundSets::new(resources) })
                }
                None => footprint.add(None, kernel.reach().writes()),
            }
        }
        if resources.is_some() {
            let buffers = draw.state.vertex_buffers.iter().map(|it| it.bytes).chain(index_buffer);
            buffers.for_each(|span| self.geometry.add(Some(span.into()), false));
        }
    }
}
