//! Stores a vertex in the form that the next stage wants.

use std::mem::offset_of;

use rspirv::spirv::BuiltIn;
use serde::{Deserialize, Serialize};

use super::field;
use crate::ir::{Builder, Expr, Pointer, Type};
use crate::raster::MAX_DISTANCES;
use crate::raster::kinds::{Extras, VertexArrays};
use crate::translate::spirv::{Capture, Outputs, Record, Word};

/// Who reads the vertices of a stage.
#[derive(Clone, Copy, Hash)]
pub enum Consumer<'a> {
    Shader(&'a Record),
    Rasterizer {
        /// The outputs that the fragment kernel reads, in order. `None` keeps them all.
        varyings: Option<&'a [Word]>,
        draws_points: bool,
    },
}

/// What a kernel writes for each vertex.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct VertexLayout {
    /// The rows of 16 bytes that hold its varyings.
    pub varying_rows: usize,
    /// Whether it writes `Extras`.
    pub has_extras: bool,
    pub clip_distances: usize,
    pub cull_distances: usize,
    /// For the words of those rows from `first_captured` on.
    pub captures: Vec<Capture>,
    pub first_captured: usize,
}

/// `arrays` leads to [`VertexArrays`]. `place` finds the vertex, given the address of an array and
/// the size of its elements. Whole rows are stored, which makes the stores plain vector ones.
pub fn store<'b>(
    outputs: &Outputs<'b>,
    consumer: Consumer,
    arrays: &Pointer<'b>,
    place: impl Fn(Expr<'b>, usize) -> Pointer<'b>,
) -> VertexLayout {
    let b = arrays.base().builder();
    let store = |array: Pointer<'b>, words: &[Expr<'b>]| {
        store_words(&place(array.load(Type::I64), 4 * words.len()), words);
    };
    let (mut words, layout) = match consumer {
        Consumer::Shader(record) => (record.pack(b, outputs), VertexLayout::default()),
        Consumer::Rasterizer { varyings, draws_points } => {
            let output = |word| outputs.get(word).unwrap_or(b.u32(0));
            let position = [0, 1, 2, 3].map(|at| output(Word::BuiltIn(BuiltIn::Position, at)));
            store(field!(arrays, VertexArrays, positions), &position);
            let (extras, mut layout) = extras(b, outputs, draws_points);
            if layout.has_extras {
                store(field!(arrays, VertexArrays, extras), &extras);
            }
            let mut words: Vec<_> = match varyings {
                Some(varyings) => varyings.iter().copied().map(output).collect(),
                None => outputs.values().collect(),
            };
            layout.first_captured = words.len();
            for &(capture, value) in &outputs.captured {
                layout.captures.push(capture);
                words.push(value);
            }
            (words, layout)
        }
    };
    words.resize(words.len().next_multiple_of(4), b.u32(0));
    store(field!(arrays, VertexArrays, varyings), &words);
    VertexLayout { varying_rows: words.len() / 4, ..layout }
}

pub fn store_words<'b>(first: &Pointer<'b>, words: &[Expr<'b>]) {
    (0..).zip(words).for_each(|(at, &word)| first.offset(4 * at).store(word));
}

/// The words of an [`Extras`], and whether any of them matters.
fn extras<'b>(
    b: &'b Builder,
    outputs: &Outputs<'b>,
    draws_points: bool,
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
        (BuiltIn::PointSize, offset_of!(Extras, point_size), draws_points),
        (BuiltIn::Layer, offset_of!(Extras, layer), true),
        (BuiltIn::ViewportIndex, offset_of!(Extras, viewport), true),
    ] {
        if let Some(value) = outputs.get(Word::BuiltIn(built_in, 0)).filter(|_| matters) {
            (words[offset / 4], has_extras) = (value, true);
        }
    }
    (words, VertexLayout { has_extras, clip_distances, cull_distances, ..VertexLayout::default() })
}
