//! A shader of a graphics pipeline as IR of its own, which any number of kernels can link.
//!
//! It is translated against a [`Recorder`], which stands in for the code around it: whatever the
//! shader asks of that code becomes an [`Op::Link`]. Linking copies the IR into a kernel, and puts the
//! same questions to that kernel's [`Stage`].

use std::cell::RefCell;
use std::rc::Rc;

use rspirv::spirv::{BuiltIn, ExecutionModel};

use super::stage::{Capture, Interpolation, Outputs, Position, Record, Stage, VertexArray, Word};
use super::{MeshOutputs, Options, inline};
use crate::ir::passes::splice;
use crate::ir::{Builder, Expr, Function, Op, Pointer, Space, Type, Variable};
use crate::spirv_parse::{EntryPoint, Error, Module};

/// No kernel has more, so nothing that is concluded from this number is false in one.
const MOST_INVOCATIONS: u32 = 1024;
/// Records of vertices and patches are whole rows.
const ROW_BYTES: u32 = 16;

#[cfg(test)]
thread_local!(pub static TRANSLATIONS: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });

pub struct StageCode {
    /// Passes may change it, as long as they keep its links.
    pub function: Function,
    /// The subgroup size of the kernels that link it.
    pub lanes: u32,
    pub mesh: MeshOutputs,
    /// By the number in an [`Op::Link`].
    requests: Vec<Request>,
}

/// The operands of the link are in parentheses.
enum Request {
    /// (those of the position)
    Input {
        word: Word,
        is_flat: bool,
        is_linear: bool,
        position: PositionKind,
    },
    IsHelper,
    AttachmentLayer,
    /// (address, sample): one of the values of [`Stage::attachment_texel`]. They are asked for in order.
    AttachmentTexel(usize),
    /// It chooses the memory for `Base`, `Size` and `FirstRow`.
    Payload,
    /// Each of these two gives the count of its vertices, and chooses the memory for the next three.
    InputVertices {
        bytes: u32,
    },
    OutputPatch {
        bytes: u32,
        vertex_bytes: u32,
    },
    Base,
    Size,
    FirstRow,
    Barrier,
    /// (the outputs)
    Emit {
        stream: u32,
        names: OutputNames,
    },
    EndPrimitive {
        stream: u32,
    },
    /// (the outputs, and then in a fragment shader whether it has become a helper)
    Return(OutputNames),
}

/// A [`Position`] without its values.
#[derive(Clone, Copy)]
enum PositionKind {
    Pixel,
    Centroid,
    OwnSample,
    Sample,
    Offset,
    Vertex(u8),
}

/// An [`Outputs`] without its values.
struct OutputNames {
    words: Vec<Word>,
    patch_words: Vec<Word>,
    captured: Vec<Capture>,
    discards: bool,
    input_record: Record,
}

impl StageCode {
    pub fn translate(
        module: &Module,
        entry: &EntryPoint,
        options: &Options,
        lanes: u32,
    ) -> Result<Self, Error> {
        #[cfg(test)]
        TRANSLATIONS.set(TRANSLATIONS.get() + 1);
        let (b, requests) = (Builder::new(MOST_INVOCATIONS, lanes), RefCell::default());
        let mut recorder =
            Recorder { b: &b, model: entry.model, requests: &requests, helper: None };
        if entry.model == ExecutionModel::Fragment {
            recorder.helper = Some(b.variable(recorder.ask(Request::IsHelper, Type::Bool, &[])));
        }
        let outputs = inline(&b, module, entry, options, Rc::new(recorder))?;
        let (names, mut values) = OutputNames::split(&outputs);
        let mesh = outputs.mesh;
        values.extend(recorder.helper.map(Variable::get));
        recorder.ask(Request::Return(names), Type::Void, &values);
        Ok(Self { function: b.finish(), lanes, mesh, requests: requests.into_inner() })
    }

    /// Writes the shader into a kernel, and gives what it leaves when it returns.
    pub fn link<'b>(&self, b: &'b Builder, stage: &dyn Stage<'b>) -> Outputs<'b> {
        const ASKED: &str = "a shader is linked by a kernel of its own stage";
        let (mut memory, mut returned) = (None::<Pointer<'b>>, None);
        let mut texel = None;
        splice(b, &self.function, |number, operands| {
            let chosen = || memory.clone().expect("asked for first");
            match self.requests[number as usize] {
                Request::Input { word, is_flat, is_linear, position } => {
                    let position = position.with(operands);
                    let interpolation = Interpolation { is_flat, is_linear, position };
                    return stage.input(word, interpolation).expect(ASKED);
                }
                Request::IsHelper => return stage.helper().expect(ASKED).get(),
                Request::AttachmentLayer => return stage.attachment_layer().expect(ASKED),
                Request::AttachmentTexel(at) => {
                    if at == 0 {
                        texel = stage.attachment_texel(operands[0], operands[1]);
                    }
                    return texel.expect(ASKED)[at];
                }
                Request::Payload => memory = stage.payload(),
                Request::InputVertices { bytes } => {
                    let vertices = stage.input_vertices(bytes).expect(ASKED);
                    memory = Some(vertices.first);
                    return vertices.count;
                }
                Request::OutputPatch { bytes, vertex_bytes } => {
                    let (patch, vertices) = stage.output_patch(bytes, vertex_bytes).expect(ASKED);
                    memory = Some(patch);
                    return vertices.count;
                }
                Request::Base => return chosen().base(),
                Request::Size => return chosen().size(),
                Request::FirstRow => return first_row(&chosen()),
                Request::Barrier => stage.barrier().expect(ASKED),
                Request::Emit { stream, ref names } => {
                    stage.emit(stream, &names.with(operands)).expect(ASKED);
                }
                Request::EndPrimitive { stream } => stage.end_primitive(stream).expect(ASKED),
                Request::Return(ref names) => {
                    returned = Some(names.with(operands));
                    if let Some((helper, &state)) = stage.helper().zip(operands.last()) {
                        helper.set(state);
                    }
                }
            }
            b.u32(0)
        });
        // A shader that never returns has lost that request, but still has the interface.
        returned.unwrap_or_else(|| match self.requests.last() {
            Some(Request::Return(names)) => names.with(&vec![b.u32(0); names.len()]),
            _ => unreachable!("it is recorded last"),
        })
    }
}

/// How many rows a pointer to a record is from its base.
fn first_row<'b>(pointer: &Pointer<'b>) -> Expr<'b> {
    let (b, address) = (pointer.base().builder(), pointer.address());
    let rows = address.terms.iter().map(|&(index, stride)| b.expr(index) * (stride / ROW_BYTES));
    rows.fold(b.u32(address.offset / ROW_BYTES), |sum, rows| sum + rows)
}

#[derive(Clone, Copy)]
struct Recorder<'b> {
    b: &'b Builder,
    model: ExecutionModel,
    requests: &'b RefCell<Vec<Request>>,
    helper: Option<Variable<'b>>,
}

impl<'b> Recorder<'b> {
    fn ask(&self, request: Request, ty: Type, operands: &[Expr<'b>]) -> Expr<'b> {
        let mut requests = self.requests.borrow_mut();
        requests.push(request);
        self.b.push(Op::Link(requests.len() as u32 - 1), ty, operands)
    }

    /// The memory that the last request has chosen.
    fn memory(&self, space: Space) -> Pointer<'b> {
        let base = self.ask(Request::Base, Type::I64, &[]);
        let size = self.ask(Request::Size, Type::I32, &[]);
        Pointer::new(space, base, size)
            .index(self.ask(Request::FirstRow, Type::I32, &[]), ROW_BYTES)
    }

    /// Makes a request with no result, if the shader is of this stage.
    fn tell(&self, model: ExecutionModel, request: Request, operands: &[Expr<'b>]) -> Option<()> {
        (self.model == model).then(|| _ = self.ask(request, Type::Void, operands))
    }
}

impl<'b> Stage<'b> for Recorder<'b> {
    fn input(&self, word: Word, interpolation: Interpolation<'b>) -> Option<Expr<'b>> {
        has_input(self.model, word).then_some(())?;
        let Interpolation { is_flat, is_linear, position } = interpolation;
        let (position, operands) = PositionKind::split(position);
        let request = Request::Input { word, is_flat, is_linear, position };
        let answer = self.ask(request, Type::I32, &operands);
        // The kernel learns of a discard only when the shader returns.
        Some(match (word, self.helper) {
            (Word::BuiltIn(BuiltIn::HelperInvocation, _), Some(helper)) => {
                helper.get().select(1, 0)
            }
            _ => answer,
        })
    }

    fn helper(&self) -> Option<Variable<'b>> {
        self.helper
    }

    fn attachment_layer(&self) -> Option<Expr<'b>> {
        self.helper.map(|_| self.ask(Request::AttachmentLayer, Type::I32, &[]))
    }

    fn attachment_texel(&self, address: Expr<'b>, sample: Expr<'b>) -> Option<[Expr<'b>; 5]> {
        let value = |at| self.ask(Request::AttachmentTexel(at), Type::I32, &[address, sample]);
        self.helper.map(|_| std::array::from_fn(value))
    }

    fn payload(&self) -> Option<Pointer<'b>> {
        self.tell(ExecutionModel::MeshEXT, Request::Payload, &[])?;
        Some(self.memory(Space::Constant))
    }

    fn input_vertices(&self, bytes: u32) -> Option<VertexArray<'b>> {
        let count = self.ask(Request::InputVertices { bytes }, Type::I32, &[]);
        Some(VertexArray { first: self.memory(Space::Constant), count })
    }

    fn output_patch(
        &self,
        bytes: u32,
        vertex_bytes: u32,
    ) -> Option<(Pointer<'b>, VertexArray<'b>)> {
        let count = self.ask(Request::OutputPatch { bytes, vertex_bytes }, Type::I32, &[]);
        let patch = self.memory(Space::Shared);
        Some((patch.clone(), VertexArray { first: patch.offset(bytes), count }))
    }

    fn barrier(&self) -> Option<()> {
        self.tell(ExecutionModel::TessellationControl, Request::Barrier, &[])
    }

    fn emit(&self, stream: u32, outputs: &Outputs<'b>) -> Option<()> {
        let (names, values) = OutputNames::split(outputs);
        self.tell(ExecutionModel::Geometry, Request::Emit { stream, names }, &values)
    }

    fn end_primitive(&self, stream: u32) -> Option<()> {
        self.tell(ExecutionModel::Geometry, Request::EndPrimitive { stream }, &[])
    }
}

/// The inputs of each stage, apart from arrays over vertices and those that all stages have.
fn has_input(model: ExecutionModel, word: Word) -> bool {
    use BuiltIn::*;
    use ExecutionModel::*;
    let Word::BuiltIn(name, index) = word else {
        return matches!(model, Vertex | TessellationEvaluation | Fragment);
    };
    let components = match (model, name) {
        (_, ViewIndex)
        | (Vertex, VertexIndex | InstanceIndex | BaseVertex | BaseInstance | DrawIndex)
        | (TaskEXT | MeshEXT, DrawIndex)
        | (TessellationControl | Geometry, InvocationId)
        | (TessellationControl | TessellationEvaluation, PatchVertices)
        | (TessellationControl | TessellationEvaluation | Geometry | Fragment, PrimitiveId)
        | (Fragment, SampleId | FrontFacing | HelperInvocation | ViewportIndex | Layer) => 1,
        (TessellationEvaluation, TessLevelInner) | (Fragment, PointCoord | SamplePosition) => 2,
        (TessellationEvaluation, TessCoord)
        | (TaskEXT | MeshEXT, NumWorkgroups)
        | (Fragment, BaryCoordKHR | BaryCoordNoPerspKHR) => 3,
        (TessellationEvaluation, TessLevelOuter) | (Fragment, FragCoord) => 4,
        (Fragment, ClipDistance | CullDistance | SampleMask) => u32::MAX,
        _ => 0,
    };
    index < components
}

impl PositionKind {
    fn split(position: Position<'_>) -> (Self, Vec<Expr<'_>>) {
        match position {
            Position::Pixel => (Self::Pixel, Vec::new()),
            Position::Centroid => (Self::Centroid, Vec::new()),
            Position::OwnSample => (Self::OwnSample, Vec::new()),
            Position::Sample(number) => (Self::Sample, vec![number]),
            Position::Offset(offset) => (Self::Offset, offset.into()),
            Position::Vertex(number) => (Self::Vertex(number), Vec::new()),
        }
    }

    fn with<'b>(self, values: &[Expr<'b>]) -> Position<'b> {
        match self {
            Self::Pixel => Position::Pixel,
            Self::Centroid => Position::Centroid,
            Self::OwnSample => Position::OwnSample,
            Self::Sample => Position::Sample(values[0]),
            Self::Offset => Position::Offset([values[0], values[1]]),
            Self::Vertex(number) => Position::Vertex(number),
        }
    }
}

impl OutputNames {
    fn split<'b>(outputs: &Outputs<'b>) -> (Self, Vec<Expr<'b>>) {
        let names = Self {
            words: outputs.words.iter().map(|&(word, _)| word).collect(),
            patch_words: outputs.patch_words.iter().map(|&(word, _)| word).collect(),
            captured: outputs.captured.iter().map(|&(capture, _)| capture).collect(),
            discards: outputs.discards,
            input_record: outputs.input_record.clone(),
        };
        (names, outputs.values().chain(outputs.captured.iter().map(|&(_, value)| value)).collect())
    }

    fn with<'b>(&self, values: &[Expr<'b>]) -> Outputs<'b> {
        let mut values = values.iter().copied();
        Outputs {
            words: self.words.iter().copied().zip(&mut values).collect(),
            patch_words: self.patch_words.iter().copied().zip(&mut values).collect(),
            captured: self.captured.iter().copied().zip(&mut values).collect(),
            discards: self.discards,
            input_record: self.input_record.clone(),
            mesh: MeshOutputs::default(),
        }
    }

    fn len(&self) -> usize {
        self.words.len() + self.patch_words.len() + self.captured.len()
    }
}
