//! The two kernels of tessellation.
//!
//! A vector of the control kernel has as many whole patches as fit. One of the evaluation kernel has
//! vertices of a single patch, so all that it reads of the patch is scalar.

use std::cell::{Cell, RefCell};
use std::mem::offset_of;

use rspirv::spirv::BuiltIn;

use super::outputs::{self, Consumer, VertexLayout, store_words};
use super::{StageSource, arguments, element, field, load_array, own_element, record_at};
use crate::ir::{Builder, Expr, Function, Ordering, Pointer, Space, Type};
use crate::raster::kinds::{
    ControlArguments, ControlKind, EvaluationArguments, EvaluationKind, Levels, PatchVector, Row,
};
use crate::raster::modes::TessellationModes;
use crate::raster::tessellator::Domain;
use crate::translate::spirv::{Interpolation, Record, Stage, VertexArray, Word};

const LEVELS_BYTES: u32 = (Levels::ROWS * size_of::<Row>()) as u32;

/// What an evaluation shader reads of a patch.
pub struct PatchLayout {
    vertex: Record,
    points: u32,
    /// The patch's own outputs, in order.
    words: Vec<Word>,
}

impl PatchLayout {
    pub fn rows(&self) -> usize {
        self.words_start() as usize / size_of::<Row>() + self.words.len().div_ceil(4)
    }

    fn words_start(&self) -> u32 {
        LEVELS_BYTES + self.points * self.vertex.bytes
    }
}

/// Returns the kernel and what it reads of each vertex. With no `layout`, it keeps every output.
pub fn build_control(
    source: StageSource,
    points: u32,
    layout: Option<&PatchLayout>,
) -> (Function, Record) {
    let lanes = source.lanes();
    let patches = (lanes / points).max(1);
    let b = Builder::new(patches * points, lanes);
    b.subgroup_size();
    let (arguments, first) = (arguments::<ControlKind>(&b), b.group_id(0) * patches);
    let (patch, id) = (b.invocation_index().udiv(points), b.invocation_index().urem(points));
    let stage = Control { arguments: arguments.clone(), first, patch, id, patches, points, lanes };

    let count = field!(arguments, ControlArguments, count).load(Type::I32);
    b.begin_if(if patches == 1 { b.bool(true) } else { (first + patch).ult(count) });
    let outputs = source.code.link(&b, &stage);
    let output = |word| outputs.of_patch(word).unwrap_or(b.u32(0));
    let (vertex, own_words) = match layout {
        Some(layout) => (layout.vertex.pack(&b, &outputs), &layout.words[..]),
        None => (outputs.values().collect(), &[][..]),
    };
    let vertex_bytes = 4 * vertex.len() as u32;
    let words_start = LEVELS_BYTES + points * vertex_bytes;
    let bytes = words_start + (4 * own_words.len().next_multiple_of(4)) as u32;
    let start = element(
        field!(arguments, ControlArguments, patches).load(Type::I64),
        first,
        bytes as usize,
    );
    let place = Pointer::new(Space::Buffer, start, b.u32(patches * bytes)).index(patch, bytes);
    store_words(&place.offset(LEVELS_BYTES).index(id, vertex_bytes), &vertex);
    b.when(id.eq(0), || {
        let outer = [0, 1, 2, 3].map(|at| output(Word::BuiltIn(BuiltIn::TessLevelOuter, at)));
        let inner = [0, 1].map(|at| output(Word::BuiltIn(BuiltIn::TessLevelInner, at)));
        store_words(&field!(place, Levels, outer), &outer);
        store_words(&field!(place, Levels, inner), &inner);
        let words: Vec<_> = own_words.iter().copied().map(output).collect();
        store_words(&place.offset(words_start), &words);
    });
    b.end();
    let record = outputs.input_record;
    (b.finish(), record)
}

struct Control<'b> {
    arguments: Pointer<'b>,
    /// The workgroup's first patch, and the invocation's counted from that.
    first: Expr<'b>,
    patch: Expr<'b>,
    /// `InvocationId`.
    id: Expr<'b>,
    /// In a workgroup.
    patches: u32,
    /// The vertices of an output patch.
    points: u32,
    lanes: u32,
}

impl<'b> Stage<'b> for Control<'b> {
    fn input(&self, word: Word, _: Interpolation<'b>) -> Option<Expr<'b>> {
        let Word::BuiltIn(built_in, 0) = word else { return None };
        Some(match built_in {
            BuiltIn::InvocationId => self.id,
            BuiltIn::PrimitiveId => {
                field!(self.arguments, ControlArguments, first_id).load(Type::I32)
                    + self.first
                    + self.patch
            }
            BuiltIn::PatchVertices => {
                field!(self.arguments, ControlArguments, points).load(Type::I32)
            }
            BuiltIn::ViewIndex => field!(self.arguments, ControlArguments, view).load(Type::I32),
            _ => return None,
        })
    }

    fn input_vertices(&self, bytes: u32) -> Option<VertexArray<'b>> {
        let count = field!(self.arguments, ControlArguments, points).load(Type::I32);
        let all = field!(self.arguments, ControlArguments, vertices).load(Type::I64);
        let start = element(all, self.first * count, bytes as usize);
        let own = Pointer::new(Space::Constant, start, count * (self.patches * bytes));
        Some(VertexArray { first: own.index(self.patch * count, bytes), count })
    }

    fn output_patch(
        &self,
        bytes: u32,
        vertex_bytes: u32,
    ) -> Option<(Pointer<'b>, VertexArray<'b>)> {
        let (b, whole) = (self.id.builder(), bytes + self.points * vertex_bytes);
        let patch = b.shared(0, self.patches * whole).index(self.patch, whole);
        let vertices = VertexArray { first: patch.offset(bytes), count: b.u32(self.points) };
        Some((patch, vertices))
    }

    fn barrier(&self) -> Option<()> {
        // The lanes of one vector are in lockstep already.
        match self.points <= self.lanes {
            true => self.id.builder().fence(Ordering::Relaxed),
            false => self.id.builder().barrier(),
        }
        Some(())
    }
}

pub fn build_evaluation(
    source: StageSource,
    modes: &TessellationModes,
    consumer: Consumer,
) -> (Function, PatchLayout, VertexLayout) {
    let b = source.vector_builder();
    let arguments = arguments::<EvaluationKind>(&b);
    let vectors = field!(arguments, EvaluationArguments, vectors).load(Type::I64);
    let vector =
        record_at::<PatchVector>(element(vectors, b.group_id(0), size_of::<PatchVector>()));
    let first = field!(vector, PatchVector, first).load(Type::I32);
    let coordinates = field!(arguments, EvaluationArguments, coordinates).load(Type::I64);
    let [u, v] = load_array(&own_element(Space::Constant, coordinates, first, 8), Type::F32);
    let w = if modes.pattern.domain == Domain::Triangles { 1.0 - u - v } else { u.like(0.0) };
    let stage = Evaluation {
        arguments: arguments.clone(),
        vector: vector.clone(),
        coordinates: [u, v, w],
        points: modes.points,
        vertex_bytes: Cell::new(0),
        words: RefCell::default(),
    };

    b.begin_if(b.invocation_index().ult(field!(vector, PatchVector, count).load(Type::I32)));
    let outputs = source.code.link(&b, &stage);
    b.end();
    let place = |array, stride| own_element(Space::Buffer, array, first, stride);
    let layout =
        outputs::store(&outputs, consumer, &field!(arguments, EvaluationArguments, outputs), place);
    let (vertex, words) = (outputs.input_record, stage.words.take());
    (b.finish(), PatchLayout { vertex, points: modes.points, words }, layout)
}

struct Evaluation<'b> {
    arguments: Pointer<'b>,
    /// To a [`PatchVector`].
    vector: Pointer<'b>,
    /// `TessCoord`.
    coordinates: [Expr<'b>; 3],
    /// The parts of a [`PatchLayout`], as the shader turns out to ask for them.
    points: u32,
    vertex_bytes: Cell<u32>,
    words: RefCell<Vec<Word>>,
}

impl<'b> Evaluation<'b> {
    fn part_of_patch(&self, start: u32, bytes: u32) -> Pointer<'b> {
        let patch = field!(self.vector, PatchVector, patch).load(Type::I64);
        Pointer::new(Space::Constant, patch + start, patch.builder().u32(bytes))
    }
}

impl<'b> Stage<'b> for Evaluation<'b> {
    fn input(&self, word: Word, _: Interpolation<'b>) -> Option<Expr<'b>> {
        let word_at = |start: usize, index: u32| self.part_of_patch(start as u32 + 4 * index, 4);
        let place = match word {
            Word::Location { .. } => {
                let start = LEVELS_BYTES + self.points * self.vertex_bytes.get();
                word_at(start as usize, word.number_in(&mut self.words.borrow_mut()))
            }
            Word::BuiltIn(BuiltIn::TessCoord, at @ ..3) => {
                return Some(self.coordinates[at as usize].bits());
            }
            Word::BuiltIn(BuiltIn::PatchVertices, 0) => {
                return Some(self.arguments.base().builder().u32(self.points));
            }
            Word::BuiltIn(BuiltIn::TessLevelOuter, at @ ..4) => {
                word_at(offset_of!(Levels, outer), at)
            }
            Word::BuiltIn(BuiltIn::TessLevelInner, at @ ..2) => {
                word_at(offset_of!(Levels, inner), at)
            }
            Word::BuiltIn(BuiltIn::PrimitiveId, 0) => field!(self.vector, PatchVector, id),
            Word::BuiltIn(BuiltIn::ViewIndex, 0) => {
                field!(self.arguments, EvaluationArguments, view)
            }
            Word::BuiltIn(..) => return None,
        };
        Some(place.load(Type::I32))
    }

    fn input_vertices(&self, bytes: u32) -> Option<VertexArray<'b>> {
        self.vertex_bytes.set(bytes);
        let first = self.part_of_patch(LEVELS_BYTES, self.points * bytes);
        Some(VertexArray { count: first.size().like(self.points), first })
    }
}
