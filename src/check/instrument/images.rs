//! Texels outside their image, and images and samplers whose descriptors were never written.

use std::mem::offset_of;

use rspirv::spirv::Dim;

use super::{Check, Context};
use crate::abi::{ImageDescriptor, SamplerDescriptor};
use crate::check::probes::{Fault, Verb};
use crate::ir::image::{self, Action, Descriptor, Handle, ImageOperands};
use crate::ir::{Expr, Op, Type, Value};
use crate::spirv_parse::{Module, TypeKind};

pub struct Images;

impl Check for Images {
    fn before(&mut self, cx: Context, value: Value) {
        let inst = &cx.shader.function[value];
        let Op::Image(op) = inst.op else { return };
        let args: Vec<_> = inst.args.iter().map(|&arg| cx.get(arg)).collect();
        let ([image, sampler], words) = image::split_arguments(&args);

        let is_unwritten = field(image, offset_of!(ImageDescriptor, base), Type::I64).eq(0);
        cx.report_if(is_unwritten & is_in_set(image), value, Fault::Descriptor, Vec::new);
        let is_bound = field(image, offset_of!(ImageDescriptor, state), Type::I32).ne(0);
        if op.action.has_sampler() {
            let is_unwritten =
                field(sampler, offset_of!(SamplerDescriptor, state), Type::I32).eq(0);
            return cx.report_if(
                is_unwritten & is_in_set(sampler) & is_bound,
                value,
                Fault::Sampler,
                Vec::new,
            );
        }

        let robustness = cx.shader.request.robustness;
        match dimensionality(cx.shader.origins.module, inst.position) {
            Some(Dim::DimSubpassData) => return,
            Some(Dim::DimBuffer) if robustness.of_buffers(op.action == Action::Fetch) => return,
            Some(Dim::DimBuffer) => {}
            _ if robustness.images => return,
            _ => {}
        }
        let operands = ImageOperands::from_words(cx.b, op, words.iter().copied());
        let levels = field(image, offset_of!(ImageDescriptor, levels), Type::I32);
        let has_level = operands.lod.ult(levels);
        if op.action == Action::Fetch {
            cx.report_if(is_bound & !has_level, value, Fault::Level, || {
                vec![[operands.lod, levels]]
            });
        }
        let extent = crate::ir::image::level_extent(&image.pointer(), operands.lod);
        let axes = operands.coordinates.into_iter().zip(extent).take(op.dimensions.into());
        let layers = field(image, offset_of!(ImageDescriptor, layers), Type::I32);
        let bounds: Vec<[_; 2]> =
            axes.chain(op.is_arrayed.then_some((operands.layer, layers))).map(Into::into).collect();
        let is_outside = bounds.iter().fold(cx.b.bool(false), |any, [at, end]| any | at.uge(*end));
        let verb = match op.action {
            Action::Write { .. } => Verb::Write,
            Action::Atomic(..) => Verb::Access,
            _ => Verb::Read,
        };
        cx.report_if(is_outside & is_bound & has_level, value, Fault::Texel(verb), || bounds);
    }
}

fn field<'r>(of: Descriptor<'r>, offset: usize, ty: Type) -> Expr<'r> {
    of.pointer().offset(offset as u32).load(ty)
}

/// An index outside its array gives the null handle, and has been reported.
fn is_in_set(descriptor: Descriptor<'_>) -> Expr<'_> {
    descriptor.handle.ne(Handle::NULL.0)
}

/// The dimensionality of the image that the instruction at `position` reads, writes or has a texel
/// pointer into.
pub fn dimensionality(module: &Module, position: u32) -> Option<Dim> {
    let first_operand = |operands: &[u32]| module.binary.definition(*operands.first()?);
    let mut source = first_operand(module.binary.instruction(position).operands)?;
    if source.op == rspirv::spirv::Op::ImageTexelPointer {
        source = first_operand(source.operands)?;
    }
    let mut ty = module.ty(source.result_type).ok()?;
    if let TypeKind::Pointer { pointee, .. } = module[ty] {
        ty = pointee;
    }
    if let TypeKind::Image(image) = module[ty] { Some(image.dim) } else { None }
}
