//! Writes code for one CPU and one vector width. It has no state, and knows nothing of the function:
//! its methods, here and beside their users, take LLVM values and give LLVM values.

use crate::ir::Type;
use crate::llvm_wrap::{self as llvm, Architecture, Builder};
use crate::translate::registers::{AVX512, Registers};

pub(super) struct Simd<'m> {
    pub b: &'m Builder<'m>,
    pub isa: Isa,
    pub lanes: u32,
}

/// The instructions that the shape of the code depends on.
#[derive(Clone, Copy)]
pub(super) struct Isa {
    pub x86: bool,
    pub avx2: bool,
    pub avx512: bool,
    /// Whether it has `vpdpbusd`, at the width of its registers.
    pub vnni: bool,
    /// Whether it has ARM's `sdot` and `udot`, and `usdot`.
    pub dotprod: bool,
    pub i8mm: bool,
    /// Whether it does arithmetic on halves.
    pub has_halves: bool,
    /// Whether it has `vpopcntd`.
    pub counts_bits: bool,
    /// Whether its gathers are known to beat a load for each lane.
    pub gathers_fast: bool,
    pub registers: Registers,
}

impl Isa {
    pub fn neon(self) -> bool {
        !self.x86
    }

    pub fn of(target: &llvm::TargetCpu) -> Self {
        let avx512 = AVX512.iter().all(|name| target.has(name));
        Self {
            x86: target.architecture == Architecture::X86_64,
            avx2: target.has("avx2"),
            avx512,
            vnni: target.has(if avx512 { "avx512vnni" } else { "avxvnni" }),
            dotprod: target.has("dotprod"),
            i8mm: target.has("i8mm"),
            has_halves: target.has("fullfp16"),
            counts_bits: target.has("avx512vpopcntdq"),
            gathers_fast: gathers_fast(target),
            registers: Registers::of(|name| target.has(name)),
        }
    }
}

/// Intel's do from Alder Lake and Sapphire Rapids on. Before those, microcode that guards against a
/// leak has made them several times slower, and AMD's have always been microcode.
fn gathers_fast(target: &llvm::TargetCpu) -> bool {
    target.has("avxvnni") && !target.has("sse4a")
}

impl<'m> Simd<'m> {
    pub fn new(b: &'m Builder<'m>, lanes: u32) -> Self {
        Self { b, isa: Isa::of(b.module.target()), lanes }
    }

    pub fn scalar_type(&self, ty: Type) -> llvm::Type<'m> {
        match ty.is_float() {
            true => self.b.module.float_type(ty.bits()),
            false => self.b.module.int_type(ty.bits()),
        }
    }

    /// Ends the current block with a jump, unless it has ended.
    pub fn jump_if_open(&self, target: llvm::Block<'m>) {
        if !self.b.block().is_terminated() {
            self.b.jump(target);
        }
    }
}
