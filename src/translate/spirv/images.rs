//! The instructions that sample, read and write images.

use std::mem::offset_of;

use rspirv::spirv::{Dim, Op};

use super::footprints::ir_type;
use super::image_operands::Optional;
use super::image_values::ImageValue;
use super::numbers::{map, single};
use super::values::Scalars;
use super::{Result, Translator};
use crate::abi::ImageDescriptor;
use crate::ir::image::{Action, Descriptor, ImageOp, ImageOperands, join_words, split_words};
use crate::ir::{Expr, Type};
use crate::spirv_parse::{Id, Image, Instruction, Problem, Scalar, invalid};

/// What an opcode says about an instruction.
#[derive(Clone, Copy)]
pub enum Form {
    Sample { is_projective: bool, compares: bool },
    Gather { compares: bool },
    QueryLod,
    Fetch,
    Read,
    Write,
}

/// The instruction that does the same without asking for residency.
pub fn without_residency(op: Op) -> Option<Op> {
    use Op::*;
    Some(match op {
        ImageSparseSampleImplicitLod => ImageSampleImplicitLod,
        ImageSparseSampleExplicitLod => ImageSampleExplicitLod,
        ImageSparseSampleDrefImplicitLod => ImageSampleDrefImplicitLod,
        ImageSparseSampleDrefExplicitLod => ImageSampleDrefExplicitLod,
        ImageSparseGather => ImageGather,
        ImageSparseDrefGather => ImageDrefGather,
        ImageSparseFetch => ImageFetch,
        ImageSparseRead => ImageRead,
        _ => return None,
    })
}

impl Form {
    pub fn of(op: Op) -> Option<Self> {
        use Op::*;
        let sample = |is_projective, compares| Self::Sample { is_projective, compares };
        Some(match without_residency(op).unwrap_or(op) {
            ImageSampleImplicitLod | ImageSampleExplicitLod => sample(false, false),
            ImageSampleDrefImplicitLod | ImageSampleDrefExplicitLod => sample(false, true),
            ImageSampleProjImplicitLod | ImageSampleProjExplicitLod => sample(true, false),
            ImageSampleProjDrefImplicitLod | ImageSampleProjDrefExplicitLod => sample(true, true),
            ImageGather => Self::Gather { compares: false },
            ImageDrefGather => Self::Gather { compares: true },
            ImageQueryLod => Self::QueryLod,
            ImageFetch => Self::Fetch,
            ImageRead => Self::Read,
            ImageWrite => Self::Write,
            _ => return None,
        })
    }

    /// How many operands come before the optional ones.
    fn required_operands(self) -> usize {
        match self {
            Self::Sample { compares: true, .. } | Self::Gather { .. } | Self::Write => 3,
            _ => 2,
        }
    }
}

/// How many numbers give the size of one layer.
pub fn sides(dim: Dim) -> usize {
    match dim {
        Dim::Dim1D | Dim::DimBuffer => 1,
        Dim::Dim3D => 3,
        _ => 2,
    }
}

/// `action` on an image of this type.
pub fn operation(image: Image, action: Action) -> ImageOp {
    let is_cube = image.dim == Dim::DimCube && action.has_sampler();
    let has_third = is_cube || image.multisampled && !action.has_sampler();
    ImageOp {
        action,
        dimensions: if has_third { 3 } else { sides(image.dim) as u8 },
        is_cube,
        is_arrayed: image.arrayed
            || image.dim == Dim::DimSubpassData
            || image.dim == Dim::DimCube && !is_cube,
        asks_residency: false,
    }
}

impl<'b> Translator<'b> {
    pub(super) fn image_instruction(&mut self, inst: &Instruction, form: Form) -> Result<()> {
        let image = self.image_value(&self.value(inst.operands[0])?)?;
        let optional = self.optional_operands(&inst.operands[form.required_operands()..])?;
        let results = self.perform(inst, &image, form, &optional, false)?;
        if let Form::Write = form {
            return Ok(());
        }
        let (mut ty, mut scalars) = (self.result_type(inst)?, Scalars::new());
        if without_residency(inst.op).is_some() {
            let codes = self.perform(inst, &image, form, &optional, true)?;
            ty = self.module.part_type(ty, 1)?;
            scalars.push(codes[0] & codes[1] & codes[2] & codes[3]);
        }
        let Some((scalar, count @ ..=4)) = self.module.components(ty) else {
            return Err(invalid!("its result is not a scalar or a vector"));
        };
        let results = if ir_type(scalar) == Type::I64 { long_color(results) } else { results };
        let scalar = check_texel_type(scalar)?;
        scalars.extend(results[..count as usize].iter().map(|x| match scalar {
            Scalar::Float { bits: 16 } => x.bitcast(Type::F32).float_to_half(),
            Scalar::Float { .. } => x.bitcast(Type::F32),
            _ => x.resize_unsigned(ir_type(scalar)),
        }));
        self.define_scalars(inst, scalars)
    }

    fn perform(
        &self,
        inst: &Instruction,
        image: &ImageValue<'b>,
        form: Form,
        optional: &Optional,
        asks_residency: bool,
    ) -> Result<[Expr<'b>; 4]> {
        let volatile = optional.is_volatile && !asks_residency;
        let action = match form {
            Form::Fetch => Action::Fetch,
            Form::Read => Action::Read { volatile },
            Form::Write => Action::Write { volatile },
            // Marks are not compared with a depth.
            Form::Sample { is_projective, .. } if asks_residency => self.sampling_action(
                inst,
                Form::Sample { is_projective, compares: false },
                optional,
            )?,
            Form::Gather { .. } if asks_residency => {
                Action::Gather { component: 0, compares: false, has_offset: optional.has_offset() }
            }
            _ => self.sampling_action(inst, form, optional)?,
        };
        let op = ImageOp { asks_residency, ..operation(image.ty, action) };
        match action.has_sampler() {
            true => self.sample(inst, image, (form, op), optional),
            false => self.access_texel(inst, image, op, optional),
        }
    }

    fn access_texel(
        &self,
        inst: &Instruction,
        image: &ImageValue<'b>,
        op: ImageOp,
        optional: &Optional,
    ) -> Result<[Expr<'b>; 4]> {
        let mut operands =
            self.integer_coordinates(image.ty, op, inst.operands[1], optional.sample)?;
        if let Some(offset) = optional.offset {
            let offset = self.words(offset)?;
            operands.coordinates.iter_mut().zip(offset).for_each(|(at, by)| *at = *at + by);
        }
        if let Some(lod) = optional.lod {
            operands.lod = single(lod, &self.words(lod)?)?;
        }
        if let Action::Write { .. } = op.action {
            let (scalar, components) = self.numbers(inst.operands[2])?;
            let components = match check_texel_type(scalar)? {
                Scalar::Float { .. } => map(&self.singles(inst.operands[2])?, Expr::bits),
                Scalar::Int { bits: 64, .. } => Scalars::from_slice(&split_words(components[0])),
                Scalar::Int { signed: true, .. } => {
                    map(&components, |x| x.resize_signed(Type::I32))
                }
                _ => map(&components, |x| x.resize_unsigned(Type::I32)),
            };
            operands.texel.iter_mut().zip(components).for_each(|(place, x)| *place = x);
        }
        let b = self.b;
        let access = || b.image(op, [image.image, Descriptor::null(b)], operands);
        let graphics = self.graphics.as_ref().filter(|_| image.ty.dim == Dim::DimSubpassData);
        let address = || {
            image.image.pointer().offset(offset_of!(ImageDescriptor, base) as u32).load(Type::I64)
        };
        let own =
            graphics.and_then(|it| it.stage.attachment_texel(address(), operands.coordinates[2]));
        let Some([is_in_tile, texel @ ..]) = own else { return Ok(access()) };
        let texel = texel.map(|word| b.variable(word));
        b.when(is_in_tile.eq(0), || {
            texel.iter().zip(access()).for_each(|(word, read)| word.set(read))
        });
        Ok(texel.map(|word| word.get()))
    }

    /// The operands that say which texel an action without a sampler is on.
    pub(super) fn integer_coordinates(
        &self,
        image: Image,
        op: ImageOp,
        coordinate: Id,
        sample: Option<Id>,
    ) -> Result<ImageOperands<'b>> {
        let mut coordinates = self.words(coordinate)?;
        if image.dim == Dim::DimSubpassData {
            let (pixel, layer) = self.own_texel()?;
            let shifted = pixel.into_iter().zip(coordinates).map(|(own, by)| own + by);
            coordinates = shifted.chain([layer]).collect();
        }
        let mut operands = ImageOperands::zeros(self.b, op);
        set_coordinates(&mut operands, op, sides(image.dim), &coordinates)?;
        if let Some(sample) = sample.filter(|_| image.multisampled) {
            operands.coordinates[2] = single(sample, &self.words(sample)?)?;
        }
        Ok(operands)
    }

    fn sample(
        &self,
        inst: &Instruction,
        image: &ImageValue<'b>,
        (form, mut op): (Form, ImageOp),
        optional: &Optional,
    ) -> Result<[Expr<'b>; 4]> {
        let sampler = image.sampler.ok_or_else(|| invalid!("its image has no sampler"))?;
        op.is_arrayed &= op.action != Action::QueryLod;
        let dimensions = usize::from(op.dimensions);
        let number = |id| single(id, &self.singles(id)?);

        let mut operands = ImageOperands::zeros(self.b, op);
        let mut coordinates = self.singles(inst.operands[1])?;
        if op.action.options().0 {
            operands.reference = number(inst.operands[2])?;
        }
        if let Form::Sample { is_projective: true, .. } = form {
            let q = *coordinates.get(dimensions).ok_or_else(too_few_components)?;
            coordinates = map(&coordinates, |x| x / q);
            operands.reference = operands.reference / q;
        }
        set_coordinates(&mut operands, op, dimensions, &coordinates)?;
        operands.lod = optional.lod.or(optional.bias).map_or(Ok(operands.lod), number)?;
        operands.min_lod =
            optional.min_lod.map_or(Ok(operands.lod.like(f64::NEG_INFINITY)), number)?;
        if let Action::Sample { has_gradients: true, .. } | Action::QueryLod = op.action {
            let gradients = match optional.gradients {
                Some([x, y]) => [self.singles(x)?, self.singles(y)?],
                None => self.implicit_gradients(&coordinates[..dimensions])?,
            };
            for (place, gradient) in operands.gradients.iter_mut().zip(gradients) {
                place[..dimensions]
                    .copy_from_slice(gradient.get(..dimensions).ok_or_else(too_few_components)?);
            }
        }

        let with_offset = |offset: &[Expr<'b>]| {
            let mut operands = operands;
            operands.offset.iter_mut().zip(offset).for_each(|(place, &by)| *place = by);
            self.b.image(op, [image.image, sampler], operands)
        };
        let Some(offsets) = optional.offsets else {
            return Ok(with_offset(
                &optional.offset.map_or(Ok(Scalars::new()), |id| self.words(id))?,
            ));
        };
        // Each offset names one texel: the first of its footprint, which a gather returns last.
        match self.flatten(&self.value(offsets)?)? {
            all if all.len() == 8 && all.iter().all(|by| by.ty().is_int()) => {
                let all = map(&all, |by| by.resize_signed(Type::I32));
                Ok([0, 2, 4, 6].map(|at| with_offset(&all[at..at + 2])[3]))
            }
            _ => Err(invalid!("%{offsets} is not an array of four offsets")),
        }
    }

    fn sampling_action(
        &self,
        inst: &Instruction,
        form: Form,
        optional: &Optional,
    ) -> Result<Action> {
        let has_offset = optional.has_offset();
        Ok(match form {
            Form::Sample { compares, .. } => {
                Action::Sample { has_gradients: optional.lod.is_none(), compares, has_offset }
            }
            Form::Gather { compares } => {
                let component =
                    if compares { 0 } else { self.module.integer_constant(inst.operands[2])? };
                Action::Gather { component: (component % 4) as u8, compares, has_offset }
            }
            _ => Action::QueryLod,
        })
    }

    /// The components of a float operand, as `F32`.
    fn singles(&self, id: Id) -> Result<Scalars<'b>> {
        Ok(map(&self.floats(id)?, |x| x.resize_float(Type::F32)))
    }

    /// The components of an integer operand, as `I32`. What does not fit stays outside any image.
    fn words(&self, id: Id) -> Result<Scalars<'b>> {
        let fit =
            |x: Expr<'b>| if x.ty() == Type::I64 { x.smax(i32::MIN).smin(i32::MAX) } else { x };
        Ok(map(&self.integers(id)?, |x| fit(x).resize_signed(Type::I32)))
    }
}

/// Takes `count` coordinates, and the layer after them.
fn set_coordinates<'b>(
    operands: &mut ImageOperands<'b>,
    op: ImageOp,
    count: usize,
    given: &[Expr<'b>],
) -> Result<()> {
    let given = given.get(..count + usize::from(op.is_arrayed)).ok_or_else(too_few_components)?;
    operands.coordinates[..count].copy_from_slice(&given[..count]);
    operands.layer = given.get(count).copied().unwrap_or(operands.layer);
    Ok(())
}

/// A 64-bit format has one channel, which is read as red and green.
fn long_color([low, high, blue, alpha]: [Expr<'_>; 4]) -> [Expr<'_>; 4] {
    let [zero, alpha] = [blue, alpha].map(|word| word.resize_unsigned(Type::I64));
    [join_words([low, high], Type::I64), zero, zero, alpha]
}

fn too_few_components() -> Problem {
    invalid!("an operand has too few components for the image")
}

fn check_texel_type(scalar: Scalar) -> Result<Scalar> {
    match scalar {
        Scalar::Bool => Err(invalid!("texels cannot be booleans")),
        Scalar::Float { bits: 64 } => Err(Problem::Unsupported("texels of 64-bit floats".into())),
        Scalar::BFloat16 => Err(invalid!("texels cannot be bfloat16")),
        _ => Ok(scalar),
    }
}
