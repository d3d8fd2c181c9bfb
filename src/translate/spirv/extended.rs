//! `OpExtInst`.

use rspirv::spirv::GlslStd450Op;

use super::{Result, Translator, glsl_std};
use crate::spirv_parse::{Instruction, InstructionSet, Problem, Scalar, invalid};

/// The only instruction of `NonSemantic.DebugPrintf`.
const DEBUG_PRINTF: u32 = 1;

impl Translator<'_> {
    pub(super) fn extended(&mut self, inst: &Instruction) -> Result<()> {
        let (binary, set) = (&self.module.binary, inst.operands[0]);
        match (binary.instruction_set(set), binary.definition(set)) {
            (Some(InstructionSet::DebugPrintf), _) if inst.operands[1] == DEBUG_PRINTF => {
                self.print(inst)
            }
            _ if binary.is_non_semantic(inst) => Ok(()),
            (Some(InstructionSet::Glsl), _) => self.glsl(inst),
            (Some(_), Some(import)) => {
                Err(Problem::Unsupported(format!("the instruction set {:?}", import.string(0).0)))
            }
            _ => Err(invalid!("%{set} is not an instruction set")),
        }
    }

    fn glsl(&mut self, inst: &Instruction) -> Result<()> {
        let (number, mut ids) = (inst.operands[1], &inst.operands[2..]);
        let op = GlslStd450Op::from_u32(number)
            .ok_or_else(|| invalid!("GLSL.std.450 has no instruction {number}"))?;
        use GlslStd450Op::{InterpolateAtCentroid, InterpolateAtOffset, InterpolateAtSample};
        if matches!(op, InterpolateAtCentroid | InterpolateAtSample | InterpolateAtOffset) {
            return self.interpolate_at(inst, op);
        }
        // These two store their second result.
        let pointer =
            matches!(op, GlslStd450Op::Modf | GlslStd450Op::Frexp).then(|| ids.split_off_last());
        let output = pointer.flatten().map(|&id| self.place(id)).transpose()?;

        let ty = self.result_type(inst)?;
        if self.types[ty].is_large() {
            return Err(invalid!("its result type does not fit its operands"));
        }
        let mut types = self.types.scalar_types(ty)?;
        let returned = types.len();
        if let Some(place) = &output {
            self.scalar_of(place.ty).ok_or_else(|| invalid!("its pointer is not to numbers"))?;
            types.extend(self.types.scalar_types(place.ty)?);
        }
        let operands = ids.iter().map(|&id| match self.flushed_operand(id)? {
            (Scalar::BFloat16, _) => Err(invalid!("GLSL.std.450 does not take bfloat16")),
            (_, components) => Ok(components.into_vec()),
        });
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let results = glsl_std::translate(op, &operands, &types, self.arithmetic(inst))
            .map_err(|error| invalid!("{error}"))?;
        if let Some(place) = output {
            self.store(&place, self.unflatten(place.ty, results[returned..].into())?)?;
        }
        self.define_scalars(inst, results[..returned].into())
    }
}
