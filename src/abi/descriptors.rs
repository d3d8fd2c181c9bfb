//! Descriptors, as the driver writes them and generated code reads them.

use std::mem::offset_of;

/// The largest [`Span`]. The gap below 2^32 keeps an index that wraps inside a vector outside it.
pub const MAX_SPAN_BYTES: u32 = u32::MAX - 0xFFFF;

/// Every descriptor starts at a multiple of this.
pub const DESCRIPTOR_ALIGNMENT: u32 = 16;
/// The levels of the largest image.
pub const MAX_LEVELS: usize = 15;

/// The `base` of a null descriptor that the application wrote. One that it never wrote has 0.
pub const NULL_BASE: u64 = 64;

/// Bytes that a shader may reach. All zeros is the empty span, which serves as a null descriptor.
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

/// The descriptor of an image view or a texel buffer. All zeros is the null descriptor.
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, Default)]
pub struct ImageDescriptor {
    /// The host address of the first texel.
    pub base: u64,
    /// How far accesses may reach: in bytes, or for a view too large for a [`Span`], in texels.
    pub size: u32,
    /// In texels, as are `layer_pitch` and `level_offsets`.
    pub row_padding: u32,
    pub layer_pitch: u32,
    /// The size of the first level. The samples of a multisampled image are its depth.
    pub extent: [u32; 3],
    /// The bits of the view's state, which only the `image` module understands.
    pub state: u32,
    pub layers: u32,
    pub levels: u32,
    /// The finest level that may be read, counted from the view's first.
    pub min_lod: f32,
    /// A Y′CbCr view has one level, and keeps the [heads](Self::head) of its chroma planes here.
    /// A view of compressed blocks likewise keeps the way to their decoded copies.
    pub level_offsets: [u32; MAX_LEVELS.next_power_of_two()],
}

impl ImageDescriptor {
    /// The one of `level_offsets` that no level has. For an image with sparse residency, it is how many words
    /// after `base` there is a byte for each texel, which is 255 if that is bound.
    pub const MARKS: usize = MAX_LEVELS;
    pub const HEAD_WORDS: usize = offset_of!(Self, state) / size_of::<u32>();

    /// The fields before `state`, which are enough to find the texels of the first level.
    pub fn head(&self) -> [u32; Self::HEAD_WORDS] {
        let (Self { size, row_padding, layer_pitch, .. }, [x, y, z]) = (*self, self.extent);
        let [low, high] = bytemuck::cast(self.base);
        [low, high, size, row_padding, layer_pitch, x, y, z]
    }
}

/// The descriptor of a sampler. That of a combined image sampler is the image's, then this.
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, Default)]
pub struct SamplerDescriptor {
    /// The bits of the sampler's state, which only the `image` module understands.
    pub state: u32,
    pub lod_bias: f32,
    pub min_lod: f32,
    pub max_lod: f32,
    /// The bits of each component.
    pub border: [u32; 4],
    pub max_anisotropy: f32,
}

macro_rules! any_bit_pattern {
    ($($descriptor:ty),*) => {$(
        // SAFETY: its fields are integers and floats, for which zero is a value.
        #[expect(unsafe_code)]
        unsafe impl bytemuck::Zeroable for $descriptor {}
        // SAFETY: its fields are integers and floats, for which any bits are a value.
        #[expect(unsafe_code)]
        unsafe impl bytemuck::AnyBitPattern for $descriptor {}
    )*};
}

any_bit_pattern!(Span, ImageDescriptor, SamplerDescriptor);
