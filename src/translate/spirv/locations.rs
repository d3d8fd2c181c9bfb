//! Finds the location of each scalar of an input or output, and its place in transform feedback.

use rspirv::spirv::{BuiltIn, Decoration};

use super::places::{Arrangement, Step};
use super::stage::{Capture, Interpolation, Position, Word};
use super::{Result, Translator, limits};
use crate::spirv_parse::{Annotated, Id, Scalar, TypeId, TypeKind, invalid};

/// One scalar of a variable.
#[derive(Clone, Copy)]
pub struct InterfaceScalar<'b> {
    /// The word that holds it, or the first of two for 64 bits.
    pub word: Word,
    pub scalar: Scalar,
    pub offset: u32,
    pub interpolation: Interpolation<'b>,
    pub capture: Option<Capture>,
}

/// The decorations in force for a part of a variable.
#[derive(Clone, Copy, Default)]
struct Inherited<'b> {
    component: u32,
    index: u32,
    built_in: Option<BuiltIn>,
    interpolation: Interpolation<'b>,
    stream: u32,
    buffer: Option<u32>,
    stride: u32,
    /// Whether it, or something around it, has an `Offset`.
    is_captured: bool,
}

/// What is left to do of a variable.
enum Pending<'b> {
    Part(Step, Option<Annotated>, Inherited<'b>),
    /// In transform feedback, a struct ends on a multiple of its widest scalar.
    Padding(u32),
}

impl<'b> Translator<'b> {
    /// Follows the specification's "Location and Component Assignment". `ty` is the type of the
    /// variable, or of one vertex's share of it.
    pub(super) fn assign_locations(
        &self,
        variable: Id,
        ty: TypeId,
    ) -> Result<Vec<InterfaceScalar<'b>>> {
        let module = self.module;
        limits::INTERFACE_SCALARS.check(self.types[ty].scalars)?;
        let (mut cells, mut location, mut captured_at) =
            (Vec::<InterfaceScalar>::new(), None, 0u32);
        let align = |at: u32, bytes| at.checked_next_multiple_of(bytes).unwrap_or(at);
        let whole = Step { ty, arrangement: Arrangement::Natural, offset: 0 };
        let mut pending = vec![Pending::Part(whole, Some(variable.into()), Inherited::default())];
        while let Some(next) = pending.pop() {
            let (step, target, mut inherited) = match next {
                Pending::Part(step, target, inherited) => (step, target, inherited),
                Pending::Padding(bytes) => {
                    captured_at = align(captured_at, bytes);
                    continue;
                }
            };
            let alignment = self.types[step.ty].alignment;
            captured_at = align(captured_at, alignment);
            if let Some(target) = target {
                location = module.binary.decoration(target, Decoration::Location).or(location);
                let offset = module.binary.decoration(target, Decoration::Offset);
                captured_at = offset.filter(|_| !inherited.is_captured).unwrap_or(captured_at);
                inherited = self.inherit(inherited, target)?;
            }
            let Some((scalar, count)) = module.components(step.ty) else {
                pending.push(Pending::Padding(alignment));
                self.push_parts(&step, inherited, &mut pending)?;
                continue;
            };

            let (width, bytes) = (scalar.bits().div_ceil(32), scalar.bits() / 8);
            let Inherited { mut interpolation, stream, stride, .. } = inherited;
            interpolation.is_flat |=
                !matches!(scalar, Scalar::Float { bits: ..=32 } | Scalar::BFloat16);
            for at in 0..count {
                let component = inherited.component + at * width;
                let word = match (inherited.built_in, cells.last().map(|cell| cell.word)) {
                    (Some(name), Some(last @ Word::BuiltIn(same, _))) if name == same => {
                        last.next()
                    }
                    (Some(name), _) => Word::BuiltIn(name, 0),
                    (None, _) => located(location, component, inherited.index)?,
                };
                let buffer = inherited.buffer.filter(|_| inherited.is_captured);
                let capture =
                    buffer.map(|buffer| Capture { stream, buffer, stride, offset: captured_at });
                captured_at = captured_at.saturating_add(bytes);
                let offset = step.offset + at * bytes;
                cells.push(InterfaceScalar { word, scalar, offset, interpolation, capture });
            }
            if inherited.built_in.is_none() {
                location =
                    location.map(|first| first + (inherited.component + count * width).div_ceil(4));
            }
        }
        Ok(cells)
    }

    /// Pushes the parts of a composite in reverse, so that they are popped in order.
    fn push_parts(
        &self,
        whole: &Step,
        inherited: Inherited<'b>,
        pending: &mut Vec<Pending<'b>>,
    ) -> Result<()> {
        let (module, ty) = (self.module, whole.ty);
        let is_struct = matches!(module[ty], TypeKind::Struct { .. });
        let count =
            module.part_count(ty).ok_or_else(|| invalid!("a stage cannot pass on a pointer"))?;
        self.progress.spend(count as usize)?;
        // Each block of an array is captured in the buffer after that of the one before.
        let (innermost, per_element) = self.types.innermost(module.part_type(ty, 0).unwrap_or(ty));
        let is_of_blocks =
            !is_struct && module.binary.is_decorated(module.type_id(innermost), Decoration::Block);
        for index in (0..count).rev() {
            let step = self.types.step(ty, whole.arrangement, index)?;
            let member = is_struct.then(|| Annotated::member(module.type_id(ty), index));
            let skipped = if is_of_blocks { index.saturating_mul(per_element) } else { 0 };
            let buffer = inherited.buffer.map(|buffer| buffer.saturating_add(skipped));
            let step = Step { offset: whole.offset + step.offset, ..step };
            pending.push(Pending::Part(step, member, Inherited { buffer, ..inherited }));
        }
        Ok(())
    }

    fn inherit(&self, outer: Inherited<'b>, target: Annotated) -> Result<Inherited<'b>> {
        let number = |decoration| self.module.binary.decoration(target, decoration);
        let has = |decoration| self.module.binary.is_decorated(target, decoration);
        let known = |number| {
            BuiltIn::from_u32(number).ok_or_else(|| invalid!("built-in {number} is unknown"))
        };
        let position = match (has(Decoration::Sample), has(Decoration::Centroid)) {
            (true, _) => Position::OwnSample,
            (false, true) => Position::Centroid,
            (false, false) => outer.interpolation.position,
        };
        Ok(Inherited {
            component: number(Decoration::Component).unwrap_or(outer.component) % 4,
            index: number(Decoration::Index).unwrap_or(outer.index),
            built_in: number(Decoration::BuiltIn).map(known).transpose()?.or(outer.built_in),
            interpolation: Interpolation {
                is_flat: outer.interpolation.is_flat
                    || has(Decoration::Flat)
                    || has(Decoration::PerPrimitiveEXT),
                is_linear: outer.interpolation.is_linear || has(Decoration::NoPerspective),
                position,
            },
            stream: number(Decoration::Stream).unwrap_or(outer.stream),
            buffer: outer.buffer.or(number(Decoration::XfbBuffer)),
            stride: number(Decoration::XfbStride).unwrap_or(outer.stride),
            is_captured: outer.is_captured || has(Decoration::Offset),
        })
    }
}

/// The word this many components from the start of a location.
fn located(location: Option<u32>, component: u32, index: u32) -> Result<Word> {
    let first = location.ok_or_else(|| invalid!("it has no Location decoration"))?;
    let location = first.saturating_add(component / 4);
    limits::LOCATIONS.check(u64::from(location) + 1)?;
    Ok(Word::Location { location, component: component % 4, index })
}
