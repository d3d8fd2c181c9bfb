//! Where lanes may be inactive, and which values such a lane holds all the same.
//!
//! Every tier does arithmetic in all lanes. So a value is *settled* if it follows by arithmetic
//! from values that were made while the lane was still active: it has the same bits in every tier,
//! in inactive lanes too. Those are the bits that the registers of a GPU would hold.

use super::{Divergence, Ranges, Scope, Shape, Shapes};
use crate::ir::{Access, Function, Op, Quad, Regions, Space, Value};

/// For each instruction, whether all lanes reach it, and whether its value is settled.
pub struct Presence {
    is_complete: Vec<bool>,
    is_settled: Vec<bool>,
}

impl Presence {
    /// `function` is promoted, and its subgroups have this many `lanes`.
    pub fn new(function: &Function, lanes: u32) -> Self {
        let regions = Regions::new(function);
        let shapes =
            Shapes::new(function, &regions, &Ranges::new(function, &regions, lanes), lanes);
        let is_complete = complete_places(function, &regions, &shapes);
        let mut this = Self { is_settled: vec![true; is_complete.len()], is_complete };
        // The phis of loops start out settled, until a round finds otherwise.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for value in regions.callers_first() {
                if this.is_settled(value) && !this.settles(function, &regions, &shapes, value) {
                    (this.is_settled[value.index()], changed) = (false, true);
                }
            }
        }
        this
    }

    /// Whether no lane is missing at an instruction or, after [`Quad::Whole`], none of a quad.
    pub fn is_complete(&self, place: Value) -> bool {
        self.is_complete[place.index()]
    }

    pub fn is_settled(&self, value: Value) -> bool {
        self.is_settled[value.index()]
    }

    fn settles(
        &self,
        function: &Function,
        regions: &Regions,
        shapes: &Shapes,
        value: Value,
    ) -> bool {
        let inst = &function[value];
        let from_operands = || inst.args.iter().all(|&arg| self.is_settled(arg));
        match inst.op {
            _ if self.is_complete(value) => true,
            // Lanes that arrive together pass on whole registers. Others are blended.
            Op::Phi => {
                let region = regions.phi_region(value);
                let (flow, is_parameter) =
                    (shapes.flow(region), function[region].op == Op::Routine);
                (is_parameter || flow.has_one_arrival || flow.divergence < Divergence::Lanes)
                    && regions.phi_inputs(function, value).all(|input| self.is_settled(input))
            }
            // Any other load may leave out the inactive lanes.
            Op::Load(Access { space, volatile: false }) if space != Space::Private => {
                let address = function.address(value);
                let is_shared = |part| {
                    matches!(shapes.of(part), Shape::Uniform(Scope::Dispatch | Scope::Workgroup))
                };
                matches!(shapes.of(value), Shape::Uniform(_))
                    && is_shared(address.base)
                    && is_shared(address.size)
                    && from_operands()
            }
            Op::Suspect(_) | Op::Quad(Quad::Difference { .. }) => from_operands(),
            op => op.is_pure() && from_operands(),
        }
    }
}

fn complete_places(function: &Function, regions: &Regions, shapes: &Shapes) -> Vec<bool> {
    let keeps_lanes = |region: Value| shapes.flow(region).loss < Divergence::Lanes;
    let is_uniform =
        |branch: Value| matches!(shapes.of(function[branch].args[0]), Shape::Uniform(_));
    // For each open region, whether it was entered with all lanes.
    let (mut entries, mut is_complete) = (Vec::new(), true);
    let mut places = vec![false; function.instructions.len()];
    for value in regions.callers_first() {
        let inst = &function[value];
        if inst.op.opens_region() {
            entries.push(is_complete);
        }
        let region = regions.parent(value);
        is_complete = match inst.op {
            Op::If => is_complete && is_uniform(value),
            Op::Loop => is_complete && keeps_lanes(value),
            Op::Routine => regions.invokes(value).iter().all(|invoke| places[invoke.index()]),
            Op::Else => entries.last() == Some(&true) && is_uniform(region),
            Op::End => entries.pop() == Some(true) && keeps_lanes(region),
            op => is_complete || op == Op::Quad(Quad::Whole),
        };
        places[value.index()] = is_complete;
    }
    places
}
