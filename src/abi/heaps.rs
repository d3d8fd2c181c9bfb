//! Descriptor heaps. Shaders see each as a set of mutable descriptors, and find their place in it as they run.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The size of every descriptor in a program's memory.
pub const ENCODED_BYTES: u32 = 16;
/// The bits of its first word that hold an address.
pub const ENCODED_ADDRESS: u64 = (1 << 56) - 1;
pub const MAX_HEAP_DESCRIPTORS: u32 = 1 << 22;
/// It has the samplers that mappings embed.
pub const EMBEDDED_SET: u32 = 2;

/// Its number is that of its set.
#[derive(Clone, Copy, PartialEq)]
pub enum Heap {
    Resources,
    Samplers,
}

impl Heap {
    /// The set whose one dynamic buffer is the heap's own bytes.
    pub fn set_of_bytes(self) -> usize {
        EMBEDDED_SET as usize + self as usize
    }
}

/// Where the variables with some set and bindings are. Programs keep these in shader binaries.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mapping {
    pub set: u32,
    pub bindings: Range<u32>,
    /// `VkSpirvResourceTypeFlagsEXT`.
    pub kinds: u32,
    pub source: MappingSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MappingSource {
    Descriptors {
        own: HeapPlace,
        /// That of a combined image sampler.
        sampler: HeapPlace,
        /// Takes the place of any sampler, with its number in [`EMBEDDED_SET`].
        embedded: Option<u32>,
    },
    /// The contents of a block.
    Contents(Datum),
    /// The same, in the heap: so far from the offset that is pushed here.
    HeapContents { offset: u32, pushed: u32 },
    /// The device address of a block or of an acceleration structure.
    Address(Datum),
}

/// In bytes, it is `offset + index × index_stride + element × array_stride`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HeapPlace {
    pub offset: u32,
    pub index: Option<Datum>,
    /// The lowest bit of the index in its word, and how many it has.
    pub index_bits: [u32; 2],
    pub index_stride: u32,
    /// `None` if each element has an index of its own.
    pub array_stride: Option<u32>,
}

/// Where a shader finds a value. All numbers are offsets in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Datum {
    Pushed(u32),
    /// In the shader's record of a binding table.
    InRecord(u32),
    /// So far from the device address that is pushed here.
    Behind {
        pushed: u32,
        offset: u32,
    },
}
