//! Code that finds, reads and writes single texels of a view whose state is known.

use std::mem::offset_of;

use super::format::Ycbcr;
use super::layout::{PLANE_TAIL_BYTES, emit_row_pitch};
use super::state::{Swizzle, ViewState};
use super::texel::{self, Color};
use crate::abi::{ImageDescriptor, MAX_LEVELS, MAX_SPAN_BYTES};
use crate::ir::image::{self, Action, ImageOp, ImageOperands};
use crate::ir::{Builder, Expr, Pointer, Space, Type};

/// The greatest side of an image.
const MAX_SIDE: u32 = 1 << (MAX_LEVELS - 1);
/// A larger view is *huge*. The longest row, of the largest texels, fits between this and the end of a span.
pub const MAX_SMALL_VIEW_BYTES: u32 = MAX_SPAN_BYTES - 32 * MAX_SIDE;

pub struct View<'b> {
    pub state: ViewState,
    /// To an [`ImageDescriptor`].
    pub descriptor: Pointer<'b>,
}

/// One level of one layer. Texels are numbered from the start of the view.
#[derive(Clone, Copy)]
pub struct Level<'b> {
    pub extent: [Expr<'b>; 3],
    pub row_pitch: Expr<'b>,
    first: Expr<'b>,
    /// Whether all lanes are expected to have this level. It changes no result.
    pub is_shared: bool,
}

impl<'b> Level<'b> {
    /// The same level, this many texels further on.
    pub fn further(self, texels: Expr<'b>) -> Self {
        Self { first: self.first + texels, ..self }
    }

    /// The number of a texel. Missing coordinates are 0.
    pub fn index(&self, coordinates: &[Expr<'b>]) -> Expr<'b> {
        match *coordinates {
            [] => self.first,
            [x] => self.first + x,
            [x, y] => self.first + y * self.row_pitch + x,
            [x, y, z, ..] => self.index(&[x, z * self.extent[1] + y]),
        }
    }
}

impl<'b> View<'b> {
    pub fn builder(&self) -> &'b Builder {
        self.descriptor.base().builder()
    }

    /// The luma of a Y′CbCr view. Any other view is its own.
    pub fn luma(&self) -> Self {
        let state = ViewState { format: self.state.format.luma(), ..self.state };
        Self { state, descriptor: self.descriptor.clone() }
    }

    /// The blue (0) or red (1) plane of a Y′CbCr view. Only texels of its first level can be found.
    pub fn chroma(&self, ycbcr: Ycbcr, which: usize) -> Self {
        let heads = offset_of!(ImageDescriptor, level_offsets);
        let head = heads + which * ImageDescriptor::HEAD_WORDS * size_of::<u32>();
        let state = ViewState { is_huge: self.state.is_huge, ..ViewState::plain(ycbcr.chroma()) };
        Self { state, descriptor: self.descriptor.offset(head as u32) }
    }

    /// An `F32`: the finest level that may be read.
    pub fn min_lod(&self) -> Expr<'b> {
        match self.state.has_min_lod {
            true => self.field(offset_of!(ImageDescriptor, min_lod)).bitcast(Type::F32),
            false => self.builder().float(Type::F32, 0.0),
        }
    }

    /// Whether `min_lod` leaves something of a level to be read.
    pub fn shows_level(&self, level: Expr<'b>) -> Expr<'b> {
        match self.state.has_min_lod {
            true => level.uge(self.min_lod().float_to_unsigned(Type::I32)),
            false => self.builder().bool(true),
        }
    }

    /// 0 unless its image has sparse residency.
    pub fn words_to_marks(&self) -> Expr<'b> {
        match self.state.shows_blocks || self.state.format.ycbcr().is_some() {
            true => self.builder().u32(0),
            false => {
                self.field(offset_of!(ImageDescriptor, level_offsets) + 4 * ImageDescriptor::MARKS)
            }
        }
    }

    pub fn layers(&self) -> Expr<'b> {
        self.field(offset_of!(ImageDescriptor, layers))
    }

    pub fn levels(&self) -> Expr<'b> {
        match self.state.is_mipmapped {
            true => self.field(offset_of!(ImageDescriptor, levels)),
            false => self.builder().u32(1),
        }
    }

    pub fn layer_pitch(&self) -> Expr<'b> {
        self.field(offset_of!(ImageDescriptor, layer_pitch))
    }

    /// Both numbers must be in range for the result to mean anything.
    pub fn level(&self, level: Expr<'b>, layer: Expr<'b>) -> Level<'b> {
        let level = if self.state.is_mipmapped { level } else { level.like(0) };
        let extent = image::level_extent(&self.descriptor, level);
        let offsets = self.descriptor.offset(offset_of!(ImageDescriptor, level_offsets) as u32);
        let offset = match level.constant() {
            Some(0) => level,
            // An index that is known to be small lets the table be permuted, not gathered.
            _ => offsets
                .index(level & (MAX_LEVELS.next_power_of_two() as u32 - 1), 4)
                .load(Type::I32),
        };
        let padding = self.field(offset_of!(ImageDescriptor, row_padding));
        let row_pitch = emit_row_pitch(extent[0], padding);
        let is_shared = level.constant().is_some();
        Level { extent, row_pitch, first: offset + layer * self.layer_pitch(), is_shared }
    }

    /// Where the texel with this number is. The next one can be reached from there too.
    ///
    /// Even sampled texels are not `Constant`: such loads may run early, and a descriptor that is
    /// never used may point to memory that has been freed.
    pub fn texel(&self, index: Expr<'b>) -> Pointer<'b> {
        let base = self.descriptor.offset(offset_of!(ImageDescriptor, base) as u32).load(Type::I64);
        let size = self.field(offset_of!(ImageDescriptor, size));
        let (base, size) = match self.state.marked_bytes {
            Some(bytes) => {
                let texels = if self.state.is_huge {
                    size
                } else {
                    size.udiv(bytes) + PLANE_TAIL_BYTES as u32
                };
                (base + self.words_to_marks().resize_unsigned(Type::I64) * 4, texels)
            }
            None => (base, size),
        };
        let bytes = self.state.format.bytes;
        if !self.state.is_huge {
            return Pointer::new(Space::Buffer, base, size).index(index, bytes);
        }
        let reach = (size - index).umin(2) * bytes;
        let own = base + index.resize_unsigned(Type::I64) * bytes;
        Pointer::new(Space::Buffer, own, index.ult(size).select(reach, 0))
    }

    /// Like [`Self::texel`], for a filter, which has no use for a texel outside the view. Such a
    /// number gives another texel, and the access then needs no check.
    pub fn filtered_texel(&self, index: Expr<'b>) -> Pointer<'b> {
        match self.unchecked() {
            Some((start, last)) => start.index(index.umin(last), self.state.format.bytes),
            None => self.texel(index),
        }
    }

    /// The same for a texel of a level. If all lanes have that level, x and the start of the row stay
    /// apart: the rows of a footprint then share x, and all lanes often share a row.
    pub fn filtered_texel_in(&self, level: Level<'b>, at: &[Expr<'b>]) -> Pointer<'b> {
        let (Some((start, last)), [x, rest @ ..], true) = (self.unchecked(), at, level.is_shared)
        else {
            return self.filtered_texel(level.index(at));
        };
        let bytes = self.state.format.bytes;
        let row = level.index(&[&[x.like(0)], rest].concat());
        let last_x = (level.extent[0] - 1).umin(last).umin(MAX_SIDE);
        let last_row = (last - last_x).umin(MAX_SMALL_VIEW_BYTES / bytes);
        start.index(row.umin(last_row), bytes).index(x.umin(last_x), bytes)
    }

    /// The start of its texels, with a size that spares all checks, and the number of the last texel
    /// from which a filter may load.
    fn unchecked(&self) -> Option<(Pointer<'b>, Expr<'b>)> {
        let (b, bytes, tail) = (self.builder(), self.state.format.bytes, PLANE_TAIL_BYTES as u32);
        if self.state.is_huge || bytes > tail {
            return None;
        }
        let (checked, reach) = (self.texel(b.u32(0)), tail.max(2 * bytes));
        let zeros = b.table(vec![0; reach as usize]);
        let base = checked.size().ult(reach).select(zeros.base(), checked.base());
        let last = (checked.size().umax(reach) - reach).umin(MAX_SMALL_VIEW_BYTES).udiv(bytes);
        Some((Pointer::new(Space::Buffer, base, b.u32(MAX_SPAN_BYTES)), last))
    }

    pub fn swizzle(&self, color: Color<'b>) -> Color<'b> {
        self.state.swizzle.map(|source| match source {
            Swizzle::Zero => texel::number(self.state.format, self.builder(), 0),
            Swizzle::One => texel::number(self.state.format, self.builder(), 1),
            component => color[component as usize],
        })
    }

    /// Carries out an action that has no sampler. Outside the view, texels are zeros that stay so.
    pub fn access(&self, op: ImageOp, operands: &ImageOperands<'b>) -> Color<'b> {
        let (b, format) = (self.builder(), self.state.format);
        let level = self.level(operands.lod, operands.layer);
        let coordinates = &operands.coordinates[..op.dimensions.into()];
        let mut bounds: Vec<_> = coordinates.iter().copied().zip(level.extent).collect();
        bounds.extend(op.is_arrayed.then(|| (operands.layer, self.layers())));
        bounds.extend((op.action == Action::Fetch).then(|| (operands.lod, self.levels())));
        let is_shown =
            if op.action == Action::Fetch { self.shows_level(operands.lod) } else { b.bool(true) };
        let is_inside = bounds.iter().fold(is_shown, |all, (at, end)| all & at.ult(*end));
        let place = self.texel(level.index(coordinates));
        let mut result = [b.u32(0); 4];
        match op.action {
            Action::Write { volatile } => {
                let color = operands.texel.map(|bits| bits.bitcast(texel::component_type(format)));
                let words = texel::pack(format, color);
                b.when(is_inside, || texel::store(format, &place.volatile(volatile), &words));
            }
            Action::Atomic(.., ty) if ty.bytes() != format.bytes => {}
            Action::Atomic(atomic, ordering, ty) => {
                let [value, comparator] = operands.atomic_values(ty);
                let update =
                    || image::split_words(place.atomic(atomic, ordering, value, comparator));
                let old = zero_unless(is_inside, || update().into_iter().collect());
                result[..old.len()].copy_from_slice(&old);
            }
            action => {
                let place = place.volatile(action == Action::Read { volatile: true });
                let words = zero_unless(is_inside, || texel::load(format, &place));
                result = self.swizzle(texel::unpack(format, &words));
            }
        }
        result
    }

    fn field(&self, offset: usize) -> Expr<'b> {
        self.descriptor.offset(offset as u32).load(Type::I32)
    }
}

/// What `body` computes where the condition holds, and zeros elsewhere.
pub fn zero_unless<'b>(
    condition: Expr<'b>,
    body: impl FnOnce() -> texel::Words<'b>,
) -> texel::Words<'b> {
    let b = condition.builder();
    let variables = [(); 4].map(|()| b.variable(b.u32(0)));
    let mut count = 0;
    b.when(condition, || {
        let words = body();
        count = words.len();
        variables.iter().zip(words).for_each(|(variable, word)| variable.set(word));
    });
    variables[..count].iter().map(|variable| variable.get()).collect()
}
