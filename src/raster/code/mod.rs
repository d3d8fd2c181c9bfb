//! Writes the kernels of a pipeline as IR: one for each shader, and one for early tests.
//!
//! The rasteriser's own memory is reached by adding to a pointer's base, under a constant size. That
//! leaves no bounds check in the code: nothing that a shader computes goes into those addresses.

#![forbid(unsafe_code)]

mod advanced_blend;
mod blend;
mod depth_stencil;
pub mod early;
pub mod fragment;
pub mod geometry;
mod history;
mod inputs;
pub mod mesh;
pub mod outputs;
mod planes;
mod primitive;
mod quads;
mod sample;
pub mod tessellation;
pub mod vertex;

use ash::vk;
use rspirv::spirv::{ExecutionMode, Op};

use super::modes::{GeometryModes, MeshModes, TessellationModes};
use super::records::{Constants, DrawContext};
use super::{Attribute, ColorOutput, FixedState, MAX_VERTEX_INPUTS, ShaderStage};
use crate::abi::MAX_SPAN_BYTES;
use crate::exec::Kind;
use crate::exec::compile::cache::Key;
use crate::ir::{Builder, Expr, Function, Pointer, Space, Type};
use crate::spirv_parse::{EntryPoint, Error, Module};
use crate::translate::Registers;
use crate::translate::spirv::{self, Options, StageCode};
use outputs::Consumer;

/// The width of code that cannot observe its subgroup.
const LANES: u32 = 16;

/// A shader to be linked.
#[derive(Clone, Copy)]
pub struct StageSource<'a> {
    pub module: &'a Module,
    pub entry: &'a EntryPoint,
    pub code: &'a StageCode,
    /// Stands for all the above, if pipelines share it.
    pub key: Option<Key>,
}

/// Translates a shader of any stage that draws.
pub fn translate(
    module: &Module,
    entry: &EntryPoint,
    options: &Options,
) -> Result<StageCode, Error> {
    let lanes = if module.observes_subgroups() { options.subgroup_size } else { LANES };
    StageCode::translate(module, entry, options, lanes)
}

impl StageSource<'_> {
    fn declares(&self, is_wanted: impl Fn(u32) -> bool) -> bool {
        self.module.binary.declared(Op::Capability).any(|inst| is_wanted(inst.operands[0]))
    }

    fn has_mode(&self, wanted: ExecutionMode) -> bool {
        self.module.modes(self.entry).any(|(mode, _)| mode == wanted)
    }

    fn lanes(&self) -> u32 {
        self.code.lanes
    }

    /// For a kernel whose workgroup is one vector.
    fn vector_builder(&self) -> Builder {
        let b = Builder::new(self.lanes(), self.lanes());
        b.subgroup_size();
        b
    }
}

/// The code of an entry point of any stage, with no pipeline to say more. Attributes and attachments
/// are four floats each, and nothing is tested or blended.
pub fn standalone(
    module: &Module,
    entry: &EntryPoint,
    options: &Options,
) -> Result<Function, Error> {
    let Some(stage) = ShaderStage::ALL.into_iter().find(|stage| stage.model() == entry.model)
    else {
        return match spirv::is_ray_stage(entry.model) {
            true => Ok(spirv::translate_ray_stage(module, entry, options)?.0),
            false => spirv::translate(module, entry, options),
        };
    };
    let source =
        StageSource { module, entry, code: &translate(module, entry, options)?, key: None };
    let format = vk::Format::R32G32B32A32_SFLOAT;
    let attribute =
        |location| Attribute { location, binding: location, format, offset: 0, divisor: None };
    let color =
        ColorOutput { format, write_mask: vk::ColorComponentFlags::RGBA, ..Default::default() };
    let fixed = FixedState {
        attributes: (0..MAX_VERTEX_INPUTS as u32).map(attribute).collect(),
        topology: vk::PrimitiveTopology::TRIANGLE_LIST,
        colors: [Some(color); _],
        ..FixedState::default()
    };
    let consumer = Consumer::Rasterizer { varyings: None, draws_points: false };
    let modes = || TessellationModes::read(&[source]);
    Ok(match stage {
        ShaderStage::Task => mesh::build_task(source),
        ShaderStage::Mesh => mesh::build(source, MeshModes::read(&source)?, false, consumer).0,
        ShaderStage::Vertex => vertex::build(source, &fixed.attributes, consumer).0,
        ShaderStage::Control => tessellation::build_control(source, modes()?.points, None).0,
        ShaderStage::Evaluation => tessellation::build_evaluation(source, &modes()?, consumer).0,
        ShaderStage::Geometry => geometry::build(source, GeometryModes::read(&source)?, consumer).0,
        ShaderStage::Fragment => fragment::build(source, &fixed, Registers::AVX2).function,
    })
}

/// The part of a `#[repr(C)]` record that a pointer leads to.
macro_rules! field {
    ($pointer:expr, $record:ty, $($name:ident).+) => {
        $pointer.offset(std::mem::offset_of!($record, $($name).+) as u32)
    };
}
use field;

/// A `T` that does not change while the kernel runs.
fn record_at<T>(address: Expr<'_>) -> Pointer<'_> {
    Pointer::new(Space::Constant, address, address.builder().u32(size_of::<T>() as u32))
}

/// The address of an element of an array.
fn element<'b>(array: Expr<'b>, index: Expr<'b>, stride: usize) -> Expr<'b> {
    array + index.resize_unsigned(Type::I64) * stride as u64
}

/// The invocation's element of an array, in a vector that starts at element `first`.
fn own_element<'b>(space: Space, array: Expr<'b>, first: Expr<'b>, stride: usize) -> Pointer<'b> {
    let b = array.builder();
    Pointer::new(space, element(array, first, stride), b.u32(b.subgroup_size() * stride as u32))
        .index(b.invocation_index(), stride as u32)
}

/// An element of an array that does not change while the kernel runs, for an index that may differ
/// between lanes. The array is below 2 GiB; a mask tells the compiler, which then checks nothing.
fn element_by_lane<'b>(array: Expr<'b>, index: Expr<'b>, stride: usize) -> Pointer<'b> {
    let (whole, stride) = (array.builder().u32(MAX_SPAN_BYTES), stride as u32);
    Pointer::new(Space::Constant, array, whole).index(index & (i32::MAX as u32 / stride), stride)
}

/// `N` scalars in a row.
fn load_array<'b, const N: usize>(first: &Pointer<'b>, ty: Type) -> [Expr<'b>; N] {
    std::array::from_fn(|index| first.offset(index as u32 * ty.bytes()).load(ty))
}

fn arguments<K: Kind>(b: &Builder) -> Pointer<'_> {
    b.arguments(size_of::<K::Arguments>())
}

fn context(b: &Builder) -> Pointer<'_> {
    b.context(size_of::<DrawContext>())
}

fn constants(b: &Builder) -> Pointer<'_> {
    record_at::<Constants>(field!(context(b), DrawContext, constants).load(Type::I64))
}
