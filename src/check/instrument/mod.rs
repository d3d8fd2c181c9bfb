//! Replaces the marks in an optimised function by checks. Each kind of check is a module that sees
//! every instruction, and writes its own code before it.

#![forbid(unsafe_code)]

mod accesses;
mod barriers;
mod bounds;
mod carrier;
mod context;
mod history;
mod images;
mod locate;
mod loops;
mod nans;
mod phases;
mod prints;
mod publication;
mod races;
mod rays;
mod shadow_memory;
mod taint;

use std::cell::RefCell;

use super::probes::CheckedStage;
use super::{Kind, Probes, Request};
use crate::ir::passes::{promote, rewrite, shorten_copies, sweep};
use crate::ir::{Function, Op, Regions, Value, verify};
use crate::spirv_parse::{EntryPoint, Module};
use context::{Context, Shader};
pub use history::without_doubts;

/// A kind of check.
trait Check {
    /// Writes what goes before an instruction. For [`Value::ROOT`], that starts the function.
    fn before(&mut self, cx: Context, value: Value);

    /// Writes what needs the result of an instruction that is not a marker or an exit.
    fn after(&mut self, _cx: Context, _value: Value) {}

    /// Writes what is left to do for an invocation, before it ends or the next begins.
    fn before_invocation(&mut self, _cx: Context) {}
}

impl Probes {
    /// Removes the marks from the optimised code of `entry`, and adds the sites of its checks.
    pub fn instrument(
        &mut self,
        function: Function,
        (module, entry): (&Module, &EntryPoint),
        request: Request,
    ) -> Function {
        if !function.has_marks() {
            return function;
        }
        self.workgroup_size = entry.workgroup_size.unwrap_or([1; 3]);
        let (regions, sites) =
            (Regions::new(&function), RefCell::new(std::mem::take(&mut self.sites)));
        let shader = Shader::new(&function, &regions, (module, entry), request, &sites);
        let mut checks = checks(&shader);
        let checked = rewrite(&function, |rewriter, value| {
            let (cx, inst) = (Context::new(rewriter, &shader), &function[value]);
            let previous = value.index().checked_sub(1).map(Value::at);
            if let Some(previous) = previous.filter(|&it| !function[it].op.is_control()) {
                checks.iter_mut().for_each(|check| check.after(cx, previous));
            }
            if matches!(inst.op, Op::Mark(mark, _) if mark.changes_invocation()) {
                checks.iter_mut().for_each(|check| check.before_invocation(cx));
            }
            if let Op::Mark(mark, _) = inst.op
                && mark.changes_invocation()
            {
                cx.follow_invocation(mark, value);
            }
            checks.iter_mut().for_each(|check| check.before(cx, value));
            match inst.op {
                Op::Suspect(_) if !inst.args.is_empty() => Some(rewriter.get(inst.args[0])),
                Op::Mark(..) | Op::Suspect(_) => Some(rewriter.builder.constant(inst.ty, 0)),
                _ => None,
            }
        });
        self.sites = sites.take();
        let checked = shorten_copies(sweep(promote(&checked)));
        debug_assert_eq!(verify(&checked, true), Ok(()));
        checked
    }
}

fn checks(shader: &Shader) -> Vec<Box<dyn Check>> {
    let Request { kinds, timeout, .. } = shader.request;
    let is_compute = shader.stage == CheckedStage::Compute;
    let mut checks: Vec<Box<dyn Check>> = vec![Box::new(prints::Prints)];
    if !kinds.is_empty() {
        // This check comes first, since the others use the subscripts that it notes.
        checks.push(Box::new(bounds::Bounds));
        checks.push(Box::new(images::Images));
        checks.push(Box::new(rays::Rays));
        checks.push(Box::new(taint::Taint::new(shader)));
    }
    if [Kind::Uninitialized, Kind::Destroyed, Kind::Race].into_iter().any(|kind| kinds.has(kind)) {
        checks.push(Box::<history::History>::default());
    }
    // The barriers of a control shader are gone, and those who call a ray shader order it.
    if kinds.has(Kind::Race) && !matches!(shader.stage, CheckedStage::Control | CheckedStage::Ray) {
        checks.push(Box::new(races::Races::new(shader)));
    }
    if kinds.has(Kind::Barrier) && is_compute {
        checks.push(Box::new(barriers::Barriers::new(shader)));
    }
    if kinds.has(Kind::Nan) {
        checks.push(Box::new(nans::Nans::new(shader)));
    }
    if timeout.is_some() {
        checks.push(Box::<loops::Loops>::default());
    }
    checks
}
