//! Phis that pass a value on to each other, such as a sum in nested loops, form a *web* and share one
//! variable. A lane that leaves a region then finds its value in place, which saves a blend and a
//! register at each level. In return, a write to the variable must spare the lanes that are waiting.

use rustc_hash::{FxHashMap, FxHashSet};

use super::early_writes::MIN_EXITS;
use crate::ir::analysis::{Guesses, Ranges, Shape, Shapes};
use crate::ir::{Function, Op, Regions, Value};

/// How many regions around a write are examined. Past that, it is done, and blended.
const MAX_DEPTH: usize = 32;
/// A loop is taken to run 2 to the power of this many times.
const LOOP_WEIGHT: u32 = 2;
const MAX_WEIGHT: u32 = 24;

#[derive(Default)]
pub(super) struct Webs {
    /// For each phi in a web, the phi of the web's first region.
    leaders: FxHashMap<Value, Value>,
    /// By the exit or the loop that writes, and the phi.
    writes: FxHashMap<(Value, Value), Write>,
}

/// How a phi is given its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Write {
    /// The active lanes have it already.
    Nothing,
    ActiveLanes,
    AllLanes,
}

/// What the search for webs goes by.
pub(super) struct Facts<'f> {
    pub function: &'f Function,
    pub regions: &'f Regions,
    pub ranges: &'f Ranges,
    pub shapes: &'f Shapes,
    pub guesses: &'f Guesses,
}

/// Where a region stands.
#[derive(Clone, Copy)]
struct Nesting {
    /// The outermost region around it that one subgroup runs from start to end.
    top: Value,
    /// The outermost loop around it, or else itself.
    start: Value,
    /// The logarithm of how often its code runs.
    weight: u32,
}

impl Webs {
    pub fn new(facts: &Facts) -> Self {
        let (mut this, nestings) = (Self::default(), facts.nestings());
        for members in facts.connect(&nestings) {
            let leader = *members.iter().min_by_key(|&&it| facts.regions.phi_region(it)).unwrap();
            let web = Web { facts, start: facts.regions.phi_region(leader), members: &members };
            let writes: Vec<_> = members.iter().flat_map(|&phi| web.writes_to(phi)).collect();
            let saving = |&((source, phi), write): &((Value, Value), Write)| {
                let saved = i64::from(facts.blends_alone(source, phi))
                    - i64::from(write == Write::ActiveLanes);
                saved << nestings[&facts.regions.parent(source)].weight
            };
            if writes.iter().map(saving).sum::<i64>() >= -web.blends_on_entry(&nestings) {
                this.leaders.extend(members.iter().map(|&phi| (phi, leader)));
                this.writes.extend(writes);
            }
        }
        this
    }

    pub fn leader(&self, phi: Value) -> Option<Value> {
        self.leaders.get(&phi).copied()
    }

    /// What an exit, or the start of a loop, does for a phi. `None` if that is in no web.
    pub fn write(&self, source: Value, phi: Value) -> Option<Write> {
        self.writes.get(&(source, phi)).copied()
    }
}

impl Facts<'_> {
    fn nestings(&self) -> FxHashMap<Value, Nesting> {
        let root = Nesting { top: Value::ROOT, start: Value::ROOT, weight: 0 };
        let mut nestings = FxHashMap::from_iter([(Value::ROOT, root)]);
        for (marker, inst) in self.function.iter().skip(1).filter(|it| it.1.op.opens_region()) {
            let parent = self.regions.parent(marker);
            let outer = nestings[&parent];
            let is_top = parent == Value::ROOT || self.shapes.flow(parent).is_split;
            let nesting = Nesting {
                top: if is_top { marker } else { outer.top },
                start: if outer.weight > 0 { outer.start } else { marker },
                weight: MAX_WEIGHT.min(outer.weight + LOOP_WEIGHT * u32::from(inst.op == Op::Loop)),
            };
            nestings.insert(marker, nesting);
        }
        nestings
    }

    /// The sets of phis that feed each other, each in order, and with at most one phi of any region.
    fn connect(&self, nestings: &FxHashMap<Value, Nesting>) -> Vec<Vec<Value>> {
        let (function, regions) = (self.function, self.regions);
        let last_peek = self.last_peek();
        let may_join = |&phi: &Value| {
            function[phi].op == Op::Phi
                && self.is_unobserved(phi)
                && Some(nestings[&regions.phi_region(phi)].start) > last_peek
        };
        let phis: Vec<_> = function.iter().map(|(value, _)| value).filter(may_join).collect();
        let mut set_of: FxHashMap<_, _> = phis.iter().copied().zip(0..).collect();
        let alone = |&phi: &Value| FxHashMap::from_iter([(regions.phi_region(phi), phi)]);
        let mut sets: Vec<_> = phis.iter().map(alone).collect();
        let (top, mut clashes) =
            (|phi| nestings[&regions.phi_region(phi)].top, FxHashSet::default());
        for &phi in &phis {
            for input in regions.phi_inputs(function, phi) {
                let Some(&other) = set_of.get(&input).filter(|_| top(input) == top(phi)) else {
                    continue;
                };
                let mut pair = [set_of[&phi], other];
                pair.sort_by_key(|&set: &usize| (sets[set].len(), set));
                let [small, large] = pair;
                if clashes.contains(&pair)
                    || sets[small].keys().any(|it| sets[large].contains_key(it))
                {
                    clashes.insert(pair);
                    continue;
                }
                let moved = std::mem::take(&mut sets[small]);
                set_of.extend(moved.values().map(|&phi| (phi, large)));
                sets[large].extend(moved);
            }
        }
        let in_order = |set: FxHashMap<Value, Value>| {
            let mut members = Vec::from_iter(set.into_values());
            members.sort_unstable();
            members
        };
        sets.into_iter().filter(|set| set.len() > 1).map(in_order).collect()
    }

    /// A derivative counts on inactive lanes to go on computing.
    fn last_peek(&self) -> Option<Value> {
        let last = |wanted: fn(Op) -> bool| self.function.iter().rfind(|it| wanted(it.1.op));
        last(|op| op == Op::Peek)?;
        last(|op| matches!(op, Op::Peek | Op::Invoke(_))).map(|(value, _)| value)
    }

    /// Whether nothing is claimed of a phi's inactive lanes, and its region writes it in the usual way.
    fn is_unobserved(&self, phi: Value) -> bool {
        let region = self.regions.phi_region(phi);
        matches!(self.shapes.of(phi), Shape::Varying { .. })
            && self.guesses.get(phi).is_none()
            && self.ranges.is_unbounded(self.function, phi)
            && self.function[region].op != Op::Routine
            && !self.shapes.flow(region).is_split
            && self.regions.exits(region).len() < MIN_EXITS
    }

    /// Whether a write would be a blend if the phi had a variable of its own.
    fn blends_alone(&self, source: Value, phi: Value) -> bool {
        let region = self.regions.phi_region(phi);
        source != region && self.shapes.flow(region).is_masked() && self.may_wait(region, source)
    }

    /// Whether lanes may have exited to a region when others reach `place` in it.
    fn may_wait(&self, region: Value, place: Value) -> bool {
        self.regions.exits(region).first().is_some_and(|&first| first < place)
            || self.regions.leaves_loop(place, region)
    }
}

struct Web<'w> {
    facts: &'w Facts<'w>,
    /// The marker of its first region, which is passed on the way to all the others.
    start: Value,
    members: &'w [Value],
}

impl Web<'_> {
    fn writes_to(&self, phi: Value) -> impl Iterator<Item = ((Value, Value), Write)> {
        let Facts { function, regions, .. } = *self.facts;
        let region = regions.phi_region(phi);
        let entry = (function[region].op == Op::Loop).then_some(region);
        let sources = entry.into_iter().chain(regions.exits(region).iter().copied());
        sources.zip(regions.phi_inputs(function, phi)).map(move |(source, input)| {
            let write = match self.holds(input, source) {
                true => Write::Nothing,
                false if self.must_spare_lanes(source) => Write::ActiveLanes,
                false => Write::AllLanes,
            };
            ((source, phi), write)
        })
    }

    /// A web that saves registers is worth a blend each time that it begins.
    fn blends_on_entry(&self, nestings: &FxHashMap<Value, Nesting>) -> i64 {
        1 << nestings[&self.facts.regions.parent(self.start)].weight
    }

    /// Whether `value` is a member, and a lane passes no other on its way from there to `place`.
    fn holds(&self, value: Value, place: Value) -> bool {
        let Facts { function, regions, .. } = *self.facts;
        if self.members.binary_search(&value).is_err() {
            return false;
        }
        let mut until = place;
        for (depth, region) in self.around(place).take_while(|&it| it > value).enumerate() {
            let is_loop = function[region].op == Op::Loop;
            if depth == MAX_DEPTH || is_loop && self.has_member(region, regions.end(region)) {
                return false;
            }
            // The first arm of an `if` is not on the way to the second.
            if let Some(arm) = regions.else_marker(region).filter(|&arm| arm < place) {
                if self.has_member(arm, until) {
                    return false;
                }
                until = region;
            }
        }
        !self.has_member(value, until)
    }

    /// Whether a lane that is not active at `place` may have a value in the variable.
    fn must_spare_lanes(&self, place: Value) -> bool {
        let facts = self.facts;
        let has_lanes = |region: Value| {
            let has_second_arm = facts.function[region].op == Op::If && self.members[0] < region;
            facts.shapes.flow(region).is_masked()
                && (has_second_arm || facts.may_wait(region, place))
        };
        let mut around = self.around(place).take_while(|&region| region >= self.start).enumerate();
        around.any(|(depth, region)| depth == MAX_DEPTH || has_lanes(region))
    }

    fn has_member(&self, after: Value, before: Value) -> bool {
        let next = self.members.get(self.members.partition_point(|&member| member <= after));
        next.is_some_and(|&member| member < before)
    }

    fn around(&self, place: Value) -> impl Iterator<Item = Value> {
        self.facts.regions.crossed(place, Value::ROOT)
    }
}
