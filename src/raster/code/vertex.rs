//! The vertex kernel: fetches attributes, runs the shader, and stores what later stages need.

use std::mem::offset_of;
use std::rc::Rc;

use rspirv::spirv::BuiltIn;

use super::{Source, call, constants, context, element, field};
use crate::image::format::Format;
use crate::image::texel;
use crate::ir::{Binary, Builder, Expr, Function, Pointer, Space, Type};
use crate::raster::records::{Constants, DrawContext, Extras, VertexCall};
use crate::raster::{Attribute, FixedState, MAX_DISTANCES, VertexBuffer};
use crate::spirv_parse::Error;
use crate::translate::spirv::{self, Interpolation, Outputs, Stage, Word};

pub struct VertexCode {
    pub function: Function,
    pub layout: VertexLayout,
}

/// What the kernel writes.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct VertexLayout {
    /// The rows of 16 bytes that hold the varyings of one vertex.
    pub varying_rows: usize,
    /// Whether it writes `Extras`.
    pub has_extras: bool,
    pub clip_distances: usize,
    pub cull_distances: usize,
}

/// `varyings` are the outputs that the fragment kernel reads, in order. `None` keeps them all.
pub fn build(
    source: Source,
    fixed: &FixedState,
    varyings: Option<&[Word]>,
) -> Result<VertexCode, Error> {
    let lanes = source.lanes();
    let b = Builder::new(lanes, lanes);
    b.subgroup_size();
    let call = call::<VertexCall>(&b);
    let first = b.group_id(0) * lanes;
    let own = |array: Pointer, space, stride: usize| {
        let vector = element(b.expr(array.load(Type::I64).value()), first, stride);
        Pointer::new(space, vector, b.u32(lanes * stride as u32))
            .index(b.invocation_index(), stride as u32)
    };
    let index = own(field!(call, VertexCall, indices), Space::Constant, 4).load(Type::I32);
    let stage = Vertex { attributes: &fixed.attributes, call: call.clone(), index };

    b.begin_if((first + b.invocation_index()).ult(field!(call, VertexCall, count).load(Type::I32)));
    let outputs = spirv::inline(&b, source.module, source.entry, source.options, Rc::new(stage))?;
    b.end();

    // Every lane stores whole rows, which makes the stores plain vector ones.
    let store = |array, words: &[Expr]| {
        let place = own(array, Space::Buffer, 4 * words.len());
        (0..).zip(words).for_each(|(at, word)| place.offset(4 * at).store(b.expr(word.value())));
    };
    let output = |word| outputs.get(word).unwrap_or(b.u32(0));
    let position = [0, 1, 2, 3].map(|at| output(Word::BuiltIn(BuiltIn::Position, at)));
    store(field!(call, VertexCall, positions), &position);

    let mut words: Vec<_> = match varyings {
        Some(varyings) => varyings.iter().copied().map(output).collect(),
        None => outputs.values().collect(),
    };
    words.resize(words.len().next_multiple_of(4), b.u32(0));
    store(field!(call, VertexCall, varyings), &words);

    let (extras, layout) = extras(&b, &outputs, fixed);
    if layout.has_extras {
        store(field!(call, VertexCall, extras), &extras);
    }
    let layout = VertexLayout { varying_rows: words.len() / 4, ..layout };
    Ok(VertexCode { function: b.finish(), layout })
}

/// The words of an [`Extras`], and whether any of them matters.
fn extras<'b>(
    b: &'b Builder,
    outputs: &Outputs<'b>,
    fixed: &FixedState,
) -> (Vec<Expr<'b>>, VertexLayout) {
    let [clip, cull] = [BuiltIn::ClipDistance, BuiltIn::CullDistance].map(|built_in| {
        (0..).map_while(|at| outputs.get(Word::BuiltIn(built_in, at))).collect::<Vec<_>>()
    });
    let clip_distances = clip.len().min(MAX_DISTANCES);
    let cull_distances = cull.len().min(MAX_DISTANCES - clip_distances);
    let mut words = [&clip[..clip_distances], &cull[..cull_distances]].concat();
    let mut has_extras = !words.is_empty();
    words.resize(size_of::<Extras>() / 4, b.u32(0));
    for (built_in, offset, matters) in [
        (BuiltIn::PointSize, offset_of!(Extras, point_size), fixed.draws_points()),
        (BuiltIn::Layer, offset_of!(Extras, layer), true),
        (BuiltIn::ViewportIndex, offset_of!(Extras, viewport), true),
    ] {
        if let Some(value) = outputs.get(Word::BuiltIn(built_in, 0)).filter(|_| matters) {
            (words[offset / 4], has_extras) = (value, true);
        }
    }
    (words, VertexLayout { varying_rows: 0, has_extras, clip_distances, cull_distances })
}

struct Vertex<'b> {
    attributes: &'b [Attribute],
    call: Pointer<'b>,
    /// `VertexIndex`.
    index: Expr<'b>,
}

impl<'b> Stage<'b> for Vertex<'b> {
    fn input(&self, word: Word, _: Interpolation<'b>) -> Option<Expr<'b>> {
        let b = self.index.builder();
        let place = match word {
            Word::Location { location, component, .. } => {
                let attribute = self.attributes.iter().find(|a| a.location == location);
                let color = attribute.and_then(|attribute| self.fetch(attribute));
                return Some(color.map_or(b.u32(0), |color| color[component as usize].bits()));
            }
            Word::BuiltIn(BuiltIn::VertexIndex, _) => return Some(self.index),
            Word::BuiltIn(BuiltIn::InstanceIndex, _) => {
                return Some(self.base_instance() + self.instance());
            }
            Word::BuiltIn(BuiltIn::BaseInstance, _) => return Some(self.base_instance()),
            Word::BuiltIn(BuiltIn::BaseVertex, _) => field!(context(b), DrawContext, base_vertex),
            Word::BuiltIn(BuiltIn::DrawIndex, _) => field!(context(b), DrawContext, draw_index),
            Word::BuiltIn(BuiltIn::ViewIndex, _) => field!(self.call, VertexCall, view),
            Word::BuiltIn(..) => return None,
        };
        Some(place.load(Type::I32))
    }
}

impl<'b> Vertex<'b> {
    fn base_instance(&self) -> Expr<'b> {
        field!(context(self.index.builder()), DrawContext, base_instance).load(Type::I32)
    }

    /// Counted from the draw's first.
    fn instance(&self) -> Expr<'b> {
        field!(self.call, VertexCall, instance).load(Type::I32)
    }

    fn fetch(&self, attribute: &Attribute) -> Option<texel::Color<'b>> {
        let format = Format::of(attribute.format).filter(|format| format.codec().is_none())?;
        let b = self.index.builder();
        let buffer = field!(constants(b), Constants, vertex_buffers)
            .index(b.u32(attribute.binding), size_of::<VertexBuffer>() as u32);
        let stride = field!(buffer, VertexBuffer, stride).load(Type::I32);
        let element = match attribute.divisor {
            None => self.index,
            Some(0) => self.base_instance(),
            Some(divisor) => self.base_instance() + self.instance().udiv(divisor),
        };
        // An element whose offset would wrap stays past the end of any buffer.
        let offset = element.umin(b.u32(u32::MAX).udiv(stride)) * stride;
        let bytes = field!(buffer, VertexBuffer, bytes).load_span(Space::Constant);
        // An attribute that is partly outside is outside as a whole.
        let end = attribute.offset.saturating_add(format.bytes);
        let is_inside = offset.binary(Binary::UAddSat, end).ule(bytes.size());
        let place = bytes.offset(attribute.offset).index(is_inside.select(offset, u32::MAX), 1);
        Some(texel::unpack(format, &texel::load(format, &place)))
    }
}
