//! The liberties that a shader lets the compiler take with a float instruction.

use rspirv::spirv::{Decoration, ExecutionMode, FPFastMathMode as Flags};

use super::Translator;
use super::glsl_std::Arithmetic;
use crate::spirv_parse::{EntryPoint, FloatControls, Instruction, Module, Scalar};

/// What an entry point allows the float instructions that say nothing themselves.
pub struct FastMath {
    /// Its `FPFastMathDefault` modes, by type.
    defaults: Vec<(Option<Scalar>, Flags)>,
    /// Whether no float operation may be fused, whatever it says.
    pub is_invariant: bool,
    pub controls: FloatControls,
}

impl FastMath {
    pub fn new(module: &Module, entry: &EntryPoint) -> Self {
        let default = |mode: (ExecutionMode, &[u32])| {
            let (ExecutionMode::FPFastMathDefault, &[ty, flags]) = mode else { return None };
            let components = module.ty(ty).ok().and_then(|ty| module.components(ty));
            let flags =
                Flags::from_bits_truncate(module.integer_constant(flags).unwrap_or(0) as u32);
            Some((components.map(|(scalar, _)| scalar), flags))
        };
        Self {
            defaults: module.modes(entry).filter_map(default).collect(),
            is_invariant: false,
            controls: FloatControls::of_entry(module, entry),
        }
    }

    /// Vulkan allows everything, until an entry point states the flags of any type.
    fn of(&self, scalar: Option<Scalar>) -> Flags {
        let unstated = if self.defaults.is_empty() { Flags::FAST } else { Flags::empty() };
        self.defaults.iter().find(|(ty, _)| *ty == scalar).map_or(unstated, |&(_, flags)| flags)
    }
}

impl Translator<'_> {
    pub(super) fn arithmetic(&self, inst: &Instruction) -> Arithmetic {
        let binary = &self.module.binary;
        let flags = match binary.decoration(inst.result, Decoration::FPFastMathMode) {
            Some(own) => Flags::from_bits_truncate(own),
            None => self.fast_math.of(self.result_scalar(inst).ok()),
        };
        let allows = |flag| flags.intersects(flag | Flags::FAST);
        Arithmetic {
            contract: allows(Flags::ALLOW_CONTRACT)
                && !self.fast_math.is_invariant
                && !binary.is_decorated(inst.result, Decoration::NoContraction),
            orders_zeros: !allows(Flags::NSZ),
            truncates: self
                .result_scalar(inst)
                .is_ok_and(|it| self.fast_math.controls.truncates(it)),
        }
    }
}
