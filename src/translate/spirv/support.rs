//! Which parts of SPIR-V Softlane runs, and what it calls the others.

use rspirv::grammar::INSTRUCTION_TABLE;
use rspirv::spirv::{AddressingModel, Capability, ExecutionModel, Op};

use super::{Result, limits};
use crate::spirv_parse::{EntryPoint, Error, Module, Problem, invalid};

/// The capabilities that a module may declare. Those of images and of other stages are harmless
/// until an instruction uses them, and one module may serve several stages.
#[rustfmt::skip]
const CAPABILITIES: &[Capability] = {
    use Capability::*;
    &[
        Matrix, Shader, Linkage, Float16, Float64, Int8, Int16, Int64, DeviceGroup, ExpectAssumeKHR,
        ShaderClockKHR, VulkanMemoryModel, VulkanMemoryModelDeviceScope,
        // Memory
        StorageBuffer16BitAccess, UniformAndStorageBuffer16BitAccess, StoragePushConstant16,
        StorageBuffer8BitAccess, UniformAndStorageBuffer8BitAccess, StoragePushConstant8,
        VariablePointersStorageBuffer, VariablePointers, PhysicalStorageBufferAddresses,
        WorkgroupMemoryExplicitLayoutKHR, WorkgroupMemoryExplicitLayout8BitAccessKHR,
        WorkgroupMemoryExplicitLayout16BitAccessKHR,
        Int64Atomics, AtomicFloat32AddEXT, AtomicFloat64AddEXT, AtomicFloat32MinMaxEXT,
        AtomicFloat64MinMaxEXT, UntypedPointersKHR, DescriptorHeapEXT,
        // Arithmetic
        DenormPreserve, SignedZeroInfNanPreserve, RoundingModeRTE, FloatControls2,
        DenormFlushToZero, RoundingModeRTZ, BFloat16TypeKHR, BFloat16DotProductKHR,
        ReplicatedCompositesEXT, ComputeDerivativeGroupQuadsKHR, ComputeDerivativeGroupLinearKHR,
        DotProduct, DotProductInputAll, DotProductInput4x8Bit, DotProductInput4x8BitPacked,
        CooperativeMatrixKHR,
        // Subgroups
        GroupNonUniform, GroupNonUniformVote, GroupNonUniformArithmetic, GroupNonUniformBallot,
        GroupNonUniformShuffle, GroupNonUniformShuffleRelative, GroupNonUniformClustered,
        GroupNonUniformQuad, GroupNonUniformRotateKHR, QuadControlKHR, SubgroupBallotKHR,
        SubgroupVoteKHR, GroupNonUniformPartitionedEXT,
        // Arrays of descriptors
        ShaderNonUniform, RuntimeDescriptorArray,
        UniformBufferArrayDynamicIndexing, UniformBufferArrayNonUniformIndexing,
        StorageBufferArrayDynamicIndexing, StorageBufferArrayNonUniformIndexing,
        SampledImageArrayDynamicIndexing, SampledImageArrayNonUniformIndexing,
        StorageImageArrayDynamicIndexing, StorageImageArrayNonUniformIndexing,
        InputAttachmentArrayDynamicIndexing, InputAttachmentArrayNonUniformIndexing,
        UniformTexelBufferArrayDynamicIndexing, UniformTexelBufferArrayNonUniformIndexing,
        StorageTexelBufferArrayDynamicIndexing, StorageTexelBufferArrayNonUniformIndexing,
        // Images
        Sampled1D, Image1D, SampledBuffer, ImageBuffer, SampledCubeArray, ImageCubeArray,
        ImageMSArray, StorageImageMultisample, StorageImageExtendedFormats, ImageQuery,
        ImageGatherExtended, StorageImageReadWithoutFormat, StorageImageWriteWithoutFormat, MinLod,
        Int64ImageEXT, SparseResidency,
        // Other stages
        Geometry, GeometryPointSize, Tessellation, TessellationPointSize, ClipDistance,
        CullDistance, SampleRateShading, InputAttachment, DerivativeControl, InterpolationFunction,
        MultiViewport, MultiView, DrawParameters, ShaderLayer, ShaderViewportIndex,
        ShaderViewportIndexLayerEXT, DemoteToHelperInvocation, StorageInputOutput16,
        StencilExportEXT, SampleMaskPostDepthCoverage, FragmentShaderSampleInterlockEXT,
        FragmentShaderPixelInterlockEXT,
        TransformFeedback, GeometryStreams, MeshShadingEXT, FragmentBarycentricKHR,
        // glslang declares this with the built-ins of a mesh's primitives, used or not.
        FragmentShadingRateKHR,
        // Rays
        RayQueryKHR, RayTracingKHR, RayTraversalPrimitiveCullingKHR, RayCullMaskKHR,
        RayQueryPositionFetchKHR, RayTracingPositionFetchKHR,
    ]
};

/// Refuses the capabilities and addressing models that Softlane lacks.
pub fn check_declarations(module: &Module) -> Result<(), Error> {
    for inst in module.binary.declared(Op::Capability) {
        let feature = match Capability::from_u32(inst.operands[0]) {
            Some(capability) if CAPABILITIES.contains(&capability) => continue,
            Some(capability) => feature_name(capability),
            None => format!("capability {}", inst.operands[0]),
        };
        return Err(module.error(inst.position, Problem::Unsupported(feature)));
    }
    for inst in module.binary.declared(Op::MemoryModel) {
        use AddressingModel::{Logical, PhysicalStorageBuffer64};
        if !matches!(
            AddressingModel::from_u32(inst.operands[0]),
            Some(Logical | PhysicalStorageBuffer64)
        ) {
            let problem = invalid!("Vulkan does not allow this addressing model");
            return Err(module.error(inst.position, problem));
        }
    }
    Ok(())
}

/// Checks the stage, and returns the workgroup size. A stage without one counts as one invocation.
pub fn check_entry_point(entry: &EntryPoint, draws: bool) -> Result<[u32; 3]> {
    use ExecutionModel::*;
    let size = match (entry.model, entry.workgroup_size) {
        (GLCompute, Some(size)) if !draws => size,
        (TaskEXT | MeshEXT, Some(size)) if draws => size,
        (Vertex | TessellationControl | TessellationEvaluation | Geometry | Fragment, _)
            if draws =>
        {
            [1; 3]
        }
        _ => return Err(Problem::Unsupported(format!("the {:?} stage", entry.model))),
    };
    if size.contains(&0) {
        return Err(invalid!("its workgroup size, {size:?}, has no invocations"));
    }
    let invocations = size.iter().fold(1u64, |product, &n| product.saturating_mul(n.into()));
    limits::INVOCATIONS.check(invocations).map(|()| size)
}

/// The refusal of an instruction or a type that the translator does not know.
pub fn refuse(op: Op) -> Problem {
    let capabilities = INSTRUCTION_TABLE.get(op).capabilities;
    match capabilities.iter().find(|capability| !CAPABILITIES.contains(capability)) {
        Some(&capability) => Problem::Unsupported(feature_name(capability)),
        None => invalid!("a shader of this stage cannot use it here"),
    }
}

fn feature_name(capability: Capability) -> String {
    format!("the capability {capability:?}")
}
