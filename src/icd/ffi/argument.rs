//! What a parameter of a command is, and the simplest kinds.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ptr;

use ash::vk;

use super::null::{Null, Origin};
use crate::icd::command::CommandBuffer;
use crate::icd::debug_utils::Messengers;

/// The safe form of a C parameter or structure member.
pub trait Argument {
    /// Its type in C.
    type Raw;

    /// # Safety
    /// `raw` must obey Vulkan's valid usage for as long as the result lives:
    /// - A handle is null, or names a live object of its type.
    /// - An input pointer is null, or leads to aligned, valid values that nothing writes. The pointers
    ///   and handles in those are valid in turn.
    /// - An output pointer is null, or leads to aligned, writable memory that nothing else uses.
    /// - An array that is not null has as many elements as the count in `call` says.
    unsafe fn from_raw(raw: Self::Raw, call: &mut Call) -> Self;
}

/// What earlier parameters of a call say about later ones.
pub struct Call {
    /// The latest [`Count`]: in Vulkan, the length of the arrays that follow it.
    pub(super) count: usize,
    /// The latest [`super::Capacity`].
    pub(super) capacity: *mut c_void,
    /// The messengers of the instance that the call is made on, if any.
    pub(super) messengers: *const Messengers,
    /// The command buffer that the call records into, if any.
    pub(super) recording: *const CommandBuffer,
    /// Where the value that is being converted comes from, for messages.
    pub(super) origin: Origin,
}

impl Call {
    pub fn new(origin: Origin, count: usize) -> Self {
        let (messengers, recording) = (ptr::null(), ptr::null());
        Self { count, capacity: ptr::null_mut(), messengers, recording, origin }
    }

    /// For a value whose name is never needed.
    pub(super) fn with_count(count: usize) -> Self {
        Self::new(Origin::Parameter(0), count)
    }

    /// Whether an array has no elements. A structure's null array has none, since many are optional
    /// or ignored. A parameter may be null only if its count is 0, or it is [`super::Optional`].
    pub(super) fn is_empty<T>(&self, array: *const T) -> bool {
        if array.is_null() && self.count > 0 && matches!(self.origin, Origin::Parameter(_)) {
            self.origin.refuse(Null::Pointer);
        }
        array.is_null() || self.count == 0
    }

    pub(super) fn next_parameter(&mut self) -> &mut Self {
        if let Origin::Parameter(number) = &mut self.origin {
            *number += 1;
        }
        self
    }
}

/// The length of the array parameters that follow.
pub struct Count<T = u32>(PhantomData<T>);

impl<T: TryInto<usize>> Argument for Count<T> {
    type Raw = T;

    unsafe fn from_raw(raw: T, call: &mut Call) -> Self {
        call.count = raw.try_into().unwrap_or(0);
        Self(PhantomData)
    }
}

/// A parameter that the command does not need.
pub struct Unused<T>(PhantomData<T>);

impl<T> Argument for Unused<T> {
    type Raw = T;

    unsafe fn from_raw(_: T, _: &mut Call) -> Self {
        Self(PhantomData)
    }
}

/// Allocation callbacks, which a driver may leave uncalled.
pub type Allocator<'a> = Unused<*const vk::AllocationCallbacks<'a>>;

impl Argument for Option<&CStr> {
    type Raw = *const c_char;

    unsafe fn from_raw(raw: Self::Raw, _: &mut Call) -> Self {
        // SAFETY: Vulkan's strings end in a null character.
        (!raw.is_null()).then(|| unsafe { CStr::from_ptr(raw) })
    }
}

impl Argument for bool {
    type Raw = vk::Bool32;

    unsafe fn from_raw(raw: Self::Raw, _: &mut Call) -> Self {
        raw != vk::FALSE
    }
}

macro_rules! plain_arguments {
    ($($ty:ty),* $(,)?) => {$(
        impl Argument for $ty {
            type Raw = Self;

            unsafe fn from_raw(raw: Self, _: &mut Call) -> Self {
                raw
            }
        }
    )*};
}

plain_arguments!(
    f32,
    i32,
    u16,
    u32,
    u64,
    usize,
    *const c_void,
    *mut c_void,
    vk::CompareOp,
    vk::CullModeFlags,
    vk::DebugUtilsMessageSeverityFlagsEXT,
    vk::DebugUtilsMessageTypeFlagsEXT,
    vk::ExternalMemoryHandleTypeFlags,
    vk::Filter,
    vk::Format,
    vk::FrontFace,
    vk::ImageAspectFlags,
    vk::ImageCreateFlags,
    vk::ImageTiling,
    vk::ImageType,
    vk::ImageUsageFlags,
    vk::IndexType,
    vk::LineRasterizationModeKHR,
    vk::LogicOp,
    vk::PipelineBindPoint,
    vk::PolygonMode,
    vk::PrimitiveTopology,
    vk::PipelineStageFlags,
    vk::ProvokingVertexModeEXT,
    vk::QueryResultFlags,
    vk::QueryType,
    vk::SampleCountFlags,
    vk::ShaderStageFlags,
    vk::StencilFaceFlags,
    vk::StencilOp,
    vk::SurfaceKHR,
    vk::TessellationDomainOrigin,
);
