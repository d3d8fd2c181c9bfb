//! Atomics and barriers, with their scopes and memory semantics.

use rspirv::spirv::{MemorySemantics, Op, Scope};
use smallvec::smallvec;

use super::footprints::ir_type;
use super::image_values::Opaque;
use super::numbers::single;
use super::{Result, Translator};
use crate::ir::marks::{Mark, Marking};
use crate::ir::{Atomic, Binary, Ordering, Space, Type, maths};
use crate::spirv_parse::{Id, Instruction, Problem, Scalar, TypeKind, invalid};

/// What an instruction does, if it is an atomic.
pub fn operation(op: Op) -> Option<Atomic> {
    Some(Atomic::Update(match op {
        Op::AtomicLoad => return Some(Atomic::Load),
        Op::AtomicStore => return Some(Atomic::Store),
        Op::AtomicExchange => return Some(Atomic::Exchange),
        Op::AtomicCompareExchange => return Some(Atomic::CompareExchange),
        Op::AtomicIAdd | Op::AtomicIIncrement => Binary::Add,
        Op::AtomicISub | Op::AtomicIDecrement => Binary::Sub,
        Op::AtomicSMin => Binary::SMin,
        Op::AtomicUMin => Binary::UMin,
        Op::AtomicSMax => Binary::SMax,
        Op::AtomicUMax => Binary::UMax,
        Op::AtomicAnd => Binary::And,
        Op::AtomicOr => Binary::Or,
        Op::AtomicXor => Binary::Xor,
        Op::AtomicFAddEXT => Binary::FAdd,
        Op::AtomicFMinEXT => Binary::NMin,
        Op::AtomicFMaxEXT => Binary::NMax,
        _ => return None,
    }))
}

impl Translator<'_> {
    pub(super) fn atomic(&mut self, inst: &Instruction, atomic: Atomic) -> Result<()> {
        let own_type = match atomic {
            Atomic::Store => self.value(inst.operands[3])?.ty,
            _ => self.result_type(inst)?,
        };
        let place = self.place_of(inst.operands[0], own_type)?;
        let texel = place.opaque.as_deref().and_then(Opaque::texel);
        let is_writable =
            texel.is_some() || matches!(place.pointer.space(), Space::Buffer | Space::Shared);
        let (TypeKind::Scalar(scalar), true) = (&self.module[place.ty], is_writable) else {
            return Err(invalid!(
                "it needs a scalar in a storage buffer, an image or workgroup memory"
            ));
        };
        // Zink adds floats through a pointer to words, and gives the value as a word too.
        let is_float_in_word = inst.op == Op::AtomicFAddEXT
            && ir_type(*scalar) == Type::I32
            && self.module.numbers_of(inst.result) == Some((Scalar::Float { bits: 32 }, 1))
            && texel.is_none();
        let ty = if is_float_in_word { Type::F32 } else { ir_type(*scalar) };
        let fits = match atomic {
            _ if ty.bits() < 32 => {
                return Err(Problem::Unsupported("atomics on fewer than 32 bits".into()));
            }
            Atomic::Update(op) => op.is_float() == ty.is_float(),
            Atomic::CompareExchange => ty.is_int(),
            _ => true,
        };
        if !fits {
            return Err(invalid!("it does not apply to type %{}", self.module.type_id(place.ty)));
        }
        let operand = |id| -> Result<_> {
            Ok(single(id, &self.flatten(&self.value_as(id, place.ty)?)?)?.bitcast(ty))
        };
        let (value, comparator) = match inst.operands[3..] {
            [_, value, comparator] => (operand(value)?, operand(comparator)?),
            [value] => (operand(value)?, self.b.constant(ty, 0)),
            // An increment or a decrement, or a load, which ignores both.
            _ => (self.b.constant(ty, 1), self.b.constant(ty, 0)),
        };
        let flushes =
            matches!(atomic, Atomic::Update(_)) && self.fast_math.controls.flushes(*scalar);
        let value = if flushes { maths::flush_denormal(value) } else { value };
        let ordering = self.ordering(inst.operands[1], inst.operands[2])?;
        self.mark_release(inst.operands[2]);
        let old = match texel {
            Some(texel) => texel.atomic(atomic, ordering, value, comparator),
            None => {
                self.marks.access(&place, &[(ty, 0)]);
                place.pointer.atomic(atomic, ordering, value, comparator)
            }
        };
        if atomic == Atomic::Store { Ok(()) } else { self.define_scalars(inst, smallvec![old]) }
    }

    pub(super) fn barrier(&self, inst: &Instruction) -> Result<()> {
        let (execution, memory) = inst.operands.split_at(inst.operands.len() - 2);
        let ordering = self.ordering(memory[0], memory[1])?;
        if execution.is_empty() || ordering != Ordering::Relaxed {
            self.mark_release(memory[1]);
        }
        match execution.first().map(|&scope| self.scope(scope)).transpose()? {
            None => self.b.fence(ordering),
            Some(Scope::Subgroup) => {
                self.b.subgroup_size();
                self.marks.add(Marking::Faults, Mark::SubgroupBarrier, &[]);
                self.b.fence(ordering);
            }
            Some(Scope::Workgroup) if let (Some(graphics), None) = (&self.graphics, &self.mesh) => {
                self.b.fence(ordering);
                graphics
                    .stage
                    .barrier()
                    .ok_or_else(|| invalid!("a shader of this stage has no workgroups"))?;
                self.b.fence(ordering);
            }
            Some(Scope::Workgroup) if ordering == Ordering::Relaxed => self.b.barrier(),
            // The release comes before the wait, and the acquire after it.
            Some(Scope::Workgroup) => {
                self.b.fence(ordering);
                self.b.barrier();
                self.b.fence(ordering);
            }
            Some(scope) => return Err(invalid!("a barrier cannot have {scope:?} execution scope")),
        }
        Ok(())
    }

    pub(super) fn scope(&self, id: Id) -> Result<Scope> {
        let number = self.module.integer_constant(id)?;
        u32::try_from(number)
            .ok()
            .and_then(Scope::from_u32)
            .ok_or_else(|| invalid!("scope {number} is unknown"))
    }

    /// One thread runs a whole workgroup, so only a wider scope has anything to order.
    pub(super) fn spans_threads(&self, scope: Id) -> bool {
        !matches!(self.scope(scope), Ok(Scope::Invocation | Scope::Subgroup | Scope::Workgroup))
    }

    fn ordering(&self, scope: Id, semantics: Id) -> Result<Ordering> {
        let semantics =
            MemorySemantics::from_bits_truncate(self.module.integer_constant(semantics)? as u32);
        let acquires =
            semantics.intersects(MemorySemantics::ACQUIRE | MemorySemantics::ACQUIRE_RELEASE);
        let releases =
            semantics.intersects(MemorySemantics::RELEASE | MemorySemantics::ACQUIRE_RELEASE);
        Ok(match (acquires, releases) {
            _ if !self.spans_threads(scope) => Ordering::Relaxed,
            _ if semantics.contains(MemorySemantics::SEQUENTIALLY_CONSISTENT) => {
                Ordering::SequentiallyConsistent
            }
            (true, true) => Ordering::AcquireRelease,
            (true, false) => Ordering::Acquire,
            (false, true) => Ordering::Release,
            (false, false) => Ordering::Relaxed,
        })
    }
}
