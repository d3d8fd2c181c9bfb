//! Unsigned bounds on integers. They remove bounds checks, so they hold in inactive lanes too.

use super::CountedLoop;
use crate::ir::{Binary, Convert, Function, Input, Op, Regions, Value};

/// The counters of longer loops are not followed.
const MAX_ITERATIONS: u32 = 1024;

/// The least and the greatest value of each integer.
pub struct Ranges(Vec<(u64, u64)>);

impl Ranges {
    /// For code that runs in vectors of `lanes`, the last of which may be partly filled.
    pub fn new(function: &Function, regions: &Regions, lanes: u32) -> Self {
        let mut this = Self(function.iter().map(|(_, inst)| (0, inst.ty.mask())).collect());
        for (value, inst) in function.iter() {
            let arg = |index: usize| this.0[inst.args[index].index()];
            let range = match inst.op {
                Op::Const(bits) => Some((bits, bits)),
                Op::Input(Input::InvocationIndex) => {
                    Some((0, u64::from(function.invocations.next_multiple_of(lanes)) - 1))
                }
                Op::Binary(op) => binary(op, inst.ty.mask(), arg(0), arg(1)),
                Op::Convert(Convert::ZeroExtend | Convert::Truncate) => Some(arg(0)),
                Op::Convert(Convert::SignExtend) => {
                    Some(arg(0)).filter(|_| this.is_non_negative(function, inst.args[0]))
                }
                Op::Select => Some((arg(1).0.min(arg(2).0), arg(1).1.max(arg(2).1))),
                Op::Loop => {
                    this.bound_counters(function, regions, value);
                    None
                }
                _ => None,
            };
            if let Some(range) = range.filter(|range| range.1 <= inst.ty.mask()) {
                this.0[value.index()] = range;
            }
        }
        this
    }

    /// What `value` is at most, wherever it takes part in a memory access.
    pub fn max(&self, value: Value) -> u64 {
        self.0[value.index()].1
    }

    pub fn is_non_negative(&self, function: &Function, value: Value) -> bool {
        self.max(value) <= function[value].ty.mask() >> 1
    }

    /// The value with which a counter fails the test is left out, if only the test can see it.
    fn bound_counters(&mut self, function: &Function, regions: &Regions, marker: Value) {
        let Some(counted) = CountedLoop::find(function, regions, marker, MAX_ITERATIONS) else {
            return;
        };
        let condition = function[counted.test].args[0];
        let mut before_test = (marker.index() + 1..counted.test.index()).map(Value::at);
        if before_test.all(|v| v == condition || matches!(function[v].op, Op::Phi | Op::Const(_))) {
            for (phi, least, greatest) in counted.counters {
                self.0[phi.index()] = (least, greatest);
            }
        }
    }
}

fn binary(op: Binary, mask: u64, a: (u64, u64), b: (u64, u64)) -> Option<(u64, u64)> {
    use Binary::*;
    let signs_clear = a.1.max(b.1) <= mask >> 1;
    let count = (b.0 == b.1 && b.0 < mask.count_ones().into()).then_some(b.0);
    Some(match op {
        // A negative constant, as in `x - 1`.
        Add if b.0 == b.1 && a.0 > mask - b.0 => (a.0 - (mask - b.0) - 1, a.1 - (mask - b.0) - 1),
        Add => (a.0.checked_add(b.0)?, a.1.checked_add(b.1)?),
        Sub => (a.0.checked_sub(b.1)?, a.1 - b.0),
        Mul => (a.0.checked_mul(b.0)?, a.1.checked_mul(b.1)?),
        Shl => (a.0 << count?, a.1.checked_mul(1 << count?)?),
        AShr | SDiv | SRem | SMin | SMax if !signs_clear => return None,
        LShr | AShr => count.map_or((0, a.1), |count| (a.0 >> count, a.1 >> count)),
        UDiv | SDiv => (a.0 / b.1.max(1), a.1 / b.0.max(1)),
        URem | SRem => (0, a.1.min(b.1.saturating_sub(1))),
        And => (0, a.1.min(b.1)),
        Or | Xor => (0, u64::MAX.checked_shr((a.1 | b.1).leading_zeros()).unwrap_or(0)),
        UMin | SMin => (a.0.min(b.0), a.1.min(b.1)),
        UMax | SMax => (a.0.max(b.0), a.1.max(b.1)),
        _ => return None,
    })
}
