//! Conversions between widths, between integers and floats, and of bit patterns.

use rspirv::spirv::{Decoration, FPRoundingMode, Op};

use super::footprints::ir_type;
use super::numbers::{map, reduce};
use super::values::Scalars;
use super::{Result, Translator};
use crate::ir::maths::{self, Rounding};
use crate::ir::{Expr, Type};
use crate::spirv_parse::{Id, Instruction, Scalar, TypeId, TypeKind, invalid};

impl<'b> Translator<'b> {
    /// A buffer device address counts as a 64-bit integer.
    pub(super) fn convert_to_integer(&mut self, inst: &Instruction) -> Result<()> {
        let id = inst.operands[0];
        let to = if inst.op == Op::ConvertUToPtr { Type::I64 } else { self.integer_result(inst)? };
        let results = match inst.op {
            Op::ConvertFToU => map(&self.floats(id)?, |x| x.float_to_unsigned(to)),
            Op::ConvertFToS => map(&self.floats(id)?, |x| x.float_to_signed(to)),
            Op::ConvertPtrToU => map(&self.bit_patterns(id)?, |x| x.resize_unsigned(to)),
            Op::SConvert => map(&self.integers(id)?, |x| x.resize_signed(to)),
            _ => map(&self.integers(id)?, |x| x.resize_unsigned(to)),
        };
        self.define_scalars(inst, results)
    }

    pub(super) fn convert_to_float(&mut self, inst: &Instruction) -> Result<()> {
        let scalar @ (Scalar::Float { .. } | Scalar::BFloat16) = self.result_scalar(inst)? else {
            return Err(invalid!("its result is not of a float type"));
        };
        let (id, rounding, is_signed) =
            (inst.operands[0], self.rounding(inst), inst.op == Op::ConvertSToF);
        // `F32` holds every integer in a half's range, so a half is still rounded only once.
        let wide = if scalar.bits() == 64 { Type::F64 } else { Type::F32 };
        let of_integer = |x: Expr<'b>| match scalar {
            Scalar::BFloat16 => maths::truncated_integer(x, is_signed, Type::F64),
            _ if rounding == Rounding::TowardZero => maths::truncated_integer(x, is_signed, wide),
            _ if is_signed => x.signed_to_float(wide),
            _ => x.unsigned_to_float(wide),
        };
        let floats = match inst.op {
            Op::FConvert => self.floats(id)?,
            _ => map(&self.integers(id)?, of_integer),
        };
        let results = map(&floats, |x| match (x.ty(), scalar.bits()) {
            _ if scalar == Scalar::BFloat16 => maths::to_bfloat(x, rounding),
            (_, 16) => maths::to_half(x, rounding),
            (Type::F64, 32) => maths::to_single(x, rounding),
            _ => x.resize_float(wide),
        });
        self.define_scalars(inst, results)
    }

    fn rounding(&self, inst: &Instruction) -> Rounding {
        let mode = self.module.binary.decoration(inst.result, Decoration::FPRoundingMode);
        match mode.and_then(FPRoundingMode::from_u32) {
            Some(FPRoundingMode::RTZ) => Rounding::TowardZero,
            Some(FPRoundingMode::RTP) => Rounding::Up,
            Some(FPRoundingMode::RTN) => Rounding::Down,
            Some(FPRoundingMode::RTE) => Rounding::NearestEven,
            None => self.arithmetic(inst).rounding(),
        }
    }

    pub(super) fn bitcast(&mut self, inst: &Instruction) -> Result<()> {
        if self.types[self.result_type(inst)?].has_logical_pointers {
            return self.cast_pointer(inst);
        }
        let to = self.component_of_bits(self.result_type(inst)?)?;
        let patterns = regroup(&self.bit_patterns(inst.operands[0])?, to.to_int())?;
        self.define_scalars(inst, map(&patterns, |bits| bits.bitcast(to)))
    }

    /// The components of an operand, as integers.
    fn bit_patterns(&self, id: Id) -> Result<Scalars<'b>> {
        let value = self.value(id)?;
        self.component_of_bits(value.ty)?;
        Ok(map(&self.flatten(&value)?, Expr::bits))
    }

    /// The component type of a type whose bits a shader may see.
    fn component_of_bits(&self, ty: TypeId) -> Result<Type> {
        match (&self.module[ty], self.module.components(ty)) {
            (TypeKind::Pointer { .. }, _) if !self.types[ty].has_logical_pointers => Ok(Type::I64),
            (TypeKind::CooperativeMatrix(matrix), _) => Ok(ir_type(matrix.scalar)),
            (_, Some((scalar, _))) if scalar != Scalar::Bool => Ok(ir_type(scalar)),
            _ => Err(invalid!("type %{} has no bit pattern", self.module.type_id(ty))),
        }
    }
}

/// The bits of some integers of one type, as integers of another, the lowest first.
pub fn regroup<'b>(integers: &[Expr<'b>], to: Type) -> Result<Scalars<'b>> {
    let (from, width) = (integers[0].ty().bits(), to.bits());
    if from >= width {
        let pieces =
            |x: Expr<'b>| (0..from / width).map(move |at| (x >> (at * width)).resize_unsigned(to));
        return Ok(integers.iter().copied().flat_map(pieces).collect());
    }
    let group = (width / from) as usize;
    if !integers.len().is_multiple_of(group) {
        return Err(invalid!("its operand and its result have different numbers of bits"));
    }
    let join = |pieces: &[Expr<'b>]| {
        let placed = (0u32..).zip(pieces).map(|(at, x)| x.resize_unsigned(to) << (at * from));
        reduce(&placed.collect::<Scalars>(), |a, b| a | b)
    };
    Ok(integers.chunks(group).map(join).collect())
}
