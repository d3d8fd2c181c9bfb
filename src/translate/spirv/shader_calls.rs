//! The instructions by which the shaders of a ray pipeline call each other, and end.

use std::mem::offset_of;

use rspirv::spirv::{ExecutionModel, Op};
use smallvec::smallvec;

use super::places::Place;
use super::ray_properties::{field, load_words, store_words};
use super::ray_stages::Slot;
use super::{Result, Translator};
use crate::abi::{REPORT_CALL, RayRecord, SHADER_CALL, request, verdict};
use crate::ir::marks::{Mark, Marking, RayFault};
use crate::ir::{Expr, Type};
use crate::spirv_parse::{Id, Instruction, invalid};

const CALLERS: &[ExecutionModel] = {
    use ExecutionModel::*;
    &[RayGenerationKHR, ClosestHitKHR, MissKHR, CallableKHR]
};

impl<'b> Translator<'b> {
    pub(super) fn trace_ray(&mut self, inst: &Instruction) -> Result<()> {
        let &[
            structure,
            flags,
            mask,
            offset,
            stride,
            miss,
            origin,
            t_min,
            direction,
            t_max,
            payload,
        ] = inst.operands
        else {
            return Err(invalid!("it has the wrong number of operands"));
        };
        let record = self.slots_in(&CALLERS[..3])?[1].record.clone();
        let ray = self.ray_words([structure, flags, mask, origin, t_min, direction, t_max])?;
        store_words(&field(&record, offset_of!(RayRecord, ray)), &ray);
        field(&record, offset_of!(RayRecord, record_offset)).store(self.word(offset)? & 0xF);
        field(&record, offset_of!(RayRecord, record_stride)).store(self.word(stride)? & 0xF);
        self.call_shader(request::TRACE, self.word(miss)? & 0xFFFF, payload)
    }

    pub(super) fn execute_callable(&mut self, inst: &Instruction) -> Result<()> {
        self.call_shader(request::CALLABLE, self.word(inst.operands[0])?, inst.operands[1])
    }

    pub(super) fn report_intersection(&mut self, inst: &Instruction) -> Result<()> {
        let [Slot { record, .. }, _] = self.slots_in(&[ExecutionModel::IntersectionKHR])?;
        let (t, kind) =
            (self.operand_of(inst.operands[0], &[Type::F32])?[0], self.word(inst.operands[1])?);
        let (b, stage) = (self.b, self.ray_stage()?);
        let (number, t_max, exit) = (stage.incoming_number, stage.t_max.clone(), stage.exit);
        if let Some(own) = stage.attributes.clone() {
            self.copy(Place::new(field(&record, offset_of!(RayRecord, attributes)), own.ty), own)?;
        }
        let [outcome] = b.call_for(&[b.u32(REPORT_CALL), number, t.bits(), kind]);
        b.exit_if(outcome.eq(verdict::TERMINATE), exit);
        let is_accepted = outcome.eq(verdict::ACCEPT);
        if let Some(Place { pointer, .. }) = t_max {
            pointer.store(is_accepted.select(t, pointer.load(Type::F32)));
        }
        self.define_scalars(inst, smallvec![is_accepted])
    }

    /// `OpIgnoreIntersectionKHR` and `OpTerminateRayKHR`.
    pub(super) fn end_any_hit(&mut self, op: Op) -> Result<()> {
        self.slots_in(&[ExecutionModel::AnyHitKHR])?;
        let (b, stage) = (self.b, self.ray_stage()?);
        let outcome = if op == Op::TerminateRayKHR { verdict::TERMINATE } else { verdict::IGNORE };
        stage.verdict.set(b.u32(outcome));
        b.exit(stage.exit);
        Ok(())
    }

    fn call_shader(&mut self, request: u32, index: Expr<'b>, payload: Id) -> Result<()> {
        let (b, [_, Slot { record, payload: sent }]) = (self.b, self.slots_in(CALLERS)?);
        let own = (*self.place(payload)?).clone();
        self.note_payload(self.types[own.ty].bytes)?;
        let sent = Place::new(sent, own.ty);
        field(&record, offset_of!(RayRecord, record_index)).store(index);
        field(&record, offset_of!(RayRecord, request)).store(b.u32(request));
        self.copy(sent.clone(), own.clone())?;
        // The first vector to get here has all that wait served with it. Without the barrier, which a
        // routine cannot hold, each is served alone.
        if !b.is_in_routine() {
            b.barrier();
        }
        let [] = b.call_for(&[b.u32(SHADER_CALL), self.ray_stage()?.own_number]);
        if self.marks.level() >= Marking::Faults {
            for (fault, offset) in [
                (RayFault::TableIndex, offset_of!(RayRecord, bad_index)),
                (RayFault::Recursion, offset_of!(RayRecord, bad_depth)),
            ] {
                let pair = load_words(&field(&record, offset), Type::I32, 2);
                b.mark(Mark::Ray(fault), &[pair[0].ne(0), pair[0], pair[1]]);
            }
        }
        self.copy(own, sent)
    }

    /// The incoming slot and the outgoing one, if the shader is of one of these stages.
    fn slots_in(&mut self, models: &[ExecutionModel]) -> Result<[Slot<'b>; 2]> {
        let stage = self.rays.as_ref().filter(|stage| models.contains(&stage.model));
        let stage = stage.ok_or_else(|| invalid!("a shader of this stage cannot use it"))?;
        Ok([stage.incoming.clone(), stage.outgoing.clone()])
    }
}
