//! How a vertex or fragment shader meets the code around it: as 32-bit words, each with a name.

use rspirv::spirv::BuiltIn;

use crate::ir::{Expr, Variable};

/// One word of a stage's interface. A 64-bit component is two, and a 16-bit one is widened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// `index` is 1 for the second source of blending.
    Location { location: u32, component: u32, index: u32 },
    /// A component or an element of a built-in.
    BuiltIn(BuiltIn, u32),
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
}

/// The code around a shader.
pub trait Stage<'b> {
    /// The `I32` bits of an input; `None` for a built-in that the stage lacks.
    fn input(&self, word: Word, interpolation: Interpolation<'b>) -> Option<Expr<'b>>;

    /// In the fragment stage: whether the invocation is a helper. Discarding sets it.
    fn helper(&self) -> Option<Variable<'b>> {
        None
    }
}

/// What a shader leaves when it returns.
#[derive(Default)]
pub struct Outputs<'b> {
    pub(super) words: Vec<(Word, Expr<'b>)>,
    /// Whether it may turn an invocation into a helper.
    pub discards: bool,
}

impl<'b> Outputs<'b> {
    /// The `I32` bits of an output, if the shader has it.
    pub fn get(&self, word: Word) -> Option<Expr<'b>> {
        self.words.iter().find(|output| output.0 == word).map(|output| output.1)
    }

    pub fn values(&self) -> impl Iterator<Item = Expr<'b>> {
        self.words.iter().map(|output| output.1)
    }
}
