//! The control-flow tree of a function, as tables.

use super::{Function, Op, Value};

/// Where each region ends, what encloses each instruction, and what exits to each region.
pub struct Regions {
    /// The marker that opens the innermost region around each instruction.
    parent: Vec<Value>,
    /// For an opening marker, its index in `regions`; for a phi, the index of its region's marker.
    links: Vec<u32>,
    regions: Vec<Markers>,
}

/// The instructions that divide, end and leave one region.
#[derive(Default)]
struct Markers {
    else_marker: Option<Value>,
    end: Value,
    exits: Vec<Value>,
}

impl Regions {
    /// The markers of `function` must be balanced.
    pub fn new(function: &Function) -> Self {
        let count = function.instructions.len();
        let mut this =
            Self { parent: Vec::with_capacity(count), links: vec![0; count], regions: Vec::new() };
        let (mut current, mut with_phis) = (Value::ROOT, Value::ROOT);
        for (value, inst) in function.iter() {
            this.parent.push(current);
            match inst.op {
                Op::Block | Op::If | Op::Loop => {
                    this.links[value.index()] = this.regions.len() as u32;
                    this.regions.push(Markers::default());
                    (current, with_phis) = (value, value);
                }
                Op::Else => this.region_mut(current).else_marker = Some(value),
                Op::Exit(target) => this.region_mut(target).exits.push(value),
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

    pub fn is_in_loop(&self, function: &Function, value: Value) -> bool {
        let around = |&inner: &Value| (inner != Value::ROOT).then(|| self.parent(inner));
        std::iter::successors(around(&value), around).any(|region| function[region].op == Op::Loop)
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
        if function[region].op == Op::Loop { region } else { self.end(region) }
    }

    /// The region whose exits feed a phi.
    pub fn phi_region(&self, phi: Value) -> Value {
        Value::at(self.links[phi.index()] as usize)
    }

    /// The values that a phi may take.
    pub fn phi_inputs(&self, function: &Function, phi: Value) -> impl Iterator<Item = Value> {
        let region = self.phi_region(phi);
        let index = phi.index() - self.phi_marker(function, region).index() - 1;
        let entry = (function[region].op == Op::Loop).then_some(region);
        let sources = entry.into_iter().chain(self.exits(region).iter().copied());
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

    fn region(&self, marker: Value) -> &Markers {
        &self.regions[self.links[marker.index()] as usize]
    }

    fn region_mut(&mut self, marker: Value) -> &mut Markers {
        &mut self.regions[self.links[marker.index()] as usize]
    }
}
