//! The execution modes that change the results of floats, by width.

use rspirv::spirv::{ExecutionMode as Mode, Op};

use super::{Binary, EntryPoint, Module, Scalar};

/// Each field is the sum of the widths that have the mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FloatControls {
    flushed: u32,
    truncated: u32,
}

impl FloatControls {
    pub fn of_entry(module: &Module, entry: &EntryPoint) -> Self {
        Self::of(module.modes(entry))
    }

    pub(super) fn of_module(binary: &Binary) -> Self {
        let modes = binary.declared(Op::ExecutionMode).map(|inst| inst.operands);
        Self::of(modes.filter_map(|words| Some((Mode::from_u32(words[1])?, &words[2..]))))
    }

    fn of<'a>(modes: impl Iterator<Item = (Mode, &'a [u32])>) -> Self {
        modes.fold(Self::default(), |all, mode| match mode {
            (Mode::DenormFlushToZero, &[bits]) => Self { flushed: all.flushed | bits, ..all },
            (Mode::RoundingModeRTZ, &[bits]) => Self { truncated: all.truncated | bits, ..all },
            _ => all,
        })
    }

    pub fn flushes_any(self) -> bool {
        self.flushed != 0
    }

    /// `DenormFlushToZero`.
    pub fn flushes(self, scalar: Scalar) -> bool {
        matches!(scalar, Scalar::Float { bits } if self.flushed & bits != 0)
    }

    /// `RoundingModeRTZ`.
    pub fn truncates(self, scalar: Scalar) -> bool {
        matches!(scalar, Scalar::Float { bits } if self.truncated & bits != 0)
    }
}
