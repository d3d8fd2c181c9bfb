//! Entry points, and the variables through which they meet the pipeline.

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::types::storage_class;
use super::{Declaration, Error, Id, Instruction, Module, Problem, TypeId, TypeKind, invalid};

#[derive(Clone, Debug)]
pub struct EntryPoint {
    pub name: String,
    pub model: ExecutionModel,
    /// An index into the module's functions.
    pub function: usize,
    /// The position of its `OpEntryPoint`.
    pub position: u32,
    /// `None` in a stage that has no workgroups.
    pub workgroup_size: Option<[u32; 3]>,
}

/// An `OpVariable` outside functions.
#[derive(Clone, Copy, Debug)]
pub struct Global {
    pub id: Id,
    pub position: u32,
    pub class: StorageClass,
    /// The type of its contents.
    pub ty: TypeId,
    pub initializer: Option<Id>,
}

/// The positions of the instructions that set execution modes, by function, in ascending order.
pub(super) type Modes = Vec<(Id, u32)>;

impl Module {
    /// The entry point with this name and execution model.
    pub fn entry_point(&self, name: &str, model: ExecutionModel) -> Result<&EntryPoint, Error> {
        let of_model = || self.entry_points.iter().filter(|entry| entry.model == model);
        of_model().find(|entry| entry.name == name).ok_or_else(|| {
            let others: Vec<_> = of_model().map(|entry| &entry.name).collect();
            Error::of_module(invalid!(
                "{name:?} is not among the {model:?} entry points, {others:?}"
            ))
        })
    }

    /// The execution modes of an entry point that the grammar knows, each with its operands.
    pub fn modes(&self, entry: &EntryPoint) -> impl Iterator<Item = (ExecutionMode, &[u32])> {
        let function = self.binary.functions[entry.function].id;
        let first = self.modes.partition_point(|&(id, _)| id < function);
        self.modes[first..].iter().take_while(move |&&(id, _)| id == function).filter_map(|mode| {
            let words = self.binary.instruction(mode.1).operands;
            Some((ExecutionMode::from_u32(words[1])?, &words[2..]))
        })
    }

    /// Whether an entry point has transform feedback.
    pub fn captures_outputs(&self, entry: &EntryPoint) -> bool {
        self.modes(entry).any(|(mode, _)| mode == ExecutionMode::Xfb)
    }

    /// Whether it has a capability that lets a shader of a graphics pipeline see its subgroup.
    pub fn observes_subgroups(&self) -> bool {
        use rspirv::spirv::Capability::*;
        let others = [
            SubgroupBallotKHR,
            SubgroupVoteKHR,
            GroupNonUniformRotateKHR,
            QuadControlKHR,
            GroupNonUniformPartitionedEXT,
        ];
        self.binary.declared(Op::Capability).map(|inst| inst.operands[0]).any(|number| {
            (GroupNonUniform as u32..=GroupNonUniformQuad as u32).contains(&number)
                || others.iter().any(|&capability| capability as u32 == number)
        })
    }

    /// The variables that an entry point lists or uses, in the order of their declarations.
    pub fn globals_of(&self, entry: &EntryPoint) -> Vec<&Global> {
        self.globals_with(entry, self.binary.instruction(entry.position).string(2).1)
    }

    /// The variables that an entry point uses, in the order of their declarations. An output or a
    /// workgroup block with an initializer is written even if no function names it: others alias it.
    /// Every output counts under transform feedback, since each takes room in its buffer.
    pub fn globals_used_by(&self, entry: &EntryPoint) -> Vec<&Global> {
        let captures = self.captures_outputs(entry);
        let is_preset = |global: &&Global| match global.class {
            StorageClass::Output => captures || global.initializer.is_some(),
            StorageClass::Workgroup => global.initializer.is_some(),
            _ => false,
        };
        let preset = self.globals_of(entry).into_iter().filter(is_preset);
        self.globals_with(entry, &preset.map(|global| global.id).collect::<Vec<_>>())
    }

    fn globals_with(&self, entry: &EntryPoint, listed: &[Id]) -> Vec<&Global> {
        let functions = self.binary.reachable_functions(entry.function);
        let ids = listed.iter().chain(functions.iter().flat_map(|function| &function.uses));
        let index =
            |&id| if let Declaration::Global(i) = self.declaration(id) { Some(i) } else { None };
        let mut indices: Vec<u32> = ids.filter_map(index).collect();
        // A pointer variable may start as the address of another variable.
        let initializers =
            indices.iter().filter_map(|&i| self.globals[i as usize].initializer.as_ref());
        indices.extend(initializers.filter_map(index).collect::<Vec<_>>());
        indices.sort_unstable();
        indices.dedup();
        indices.iter().map(|&index| &self.globals[index as usize]).collect()
    }

    /// The set and binding of a variable that has a descriptor.
    pub fn binding_of(&self, global: &Global) -> Option<(u32, u32)> {
        use StorageClass::{StorageBuffer, Uniform, UniformConstant};
        // Older compilers leave out a decoration whose value is 0.
        let number = |decoration| self.binary.decoration(global.id, decoration).unwrap_or(0);
        let is_heap = self.binary.is_decorated(global.id, Decoration::BuiltIn);
        (matches!(global.class, Uniform | UniformConstant | StorageBuffer) && !is_heap)
            .then(|| (number(Decoration::DescriptorSet), number(Decoration::Binding)))
    }

    pub(super) fn declare_global(&mut self, inst: &Instruction) -> Result<Declaration, Problem> {
        let ty = match (&self[self.ty(inst.result_type)?], storage_class(inst.operands[0])?) {
            (_, StorageClass::Function) => return Err(invalid!("it is not in a function")),
            (&TypeKind::Pointer { class, pointee, .. }, own) if class == own => pointee,
            _ => return Err(invalid!("its type is not a pointer into its storage class")),
        };
        let (ty, initializer) = match (inst.op, &inst.operands[1..]) {
            (Op::UntypedVariableKHR, [contents, rest @ ..]) => (self.ty(*contents)?, rest.first()),
            (_, rest) => (ty, rest.first()),
        };
        self.globals.push(Global {
            id: inst.result,
            position: inst.position,
            class: storage_class(inst.operands[0])?,
            ty,
            initializer: initializer.copied(),
        });
        Ok(Declaration::Global(self.globals.len() as u32 - 1))
    }

    pub(super) fn read_modes(&self) -> Modes {
        let declared = |op| self.binary.declared(op).map(|inst| (inst.operands[0], inst.position));
        let mut modes: Modes =
            declared(Op::ExecutionMode).chain(declared(Op::ExecutionModeId)).collect();
        modes.sort_unstable();
        modes
    }

    pub(super) fn read_entry_points(&self) -> Result<Vec<EntryPoint>, Error> {
        let constant_size = self.constant_workgroup_size()?;
        let read = |inst: Instruction| {
            self.read_entry_point(&inst, constant_size).map_err(|p| self.error(inst.position, p))
        };
        self.binary.declared(Op::EntryPoint).map(read).collect()
    }

    fn read_entry_point(
        &self,
        inst: &Instruction,
        constant_size: Option<[u32; 3]>,
    ) -> Result<EntryPoint, Problem> {
        use ExecutionModel::{GLCompute, MeshEXT, MeshNV, TaskEXT, TaskNV};
        let model = inst.operands[0];
        let mut entry = EntryPoint {
            name: inst.string(2).0,
            model: ExecutionModel::from_u32(model)
                .ok_or_else(|| invalid!("execution model {model} is unknown"))?,
            function: self.binary.function(inst.operands[1])?,
            position: inst.position,
            workgroup_size: None,
        };
        if matches!(entry.model, GLCompute | MeshEXT | MeshNV | TaskEXT | TaskNV) {
            let size = constant_size.or(self.local_size(&entry)?);
            entry.workgroup_size = Some(size.ok_or_else(|| invalid!("it has no workgroup size"))?);
        }
        Ok(entry)
    }

    fn local_size(&self, entry: &EntryPoint) -> Result<Option<[u32; 3]>, Problem> {
        let value =
            |id| self.integer_constant(id).map(|size| u32::try_from(size).unwrap_or(u32::MAX));
        for mode in self.modes(entry) {
            match mode {
                (ExecutionMode::LocalSize, &[x, y, z]) => return Ok(Some([x, y, z])),
                (ExecutionMode::LocalSizeId, &[x, y, z]) => {
                    return Ok(Some([value(x)?, value(y)?, value(z)?]));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// A constant decorated `WorkgroupSize` takes precedence over the execution modes.
    fn constant_workgroup_size(&self) -> Result<Option<[u32; 3]>, Error> {
        const DECORATION: [u32; 2] = [Decoration::BuiltIn as u32, BuiltIn::WorkgroupSize as u32];
        for inst in
            self.binary.declared(Op::Decorate).filter(|inst| inst.operands[1..] == DECORATION)
        {
            let Ok((ty, size)) = self.constant(inst.operands[0]) else { continue };
            if self.components(ty).is_none_or(|(_, count)| count != 3) {
                return Err(
                    self.error(inst.position, invalid!("a workgroup size has 3 components"))
                );
            }
            return Ok(Some(
                [0, 1, 2].map(|at| self.constant_bits(self.constant_part(size, at)) as u32),
            ));
        }
        Ok(None)
    }
}
