//! The entry points of descriptor heaps. A heap is decoded like a descriptor buffer with one mutable binding.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::encoding::{self, Encoded};
use super::layout::SetLayout;
use super::set::{Descriptor, DescriptorSet};
use crate::abi::SamplerDescriptor;
use crate::abi::heaps::{ENCODED_ADDRESS, Heap};
use crate::icd::command::CommandBuffer;
use crate::icd::command::binding::bind_points;
use crate::icd::device::Device;
use crate::icd::error::{Error, Result, check_limit};
use crate::icd::ffi::{Count, List, Out, Ref, Shared, Unused, Valid, members};
use crate::icd::image::sampler::{self, Sampler};
use crate::icd::image::view::ImageView;
use crate::icd::newer::vk::{self, DescriptorType as Type, ShaderStageFlags as Stages};

pub const MAX_EMBEDDED_SAMPLERS: u32 = 4096;

/// A sampler's descriptor as plain data.
pub type SamplerWords = [u32; size_of::<SamplerDescriptor>() / 4];

/// What a device has once it uses heaps.
pub struct Heaps {
    layout: Shared<SetLayout>,
    embedded: Shared<DescriptorSet>,
    /// The place of each sampler in that set.
    numbers: Mutex<FxHashMap<SamplerWords, u32>>,
}

impl Heaps {
    pub fn new() -> Result<Self> {
        let layout = Shared::new(SetLayout::of_heap());
        let embedded = Shared::new(DescriptorSet::new(layout.clone(), MAX_EMBEDDED_SAMPLERS)?);
        Ok(Self { layout, embedded, numbers: Mutex::default() })
    }

    /// Its number. Equal samplers share one, which lasts as long as the device.
    pub fn embed(&self, sampler: SamplerWords) -> Result<u32> {
        let mut numbers = self.numbers.lock().unwrap();
        if let Some(&number) = numbers.get(&sampler) {
            return Ok(number);
        }
        let number = numbers.len() as u32;
        check_limit(
            "the number of embedded samplers",
            (number + 1).into(),
            MAX_EMBEDDED_SAMPLERS.into(),
        )?;
        // SAFETY: the lock keeps other writers away, and no shader has this number yet.
        let writer = unsafe { self.embedded.shared_writer() };
        for place in self.layout.places(0, number).take(1) {
            writer
                .write(place.holding(Type::SAMPLER), Descriptor::Sampler(bytemuck::cast(sampler)));
        }
        numbers.insert(sampler, number);
        Ok(number)
    }
}

pub fn sampler_words(info: Valid<vk::SamplerCreateInfo>) -> SamplerWords {
    let SamplerDescriptor {
        state,
        lod_bias,
        min_lod,
        max_lod,
        border: [r, g, b, a],
        max_anisotropy,
    } = sampler::descriptor(info);
    let [bias, least, most, anisotropy] =
        [lod_bias, min_lod, max_lod, max_anisotropy].map(f32::to_bits);
    [state, bias, least, most, r, g, b, a, anisotropy, 0, 0, 0]
}

members! {
    vk::ResourceDescriptorInfoEXT<'a> {
        image: Option<Valid<'a, vk::ImageDescriptorInfoEXT<'a>>> = data,
        texels: Option<Valid<'a, vk::TexelBufferDescriptorInfoEXT<'a>>> = data,
        range: Option<Valid<'a, vk::DeviceAddressRangeKHR>> = data,
    }
    vk::ImageDescriptorInfoEXT<'a> { view: Valid<'a, vk::ImageViewCreateInfo<'a>> = p_view }
    vk::HostAddressRangeConstEXT { bytes: &'a [u8] = address[size] }
    vk::CommandBufferInheritanceDescriptorHeapInfoEXT<'a> {
        samplers: Option<Valid<'a, vk::BindHeapInfoEXT<'a>>> = p_sampler_heap_bind_info,
        resources: Option<Valid<'a, vk::BindHeapInfoEXT<'a>>> = p_resource_heap_bind_info,
    }
}

pub fn write_samplers(
    device: Ref<Device>,
    _: Count,
    infos: List<vk::SamplerCreateInfo>,
    targets: &[vk::HostAddressRangeEXT],
) -> Result<()> {
    for (info, target) in infos.iter().zip(targets) {
        let sampler =
            Sampler { descriptor: sampler::descriptor(info), id: id_of(sampler_words(info)) };
        write(target, encoding::of_objects(&device.catalog, Type::SAMPLER, None, Some(&sampler)))?;
    }
    Ok(())
}

pub fn write_resources(
    device: Ref<Device>,
    _: Count,
    infos: List<vk::ResourceDescriptorInfoEXT>,
    targets: &[vk::HostAddressRangeEXT],
) -> Result<()> {
    infos.iter().zip(targets).try_for_each(|(info, target)| write(target, encode(&device, info)?))
}

fn encode(device: &Device, info: Valid<vk::ResourceDescriptorInfoEXT>) -> Result<Encoded> {
    let (range, format) = match info.ty {
        Type::SAMPLED_IMAGE | Type::STORAGE_IMAGE | Type::INPUT_ATTACHMENT => {
            let view = info.image().map(|it| catalogued_view(device, it.view())).transpose()?;
            return Ok(encoding::of_objects(&device.catalog, info.ty, view.as_ref(), None));
        }
        Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => {
            info.texels().map(|it| (it.address_range, it.format)).unwrap_or_default()
        }
        _ => (info.range().as_deref().copied().unwrap_or_default(), vk::Format::UNDEFINED),
    };
    Ok(encoding::of_address(info.ty, range.address, range.size, format))
}

/// Its entry in the catalog lasts as long as its image.
fn catalogued_view(device: &Device, info: Valid<vk::ImageViewCreateInfo>) -> Result<ImageView> {
    let mut view = ImageView::new(info, 0)?;
    let contents = [Type::SAMPLED_IMAGE, Type::STORAGE_IMAGE].map(|ty| {
        let it = view.descriptor(ty);
        (it.head(), it.state, it.layers, it.levels, it.min_lod.to_bits(), it.level_offsets)
    });
    view.id = id_of((info.image, contents));
    device.catalog.tie_to(&view.image, view.id);
    Ok(view)
}

/// There is no object to number, so equal descriptors share an entry.
fn id_of(contents: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(contents) & ENCODED_ADDRESS
}

fn write(target: &vk::HostAddressRangeEXT, encoded: Encoded) -> Result<()> {
    if target.size < size_of_val(&encoded) {
        return Err(Error::Usage("there is too little room for a descriptor"));
    }
    // SAFETY: Vulkan requires so many bytes there.
    unsafe { target.address.cast::<Encoded>().write_unaligned(encoded) };
    Ok(())
}

pub fn bind_resources(commands: Ref<CommandBuffer>, info: Valid<vk::BindHeapInfoEXT>) {
    bind(&commands, Heap::Resources, &info);
}

pub fn bind_samplers(commands: Ref<CommandBuffer>, info: Valid<vk::BindHeapInfoEXT>) {
    bind(&commands, Heap::Samplers, &info);
}

/// For a secondary that has just been begun.
pub fn inherit(
    commands: &CommandBuffer,
    info: Valid<vk::CommandBufferInheritanceDescriptorHeapInfoEXT>,
) {
    info.resources().inspect(|it| bind(commands, Heap::Resources, it));
    info.samplers().inspect(|it| bind(commands, Heap::Samplers, it));
}

fn bind(commands: &CommandBuffer, heap: Heap, info: &vk::BindHeapInfoEXT) {
    let bytes = commands.addresses.region(info.heap_range.address, info.heap_range.size);
    commands.record_with(|recorder| {
        let heaps = commands.catalog.heaps()?;
        bind_points(Stages::ALL).try_for_each(|point| {
            recorder.bind_encoded_set(point, heap as usize, heaps.layout.clone(), bytes);
            recorder.bind_set(
                point,
                heap.set_of_bytes(),
                heaps.embedded.clone(),
                [bytes.span()].into(),
            )
        })
    });
}

pub fn push_data(commands: Ref<CommandBuffer>, info: Valid<vk::PushDataInfoEXT>) {
    let bytes = info.part(|it| &it.data).bytes();
    commands
        .record_with(|recorder| recorder.push_constants(Stages::ALL, info.offset as usize, bytes));
}

pub fn get_descriptor_size(_: Unused<vk::PhysicalDevice>, _: Unused<Type>) -> u64 {
    encoding::DESCRIPTOR_BYTES
}

/// A sampler has its own border colour, so any index will do.
pub fn register_border_color(
    _: Ref<Device>,
    _: Unused<*const vk::SamplerCustomBorderColorCreateInfoEXT>,
    is_requested: bool,
    index: Out<u32>,
) -> Result<()> {
    if !is_requested {
        index.set(0);
    }
    Ok(())
}

pub fn unregister_border_color(_: Ref<Device>, _: Unused<u32>) {}

pub fn capture_images(
    _: Ref<Device>,
    _: Unused<u32>,
    _: Unused<*const vk::Image>,
    _: Unused<*mut vk::HostAddressRangeEXT>,
) -> Result<()> {
    Err(Error::Feature("descriptor_heap_capture_replay".into()))
}
