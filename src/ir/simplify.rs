//! Algebraic rules, applied to each instruction as it is written. All of them keep every bit of
//! the result, a NaN's sign and payload aside.

use smallvec::SmallVec;

use super::evaluate::{self, evaluate};
use super::marks::Mark;
use super::writer::Writer;
use super::{Address, Binary, Compare, Convert, Input, Op, Quad, Type, Unary, Value};

impl Writer {
    /// A simpler value that equals this instruction, if there is one.
    pub(super) fn simplify(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let from = self.function[*args.first()?].ty;
        let constants: Option<SmallVec<[u64; 3]>> =
            args.iter().map(|&arg| self.function.constant(arg)).collect();
        if let Some(bits) = constants.and_then(|constants| evaluate(op, ty, from, &constants)) {
            return Some(self.constant(ty, bits));
        }
        match (op, args) {
            (Op::Binary(binary) | Op::Contractible(binary), &[a, b]) => {
                // Constants go second, and other operands oldest first.
                let rank = |value: Value| (self.function.constant(value).is_some(), value);
                if binary.is_commutative() && rank(a) > rank(b) {
                    return Some(self.push(op, ty, &[b, a]));
                }
                match self.function.constant(b) {
                    Some(bits) if ty.is_float() => self.float_by_constant(binary, a, bits),
                    Some(bits) => self.integer_by_constant(binary, a, bits),
                    None => self.binary_of_variables(binary, a, b),
                }
            }
            (Op::Compare(compare), &[a, b]) if !compare.is_float() => self.compare(compare, a, b),
            (Op::Convert(convert), &[a]) => self.convert(convert, ty, a),
            (Op::Unary(Unary::FNeg), &[a]) => self.operands(a, op).map(|[inner]| inner),
            (Op::Select, &[condition, a, b]) => self.select(condition, a, b),
            (Op::Quad(Quad::All), &[condition]) => {
                self.function.constant(condition).map(|_| condition)
            }
            (Op::Suspect(suspect), &[result, by]) => {
                suspect.is_harmless(ty, self.function.constant(by)?).then_some(result)
            }
            // What arithmetic gave has been written.
            (Op::Mark(Mark::Read, _), &[read, ..]) => {
                let op = self.function[read].op;
                (op.is_pure() && op != Op::Select).then_some(read)
            }
            _ => None,
        }
    }

    /// Moves the constant parts of the indices into the offset.
    pub(super) fn simplify_address(&mut self, address: &mut Address) {
        let offset = &mut address.offset;
        address.terms.retain(|(index, stride)| {
            let mut add = |n: u64| *offset = offset.saturating_add(stride.saturating_mul(n as u32));
            if let Some(bits) = self.function.constant(*index) {
                add(bits);
                return false;
            }
            // `4 * i + 1` cannot wrap, so it shares its index with `4 * i` and the two can merge.
            if let Some((rest, bits)) = self.with_constant(*index, Binary::Add)
                && let Some((_, count)) = self.with_constant(rest, Binary::Shl)
                && bits >> count == 0
            {
                add(bits);
                *index = rest;
            }
            *stride != 0
        });
    }

    fn integer_by_constant(&mut self, op: Binary, a: Value, bits: u64) -> Option<Value> {
        use Binary::*;
        let ty = self.function[a].ty;
        let width = u64::from(ty.bits());
        let log = u64::from(bits.trailing_zeros());
        Some(match op {
            Shl | LShr | AShr if bits >= width => self.by_constant(op, a, bits % width),
            Add | Sub | Or | Xor | Shl | LShr | AShr | UMax if bits == 0 => a,
            Mul | And | UMin if bits == 0 => self.constant(ty, 0),
            And | UMin if bits == ty.mask() => a,
            Or if bits == ty.mask() => self.constant(ty, bits),
            UDiv | SDiv if bits <= 1 => a,
            URem | SRem if bits <= 1 => self.constant(ty, 0),
            Sub => self.by_constant(Add, a, bits.wrapping_neg()),
            Mul if bits.is_power_of_two() => self.by_constant(Shl, a, log),
            UDiv if bits.is_power_of_two() => self.by_constant(LShr, a, log),
            URem if bits.is_power_of_two() => self.by_constant(And, a, bits - 1),
            Xor if ty == Type::Bool && self.opposite(a).is_some() => {
                let (compare, operands) = self.opposite(a)?;
                self.push(Op::Compare(compare), ty, &operands)
            }
            Add | Mul | And | Or | Xor if self.with_constant(a, op).is_some() => {
                let (inner, first) = self.with_constant(a, op)?;
                self.by_constant(op, inner, evaluate::binary(op, ty, first, bits))
            }
            Shl | LShr if self.with_constant(a, op).is_some_and(|(_, by)| by + bits < width) => {
                let (inner, first) = self.with_constant(a, op)?;
                self.by_constant(op, inner, first + bits)
            }
            // Constants move outwards, so that unrolled iterations share the rest.
            Mul | Shl => {
                let (inner, addend) = self.with_constant(a, Add)?;
                let scaled = self.by_constant(op, inner, bits);
                self.by_constant(Add, scaled, evaluate::binary(op, ty, addend, bits))
            }
            _ => return None,
        })
    }

    fn float_by_constant(&mut self, op: Binary, a: Value, bits: u64) -> Option<Value> {
        let ty = self.function[a].ty;
        let value = evaluate::float(ty, bits);
        match op {
            Binary::FMul | Binary::FDiv if value == 1.0 => Some(a),
            Binary::FSub if bits == 0 => Some(a),
            Binary::FDiv => {
                let reciprocal = evaluate::float_bits(ty, 1.0 / value);
                let power_of_two = |x: f64| x.is_normal() && x.to_bits() << 12 == 0;
                let exact = power_of_two(value) && power_of_two(evaluate::float(ty, reciprocal));
                exact.then(|| self.by_constant(Binary::FMul, a, reciprocal))
            }
            _ => None,
        }
    }

    fn binary_of_variables(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        use Binary::*;
        let ty = self.function[a].ty;
        match op {
            And | Or | UMin | UMax | SMin | SMax if a == b => Some(a),
            Sub | Xor if a == b => Some(self.constant(ty, 0)),
            Add => {
                let split = |x, other| Some((self.with_constant(x, Add)?, other));
                let ((inner, addend), other) = split(a, b).or_else(|| split(b, a))?;
                let sum = self.push(Op::Binary(Add), ty, &[inner, other]);
                Some(self.by_constant(Add, sum, addend))
            }
            _ => None,
        }
    }

    fn compare(&mut self, op: Compare, a: Value, b: Value) -> Option<Value> {
        use Compare::*;
        if a == b {
            return Some(self.constant(Type::Bool, matches!(op, Eq | ULe | SLe).into()));
        }
        // A boolean that went through an integer.
        let [flag] = self.operands(a, Op::Convert(Convert::ZeroExtend))?;
        let is_flag = self.function[flag].ty == Type::Bool && self.function.constant(b) == Some(0);
        (is_flag && matches!(op, Eq | Ne))
            .then(|| self.by_constant(Binary::Xor, flag, (op == Eq).into()))
    }

    fn convert(&mut self, op: Convert, to: Type, a: Value) -> Option<Value> {
        use Convert::*;
        let inst = &self.function[a];
        if inst.ty == to {
            return Some(a);
        }
        let (Op::Convert(first), &[source]) = (inst.op, &inst.args[..]) else { return None };
        let from = self.function[source].ty;
        let direct = match (first, op) {
            (HalfToFloat, FloatToHalf) => return Some(source),
            (Bitcast, Bitcast) | (Truncate, Truncate) | (SignExtend, SignExtend) => first,
            (ZeroExtend, ZeroExtend | SignExtend) => first,
            (ZeroExtend | SignExtend, Truncate) if from.bits() > to.bits() => Truncate,
            (ZeroExtend | SignExtend, Truncate) => first,
            _ => return None,
        };
        Some(self.push(Op::Convert(direct), to, &[source]))
    }

    fn select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let ty = self.function[a].ty;
        if let Some(bits) = self.function.constant(condition) {
            return Some(if bits != 0 { a } else { b });
        }
        if let Some((inner, _)) = self.with_constant(condition, Binary::Xor) {
            return Some(self.push(Op::Select, ty, &[inner, b, a]));
        }
        let known = |value, if_condition| match value == condition {
            true => Some(if_condition),
            false => self.function.constant(value),
        };
        match (ty, known(a, 1), known(b, 0)) {
            _ if a == b => Some(a),
            (Type::Bool, Some(1), _) => {
                Some(self.push(Op::Binary(Binary::Or), ty, &[condition, b]))
            }
            (Type::Bool, _, Some(0)) => {
                Some(self.push(Op::Binary(Binary::And), ty, &[condition, a]))
            }
            (_, Some(1), Some(0)) if ty.is_int() => {
                Some(self.push(Op::Convert(Convert::ZeroExtend), ty, &[condition]))
            }
            _ => None,
        }
    }

    /// The comparison that holds exactly when `value`, a comparison, does not.
    fn opposite(&self, value: Value) -> Option<(Compare, [Value; 2])> {
        use Compare::*;
        let inst = &self.function[value];
        let (Op::Compare(op), &[a, b]) = (inst.op, &inst.args[..]) else { return None };
        Some(match op {
            Eq => (Ne, [a, b]),
            Ne => (Eq, [a, b]),
            FEq => (FNe, [a, b]),
            FNe => (FEq, [a, b]),
            ULt => (ULe, [b, a]),
            ULe => (ULt, [b, a]),
            SLt => (SLe, [b, a]),
            SLe => (SLt, [b, a]),
            FLt | FLe => return None,
        })
    }

    /// `InvocationIndex`, which is a constant in a workgroup of one.
    pub(super) fn invocation_index(&mut self) -> Value {
        match self.function.invocations {
            1 => self.constant(Type::I32, 0),
            _ => self.push(Op::Input(Input::InvocationIndex), Type::I32, &[]),
        }
    }

    fn by_constant(&mut self, op: Binary, a: Value, bits: u64) -> Value {
        let ty = self.function[a].ty;
        let b = self.constant(ty, bits);
        self.push(Op::Binary(op), ty, &[a, b])
    }

    fn with_constant(&self, value: Value, op: Binary) -> Option<(Value, u64)> {
        let [a, b] = self.operands(value, Op::Binary(op))?;
        Some((a, self.function.constant(b)?))
    }

    fn operands<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        let inst = &self.function[value];
        inst.args[..].try_into().ok().filter(|_| inst.op == op)
    }
}
