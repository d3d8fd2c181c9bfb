//! The instructions that only a fragment shader has: derivatives, helpers and interpolation.

use rspirv::spirv::{BuiltIn, Decoration, GlslStd450Op, Op};
use smallvec::smallvec;

use super::locations::InterfaceScalar;
use super::numbers::map;
use super::places::Place;
use super::stage::{Interpolation, Position, Word};
use super::values::Scalars;
use super::{Result, Translator};
use crate::ir::marks::{Mark, Marking, Suspect};
use crate::ir::{Expr, Quad, Type, Variable};
use crate::spirv_parse::{EntryPoint, Instruction, invalid};

impl<'b> Translator<'b> {
    /// Whether the invocation is a helper. `what` is what a shader of another stage is refused.
    pub(super) fn helper(&self, what: &str) -> Result<Variable<'b>> {
        let helper = self.graphics.as_ref().and_then(|graphics| graphics.stage.helper());
        helper.ok_or_else(|| invalid!("only a fragment shader {what}"))
    }

    fn check_quads(&self, what: &str) -> Result<()> {
        if self.derivative_groups.is_some() { Ok(()) } else { self.helper(what).map(drop) }
    }

    /// Listing one of these built-ins turns on sample shading, even if no instruction reads it.
    pub(super) fn note_sample_inputs(&self, entry: &EntryPoint) {
        let Some(graphics) = &self.graphics else { return };
        for global in self.module.globals_of(entry) {
            let number = self.module.binary.decoration(global.id, Decoration::BuiltIn);
            if let Some(name @ (BuiltIn::SampleId | BuiltIn::SamplePosition)) =
                number.and_then(BuiltIn::from_u32)
            {
                graphics.stage.input(Word::BuiltIn(name, 0), Interpolation::default());
            }
        }
    }

    pub(super) fn derivative(&mut self, inst: &Instruction) -> Result<()> {
        use Op::*;
        self.check_quads("has derivatives")?;
        // Where the shader leaves the choice, GPUs take the coarse one.
        let is_coarse = !matches!(inst.op, DPdxFine | DPdyFine | FwidthFine);
        let along = |value, axis| self.difference(value, axis, is_coarse);
        let results = map(&self.floats(inst.operands[0])?, |value| match inst.op {
            DPdx | DPdxFine | DPdxCoarse => along(value, 0),
            DPdy | DPdyFine | DPdyCoarse => along(value, 1),
            _ => along(value, 0).abs() + along(value, 1).abs(),
        });
        self.define_floats(inst, results)
    }

    /// How coordinates change along x and along y, across an invocation's quad.
    pub(super) fn implicit_gradients(&self, coordinates: &[Expr<'b>]) -> Result<[Scalars<'b>; 2]> {
        self.check_quads("has an implicit level of detail; give one, as textureLod does")?;
        Ok([0, 1].map(|axis| map(coordinates, |value| self.difference(value, axis, true))))
    }

    fn difference(&self, value: Expr<'b>, axis: u8, is_coarse: bool) -> Expr<'b> {
        let change = self.b.quad(Quad::Difference { axis, is_coarse }, &[value]);
        self.marks.suspect_value(Suspect::Derivative, change, self.b.u32(0))
    }

    /// The fragment's pixel and layer, which are where it reads an input attachment.
    pub(super) fn own_texel(&self) -> Result<([Expr<'b>; 2], Expr<'b>)> {
        self.helper("has input attachments")?;
        let stage = self.graphics.as_ref().map(|graphics| &graphics.stage);
        let pixel = |axis| {
            let word = Word::BuiltIn(BuiltIn::FragCoord, axis);
            let bits = stage.and_then(|stage| stage.input(word, Interpolation::default()));
            bits.unwrap_or(self.b.u32(0)).bitcast(Type::F32).float_to_signed(Type::I32)
        };
        let layer = stage.and_then(|stage| stage.attachment_layer());
        Ok(([0, 1].map(pixel), layer.unwrap_or(self.b.u32(0))))
    }

    pub(super) fn demote(&mut self) -> Result<()> {
        let b = self.b;
        self.helper("can discard")?.set(b.bool(true));
        self.marks.add(Marking::Prints, Mark::Demote, &[]);
        let graphics = self.graphics_mut()?;
        graphics.discards = true;
        for input in &graphics.inputs {
            let is_flag =
                |cell: &&InterfaceScalar| cell.word == Word::BuiltIn(BuiltIn::HelperInvocation, 0);
            if let Some(cell) = input.cells.iter().find(is_flag) {
                input.place.pointer.offset(cell.offset).store(b.u32(1));
            }
        }
        Ok(())
    }

    /// The rasteriser runs the fragments of a pixel that write to memory one after the other, in
    /// the order of their primitives, so the whole shader is a critical section already.
    pub(super) fn interlock(&self) -> Result<()> {
        self.helper("has an interlock").map(drop)
    }

    pub(super) fn is_helper(&mut self, inst: &Instruction) -> Result<()> {
        self.define_scalars(inst, smallvec![self.helper("has helper invocations")?.get()])
    }

    /// Fills a copy of the whole variable at the new position, and reads the same part of that.
    /// Later passes remove the rest.
    pub(super) fn interpolate_at(&mut self, inst: &Instruction, op: GlslStd450Op) -> Result<()> {
        self.helper("can interpolate")?;
        let position = match (op, &inst.operands[2..]) {
            (GlslStd450Op::InterpolateAtCentroid, [_]) => Position::Centroid,
            (GlslStd450Op::InterpolateAtSample, &[_, sample]) => {
                Position::Sample(self.integer(sample)?.resize_unsigned(Type::I32))
            }
            (GlslStd450Op::InterpolateAtOffset, &[_, offset]) => match self.floats(offset)?[..] {
                [x, y] => Position::Offset([x, y].map(|along| along.resize_float(Type::F32))),
                _ => return Err(invalid!("%{offset} is not a vector of two floats")),
            },
            _ => return Err(invalid!("it has the wrong number of operands")),
        };
        let part = self.place(inst.operands[2])?;
        let mut inputs = self.graphics.iter().flat_map(|graphics| &graphics.inputs);
        let input =
            inputs.find(|input| input.place.pointer.base().value() == part.pointer.base().value());
        let input = input.ok_or_else(|| invalid!("%{} is not an input", inst.operands[2]))?;
        let copy = self.allocate(input.place.ty)?.pointer;
        let moved = |&(mut cell): &InterfaceScalar<'b>| {
            cell.interpolation.position = position;
            cell
        };
        self.fill_input(&copy, input.cells.iter().map(moved))?;
        let value = self.load(&Place::new(part.pointer.rebased(&copy), part.ty))?;
        self.define(inst, value)
    }
}
