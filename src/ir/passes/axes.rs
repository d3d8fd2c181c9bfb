//! Chooses which axis of a workgroup the lanes run along.
//!
//! A shader cuts `InvocationIndex` into *digits*, such as the x and y of its local id. Unless it has
//! subgroups, nothing shows which digit changes fastest from lane to lane. So they are put in the order
//! in which a vector's accesses touch the fewest cache lines. Where none is good, the lanes may run
//! across neighbouring workgroups instead.

use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashMap;

use super::pack::{can_pack, run_across_workgroups};
use super::rewrite::Rewriter;
use super::slice::shares_without_barrier;
use crate::ir::analysis::constant_divisor;
use crate::ir::{Binary, Expr, Function, Input, Op, Regions, Type, Value, image};

const MAX_DIGITS: usize = 4;
/// The three axes of `WorkgroupId` follow the digits.
const GROUP_X: usize = MAX_DIGITS;
const AXES: usize = GROUP_X + 3;
/// How many workgroups there must seem to be in a row, for lanes to run across them. A count past this is no more than a guess.
const CROSSED_ROWS: RangeInclusive<u64> = 4..=1 << 16;
/// The width that orders are compared at.
const LANES: u32 = 16;
const CACHE_LINE: i64 = 64;
/// The bytes from a texel to the next along x, y and z, and to that of another image, as a rule.
const TEXEL_STRIDES: [u32; 3] = [4, 1 << 12, 1 << 22];
const IMAGE_STRIDE: u32 = 1 << 24;
/// Code in a loop counts this many times as much as the code around it.
const LOOP_WEIGHT: u64 = 8;
const MAX_DEPTH: u32 = 6;
/// What a branch costs, in cache lines, if the lanes may disagree on it.
const BRANCH_COST: u64 = 2;
/// The step of a digit whose effect is not known. No sum of such steps cancels out.
const FAR: Steps = [1 << 20, 1 << 24, 1 << 28, 1 << 32, 1 << 36, 1 << 40, 1 << 44];

/// How much a value is thought to grow along each axis.
type Steps = [i64; AXES];

/// `InvocationIndex % end / start`.
type Field = Range<u32>;

/// `None` unless another order is clearly better, and the shader cannot tell.
pub fn choose_axes(function: &Function) -> Option<Function> {
    // Checks and printing name invocations by their lane.
    let keeps_order = |op| matches!(op, Op::Mark(..) | Op::Call | Op::Routine);
    if function.subgroup_size.is_some()
        || function.iter().any(|(_, inst)| keeps_order(inst.op))
        || shares_without_barrier(function)
    {
        return None;
    }
    let digits = Digits::find(function);
    let regions = Regions::new(function);
    let uses = Uses::new(function, &regions, &digits);
    let (count, usual) = (digits.count(), Vec::from_iter(0..digits.count()));
    let led_by = |first: usize, second: usize| {
        let mut order = usual.clone();
        order.sort_by_key(|&digit| (digit != first, digit != second));
        order
    };
    let orders = (0..count * count).map(|pair| led_by(pair / count, pair % count));
    let best = orders.min_by_key(|order| uses.cost(&digits, order))?;
    let (best_cost, usual_cost) = (uses.cost(&digits, &best), uses.cost(&digits, &usual));
    if uses.cost_across_workgroups().is_some_and(|cost| 2 * cost < best_cost) && can_pack(function)
    {
        return Some(run_across_workgroups(function));
    }
    let gains = function.invocations > LANES && 4 * best_cost < 3 * usual_cost;
    gains.then(|| reorder(function, &regions, &digits, &best))
}

struct Digits {
    /// The unit of each digit, and then the number of invocations. Each divides the next.
    cuts: Vec<u32>,
    /// The values that are whole digits.
    fields: FxHashMap<Value, Field>,
}

impl Digits {
    fn find(function: &Function) -> Self {
        let mut this = Self { cuts: vec![1, function.invocations], fields: FxHashMap::default() };
        for (value, _) in function.iter() {
            if let Some(field) = this.field(function, value)
                && this.cut_at(field.start)
                && this.cut_at(field.end)
            {
                this.fields.insert(value, field);
            }
        }
        this.cuts.sort_unstable();
        this
    }

    fn field(&self, function: &Function, value: Value) -> Option<Field> {
        use Binary::*;
        let inst = &function[value];
        let op = match inst.op {
            Op::Input(Input::InvocationIndex) => return Some(1..function.invocations),
            Op::Binary(op @ (LShr | AShr | UDiv | SDiv | And | URem | SRem)) => op,
            _ => return None,
        };
        let whole = self.fields.get(&inst.args[0])?;
        let divisor = constant_divisor(op, function.constant(inst.args[1])?)?;
        let cut = whole.start.checked_mul(divisor).filter(|&cut| whole.end.is_multiple_of(cut))?;
        Some(if matches!(op, And | URem | SRem) { whole.start..cut } else { cut..whole.end })
    }

    /// Returns whether a digit starts or ends there now.
    fn cut_at(&mut self, cut: u32) -> bool {
        let nests = |&other: &u32| other.is_multiple_of(cut) || cut.is_multiple_of(other);
        if !self.cuts.contains(&cut) && self.count() < MAX_DIGITS && self.cuts.iter().all(nests) {
            self.cuts.push(cut);
        }
        self.cuts.contains(&cut)
    }

    fn count(&self) -> usize {
        self.cuts.len() - 1
    }

    fn size(&self, digit: usize) -> u32 {
        self.cuts[digit + 1] / self.cuts[digit]
    }

    /// What a digit is multiplied by in a field.
    fn weight(&self, digit: usize, field: &Field) -> u32 {
        let unit = self.cuts[..self.count()].get(digit).filter(|unit| field.contains(unit));
        unit.map_or(0, |unit| unit / field.start)
    }

    /// Each digit with its unit, once they are in `order`.
    fn units(&self, order: &[usize]) -> impl Iterator<Item = (usize, u32)> {
        order.iter().scan(1, |unit, &digit| {
            Some((digit, std::mem::replace(unit, *unit * self.size(digit))))
        })
    }
}

/// How often the addresses and the conditions with some steps are used.
#[derive(Default)]
struct Uses {
    addresses: FxHashMap<Steps, u64>,
    conditions: FxHashMap<Steps, u64>,
    /// How many workgroups there are along x at most, if no two are to store to one place.
    row_length: Option<u64>,
}

impl Uses {
    fn new(function: &Function, regions: &Regions, digits: &Digits) -> Self {
        let (mut this, mut depth) = (Self::default(), 0u32);
        let mut all: Vec<Steps> = Vec::with_capacity(function.instructions.len());
        for (value, inst) in function.iter() {
            let weight = LOOP_WEIGHT.pow(depth.min(MAX_DEPTH));
            match inst.op {
                Op::Loop => depth += 1,
                Op::End if function[regions.parent(value)].op == Op::Loop => depth -= 1,
                Op::If => *this.conditions.entry(all[inst.args[0].index()]).or_default() += weight,
                op if let Some(terms) = terms_of(function, value) => {
                    let bytes = std::array::from_fn(|digit| {
                        let term = |&(index, stride): &(Value, u32)| {
                            all[index.index()][digit].wrapping_mul(stride.into())
                        };
                        terms.iter().map(term).fold(0, i64::wrapping_add)
                    });
                    *this.addresses.entry(bytes).or_default() += weight;
                    let length = row_length(&bytes).filter(|_| op.writes_buffers());
                    this.row_length = this.row_length.into_iter().chain(length).min();
                }
                _ => {}
            }
            all.push(std::array::from_fn(|digit| match digits.fields.get(&value) {
                Some(field) => digits.weight(digit, field).into(),
                None => step(function, regions, value, digit, |arg| all[arg.index()][digit]),
            }));
        }
        this
    }

    fn cost(&self, digits: &Digits, order: &[usize]) -> u64 {
        // Where a digit wraps at another lane in each vector, no index is linear.
        let is_ragged = digits
            .units(order)
            .any(|(_, unit)| !LANES.is_multiple_of(unit) && !unit.is_multiple_of(LANES));
        let in_lane = |steps: &Steps, lane: u32| {
            let part = |(digit, unit): (usize, u32)| {
                steps[digit].wrapping_mul((lane / unit % digits.size(digit)).into())
            };
            digits.units(order).map(part).fold(0, i64::wrapping_add)
        };
        self.cost_with(in_lane, is_ragged)
    }

    /// It counts the lanes that the end of a row leaves idle.
    fn cost_across_workgroups(&self) -> Option<u64> {
        let length = self.row_length.filter(|length| CROSSED_ROWS.contains(length))?;
        let cost = self.cost_with(|steps, lane| steps[GROUP_X].wrapping_mul(lane.into()), false);
        Some(cost.saturating_mul(length.next_multiple_of(LANES.into())) / length)
    }

    /// `in_lane` says what some steps come to in a lane.
    fn cost_with(&self, in_lane: impl Fn(&Steps, u32) -> i64, is_ragged: bool) -> u64 {
        let differs = |steps: &Steps| (0..LANES).any(|lane| in_lane(steps, lane) != 0);
        let lines = |steps: &Steps| {
            let mut lines: Vec<_> = (0..LANES).map(|it| in_lane(steps, it) / CACHE_LINE).collect();
            lines.sort_unstable();
            lines.dedup();
            if is_ragged && differs(steps) { LANES.into() } else { lines.len() as u64 }
        };
        let accesses = self.addresses.iter().map(|(steps, uses)| uses * lines(steps));
        let branches = self.conditions.iter().filter(|(steps, _)| differs(steps));
        accesses.chain(branches.map(|(_, uses)| uses * BRANCH_COST)).sum()
    }
}

/// The indices of an access to memory or to an image, each with its stride.
fn terms_of(function: &Function, access: Value) -> Option<Vec<(Value, u32)>> {
    let Op::Image(op) = function[access].op else {
        return function[access].op.memory().map(|_| function.address(access).terms.to_vec());
    };
    let coordinates = image::coordinates(function, access, op).iter().copied().zip(TEXEL_STRIDES);
    Some(coordinates.chain(image::handles(function, access).map(|it| (it, IMAGE_STRIDE))).collect())
}

/// How many steps along x lead to the next longer step of an address.
fn row_length(steps: &Steps) -> Option<u64> {
    let own = steps[GROUP_X].unsigned_abs();
    steps.iter().map(|step| step.unsigned_abs()).filter(|&step| step > own).min()?.checked_div(own)
}

/// A guess at how much a value grows along one axis, given how much the earlier values do.
fn step(
    function: &Function,
    regions: &Regions,
    value: Value,
    axis: usize,
    of: impl Fn(Value) -> i64,
) -> i64 {
    use Binary::*;
    let inst = &function[value];
    let greatest = |steps: &mut dyn Iterator<Item = Value>| {
        steps.map(&of).max_by_key(|step| step.unsigned_abs()).unwrap_or(0)
    };
    let of_operands = greatest(&mut inst.args.iter().copied());
    let constant = inst.args.get(1).and_then(|&arg| function.constant(arg));
    match (inst.op, constant) {
        (Op::Input(Input::GroupId(own)), _) => (axis == GROUP_X + usize::from(own)).into(),
        (Op::Phi, _) => greatest(&mut regions.phi_inputs(function, value).filter(|&it| it < value)),
        _ if of_operands == 0 => 0,
        (Op::Binary(Add | Or), _) => of(inst.args[0]).wrapping_add(of(inst.args[1])),
        (Op::Binary(Sub), _) => of(inst.args[0]).wrapping_sub(of(inst.args[1])),
        (Op::Binary(Mul), Some(factor)) => of_operands.wrapping_mul(Type::I32.signed(factor)),
        (Op::Binary(Shl), Some(count)) => of_operands << (count % 32),
        (Op::Binary(op @ (LShr | AShr | UDiv | SDiv)), Some(bits)) => {
            let divisor = constant_divisor(op, bits).map_or(1, i64::from);
            (of_operands / divisor).saturating_abs().max(1)
        }
        (Op::Binary(Mul | Shl) | Op::Load(_) | Op::Atomic(..) | Op::Image(_), _) => FAR[axis],
        _ => of_operands,
    }
}

fn reorder(function: &Function, regions: &Regions, digits: &Digits, order: &[usize]) -> Function {
    let mut rewriter = Rewriter::new(function, regions);
    let b = &rewriter.builder;
    let digit = |(digit, unit): (usize, u32)| {
        let (above, size) = (b.invocation_index().udiv(unit), digits.size(digit));
        (digit, if unit * size == function.invocations { above } else { above.urem(size) })
    };
    let values: Vec<(usize, Expr)> = digits.units(order).map(digit).collect();
    let rebuild = |(value, _)| {
        let field = digits.fields.get(&value)?;
        let add = |sum, &(digit, it): &(usize, Expr<'_>)| {
            (b.expr(sum) + b.expr(it.value()) * digits.weight(digit, field)).value()
        };
        Some(values.iter().fold(b.u32(0).value(), add))
    };
    let rebuilt: Vec<Option<Value>> = function.iter().map(rebuild).collect();
    for (value, _) in function.iter() {
        match rebuilt[value.index()] {
            Some(new) => rewriter.bind(value, new),
            None => rewriter.copy(value),
        }
    }
    rewriter.finish()
}
