//! Bytes to a checked module: types, decorations, specialised constants, interface, source lines.
//!
//! There are two steps. [`Binary`] checks what holds under any specialisation: the grammar, that
//! ids are defined once, the shape of functions, and that none is recursive. [`Module`] then builds
//! the declarations. The operand types of the instructions in functions are left to their reader.

#![forbid(unsafe_code)]

mod annotations;
mod binary;
mod constants;
mod disassemble;
mod error;
mod float_controls;
mod functions;
mod grammar;
mod instruction;
mod interface;
pub mod limits;
mod lines;
mod sources;
mod spec_op;
#[cfg(test)]
pub mod test_modules;
#[cfg(test)]
mod tests;
mod types;

use std::collections::BTreeMap;

use rspirv::spirv::{BuiltIn, Capability, Decoration, Op};

pub use annotations::Annotated;
pub use binary::{Binary, InstructionSet};
pub use constants::{Constant, ConstantId, SpecConstant};
pub use disassemble::disassemble;
pub(crate) use error::invalid;
pub use error::{Error, Problem};
pub use float_controls::FloatControls;
pub use functions::{Block, Function};
pub use instruction::Instruction;
pub use interface::{EntryPoint, Global};
pub use lines::SourceLine;
pub use sources::Sources;
pub use types::{CooperativeMatrix, Image, MatrixLayout, Scalar, Type, TypeId, TypeKind};

/// A SPIR-V `<id>`. No instruction defines 0.
pub type Id = u32;

/// The bytes of each specialisation constant, by `SpecId`, as Vulkan gives them.
pub type Specialization = BTreeMap<u32, Vec<u8>>;

/// The subgroup size of a pipeline that asks for none, on every CPU. Real programs are tested at
/// this size, and some are wrong at any other.
pub const DEFAULT_SUBGROUP_SIZE: u32 = 32;

/// Reports what is wrong with a module whatever its specialisation.
pub fn check(bytes: &[u8]) -> Result<(), Error> {
    Binary::parse(bytes).map(drop)
}

/// The same module, with whatever is decorated as one built-in decorated as another.
pub fn replace_built_in(bytes: &[u8], old: BuiltIn, new: BuiltIn) -> Result<Vec<u8>, Error> {
    let binary = Binary::parse(bytes)?;
    let mut words = binary.words().to_vec();
    for (op, targets) in [(Op::Decorate, 1), (Op::MemberDecorate, 2)] {
        let old = [Decoration::BuiltIn as u32, old as u32];
        for inst in binary.declared(op).filter(|inst| inst.operands[targets..] == old) {
            words[inst.next() as usize - 1] = new as u32;
        }
    }
    Ok(bytemuck::cast_slice(&words).to_vec())
}

/// A specialised module.
#[derive(Debug)]
pub struct Module {
    pub binary: Binary,
    pub entry_points: Vec<EntryPoint>,
    pub globals: Vec<Global>,
    /// The constants that have a `SpecId`.
    pub spec_constants: Vec<SpecConstant>,
    /// A type comes after its parts. Only a pointer may name a later one.
    types: Vec<Type>,
    constants: Vec<Constant>,
    /// How many constituents the composites in `constants` have in all.
    constituents: usize,
    /// What each id stands for, at its [`Binary::index`].
    declarations: Vec<Declaration>,
    modes: interface::Modes,
    /// Those of all entry points together, which specialisation constants follow.
    float_controls: FloatControls,
    subgroup_size: u32,
}

/// What an id stands for outside functions.
#[derive(Clone, Copy, Debug)]
pub enum Declaration {
    Type(TypeId),
    /// `OpUndef` is the constant zero.
    Constant(TypeId, ConstantId),
    /// An index into [`Module::globals`].
    Global(u32),
    Other,
}

impl Module {
    /// Checks a module of either byte order, and gives its specialisation constants their values.
    pub fn parse(bytes: &[u8], specialization: &Specialization) -> Result<Module, Error> {
        Self::parse_for_subgroups(bytes, specialization, DEFAULT_SUBGROUP_SIZE)
    }

    /// Parses a module for a given subgroup size, on which the length of a cooperative matrix
    /// depends.
    pub fn parse_for_subgroups(
        bytes: &[u8],
        specialization: &Specialization,
        subgroup_size: u32,
    ) -> Result<Module, Error> {
        let binary = Binary::parse(bytes)?;
        let mut module = Module {
            subgroup_size,
            entry_points: Vec::new(),
            globals: Vec::new(),
            spec_constants: Vec::new(),
            types: Vec::new(),
            constants: vec![Constant::Zero],
            constituents: 0,
            declarations: vec![Declaration::Other; binary.id_count()],
            modes: Vec::new(),
            float_controls: FloatControls::of_module(&binary),
            binary,
        };
        let mut words = Vec::new();
        for position in module.binary.declarations() {
            // The copy frees the module to be changed while the instruction is read.
            words.clear();
            words.extend_from_slice(module.binary.words_at(position));
            let instruction = Instruction::from_checked(&words, position);
            module.declare(&instruction, specialization).map_err(|p| module.error(position, p))?;
        }
        module.modes = module.read_modes();
        module.entry_points = module.read_entry_points()?;
        Ok(module)
    }

    fn declare(&mut self, inst: &Instruction, values: &Specialization) -> Result<(), Problem> {
        let declaration = match inst.op {
            Op::Capability if inst.operands[0] == Capability::Kernel as u32 => {
                return Err(invalid!("this is an OpenCL kernel, not a Vulkan shader"));
            }
            Op::TypeForwardPointer => return self.declare_forward_pointer(inst),
            Op::Variable | Op::UntypedVariableKHR => self.declare_global(inst)?,
            Op::ConstantSizeOfEXT
            | Op::ConstantCompositeReplicateEXT
            | Op::SpecConstantCompositeReplicateEXT => self.declare_constant(inst, values)?,
            Op::TypeUntypedPointerKHR | Op::TypeBufferEXT => {
                Declaration::Type(self.declare_type(inst)?)
            }
            op if op.is_constant() || op == Op::Undef => self.declare_constant(inst, values)?,
            op if op.is_type() => Declaration::Type(self.declare_type(inst)?),
            _ => return Ok(()),
        };
        self.define(inst.result, declaration);
        Ok(())
    }

    fn define(&mut self, id: Id, declaration: Declaration) {
        if let Some(index) = self.binary.index(id) {
            self.declarations[index] = declaration;
        }
    }

    /// What `id` stands for, if it is defined outside functions.
    pub fn declaration(&self, id: Id) -> Declaration {
        self.binary.index(id).map_or(Declaration::Other, |index| self.declarations[index])
    }

    /// The component type of the value `id` and how many it has, if it is a scalar or a vector.
    pub fn numbers_of(&self, id: Id) -> Option<(Scalar, u32)> {
        self.components(self.ty(self.binary.definition(id)?.result_type).ok()?)
    }

    /// Where the instruction at `position` comes from: `blur.comp:14`, else the instruction.
    pub fn place(&self, position: u32) -> String {
        self.binary.place(position)
    }

    /// An error in the instruction at `position`.
    pub fn error(&self, position: u32, problem: Problem) -> Error {
        self.binary.error(position, problem)
    }
}
