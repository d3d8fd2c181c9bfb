//! The descriptors that an entry point uses.

use std::collections::BTreeMap;
use std::fmt;

use ash::vk;
use rspirv::spirv::{Decoration, Dim, StorageClass};

use super::{Describer, Type};
use crate::abi::{self, Layout, MAX_SETS};
use crate::spirv_parse::limits::Limit;
use crate::spirv_parse::{Annotated, EntryPoint, Error, Global, Module, Problem, TypeId, TypeKind};

const SET_NUMBER: Limit = Limit::new("the number of a descriptor set", MAX_SETS as u64 - 1);
const SET_BYTES: Limit = Limit::new("the size of a descriptor set in bytes", u32::MAX as u64);
/// The room that [`layout`] gives to an array of descriptors that has no length.
const RUN_TIME_ARRAY_COUNT: u32 = 1024;

/// A variable that is reached through descriptors.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Binding {
    /// Its `DescriptorSet`.
    pub set: u32,
    /// Its `Binding`.
    pub binding: u32,
    /// The variable's name, else the block's.
    pub name: Option<String>,
    /// The type of its descriptors.
    pub descriptor_type: DescriptorType,
    /// How many descriptors it has: 1 unless it is an array, and `None` if the array has no length.
    pub count: Option<u32>,
    /// The type of what one descriptor holds.
    pub ty: Type,
    /// Whether it is a storage buffer or image, and not declared read-only.
    pub writable: bool,
}

/// The type of descriptor that a variable takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are Vulkan's")]
pub enum DescriptorType {
    Sampler,
    CombinedImageSampler,
    SampledImage,
    StorageImage,
    UniformTexelBuffer,
    StorageTexelBuffer,
    UniformBuffer,
    StorageBuffer,
    InputAttachment,
    AccelerationStructure,
}

impl DescriptorType {
    /// Its value as a `VkDescriptorType`.
    pub fn as_raw(self) -> i32 {
        self.facts().0.as_raw()
    }

    fn facts(self) -> (vk::DescriptorType, &'static str) {
        use vk::DescriptorType as Vk;
        match self {
            Self::Sampler => (Vk::SAMPLER, "sampler"),
            Self::CombinedImageSampler => (Vk::COMBINED_IMAGE_SAMPLER, "combined image sampler"),
            Self::SampledImage => (Vk::SAMPLED_IMAGE, "sampled image"),
            Self::StorageImage => (Vk::STORAGE_IMAGE, "storage image"),
            Self::UniformTexelBuffer => (Vk::UNIFORM_TEXEL_BUFFER, "uniform texel buffer"),
            Self::StorageTexelBuffer => (Vk::STORAGE_TEXEL_BUFFER, "storage texel buffer"),
            Self::UniformBuffer => (Vk::UNIFORM_BUFFER, "uniform buffer"),
            Self::StorageBuffer => (Vk::STORAGE_BUFFER, "storage buffer"),
            Self::InputAttachment => (Vk::INPUT_ATTACHMENT, "input attachment"),
            Self::AccelerationStructure => {
                (Vk::ACCELERATION_STRUCTURE_KHR, "acceleration structure")
            }
        }
    }
}

/// In words: `storage buffer`.
impl fmt::Display for DescriptorType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.facts().1)
    }
}

/// The descriptors of one variable.
struct Descriptors {
    set: u32,
    binding: u32,
    kind: DescriptorType,
    count: Option<u32>,
    contents: TypeId,
}

impl Descriptors {
    fn of(module: &Module, global: &Global) -> Option<Self> {
        use DescriptorType::*;
        let (set, binding) = module.binding_of(global)?;
        let (mut contents, mut count) = (global.ty, Some(1u32));
        while let TypeKind::Array { element, length, .. } = module[contents] {
            count = count.zip(length).map(|(outer, inner)| outer.saturating_mul(inner));
            contents = element;
        }
        let is_buffer_block =
            module.binary.is_decorated(module.type_id(contents), Decoration::BufferBlock);
        let kind = match module[contents] {
            _ if global.class == StorageClass::StorageBuffer || is_buffer_block => StorageBuffer,
            _ if global.class == StorageClass::Uniform => UniformBuffer,
            TypeKind::Sampler => Sampler,
            TypeKind::SampledImage(image) if image.dim == Dim::DimBuffer => UniformTexelBuffer,
            TypeKind::SampledImage(_) => CombinedImageSampler,
            TypeKind::Image(image) => match (image.dim, image.storage) {
                (Dim::DimSubpassData, _) => InputAttachment,
                (Dim::DimBuffer, true) => StorageTexelBuffer,
                (Dim::DimBuffer, false) => UniformTexelBuffer,
                (_, true) => StorageImage,
                (_, false) => SampledImage,
            },
            TypeKind::AccelerationStructure => AccelerationStructure,
            _ => return None,
        };
        Some(Self { set, binding, kind, count, contents })
    }
}

impl Describer<'_> {
    /// The binding of a variable, if it has one.
    pub(super) fn binding(&mut self, global: &Global) -> Result<Option<Binding>, Problem> {
        use DescriptorType::{StorageBuffer, StorageImage, StorageTexelBuffer};
        let module = self.module;
        let Some(descriptors) = Descriptors::of(module, global) else { return Ok(None) };
        let Descriptors { set, binding, kind, count, contents } = descriptors;
        let is_writable = |target| !module.binary.is_decorated(target, Decoration::NonWritable);
        let has_writable_member = module.part_count(contents).is_none_or(|members| {
            (0..members)
                .any(|index| is_writable(Annotated::member(module.type_id(contents), index)))
        });
        Ok(Some(Binding {
            set,
            binding,
            name: module.binary.name(global.id).or_else(|| self.type_name(contents)),
            descriptor_type: kind,
            count,
            ty: self.describe(contents, None)?,
            writable: matches!(kind, StorageBuffer | StorageImage | StorageTexelBuffer)
                && is_writable(global.id.into())
                && has_writable_member,
        }))
    }
}

/// A pipeline layout that suits an entry point, for compiling it without a pipeline.
pub(crate) fn layout(module: &Module, entry: &EntryPoint) -> Result<Layout, Error> {
    use DescriptorType::{CombinedImageSampler, SampledImage, Sampler};
    let mut merged = BTreeMap::new();
    for global in module.globals_of(entry) {
        let Some(new) = Descriptors::of(module, global) else { continue };
        let count = new.count.unwrap_or(RUN_TIME_ARRAY_COUNT);
        let (kind, most, _) =
            merged.entry((new.set, new.binding)).or_insert((new.kind, count, global));
        *most = count.max(*most);
        // An image and a sampler may share the descriptor that combines them.
        if *kind != new.kind && matches!(*kind, Sampler | SampledImage) {
            *kind = CombinedImageSampler;
        }
    }
    let mut layout = Layout::default();
    let mut ends = [0u64; MAX_SETS];
    for ((set, number), (kind, count, global)) in merged {
        let at_variable = |problem| module.error(global.position, problem);
        SET_NUMBER.check(set.into()).map_err(at_variable)?;
        let (set, ty) = (set as usize, kind.facts().0);
        layout.sets.resize(set + 1, Vec::new());
        let offset = ends[set] as u32;
        layout.sets[set].push(abi::Binding { number, ty, count, offset, is_partly_bound: false });
        ends[set] += u64::from(count) * u64::from(abi::descriptor_size(ty));
        SET_BYTES.check(ends[set]).map_err(at_variable)?;
    }
    Ok(layout)
}
