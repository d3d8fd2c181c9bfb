//! The inputs and outputs of vertex and fragment shaders. Each is a private variable, filled before
//! the shader starts or read after it ends.

use std::rc::Rc;

use rspirv::spirv::{BuiltIn, Capability, Decoration, Op};

use super::footprints::ir_type;
use super::places::{Arrangement, Place, Step};
use super::stage::{Interpolation, Outputs, Position, Stage, Word};
use super::{Result, Translator, limits};
use crate::ir::{Expr, Label, Pointer, Type};
use crate::spirv_parse::{Global, Problem, Scalar, Target, TypeKind, invalid};

/// What the translator knows of a stage that draws.
pub struct Graphics<'b> {
    pub stage: Rc<dyn Stage<'b> + 'b>,
    /// The region around the shader.
    pub exit: Label,
    pub inputs: Vec<StageVariable<'b>>,
    pub outputs: Vec<StageVariable<'b>>,
    pub discards: bool,
}

pub struct StageVariable<'b> {
    pub place: Place<'b>,
    pub cells: Vec<Cell<'b>>,
}

/// One scalar of a variable.
#[derive(Clone, Copy)]
pub struct Cell<'b> {
    /// Its first, if it takes two.
    pub word: Word,
    scalar: Scalar,
    pub offset: u32,
    pub interpolation: Interpolation<'b>,
}

/// The decorations in force for a part of a variable.
#[derive(Clone, Copy, Default)]
struct Inherited<'b> {
    component: u32,
    index: u32,
    built_in: Option<BuiltIn>,
    interpolation: Interpolation<'b>,
}

impl<'b> Translator<'b> {
    pub(super) fn stage_input(&mut self, global: &Global) -> Result<Place<'b>> {
        let built_in = self.module.binary.decoration(global.id, Decoration::BuiltIn);
        let is_of_every_stage = built_in.and_then(BuiltIn::from_u32).is_some_and(is_of_every_stage);
        if self.graphics.is_none() || is_of_every_stage {
            return self.built_in_input(global);
        }
        let variable = self.stage_variable(global)?;
        self.fill_input(&variable.place.pointer, variable.cells.iter().copied())?;
        let place = variable.place.clone();
        self.graphics_mut()?.inputs.push(variable);
        Ok(place)
    }

    pub(super) fn stage_output(&mut self, global: &Global) -> Result<Place<'b>> {
        self.graphics_mut()?;
        let variable = self.stage_variable(global)?;
        if let Some(initializer) = global.initializer {
            self.store(&variable.place, self.value(initializer)?)?;
        }
        let place = variable.place.clone();
        self.graphics_mut()?.outputs.push(variable);
        Ok(place)
    }

    pub(super) fn graphics_mut(&mut self) -> Result<&mut Graphics<'b>> {
        self.graphics.as_mut().ok_or_else(|| invalid!("a compute shader has no outputs"))
    }

    pub(super) fn fill_input(
        &self,
        memory: &Pointer<'b>,
        cells: impl Iterator<Item = Cell<'b>>,
    ) -> Result<()> {
        for Cell { word, scalar, offset, interpolation } in cells {
            let read = |word: Word| {
                let given = self.graphics.as_ref().and_then(|g| g.stage.input(word, interpolation));
                given.ok_or_else(|| match word {
                    Word::BuiltIn(name, 0) => {
                        Problem::Unsupported(format!("the built-in {name:?} in this stage"))
                    }
                    _ => invalid!("the built-in has too many components"),
                })
            };
            let bits = read(word)?;
            let wide = |bits: Expr<'b>| bits.resize_unsigned(Type::I64);
            memory.offset(offset).store(match scalar {
                Scalar::Bool => bits,
                Scalar::Float { bits: 16 } => bits.bitcast(Type::F32).float_to_half(),
                _ if scalar.bits() == 64 => {
                    (wide(bits) | wide(read(next(word))?) << 32).bitcast(ir_type(scalar))
                }
                _ => bits.resize_unsigned(ir_type(scalar).to_int()).bitcast(ir_type(scalar)),
            });
        }
        Ok(())
    }

    /// Reads every output, once the shader has returned.
    pub(super) fn outputs(&self) -> Outputs<'b> {
        let Some(graphics) = &self.graphics else { return Outputs::default() };
        let mut words = Vec::new();
        for StageVariable { place, cells } in &graphics.outputs {
            for &Cell { word, scalar, offset, .. } in cells {
                let ty = if scalar == Scalar::Bool { Type::I32 } else { ir_type(scalar) };
                let value = place.pointer.offset(offset).load(ty).bits();
                words.push((
                    word,
                    match scalar {
                        Scalar::Float { bits: 16 } => value.half_to_float().bits(),
                        Scalar::Int { signed: true, .. } => value.resize_signed(Type::I32),
                        _ => value.resize_unsigned(Type::I32),
                    },
                ));
                if scalar.bits() == 64 {
                    words.push((next(word), (value >> 32).resize_unsigned(Type::I32)));
                }
            }
        }
        words.retain(|&(word, _)| !self.is_placeholder(word));
        Outputs { words, discards: graphics.discards }
    }

    /// The block of built-ins has both kinds of distance, whether or not the shader may use them.
    fn is_placeholder(&self, word: Word) -> bool {
        let needed = match word {
            Word::BuiltIn(BuiltIn::ClipDistance, _) => Capability::ClipDistance,
            Word::BuiltIn(BuiltIn::CullDistance, _) => Capability::CullDistance,
            _ => return false,
        };
        !self.module.binary.declared(Op::Capability).any(|inst| inst.operands[0] == needed as u32)
    }

    /// Follows the specification's "Location and Component Assignment".
    fn stage_variable(&self, global: &Global) -> Result<StageVariable<'b>> {
        let (module, place) = (self.module, self.allocate(global.ty)?);
        limits::INTERFACE_SCALARS.check(self.footprints[global.ty].scalars)?;
        let (mut cells, mut location) = (Vec::<Cell>::new(), None);
        let whole = Step { ty: global.ty, arrangement: Arrangement::Natural, offset: 0 };
        let mut pending = vec![(whole, Some(Target::from(global.id)), Inherited::default())];
        while let Some((Step { ty, arrangement, offset }, target, mut inherited)) = pending.pop() {
            if let Some(target) = target {
                location = module.binary.decoration(target, Decoration::Location).or(location);
                inherited = self.inherit(inherited, target)?;
            }
            let Some((scalar, count)) = module.components(ty) else {
                let is_struct = matches!(module[ty], TypeKind::Struct { .. });
                let count = module
                    .part_count(ty)
                    .ok_or_else(|| invalid!("a stage cannot pass on a pointer"))?;
                self.spend(count as usize)?;
                for index in (0..count).rev() {
                    let step = self.step(ty, arrangement, index)?;
                    let member = is_struct.then(|| Target::member(module.type_id(ty), index));
                    pending.push((
                        Step { offset: offset + step.offset, ..step },
                        member,
                        inherited,
                    ));
                }
                continue;
            };

            let width = scalar.bits().div_ceil(32);
            let mut interpolation = inherited.interpolation;
            interpolation.is_flat |= !matches!(scalar, Scalar::Float { bits: ..=32 });
            for at in 0..count {
                let component = inherited.component + at * width;
                let word = match (inherited.built_in, cells.last().map(|cell| cell.word)) {
                    (Some(name), Some(last @ Word::BuiltIn(same, _))) if name == same => next(last),
                    (Some(name), _) => Word::BuiltIn(name, 0),
                    (None, _) => {
                        let first =
                            location.ok_or_else(|| invalid!("it has no Location decoration"))?;
                        let location = first.saturating_add(component / 4);
                        limits::LOCATIONS.check(u64::from(location) + 1)?;
                        Word::Location {
                            location,
                            component: component % 4,
                            index: inherited.index,
                        }
                    }
                };
                cells.push(Cell {
                    word,
                    scalar,
                    offset: offset + at * scalar.bits() / 8,
                    interpolation,
                });
            }
            if inherited.built_in.is_none() {
                location =
                    location.map(|first| first + (inherited.component + count * width).div_ceil(4));
            }
        }
        Ok(StageVariable { place, cells })
    }

    fn inherit(&self, outer: Inherited<'b>, target: Target) -> Result<Inherited<'b>> {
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
                is_flat: outer.interpolation.is_flat || has(Decoration::Flat),
                is_linear: outer.interpolation.is_linear || has(Decoration::NoPerspective),
                position,
            },
        })
    }
}

/// The word after this one, in its location or its built-in.
fn next(word: Word) -> Word {
    match word {
        Word::Location { location, component, index } => {
            Word::Location { location, component: (component + 1) % 4, index }
        }
        Word::BuiltIn(name, index) => Word::BuiltIn(name, index + 1),
    }
}

fn is_of_every_stage(built_in: BuiltIn) -> bool {
    use BuiltIn::*;
    matches!(
        built_in,
        DeviceIndex
            | SubgroupSize
            | SubgroupLocalInvocationId
            | SubgroupEqMask
            | SubgroupLtMask
            | SubgroupLeMask
            | SubgroupGtMask
            | SubgroupGeMask
    )
}
