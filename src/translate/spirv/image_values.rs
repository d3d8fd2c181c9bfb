//! Images, samplers and texel pointers as values, and what can be asked of a descriptor alone.

use std::mem::offset_of;
use std::rc::Rc;

use ash::vk::DescriptorType;
use rspirv::spirv::{Dim, Op};
use smallvec::smallvec;

use super::footprints::ir_type;
use super::heaps::Mapped;
use super::numbers::map;
use super::places::Place;
use super::values::{Data, Scalars, Value};
use super::{Result, Translator};
use crate::abi::{DESCRIPTOR_ALIGNMENT, ImageDescriptor, descriptor_size};
use crate::ir::image::{
    Action, Descriptor, DescriptorArray, Handle, ImageOp, ImageOperands, join_words, split_words,
};
use crate::ir::{Atomic, Expr, Ordering, Type};
use crate::spirv_parse::{Global, Id, Image, Instruction, Problem, TypeId, TypeKind, invalid};

/// What a pointer into `UniformConstant` or `Image` storage points to.
pub enum Opaque<'b> {
    /// An element of a binding. A sampled image is made of two arrays, the others of one.
    Bound(Vec<DescriptorArray>, Expr<'b>),
    /// An array of any kind of descriptor, in a heap.
    Mapped(Mapped),
    /// An image, a sampler or both, in a heap.
    Found(Vec<Descriptor<'b>>),
    Texel(Box<Texel<'b>>),
}

pub struct Texel<'b> {
    image: Descriptor<'b>,
    op: ImageOp,
    operands: ImageOperands<'b>,
}

/// An operand that is an image, with or without a sampler.
pub struct ImageValue<'b> {
    pub ty: Image,
    pub image: Descriptor<'b>,
    pub sampler: Option<Descriptor<'b>>,
}

impl<'b> Opaque<'b> {
    pub fn texel(&self) -> Option<&Texel<'b>> {
        if let Self::Texel(texel) = self { Some(texel) } else { None }
    }
}

impl<'b> Texel<'b> {
    pub fn atomic(
        &self,
        atomic: Atomic,
        ordering: Ordering,
        value: Expr<'b>,
        comparator: Expr<'b>,
    ) -> Expr<'b> {
        let (b, mut operands) = (value.builder(), self.operands);
        operands.texel.copy_from_slice([value, comparator].map(split_words).as_flattened());
        let op = ImageOp { action: Action::Atomic(atomic, ordering, value.ty()), ..self.op };
        let [low, high, ..] = b.image(op, [self.image, Descriptor::null(b)], operands);
        join_words([low, high], value.ty())
    }
}

impl<'b> Translator<'b> {
    /// The place of a variable that is `contents`, or an array of that.
    pub(super) fn image_place(
        &self,
        global: &Global,
        contents: TypeId,
        set: u32,
        number: u32,
    ) -> Result<Place<'b>> {
        use DescriptorType as D;
        let (kind, accepted): (_, &[D]) = match self.module[contents] {
            TypeKind::Sampler => ("sampler", &[D::SAMPLER, D::COMBINED_IMAGE_SAMPLER]),
            TypeKind::Image(image) | TypeKind::SampledImage(image)
                if image.dim == Dim::DimBuffer =>
            {
                ("texel buffer", &[D::UNIFORM_TEXEL_BUFFER, D::STORAGE_TEXEL_BUFFER])
            }
            TypeKind::SampledImage(_) => ("combined image sampler", &[D::COMBINED_IMAGE_SAMPLER]),
            TypeKind::Image(Image { dim: Dim::DimSubpassData, .. }) => {
                ("input attachment", &[D::INPUT_ATTACHMENT])
            }
            TypeKind::Image(Image { storage: true, .. }) => ("storage image", &[D::STORAGE_IMAGE]),
            TypeKind::Image(_) => ("sampled image", &[D::SAMPLED_IMAGE, D::COMBINED_IMAGE_SAMPLER]),
            _ => return Err(invalid!("a UniformConstant variable must be an image or a sampler")),
        };
        let binding = self.bindings.binding(global, (set, number), kind, accepted)?;
        let array = |offset: u32| DescriptorArray {
            first: Handle::new(set, binding.offset.saturating_add(offset)),
            step: (descriptor_size(binding.ty) / DESCRIPTOR_ALIGNMENT) as u8,
            count: binding.count.min(DescriptorArray::MAX_COUNT),
        };
        let sampler = match binding.ty {
            D::SAMPLER => array(0),
            D::COMBINED_IMAGE_SAMPLER | D::MUTABLE_EXT => {
                array(size_of::<ImageDescriptor>() as u32)
            }
            _ => DescriptorArray::EMPTY,
        };
        let arrays = match self.module[contents] {
            TypeKind::Sampler => vec![sampler],
            TypeKind::SampledImage(_) => vec![array(0), sampler],
            _ => vec![array(0)],
        };
        Ok(self.opaque_place(global.ty, Opaque::Bound(arrays, self.b.u32(0))))
    }

    pub(super) fn opaque_place(&self, ty: TypeId, opaque: Opaque<'b>) -> Place<'b> {
        let mut place = Place::new(self.b.context(0), ty);
        place.opaque = Some(Rc::new(opaque));
        place
    }

    pub(super) fn opaque_element(
        &self,
        place: &Place<'b>,
        opaque: &Opaque<'b>,
        index: Expr<'b>,
    ) -> Result<Place<'b>> {
        let index = if index.ty() == Type::I64 { index.umin(u32::MAX) } else { index };
        match (opaque, &self.module[place.ty]) {
            (&Opaque::Mapped(mapped), &TypeKind::Array { element, .. }) => {
                self.mapped_element(mapped, element, index.resize_unsigned(Type::I32))
            }
            (Opaque::Bound(arrays, _), &TypeKind::Array { element, .. })
                if !matches!(self.module[element], TypeKind::Array { .. }) =>
            {
                Ok(self.opaque_place(
                    element,
                    Opaque::Bound(arrays.clone(), index.resize_unsigned(Type::I32)),
                ))
            }
            _ => Err(invalid!("only a one-dimensional array of descriptors can be indexed")),
        }
    }

    pub(super) fn load_opaque(&self, ty: TypeId, opaque: &Opaque<'b>) -> Result<Scalars<'b>> {
        let (arrays, index) = match opaque {
            Opaque::Bound(arrays, index) => (arrays, index),
            Opaque::Found(all) => {
                return Ok(all.iter().flat_map(|it| [it.array, it.handle]).collect());
            }
            Opaque::Mapped(_) => {
                return Err(invalid!("this array of descriptors cannot be loaded"));
            }
            Opaque::Texel(_) => return Err(invalid!("only an atomic may use a texel pointer")),
        };
        let element = |index| {
            let descriptors = arrays.iter().map(move |&array| Descriptor::new(array, index));
            descriptors.flat_map(|descriptor| [descriptor.array, descriptor.handle])
        };
        match self.module[ty] {
            TypeKind::Array { length: Some(length), element: part, .. }
                if !matches!(self.module[part], TypeKind::Array { .. }) =>
            {
                Ok((0..length).flat_map(|index| element(self.b.u32(index))).collect())
            }
            TypeKind::Array { .. } => Err(invalid!("this array of descriptors cannot be loaded")),
            _ => Ok(element(*index).collect()),
        }
    }

    pub(super) fn image_value(&self, value: &Value<'b>) -> Result<ImageValue<'b>> {
        let (TypeKind::Image(ty) | TypeKind::SampledImage(ty)) = self.module[value.ty] else {
            return Err(invalid!("its operand is not an image"));
        };
        let scalars = self.flatten(value)?;
        let descriptor = |pair: &[Expr<'b>]| Descriptor { array: pair[0], handle: pair[1] };
        Ok(ImageValue {
            ty,
            image: descriptor(&scalars),
            sampler: scalars.chunks(2).nth(1).map(descriptor),
        })
    }

    /// `OpSampledImage` and `OpImage`.
    pub(super) fn combine_or_split(&mut self, inst: &Instruction) -> Result<()> {
        let (ty, first) = (self.result_type(inst)?, self.value(inst.operands[0])?);
        let image = self.image_value(&first)?.image;
        let mut scalars: Scalars = smallvec![image.array, image.handle];
        match (inst.op, &self.module[ty]) {
            (Op::Image, TypeKind::Image(_)) => {}
            (Op::SampledImage, TypeKind::SampledImage(_)) => {
                scalars.extend(self.sampler_scalars(inst.operands[1])?);
            }
            _ => return Err(invalid!("its result type does not fit its operands")),
        }
        self.define(inst, Value { ty, data: Data::Flat(scalars) })
    }

    fn sampler_scalars(&self, id: Id) -> Result<Scalars<'b>> {
        let sampler = self.value(id)?;
        match self.module[sampler.ty] {
            TypeKind::Sampler => self.flatten(&sampler),
            _ => Err(invalid!("%{id} is not a sampler")),
        }
    }

    pub(super) fn texel_pointer(&mut self, inst: &Instruction) -> Result<()> {
        let (place, ids) = match inst.operands {
            [ty, ids @ ..] if inst.op == Op::UntypedImageTexelPointerEXT => {
                (self.place_of(ids[0], self.module.ty(*ty)?)?, ids)
            }
            ids => (Rc::unwrap_or_clone(self.place(ids[0])?), ids),
        };
        let image = self.image_value(&self.load(&place)?)?;
        let ty = self.result_type(inst)?;
        let TypeKind::Pointer { pointee, .. } = self.module[ty] else {
            return Err(invalid!("its result is not a pointer"));
        };
        let pointee =
            if self.module.is_untyped_pointer(ty) { image.ty.sampled_type } else { pointee };
        let texel = self.module.components(pointee).map(|(scalar, count)| (ir_type(scalar), count));
        if !matches!(texel, Some((Type::I32 | Type::I64 | Type::F32, 1))) {
            return Err(Problem::Unsupported("image atomics on this type".into()));
        }
        let op = super::images::operation(image.ty, Action::Read { volatile: true });
        let operands = self.integer_coordinates(image.ty, op, ids[1], Some(ids[2]))?;
        let texel = Opaque::Texel(Box::new(Texel { image: image.image, op, operands }));
        self.define(
            inst,
            Value { ty, data: Data::Pointer(self.opaque_place(pointee, texel).into()) },
        )
    }

    /// The queries of size, levels and samples, all of which are 0 for a null descriptor.
    pub(super) fn query_image(&mut self, inst: &Instruction) -> Result<()> {
        let ImageValue { ty, image, .. } = self.image_value(&self.value(inst.operands[0])?)?;
        let descriptor = image.pointer();
        let field = |offset: usize| descriptor.offset(offset as u32).load(Type::I32);
        let levels = field(offset_of!(ImageDescriptor, levels));
        let level = match inst.op {
            Op::ImageQuerySizeLod => self.integer(inst.operands[1])?.resize_signed(Type::I32),
            _ => self.b.u32(0),
        };
        let extent = crate::ir::image::level_extent(&descriptor, level);
        let results: Scalars = match inst.op {
            Op::ImageQueryLevels => smallvec![levels],
            Op::ImageQuerySamples if ty.multisampled => smallvec![extent[2]],
            Op::ImageQuerySamples => smallvec![levels.umin(1)],
            _ => {
                let faces = if ty.dim == Dim::DimCube { 6 } else { 1 };
                let layers =
                    ty.arrayed.then(|| field(offset_of!(ImageDescriptor, layers)).udiv(faces));
                let sides = extent[..super::images::sides(ty.dim)].iter().copied().chain(layers);
                sides.map(|side| level.ult(levels).select(side, 0)).collect()
            }
        };
        let to = self.integer_result(inst)?;
        self.define_scalars(inst, map(&results, |result| result.resize_unsigned(to)))
    }
}
