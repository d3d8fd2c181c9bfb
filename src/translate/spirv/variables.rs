//! Gives variables their memory and their first values.

use rspirv::spirv::{Decoration, StorageClass};

use super::places::Place;
use super::values::{Data, Value};
use super::{Result, Translator, limits};
use crate::ir::Pointer;
use crate::ir::marks::{Mark, Marking};
use crate::spirv_parse::{
    ConstantId, EntryPoint, Global, Id, Instruction, Problem, TypeId, TypeKind, invalid,
};

/// Keeps each workgroup variable on cache lines of its own, so that vectors straddle few.
const WORKGROUP_ALIGNMENT: u64 = 64;

impl<'b> Translator<'b> {
    /// Declares the variables outside functions that the entry point uses.
    pub(super) fn declare_globals(&mut self, entry: &EntryPoint) -> Result<()> {
        let globals = self.module.globals_used_by(entry);
        self.note_sample_inputs(entry);
        // Blocks alias one another at the start of workgroup memory, and the rest follows them.
        let blocks = globals.iter().filter(|global| self.is_workgroup_block(global));
        let blocks_end = blocks.map(|global| self.module.explicit_size(global.ty, None)).max();
        if blocks_end.is_some() {
            self.memory.note_workgroup_blocks();
        }
        let mut workgroup_end = blocks_end.unwrap_or(0);
        let starts_cleared = |global: &&Global| global.initializer.is_some();
        let are_blocks_cleared =
            globals.iter().any(|g| self.is_workgroup_block(g) && starts_cleared(g));
        self.begin_mesh(&mut workgroup_end)?;
        let has_workgroups = entry.workgroup_size.is_some();
        let mut placed = self.primitive_variables(entry, &globals)?;
        for global in &globals {
            self.progress.move_to(global.position)?;
            let known = placed.iter().position(|&(id, _)| id == global.id);
            let place = match (global.class, self.module.binding_of(global)) {
                _ if let Some(at) = known => placed.swap_remove(at).1,
                (_, Some((set, binding))) => self.bound_place(global, set, binding)?,
                (StorageClass::PushConstant, _) => {
                    Place::explicit(self.bindings.push_data(), global.ty)
                }
                (StorageClass::UniformConstant, _) => self.heap_variable(global)?,
                (StorageClass::Workgroup, _) if has_workgroups => {
                    let is_cleared = are_blocks_cleared && self.is_workgroup_block(global);
                    let poison = self.poison_word().filter(|_| !is_cleared);
                    self.workgroup_variable(global, poison, &mut workgroup_end)?
                }
                (StorageClass::Private, _) => {
                    self.private_variable(global.id, global.ty, global.initializer)?
                }
                (StorageClass::Output | StorageClass::TaskPayloadWorkgroupEXT, _)
                    if self.mesh.is_some() =>
                {
                    self.mesh_variable(global, &mut workgroup_end)?
                }
                (StorageClass::Input, _) => self.stage_input(global)?,
                (StorageClass::Output, _) => self.stage_output(global)?,
                (
                    StorageClass::RayPayloadKHR
                    | StorageClass::IncomingRayPayloadKHR
                    | StorageClass::CallableDataKHR
                    | StorageClass::IncomingCallableDataKHR
                    | StorageClass::HitAttributeKHR
                    | StorageClass::ShaderRecordBufferKHR,
                    _,
                ) => self.ray_variable(global)?,
                (class, _) => {
                    return Err(Problem::Unsupported(format!("{class:?} variables in this stage")));
                }
            };
            self.define_global(global, place)?;
        }
        let is_filled = |global| starts_cleared(global) || self.memory.poison().is_some();
        if self.mesh.is_some()
            || globals.iter().any(|g| g.class == StorageClass::Workgroup && is_filled(g))
        {
            self.b.barrier();
        }
        self.declare_spare_matrices()
    }

    pub(super) fn define_global(&mut self, global: &Global, place: Place<'b>) -> Result<()> {
        let ty = self.result_type(&self.module.binary.instruction(global.position))?;
        let value = Value { ty, data: Data::Pointer(place.into()) };
        self.definitions.set(global.id, value, &self.calls);
        Ok(())
    }

    /// An `OpVariable` in a function.
    pub(super) fn function_variable(&mut self, inst: &Instruction) -> Result<()> {
        let ty = self.result_type(inst)?;
        let TypeKind::Pointer { class: StorageClass::Function, pointee, .. } = self.module[ty]
        else {
            return Err(invalid!("its type is not a pointer into the Function storage class"));
        };
        let place = self.private_variable(inst.result, pointee, inst.operands.get(1).copied())?;
        self.define(inst, Value { ty, data: Data::Pointer(place.into()) })
    }

    fn private_variable(&self, id: Id, ty: TypeId, initializer: Option<Id>) -> Result<Place<'b>> {
        if let Some(only_value) = self.memory.only_value(id) {
            return self.table(ty, self.module.constant(only_value)?.1);
        }
        let place = self.allocate(ty)?;
        if initializer.is_none() && !self.types[ty].has_logical_pointers {
            self.marks.add(Marking::Faults, Mark::Unwritten, &[place.pointer.base()]);
            self.poison_private(&place)?;
        }
        if let Some(initializer) = initializer.filter(|&id| !self.is_null(id)) {
            self.store(&place, self.value(initializer)?)?;
        }
        Ok(place)
    }

    fn is_null(&self, id: Id) -> bool {
        matches!(self.module.constant(id), Ok((_, ConstantId::ZERO)))
    }

    fn is_workgroup_block(&self, global: &Global) -> bool {
        global.class == StorageClass::Workgroup
            && self.module.binary.is_decorated(self.module.type_id(global.ty), Decoration::Block)
    }

    /// Places a variable that is not a block at `end`, and moves that.
    pub(super) fn workgroup_variable(
        &self,
        global: &Global,
        poison: Option<u32>,
        end: &mut u64,
    ) -> Result<Place<'b>> {
        self.types.check_has_values(global.ty)?;
        limits::WORKGROUP_BYTES.check(*end)?;
        let is_block = self.is_workgroup_block(global);
        let (start, bytes) = match is_block {
            true => (0, self.module.explicit_size(global.ty, None)),
            false => {
                (end.next_multiple_of(WORKGROUP_ALIGNMENT), self.types[global.ty].bytes.into())
            }
        };
        *end = (start + bytes).max(*end);
        limits::WORKGROUP_BYTES.check(*end)?;
        let (start, bytes) = (start as u32, bytes as u32);
        let first_word = match global.initializer {
            Some(id) if self.is_null(id) => Some(0),
            Some(_) => {
                return Err(invalid!("a workgroup variable can only start as OpConstantNull"));
            }
            None => poison,
        };
        if let Some(word) = first_word {
            self.fill_shared(&self.b.shared(start, bytes.next_multiple_of(4)), bytes, word);
        }
        let pointer = self.b.shared(start, bytes).volatile(self.is_coherent(global.id.into()));
        Ok(if is_block {
            Place::explicit(pointer, global.ty)
        } else {
            Place::new(pointer, global.ty)
        })
    }

    /// The invocations share the work. Stores past the end are dropped, as ever.
    fn fill_shared(&self, memory: &Pointer<'b>, bytes: u32, word: u32) {
        let b = self.b;
        let invocations: u32 = self.workgroup_size.iter().product();
        b.count_to(b.u32(bytes.div_ceil(4 * invocations)), |round| {
            memory.index(round * invocations + b.invocation_index(), 4).store(b.u32(word));
        });
    }
}
