//! Finds the *sums*: atomic additions to buffers whose result is unused, and which nothing can tell
//! from being done at the end of the row of workgroups. A thread may add those up by itself first.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::{Scope, Shape, Shapes};
use crate::abi::MONITOR_CALL;
use crate::ir::{Atomic, Binary, Function, Op, Ordering, Regions, Space, Type, Value};

/// Each pair of spans is compared on every run.
const MAX_PAIRS: usize = 64;

/// A base and a size.
type Span = [Value; 2];

#[derive(Default)]
pub struct Sums {
    accesses: FxHashSet<Value>,
    /// Sums may wait only if the spans of each pair are apart. All are known before a run starts.
    pub pairs: Vec<[Span; 2]>,
}

impl Sums {
    pub fn new(function: &Function, regions: &Regions, shapes: &Shapes, uses: &[u32]) -> Self {
        Self::find(function, regions, shapes, uses).unwrap_or_default()
    }

    pub fn contains(&self, access: Value) -> bool {
        self.accesses.contains(&access)
    }

    fn find(function: &Function, regions: &Regions, shapes: &Shapes, uses: &[u32]) -> Option<Self> {
        use Binary::{Add, Sub};
        let span = |access: Value| {
            let address = function.address(access);
            let is_known = |&part: &Value| shapes.of(part) == Shape::Uniform(Scope::Dispatch);
            Some([address.base, address.size]).filter(|span| span.iter().all(is_known))
        };
        let is_sum = |&access: &Value| {
            let inst = &function[access];
            matches!(
                inst.op,
                Op::Atomic(Space::Buffer, Atomic::Update(Add | Sub), Ordering::Relaxed)
            ) && inst.ty == Type::I32
                && uses[access.index()] == 0
                && span(access).is_some()
        };
        let accesses: FxHashSet<_> =
            function.iter().map(|(value, _)| value).filter(is_sum).collect();
        let first = *accesses.iter().min()?;
        // An invocation may get to anything from here on after it has added.
        let loops = regions.crossed(first, Value::ROOT).filter(|&it| function[it].op == Op::Loop);
        let start = loops.last().unwrap_or(first);

        let (mut own, mut others) = (BTreeSet::new(), BTreeSet::new());
        for (value, inst) in function.iter() {
            match inst.op {
                _ if accesses.contains(&value) => _ = own.insert(span(value)?),
                Op::Call if function.call_kind(value).is_some_and(|it| it & MONITOR_CALL != 0) => {}
                Op::Call | Op::Invoke(_) => return None,
                Op::Fence(order) | Op::Atomic(.., order)
                    if order != Ordering::Relaxed && value > start =>
                {
                    return None;
                }
                // Even before its own sums, a workgroup may wait for those of an earlier one.
                Op::Atomic(Space::Buffer, ..) => _ = others.insert(span(value)?),
                Op::Load(it) | Op::Store(it)
                    if it.space == Space::Buffer && (it.volatile || value > start) =>
                {
                    others.insert(span(value)?);
                }
                _ => {}
            }
        }
        if own.len() * others.len() > MAX_PAIRS || !own.is_disjoint(&others) {
            return None;
        }
        let pairs = own.iter().flat_map(|&own| others.iter().map(move |&other| [own, other]));
        Some(Self { accesses, pairs: pairs.collect() })
    }
}
