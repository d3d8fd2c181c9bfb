//! Unsigned bounds on integers. They remove bounds checks, so they hold in inactive lanes too.

use super::CountedLoop;
use crate::ir::{Binary, Convert, Function, Input, Op, Regions, Value};

/// The counters of longer loops are not followed.
const MAX_ITERATIONS: u32 = 1024;

/// The least and the greatest value of each integer.
pub struct Ranges(Vec<Interval>);

/// Both ends are included.
#[derive(Clone, Copy)]
struct Interval {
    low: u64,
    high: u64,
}

impl Interval {
    fn new(low: u64, high: u64) -> Self {
        Self { low, high }
    }

    fn up_to(high: u64) -> Self {
        Self { low: 0, high }
    }

    fn constant(self) -> Option<u64> {
        (self.low == self.high).then_some(self.low)
    }
}

impl Ranges {
    /// For code that runs in vectors of `lanes`, the last of which may be partly filled.
    pub fn new(function: &Function, regions: &Regions, lanes: u32) -> Self {
        let mut this =
            Self(function.iter().map(|(_, inst)| Interval::up_to(inst.ty.mask())).collect());
        for (value, inst) in function.iter() {
            let arg = |index: usize| this.0[inst.args[index].index()];
            let range = match inst.op {
                Op::Const(bits) => Some(Interval::new(bits, bits)),
                Op::Input(Input::InvocationIndex) => Some(Interval::up_to(
                    u64::from(function.invocations.next_multiple_of(lanes)) - 1,
                )),
                Op::Binary(op) => binary(op, inst.ty.mask(), arg(0), arg(1)),
                Op::Convert(Convert::ZeroExtend | Convert::Truncate) => Some(arg(0)),
                Op::Convert(Convert::SignExtend) => {
                    Some(arg(0)).filter(|_| this.is_non_negative(function, inst.args[0]))
                }
                Op::Select => {
                    Some(Interval::new(arg(1).low.min(arg(2).low), arg(1).high.max(arg(2).high)))
                }
                Op::Loop => {
                    this.bound_counters(function, regions, value);
                    None
                }
                _ => None,
            };
            if let Some(range) = range.filter(|range| range.high <= inst.ty.mask()) {
                this.0[value.index()] = range;
            }
        }
        this
    }

    /// What `value` is at most, wherever it takes part in a memory access.
    pub fn max(&self, value: Value) -> u64 {
        self.0[value.index()].high
    }

    pub fn is_unbounded(&self, function: &Function, value: Value) -> bool {
        self.0[value.index()].low == 0 && self.max(value) == function[value].ty.mask()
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
                self.0[phi.index()] = Interval::new(least, greatest);
            }
        }
    }
}

/// `mask` is the greatest value of the type. The caller drops bounds that go past it.
fn binary(op: Binary, mask: u64, a: Interval, b: Interval) -> Option<Interval> {
    use Binary::*;
    let are_non_negative = a.high.max(b.high) <= mask >> 1;
    let shift = b.constant().filter(|&shift| shift < mask.count_ones().into());
    Some(match op {
        // Every sum wraps, as in `x + -1` for a positive `x`, so it is a subtraction.
        Add if b.constant().is_some() && a.low > mask - b.low => {
            let subtracted = mask - b.low + 1;
            Interval::new(a.low - subtracted, a.high - subtracted)
        }
        Add => Interval::new(a.low.checked_add(b.low)?, a.high.checked_add(b.high)?),
        Sub => Interval::new(a.low.checked_sub(b.high)?, a.high - b.low),
        Mul => Interval::new(a.low.checked_mul(b.low)?, a.high.checked_mul(b.high)?),
        Shl => Interval::new(a.low << shift?, a.high.checked_mul(1 << shift?)?),
        AShr | SDiv | SRem | SMin | SMax if !are_non_negative => return None,
        LShr | AShr => match shift {
            Some(shift) => Interval::new(a.low >> shift, a.high >> shift),
            None => Interval::up_to(a.high),
        },
        UDiv | SDiv => Interval::new(a.low / b.high.max(1), a.high / b.low.max(1)),
        URem | SRem => Interval::up_to(a.high.min(b.high.saturating_sub(1))),
        And => Interval::up_to(a.high.min(b.high)),
        Or | Xor => {
            Interval::up_to(u64::MAX.checked_shr((a.high | b.high).leading_zeros()).unwrap_or(0))
        }
        UMin | SMin => Interval::new(a.low.min(b.low), a.high.min(b.high)),
        UMax | SMax => Interval::new(a.low.max(b.low), a.high.max(b.high)),
        _ => return None,
    })
}
