//! Operations across the lanes of a subgroup.

use super::{Emitter, Simd};
use crate::ir::{Binary, Op, Scan, Type, Unary, Value};
use crate::llvm_wrap as llvm;

impl<'m> Emitter<'m> {
    pub(super) fn ballot(&mut self, value: Value) -> llvm::Value<'m> {
        let holds = self.mask_of(self.function[value].args[0]);
        self.b.resize(self.b.and(holds, self.control.mask()), 64, false)
    }

    pub(super) fn shuffle(&mut self, value: Value) -> llvm::Value<'m> {
        if let Some(result) = self.peek_in_memory(value) {
            return result;
        }
        let (b, inst) = (self.b, &self.function[value]);
        let source = match inst.op {
            Op::Peek if inst.ty != Type::Bool => self.vector(inst.args[0]),
            _ => self.active_or(inst.args[0], 0),
        };
        let (lane, last) = (inst.args[1], self.simd.lanes - 1);
        let result =
            match (self.analyses.shapes.known_base(lane), self.analyses.shapes.offsets(lane)) {
                _ if self.analyses.is_uniform(lane) => {
                    b.extract(source, b.and(self.get(lane), b.u32(last)))
                }
                (Some(base), Some((offsets, _))) => {
                    b.pick(source, offsets.iter().map(|offset| base.wrapping_add(*offset) & last))
                }
                _ => {
                    let lanes = self.vector(lane);
                    self.permute(source, b.and(lanes, lanes.like(last.into())))
                }
            };
        self.simd.narrow_boolean(result, inst.ty)
    }

    /// Picks from `source` by `lanes`, which are all within it.
    fn permute(&mut self, source: llvm::Value<'m>, lanes: llvm::Value<'m>) -> llvm::Value<'m> {
        let Some(width) = self.simd.permuted_lanes() else {
            return self.permute_in_memory(source, lanes);
        };
        let (b, bits) = (self.b, source.ty().element_bits());
        let integers = b.bitcast(source, b.module.int_type(bits).vector(self.simd.lanes));
        let moved = |part| {
            let registers = b.split(b.resize(part, 32, false), width);
            b.resize(self.simd.permute_words(&registers, lanes), bits, false)
        };
        let mut result = moved(integers);
        if bits == 64 {
            let half = integers.like(32);
            result = b.or(result, b.shl(moved(b.lshr(integers, half)), half));
        }
        b.bitcast(result, source.ty())
    }

    pub(super) fn scan(&mut self, value: Value, op: Binary, scan: Scan) -> llvm::Value<'m> {
        let inst = &self.function[value];
        let mut result = self.scan_of(inst.args[0], op, scan);
        if self.analyses.is_uniform(value) {
            result = self.b.extract(result, self.b.u32(0));
        }
        self.simd.narrow_boolean(result, inst.ty)
    }

    /// A scan of `operand`, as a vector. The order of the steps is part of the result for floats,
    /// and depends on nothing but the subgroup size.
    pub(super) fn scan_of(&mut self, operand: Value, op: Binary, scan: Scan) -> llvm::Value<'m> {
        let (b, ty, all) = (self.b, self.function[operand].ty, 0..self.simd.lanes);
        let (identity, neutral) = op.identity(ty).zip(op.neutral(ty)).expect("verified");
        let mut x = self.active_or(operand, neutral);
        let neutrals = x.like(neutral);
        let cluster = if let Scan::Reduce(cluster) = scan { cluster } else { self.simd.lanes };
        for distance in (0..cluster.ilog2()).map(|step| 1 << step) {
            let pick =
                |lane: fn(u32, u32) -> u32| b.pick(x, all.clone().map(|at| lane(at, distance)));
            x = match scan {
                Scan::Reduce(_) if op.is_commutative() => {
                    self.simd.binary(op, x, pick(|at, by| at ^ by))
                }
                Scan::Reduce(_) => {
                    self.simd.binary(op, pick(|at, by| at & !by), pick(|at, by| at | by))
                }
                _ => {
                    let below = |at: u32| match at & distance {
                        0 => self.simd.lanes + at,
                        _ => at & !distance | (distance - 1),
                    };
                    self.simd.binary(op, b.shuffle(x, neutrals, all.clone().map(below)), x)
                }
            };
        }
        if scan != Scan::Exclusive {
            return x;
        }
        let below = b.shuffle(
            x,
            neutrals,
            all.clone().map(|at| at.checked_sub(1).unwrap_or(self.simd.lanes)),
        );
        if identity == neutral {
            return below;
        }
        let first = b.resize(self.simd.unary(Unary::TrailingZeros, self.control.mask()), 32, false);
        let is_first =
            b.eq(b.splat(first, self.simd.lanes), first.ty().constants(all.map(u64::from)));
        b.select(is_first, x.like(identity), below)
    }

    /// A value with `bits` in its inactive lanes. A boolean becomes a 32-bit 0 or 1.
    fn active_or(&mut self, value: Value, bits: u64) -> llvm::Value<'m> {
        let mut lanes = self.vector(value);
        if self.function[value].ty == Type::Bool {
            lanes = self.b.resize(lanes, 32, false);
        }
        self.control
            .active_lanes()
            .map_or(lanes, |active| self.b.select(active, lanes, lanes.like(bits)))
    }
}

impl<'m> Simd<'m> {
    /// How many words the CPU permutes at once, if it can.
    pub(super) fn permuted_lanes(&self) -> Option<u32> {
        let lanes = self.lanes.min(self.isa.registers.lanes);
        (self.isa.avx2 && lanes >= 8 || self.isa.neon()).then_some(lanes)
    }

    /// The words of `table` that `indices` name, by as many of their low bits as that takes. Each
    /// register of the table has [`Self::permuted_lanes`].
    pub(super) fn permute_words(
        &self,
        table: &[llvm::Value<'m>],
        indices: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        if self.isa.neon() {
            return self.neon_permute(table, indices);
        }
        let (b, width) = (self.b, table[0].ty().lanes().expect("a vector"));
        let at_once = if width == 16 { 2 } else { 1 };
        let piece = |indices: llvm::Value<'m>| {
            let permute = |registers: &[llvm::Value<'m>]| match *registers {
                [low, high] => {
                    b.intrinsic("llvm.x86.avx512.vpermi2var.d.512", &[], &[low, indices, high])
                }
                _ if width == 8 => self.permute_eight(registers[0], indices),
                _ => b.intrinsic("llvm.x86.avx512.permvar.si.512", &[], &[registers[0], indices]),
            };
            let mut choices: Vec<_> = table.chunks(at_once).map(permute).collect();
            let mut bit = u64::from((width * at_once as u32).ilog2());
            while choices.len() > 1 {
                let is_set = b.slt(b.shl(indices, indices.like(31 - bit)), indices.like(0));
                let choose =
                    |pair: &[_]| pair.get(1).map_or(pair[0], |&it| b.select(is_set, it, pair[0]));
                (choices, bit) = (choices.chunks(2).map(choose).collect(), bit + 1);
            }
            choices[0]
        };
        b.concat(&b.split(indices, width).into_iter().map(piece).collect::<Vec<_>>())
    }

    /// AVX2's permutation of eight 32-bit lanes, by the low three bits of each of `lanes`.
    pub(super) fn permute_eight(
        &self,
        source: llvm::Value<'m>,
        lanes: llvm::Value<'m>,
    ) -> llvm::Value<'m> {
        let b = self.b;
        let words = b.bitcast(source, lanes.ty());
        b.bitcast(b.intrinsic("llvm.x86.avx2.permd", &[], &[words, lanes]), source.ty())
    }

    fn narrow_boolean(&self, value: llvm::Value<'m>, ty: Type) -> llvm::Value<'m> {
        if ty == Type::Bool { self.b.is_nonzero(value) } else { value }
    }
}
