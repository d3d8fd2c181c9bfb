//! Image operations whose formats and samplers are not known yet. The `image` module lowers them.

use serde::{Deserialize, Serialize};

use super::{Atomic, Builder, Expr, Function, Op, Ordering, Pointer, Space, Type, Value};
use crate::abi::{DESCRIPTOR_ALIGNMENT, ImageDescriptor, MAX_SETS, Resources, Span};

/// What [`Op::Image`] does. It has four results, the bits of a colour's components.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ImageOp {
    pub action: Action,
    /// How many coordinates it has. A sample number is a third one, as is that of a direction.
    pub dimensions: u8,
    /// Only for actions with a sampler: the others see a cube as six layers.
    pub is_cube: bool,
    pub is_arrayed: bool,
    /// Whether its first result is instead 1 if all the texels that it reads are bound, and otherwise 0.
    pub asks_residency: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    /// Without gradients, `lod` is the level of detail. With them, it is a bias.
    Sample {
        has_gradients: bool,
        compares: bool,
        has_offset: bool,
    },
    /// One component of each of the four texels that a bilinear filter would read.
    Gather {
        component: u8,
        compares: bool,
        has_offset: bool,
    },
    /// The level that the gradients select, and their level of detail.
    QueryLod,
    /// Reads a sampled image at level `lod`.
    Fetch,
    Read {
        volatile: bool,
    },
    Write {
        volatile: bool,
    },
    /// On an `I32`, `I64` or `F32`. `texel` holds two words of the value, then two of the comparator.
    Atomic(Atomic, Ordering, Type),
}

impl Action {
    pub fn has_sampler(self) -> bool {
        matches!(self, Self::Sample { .. } | Self::Gather { .. } | Self::QueryLod)
    }

    /// Whether it compares depths, and whether it has an offset.
    pub fn options(self) -> (bool, bool) {
        match self {
            Self::Sample { compares, has_offset, .. }
            | Self::Gather { compares, has_offset, .. } => (compares, has_offset),
            _ => (false, false),
        }
    }

    pub fn has_effect(self) -> bool {
        matches!(self, Self::Write { .. } | Self::Atomic(..) | Self::Read { volatile: true })
    }
}

/// The operands of an image operation, but for its descriptors. Those that it lacks stay zero.
/// With a sampler, `coordinates`, `layer` and `lod` are `F32`; without, `I32`.
#[derive(Clone, Copy)]
pub struct ImageOperands<'b> {
    pub coordinates: [Expr<'b>; 3],
    pub layer: Expr<'b>,
    pub lod: Expr<'b>,
    /// Goes with gradients.
    pub min_lod: Expr<'b>,
    /// The change of the coordinates along x, and along y.
    pub gradients: [[Expr<'b>; 3]; 2],
    /// `I32`, in texels.
    pub offset: [Expr<'b>; 3],
    /// What a depth is compared with.
    pub reference: Expr<'b>,
    /// `I32` bits.
    pub texel: [Expr<'b>; 4],
}

impl<'b> ImageOperands<'b> {
    pub fn zeros(b: &'b Builder, op: ImageOp) -> Self {
        let (integer, float) = (b.u32(0), b.float(Type::F32, 0.0));
        let coordinate = if op.action.has_sampler() { float } else { integer };
        Self {
            coordinates: [coordinate; 3],
            layer: coordinate,
            lod: coordinate,
            min_lod: float,
            gradients: [[float; 3]; 2],
            offset: [integer; 3],
            reference: float,
            texel: [integer; 4],
        }
    }

    /// The value and the comparator of an atomic.
    pub fn atomic_values(&self, ty: Type) -> [Expr<'b>; 2] {
        [0, 2].map(|first| join_words([self.texel[first], self.texel[first + 1]], ty))
    }

    /// The inverse of [`Self::to_words`].
    pub fn from_words(b: &'b Builder, op: ImageOp, words: impl Iterator<Item = Expr<'b>>) -> Self {
        let mut operands = Self::zeros(b, op);
        for (field, word) in operands.used(op).into_iter().zip(words) {
            *field = word.bitcast(field.ty());
        }
        operands
    }

    /// The `I32` bits of those that `op` has.
    pub fn to_words(mut self, op: ImageOp) -> Vec<Expr<'b>> {
        self.used(op).into_iter().map(|field| field.bits()).collect()
    }

    fn used(&mut self, op: ImageOp) -> Vec<&mut Expr<'b>> {
        use Action::*;
        let (action, dimensions) = (op.action, usize::from(op.dimensions));
        let has_gradients = matches!(action, Sample { has_gradients: true, .. } | QueryLod);
        let (compares, has_offset) = action.options();
        let mut fields: Vec<_> = self.coordinates.iter_mut().take(dimensions).collect();
        fields.extend(op.is_arrayed.then_some(&mut self.layer));
        fields.extend(matches!(action, Sample { .. } | Fetch).then_some(&mut self.lod));
        fields.extend(compares.then_some(&mut self.reference));
        if has_gradients {
            fields.push(&mut self.min_lod);
            fields.extend(self.gradients.iter_mut().flat_map(|g| g.iter_mut().take(dimensions)));
        }
        if has_offset {
            fields.extend(self.offset.iter_mut().take(dimensions));
        }
        if matches!(action, Write { .. } | Atomic(..)) {
            fields.extend(&mut self.texel);
        }
        fields
    }
}

/// The low and the high word of a value of 32 or 64 bits.
pub fn split_words(value: Expr<'_>) -> [Expr<'_>; 2] {
    match value.ty() {
        Type::I64 => [value, value >> 32].map(|word| word.resize_unsigned(Type::I32)),
        _ => [value.bits(), value.builder().u32(0)],
    }
}

/// The inverse of [`split_words`].
pub fn join_words<'b>([low, high]: [Expr<'b>; 2], ty: Type) -> Expr<'b> {
    match ty {
        Type::I64 => low.resize_unsigned(ty) | (high.resize_unsigned(ty) << 32),
        _ => low.bitcast(ty),
    }
}

/// Where a descriptor is: one more than its set in the top four bits, and its offset there in the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle(pub u32);

impl Handle {
    /// In no set, so it reads as a null descriptor. It is also what an undefined value holds.
    pub const NULL: Self = Self(0);
    const OFFSET_BITS: u32 = 28;
    const OFFSET_MASK: u32 = (1 << Self::OFFSET_BITS) - 1;

    /// `offset` is a multiple of [`DESCRIPTOR_ALIGNMENT`].
    pub fn new(set: u32, offset: u32) -> Self {
        Self((set + 1) << Self::OFFSET_BITS | (offset / DESCRIPTOR_ALIGNMENT))
    }

    pub fn set(self) -> usize {
        (self.0 >> Self::OFFSET_BITS).wrapping_sub(1) as usize
    }

    pub fn offset(self) -> u32 {
        (self.0 & Self::OFFSET_MASK) * DESCRIPTOR_ALIGNMENT
    }
}

/// The descriptors that a binding holds at regular steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DescriptorArray {
    pub first: Handle,
    /// The distance from one handle to the next.
    pub step: u8,
    pub count: u32,
}

impl DescriptorArray {
    pub const EMPTY: Self = Self { first: Handle::NULL, step: 0, count: 0 };
    pub const MAX_COUNT: u32 = (1 << 24) - 1;

    pub fn handles(self) -> impl Iterator<Item = Handle> {
        (0..self.count)
            .map(move |index| Handle(self.first.0.wrapping_add(index * u32::from(self.step))))
    }

    fn to_bits(self) -> u64 {
        u64::from(self.first.0) << 32 | u64::from(self.count) << 8 | u64::from(self.step)
    }

    fn from_bits(bits: u64) -> Self {
        Self { first: Handle((bits >> 32) as u32), step: bits as u8, count: bits as u32 >> 8 }
    }
}

/// An image or a sampler, as a value.
#[derive(Clone, Copy)]
pub struct Descriptor<'b> {
    /// The bits of a [`Handle`].
    pub handle: Expr<'b>,
    /// The `I64` bits of the [`DescriptorArray`] that it is in, unless it is null.
    pub array: Expr<'b>,
}

impl<'b> Descriptor<'b> {
    /// An element of an array. Past its end, that is the null descriptor.
    pub fn new(array: DescriptorArray, index: Expr<'b>) -> Self {
        let handle = index * u32::from(array.step) + array.first.0;
        Self {
            handle: index.ult(array.count).select(handle, Handle::NULL.0),
            array: index.builder().constant(Type::I64, array.to_bits()),
        }
    }

    pub fn null(b: &'b Builder) -> Self {
        Self::new(DescriptorArray::EMPTY, b.u32(0))
    }

    /// The memory of the descriptor.
    pub fn pointer(self) -> Pointer<'b> {
        const { assert!(std::mem::offset_of!(Resources, sets) == 0) };
        let sets = self.handle.builder().context(MAX_SETS * size_of::<Span>());
        let set = sets.index((self.handle >> Handle::OFFSET_BITS) - 1, size_of::<Span>() as u32);
        set.load_span(Space::Constant)
            .index(self.handle & Handle::OFFSET_MASK, DESCRIPTOR_ALIGNMENT)
    }
}

impl Builder {
    /// Adds an [`Op::Image`]. An action with no sampler takes [`Descriptor::null`].
    pub fn image<'b>(
        &'b self,
        op: ImageOp,
        [image, sampler]: [Descriptor<'b>; 2],
        operands: ImageOperands<'b>,
    ) -> [Expr<'b>; 4] {
        let descriptors = [image.array, sampler.array, image.handle, sampler.handle];
        self.push_with_results(Op::Image(op), &[&descriptors[..], &operands.to_words(op)].concat())
    }

    /// Adds an [`Op::Call`].
    pub fn call<'b>(&'b self, words: &[Expr<'b>]) -> [Expr<'b>; 4] {
        self.push_with_results(Op::Call, words)
    }

    /// The same, with another number of results.
    pub fn call_for<'b, const N: usize>(&'b self, words: &[Expr<'b>]) -> [Expr<'b>; N] {
        self.push_with_results(Op::Call, words)
    }

    fn push_with_results<'b, const N: usize>(&'b self, op: Op, args: &[Expr<'b>]) -> [Expr<'b>; N] {
        self.unless_suppressed(op, || {
            let all = self.push(op, Type::Void, args);
            std::array::from_fn(|index| self.push(Op::Result(index as u8), Type::I32, &[all]))
        })
    }
}

/// The descriptors and the operand words in the arguments of an [`Op::Image`].
pub fn split_arguments<'a, 'b>(args: &'a [Expr<'b>]) -> ([Descriptor<'b>; 2], &'a [Expr<'b>]) {
    ([0, 1].map(|which| Descriptor { array: args[which], handle: args[2 + which] }), &args[4..])
}

/// Few lookups wait for their own latency, so wider vectors speed them up. Many overlap by themselves, and
/// take far longer to compile for wider vectors.
pub fn has_few_lookups(function: &Function) -> bool {
    const FEW: usize = 4;
    let samples = |op| matches!(op, Op::Image(op) if op.action.has_sampler());
    function.iter().filter(|(_, inst)| samples(inst.op)).count() <= FEW
}

/// Those of the image and the sampler of an [`Op::Image`].
pub fn handles(function: &Function, operation: Value) -> [Value; 2] {
    [2, 3].map(|index| function[operation].args[index])
}

/// The bits of the coordinates of an [`Op::Image`], and of its layer if it has one.
pub fn coordinates(function: &Function, operation: Value, op: ImageOp) -> &[Value] {
    &function[operation].args[4..][..usize::from(op.dimensions) + usize::from(op.is_arrayed)]
}

/// Which descriptors the image and the sampler of an [`Op::Image`] may be, as far as that is known.
pub fn candidates(function: &Function, operation: Value) -> [Option<DescriptorArray>; 2] {
    let argument = |index: usize| function.constant(function[operation].args[index]);
    [0, 1].map(|which| match argument(2 + which) {
        Some(handle) => Some(DescriptorArray { first: Handle(handle as u32), step: 0, count: 1 }),
        None => argument(which).map(DescriptorArray::from_bits),
    })
}

/// The extent of a level of the view whose descriptor is there.
pub fn level_extent<'b>(descriptor: &Pointer<'b>, level: Expr<'b>) -> [Expr<'b>; 3] {
    let extent = descriptor.offset(std::mem::offset_of!(ImageDescriptor, extent) as u32);
    [0, 4, 8].map(|axis| {
        let side = extent.offset(axis).load(Type::I32);
        if level.constant() == Some(0) { side } else { (side >> level).smax(1) }
    })
}
