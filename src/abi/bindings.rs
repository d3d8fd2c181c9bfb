//! Where in a set each binding's descriptors are.

use ash::vk;

use super::heaps::Mapping;
use super::{ImageDescriptor, SamplerDescriptor, Span};

/// Where each binding's descriptors are: all that the compiler needs of a pipeline layout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The bindings of each set, in ascending order.
    pub sets: Vec<Vec<Binding>>,
    /// Those of one shader, if it uses descriptor heaps in place of sets.
    pub mappings: Option<Vec<Mapping>>,
}

impl Layout {
    /// With independent sets, each part of a pipeline may know only those that its shaders use.
    pub fn include(&mut self, other: &Self) {
        self.sets.resize(self.sets.len().max(other.sets.len()), Vec::new());
        for (set, given) in self.sets.iter_mut().zip(&other.sets) {
            if set.len() < given.len() {
                set.clone_from(given);
            }
        }
    }

    /// The binding with these numbers.
    pub fn binding(&self, set: u32, binding: u32) -> Option<&Binding> {
        let bindings = self.sets.get(set as usize)?;
        bindings.binary_search_by_key(&binding, |b| b.number).ok().map(|at| &bindings[at])
    }
}

/// One binding of a descriptor set layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Binding {
    /// The `Binding` decoration that it serves.
    pub number: u32,
    /// The type of its descriptors.
    pub ty: vk::DescriptorType,
    /// How many descriptors, at most; for an inline uniform block, how many bytes.
    pub count: u32,
    /// Where the first descriptor is: in `Resources::dynamic` for dynamic buffers, and otherwise
    /// in `Resources::sets`. An inline uniform block's bytes stand there themselves.
    pub offset: u32,
    /// Whether a descriptor may be stale, or be updated at any moment, unless an invocation uses it.
    pub is_partly_bound: bool,
}

/// The bytes from one descriptor of this type to the next.
pub fn descriptor_size(ty: vk::DescriptorType) -> u32 {
    use vk::DescriptorType as D;
    let bytes = match ty {
        D::INLINE_UNIFORM_BLOCK => 1,
        D::SAMPLER => size_of::<SamplerDescriptor>(),
        // A mutable descriptor has a buffer or an image first, and a sampler after that. So a shader
        // that takes it for the wrong type never mistakes other bits for an address.
        D::COMBINED_IMAGE_SAMPLER | D::MUTABLE_EXT => {
            size_of::<ImageDescriptor>() + size_of::<SamplerDescriptor>()
        }
        D::SAMPLED_IMAGE | D::STORAGE_IMAGE | D::INPUT_ATTACHMENT => size_of::<ImageDescriptor>(),
        D::UNIFORM_TEXEL_BUFFER | D::STORAGE_TEXEL_BUFFER => size_of::<ImageDescriptor>(),
        _ => size_of::<Span>(),
    };
    bytes as u32
}
