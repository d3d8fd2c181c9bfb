//! How shaders reach what is bound: the memory layouts that the driver fills and generated code reads.

use std::mem::offset_of;

use ash::vk;

use super::{Expr, Pointer, Type};

/// `maxBoundDescriptorSets`.
pub const MAX_SETS: usize = 8;
/// `maxPushConstantsSize`.
pub const MAX_PUSH_CONSTANT_BYTES: usize = 256;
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
    /// Of the first level. The samples of a multisampled image are its depth.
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
    pub const HEAD_WORDS: usize = offset_of!(Self, state) / size_of::<u32>();

    /// The fields before `state`, which are enough to find the texels of the first level.
    pub fn head(&self) -> [u32; Self::HEAD_WORDS] {
        let (Self { size, row_padding, layer_pitch, .. }, [x, y, z]) = (*self, self.extent);
        let [low, high] = bytemuck::cast(self.base);
        [low, high, size, row_padding, layer_pitch, x, y, z]
    }

    /// The extent of a level of the view whose descriptor is there.
    pub fn extent_at<'b>(descriptor: &Pointer<'b>, level: Expr<'b>) -> [Expr<'b>; 3] {
        [0, 4, 8].map(|axis| {
            let side = descriptor.offset(offset_of!(Self, extent) as u32 + axis).load(Type::I32);
            if level.constant() == Some(0) { side } else { (side >> level).smax(1) }
        })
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

/// What `Op::Call` calls, and a pointer that only that function uses.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Callee {
    /// Takes the context, the frame, and a bit for each active lane.
    pub function: Option<unsafe extern "C" fn(*const Resources, *mut CallFrame, u64)>,
    pub data: usize,
}

/// The operands and results of an `Op::Call`, each with a word for every lane.
#[repr(C)]
pub struct CallFrame {
    pub results: [CallRow; 4],
    pub words: [CallRow; Self::MAX_WORDS],
}

impl CallFrame {
    pub const MAX_WORDS: usize = 20;
}

/// As long as the widest vector.
pub type CallRow = [u32; 64];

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
    /// Set for code that calls.
    pub callee: Callee,
    /// The address of a `check::Monitor`, for code that `check` has instrumented.
    pub monitor: u64,
    /// Bytes never pushed are zero.
    pub push_constants: [u8; MAX_PUSH_CONSTANT_BYTES],
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            sets: Default::default(),
            dynamic: Default::default(),
            allocations: Span::default(),
            callee: Callee::default(),
            monitor: 0,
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
