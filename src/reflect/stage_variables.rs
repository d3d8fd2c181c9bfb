//! The inputs and outputs of a stage.

use rspirv::spirv::{BuiltIn, Decoration};

use super::{Describer, Type};
use crate::spirv_parse::{Annotated, Global, Problem, TypeId, TypeKind};

/// An input or an output. A block whose members are built-ins or have locations gives one for each.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageVariable {
    /// Its name in the source.
    pub name: Option<String>,
    /// Its first `Location`. A built-in has none.
    pub location: Option<u32>,
    /// Its first `Component`.
    pub component: u32,
    /// The built-in that it is, by its name in SPIR-V, such as `Position`.
    pub built_in: Option<String>,
    /// Its type.
    pub ty: Type,
}

impl Describer<'_> {
    /// Adds an `Input` or `Output` variable to `list`.
    pub(super) fn stage_variables(
        &mut self,
        global: &Global,
        list: &mut Vec<StageVariable>,
    ) -> Result<(), Problem> {
        let module = self.module;
        let is_placed = |d| module.binary.is_decorated(global.id, d);
        let mut block = global.ty;
        // The stages that see several vertices have an array of blocks.
        if let TypeKind::Array { element, .. } = module[block] {
            block = element;
        }
        match &module[block] {
            TypeKind::Struct { members, .. } if !is_placed(Decoration::Location) => {
                for (index, member) in (0..).zip(members) {
                    let target = Annotated::member(module.type_id(block), index);
                    list.push(self.stage_variable(target, member.ty)?);
                }
            }
            _ => list.push(self.stage_variable(global.id.into(), global.ty)?),
        }
        Ok(())
    }

    fn stage_variable(&mut self, target: Annotated, ty: TypeId) -> Result<StageVariable, Problem> {
        let binary = &self.module.binary;
        let built_in = binary.decoration(target, Decoration::BuiltIn).and_then(BuiltIn::from_u32);
        Ok(StageVariable {
            name: binary.name(target),
            location: binary.decoration(target, Decoration::Location),
            component: binary.decoration(target, Decoration::Component).unwrap_or(0),
            built_in: built_in.map(|built_in| format!("{built_in:?}")),
            ty: self.describe(ty, None)?,
        })
    }
}
