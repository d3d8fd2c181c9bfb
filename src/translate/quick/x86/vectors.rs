//! Steps in vector registers. A word fills every lane of its register.

use super::assembler::{Arithmetic, Form, Operand, RAX};
use super::forms::*;
use super::{Emitter, K1, TEMPORARIES};
use crate::ir::Compare;
use crate::translate::quick::steps::{Operation, Register, Width};

/// With a rounding: an inexact result raises no flag.
const QUIETLY: u8 = 8;
/// The table of `vpternlogd` for `a ? b : c`.
const SELECT: u8 = 0xCA;

impl Emitter {
    pub(super) fn compute_vector(
        &mut self,
        operation: Operation,
        to: Register,
        from: [Register; 3],
    ) {
        use Operation::*;
        let [a, b, c] = from;
        match operation {
            Add => self.commutative(VPADDD, to, a, b),
            Sub => self.binary(VPSUBD, to, a, b),
            Mul => self.commutative(VPMULLD, to, a, b),
            And => self.commutative(VPAND, to, a, b),
            AndNot => self.binary(VPANDN, to, a, b),
            Or => self.commutative(VPOR, to, a, b),
            Xor => self.commutative(VPXOR, to, a, b),
            Shl => self.shift(VPSLLVD, LEFT, to, a, b),
            LShr => self.shift(VPSRLVD, RIGHT, to, a, b),
            AShr => self.shift(VPSRAVD, RIGHT_SIGNED, to, a, b),
            UMin => self.commutative(VPMINUD, to, a, b),
            UMax => self.commutative(VPMAXUD, to, a, b),
            SMin => self.commutative(VPMINSD, to, a, b),
            SMax => self.commutative(VPMAXSD, to, a, b),
            MulEven | SDot2 => {
                // These cannot broadcast a word from memory.
                self.held(b);
                self.binary(if operation == MulEven { VPMULUDQ } else { VPMADDWD }, to, a, b)
            }
            OddLanes => self.unary(VPSHUFD, to, a, &[0b11_11_01_01]),
            FAdd | FSub | FMul | FDiv | FMin | FMax | Fma | Sqrt | Round(_) => {
                self.compute_floats(operation, to, from, false)
            }
            SignedToFloat => self.unary(VCVTDQ2PS, to, a, &[]),
            FloatToSigned => self.unary(VCVTTPS2DQ, to, a, &[]),
            HalfToFloat => self.half_to_float(to, a),
            FloatToHalf => self.float_to_half(to, a),
            Widen => {
                self.held(a);
                self.unary(VCVTPS2PD, to, a, &[])
            }
            Narrow => self.unary(VCVTPD2PS, to, a, &[]),
            Interleave(half) => self.binary([VUNPCKLPS, VUNPCKHPS][half as usize], to, a, b),
            Deinterleave(half) => {
                self.binary(VSHUFPS, to, a, b);
                self.asm.raw(&[[0b10_00_10_00, 0b11_01_11_01][half as usize]]);
            }
            Compare(compare) => self.compare(compare, to, [a, b], false),
            Select => self.select(to, a, b, c),
            Permute => self.binary(VPERMD, to, a, b),
            First => {
                self.held(a);
                self.unary(VPBROADCASTD, to, a, &[])
            }
            Bits => self.bits(to, a),
            UDiv | Join | Low => unreachable!("{operation:?} takes scalars"),
        }
    }

    pub(super) fn compute_floats(
        &mut self,
        operation: Operation,
        to: Register,
        from: [Register; 3],
        are_doubles: bool,
    ) {
        use Operation::*;
        let ([a, b, _], form) = (from, |form| if are_doubles { of_doubles(form) } else { form });
        match operation {
            FAdd => self.commutative(form(VADDPS), to, a, b),
            FSub => self.binary(form(VSUBPS), to, a, b),
            FMul => self.commutative(form(VMULPS), to, a, b),
            FDiv => self.binary(form(VDIVPS), to, a, b),
            FMin => self.binary(form(VMINPS), to, a, b),
            FMax => self.binary(form(VMAXPS), to, a, b),
            Fma => self.fma([VFMADD213PS, VFMADD231PS].map(form), to, from),
            Sqrt => self.unary(form(VSQRTPS), to, a, &[]),
            Round(rounding) => self.unary(form(VROUNDPS), to, a, &[rounding as u8 | QUIETLY]),
            Compare(compare) => self.compare(compare, to, [a, b], are_doubles),
            _ => unreachable!("{operation:?} takes no floats"),
        }
    }

    /// Clears the zero flag if a boolean holds in any lane, and sets it otherwise.
    pub(super) fn test(&mut self, condition: Register) {
        if self.width(condition) == Width::Word && self.allocator.holder(condition).is_none() {
            let home = self.home(condition);
            return self.asm.by_constant(Arithmetic::Compare, false, home, 0);
        }
        let held = self.held(condition);
        self.test_bits(held, held.into());
    }

    /// Sets the zero flag unless two vectors have a bit in common.
    pub(super) fn test_bits(&mut self, a: u8, b: Operand) {
        if self.has_avx512() {
            self.asm.vector(VPTESTMD, self.bytes, K1, a, b);
            self.asm.vector(KORTESTW, 16, K1, 0, K1);
        } else {
            self.asm.vector(VPTEST, self.bytes, a, 0, b);
        }
    }

    pub(super) fn shift_by(&mut self, which: u8, to: u8, from: u8, count: u8) {
        self.asm.vector(SHIFT, self.bytes, which, to, from);
        self.asm.raw(&[count]);
    }

    fn unary(&mut self, form: Form, to: Register, a: Register, constant: &[u8]) {
        let (a, to) = (self.operand(a), self.define(to));
        self.asm.vector(form, self.bytes, to, 0, a);
        self.asm.raw(constant);
    }

    fn binary(&mut self, form: Form, to: Register, a: Register, b: Register) {
        let (a, b, to) = (self.held(a), self.operand(b), self.define(to));
        self.asm.vector(form, self.bytes, to, a, b);
    }

    fn commutative(&mut self, form: Form, to: Register, a: Register, b: Register) {
        let [a, b] = self.held_first(a, b);
        self.binary(form, to, a, b);
    }

    /// Only the second operand can be in memory.
    fn held_first(&self, a: Register, b: Register) -> [Register; 2] {
        if self.allocator.holder(a).is_some() { [a, b] } else { [b, a] }
    }

    fn shift(&mut self, by_lane: Form, which: u8, to: Register, a: Register, count: Register) {
        let Some(count) = self.constant(count) else { return self.binary(by_lane, to, a, count) };
        let (a, to) = (self.held(a), self.define(to));
        self.shift_by(which, to, a, count as u8);
    }

    fn fma(
        &mut self,
        [over_factor, over_addend]: [Form; 2],
        to: Register,
        [a, b, c]: [Register; 3],
    ) {
        let is_spent = |it| self.allocator.is_dead(it) && self.allocator.holder(it).is_some();
        let (form, overwritten, [second, third]) = match (is_spent(a), is_spent(b)) {
            (true, _) => (over_factor, a, [b, c]),
            (_, true) => (over_factor, b, [a, c]),
            _ => (over_addend, c, self.held_first(a, b)),
        };
        let (second, third) = (self.held(second), self.operand(third));
        let to = self.define_over(to, overwritten);
        self.asm.vector(form, self.bytes, to, second, third);
    }

    fn select(&mut self, to: Register, condition: Register, a: Register, b: Register) {
        if self.has_avx512() {
            let (a, b, to) = (self.held(a), self.operand(b), self.define_over(to, condition));
            self.asm.vector(VPTERNLOGD, self.bytes, to, a, b);
            return self.asm.raw(&[SELECT]);
        }
        let (condition, b, a, to) =
            (self.held(condition), self.held(b), self.operand(a), self.define(to));
        self.asm.vector(VBLENDVPS, self.bytes, to, b, a);
        self.asm.raw(&[condition << 4]);
    }

    fn compare(
        &mut self,
        compare: Compare,
        to: Register,
        [a, b]: [Register; 2],
        are_doubles: bool,
    ) {
        use Compare::*;
        let form = match compare {
            _ if are_doubles => of_doubles(VCMPPS),
            FEq | FNe | FLt | FLe => VCMPPS,
            _ if !self.has_avx512() => return self.compare_in_avx2(compare, to, a, b),
            ULt | ULe => VPCMPUD,
            _ => VPCMPD,
        };
        let predicate = match compare {
            Eq | FEq => 0,
            ULt | SLt | FLt => 1,
            ULe | SLe | FLe => 2,
            Ne | FNe => 4,
        };
        let (a, b, to) = (self.held(a), self.operand(b), self.define(to));
        self.asm.vector(form, self.bytes, if self.has_avx512() { K1 } else { to }, a, b);
        self.asm.raw(&[predicate]);
        if self.has_avx512() {
            self.asm.vector(if are_doubles { VPMOVM2Q } else { VPMOVM2D }, self.bytes, to, 0, K1);
        }
    }

    /// It has only `==` and a signed `>` for integers.
    fn compare_in_avx2(&mut self, compare: Compare, to: Register, a: Register, b: Register) {
        use Compare::*;
        let (a, b, to, [temporary, ..]) =
            (self.held(a), self.held(b), self.define(to), TEMPORARIES);
        if matches!(compare, ULt | ULe) {
            self.asm.vector(VPMAXUD, 32, temporary, a, b);
        }
        let (form, first, second, is_opposite) = match compare {
            SLt => (VPCMPGTD, b, a, false),
            SLe => (VPCMPGTD, a, b, true),
            ULe => (VPCMPEQD, temporary, b, false),
            ULt => (VPCMPEQD, temporary, a, true),
            _ => (VPCMPEQD, a, b, compare == Ne),
        };
        self.asm.vector(form, 32, to, first, second);
        if is_opposite {
            self.asm.vector(VPCMPEQD, 32, temporary, temporary, temporary);
            self.asm.vector(VPXOR, 32, to, to, temporary);
        }
    }

    fn half_to_float(&mut self, to: Register, a: Register) {
        let (a, to, [halves, ..]) = (self.held(a), self.define(to), TEMPORARIES);
        if self.has_avx512() {
            self.asm.vector(VPMOVDW, 64, a, 0, halves);
        } else {
            self.asm.vector(VEXTRACTI128, 32, a, 0, halves);
            self.asm.raw(&[1]);
            self.asm.vector(VPACKUSDW, 16, halves, a, halves);
        }
        self.asm.vector(VCVTPH2PS, self.bytes, to, 0, halves);
    }

    fn float_to_half(&mut self, to: Register, a: Register) {
        let (a, to, [halves, ..]) = (self.held(a), self.define(to), TEMPORARIES);
        self.asm.vector(VCVTPS2PH, self.bytes, a, 0, halves);
        self.asm.raw(&[0]);
        self.asm.vector(VPMOVZXWD, self.bytes, to, 0, halves);
    }

    fn bits(&mut self, to: Register, mask: Register) {
        let mask = self.held(mask);
        if self.has_avx512() {
            self.asm.vector(VPTESTMD, 64, K1, mask, mask);
            self.asm.vector(KMOVW_TO_GENERAL, 16, RAX, 0, K1);
        } else {
            self.asm.vector(VMOVMSKPS, 32, RAX, 0, mask);
        }
        self.define_scalar(to);
    }
}
