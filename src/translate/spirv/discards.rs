//! `OpKill` and `OpTerminateInvocation`.
//!
//! Shaders take derivatives after a discard, and count on what GPUs do: the lane goes on as a
//! helper. A discard ends its block, so the lane takes the other side of the branch that doomed it.
//! It stays in a loop only as long as an invocation of its quad does.

use rspirv::spirv::Op;

use super::{Result, Translator};
use crate::ir::marks::{Mark, Marking};
use crate::ir::{Expr, Label, Quad, Variable};
use crate::spirv_parse::{EntryPoint, invalid};

/// The state of a shader whose discarded lanes go on.
pub struct Discards<'b> {
    is_terminated: Variable<'b>,
    /// The open `if`s whose arms can only end in a discard, innermost last.
    doomed_arms: Vec<Label>,
}

impl Discards<'_> {
    /// Forgets the arms of a function whose translation has failed.
    pub fn abandon_arms(&mut self) {
        self.doomed_arms.clear();
    }
}

impl<'b> Translator<'b> {
    /// `None` if a discarded lane is to stop: nothing needs it, subgroup operations would see it, or
    /// it could reach a descriptor that only has to be valid if an invocation uses it.
    pub(super) fn plan_discards(&self, entry: &EntryPoint) -> Option<Discards<'b>> {
        let (module, b) = (self.module, self.b);
        let has = |is_wanted: fn(Op) -> bool| module.binary.in_functions().any(|i| is_wanted(i.op));
        let is_partly_bound = |global| self.bindings.is_partly_bound(global);
        let goes_on = has(is_discard)
            && has(takes_derivative)
            && !module.observes_subgroups()
            && !module.globals_used_by(entry).into_iter().any(is_partly_bound);
        goes_on
            .then(|| Discards { is_terminated: b.variable(b.bool(false)), doomed_arms: Vec::new() })
    }

    pub(super) fn discard(&mut self) -> Result<()> {
        self.demote()?;
        if let Some(Discards { is_terminated, .. }) = &self.discards {
            is_terminated.set(self.b.bool(true));
            self.marks.add(Marking::Faults, Mark::Terminate, &[]);
        }
        let exit = self.way_out()?;
        self.b.exit(exit);
        Ok(())
    }

    /// Where an invocation that has ended goes.
    pub(super) fn way_out(&mut self) -> Result<Label> {
        let doomed_arm = self.discards.as_ref().and_then(|it| it.doomed_arms.last().copied());
        let exit = doomed_arm.or(self.stage_exit().copied());
        exit.ok_or_else(|| invalid!("an invocation of this stage cannot end early"))
    }

    /// Opens an `if` whose lanes all discard, and go on after it.
    pub(super) fn begin_doomed_arm(&mut self, condition: Expr<'b>) {
        let label = self.b.begin_if(condition);
        if let Some(discards) = &mut self.discards {
            discards.doomed_arms.push(label);
        }
    }

    /// Helpers with nobody to help skip the rest of the shader.
    pub(super) fn end_doomed_arm(&mut self) -> Result<()> {
        self.b.end();
        if let Some(discards) = &mut self.discards {
            discards.doomed_arms.pop();
        }
        let (b, is_helper) = (self.b, self.helper("can discard")?.get());
        let is_idle = b.ballot(is_helper).eq(self.all_lanes());
        b.exit_if(is_idle, self.graphics_mut()?.exit);
        Ok(())
    }

    /// Before a loop's back edge, ends the lanes whose whole quad has been discarded.
    pub(super) fn release_abandoned_lanes(&self) {
        if let Some((discards, graphics)) = self.discards.as_ref().zip(self.graphics.as_ref()) {
            let is_abandoned = self.b.quad(Quad::All, &[discards.is_terminated.get()]);
            self.b.exit_if(is_abandoned, graphics.exit);
        }
    }
}

pub fn is_discard(op: Op) -> bool {
    matches!(op, Op::Kill | Op::TerminateInvocation)
}

fn takes_derivative(op: Op) -> bool {
    use Op::*;
    (DPdx..=FwidthCoarse).contains(&op)
        || matches!(
            op,
            ImageSampleImplicitLod
                | ImageSampleDrefImplicitLod
                | ImageSampleProjImplicitLod
                | ImageSampleProjDrefImplicitLod
                | ImageQueryLod
        )
}
