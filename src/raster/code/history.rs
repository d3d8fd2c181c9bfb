//! Code that logs facts about the fragments of one pixel.

use super::primitive::Primitives;
use super::{context, field, load_array, record_at};
use crate::image::format::Format;
use crate::image::texel::Color;
use crate::ir::{Atomic, Binary, Expr, Ordering, Pointer, Space, Type};
use crate::raster::history::{LOG_WORDS, Number, PixelDraw, Topic};
use crate::raster::records::{DrawContext, Primitive, TileArguments};

#[derive(Default)]
pub struct Facts<'b>(Vec<(u32, Expr<'b>)>);

/// A vector of fragments.
pub struct Logged<'a, 'b> {
    pub arguments: &'a Pointer<'b>,
    pub primitives: &'a Primitives<'b>,
    /// Within the tile.
    pub pixel: [Expr<'b>; 2],
    pub sample: Expr<'b>,
}

impl<'b> Facts<'b> {
    pub fn add(
        &mut self,
        topic: Topic,
        number: Number,
        [slot, component]: [u32; 2],
        value: Expr<'b>,
    ) {
        let tag = u32::from_ne_bytes([topic as u8, number as u8, slot as u8, component as u8]);
        self.0
            .push((tag, if value.ty() == Type::Bool { value.select(1, 0) } else { value.bits() }));
    }

    pub fn add_flag(&mut self, topic: Topic, holds: Expr<'b>) {
        self.add(topic, Number::Unsigned, [0; 2], holds);
    }

    /// The components that the format has.
    pub fn add_color(
        &mut self,
        topic: Topic,
        attachment: usize,
        format: &Format,
        color: Color<'b>,
    ) {
        let number = match (format.is_integer(), format.is_signed()) {
            (false, _) => Number::Float,
            (true, true) => Number::Signed,
            (true, false) => Number::Unsigned,
        };
        for (component, value) in (0..).zip(color) {
            if topic == Topic::Output || format.channels[component as usize].is_some() {
                self.add(topic, number, [attachment as u32, component], value);
            }
        }
    }
}

impl<'b> Logged<'_, 'b> {
    /// Logs a record for the lanes that are at the pixel, if they are `covered`.
    pub fn log(&self, covered: Expr<'b>, facts: impl FnOnce() -> Facts<'b>) {
        let b = covered.builder();
        let draw =
            record_at::<PixelDraw>(field!(context(b), DrawContext, pixel_draw).load(Type::I64));
        let wanted: [_; 2] = load_array(&field!(draw, PixelDraw, pixel), Type::I32);
        let origin: [_; 2] = load_array(&field!(self.arguments, TileArguments, origin), Type::I32);
        let [is_column, is_row] =
            [0, 1].map(|axis| (origin[axis] + self.pixel[axis]).eq(wanted[axis]));
        b.when(covered & is_column & is_row, || {
            let (Facts(facts), record) = (facts(), &self.primitives.record);
            let header = [
                b.u32(facts.len() as u32),
                field!(draw, PixelDraw, number).load(Type::I32),
                field!(record, Primitive, id).load(Type::I32),
                record.base().resize_unsigned(Type::I32) + record.byte_offset(),
                field!(self.arguments, TileArguments, layer).load(Type::I32),
                self.sample,
            ];
            let words = Vec::from_iter(
                header.into_iter().chain(facts.into_iter().flat_map(|(tag, it)| [b.u32(tag), it])),
            );
            let log = Pointer::new(
                Space::Buffer,
                field!(draw, PixelDraw, words).load(Type::I64),
                b.u32(4 * LOG_WORDS as u32),
            );
            // So the count cannot wrap.
            b.when(log.volatile(true).load(Type::I32).ult(LOG_WORDS as u32), || {
                let length = b.u32(words.len() as u32);
                let start =
                    log.atomic(Atomic::Update(Binary::Add), Ordering::Relaxed, length, length);
                (1..)
                    .zip(words)
                    .for_each(|(at, word)| log.index(start, 4).offset(4 * at).store(word));
            });
        });
    }
}
