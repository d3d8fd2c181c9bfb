//! The control-flow tree of a function, as tables.

use super::{Function, Op, Value};

/// Where each region ends, what encloses each instruction, and what exits to each region.
pub struct Regions {
    /// The marker that opens the innermost region around each instruction.
    parent: Vec<Value>,
    /// For an opening marker, its index in `regions`; for a phi, the index of its region's marker.
    links: Vec<u32>,
    regions: Vec<Markers>,
    routines: Vec<Value>,
}

/// The instructions that divide, end and leave one region.
#[derive(Default)]
struct Markers {
    else_marker: Option<Value>,
    end: Value,
    exits: Vec<Value>,
    invokes: Vec<Value>,
    /// The innermost loop, and the routine, that it is or lies in.
    innermost_loop: Option<Value>,
    routine: Option<Value>,
}

impl Regions {
    /// The markers of `function` must be balanced.
    pub fn new(function: &Function) -> Self {
        let count = function.instructions.len();
        let mut this = Self {
            parent: Vec::with_capacity(count),
            links: vec![0; count],
            regions: Vec::new(),
            routines: Vec::new(),
        };
        let (mut current, mut with_phis) = (Value::ROOT, Value::ROOT);
        for (value, inst) in function.iter() {
            this.parent.push(current);
            match inst.op {
                op if op.opens_region() => {
                    this.open(value, op);
                    (current, with_phis) = (value, value);
                }
                Op::Else => this.region_mut(current).else_marker = Some(value),
                Op::Exit(target) => this.region_mut(target).exits.push(value),
                Op::Invoke(routine) => this.region_mut(routine).invokes.push(value),
                Op::End => {
                    this.region_mut(current).end = value;
                    (current, with_phis) = (this.parent(current), current);
                }
                Op::Phi => this.links[value.index()] = with_phis.index() as u32,
                _ => {}
            }
        }
        this
    }

    /// The innermost region around an instruction. An `else` or `end` is inside its own region.
    pub fn parent(&self, value: Value) -> Value {
        self.parent[value.index()]
    }

    pub fn is_in_loop(&self, value: Value) -> bool {
        self.leaves_loop(value, Value::ROOT)
    }

    /// Whether there is a loop between an instruction and the region `target` around it.
    pub fn leaves_loop(&self, exit: Value, target: Value) -> bool {
        self.region(self.parent(exit)).innermost_loop > Some(target)
    }

    /// The markers of the routines, callees first.
    pub fn routines(&self) -> &[Value] {
        &self.routines
    }

    /// The routine that an instruction lies in. A routine's own marker lies in none.
    pub fn routine_around(&self, value: Value) -> Option<Value> {
        self.region(self.parent(value)).routine
    }

    pub fn invokes(&self, routine: Value) -> &[Value] {
        &self.region(routine).invokes
    }

    /// The instructions of a region, from its marker to its `end`.
    pub fn contents(&self, region: Value) -> impl Iterator<Item = Value> + use<> {
        (region.index()..=self.end(region).index()).map(Value::at)
    }

    /// The instructions that are no part of any routine.
    pub fn outside_routines(&self) -> impl Iterator<Item = Value> {
        let starts = self.routines.iter().map(|&routine| self.end(routine).index() + 1);
        let ends = self.routines.iter().map(|routine| routine.index()).chain([self.parent.len()]);
        [0].into_iter().chain(starts).zip(ends).flat_map(|(start, end)| start..end).map(Value::at)
    }

    /// All instructions, in an order in which each routine follows all that invoke it.
    pub fn callers_first(&self) -> impl Iterator<Item = Value> {
        let routines = self.routines.iter().rev().flat_map(|&routine| self.contents(routine));
        self.outside_routines().chain(routines)
    }

    pub fn else_marker(&self, region: Value) -> Option<Value> {
        self.region(region).else_marker
    }

    pub fn end(&self, region: Value) -> Value {
        self.region(region).end
    }

    pub fn exits(&self, region: Value) -> &[Value] {
        &self.region(region).exits
    }

    /// The marker that the region's phis follow.
    pub fn phi_marker(&self, function: &Function, region: Value) -> Value {
        if matches!(function[region].op, Op::Loop | Op::Routine) {
            region
        } else {
            self.end(region)
        }
    }

    /// The region whose exits, or whose invokes, feed a phi.
    pub fn phi_region(&self, phi: Value) -> Value {
        Value::at(self.links[phi.index()] as usize)
    }

    /// The values that a phi may take.
    pub fn phi_inputs(&self, function: &Function, phi: Value) -> impl Iterator<Item = Value> {
        let region = self.phi_region(phi);
        let index = phi.index() - self.phi_marker(function, region).index() - 1;
        let entry = (function[region].op == Op::Loop).then_some(region);
        let is_parameter = function[region].op == Op::Routine;
        let others = if is_parameter { self.invokes(region) } else { self.exits(region) };
        let sources = entry.into_iter().chain(others.iter().copied());
        sources.map(move |source| function[source].args[index])
    }

    /// The regions that an exit leaves on its way to `target`, innermost first.
    pub fn crossed(&self, exit: Value, target: Value) -> impl Iterator<Item = Value> {
        std::iter::successors(Some(self.parent(exit)), |&region| Some(self.parent(region)))
            .take_while(move |&region| region != target)
    }

    /// Whether `value` may be an operand of the later instruction `user`.
    pub fn in_scope(&self, function: &Function, value: Value, user: Value) -> bool {
        let region = self.region(self.parent(value));
        let limit = region.else_marker.filter(|&marker| value < marker).unwrap_or(region.end);
        value < user && (user < limit || function[value].op.is_global())
    }

    fn open(&mut self, marker: Value, op: Op) {
        let outer = (marker != Value::ROOT).then(|| self.region(self.parent(marker)));
        let own = |kind| (op == kind).then_some(marker);
        let innermost_loop = own(Op::Loop).or(outer.and_then(|outer| outer.innermost_loop));
        let routine = own(Op::Routine).or(outer.and_then(|outer| outer.routine));
        self.links[marker.index()] = self.regions.len() as u32;
        self.regions.push(Markers { innermost_loop, routine, ..Markers::default() });
        self.routines.extend(own(Op::Routine));
    }

    fn region(&self, marker: Value) -> &Markers {
        &self.regions[self.links[marker.index()] as usize]
    }

    fn region_mut(&mut self, marker: Value) -> &mut Markers {
        &mut self.regions[self.links[marker.index()] as usize]
    }
}
