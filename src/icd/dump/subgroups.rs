//! Whether a shader can tell how large its subgroups are. If not, any driver can replay it.

use rspirv::spirv::{BuiltIn, Decoration, Op, Scope};

use crate::spirv_parse::{Constant, Declaration, EntryPoint, Global, Instruction, Module};

const BUILT_INS: [BuiltIn; 9] = [
    BuiltIn::SubgroupSize,
    BuiltIn::NumSubgroups,
    BuiltIn::SubgroupId,
    BuiltIn::SubgroupLocalInvocationId,
    BuiltIn::SubgroupEqMask,
    BuiltIn::SubgroupGeMask,
    BuiltIn::SubgroupGtMask,
    BuiltIn::SubgroupLeMask,
    BuiltIn::SubgroupLtMask,
];

/// How the names of all operations across a subgroup start, the vendors' too.
const OPERATIONS: [&str; 3] = ["Group", "Subgroup", "CooperativeMatrix"];

pub(super) fn are_observed(module: &Module, entry: &EntryPoint) -> bool {
    let is_built_in = |global: &Global| {
        let built_in = module.binary.decoration(global.id, Decoration::BuiltIn);
        BUILT_INS.iter().any(|&known| built_in == Some(known as u32))
    };
    let functions = module.binary.reachable_functions(entry.function);
    let blocks = functions.iter().flat_map(|function| &function.blocks);
    let mut code = blocks.flat_map(|it| module.binary.instructions(it.start, it.terminator));
    module.globals_used_by(entry).into_iter().any(is_built_in)
        || code.any(|inst| spans_subgroup(module, &inst))
}

fn spans_subgroup(module: &Module, inst: &Instruction) -> bool {
    if inst.op == Op::ControlBarrier {
        let Declaration::Constant(_, scope) = module.declaration(inst.operands[0]) else {
            return true;
        };
        return matches!(module[scope], Constant::Scalar(it) if it == Scope::Subgroup as u64);
    }
    let name = format!("{:?}", inst.op);
    OPERATIONS.iter().any(|start| name.starts_with(start))
}
