//! Accesses outside an array or a buffer, or through a bad address or descriptor.

use rspirv::spirv::{self, StorageClass};

use super::{Check, Context};
use crate::check::probes::{Fault, Verb};
use crate::ir::marks::{Mark, Reach};
use crate::ir::{Expr, Op, Pointer, Type, Value};
use crate::spirv_parse::{Instruction, Module, TypeKind};

pub struct Bounds;

impl Check for Bounds {
    fn before(&mut self, cx: Context, mark: Value) {
        let (shader, inst) = (cx.shader, &cx.shader.function[mark]);
        let Op::Mark(Mark::Access { subscripts, bytes, reach }, _) = inst.op else { return };
        // Vulkan defines what an attribute outside its buffer is.
        if reach == Reach::Attribute {
            return;
        }
        let (subscripts, address) = shader.marked(mark).split_at(2 * usize::from(subscripts));
        let module = shader.origins.module;
        let source = module.binary.instruction(inst.position);
        let verb = match source.op {
            spirv::Op::Load | spirv::Op::CooperativeMatrixLoadKHR => Verb::Read,
            spirv::Op::Store | spirv::Op::CooperativeMatrixStoreKHR => Verb::Write,
            _ => Verb::Access,
        };
        let pointer = (reach != Reach::Variable)
            .then(|| cx.pointer(&shader.function.marked_address(address)));
        let is_legal = matches!(reach, Reach::Descriptor { is_uniform } if shader.request.robustness.of_buffers(is_uniform))
            && !is_of_push_constants(module, &source);
        let mut access = CheckedAccess { cx, mark, is_sound: cx.b.bool(true) };

        let elements: Vec<_> =
            subscripts.chunks(2).map(|pair| [word(cx.get(pair[0])), cx.get(pair[1])]).collect();
        let outermost = pointer.as_ref().and_then(|pointer| outermost_element(pointer, bytes));
        let element = elements.last().copied().or(outermost);
        if let Some(element) = element {
            cx.set_element(mark, element);
        }
        // Robustness does not cover an array of descriptors, past which there are only zeros.
        let counts = match &pointer {
            Some(pointer) if is_legal => pointer.base().eq(0),
            _ => cx.b.bool(true),
        };
        for &[index, length] in elements.iter().take(if is_legal { 1 } else { usize::MAX }) {
            access
                .fails(index.uge(length) & counts, Fault::Element(verb), || vec![[index, length]]);
        }

        let Some(pointer) = pointer else { return };
        let (base, size) = (pointer.base(), pointer.size());
        if let Reach::Descriptor { .. } = reach {
            access.fails(base.eq(0), Fault::Descriptor, Vec::new);
            access.is_sound = access.is_sound & size.ne(0);
        }
        let is_outside = || match (outermost, pointer.address().terms.len()) {
            (Some([index, length]), 1) => index.uge(length),
            _ => pointer.byte_offset().uge(size.umax(bytes - 1) - (bytes - 1)),
        };
        let in_bytes = || vec![[pointer.byte_offset(), size]];
        match (reach, outermost) {
            _ if is_legal => {}
            // Subscripts say all about a variable, unless a variable pointer led there.
            (Reach::Workgroup, _)
                if pointer.address().terms.iter().all(|&(_, stride)| stride != 1) => {}
            (Reach::DeviceAddress, _) => access.fails(is_outside(), Fault::Address(verb), in_bytes),
            (_, Some([index, length])) => {
                access.fails(index.uge(length), Fault::Element(verb), || vec![[index, length]]);
                if pointer.address().terms.len() > 1 {
                    access.fails(is_outside(), Fault::Bytes(verb), in_bytes);
                }
            }
            (_, None) => access.fails(is_outside(), Fault::Bytes(verb), in_bytes),
        }
    }
}

pub fn is_of_push_constants(module: &Module, access: &Instruction) -> bool {
    let pointer = access.operands.first().and_then(|&id| module.binary.definition(id));
    let ty = pointer.and_then(|pointer| module.ty(pointer.result_type).ok());
    ty.is_some_and(|ty| {
        matches!(module[ty], TypeKind::Pointer { class: StorageClass::PushConstant, .. })
    })
}

/// An access, of which only the first fault is reported.
struct CheckedAccess<'r> {
    cx: Context<'r>,
    mark: Value,
    is_sound: Expr<'r>,
}

impl<'r> CheckedAccess<'r> {
    fn fails(
        &mut self,
        condition: Expr<'r>,
        fault: Fault,
        details: impl FnOnce() -> Vec<[Expr<'r>; 2]>,
    ) {
        self.cx.report_if(condition & self.is_sound, self.mark, fault, details);
        self.is_sound = self.is_sound & !condition;
    }
}

/// The first index of an address, and for how many of its values `bytes` from there are inside.
/// `None` if it has no index, or starts with the offset that a pointer held as data.
fn outermost_element<'r>(pointer: &Pointer<'r>, bytes: u32) -> Option<[Expr<'r>; 2]> {
    let (address, size) = (pointer.address(), pointer.size());
    let &(index, stride) =
        address.terms.first().filter(|&&(_, stride)| stride > 1 || stride == bytes)?;
    let end = address.offset.saturating_add(bytes);
    let length = size.uge(end).select((size - end).udiv(stride) + 1, 0);
    Some([size.builder().expr(index), length])
}

/// An index as 32 bits. One that does not fit stays outside.
pub fn word(index: Expr<'_>) -> Expr<'_> {
    let index = if index.ty() == Type::I64 { index.umin(u32::MAX) } else { index };
    index.resize_unsigned(Type::I32)
}
