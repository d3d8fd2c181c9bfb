//! How each value varies across the lanes of a vector. This is where the speed comes from: uniform
//! values stay scalar, and linear addresses become plain vector accesses.
//!
//! Arithmetic runs in every lane, so a shape holds in inactive lanes too. The analysis starts from
//! the best case and repeats until the phis of loops settle.

use rustc_hash::FxHashMap;

use super::Ranges;
use super::divergence::{self, Divergence, Flow, Spread};
use super::linear::{self, Linear, LowBits, Offsets};
use crate::ir::{Access, Binary, Function, Input, Op, Quad, Regions, Scan, Space, Type, Value};

/// Shorter runs are not worth following.
const MIN_RUN: u32 = 4;
/// Lanes whose indices are further apart than this are not neighbours.
const MAX_NEAR_STEP: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in every lane.
    Uniform(Scope),
    /// An `I32` that is a base plus [`Shapes::offsets`], with one base for each `run` of lanes.
    Linear { pattern: PatternId, run: u32 },
    /// Anything. `near` is a guess that neighbouring lanes often hold neighbouring numbers.
    Varying { near: bool },
}

/// Names one list of offsets, with an offset for each lane. Equal lists have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PatternId(u32);

impl PatternId {
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// How widely a uniform value is shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// It is pure, and can be computed before the first workgroup.
    Dispatch,
    Workgroup,
    Subgroup,
}

const FAR: Shape = Shape::Varying { near: false };
/// The pattern whose offsets are all zero.
const FLAT: PatternId = PatternId(0);

/// The shape of each value and the flow of each region, for one vector width.
pub struct Shapes {
    lanes: u32,
    facts: Vec<Fact>,
    flows: Vec<Flow>,
    patterns: Vec<Offsets>,
    pattern_ids: FxHashMap<Offsets, PatternId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Fact {
    shape: Shape,
    /// What is known of the base, if the value is a uniform or linear `I32`.
    base: LowBits,
}

impl From<Shape> for Fact {
    fn from(shape: Shape) -> Self {
        Self { shape, base: LowBits::default() }
    }
}

impl Shapes {
    pub fn new(function: &Function, regions: &Regions, ranges: &Ranges, lanes: u32) -> Self {
        let mut this = Self {
            lanes,
            facts: vec![FAR.into(); function.instructions.len()],
            flows: divergence::initial_flows(function, regions, function.invocations > lanes),
            patterns: Vec::new(),
            pattern_ids: FxHashMap::default(),
        };
        this.intern(Offsets::from_elem(0, lanes as usize));
        // A caller may use a constant or an input that stands in its callee.
        for value in regions.routines().iter().flat_map(|&routine| regions.contents(routine)) {
            if function[value].op.is_global() {
                this.facts[value.index()] = this.instruction(function, ranges, value);
            }
        }
        let mut first = true;
        while this.round(function, regions, ranges, first) || first {
            first = false;
        }
        divergence::split_around_jumps(&mut this.flows, function, regions);
        this
    }

    pub fn of(&self, value: Value) -> Shape {
        self.facts[value.index()].shape
    }

    pub fn flow(&self, region: Value) -> Flow {
        self.flows[region.index()]
    }

    /// For a uniform or linear value: what each lane adds to its base, and how many lanes share one.
    pub fn offsets(&self, value: Value) -> Option<(&[u32], u32)> {
        let (pattern, run) = self.pattern(self.of(value))?;
        Some((&self.patterns[pattern.index()], run))
    }

    /// Lane 0 of a uniform or linear `I32` with one base, if it is the same in every subgroup.
    pub fn known_base(&self, value: Value) -> Option<u32> {
        let fact = self.facts[value.index()];
        fact.base
            .all()
            .filter(|_| self.pattern(fact.shape).is_some_and(|(_, run)| run == self.lanes))
    }

    /// Goes over the function once. Returns whether anything changed.
    fn round(
        &mut self,
        function: &Function,
        regions: &Regions,
        ranges: &Ranges,
        first: bool,
    ) -> bool {
        let (mut changed, mut spread) = (false, Spread::default());
        for value in regions.callers_first() {
            let inst = &function[value];
            let fact = match inst.op {
                Op::If => {
                    let divergence = match self.of(inst.args[0]) {
                        Shape::Uniform(Scope::Subgroup) => Divergence::Subgroups,
                        Shape::Uniform(_) => Divergence::None,
                        _ => Divergence::Lanes,
                    };
                    changed |= spread.raise(&mut self.flows, value, divergence);
                    continue;
                }
                op if op.opens_region() => {
                    spread.raise(&mut self.flows, value, Divergence::None);
                    continue;
                }
                Op::Exit(target) => {
                    changed |= spread.exit(&mut self.flows, target);
                    continue;
                }
                Op::End => {
                    let region = regions.parent(value);
                    spread.end(&mut self.flows, region, regions.parent(region));
                    continue;
                }
                _ if inst.ty == Type::Void => continue,
                Op::Phi => self.phi(function, regions, value, first),
                _ => self.instruction(function, ranges, value),
            };
            changed |= std::mem::replace(&mut self.facts[value.index()], fact) != fact;
        }
        changed
    }

    fn phi(&self, function: &Function, regions: &Regions, phi: Value, first: bool) -> Fact {
        let region = regions.phi_region(phi);
        let (flow, is_parameter) = (self.flow(region), function[region].op == Op::Routine);
        // In the first round, the values that come round a loop are not known yet. After it, a phi
        // only gets worse, so that the rounds end.
        let inputs = regions
            .phi_inputs(function, phi)
            .filter(|&input| !first || is_parameter || input < phi);
        let facts = inputs.chain((!first).then_some(phi)).map(|input| self.facts[input.index()]);
        let met = facts.reduce(|a, b| self.meet(a, b)).unwrap_or(FAR.into());
        // A split loop keeps its phis in memory, where an early arrival would overwrite them.
        let together = flow.has_one_arrival && !(flow.is_split && function[region].op == Op::Loop);
        let divergence = match together {
            // Each subgroup invokes a routine for itself, with whole registers.
            _ if is_parameter => Divergence::Subgroups,
            true => Divergence::None,
            false => flow.divergence,
        };
        match (divergence, met.shape) {
            (Divergence::Lanes, shape) => Shape::Varying { near: self.is_near(shape) }.into(),
            (Divergence::Subgroups, Shape::Uniform(_)) => {
                Fact { shape: Shape::Uniform(Scope::Subgroup), ..met }
            }
            (_, Shape::Uniform(Scope::Dispatch)) => {
                Fact { shape: Shape::Uniform(Scope::Workgroup), ..met }
            }
            _ => met,
        }
    }

    fn meet(&self, a: Fact, b: Fact) -> Fact {
        let shape = match (a.shape, b.shape, self.pattern(a.shape), self.pattern(b.shape)) {
            (Shape::Uniform(a), Shape::Uniform(b), ..) => Shape::Uniform(a.max(b)),
            (.., Some((pattern, run)), Some((other, other_run))) if pattern == other => {
                Shape::Linear { pattern, run: run.min(other_run) }
            }
            (a, b, ..) if let run @ MIN_RUN.. = self.equal_run(a).min(self.equal_run(b)) => {
                return Shape::Linear { pattern: FLAT, run }.into();
            }
            (a, b, ..) => {
                return Shape::Varying { near: self.is_near(a) && self.is_near(b) }.into();
            }
        };
        Fact { shape, base: a.base.meet(b.base) }
    }

    fn instruction(&mut self, function: &Function, ranges: &Ranges, value: Value) -> Fact {
        let inst = &function[value];
        let per_subgroup = Shape::Uniform(Scope::Subgroup);
        match inst.op {
            Op::Const(bits) if inst.ty == Type::I32 => {
                Fact { shape: Shape::Uniform(Scope::Dispatch), base: LowBits::new(32, bits as u32) }
            }
            Op::Input(Input::GroupId(_)) => Shape::Uniform(Scope::Workgroup).into(),
            Op::Input(Input::InvocationIndex) => {
                let pattern = self.intern((0..self.lanes).collect());
                let zeros = if function.invocations > self.lanes { self.lanes.ilog2() } else { 32 };
                Fact {
                    shape: Shape::Linear { pattern, run: self.lanes },
                    base: LowBits::new(zeros, 0),
                }
            }
            Op::Binary(op) if inst.ty == Type::I32 => {
                let plain = inst.args.iter().all(|&arg| ranges.is_non_negative(function, arg));
                let op = match op {
                    Binary::SDiv if plain => Binary::UDiv,
                    Binary::SRem if plain => Binary::URem,
                    op => op,
                };
                self.integer(function, op, value)
                    .unwrap_or_else(|| self.join(function, value).into())
            }
            Op::Load(Access { space: Space::Private, .. }) | Op::Atomic(..) => FAR.into(),
            Op::Load(Access { space, .. }) => match self.join(function, value) {
                Shape::Uniform(_) if space != Space::Constant => per_subgroup.into(),
                uniform @ Shape::Uniform(_) => uniform.into(),
                _ => FAR.into(),
            },
            Op::Ballot | Op::Clock | Op::Quad(Quad::All) => per_subgroup.into(),
            Op::Shuffle | Op::Peek if matches!(self.of(inst.args[1]), Shape::Uniform(_)) => {
                per_subgroup.into()
            }
            Op::Scan(_, Scan::Reduce(cluster)) if cluster >= self.lanes => per_subgroup.into(),
            Op::Shuffle | Op::Peek | Op::Scan(..) | Op::Quad(_) => FAR.into(),
            _ => self.join(function, value).into(),
        }
    }

    /// The rules for linear operands.
    fn integer(&mut self, function: &Function, op: Binary, value: Value) -> Option<Fact> {
        let [a, b] = [0, 1].map(|index| self.facts[function[value].args[index].index()]);
        let base = a.base.binary(op, b.base);
        if let (Shape::Uniform(a), Shape::Uniform(b)) = (a.shape, b.shape) {
            return Some(Fact { shape: Shape::Uniform(a.max(b)), base });
        }
        let ((a_pattern, a_run), (b_pattern, b_run)) =
            self.pattern(a.shape).zip(self.pattern(b.shape))?;
        let linear = |id: PatternId, base| Linear { offsets: &self.patterns[id.index()], base };
        let offsets = linear::binary(op, linear(a_pattern, a.base), linear(b_pattern, b.base))?;
        let shape = match (self.intern(offsets), a_run.min(b_run)) {
            (FLAT, run) if run == self.lanes => Shape::Uniform(Scope::Subgroup),
            (pattern, run) => Shape::Linear { pattern, run },
        };
        Some(Fact { shape, base })
    }

    /// The rule for any operation: equal operands give equal results.
    fn join(&self, function: &Function, value: Value) -> Shape {
        let inst = &function[value];
        let shapes = || inst.args.iter().map(|&arg| self.of(arg));
        let scope = shapes().try_fold(Scope::Dispatch, |widest, shape| match shape {
            Shape::Uniform(scope) => Some(widest.max(scope)),
            _ => None,
        });
        if let Some(scope) = scope {
            return Shape::Uniform(scope);
        }
        let run = shapes().map(|shape| self.equal_run(shape)).min().unwrap_or(1);
        if inst.ty == Type::I32 && run >= MIN_RUN {
            return Shape::Linear { pattern: FLAT, run };
        }
        let factor = || function.constant(inst.args[1]);
        let spreads = match inst.op {
            Op::Binary(Binary::Mul) => factor() > Some(MAX_NEAR_STEP.into()),
            Op::Binary(Binary::Shl) => factor() > Some(MAX_NEAR_STEP.ilog2().into()),
            _ => false,
        };
        // `row * width`, after `row = i / width`, is nearly always the same in neighbouring lanes.
        let is_quotient = || {
            use Binary::*;
            matches!(function[inst.args[0]].op, Op::Binary(UDiv | SDiv | LShr | AShr))
        };
        let numbers = shapes().skip(usize::from(inst.op == Op::Select));
        let near = inst.ty.is_int() && numbers.into_iter().all(|shape| self.is_near(shape));
        Shape::Varying { near: near && (!spreads || is_quotient()) }
    }

    /// The length of the aligned runs of lanes that hold equal values.
    pub fn equal_run(&self, shape: Shape) -> u32 {
        let Some((pattern, run)) = self.pattern(shape) else { return 1 };
        let steps = self.patterns[pattern.index()].windows(2).zip(1u32..);
        let changes = steps.filter(|(pair, _)| pair[0] != pair[1]);
        1 << changes.fold(run, |lanes, (_, lane)| lanes | lane).trailing_zeros()
    }

    fn is_near(&self, shape: Shape) -> bool {
        match self.pattern(shape) {
            Some((pattern, _)) => self.patterns[pattern.index()][1] <= MAX_NEAR_STEP,
            None => shape != FAR,
        }
    }

    fn pattern(&self, shape: Shape) -> Option<(PatternId, u32)> {
        match shape {
            Shape::Uniform(_) => Some((FLAT, self.lanes)),
            Shape::Linear { pattern, run } => Some((pattern, run)),
            Shape::Varying { .. } => None,
        }
    }

    fn intern(&mut self, offsets: Offsets) -> PatternId {
        *self.pattern_ids.entry(offsets).or_insert_with_key(|offsets| {
            self.patterns.push(offsets.clone());
            PatternId(self.patterns.len() as u32 - 1)
        })
    }
}
