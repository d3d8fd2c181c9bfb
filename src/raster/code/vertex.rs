//! The vertex kernel: fetches attributes, runs the shader, and stores what later stages need.

use rspirv::spirv::BuiltIn;

use super::outputs::{self, Consumer, VertexLayout};
use super::{StageSource, arguments, constants, context, field, own_element};
use crate::image::format::Format;
use crate::image::texel;
use crate::ir::marks::Reach;
use crate::ir::{Binary, Expr, Function, Pointer, Space, Type};
use crate::raster::kinds::{VertexArguments, VertexKind};
use crate::raster::records::{Constants, DrawContext};
use crate::raster::{Attribute, VertexBuffer};
use crate::translate::spirv::{Interpolation, Stage, Word};

pub fn build(
    source: StageSource,
    attributes: &[Attribute],
    consumer: Consumer,
) -> (Function, VertexLayout) {
    let b = source.vector_builder();
    let (arguments, first) = (arguments::<VertexKind>(&b), b.group_id(0) * source.lanes());
    let indices = field!(arguments, VertexArguments, indices).load(Type::I64);
    let index = own_element(Space::Constant, indices, first, 4).load(Type::I32);
    let stage = Vertex {
        attributes,
        is_marked: source.code.function.has_marks(),
        arguments: arguments.clone(),
        index,
    };

    b.begin_if(
        (first + b.invocation_index())
            .ult(field!(arguments, VertexArguments, count).load(Type::I32)),
    );
    let outputs = source.code.link(&b, &stage);
    b.end();
    let place = |array, stride| own_element(Space::Buffer, array, first, stride);
    let layout =
        outputs::store(&outputs, consumer, &field!(arguments, VertexArguments, outputs), place);
    (b.finish(), layout)
}

struct Vertex<'b> {
    attributes: &'b [Attribute],
    is_marked: bool,
    arguments: Pointer<'b>,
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
            Word::BuiltIn(BuiltIn::ViewIndex, _) => field!(self.arguments, VertexArguments, view),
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
        field!(self.arguments, VertexArguments, instance).load(Type::I32)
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
        if self.is_marked {
            b.mark_access(&[], (&place, format.bytes), Reach::Attribute);
        }
        Some(texel::unpack(format, &texel::load(format, &place)))
    }
}
