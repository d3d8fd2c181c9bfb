//! Does an indexed load from private memory once, where several arms of a branch each have it.
//! The lanes of a vector take all their arms in turn, and each would pay for the whole load.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::rewrite;
use crate::ir::{Access, Function, Op, Pointer, Regions, Space, Value};

/// `None` if there is no such load.
pub fn hoist_lookups(function: &Function) -> Option<Function> {
    function.iter().find(|(_, inst)| matches!(inst.op, Op::Local(_)))?;
    let mut by_marker = FxHashMap::<Value, Vec<Value>>::default();
    for (load, marker) in choose(function) {
        by_marker.entry(marker).or_default().push(load);
    }
    (!by_marker.is_empty()).then(|| {
        rewrite(function, |rewriter, value| {
            // The writer then reuses these for the loads in the arms.
            for &load in by_marker.get(&value)? {
                let (b, address) = (&rewriter.builder, function.address(load));
                let size = b.u32(function.constant(address.size)? as u32);
                let start = Pointer::new(Space::Private, rewriter.get(address.base), size);
                let mut place = start.offset(address.offset);
                for &(index, stride) in &address.terms {
                    place = place.index(rewriter.get(index), stride);
                }
                place.load(function[load].ty);
            }
            None
        })
    })
}

/// The first of some equal loads, with the region before which it serves them all.
fn choose(function: &Function) -> BTreeMap<Value, Value> {
    let regions = Regions::new(function);
    let (mut firsts, mut chosen) = (FxHashMap::default(), BTreeMap::new());
    let mut changed = Value::ROOT;
    for (value, inst) in function.iter() {
        match inst.op {
            Op::Load(Access { space: Space::Private, .. }) => {
                let terms = function.address(value).terms;
                let Some(ready) = terms.iter().map(|&(index, _)| index).max() else { continue };
                let first = firsts.entry((inst.ty, &inst.args)).or_insert(value);
                if *first < changed {
                    *first = value;
                }
                let around = regions.crossed(*first, Value::ROOT);
                let marker = (around.take_while(|&marker| marker > changed.max(ready)))
                    .find(|&marker| regions.in_scope(function, marker, value));
                chosen.extend(marker.filter(|_| *first != value).map(|marker| (*first, marker)));
            }
            Op::Store(Access { space: Space::Private, .. }) | Op::Local(_) => changed = value,
            Op::Loop | Op::Routine | Op::Invoke(_) | Op::Barrier => changed = value,
            _ => {}
        }
    }
    chosen
}
