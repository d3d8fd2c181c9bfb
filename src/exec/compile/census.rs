//! Finds out which lines of a shader do the work, for the profile.
//!
//! Now and then, a workgroup that is about to run is first rehearsed in the interpreter, which counts
//! its steps. A rehearsal changes nothing outside the workgroup, so it may stop anywhere, and the code
//! that really runs needs no counters.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::kernel::{Addresses, AnyKernel};
use super::variant::Variant;
use crate::abi::{QUERY_CALL, REPORT_CALL, SHADER_CALL};
use crate::exec::Workgroups;
use crate::exec::interpreter::{Count, Rehearsal, VECTOR_LANES};
use crate::ir::analysis::{Ranges, Scope, Shape, Shapes};
use crate::ir::{Function, Instruction, Op, Regions, Space, Value};
use crate::profile::{LineCount, Sample};

/// About what a first sample takes: in all, for each instruction, and for each image operation.
const PRICES: [Duration; 3] =
    [Duration::from_micros(100), Duration::from_nanos(700), Duration::from_micros(150)];
/// What a scalar instruction costs, against one on a vector.
const SCALAR_COST: f32 = 0.25;
/// Multiples of this spread evenly over the numbers: it is 2³² over the golden ratio.
const SPREAD: u32 = 0x9e37_79b9;

/// The script of the variant that was sampled last, if it can be interpreted.
#[derive(Default)]
pub struct Census(Mutex<Option<(Arc<Variant>, Option<Script>)>>);

struct Script {
    rehearsal: Rehearsal,
    /// What each instruction adds when it runs on one vector, with all its lanes active and scattered.
    weights: Vec<LineCount>,
    /// Whether there was once no time for a whole workgroup.
    is_long: bool,
}

impl Census {
    pub fn price(function: &Function) -> Duration {
        let sites = function.iter().filter(|(_, inst)| matches!(inst.op, Op::Image(_))).count();
        PRICES[0] + PRICES[1] * function.instructions.len() as u32 + PRICES[2] * sites as u32
    }
}

impl AnyKernel {
    /// # Safety
    /// `given` leads to the context and the arguments that the function was built for, and the memory
    /// that those lead to is alive and has room for this row. The thread is in a `FloatState`.
    /// The variant is this kernel's, for those descriptors.
    #[cold]
    pub(super) unsafe fn sample_lines(
        &self,
        variant: &Arc<Variant>,
        given: Addresses,
        row: &Workgroups,
    ) {
        let Ok(mut last) = self.census.0.try_lock() else { return };
        if row.x.is_empty() || !self.source.tag.wants_sample() {
            return;
        }
        self.source.tag.sample(|allowance, number| {
            let deadline = Instant::now() + allowance;
            last.take_if(|(of, _)| !Arc::ptr_eq(of, variant));
            let (_, script) = last.get_or_insert_with(|| (variant.clone(), self.script(variant)));
            let script = script.as_mut()?;
            let fraction = u64::from(number.wrapping_add(1).wrapping_mul(SPREAD));
            let x = row.x.start + ((fraction * row.x.len() as u64) >> 32) as u32;
            let from_there = Workgroups { x: x..row.x.end, ..*row };
            let only_part = script.is_long.then_some((fraction >> 16) as u32);
            // SAFETY: the script is of this variant, and the workgroup is one of the row's.
            let counts =
                unsafe { script.rehearsal.run(given, from_there, only_part, deadline) }.ok()?;
            script.is_long |= !counts.is_whole;
            Some(Sample {
                lines: script.by_position(&counts.by_instruction),
                is_whole: counts.is_whole,
            })
        });
    }

    fn script(&self, variant: &Variant) -> Option<Script> {
        let function = &self.source.function;
        let is_of_rays = |value| {
            matches!(function.call_kind(value), Some(QUERY_CALL | SHADER_CALL | REPORT_CALL))
        };
        // The other calls report faults, or print.
        if function.iter().any(|(value, inst)| inst.op == Op::Call && !is_of_rays(value)) {
            return None;
        }
        let function = variant.lowered();
        let is_left_out = |value| self.has_effect_outside(&function, value);
        let rehearsal = Rehearsal::new(&function, self.source.codegen.cpu.has_fma(), &is_left_out)?;
        Some(Script { rehearsal, weights: weights(&function), is_long: false })
    }

    /// `lowered` is the function of one of its variants.
    pub(super) fn has_effect_outside(&self, lowered: &Function, value: Value) -> bool {
        let Instruction { op, args, .. } = &lowered[value];
        match *op {
            Op::Call if lowered.call_kind(value) == Some(QUERY_CALL) => false,
            Op::Call => {
                let site = lowered.constant(args[0]).and_then(|it| self.sites.get(it as usize));
                site.is_none_or(|(site, _)| site.op.action.has_effect())
            }
            Op::Load(_) => false,
            op => op.memory().is_some_and(|it| !matches!(it.0, Space::Shared | Space::Private)),
        }
    }
}

impl Script {
    fn by_position(&self, by_instruction: &[Count]) -> Vec<LineCount> {
        let mut lines = BTreeMap::<u32, LineCount>::new();
        for (weight, count) in self.weights.iter().zip(by_instruction) {
            let (position, vectors) = (weight.position, count.vectors as f32);
            if weight.cost * vectors > 0.0 {
                *lines.entry(position).or_insert(LineCount { position, ..Default::default() }) +=
                    LineCount {
                        position,
                        cost: weight.cost * vectors,
                        busy_cost: weight.cost * count.lanes as f32 / VECTOR_LANES as f32,
                        accesses: weight.accesses * vectors,
                        gathers: weight.gathers * count.scattered as f32,
                        scatters: weight.scatters * count.scattered as f32,
                    };
            }
        }
        lines.into_values().collect()
    }
}

fn weights(function: &Function) -> Vec<LineCount> {
    let (regions, lanes) =
        (Regions::new(function), function.subgroup_size.unwrap_or(VECTOR_LANES as u32));
    let shapes = Shapes::new(function, &regions, &Ranges::new(function, &regions, lanes), lanes);
    let weigh = |(value, inst): (Value, &Instruction)| {
        let share = match shapes.of(value) {
            _ if inst.op.has_effect() => 1.0,
            Shape::Uniform(Scope::Dispatch) => 0.0,
            Shape::Uniform(_) | Shape::Linear { .. } => SCALAR_COST,
            Shape::Varying { .. } => 1.0,
        };
        let cost = share * inst.op.cost() as f32;
        let accesses = if share == 1.0 && inst.op.memory().is_some() { 1.0 } else { 0.0 };
        let gathers = if matches!(inst.op, Op::Load(_)) { accesses } else { 0.0 };
        let scatters = accesses - gathers;
        LineCount { position: inst.position, cost, busy_cost: cost, accesses, gathers, scatters }
    };
    function.iter().map(weigh).collect()
}
