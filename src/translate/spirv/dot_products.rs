//! Integer dot products.

use rspirv::spirv::Op;
use smallvec::smallvec;

use super::conversions::regroup;
use super::numbers::{check_same_types, map, reduce, zip};
use super::values::Scalars;
use super::{Result, Translator};
use crate::ir::{Binary, Expr, Type};
use crate::spirv_parse::{Id, Instruction};

impl<'b> Translator<'b> {
    pub(super) fn integer_dot(&mut self, inst: &Instruction) -> Result<()> {
        let (signs, of_bytes) = match inst.op {
            Op::SDot | Op::SDotAccSat => ([true, true], Binary::SDot4),
            Op::UDot | Op::UDotAccSat => ([false, false], Binary::UDot4),
            _ => ([true, false], Binary::SUDot4),
        };
        let ty = self.integer_result(inst)?;
        let extend =
            |x: Expr<'b>, signed| if signed { x.resize_signed(ty) } else { x.resize_unsigned(ty) };
        let (left, right) = (self.factor(inst.operands[0])?, self.factor(inst.operands[1])?);
        let products = match (left.components[0].ty(), &left.words, &right.words) {
            (Type::I8, Some(a), Some(b)) => {
                zip(a, b, |a, b| extend(a.binary(of_bytes, b), signs[0]))?
            }
            // The sum of two products can pass 2^31, so this is exact only if it may wrap.
            (Type::I16, Some(a), Some(b)) if signs[1] && ty == Type::I32 => {
                zip(a, b, |a, b| a.binary(Binary::SDot2, b))?
            }
            _ => {
                let left = map(&left.components, |x| extend(x, signs[0]));
                zip(&left, &map(&right.components, |x| extend(x, signs[1])), |a, b| a * b)?
            }
        };
        check_same_types(&left.components, &right.components)?;
        let sum = smallvec![reduce(&products, |a, b| a + b)];
        if matches!(inst.op, Op::SDot | Op::UDot | Op::SUDot) {
            return self.define_scalars(inst, sum);
        }
        let add = if signs[0] { Binary::SAddSat } else { Binary::UAddSat };
        self.define_scalars(
            inst,
            zip(&sum, &self.integers(inst.operands[2])?, |a, b| a.binary(add, b))?,
        )
    }

    fn factor(&self, id: Id) -> Result<Factor<'b>> {
        let components = self.integers(id)?;
        if let [word] = components[..] {
            let words = Some(components).filter(|_| word.ty() == Type::I32);
            return Ok(Factor { components: regroup(&[word], Type::I8)?, words });
        }
        // Packing costs more than it saves, unless the vector was cast from words.
        let cast = self.module.binary.definition(id).filter(|inst| inst.op == Op::Bitcast);
        let source = cast.and_then(|cast| self.integers(cast.operands[0]).ok());
        Ok(Factor { components, words: source.filter(|words| words[0].ty() == Type::I32) })
    }
}

/// An operand of a dot product.
struct Factor<'b> {
    components: Scalars<'b>,
    /// The same bits as 32-bit words, where those are at hand.
    words: Option<Scalars<'b>>,
}
