//! Leaves the marks from which `check` makes its checks.

use std::rc::Rc;

use rspirv::spirv::{BuiltIn, ExecutionModel, MemorySemantics, Op};

use super::numbers::map;
use super::places::{Arrangement, Place};
use super::stage::{Interpolation, Word};
use super::values::Scalars;
use super::{Result, Translator};
use crate::ir::marks::{Mark, Marking, Reach, Suspect};
use crate::ir::{self, Builder, Expr, Space, Type};
use crate::spirv_parse::{Id, Instruction, InstructionSet, Module, Scalar, TypeKind};

/// The index and the length of each array, matrix or vector on the way to a place. Those of
/// unknown length, and constant components, are left out.
pub type Subscripts<'b> = Option<Rc<[[Expr<'b>; 2]]>>;

/// Writes those marks that the pipeline has asked for.
#[derive(Clone, Copy)]
pub struct Marks<'b> {
    b: &'b Builder,
    level: Marking,
}

impl<'b> Marks<'b> {
    pub fn new(b: &'b Builder, module: &Module, wanted: Marking) -> Self {
        let has_nothing_to_print =
            wanted == Marking::Prints && !module.binary.imports(InstructionSet::DebugPrintf);
        Self { b, level: if has_nothing_to_print { Marking::Nothing } else { wanted } }
    }

    pub fn level(&self) -> Marking {
        self.level
    }

    pub fn add(&self, level: Marking, mark: Mark, args: &[Expr]) {
        if self.level >= level {
            self.b.mark(mark, args);
        }
    }

    /// Marks an access to these cells of `place`, which must follow.
    pub fn access(&self, place: &Place<'b>, cells: &[(Type, u32)]) {
        if self.level < Marking::Faults {
            return;
        }
        let bytes = |ty: Type| if ty == Type::Bool { 4 } else { ty.bytes() };
        let ends = cells.iter().map(|&(ty, offset)| offset.saturating_add(bytes(ty)));
        let reach = match place.pointer.space() {
            _ if cells.is_empty() => Reach::Variable,
            _ if place.address.is_some() => Reach::DeviceAddress,
            Space::Shared => Reach::Workgroup,
            space @ (Space::Buffer | Space::Constant) if place.arrangement.is_explicit() => {
                Reach::Descriptor { is_uniform: space == Space::Constant }
            }
            _ => Reach::Variable,
        };
        let subscripts = place.subscripts.as_deref().unwrap_or_default();
        if reach != Reach::Variable || !subscripts.is_empty() {
            self.b.mark_access(subscripts, (&place.pointer, ends.max().unwrap_or(0)), reach);
        }
    }

    /// Marks `word` as loaded from `place`, and returns it.
    pub fn read(&self, place: &Place<'b>, word: Expr<'b>) -> Expr<'b> {
        if matches!(place.pointer.space(), Space::Private | Space::Shared) {
            self.add(Marking::Faults, Mark::Read, &[word]);
        }
        word
    }

    /// Returns `result`, marked as a value that `cause` may leave undefined.
    pub fn suspect_value(&self, suspect: Suspect, result: Expr<'b>, cause: Expr<'b>) -> Expr<'b> {
        match self.level >= Marking::Faults {
            true => self.b.push(ir::Op::Suspect(suspect), result.ty(), &[result, cause]),
            false => result,
        }
    }
}

impl<'b> Translator<'b> {
    pub(super) fn mark_begin(&self, model: ExecutionModel) {
        if self.marks.level() == Marking::Nothing {
            return;
        }
        let (b, stage) = (self.b, self.graphics.as_ref().map(|graphics| &graphics.stage));
        let input = |name, index| {
            let given =
                stage.and_then(|s| s.input(Word::BuiltIn(name, index), Interpolation::default()));
            given.unwrap_or(b.u32(0))
        };
        let pixel =
            |axis| input(BuiltIn::FragCoord, axis).bitcast(Type::F32).float_to_signed(Type::I32);
        if let Some(id) = self.rays.as_ref().map(|stage| stage.launch_id()) {
            return b.mark(Mark::Begin, &[b.bool(false), id[0], id[1], id[2], b.u32(0)]);
        }
        let Some(stage) = stage.filter(|_| self.mesh.is_none()) else {
            let [x, y, z] = [0, 1, 2].map(|axis| b.group_id(axis));
            return b.mark(Mark::Begin, &[b.bool(false), x, y, z, b.invocation_index()]);
        };
        let ([first, second, third], helper) = match stage.helper() {
            None => {
                let names = match model {
                    ExecutionModel::Vertex => [BuiltIn::InstanceIndex, BuiltIn::VertexIndex],
                    _ => [BuiltIn::PrimitiveId, BuiltIn::InvocationId],
                };
                ([input(names[0], 0), input(names[1], 0), b.u32(0)], b.bool(false))
            }
            Some(helper) if self.marks.level() < Marking::Faults => {
                ([pixel(0), pixel(1), b.u32(0)], helper.get())
            }
            Some(helper) => ([pixel(0), pixel(1), input(BuiltIn::PrimitiveId, 0)], helper.get()),
        };
        b.mark(Mark::Begin, &[helper, first, second, third, b.u32(0)]);
    }

    /// The subscripts of the element of `place` at `index`.
    pub(super) fn subscripts(&self, place: &Place<'b>, index: Expr<'b>) -> Subscripts<'b> {
        if self.marks.level() < Marking::Faults {
            return None;
        }
        let is_array = matches!(self.module[place.ty], TypeKind::Array { .. });
        let length = match place.descriptor_count() {
            Some(count) => Some(count),
            None if let Arrangement::Vertices(_) = place.arrangement => {
                Some(self.vertex_count(&place.pointer))
            }
            None => match self.module.part_count(place.ty) {
                // As in C, an array of one in a buffer stands for one of any length.
                Some(1) if place.arrangement.is_explicit() => None,
                Some(length)
                    if !is_array && index.constant().is_some_and(|i| i < length.into()) =>
                {
                    None
                }
                length => length.map(|length| self.b.u32(length)),
            },
        };
        let Some(length) = length else { return place.subscripts.clone() };
        let outer = place.subscripts.as_deref().unwrap_or_default();
        Some(outer.iter().copied().chain([[index, length]]).collect())
    }

    /// The `results` of `inst`, which are undefined for some values of its second operand if it
    /// divides or shifts.
    pub(super) fn suspect(&self, inst: &Instruction, results: Scalars<'b>) -> Result<Scalars<'b>> {
        use Op::*;
        let suspect = match inst.op {
            _ if self.marks.level() < Marking::Faults => return Ok(results),
            UDiv | SDiv | UMod | SRem | SMod => Suspect::Division,
            ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => Suspect::Shift,
            _ => return Ok(results),
        };
        let pairs = results.into_iter().zip(self.integers(inst.operands[1])?);
        Ok(pairs.map(|(x, by)| self.marks.suspect_value(suspect, x, by)).collect())
    }

    /// Marks the results of `inst`, which has just been translated, if it is float arithmetic.
    pub(super) fn mark_floats(&self, inst: &Instruction) {
        use Op::*;
        let computes = self.marks.level() == Marking::Floats
            && matches!(
                inst.op,
                FAdd | FSub
                    | FMul
                    | FDiv
                    | FRem
                    | FMod
                    | Dot
                    | OuterProduct
                    | ExtInst
                    | VectorTimesScalar
                    | MatrixTimesScalar
                    | VectorTimesMatrix
                    | MatrixTimesVector
                    | MatrixTimesMatrix
                    | CooperativeMatrixMulAddKHR
                    | FConvert
                    | ConvertSToF
                    | ConvertUToF
                    | QuantizeToF16
                    | GroupNonUniformFAdd
                    | GroupNonUniformFMul
            );
        if computes && let Ok((Scalar::Float { .. }, results)) = self.numbers(inst.result) {
            results.iter().for_each(|&result| self.b.mark(Mark::Float, &[result]));
        }
    }

    /// Marks the atomic or barrier that follows as a release, if its memory semantics say so.
    pub(super) fn mark_release(&self, semantics: Id) {
        use MemorySemantics as S;
        let bits = self.module.integer_constant(semantics).unwrap_or(0) as u32;
        let releasing = S::RELEASE | S::ACQUIRE_RELEASE | S::SEQUENTIALLY_CONSISTENT;
        if S::from_bits_truncate(bits).intersects(releasing) {
            self.marks.add(Marking::Faults, Mark::Release, &[]);
        }
    }

    /// `DebugPrintf`. It has no meaning, so arguments that are not numbers are only left out.
    pub(super) fn print(&self, inst: &Instruction) -> Result<()> {
        let mut words = Scalars::new();
        for &id in inst.operands.iter().skip(3).filter(|&&id| self.module.numbers_of(id).is_some())
        {
            for bits in map(&self.numbers(id)?.1, Expr::bits) {
                words.push(bits.resize_unsigned(Type::I32));
                words.extend(
                    (bits.ty() == Type::I64).then(|| (bits >> 32).resize_unsigned(Type::I32)),
                );
            }
        }
        self.marks.add(Marking::Prints, Mark::Print, &words);
        self.progress.spend(words.len())
    }
}
