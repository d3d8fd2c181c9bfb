//! How shaders reach what is bound: the memory layouts that the driver fills and generated code reads.

use ash::vk;

/// `maxBoundDescriptorSets`.
pub const MAX_SETS: usize = 8;
/// `maxPushConstantsSize`.
pub const MAX_PUSH_CONSTANT_BYTES: usize = 256;
/// The largest [`Span`]. The gap below 2^32 keeps an index that wraps inside a vector outside it.
pub const MAX_SPAN_BYTES: u32 = u32::MAX - 0xFFFF;

/// Bytes that a shader may reach. All zeros is the empty span, which is also a null descriptor.
///
/// The descriptor of a uniform or storage buffer is a `Span`. Narrow values are gathered as whole
/// words, so every aligned 4-byte word that overlaps the span must be readable.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The host address of the first byte.
    pub base: u64,
    /// At most [`MAX_SPAN_BYTES`].
    pub size: u32,
}

/// Everything bound at one bind point.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Resources {
    /// The descriptor memory of each set.
    pub sets: [Span; MAX_SETS],
    /// For each set, its dynamic buffers as an array of [`Span`] with the offsets applied.
    pub dynamic: [Span; MAX_SETS],
    /// An array of [`Span`]. A buffer device address is `slot << 32 | offset`; slot 0 is empty.
    pub allocations: Span,
    /// Bytes never pushed are zero.
    pub push_constants: [u8; MAX_PUSH_CONSTANT_BYTES],
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            sets: Default::default(),
            dynamic: Default::default(),
            allocations: Span::default(),
            push_constants: [0; MAX_PUSH_CONSTANT_BYTES],
        }
    }
}

/// The context of a compute kernel.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Dispatch {
    /// Comes first in the context of every stage.
    pub resources: Resources,
    /// `NumWorkgroups`.
    pub group_count: [u32; 3],
}

/// Where each binding's descriptors are: all that the compiler needs of a pipeline layout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The bindings of each set, in ascending order.
    pub sets: Vec<Vec<Binding>>,
}

impl Layout {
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
    /// Where the first descriptor is: in [`Resources::dynamic`] for dynamic buffers, and otherwise
    /// in [`Resources::sets`]. An inline uniform block's bytes stand there themselves.
    pub offset: u32,
}

/// The bytes from one descriptor of this type to the next.
pub fn descriptor_size(ty: vk::DescriptorType) -> u32 {
    match ty {
        vk::DescriptorType::INLINE_UNIFORM_BLOCK => 1,
        _ => size_of::<Span>() as u32,
    }
}
