//! A descriptor as a program keeps it: two words that are looked up, and never followed.

use ash::vk::{self, DescriptorType as Type};

use super::catalog::{Catalog, Entries, ID_MASK};
use super::set::{BufferRange, Descriptor};
use super::update::null_image;
use crate::abi::NULL_BASE;
use crate::abi::heaps::ENCODED_BYTES;
use crate::host::memory::Region;
use crate::icd::address_table::AddressTable;
use crate::icd::image::sampler::Sampler;
use crate::icd::image::view::ImageView;
use crate::image::descriptor;
use crate::image::format::Format;

pub const DESCRIPTOR_BYTES: u64 = ENCODED_BYTES as u64;

/// The first word has one more than the place of its type in [`TYPES`] in its top byte, over the address
/// of a buffer or a structure, or the id of a view. The second has a range under a format, or a sampler's id.
pub type Encoded = [u64; ENCODED_BYTES as usize / 8];

const TYPES: [Type; 10] = [
    Type::SAMPLER,
    Type::COMBINED_IMAGE_SAMPLER,
    Type::SAMPLED_IMAGE,
    Type::STORAGE_IMAGE,
    Type::UNIFORM_TEXEL_BUFFER,
    Type::STORAGE_TEXEL_BUFFER,
    Type::UNIFORM_BUFFER,
    Type::STORAGE_BUFFER,
    Type::INPUT_ATTACHMENT,
    Type::ACCELERATION_STRUCTURE_KHR,
];

pub fn of_address(ty: Type, address: u64, range: u64, format: vk::Format) -> Encoded {
    [
        tag(ty) | address & ID_MASK,
        range.min(u32::MAX.into()) | u64::from(format.as_raw() as u32) << 32,
    ]
}

pub fn of_objects(
    catalog: &Catalog,
    ty: Type,
    view: Option<&ImageView>,
    sampler: Option<&Sampler>,
) -> Encoded {
    view.inspect(|view| {
        catalog.add_view(
            view.id,
            [Type::SAMPLED_IMAGE, Type::STORAGE_IMAGE].map(|ty| view.descriptor(ty)),
        )
    });
    sampler.inspect(|sampler| catalog.add_sampler(sampler.id, sampler.descriptor));
    [tag(ty) | view.map_or(0, |view| view.id), sampler.map_or(0, |sampler| sampler.id)]
}

fn tag(ty: Type) -> u64 {
    TYPES.iter().position(|&it| it == ty).map_or(0, |at| (at as u64 + 1) << ID_MASK.count_ones())
}

/// What it stands for in a binding of some type, and its own type. `None` if that is nothing.
#[inline]
pub fn decode(
    [first, second]: Encoded,
    wanted: Type,
    (entries, addresses): (&Entries, &AddressTable),
) -> Option<(Type, Descriptor)> {
    let own = *TYPES.get(((first >> ID_MASK.count_ones()) as usize).checked_sub(1)?)?;
    let (ty, name) = (if wanted == Type::MUTABLE_EXT { own } else { wanted }, first & ID_MASK);
    let sampler = || entries.samplers.get(&second).copied();
    let bytes = || addresses.region(name, second & u64::from(u32::MAX));
    let descriptor = match ty {
        Type::SAMPLER => Descriptor::Sampler(sampler()?),
        Type::ACCELERATION_STRUCTURE_KHR => Descriptor::Structure(name),
        Type::UNIFORM_BUFFER | Type::STORAGE_BUFFER => {
            let rest = if name == 0 { Region::at(NULL_BASE, 0) } else { bytes() };
            Descriptor::Buffer(BufferRange { rest, range: vk::WHOLE_SIZE })
        }
        _ if name == 0 => Descriptor::Image(null_image(), sampler()),
        Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => {
            let format = Format::of(vk::Format::from_raw((second >> 32) as i32))?;
            let is_viewable = format
                .buffer_features()
                .contains(vk::FormatFeatureFlags2::UNIFORM_TEXEL_BUFFER)
                || format.buffer_features().contains(vk::FormatFeatureFlags2::STORAGE_TEXEL_BUFFER);
            Descriptor::Image(
                is_viewable.then(|| descriptor::of_buffer(format, bytes().span()))?,
                None,
            )
        }
        _ => Descriptor::Image(
            entries.views.get(&name)?[usize::from(ty == Type::STORAGE_IMAGE)],
            sampler(),
        ),
    };
    Some((ty, descriptor))
}
