//! The inputs and outputs of a graphics pipeline's shaders. Most are private variables, filled
//! before the shader starts or read after it ends; `primitives` has the others.

use std::rc::Rc;

use rspirv::spirv::{BuiltIn, Capability, Decoration, Op};

use super::footprints::ir_type;
use super::locations::InterfaceScalar;
use super::places::Place;
use super::stage::{Capture, Outputs, Position, Record, Stage, Word, load_words};
use super::{Result, Translator};
use crate::ir::maths::{self, Rounding};
use crate::ir::{Expr, Label, Pointer, Type};
use crate::spirv_parse::{Annotated, Global, Problem, Scalar, TypeKind, invalid};

/// What the translator knows of a stage that draws.
pub struct Graphics<'b> {
    pub stage: Rc<dyn Stage<'b> + 'b>,
    /// The region around the shader.
    pub exit: Label,
    pub inputs: Vec<StageVariable<'b>>,
    pub outputs: Vec<StageVariable<'b>>,
    pub discards: bool,
    /// Whether it has the execution mode `Xfb`.
    pub captures: bool,
    pub input_record: Record,
    /// How many vertices are in its arrays of inputs, and in its arrays of outputs.
    pub vertex_counts: [Expr<'b>; 2],
}

pub struct StageVariable<'b> {
    pub place: Place<'b>,
    pub cells: Vec<InterfaceScalar<'b>>,
    /// Whether it is an output of a whole patch.
    pub is_of_patch: bool,
}

impl<'b> Translator<'b> {
    pub(super) fn stage_input(&mut self, global: &Global) -> Result<Place<'b>> {
        let built_in = self.module.binary.decoration(global.id, Decoration::BuiltIn);
        let is_of_every_stage = built_in.and_then(BuiltIn::from_u32).is_some_and(is_of_every_stage);
        if self.rays.is_some() && !is_of_every_stage {
            return self.ray_input(global);
        }
        let is_of_draw = [BuiltIn::NumWorkgroups, BuiltIn::DrawIndex, BuiltIn::ViewIndex]
            .iter()
            .any(|&name| built_in == Some(name as u32));
        if self.graphics.is_none() || is_of_every_stage || self.mesh.is_some() && !is_of_draw {
            return self.built_in_input(global);
        }
        let variable = self.stage_variable(global)?;
        self.fill_input(&variable.place.pointer, variable.cells.iter().copied())?;
        let place = variable.place.clone();
        self.graphics_mut()?.inputs.push(variable);
        Ok(place)
    }

    pub(super) fn stage_output(&mut self, global: &Global) -> Result<Place<'b>> {
        self.graphics_mut()?;
        let variable = self.stage_variable(global)?;
        if let Some(initializer) = global.initializer {
            self.store(&variable.place, self.value(initializer)?)?;
        }
        let place = variable.place.clone();
        self.graphics_mut()?.outputs.push(variable);
        Ok(place)
    }

    pub(super) fn graphics_mut(&mut self) -> Result<&mut Graphics<'b>> {
        self.graphics.as_mut().ok_or_else(|| invalid!("only a shader that draws can use it"))
    }

    pub(super) fn fill_input(
        &self,
        memory: &Pointer<'b>,
        cells: impl Iterator<Item = InterfaceScalar<'b>>,
    ) -> Result<()> {
        for InterfaceScalar { word, scalar, offset, interpolation, .. } in cells {
            let read = |word: Word| {
                let given = self.graphics.as_ref().and_then(|g| g.stage.input(word, interpolation));
                given.ok_or_else(|| match word {
                    Word::BuiltIn(name, 0) => {
                        Problem::Unsupported(format!("the built-in {name:?} in this stage"))
                    }
                    _ => invalid!("the built-in has too many components"),
                })
            };
            let bits = read(word)?;
            let wide = |bits: Expr<'b>| bits.resize_unsigned(Type::I64);
            memory.offset(offset).store(match scalar {
                Scalar::Bool => bits,
                Scalar::Float { bits: 16 } => bits.bitcast(Type::F32).float_to_half(),
                Scalar::BFloat16 => {
                    maths::to_bfloat(bits.bitcast(Type::F32), Rounding::NearestEven)
                }
                _ if scalar.bits() == 64 => {
                    (wide(bits) | wide(read(word.next())?) << 32).bitcast(ir_type(scalar))
                }
                _ => bits.resize_unsigned(ir_type(scalar).to_int()).bitcast(ir_type(scalar)),
            });
        }
        Ok(())
    }

    /// Reads every output as it is now.
    pub(super) fn outputs(&self) -> Outputs<'b> {
        let Some(graphics) = &self.graphics else { return Outputs::default() };
        let mut outputs = Outputs { discards: graphics.discards, ..Outputs::default() };
        for StageVariable { place, cells, is_of_patch } in &graphics.outputs {
            let words = if *is_of_patch { &mut outputs.patch_words } else { &mut outputs.words };
            for &InterfaceScalar { word, scalar, offset, capture, .. } in cells {
                let loaded = load_words(&place.pointer.offset(offset), scalar);
                for ((word, skipped), bits) in [(word, 0), (word.next(), 4)].into_iter().zip(loaded)
                {
                    words.push((word, bits));
                    if let Some(capture) = capture.filter(|_| graphics.captures) {
                        let offset = capture.offset.saturating_add(skipped);
                        outputs.captured.push((Capture { offset, ..capture }, bits));
                    }
                }
            }
        }
        outputs.words.retain(|&(word, _)| !self.is_placeholder(word));
        outputs
    }

    /// The block of built-ins has both kinds of distance, whether or not the shader may use them.
    /// A variable of its own is always meant, though Zink can forget its capability.
    fn is_placeholder(&self, word: Word) -> bool {
        let (name, needed) = match word {
            Word::BuiltIn(name @ BuiltIn::ClipDistance, _) => (name, Capability::ClipDistance),
            Word::BuiltIn(name @ BuiltIn::CullDistance, _) => (name, Capability::CullDistance),
            _ => return false,
        };
        let is_part =
            |cell: &InterfaceScalar| matches!(cell.word, Word::BuiltIn(own, _) if own == name);
        let mut variables = self.graphics.iter().flat_map(|graphics| &graphics.outputs);
        let mut capabilities = self.module.binary.declared(Op::Capability);
        !capabilities.any(|inst| inst.operands[0] == needed as u32)
            && !variables.any(|output| !output.cells.is_empty() && output.cells.iter().all(is_part))
    }

    fn stage_variable(&self, global: &Global) -> Result<StageVariable<'b>> {
        let place = self.allocate(global.ty)?;
        let first_member =
            Annotated::member(self.module.type_id(self.types.innermost(global.ty).0), 0);
        let is_per_vertex =
            |target| self.module.binary.is_decorated(target, Decoration::PerVertexKHR);
        let cells = match self.module[global.ty] {
            TypeKind::Array { element, length: Some(length @ ..=3), .. }
                if is_per_vertex(global.id.into()) || is_per_vertex(first_member) =>
            {
                let (cells, stride) =
                    (self.assign_locations(global.id, element)?, self.types[element].bytes);
                let at_vertex = |vertex: u32, mut cell: InterfaceScalar<'b>| {
                    cell.interpolation.position = Position::Vertex(vertex as u8);
                    InterfaceScalar { offset: cell.offset + vertex * stride, ..cell }
                };
                (0..length)
                    .flat_map(|vertex| cells.iter().map(move |&cell| at_vertex(vertex, cell)))
                    .collect()
            }
            _ => self.assign_locations(global.id, global.ty)?,
        };
        Ok(StageVariable { place, cells, is_of_patch: false })
    }
}

fn is_of_every_stage(built_in: BuiltIn) -> bool {
    use BuiltIn::*;
    matches!(
        built_in,
        DeviceIndex
            | SubgroupSize
            | SubgroupLocalInvocationId
            | SubgroupEqMask
            | SubgroupLtMask
            | SubgroupLeMask
            | SubgroupGtMask
            | SubgroupGeMask
    )
}
