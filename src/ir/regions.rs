//! The control-flow tree of a function, as tables.

use super::{Function, Op, Value};

/// Where each region ends, what encloses each instruction, and what exits to each region.
pub struct Regions {
    /// The marker that opens the innermost region around each instruction.
    parent: Vec<Value>,
    /// For an opening marker, its index in `regions`.
    slot: Vec<u32>,
    regions: Vec<Region>,
}

#[derive(Default)]
struct Region {
    else_marker: Option<Value>,
    end: Value,
    exits: Vec<Value>,
}

impl Regions {
    /// The markers of `function` must be balanced.
    pub fn new(function: &Function) -> Self {
        let count = function.instructions.len();
        let mut this =
            Self { parent: Vec::with_capacity(count), slot: vec![0; count], regions: Vec::new() };
        let mut current = Value::ROOT;
        for (value, inst) in function.iter() {
            this.parent.push(current);
            match inst.op {
                Op::Block | Op::If | Op::Loop => {
                    this.slot[value.index()] = this.regions.len() as u32;
                    this.regions.push(Region::default());
                    current = value;
                }
                Op::Else => this.region_mut(current).else_marker = Some(value),
                Op::Exit(target) => this.region_mut(target).exits.push(value),
                Op::End => {
                    this.region_mut(current).end = value;
                    current = this.parent(current);
                }
                _ => {}
            }
        }
        this
    }

    /// The innermost region around an instruction. An `else` or `end` is inside its own region.
    pub fn parent(&self, value: Value) -> Value {
        self.parent[value.index()]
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

    /// The region that a phi belongs to, and the phi's place among the operands of its exits.
    pub fn phi_source(&self, function: &Function, phi: Value) -> (Value, usize) {
        let before = (0..phi.index()).rev().map(Value::at);
        let marker = before.into_iter().find(|&v| function[v].op != Op::Phi).unwrap_or(Value::ROOT);
        let region = if function[marker].op == Op::Loop { marker } else { self.parent(marker) };
        (region, phi.index() - marker.index() - 1)
    }

    /// Whether `value` may be an operand of the later instruction `user`.
    pub fn in_scope(&self, function: &Function, value: Value, user: Value) -> bool {
        let region = self.region(self.parent(value));
        let limit = region.else_marker.filter(|&marker| value < marker).unwrap_or(region.end);
        value < user && (user < limit || function[value].op.is_global())
    }

    fn region(&self, marker: Value) -> &Region {
        &self.regions[self.slot[marker.index()] as usize]
    }

    fn region_mut(&mut self, marker: Value) -> &mut Region {
        &mut self.regions[self.slot[marker.index()] as usize]
    }
}
