//! The kernel of a geometry shader. It only stores vertices: `stages` joins them into primitives.

use std::array;
use std::cell::RefCell;

use rspirv::spirv::BuiltIn;

use super::outputs::{self, Consumer, VertexLayout, store_words};
use super::{StageSource, arguments, element, field, own_element};
use crate::ir::{Expr, Function, Pointer, Space, Type, Variable};
use crate::raster::MAX_STREAMS;
use crate::raster::kinds::{Emission, GeometryArguments, GeometryKind};
use crate::raster::modes::GeometryModes;
use crate::translate::spirv::{Interpolation, Outputs, Record, Stage, VertexArray, Word};

/// Returns the kernel, what it reads of each vertex, and what it writes.
pub fn build(
    source: StageSource,
    modes: GeometryModes,
    consumer: Consumer,
) -> (Function, Record, VertexLayout) {
    let b = source.vector_builder();
    let (arguments, first) = (arguments::<GeometryKind>(&b), b.group_id(0) * source.lanes());
    let in_vector = first.urem(modes.invocations) + b.invocation_index();
    let stage = Geometry {
        arguments: arguments.clone(),
        modes,
        consumer,
        first_primitive: first.udiv(modes.invocations),
        primitive: in_vector.udiv(modes.invocations),
        id: in_vector.urem(modes.invocations),
        emitted: b.variable(b.u32(0)),
        in_strip: array::from_fn(|_| b.variable(b.u32(0))),
        layout: RefCell::default(),
    };

    b.begin_if(
        (first + b.invocation_index())
            .ult(field!(arguments, GeometryArguments, count).load(Type::I32)),
    );
    let outputs = source.code.link(&b, &stage);
    b.end();
    let counts = field!(arguments, GeometryArguments, counts).load(Type::I64);
    own_element(Space::Buffer, counts, first, 4).store(stage.emitted.get());
    let (record, layout) = (outputs.input_record, stage.layout.take());
    (b.finish(), record, layout)
}

struct Geometry<'b> {
    arguments: Pointer<'b>,
    modes: GeometryModes,
    consumer: Consumer<'b>,
    /// The vector's first primitive, and the invocation's counted from that.
    first_primitive: Expr<'b>,
    primitive: Expr<'b>,
    /// `InvocationId`.
    id: Expr<'b>,
    /// How many vertices there are so far: in all, and in the current strip of each stream.
    emitted: Variable<'b>,
    in_strip: [Variable<'b>; MAX_STREAMS],
    layout: RefCell<VertexLayout>,
}

impl<'b> Geometry<'b> {
    /// The invocation's element of an array over primitives.
    fn of_primitive(&self, array: Pointer<'b>, stride: u32) -> Pointer<'b> {
        let b = self.id.builder();
        let start = element(array.load(Type::I64), self.first_primitive, stride as usize);
        let bytes = b.u32(b.subgroup_size() * stride);
        Pointer::new(Space::Constant, start, bytes).index(self.primitive, stride)
    }
}

impl<'b> Stage<'b> for Geometry<'b> {
    fn input(&self, word: Word, _: Interpolation<'b>) -> Option<Expr<'b>> {
        let Word::BuiltIn(built_in, 0) = word else { return None };
        let place = match built_in {
            BuiltIn::InvocationId => return Some(self.id),
            BuiltIn::PrimitiveId => {
                self.of_primitive(field!(self.arguments, GeometryArguments, ids), 4)
            }
            BuiltIn::ViewIndex => field!(self.arguments, GeometryArguments, view),
            _ => return None,
        };
        Some(place.load(Type::I32))
    }

    fn input_vertices(&self, bytes: u32) -> Option<VertexArray<'b>> {
        let (all, count) =
            (field!(self.arguments, GeometryArguments, vertices), self.modes.input_vertices);
        Some(VertexArray {
            first: self.of_primitive(all, count * bytes),
            count: self.id.like(count),
        })
    }

    fn emit(&self, stream: u32, outputs: &Outputs<'b>) -> Option<()> {
        let (b, emitted) = (self.id.builder(), self.emitted.get());
        let (lanes, most) = (b.subgroup_size(), self.modes.max_vertices);
        // A vertex too many falls outside, and is dropped.
        let place = |array, stride: usize| {
            let (start, stride) =
                (element(array, b.group_id(0) * (lanes * most), stride), stride as u32);
            Pointer::new(Space::Buffer, start, b.u32(lanes * most * stride))
                .index(emitted, lanes * stride)
                .index(b.invocation_index(), stride)
        };
        let arrays = field!(self.arguments, GeometryArguments, outputs);
        self.layout.replace(outputs::store(outputs, self.consumer, &arrays, place));

        let in_strip = self.in_strip[stream as usize];
        let id = outputs.get(Word::BuiltIn(BuiltIn::PrimitiveId, 0)).unwrap_or(b.u32(0));
        let emissions = field!(self.arguments, GeometryArguments, emissions).load(Type::I64);
        let mut words = [b.u32(0); size_of::<Emission>() / 4];
        words[std::mem::offset_of!(Emission, stream) / 4] = b.u32(stream);
        words[std::mem::offset_of!(Emission, in_strip) / 4] = in_strip.get();
        words[std::mem::offset_of!(Emission, id) / 4] = id;
        store_words(&place(emissions, size_of::<Emission>()), &words);
        in_strip.set(in_strip.get() + 1);
        self.emitted.set((emitted + 1).umin(most));
        Some(())
    }

    fn end_primitive(&self, stream: u32) -> Option<()> {
        self.in_strip[stream as usize].set(self.id.like(0));
        Some(())
    }
}
