//! Interpolation between scattered rows of floats, as in a filter. Each lane's rows are mixed as they
//! lie in memory, so that only the results are transposed.

use rustc_hash::FxHashMap;

use super::{Emitter, Simd, Site};
use crate::ir::analysis::{Groups, Ranges, Shape, Shapes};
use crate::ir::{Access, Address, Binary, Convert, Function, Op, Space, Type, Unary, Value};
use crate::llvm_wrap as llvm;
use crate::translate::vector::simd::Isa;

/// The floats of a row.
const SLOTS: u32 = 8;
/// The most axes that a blend mixes along.
const MAX_AXES: usize = 2;

/// The blends of a function.
#[derive(Default)]
pub(in super::super) struct Blends {
    blends: Vec<Blend>,
    /// The blend that each instruction is part of.
    parts: FxHashMap<Value, usize>,
}

struct Blend {
    form: Form,
    /// In order, each with the slot that it sums.
    sums: Vec<(Value, u32)>,
    /// The instructions that lead to those, from the loads on, once for each use.
    steps: Vec<Value>,
}

/// What the sums of a blend have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Form {
    /// The start of each row, the first axis changing fastest.
    rows: Vec<Address>,
    /// That of the second half along each axis.
    weights: Vec<Value>,
    /// Those of a float in memory.
    bytes: u32,
}

/// A float that has been loaded, or mixed from such.
struct Mix {
    form: Form,
    slot: u32,
    steps: Vec<Value>,
}

impl Blends {
    pub fn new(
        function: &Function,
        (shapes, ranges, groups): (&Shapes, &Ranges, &Groups),
        use_counts: &[u32],
    ) -> Self {
        let (mut found, mut numbers) = (Vec::<Blend>::new(), FxHashMap::default());
        for (value, _) in function.iter().filter(|(_, inst)| inst.op == Op::Fma) {
            let Some(Mix { form, slot, steps }) = parse_mix(function, value, MAX_AXES) else {
                continue;
            };
            let number = *numbers.entry(form).or_insert_with_key(|form| {
                found.push(Blend { form: form.clone(), sums: Vec::new(), steps: Vec::new() });
                found.len() - 1
            });
            found[number].sums.push((value, slot));
            found[number].steps.extend(steps);
        }
        let mut this = Self::default();
        // The start of a longer sum is found too, and comes before it.
        for blend in found.into_iter().rev() {
            let is_free = blend.sums.iter().all(|(sum, _)| !this.parts.contains_key(sum));
            let is_usable = |row: &Address| {
                is_scattered_inside(function, shapes, ranges, row, SLOTS * blend.form.bytes)
            };
            if is_free
                && blend.sums.len() > 2
                && blend.form.rows.iter().all(is_usable)
                && blend.is_closed(function, groups, use_counts)
            {
                let parts = blend.sums.iter().map(|&(sum, _)| sum).chain(blend.steps.clone());
                this.parts.extend(parts.map(|part| (part, this.blends.len())));
                this.blends.push(blend);
            }
        }
        this
    }

    /// Whether a CPU has the instructions for them.
    pub fn suit(isa: Isa, lanes: u32) -> bool {
        isa.avx2 && lanes >= SLOTS
    }

    /// Whether `value` is computed by a blend, or not at all.
    pub fn contains(&self, value: Value) -> bool {
        self.parts.contains_key(&value)
    }
}

impl Blend {
    /// Whether only its sums are used, and its loads may all be done at the first of those.
    fn is_closed(&self, function: &Function, groups: &Groups, use_counts: &[u32]) -> bool {
        let mut steps = self.steps.clone();
        steps.sort_unstable();
        let uses = || steps.chunk_by(|a, b| a == b);
        let loads = uses().map(|it| it[0]).filter(|&it| matches!(function[it].op, Op::Load(_)));
        let last = self.sums[self.sums.len() - 1].0;
        let between = &function.instructions[steps[0].index()..last.index()];
        let mut grouped: Vec<_> =
            loads.clone().filter_map(|it| groups.led_by(it)).flatten().collect();
        grouped.sort_unstable();
        uses().all(|it| use_counts[it[0].index()] as usize == it.len())
            && loads.eq(grouped)
            && !between.iter().any(|inst| inst.op.is_control() || inst.op.has_effect())
    }
}

impl<'m> Emitter<'m> {
    /// Computes all the sums of a blend where the first stands.
    pub(in super::super) fn blend(&mut self, part: Value) {
        let (b, blends) = (self.b, &self.analyses.blends);
        let Blend { form, sums, .. } = &blends.blends[blends.parts[&part]];
        if sums[0].0 != part {
            return;
        }
        self.phases.open(&mut self.control);
        let width = self.simd.lanes.min(self.simd.isa.registers.lanes);
        let place = self.places_of_rows(form);
        let weights: Vec<_> = form.weights.iter().map(|&it| self.vector(it)).collect();
        let sum = |lanes: &[u32]| {
            let load =
                |row| self.simd.load_floats(form.bytes, lanes.iter().map(|&it| place(row, it)));
            let along = |rows: Vec<_>, &weights| {
                let weights = self.simd.spread(weights, lanes);
                let fma = |x, y, z| b.generic("llvm.fma", &[x, y, z]);
                let mix = |two: &[_]| fma(weights, two[1], fma(b.fneg(weights), two[0], two[0]));
                rows.chunks(2).map(mix).collect()
            };
            weights.iter().fold((0..form.rows.len()).map(load).collect(), along)[0]
        };
        let at_once = (width / SLOTS) as usize;
        let register = |first: u32| {
            // Every fourth lane's sums, which are then sorted into their low and their high slots.
            let fourths = [0, 1, 2, 3].map(|start| {
                let lanes: Vec<_> = (first + start..first + width).step_by(4).collect();
                let all = b.concat(&lanes.chunks(at_once).map(sum).collect::<Vec<_>>());
                [0, 4].map(|half| b.pick(all, (0..width).map(|at| at / 4 * SLOTS + half + at % 4)))
            });
            [0, 1].map(|half| self.simd.transpose(fourths.map(|it| it[half])))
        };
        let registers: Vec<_> =
            (0..self.simd.lanes).step_by(width as usize).map(register).collect();
        for &(value, slot) in sums {
            let pieces = registers.iter().map(|it| it.as_flattened()[slot as usize]);
            self.define(value, b.concat(&pieces.collect::<Vec<_>>()));
        }
    }

    /// Gives the pointer for a row and a lane. Rows that differ only in scalars share their offsets.
    fn places_of_rows(&mut self, form: &Form) -> impl Fn(usize, u32) -> llvm::Value<'m> + use<'m> {
        let (b, mut rows, mut all_terms, mut offsets) =
            (self.b, Vec::new(), Vec::new(), Vec::new());
        for address in &form.rows {
            let (start, terms) = self.split_terms(address);
            let site = Site {
                address: address.clone(),
                volatile: false,
                bytes: form.bytes,
                members: Vec::new(),
                start,
                terms,
                is_inside: true,
                may_wrap: false,
            };
            let number = all_terms.iter().position(|it| *it == site.terms).unwrap_or_else(|| {
                offsets.push(self.offsets_inside(&site));
                all_terms.push(site.terms.clone());
                offsets.len() - 1
            });
            let start = b.offset(self.base(&site), start);
            self.prefetch_texels(&site, || b.offset(start, offsets[number](0)));
            rows.push((start, number));
        }
        move |row, lane| b.offset(rows[row].0, offsets[rows[row].1](lane as usize))
    }
}

impl<'m> Simd<'m> {
    /// The rows at some places, one after another, as `F32`.
    fn load_floats(
        &self,
        bytes: u32,
        places: impl Iterator<Item = llvm::Value<'m>>,
    ) -> llvm::Value<'m> {
        let (b, row) = (self.b, self.b.module.float_type(8 * bytes).vector(SLOTS));
        let rows = b.concat(&places.map(|place| b.load(row, place)).collect::<Vec<_>>());
        let wide = rows.ty().with_element(b.module.float_type(32));
        if bytes == 2 { b.cast(llvm::Opcode::LLVMFPExt, rows, wide) } else { rows }
    }

    /// The values of some lanes, each in all the slots of a row.
    fn spread(&self, values: llvm::Value<'m>, lanes: &[u32]) -> llvm::Value<'m> {
        let (b, slots) = (self.b, SLOTS * lanes.len() as u32);
        // All but the last step is shared by four rows, and that one crosses no 128-bit boundary.
        let fours = lanes.iter().flat_map(|&lane| (0..SLOTS).map(move |at| lane & !3 | at & 3));
        b.pick(b.pick(values, fours), (0..slots).map(|at| at & !3 | lanes[0] & 3))
    }
}

/// `w × b + (a - w × a)`, where `a` and `b` have been loaded, or are such along further `axes`.
fn parse_mix(function: &Function, mix: Value, axes: usize) -> Option<Mix> {
    let operands =
        |value: Value| (function[value].op == Op::Fma).then(|| &function[value].args[..]);
    let &[weight, second, part] = operands(mix).filter(|_| axes > 0)? else { return None };
    let &[negated, first, again] = operands(part)? else { return None };
    let negation = &function[negated];
    (negation.op == Op::Unary(Unary::FNeg) && negation.args[0] == weight && first == again)
        .then_some(())?;
    let side = |it| parse_float(function, it).or_else(|| parse_mix(function, it, axes - 1));
    let (mut this, other) = (side(first)?, side(second)?);
    let are_alike = (this.slot, this.form.bytes) == (other.slot, other.form.bytes)
        && this.form.weights == other.form.weights;
    this.form.rows.extend(other.form.rows);
    this.form.weights.push(weight);
    this.steps.extend([part, first, first, second].into_iter().chain(other.steps));
    are_alike.then_some(this)
}

/// A word that is taken as an `F32`, or either half of one that is converted.
fn parse_float(function: &Function, float: Value) -> Option<Mix> {
    let (mut steps, mut load) = (Vec::new(), float);
    let mut follow = |op: Op| {
        let inst = &function[load];
        let matches = inst.op == op
            && inst.args.get(1).is_none_or(|&count| function.constant(count) == Some(16));
        if matches {
            load = inst.args[0];
            steps.push(load);
        }
        matches
    };
    let (bytes, within) = if follow(Op::Convert(Convert::Bitcast)) {
        (4, 0)
    } else if follow(Op::Convert(Convert::HalfToFloat)) && follow(Op::Convert(Convert::Truncate)) {
        (2, if follow(Op::Binary(Binary::LShr)) { 2 } else { 0 })
    } else {
        return None;
    };
    let plain = Op::Load(Access { space: Space::Buffer, volatile: false });
    (function[load].op == plain && function[load].ty == Type::I32).then_some(())?;
    let mut row = function.address(load);
    let offset = std::mem::take(&mut row.offset).checked_add(within)?;
    let (form, slot) = (Form { rows: vec![row], weights: Vec::new(), bytes }, offset / bytes);
    (offset.is_multiple_of(bytes) && slot < SLOTS).then_some(Mix { form, slot, steps })
}

/// Whether the lanes have places of their own in one span, from which `bytes` need no check.
fn is_scattered_inside(
    function: &Function,
    shapes: &Shapes,
    ranges: &Ranges,
    row: &Address,
    bytes: u32,
) -> bool {
    let is_uniform = |value| matches!(shapes.of(value), Shape::Uniform(_));
    let reach = |&(index, stride): &(Value, u32)| ranges.max(index) * u64::from(stride);
    let end = row.terms.iter().map(reach).fold(bytes.into(), u64::saturating_add);
    is_uniform(row.base)
        && row.terms.iter().any(|&(index, _)| !is_uniform(index))
        && function.constant(row.size).is_some_and(|size| end <= size)
}
