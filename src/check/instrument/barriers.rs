//! Barriers that only some of a workgroup's invocations reach.

use rustc_hash::FxHashSet;

use super::context::Shader;
use super::{Check, Context};
use crate::check::probes::Fault;
use crate::ir::analysis::{Divergence, Ranges, Shapes};
use crate::ir::{Atomic, Binary, Op, Ordering, Type, Value};

/// Any width serves to find what is the same in a whole workgroup.
const LANES: u32 = 4;

pub struct Barriers {
    /// The barriers that not all invocations are certain to reach together.
    doubtful: FxHashSet<Value>,
    /// Where the count of arrivals is in workgroup memory.
    counter: u32,
}

impl Barriers {
    pub fn new(shader: &Shader) -> Self {
        let (function, regions) = (shader.function, shader.regions);
        let barriers = function.iter().filter(|(_, inst)| inst.op == Op::Barrier);
        let mut doubtful: FxHashSet<_> = barriers.map(|(value, _)| value).collect();
        if !doubtful.is_empty() {
            let lanes = function.subgroup_size.unwrap_or(LANES);
            let shapes =
                Shapes::new(function, regions, &Ranges::new(function, regions, lanes), lanes);
            doubtful.retain(|&barrier| {
                let mut around = regions.crossed(barrier, Value::ROOT).chain([Value::ROOT]);
                function.invocations > 1
                    && around.any(|region| shapes.flow(region).divergence != Divergence::None)
            });
        }
        let counter = if doubtful.is_empty() { 0 } else { shader.reserve_shared(4) };
        Self { doubtful, counter }
    }
}

impl Check for Barriers {
    /// The invocations that arrive together count themselves.
    fn before(&mut self, cx: Context, barrier: Value) {
        if !self.doubtful.contains(&barrier) {
            return;
        }
        let (b, counter) = (cx.b, cx.b.shared(self.counter, 4));
        counter.store(b.u32(0));
        b.barrier();
        counter.atomic(Atomic::Update(Binary::Add), Ordering::Relaxed, b.u32(1), b.u32(0));
        b.barrier();
        let (arrived, all) = (counter.load(Type::I32), b.u32(cx.shader.function.invocations));
        cx.report_if(arrived.ne(all), barrier, Fault::Barrier, || vec![[arrived, all]]);
    }
}
