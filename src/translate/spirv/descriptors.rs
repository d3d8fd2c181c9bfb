//! Finds what is bound to a variable.

use std::mem::offset_of;

use ash::vk::DescriptorType;
use rspirv::spirv::{Decoration, StorageClass};

use super::places::Place;
use super::{Result, Translator};
use crate::abi::heaps::Mapping;
use crate::abi::{Binding, Layout, MAX_PUSH_CONSTANT_BYTES, Resources, Span, descriptor_size};
use crate::ir::{Builder, Expr, Pointer, Space};
use crate::spirv_parse::{Global, Module, TypeId, TypeKind, invalid};

/// Finds descriptors and push constants, by the pipeline's layout.
pub struct Bindings<'b> {
    b: &'b Builder,
    module: &'b Module,
    layout: &'b Layout,
}

/// What the descriptors of a binding are.
#[derive(Clone, Copy)]
pub struct Descriptors {
    ty: DescriptorType,
    /// Where the buffers are that they describe.
    space: Space,
    is_coherent: bool,
}

impl Descriptors {
    /// The bytes of one descriptor.
    pub fn size(self) -> u32 {
        descriptor_size(self.ty)
    }

    pub fn are_mutable(self) -> bool {
        self.ty == DescriptorType::MUTABLE_EXT
    }
}

impl<'b> Translator<'b> {
    /// The place of a variable that has this set and binding.
    pub(super) fn bound_place(&self, global: &Global, set: u32, number: u32) -> Result<Place<'b>> {
        use DescriptorType as D;
        if let Some(mappings) = self.bindings.mappings() {
            return self.mapped_place(mappings, global, set, number);
        }
        let mut contents = global.ty;
        while let TypeKind::Array { element, .. } = self.module[contents] {
            contents = element;
        }
        let is_structure = self.module[contents] == TypeKind::AccelerationStructure;
        if global.class == StorageClass::UniformConstant && !is_structure {
            self.types.check_has_values(contents)?;
            return self.image_place(global, contents, set, number);
        }
        let is_storage = global.class == StorageClass::StorageBuffer
            || self
                .module
                .binary
                .is_decorated(self.module.type_id(contents), Decoration::BufferBlock);
        let (kind, space, accepted) = match is_storage {
            _ if is_structure => {
                ("acceleration structure", Space::Constant, &[D::ACCELERATION_STRUCTURE_KHR][..])
            }
            true => (
                "storage buffer",
                Space::Buffer,
                &[D::STORAGE_BUFFER, D::STORAGE_BUFFER_DYNAMIC][..],
            ),
            false => {
                let accepted =
                    &[D::UNIFORM_BUFFER, D::UNIFORM_BUFFER_DYNAMIC, D::INLINE_UNIFORM_BLOCK];
                ("uniform buffer", Space::Constant, &accepted[..])
            }
        };
        let binding = self.bindings.binding(global, (set, number), kind, accepted)?;
        // A load from constant memory may run where the shader would not have run it.
        let space = if binding.is_partly_bound { Space::Buffer } else { space };
        let descriptors =
            Descriptors { ty: binding.ty, space, is_coherent: self.is_coherent(global.id.into()) };
        Ok(self.bindings.resolve(
            self.bindings.binding_memory(set, binding),
            global.ty,
            descriptors,
        ))
    }
}

impl<'b> Bindings<'b> {
    pub fn new(b: &'b Builder, module: &'b Module, layout: &'b Layout) -> Self {
        Self { b, module, layout }
    }

    /// Whether a variable's descriptors only have to be valid if an invocation uses them.
    pub fn is_partly_bound(&self, global: &Global) -> bool {
        let binding = self
            .module
            .binding_of(global)
            .and_then(|(set, number)| self.layout.binding(set, number));
        binding.is_some_and(|binding| binding.is_partly_bound)
    }

    /// The `Resources` that start the context.
    pub fn resources(&self) -> Pointer<'b> {
        self.b.context(size_of::<Resources>())
    }

    pub fn mappings(&self) -> Option<&'b [Mapping]> {
        self.layout.mappings.as_deref()
    }

    pub fn push_data(&self) -> Pointer<'b> {
        let start = offset_of!(Resources, push_constants) as u32;
        window(&self.resources(), start, MAX_PUSH_CONSTANT_BYTES as u32)
    }

    /// The binding of a variable, which must be mutable or have an accepted type.
    pub fn binding(
        &self,
        global: &Global,
        (set, number): (u32, u32),
        kind: &str,
        accepted: &[DescriptorType],
    ) -> Result<&'b Binding> {
        let serves = |ty| ty == DescriptorType::MUTABLE_EXT || accepted.contains(&ty);
        self.layout.binding(set, number).filter(|binding| serves(binding.ty)).ok_or_else(|| {
            let name = self.module.binary.label(global.id);
            invalid!("the pipeline layout has no {kind} at set {set}, binding {number}, for {name}")
        })
    }

    /// The descriptors of one binding and no other, so that an index past them finds a null one.
    fn binding_memory(&self, set: u32, binding: &Binding) -> Pointer<'b> {
        let sets = match binding.ty {
            DescriptorType::UNIFORM_BUFFER_DYNAMIC | DescriptorType::STORAGE_BUFFER_DYNAMIC => {
                offset_of!(Resources, dynamic)
            }
            _ => offset_of!(Resources, sets),
        };
        let span = self.resources().offset((sets + set as usize * size_of::<Span>()) as u32);
        let bytes = binding.count.saturating_mul(descriptor_size(binding.ty));
        window(&span.load_span(Space::Constant), binding.offset, bytes)
    }

    pub fn descriptor_element(
        &self,
        array: &Place<'b>,
        descriptors: Descriptors,
        index: Expr<'b>,
    ) -> Result<Place<'b>> {
        match self.module[array.ty] {
            TypeKind::Array { element, .. }
                if !matches!(self.module[element], TypeKind::Array { .. }) =>
            {
                let descriptor = array.pointer.index(index, descriptors.size());
                Ok(self.resolve(descriptor, element, descriptors))
            }
            _ => Err(invalid!("Vulkan has no arrays of arrays of descriptors")),
        }
    }

    /// Whether a pointer of this class to `ty` is to an array of storage buffers, not into one.
    pub fn is_buffer_array(&self, class: StorageClass, ty: TypeId) -> bool {
        let TypeKind::Array { element, .. } = self.module[ty] else { return false };
        class == StorageClass::StorageBuffer
            && self.module.binary.is_decorated(self.module.type_id(element), Decoration::Block)
    }

    /// The array of storage buffers that a variable pointer points to.
    pub fn buffer_array(
        &self,
        descriptors: Pointer<'b>,
        ty: TypeId,
        is_coherent: bool,
    ) -> Place<'b> {
        let kind =
            Descriptors { ty: DescriptorType::STORAGE_BUFFER, space: Space::Buffer, is_coherent };
        self.resolve(descriptors, ty, kind)
    }

    /// Follows the descriptor at `pointer`, unless `ty` is still an array of them.
    fn resolve(&self, pointer: Pointer<'b>, ty: TypeId, descriptors: Descriptors) -> Place<'b> {
        if let TypeKind::Array { .. } = self.module[ty] {
            let mut array = Place::explicit(pointer, ty);
            array.descriptors = Some(descriptors);
            return array;
        }
        let contents = match descriptors.ty {
            // Its descriptor is its device address.
            _ if self.module[ty] == TypeKind::AccelerationStructure => {
                return Place::new(pointer, ty);
            }
            DescriptorType::INLINE_UNIFORM_BLOCK => pointer,
            _ => pointer.load_span(descriptors.space).volatile(descriptors.is_coherent),
        };
        Place::explicit(contents, ty)
    }
}

/// At most `bytes` of a span, from `start` on.
fn window<'b>(span: &Pointer<'b>, start: u32, bytes: u32) -> Pointer<'b> {
    let size = (span.size().umax(start) - start).umin(bytes);
    Pointer::new(span.space(), span.base() + start, size)
}
