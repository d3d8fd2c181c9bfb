//! Masks as integers, and the ways between them and vectors of booleans.

use super::{Analyses, Emitter, Simd};
use crate::ir::analysis::Shape;
use crate::ir::{Binary, Compare, Op, Value};
use crate::llvm_wrap::{self as llvm, Module};

/// How far `&&` and `||` are followed in search of comparisons that scalars can decide.
const MAX_CONDITION_DEPTH: u32 = 3;

/// The mask of all invocations. Each subgroup has whole bytes of it.
pub(super) fn whole_workgroup(module: &Module, invocations: u32, lanes: u32) -> llvm::Value<'_> {
    let stride = lanes.max(8);
    let bits = invocations.div_ceil(lanes) * stride;
    let mut words = vec![0; bits.div_ceil(64) as usize];
    for bit in (0..invocations).map(|index| index / lanes * stride + index % lanes) {
        words[bit as usize / 64] |= 1 << (bit % 64);
    }
    module.int_type(bits).wide_constant(&words)
}

/// `linear < bound`, or with `<=`, or with the sides swapped.
struct Threshold {
    linear: Value,
    bound: Value,
    signed: bool,
    /// Whether the result changes just after `linear` equals `bound`, rather than just before.
    changes_after: bool,
    /// The greatest offset of a lane.
    span: u32,
}

impl<'m> Emitter<'m> {
    /// The lanes, active or not, in which a boolean holds.
    pub(super) fn mask_of(&mut self, condition: Value) -> llvm::Value<'m> {
        let (b, inst) = (self.b, &self.function[condition]);
        if self.analyses.is_uniform(condition) {
            return b.select(
                self.get(condition),
                self.simd.full_mask(),
                self.simd.mask_type().zero(),
            );
        }
        match (inst.op, self.analyses.threshold(condition)) {
            (Op::Compare(compare), Some(threshold)) => {
                self.threshold_mask(condition, compare, threshold)
            }
            (Op::Binary(op), _) if self.analyses.is_coherent(condition) => {
                let (x, y) = (self.mask_of(inst.args[0]), self.mask_of(inst.args[1]));
                self.simd.binary(op, x, y)
            }
            _ => {
                let booleans = self.vector(condition);
                self.simd.lanes_to_mask(booleans)
            }
        }
    }

    /// Lane 0 speaks for all, unless the bound or the end of the number range lies among the lanes.
    fn threshold_mask(
        &mut self,
        condition: Value,
        compare: Compare,
        test: Threshold,
    ) -> llvm::Value<'m> {
        let (b, args) = (self.b, &self.function[condition].args);
        let (first, bound) = (self.get(test.linear), self.get(test.bound));
        let below = b.sub(b.sub(bound, first), b.u32((!test.changes_after).into()));
        let mut agree = b.ult(b.u32(test.span - 1), below);
        if self.analyses.ranges.max(test.linear) > u64::from(i32::MAX as u32 - test.span) {
            agree = b.and(agree, self.simd.does_not_wrap(first, test.span, test.signed));
        }
        let by_scalars = |this: &mut Self| {
            let (x, y) = (this.get(args[0]), this.get(args[1]));
            vec![b.select(
                this.simd.compare(compare, x, y),
                this.simd.full_mask(),
                this.simd.mask_type().zero(),
            )]
        };
        let by_vectors = |this: &mut Self| {
            let (x, y) = (this.vector(args[0]), this.vector(args[1]));
            vec![this.simd.lanes_to_mask(this.simd.compare(compare, x, y))]
        };
        self.usually(agree, by_scalars, by_vectors)[0]
    }
}

impl Analyses<'_> {
    /// Whether the lanes of a vector nearly always agree on a boolean.
    pub(super) fn is_coherent(&self, condition: Value) -> bool {
        self.is_coherent_within(condition, MAX_CONDITION_DEPTH)
    }

    fn is_coherent_within(&self, condition: Value, depth: u32) -> bool {
        let inst = &self.function[condition];
        match inst.op {
            _ if self.is_uniform(condition) => true,
            Op::Binary(Binary::And | Binary::Or | Binary::Xor) if depth > 0 => {
                inst.args.iter().all(|&arg| self.is_coherent_within(arg, depth - 1))
            }
            _ => self.threshold(condition).is_some(),
        }
    }

    fn threshold(&self, condition: Value) -> Option<Threshold> {
        use Compare::*;
        let inst = &self.function[condition];
        let Op::Compare(compare @ (ULt | ULe | SLt | SLe)) = inst.op else { return None };
        let swapped = self.is_uniform(inst.args[0]);
        let (linear, bound) = (inst.args[usize::from(swapped)], inst.args[usize::from(!swapped)]);
        let rises =
            matches!(self.shapes.of(linear), Shape::Linear { run, .. } if run == self.lanes);
        let span = *self.shapes.offsets(linear)?.0.iter().max()?;
        let worthwhile = self.shapes.known_base(linear).is_none() && span <= u16::MAX.into();
        (rises && worthwhile && self.is_uniform(bound)).then_some(Threshold {
            linear,
            bound,
            signed: matches!(compare, SLt | SLe),
            changes_after: matches!(compare, ULe | SLe) != swapped,
            span,
        })
    }
}

impl<'m> Simd<'m> {
    pub(super) fn mask_type(&self) -> llvm::Type<'m> {
        self.b.module.int_type(self.lanes.max(32))
    }

    pub(super) fn full_mask(&self) -> llvm::Value<'m> {
        self.mask_type().constant(u64::MAX >> (64 - self.lanes))
    }

    pub(super) fn mask_to_lanes(&self, mask: llvm::Value<'m>) -> llvm::Value<'m> {
        let b = self.b;
        if self.isa.avx512 {
            let booleans = b.module.int_type(1).vector(self.lanes);
            return b.bitcast(b.resize(mask, self.lanes, false), booleans);
        }
        let lanes = self.lanes.min(32);
        let word = |at: u32| {
            let bits = b.resize(b.lshr(mask, mask.like((32 * at).into())), 32, false);
            let (all, each) = (b.splat(bits, lanes), (0..u64::from(lanes)));
            // A blend looks at the sign bit alone.
            if self.isa.avx2 {
                let signs = b.shl(all, bits.ty().constants(each.map(|lane| 31 - lane)));
                return b.slt(signs, signs.like(0));
            }
            let own = bits.ty().constants(each.map(|lane| 1 << lane));
            b.is_nonzero(b.and(all, own))
        };
        b.concat(&(0..self.lanes / lanes).map(word).collect::<Vec<_>>())
    }

    pub(super) fn lanes_to_mask(&self, booleans: llvm::Value<'m>) -> llvm::Value<'m> {
        let b = self.b;
        if self.isa.neon() && !booleans.is_constant() {
            return self.neon_mask(self.opaque_signs(booleans));
        }
        // Left to itself, LLVM narrows the comparisons to bytes first.
        if self.are_words(booleans) && !booleans.is_constant() {
            let byte = |(signs, number): (_, u64)| {
                let bits = b.resize(self.sign_bits(signs), self.mask_type().element_bits(), false);
                b.shl(bits, bits.like(8 * number))
            };
            let registers = b.split(self.signs(booleans), 8).into_iter();
            return registers.zip(0..).map(byte).reduce(|x, y| b.or(x, y)).expect("a register");
        }
        let bits = self.b.bitcast(booleans, self.b.module.int_type(self.lanes));
        self.b.resize(bits, self.mask_type().element_bits(), false)
    }

    fn sign_bits(&self, eight_words: llvm::Value<'m>) -> llvm::Value<'m> {
        let floats = self.b.bitcast(eight_words, self.b.module.float_type(32).vector(8));
        self.b.intrinsic("llvm.x86.avx.movmsk.ps.256", &[], &[floats])
    }

    /// Whether a vector of booleans is true throughout.
    pub(super) fn in_all_lanes(&self, booleans: llvm::Value<'m>) -> llvm::Value<'m> {
        match booleans == booleans.ty().ones() {
            true => self.b.module.int_type(1).ones(),
            false if self.isa.neon() && self.are_words(booleans) && !booleans.is_constant() => {
                self.neon_all(self.opaque_signs(booleans))
            }
            false if self.are_words(booleans) && !booleans.is_constant() => {
                let (b, registers) = (self.b, self.b.split(self.opaque_signs(booleans), 8));
                let all = registers.into_iter().reduce(|x, y| b.and(x, y)).expect("a register");
                b.eq(self.sign_bits(all), b.u32(u8::MAX.into()))
            }
            false => self.b.generic("llvm.vector.reduce.and", &[booleans]),
        }
    }
}
