//! Stands where the compiler will be: every compilation fails.

use std::ops::Range;

use crate::ir::resources::{Dispatch, Layout};

use crate::spirv_parse::Specialization;

pub struct ComputeShader<'a> {
    pub spirv: &'a [u8],
    pub entry_point: &'a str,
    pub specialization: &'a Specialization,
    pub layout: &'a Layout,
    pub subgroup_size: u32,
}

#[derive(Debug, thiserror::Error)]
pub enum CompileError {
    #[error("the shader compiler is not part of this build")]
    Absent,
    #[error("out of memory")]
    OutOfMemory,
}

pub fn compile_compute(_: &ComputeShader) -> Result<Kernel, CompileError> {
    Err(CompileError::Absent)
}

pub fn cpu_name() -> Result<String, CompileError> {
    Ok(std::env::consts::ARCH.to_owned())
}

pub struct Kernel(std::convert::Infallible);

impl Kernel {
    pub fn scratch_bytes(&self) -> usize {
        match self.0 {}
    }
    pub fn invocations(&self) -> u32 {
        match self.0 {}
    }
    pub fn cost(&self) -> Option<u32> {
        match self.0 {}
    }
    pub unsafe fn run(&self, _: &Dispatch, _: *mut u8, _: Range<u32>, _: u32, _: u32) {
        match self.0 {}
    }
}

pub struct FloatState;

impl FloatState {
    pub fn enter() -> Self {
        Self
    }
}
