//! `DenormFlushToZero`. Like GPUs, Softlane flushes both the operands and the results of arithmetic.

use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::numbers::map;
use super::values::{Data, Scalars, Value};
use super::{Result, Translator};
use crate::ir::maths::flush_denormal;
use crate::spirv_parse::{Id, Instruction, InstructionSet, Scalar};

impl<'b> Translator<'b> {
    /// The components of the operand `id`, as arithmetic sees them.
    pub(super) fn flushed_operand(&self, id: Id) -> Result<(Scalar, Scalars<'b>)> {
        let (scalar, components) = self.numbers(id)?;
        let is_flushed =
            || self.module.binary.definition(id).is_some_and(|it| self.is_arithmetic(&it));
        match self.fast_math.controls.flushes(scalar) && !is_flushed() {
            true => Ok((scalar, map(&components, flush_denormal))),
            false => Ok((scalar, components)),
        }
    }

    /// Follows every instruction.
    pub(super) fn flush_result(&mut self, inst: &Instruction) -> Result<()> {
        let controls = self.fast_math.controls;
        if !controls.flushes_any() || !self.is_arithmetic(inst) {
            return Ok(());
        }
        let Value { ty, data: Data::Flat(mut scalars) } = self.value(inst.result)? else {
            return Ok(());
        };
        let is_glsl = |op: Glsl| inst.op == Op::ExtInst && inst.operands[1] == op as u32;
        let scalar = self.scalar_of(if is_glsl(Glsl::ModfStruct) {
            self.module.part_type(ty, 0)?
        } else {
            ty
        });
        if is_glsl(Glsl::UnpackHalf2x16)
            && [16, 32].iter().any(|&bits| controls.flushes(Scalar::Float { bits }))
        {
            scalars = map(&scalars, |x| flush_denormal(x.float_to_half()).half_to_float());
        } else if scalar.is_some_and(|scalar| controls.flushes(scalar)) {
            scalars = map(&scalars, flush_denormal);
        }
        self.define(inst, Value { ty, data: Data::Flat(scalars) })
    }

    /// Whether it computes its result, and does not only move it.
    fn is_arithmetic(&self, inst: &Instruction) -> bool {
        use Op::*;
        match inst.op {
            ExtInst => {
                self.module.binary.instruction_set(inst.operands[0]) == Some(InstructionSet::Glsl)
            }
            FConvert | FNegate | FAdd | FSub | FMul | FDiv | FRem | FMod => true,
            GroupNonUniformFAdd | GroupNonUniformFMul | GroupNonUniformFMin
            | GroupNonUniformFMax => true,
            op => (VectorTimesScalar..=Dot).contains(&op) || (DPdx..=FwidthCoarse).contains(&op),
        }
    }
}
