//! Steps for operations across the lanes of each subgroup.

use smallvec::SmallVec;

use super::machine::{LANES, Machine, lanes};
use super::{Step, Writer, is_wide, step};
use crate::ir::{Binary, Op, Scan, Value, evaluate};

impl Writer<'_> {
    pub(super) fn ballot(&self, value: Value) -> Step {
        let (result, [condition]) = (self.registers.of(value), self.operands(value));
        let size = self.subgroup_size();
        let varies = self.function.invocations as usize > size;
        step(
            #[inline(always)]
            move |machine| {
                machine.define(
                    result,
                    varies,
                    #[inline(always)]
                    |machine, chunk| {
                        let (count, mut all) = (size.div_ceil(LANES), 0);
                        for at in 0..count {
                            let bits = machine.holds(condition, (chunk & !(count - 1)) + at);
                            all |= u64::from(bits) << (at * LANES);
                        }
                        let first = |lane: usize| if varies { lane & !(size - 1) } else { 0 };
                        lanes(|lane| all >> first(lane) & u64::MAX >> (64 - size))
                    },
                );
            },
        )
    }

    pub(super) fn shuffle(&self, value: Value) -> Step {
        let (result, [source, index]) = (self.registers.of(value), self.operands(value));
        let (last, peeks) = (self.subgroup_size() - 1, self.function[value].op == Op::Peek);
        if peeks && last < LANES && !is_wide(self.function[value].ty) {
            return Box::new(move |machine| {
                machine.define(result, true, |machine, chunk| {
                    let [words, indices] = [source, index].map(|it| machine.get::<u32>(it, chunk));
                    lanes(|lane| words[(lane & !last | indices[lane] as usize & last) % LANES])
                });
            });
        }
        Box::new(move |machine| {
            machine.define_bits(result, true, |machine, chunk| {
                let indices = machine.get::<u32>(index, chunk);
                lanes(|lane| {
                    let from = (chunk * LANES + lane) & !last | indices[lane] as usize & last;
                    if peeks || machine.is_active(from) { machine.lane(source, from) } else { 0 }
                })
            });
        })
    }

    pub(super) fn scan(&self, value: Value, op: Binary, scan: Scan) -> Step {
        let (result, [source]) = (self.registers.of(value), self.operands(value));
        let (size, ty) = (self.subgroup_size(), self.function[value].ty);
        let of_subgroup = move |machine: &Machine, first: usize| {
            let operand = |at: usize| machine.is_active(at).then(|| machine.lane(source, at));
            let operands: SmallVec<[_; 64]> = (first..first + size).map(operand).collect();
            evaluate::scan(op, scan, ty, &operands)
        };
        Box::new(move |machine| {
            machine.define_bits(result, true, |machine, chunk| {
                let mut results = SmallVec::new();
                lanes(|lane| {
                    let at = chunk * LANES + lane;
                    if lane % size == 0 {
                        results = of_subgroup(machine, at - at % size);
                    }
                    results[at % size]
                })
            });
        })
    }

    fn subgroup_size(&self) -> usize {
        self.function.subgroup_size.expect("verified") as usize
    }
}
