//! What a SPIR-V module offers and needs: entry points, bindings, layouts and constants.

mod bindings;
mod stage_variables;
#[cfg(test)]
mod tests;
mod types;

use std::collections::BTreeMap;
use std::fmt;

use rspirv::spirv::{Capability, ExecutionModel, Op, StorageClass};

use crate::raster::standalone;
use crate::spirv_parse::{self, Module};
pub use crate::spirv_parse::{Error, disassemble};
use crate::translate::spirv::Options;
pub(crate) use bindings::layout;
pub use bindings::{Binding, DescriptorType};
pub use stage_variables::StageVariable;
use types::Describer;
pub use types::{Image, ImageDim, Member, Scalar, Type};

/// Describes a module of either byte order.
///
/// `specialization` holds the little-endian bytes of specialisation constants, by id. It decides
/// workgroup sizes and array lengths.
pub fn reflect(bytes: &[u8], specialization: &BTreeMap<u32, Vec<u8>>) -> Result<Reflection, Error> {
    let module = Module::parse(bytes, specialization)?;
    let binary = &module.binary;
    let mut describer = Describer::new(&module);
    let entry_points = module.entry_points.iter().map(|entry| entry_point(&mut describer, entry));
    let capability =
        |word| Capability::from_u32(word).map_or(format!("{word}"), |c| format!("{c:?}"));
    Ok(Reflection {
        version: binary.version(),
        capabilities: binary.declared(Op::Capability).map(|c| capability(c.operands[0])).collect(),
        extensions: binary.declared(Op::Extension).map(|e| e.string(0).0).collect(),
        entry_points: entry_points.collect::<Result<_, _>>()?,
        spec_constants: module.spec_constants.iter().map(|c| spec_constant(&module, c)).collect(),
    })
}

/// A module, as [`reflect`] describes it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reflection {
    /// The major and minor version of SPIR-V.
    pub version: (u8, u8),
    /// The capabilities that it declares, by their names in SPIR-V.
    pub capabilities: Vec<String>,
    /// The SPIR-V extensions that it declares.
    pub extensions: Vec<String>,
    /// In the module's order. There is at least one.
    pub entry_points: Vec<EntryPoint>,
    /// In the module's order.
    pub spec_constants: Vec<SpecConstant>,
}

/// An entry point, with the resources that it uses.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EntryPoint {
    /// The name that a pipeline selects it by.
    pub name: String,
    /// Its execution model.
    pub stage: Stage,
    /// For the stages that have workgroups.
    pub workgroup_size: Option<[u32; 3]>,
    /// By set, then binding. Several variables may share a binding.
    pub bindings: Vec<Binding>,
    /// Its block of push constants.
    pub push_constants: Option<PushConstants>,
    /// Its `Input` variables.
    pub inputs: Vec<StageVariable>,
    /// Its `Output` variables.
    pub outputs: Vec<StageVariable>,
    /// Why Softlane cannot run it, if it cannot.
    pub refusal: Option<Error>,
}

/// A stage of a pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are Vulkan's")]
pub enum Stage {
    Vertex,
    TessellationControl,
    TessellationEvaluation,
    Geometry,
    Fragment,
    Compute,
    Task,
    Mesh,
    /// Any stage of a ray tracing pipeline.
    RayTracing,
}

/// A block of push constants.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PushConstants {
    /// The variable's name, else the block's.
    pub name: Option<String>,
    /// A [`Type::Struct`].
    pub ty: Type,
}

/// A specialisation constant.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SpecConstant {
    /// Its `SpecId`.
    pub id: u32,
    /// Its name in the source.
    pub name: Option<String>,
    /// Its type.
    pub ty: Scalar,
    /// The little-endian bytes of its value when it is not specialised.
    pub default: Vec<u8>,
}

impl Stage {
    pub(crate) fn of(model: ExecutionModel) -> Self {
        use ExecutionModel::*;
        match model {
            Vertex => Stage::Vertex,
            TessellationControl => Stage::TessellationControl,
            TessellationEvaluation => Stage::TessellationEvaluation,
            Geometry => Stage::Geometry,
            Fragment => Stage::Fragment,
            GLCompute | Kernel => Stage::Compute,
            TaskNV | TaskEXT => Stage::Task,
            MeshNV | MeshEXT => Stage::Mesh,
            RayGenerationKHR | IntersectionKHR | AnyHitKHR | ClosestHitKHR | MissKHR
            | CallableKHR => Stage::RayTracing,
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Stage::Vertex => "vertex",
            Stage::TessellationControl => "tessellation control",
            Stage::TessellationEvaluation => "tessellation evaluation",
            Stage::Geometry => "geometry",
            Stage::Fragment => "fragment",
            Stage::Compute => "compute",
            Stage::Task => "task",
            Stage::Mesh => "mesh",
            Stage::RayTracing => "ray tracing",
        })
    }
}

fn entry_point(
    describer: &mut Describer,
    entry: &spirv_parse::EntryPoint,
) -> Result<EntryPoint, Error> {
    let module = describer.module;
    let mut described = EntryPoint {
        name: entry.name.clone(),
        stage: Stage::of(entry.model),
        workgroup_size: entry.workgroup_size,
        bindings: Vec::new(),
        push_constants: None,
        inputs: Vec::new(),
        outputs: Vec::new(),
        refusal: refusal(module, entry),
    };
    for global in module.globals_of(entry) {
        let added = match global.class {
            StorageClass::Input => describer.stage_variables(global, &mut described.inputs),
            StorageClass::Output => describer.stage_variables(global, &mut described.outputs),
            StorageClass::PushConstant => describer.describe(global.ty, None).map(|ty| {
                let name = module.binary.name(global.id).or_else(|| describer.type_name(global.ty));
                described.push_constants = Some(PushConstants { name, ty });
            }),
            _ => describer.binding(global).map(|binding| described.bindings.extend(binding)),
        };
        added.map_err(|problem| module.error(global.position, problem))?;
    }
    described.bindings.sort_by_key(|binding| (binding.set, binding.binding));
    Ok(described)
}

fn refusal(module: &Module, entry: &spirv_parse::EntryPoint) -> Option<Error> {
    // Every subgroup size that a pipeline may ask for is accepted or refused alike.
    let attempt = |layout| {
        let options = &Options { subgroup_size: 4, ..Options::plain(&layout) };
        standalone(module, entry, options)
    };
    layout(module, entry).and_then(attempt).err()
}

fn spec_constant(module: &Module, constant: &spirv_parse::SpecConstant) -> SpecConstant {
    let ty = Scalar::of(constant.scalar);
    SpecConstant {
        id: constant.spec_id,
        name: module.binary.name(constant.id),
        ty,
        default: constant.default.to_le_bytes()[..ty.size() as usize].to_vec(),
    }
}
