//! The extended instructions of GLSL.std.450, on operands that are already split into scalars.

mod componentwise;
mod geometry;
mod packing;
#[cfg(test)]
mod tests;

use std::f64::consts::PI;

use rspirv::spirv::GlslStd450Op as Op;

use crate::ir::maths::{self, Rounding};
use crate::ir::{Binary, Expr, Type};

/// An instruction whose operands or result do not have the types that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("GLSL.std.450 {0:?} does not take these operand and result types")]
pub struct IllTyped(Op);

/// The components of the result of `op`, which must have the types `results`.
///
/// Matrices go by column, and half floats are `I16`. `Modf` and `Frexp` are like their `Struct`
/// forms: the caller stores the second half.
/// The `InterpolateAt` instructions, which take pointers, are not for this function.
pub fn translate<'b>(
    op: Op,
    operands: &[Vec<Expr<'b>>],
    results: &[Type],
    arithmetic: Arithmetic,
) -> Result<Vec<Expr<'b>>, IllTyped> {
    let is_well_formed = |operand: &Vec<Expr>| {
        operand.first().is_some_and(|first| operand.iter().all(|x| x.ty() == first.ty()))
    };
    operands
        .iter()
        .all(is_well_formed)
        .then(|| components(op, operands, results, arithmetic))
        .flatten()
        .filter(|values| values.iter().map(|x| x.ty()).eq(results.iter().copied()))
        .ok_or(IllTyped(op))
}

/// Each operand has at least one component, and all of its components have one type.
fn components<'b>(
    op: Op,
    operands: &[Vec<Expr<'b>>],
    results: &[Type],
    arithmetic: Arithmetic,
) -> Option<Vec<Expr<'b>>> {
    use Op::*;
    let ty = operands.first()?[0].ty();
    let all_floats = || operands.iter().map(|x| widen_all(x)).collect::<Option<Vec<_>>>();
    let round = |x| if ty == Type::I16 { maths::to_half(x, arithmetic.rounding()) } else { x };
    let narrow_all = |values: Vec<Expr<'b>>| values.into_iter().map(round).collect();
    match (op, operands) {
        (SAbs | SSign | UMin | SMin | UMax | SMax | UClamp | SClamp, _)
        | (FindILsb | FindSMsb | FindUMsb, _) => {
            let to = *results.first().filter(|to| to.is_int() && ty.is_int())?;
            by_component(operands, |x| componentwise::integer(op, x, to))
        }
        (PackSnorm4x8 | PackUnorm4x8 | PackSnorm2x16 | PackUnorm2x16, [x])
        | (PackHalf2x16 | PackDouble2x32, [x]) => Some(vec![packing::pack(op, x)?]),
        (UnpackSnorm4x8 | UnpackUnorm4x8 | UnpackSnorm2x16 | UnpackUnorm2x16, [x])
        | (UnpackHalf2x16 | UnpackDouble2x32, [x]) => packing::unpack(op, x),
        (Modf | ModfStruct, [x]) => {
            let (fractions, wholes): (Vec<_>, Vec<_>) =
                widen_all(x)?.into_iter().map(maths::modf).unzip();
            Some(narrow_all([fractions, wholes].concat()))
        }
        (Frexp | FrexpStruct, [x]) => {
            let to = *results.last().filter(|to| to.is_int())?;
            let parts = widen_all(x)?.into_iter().map(maths::frexp);
            let (significands, exponents): (Vec<_>, Vec<_>) = parts
                .map(|(part, exponent)| (narrow(part, ty), exponent.resize_signed(to)))
                .unzip();
            Some([significands, exponents].concat())
        }
        (Ldexp, [x, exponents]) if x.len() == exponents.len() && exponents[0].ty().is_int() => {
            let scaled = widen_all(x)?.into_iter().zip(exponents).map(|(x, &e)| maths::ldexp(x, e));
            Some(narrow_all(scaled.collect()))
        }
        (Fma, [_, _, _]) if arithmetic.truncates => {
            by_component(&all_floats()?, |x| Some(arithmetic.add(arithmetic.mul(x[0], x[1]), x[2])))
                .map(narrow_all)
        }
        (Fma, [_, _, _]) if ty == Type::I16 => {
            by_component(operands, |x| Some(maths::half_fma(x[0], x[1], x[2])))
        }
        (Refract, [_, normal, _]) if normal[0].ty() == ty => {
            Some(narrow_all(geometry::translate(op, &all_floats()?, arithmetic)?))
        }
        _ if operands.iter().any(|x| x[0].ty() != ty) => None,
        // Vulkan defines these by a factor that is rounded to the operand's own type.
        (Radians | Degrees, [_]) => by_component(&all_floats()?, |x| {
            let factor = if op == Radians { PI / 180.0 } else { 180.0 / PI };
            Some(x[0] * widen_all(&[narrow(x[0].like(factor), ty)])?[0])
        })
        .map(narrow_all),
        (Length | Distance | Cross | Normalize | FaceForward | Reflect, _)
        | (Determinant | MatrixInverse, _) => {
            Some(narrow_all(geometry::translate(op, &all_floats()?, arithmetic)?))
        }
        _ => by_component(&all_floats()?, |x| componentwise::float(op, x, arithmetic))
            .map(narrow_all),
    }
}

/// Applies `function` to the first components of all operands, which must be alike, and so on.
fn by_component<'b>(
    operands: &[Vec<Expr<'b>>],
    function: impl Fn(&[Expr<'b>]) -> Option<Expr<'b>>,
) -> Option<Vec<Expr<'b>>> {
    let first = operands.first()?;
    if operands.iter().any(|x| x.len() != first.len() || x[0].ty() != first[0].ty()) {
        return None;
    }
    (0..first.len()).map(|i| function(&operands.iter().map(|x| x[i]).collect::<Vec<_>>())).collect()
}

/// The components as `F32` or `F64`, if they are floats.
fn widen_all<'b>(operand: &[Expr<'b>]) -> Option<Vec<Expr<'b>>> {
    let widen = |&x: &Expr<'b>| match x.ty() {
        Type::I16 => Some(x.half_to_float()),
        ty => ty.is_float().then_some(x),
    };
    operand.iter().map(widen).collect()
}

fn narrow(x: Expr<'_>, ty: Type) -> Expr<'_> {
    if ty == Type::I16 { x.float_to_half() } else { x }
}

/// Float operations, as strict as the instruction's decorations say.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    /// Whether products and sums may be fused.
    pub contract: bool,
    /// Whether a minimum or a maximum must take -0 to be less than +0.
    pub orders_zeros: bool,
    /// Whether results are rounded toward zero.
    pub truncates: bool,
}

impl Arithmetic {
    pub fn apply<'b>(self, op: Binary, a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
        match self {
            Self { truncates: true, .. } => maths::truncated(op, a, b),
            Self { contract: true, .. } => a.contractible(op, b),
            _ => a.binary(op, b),
        }
    }

    pub fn rounding(self) -> Rounding {
        if self.truncates { Rounding::TowardZero } else { Rounding::NearestEven }
    }

    /// `FMin`, `FMax`, `NMin` or `NMax`.
    fn extreme<'b>(self, op: Binary, a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
        if !self.orders_zeros {
            return a.binary(op, b);
        }
        // Equal numbers differ at most in the sign of a zero.
        let merge =
            if matches!(op, Binary::FMin | Binary::NMin) { Binary::Or } else { Binary::And };
        a.eq(b).select(a.bits().binary(merge, b.bits()).bitcast(a.ty()), a.binary(op, b))
    }

    fn add<'b>(self, a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
        self.apply(Binary::FAdd, a, b)
    }

    fn sub<'b>(self, a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
        self.apply(Binary::FSub, a, b)
    }

    fn mul<'b>(self, a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
        self.apply(Binary::FMul, a, b)
    }

    /// The two vectors must have the same number of components, and at least one.
    fn dot<'b>(self, a: &[Expr<'b>], b: &[Expr<'b>]) -> Expr<'b> {
        (1..a.len()).fold(self.mul(a[0], b[0]), |sum, i| self.add(sum, self.mul(a[i], b[i])))
    }
}
