//! The vertex shader for a fragment shader that comes alone. It is built here as SPIR-V, so that
//! drawing needs no compiler on PATH.

use anyhow::{Context, Result};
use rspirv::binary::Assemble;
use rspirv::dr::{Builder, Operand};
use rspirv::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionModel, FunctionControl, MemoryModel,
    StorageClass, Word,
};
use softlane::reflect::StageVariable;

use super::vertices::components;
use crate::scalar::{Kind, Scalar};

/// Three vertices make a triangle that covers the frame. Each of the fragment shader's `inputs`
/// gets as much as it takes of (u, v, 0, 1), where u and v run from 0 to 1 from the top left.
pub fn vertex_shader(inputs: &[StageVariable]) -> Result<Vec<u8>> {
    let mut b = Builder::new();
    b.set_version(1, 0);
    b.capability(Capability::Shader);
    b.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
    let (void, uint, float) = (b.type_void(), b.type_int(32, 0), b.type_float(32, None));
    let [first_bit, second_bit] = [1, 2].map(|bit| b.constant_bit32(uint, bit));
    let [zero, one, two] =
        [0.0_f32, 1.0, 2.0].map(|value| b.constant_bit32(float, value.to_bits()));
    let vec4 = b.type_vector(float, 4);
    let built_in = |built_in| [(Decoration::BuiltIn, Operand::BuiltIn(built_in))];
    let index = variable(&mut b, StorageClass::Input, uint, built_in(BuiltIn::VertexIndex));
    let position = variable(&mut b, StorageClass::Output, vec4, built_in(BuiltIn::Position));
    let mut outputs = Vec::new();
    for input in inputs {
        let Some(location) = input.location else { continue };
        let floats =
            components(&input.ty).filter(|found| found.0 == Scalar { kind: Kind::Float, bytes: 4 });
        let (_, count) = floats.with_context(|| {
            format!(
                "its input at location {location} is a {}, which needs a vertex shader",
                input.ty
            )
        })?;
        let ty = if count == 1 { float } else { b.type_vector(float, count as u32) };
        let place = [(Decoration::Location, location), (Decoration::Component, input.component)];
        let place = place.map(|(decoration, number)| (decoration, Operand::LiteralBit32(number)));
        outputs.push((variable(&mut b, StorageClass::Output, ty, place), ty, count));
    }

    let signature = b.type_function(void, []);
    let main = b.begin_function(void, None, FunctionControl::NONE, signature)?;
    b.begin_block(None)?;
    let number = b.load(uint, None, index, None, [])?;
    let doubled = b.shift_left_logical(uint, None, number, first_bit)?;
    // The corners are (0, 0), (2, 0) and (0, 2).
    let mut coordinate = |bits| -> Result<_> {
        let masked = b.bitwise_and(uint, None, bits, second_bit)?;
        let unit = b.convert_u_to_f(float, None, masked)?;
        let scaled = b.f_mul(float, None, unit, two)?;
        Ok((unit, b.f_sub(float, None, scaled, one)?))
    };
    let ((u, x), (v, y)) = (coordinate(doubled)?, coordinate(number)?);
    let clip = b.composite_construct(vec4, None, [x, y, zero, one])?;
    b.store(position, clip, None, [])?;
    for &(output, ty, count) in &outputs {
        let parts = [u, v, zero, one].into_iter().take(count);
        let value = if count == 1 { u } else { b.composite_construct(ty, None, parts)? };
        b.store(output, value, None, [])?;
    }
    b.ret()?;
    b.end_function()?;
    let interface: Vec<_> =
        outputs.iter().map(|output| output.0).chain([index, position]).collect();
    b.entry_point(ExecutionModel::Vertex, main, "main", interface);
    Ok(b.module().assemble().into_iter().flat_map(u32::to_le_bytes).collect())
}

fn variable(
    b: &mut Builder,
    class: StorageClass,
    ty: Word,
    decorations: impl IntoIterator<Item = (Decoration, Operand)>,
) -> Word {
    let pointer = b.type_pointer(None, class, ty);
    let variable = b.variable(pointer, None, class, None);
    for (decoration, operand) in decorations {
        b.decorate(variable, decoration, [operand]);
    }
    variable
}
