//! Turns private memory that is only accessed at constant offsets into variables. What is
//! used on both sides of a routine's boundary stays in memory.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::rewrite;
use crate::ir::marks::{Mark, Suspect};
use crate::ir::{Function, Op, Regions, Space, Type, Value};

/// The type at each offset of a local, and the variable that holds it.
type Fields = BTreeMap<u32, (Type, Value)>;

/// Returns `None` if there is no such memory.
pub fn split_locals(function: &Function) -> Option<Function> {
    let mut locals = splittable_locals(function);
    if locals.is_empty() {
        return None;
    }
    Some(rewrite(function, |rewriter, value| {
        let (b, inst) = (&rewriter.builder, &function[value]);
        if let Op::Local(_) = inst.op {
            for (ty, variable) in locals.get_mut(&value)?.values_mut() {
                *variable = b.push(Op::Variable, *ty, &[b.constant(*ty, 0)]).value();
            }
            return Some(b.constant(Type::I64, 0));
        }
        if let Op::Mark(Mark::Unwritten, _) = inst.op {
            for &(ty, variable) in locals.get(&inst.args[0])?.values() {
                let unwritten = b.push(Op::Suspect(Suspect::Unwritten), ty, &[]);
                b.push(Op::Set, Type::Void, &[b.expr(variable), unwritten]);
            }
            return Some(rewriter.get(inst.args[0]));
        }
        inst.op.memory().filter(|&(space, _)| space == Space::Private)?;
        let address = function.address(value);
        let (ty, variable) = locals.get(&address.base)?[&address.offset];
        let variable = b.expr(variable);
        Some(match inst.op {
            Op::Load(_) => b.push(Op::Get, ty, &[variable]).bitcast(inst.ty),
            _ => b.push(Op::Set, Type::Void, &[variable, rewriter.get(inst.args[0]).bitcast(ty)]),
        })
    }))
}

fn splittable_locals(function: &Function) -> FxHashMap<Value, Fields> {
    let mut locals = FxHashMap::<Value, Fields>::default();
    let regions = function.has_routines().then(|| Regions::new(function));
    let routine = |value| regions.as_ref().and_then(|regions| regions.routine_around(value));
    for (value, inst) in function.iter() {
        if let Op::Local(_) = inst.op {
            locals.insert(value, Fields::new());
        } else if let Some((Space::Private, _)) = inst.op.memory() {
            let (address, ty) = (function.address(value), function.accessed_type(value));
            let Some(fields) = locals.get_mut(&address.base) else { continue };
            let field = fields.entry(address.offset).or_insert((ty, Value::ROOT));
            let is_near = routine(address.base) == routine(value);
            if !is_near || !address.terms.is_empty() || field.0.bits() != ty.bits() {
                locals.remove(&address.base);
            }
        }
    }
    locals
}
