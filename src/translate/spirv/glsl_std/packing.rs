//! The instructions that pack a vector into one scalar, and back. The first component is lowest.

use super::Op;
use crate::ir::{Expr, Type, maths};

pub fn pack<'b>(op: Op, vector: &[Expr<'b>]) -> Option<Expr<'b>> {
    let (from, to) = match op {
        Op::PackDouble2x32 => (Type::I32, Type::F64),
        _ => (Type::F32, Type::I32),
    };
    let bits = field_bits(op);
    if vector.first()?.ty() != from || vector.len() != (to.bits() / bits) as usize {
        return None;
    }
    let field = |x: Expr<'b>| match op {
        Op::PackSnorm4x8 | Op::PackSnorm2x16 => maths::float_to_snorm(x, bits),
        Op::PackUnorm4x8 | Op::PackUnorm2x16 => maths::float_to_unorm(x, bits),
        Op::PackHalf2x16 => x.float_to_half(),
        _ => x,
    };
    let fields =
        vector.iter().zip(0..).map(|(&x, i)| field(x).resize_unsigned(to.to_int()) << (i * bits));
    Some(fields.reduce(|low, high| low | high)?.bitcast(to))
}

pub fn unpack<'b>(op: Op, operand: &[Expr<'b>]) -> Option<Vec<Expr<'b>>> {
    let from = if op == Op::UnpackDouble2x32 { Type::F64 } else { Type::I32 };
    let packed = operand.first().filter(|x| operand.len() == 1 && x.ty() == from)?.bits();
    let bits = field_bits(op);
    let component = |shift: u32| match op {
        Op::UnpackSnorm4x8 | Op::UnpackSnorm2x16 => {
            maths::snorm_to_float((packed << (32 - bits - shift)).sar(32 - bits), bits)
        }
        Op::UnpackUnorm4x8 | Op::UnpackUnorm2x16 => {
            maths::unorm_to_float((packed >> shift) & ((1u32 << bits) - 1), bits)
        }
        Op::UnpackHalf2x16 => (packed >> shift).resize_unsigned(Type::I16).half_to_float(),
        _ => (packed >> shift).resize_unsigned(Type::I32),
    };
    Some((0..from.bits()).step_by(bits as usize).map(component).collect())
}

fn field_bits(op: Op) -> u32 {
    match op {
        Op::PackSnorm4x8 | Op::PackUnorm4x8 | Op::UnpackSnorm4x8 | Op::UnpackUnorm4x8 => 8,
        Op::PackDouble2x32 | Op::UnpackDouble2x32 => 32,
        _ => 16,
    }
}
