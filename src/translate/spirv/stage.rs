//! How a shader of a graphics pipeline meets the code around it: as 32-bit words, each with a name.

use rspirv::spirv::BuiltIn;
use serde::{Deserialize, Serialize};

use super::MeshOutputs;
use super::footprints::ir_type;
use crate::ir::{Builder, Expr, Pointer, Type, Variable, maths};
use crate::spirv_parse::Scalar;

/// One word of a stage's interface. A 64-bit component is two, and a 16-bit one is widened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    /// `index` is 1 for the second source of blending.
    Location { location: u32, component: u32, index: u32 },
    /// A component or an element of a built-in.
    BuiltIn(BuiltIn, u32),
}

impl Word {
    /// Its place in a list, to which it is added if it is new.
    pub fn number_in(self, words: &mut Vec<Self>) -> u32 {
        let known = words.iter().position(|&known| known == self);
        known.unwrap_or_else(|| {
            words.push(self);
            words.len() - 1
        }) as u32
    }

    /// The one after it, in its location or its built-in.
    pub(super) fn next(self) -> Self {
        match self {
            Self::Location { location, component, index } => {
                Self::Location { location, component: (component + 1) % 4, index }
            }
            Self::BuiltIn(name, index) => Self::BuiltIn(name, index + 1),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Interpolation<'b> {
    pub is_flat: bool,
    /// `NoPerspective`.
    pub is_linear: bool,
    pub position: Position<'b>,
}

/// Where in its pixel an input is interpolated.
#[derive(Clone, Copy, Default)]
pub enum Position<'b> {
    /// Wherever the fragment is shaded.
    #[default]
    Pixel,
    Centroid,
    /// The `Sample` decoration.
    OwnSample,
    /// At the sample with this number.
    Sample(Expr<'b>),
    /// This far from the centre.
    Offset([Expr<'b>; 2]),
    /// `PerVertexKHR`: as this vertex has it.
    Vertex(u8),
}

/// The code around a shader.
pub trait Stage<'b> {
    /// The `I32` bits of an input that is not an array over vertices; `None` for one that the stage
    /// lacks.
    fn input(&self, word: Word, interpolation: Interpolation<'b>) -> Option<Expr<'b>>;

    /// In the fragment stage: whether the invocation is a helper. Discarding sets it.
    fn helper(&self) -> Option<Variable<'b>> {
        None
    }

    /// In the fragment stage: the layer that is being drawn into.
    fn attachment_layer(&self) -> Option<Expr<'b>> {
        None
    }

    /// In the fragment stage: if the view at this address is an attachment that is read in order, a sample of
    /// its own pixel. The first value is 1 if so, and the bits of a colour follow.
    fn attachment_texel(&self, _address: Expr<'b>, _sample: Expr<'b>) -> Option<[Expr<'b>; 5]> {
        None
    }

    /// In the mesh stage: what the task shader has passed on.
    fn payload(&self) -> Option<Pointer<'b>> {
        None
    }

    /// In a stage that sees a whole primitive: its vertices, each a [`Record`] of this size. It is
    /// asked for once, before any other input but a built-in.
    fn input_vertices(&self, _bytes: u32) -> Option<VertexArray<'b>> {
        None
    }

    /// In the tessellation control stage: memory that the invocations of a patch share, for the
    /// patch's own outputs and for those of its vertices.
    fn output_patch(
        &self,
        _bytes: u32,
        _vertex_bytes: u32,
    ) -> Option<(Pointer<'b>, VertexArray<'b>)> {
        None
    }

    /// In the tessellation control stage: waits for the other invocations of the patch.
    fn barrier(&self) -> Option<()> {
        None
    }

    /// In the geometry stage: `OpEmitStreamVertex`.
    fn emit(&self, _stream: u32, _outputs: &Outputs<'b>) -> Option<()> {
        None
    }

    /// In the geometry stage: `OpEndStreamPrimitive`.
    fn end_primitive(&self, _stream: u32) -> Option<()> {
        None
    }
}

/// Consecutive vertices in memory.
#[derive(Clone)]
pub struct VertexArray<'b> {
    pub first: Pointer<'b>,
    pub count: Expr<'b>,
}

/// How a shader wants each of its input vertices laid out: as its own variables are, so that it can
/// read them in place.
#[derive(Clone, Default, Hash)]
pub struct Record {
    /// A multiple of 16.
    pub bytes: u32,
    /// Each word with its offset and the type of the scalar that it belongs to.
    pub(super) fields: Vec<(Word, u32, Scalar)>,
}

impl Record {
    /// The record's words, given those of the stage before.
    pub fn pack<'b>(&self, b: &'b Builder, outputs: &Outputs<'b>) -> Vec<Expr<'b>> {
        let mut words = vec![b.u32(0); self.bytes as usize / 4];
        for &(word, offset, scalar) in &self.fields {
            let Some(value) = outputs.get(word) else { continue };
            let bits = match scalar {
                Scalar::Float { bits: 16 } => {
                    value.bitcast(Type::F32).float_to_half().resize_unsigned(Type::I32)
                }
                Scalar::BFloat16 => value >> 16,
                _ => value & u32::MAX >> (32 - scalar.bits().min(32)),
            };
            let word = &mut words[offset as usize / 4];
            *word = *word | bits << (offset % 4 * 8);
        }
        words
    }
}

/// Where transform feedback puts one word of a vertex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capture {
    pub stream: u32,
    pub buffer: u32,
    pub stride: u32,
    pub offset: u32,
}

/// What a shader leaves when it returns, or when it emits a vertex.
#[derive(Default)]
pub struct Outputs<'b> {
    pub(super) words: Vec<(Word, Expr<'b>)>,
    /// Those of a whole patch.
    pub(super) patch_words: Vec<(Word, Expr<'b>)>,
    pub captured: Vec<(Capture, Expr<'b>)>,
    /// Whether it may turn an invocation into a helper.
    pub discards: bool,
    /// What it expects behind [`Stage::input_vertices`].
    pub input_record: Record,
    pub(super) mesh: MeshOutputs,
}

impl<'b> Outputs<'b> {
    /// The `I32` bits of an output, if the shader has it.
    pub fn get(&self, word: Word) -> Option<Expr<'b>> {
        find(&self.words, word)
    }

    /// Likewise, for an output of a whole patch.
    pub fn of_patch(&self, word: Word) -> Option<Expr<'b>> {
        find(&self.patch_words, word)
    }

    pub fn values(&self) -> impl Iterator<Item = Expr<'b>> {
        self.words.iter().chain(&self.patch_words).map(|output| output.1)
    }
}

fn find<'b>(words: &[(Word, Expr<'b>)], word: Word) -> Option<Expr<'b>> {
    words.iter().find(|output| output.0 == word).map(|output| output.1)
}

/// The word of a scalar in memory, or the two of one with 64 bits.
pub(super) fn load_words<'b>(
    place: &Pointer<'b>,
    scalar: Scalar,
) -> impl Iterator<Item = Expr<'b>> + use<'b> {
    let value = place.load(if scalar == Scalar::Bool { Type::I32 } else { ir_type(scalar) }).bits();
    let low = match scalar {
        Scalar::Float { bits: 16 } => value.half_to_float().bits(),
        Scalar::BFloat16 => maths::bfloat_to_single(value).bits(),
        Scalar::Int { signed: true, .. } => value.resize_signed(Type::I32),
        _ => value.resize_unsigned(Type::I32),
    };
    let high = (scalar.bits() == 64).then(|| (value >> 32).resize_unsigned(Type::I32));
    [low].into_iter().chain(high)
}
