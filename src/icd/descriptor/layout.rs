//! Descriptor set layouts and pipeline layouts: where each descriptor is.

use ash::vk::{self, DescriptorBindingFlags as Flags, DescriptorType};

use crate::abi::heaps::MAX_HEAP_DESCRIPTORS;
use crate::abi::{
    Binding, DESCRIPTOR_ALIGNMENT, ImageDescriptor, Layout, MAX_SETS, MAX_SPAN_BYTES,
    SamplerDescriptor, descriptor_size,
};
use crate::icd::device::Device;
use crate::icd::error::{Error, Result, check_limit};
use crate::icd::ffi::{Allocator, List, Object, Objects, Out, Output, Ref, Shared, Valid, members};
use crate::icd::image::sampler::Sampler;
use crate::icd::physical_device::limits::{MAX_DESCRIPTORS, MAX_INLINE_UNIFORM_BLOCK_BYTES};

pub struct SetLayout {
    /// In ascending order.
    pub bindings: Vec<Binding>,
    /// How many dynamic buffers there are.
    pub dynamic_count: usize,
    /// The immutable samplers, each with its offset, in ascending order.
    pub samplers: Vec<(u64, SamplerDescriptor)>,
    bytes: u64,
    /// The binding whose count is chosen for each set. It is the last, also in memory.
    variable: Option<Binding>,
}

impl Object for SetLayout {
    type Handle = vk::DescriptorSetLayout;
}

members! {
    vk::DescriptorSetLayoutCreateInfo<'a> {
        bindings: List<'a, vk::DescriptorSetLayoutBinding<'a>> = p_bindings[binding_count],
    }
    vk::DescriptorSetLayoutBinding<'a> {
        samplers: Objects<'a, Sampler> = p_immutable_samplers[descriptor_count],
    }
    vk::DescriptorSetLayoutBindingFlagsCreateInfo<'a> {
        flags: &'a [Flags] = p_binding_flags[binding_count],
    }
    vk::PipelineLayoutCreateInfo<'a> {
        sets: Objects<'a, SetLayout> = p_set_layouts[set_layout_count],
    }
}

impl SetLayout {
    fn new(info: Valid<vk::DescriptorSetLayoutCreateInfo>) -> Result<Self> {
        let flags = info.next::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>();
        let flags = flags.map(|flags| flags.flags()).unwrap_or_default();
        let each_flags = flags.iter().copied().chain(std::iter::repeat(Flags::empty()));
        let mut declared: Vec<_> = info.bindings().iter().zip(each_flags).collect();
        declared.sort_by_key(|(binding, _)| binding.binding);
        let (mut bytes, mut dynamic_bytes) = (0, 0);
        let mut bindings = Vec::with_capacity(declared.len());
        let mut samplers = Vec::new();
        for (binding, flags) in declared {
            let (ty, count) = (binding.descriptor_type, binding.descriptor_count);
            let end: &mut u64 = if is_dynamic(ty) { &mut dynamic_bytes } else { &mut bytes };
            let offset = end.next_multiple_of(DESCRIPTOR_ALIGNMENT.into());
            *end = offset + array_bytes(ty, count);
            check_limit("the size of a descriptor set in bytes", *end, MAX_SPAN_BYTES.into())?;
            bindings.push(Binding {
                number: binding.binding,
                ty,
                count,
                offset: offset as u32,
                is_partly_bound: flags.contains(Flags::PARTIALLY_BOUND),
            });
            if let Some(first) = sampler_offset(ty).map(|inside| offset + inside) {
                let offsets = (first..).step_by(descriptor_size(ty) as usize);
                samplers.extend(
                    offsets.zip(binding.samplers().iter().map(|sampler| sampler.descriptor)),
                );
            }
        }
        let has_variable = flags.iter().any(|it| it.contains(Flags::VARIABLE_DESCRIPTOR_COUNT));
        let variable = bindings.last().copied().filter(|_| has_variable);
        let dynamic = bindings.iter().filter(|binding| is_dynamic(binding.ty));
        let dynamic_count = dynamic.map(|binding| binding.count as usize).sum();
        Ok(Self { bindings, dynamic_count, samplers, bytes, variable })
    }

    pub fn of_heap() -> Self {
        let (ty, count) = (DescriptorType::MUTABLE_EXT, MAX_HEAP_DESCRIPTORS);
        let only = Binding { number: 0, ty, count, offset: 0, is_partly_bound: true };
        Self {
            bindings: vec![only],
            dynamic_count: 0,
            samplers: Vec::new(),
            bytes: array_bytes(ty, count),
            variable: Some(only),
        }
    }

    /// The size of a set's descriptor memory.
    pub fn set_bytes(&self, variable_count: u32) -> u64 {
        self.variable.map_or(self.bytes, |last| {
            u64::from(last.offset) + array_bytes(last.ty, variable_count.min(last.count))
        })
    }

    /// The places of consecutive descriptors from this one on. They run on into later bindings.
    pub fn places(&self, binding: u32, element: u32) -> impl Iterator<Item = Place> {
        let first = self.bindings.partition_point(|other| other.number < binding);
        let mut skipped = element;
        self.bindings[first..].iter().flat_map(move |binding| {
            let start = skipped.min(binding.count);
            skipped -= start;
            let size = descriptor_size(binding.ty);
            // An update reaches only as far as an immutable sampler.
            let writable = sampler_offset(binding.ty).filter(|inside| {
                let first = u64::from(binding.offset) + inside;
                self.samplers.binary_search_by_key(&first, |sampler| sampler.0).is_ok()
            });
            (start..binding.count).map(move |element| {
                let offset = binding.offset + element * size;
                match is_dynamic(binding.ty) {
                    true => Place::Dynamic((offset / size) as usize),
                    false => Place::Memory {
                        ty: binding.ty,
                        offset: offset.into(),
                        size: writable.unwrap_or(size.into()),
                    },
                }
            })
        })
    }
}

/// Where one descriptor of a set is, or one byte of an inline uniform block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Memory {
        ty: DescriptorType,
        offset: u64,
        /// How much of it an update may write.
        size: u64,
    },
    /// An index among the set's dynamic buffers.
    Dynamic(usize),
}

impl Place {
    /// The part of a mutable descriptor that one of type `ty` takes. Any other stays as it is.
    pub fn holding(self, ty: DescriptorType) -> Self {
        let Self::Memory { ty: DescriptorType::MUTABLE_EXT, offset, .. } = self else {
            return self;
        };
        let start = if ty == DescriptorType::SAMPLER { size_of::<ImageDescriptor>() } else { 0 };
        let size = descriptor_size(ty).min(descriptor_size(DescriptorType::MUTABLE_EXT)).into();
        Self::Memory { ty, offset: offset + start as u64, size }
    }
}

/// Where the sampler is in a descriptor that has one: at its end.
pub fn sampler_offset(ty: DescriptorType) -> Option<u64> {
    matches!(ty, DescriptorType::SAMPLER | DescriptorType::COMBINED_IMAGE_SAMPLER)
        .then(|| u64::from(descriptor_size(ty)) - size_of::<SamplerDescriptor>() as u64)
}

fn is_dynamic(ty: DescriptorType) -> bool {
    matches!(ty, DescriptorType::UNIFORM_BUFFER_DYNAMIC | DescriptorType::STORAGE_BUFFER_DYNAMIC)
}

fn array_bytes(ty: DescriptorType, count: u32) -> u64 {
    u64::from(descriptor_size(ty)) * u64::from(count)
}

pub fn create_set_layout(
    _: Ref<Device>,
    info: Valid<vk::DescriptorSetLayoutCreateInfo>,
    _: Allocator,
    out: Out<vk::DescriptorSetLayout>,
) -> Result<()> {
    out.create(SetLayout::new(info)?);
    Ok(())
}

pub fn get_support(
    _: Ref<Device>,
    info: Valid<vk::DescriptorSetLayoutCreateInfo>,
    out: Output<vk::DescriptorSetLayoutSupport>,
) {
    let layout = SetLayout::new(info).ok();
    let most = |last: Binding| match last.ty {
        DescriptorType::INLINE_UNIFORM_BLOCK => MAX_INLINE_UNIFORM_BLOCK_BYTES,
        ty => MAX_DESCRIPTORS.min((MAX_SPAN_BYTES - last.offset) / descriptor_size(ty)),
    };
    out.set(vk::DescriptorSetLayoutSupport::default().supported(layout.is_some()));
    out.set_next(vk::DescriptorSetVariableDescriptorCountLayoutSupport {
        max_variable_descriptor_count: layout.and_then(|layout| layout.variable).map_or(0, most),
        ..Default::default()
    });
}

pub struct PipelineLayout {
    /// The layout of a pipeline library may leave some sets out.
    pub sets: Vec<Option<Shared<SetLayout>>>,
    /// The bindings of those sets, as the compiler wants them.
    pub resources: Layout,
}

impl Object for PipelineLayout {
    type Handle = vk::PipelineLayout;
}

impl PipelineLayout {
    pub fn set(&self, index: usize) -> Result<&Shared<SetLayout>> {
        self.sets
            .get(index)
            .and_then(Option::as_ref)
            .ok_or(Error::Usage("the layout has no such set"))
    }

    pub fn new(sets: Objects<SetLayout>) -> Result<Self> {
        let sets: Vec<_> = sets.iter_nullable().map(|set| Some(set?.share())).collect();
        check_limit("the number of descriptor sets", sets.len() as u64, MAX_SETS as u64)?;
        let bindings =
            sets.iter().map(|set| set.as_ref().map_or(Vec::new(), |it| it.bindings.clone()));
        Ok(Self { resources: Layout { sets: bindings.collect(), mappings: None }, sets })
    }
}

pub fn create_pipeline_layout(
    _: Ref<Device>,
    info: Valid<vk::PipelineLayoutCreateInfo>,
    _: Allocator,
    out: Out<vk::PipelineLayout>,
) -> Result<()> {
    out.create(PipelineLayout::new(info.sets())?);
    Ok(())
}
