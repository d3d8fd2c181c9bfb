//! Finds the array variables that only ever hold one constant, so that they need no copy in each
//! invocation. glslang makes one each time that a constant array is indexed.

use rspirv::spirv::{Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::spirv_parse::{EntryPoint, Id, Instruction, Module, TypeId, TypeKind};

/// Each variable that only ever holds one constant, with the id of that constant.
pub fn constant_variables(module: &Module, entry: &EntryPoint) -> FxHashMap<Id, Id> {
    let mut search = Search {
        module,
        roots: Default::default(),
        types: Default::default(),
        values: Default::default(),
        changing: Default::default(),
    };
    for global in module.globals.iter().filter(|global| global.class == StorageClass::Private) {
        search.declare(&module.binary.instruction(global.position));
    }
    let functions = module.binary.reachable_functions(entry.function);
    for block in functions.iter().flat_map(|function| &function.blocks) {
        for inst in module.binary.instructions(block.start, block.terminator + 1) {
            search.visit(&inst);
        }
    }
    search.values.retain(|variable, _| !search.changing.contains(variable));
    search.values
}

struct Search<'m> {
    module: &'m Module,
    /// The array variables, with their types.
    types: FxHashMap<Id, TypeId>,
    /// For each pointer into one of them, the variable.
    roots: FxHashMap<Id, Id>,
    /// The first constant that each variable was given.
    values: FxHashMap<Id, Id>,
    /// The variables that may hold something else.
    changing: FxHashSet<Id>,
}

impl Search<'_> {
    fn visit(&mut self, inst: &Instruction) {
        match (inst.op, inst.operands) {
            (Op::Variable, _) => self.declare(inst),
            _ if self.roots.is_empty() => {}
            (Op::Load, _) => {}
            (Op::AccessChain | Op::InBoundsAccessChain, [base, ..]) => {
                if let Some(&variable) = self.roots.get(base) {
                    self.roots.insert(inst.result, variable);
                }
            }
            (Op::Store, &[variable, value, ..]) if self.types.contains_key(&variable) => {
                self.assign(variable, value);
            }
            _ if self.module.binary.is_non_semantic(inst) => {}
            _ => {
                let escape = |id| self.changing.extend(self.roots.get(&id));
                self.module.binary.for_each_id(inst, escape).expect("a checked instruction");
            }
        }
    }

    fn declare(&mut self, inst: &Instruction) {
        let module = self.module;
        if let Ok(&TypeKind::Pointer { pointee, .. }) =
            module.ty(inst.result_type).map(|ty| &module[ty])
            && let TypeKind::Array { .. } = module[pointee]
        {
            self.types.insert(inst.result, pointee);
            self.roots.insert(inst.result, inst.result);
            if let Some(&value) = inst.operands.get(1) {
                self.assign(inst.result, value);
            }
        }
    }

    fn assign(&mut self, variable: Id, value: Id) {
        let is_constant =
            self.module.constant(value).is_ok_and(|(ty, _)| ty == self.types[&variable]);
        if !is_constant || *self.values.entry(variable).or_insert(value) != value {
            self.changing.insert(variable);
        }
    }
}
