//! Makes a C entry point of a function: converts the arguments, stops panics, reports errors.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};

use ash::vk;

use super::null::NullArgument;
use super::{Argument, Call};
use crate::icd::debug_utils;
use crate::icd::error::{Error, Result};
use crate::profile;

/// The C function that calls `command`, and names `N` in its messages.
pub fn trampoline<N: Named, Arguments, C: CommandFunction<Arguments>>(
    _name: N,
    _command: C,
) -> C::Pointer {
    C::pointer::<N>()
}

/// Hides the type of an entry point. `_prototype` makes the compiler check it first.
pub fn erase<P: FunctionPointer>(pointer: P, _prototype: Option<P>) -> unsafe extern "system" fn() {
    pointer.erased()
}

/// A pointer to a C function.
pub trait FunctionPointer {
    /// The same address, which must be cast back to `Self` before it is called.
    fn erased(self) -> unsafe extern "system" fn();
}

/// A type that stands for the name of a command.
pub trait Named {
    const NAME: &str;
}

/// A function that takes [`Argument`]s and returns an [`Outcome`].
pub trait CommandFunction<Arguments> {
    type Pointer;

    fn pointer<N: Named>() -> Self::Pointer;
}

macro_rules! commands {
    () => {};
    ($first:ident: $First:ident $(, $name:ident: $Ty:ident)*) => {
        commands!(@one $first: $First $(, $name: $Ty)*);
        commands!($($name: $Ty),*);
    };
    (@one $($name:ident: $Ty:ident),*) => {
        impl<R, $($Ty),*> FunctionPointer for unsafe extern "system" fn($($Ty),*) -> R {
            fn erased(self) -> unsafe extern "system" fn() {
                // SAFETY: both are function pointers, and calling the result is unsafe in turn.
                unsafe { std::mem::transmute::<Self, unsafe extern "system" fn()>(self) }
            }
        }

        impl<Function, R: Outcome, $($Ty: Argument),*> CommandFunction<($($Ty,)*)> for Function
        where
            Function: Fn($($Ty),*) -> R + Copy,
        {
            type Pointer = unsafe extern "system" fn($($Ty::Raw),*) -> R::Raw;

            fn pointer<N: Named>() -> Self::Pointer {
                unsafe extern "system" fn entry<N: Named, Function, R: Outcome, $($Ty: Argument),*>(
                    $($name: $Ty::Raw),*
                ) -> R::Raw
                where
                    Function: Fn($($Ty),*) -> R + Copy,
                {
                    const { assert!(size_of::<Function>() == 0) };
                    guard(N::NAME, |call| {
                        // SAFETY: a function item has no bytes, so this is the one that
                        // `trampoline` was given. The application promises valid usage.
                        unsafe { std::mem::zeroed::<Function>()($($Ty::from_raw($name, call.next_parameter())),*) }
                    })
                }
                entry::<N, Function, R, $($Ty),*>
            }
        }
    };
}

commands!(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J, k: K);

fn guard<R: Outcome>(name: &str, body: impl FnOnce(&mut Call) -> R) -> R::Raw {
    let _scope = profile::call();
    let mut call = Call::with_count(0);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| body(&mut call).into_raw()));
    let unwound = |payload: Box<dyn Any + Send>| match payload.downcast_ref::<NullArgument>() {
        Some(null) => Err(null.to_error(name)),
        None => Err(panic_error(&*payload)),
    };
    outcome.unwrap_or_else(unwound).unwrap_or_else(|error| {
        // SAFETY: each is null, or belongs to an object that the application lent for the whole call.
        let (messengers, recording) =
            unsafe { (call.messengers.as_ref(), call.recording.as_ref()) };
        recording.inspect(|buffer| buffer.fail_recording());
        debug_utils::report(messengers, name, &error);
        R::failed(error.code())
    })
}

/// The error that stands for a caught panic.
pub fn panic_error(payload: &(dyn Any + Send)) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    Error::Internal(text.or(payload.downcast_ref().copied()).unwrap_or("a panic").to_owned())
}

/// What a command returns.
pub trait Outcome {
    /// Its type in C.
    type Raw;

    fn into_raw(self) -> Result<Self::Raw>;

    /// What the application gets after an error.
    fn failed(code: vk::Result) -> Self::Raw;
}

impl Outcome for Result<()> {
    type Raw = vk::Result;

    fn into_raw(self) -> Result<vk::Result> {
        self.map(|()| vk::Result::SUCCESS)
    }

    fn failed(code: vk::Result) -> vk::Result {
        code
    }
}

/// `Ok` holds a code that needs no message, such as `TIMEOUT`.
impl Outcome for Result<vk::Result> {
    type Raw = vk::Result;

    fn into_raw(self) -> Self {
        self
    }

    fn failed(code: vk::Result) -> vk::Result {
        code
    }
}

macro_rules! plain_outcomes {
    ($($ty:ty: $failed:expr),*) => {$(
        impl Outcome for $ty {
            type Raw = Self;

            fn into_raw(self) -> Result<Self> {
                Ok(self)
            }

            fn failed(code: vk::Result) -> Self {
                $failed(code)
            }
        }
    )*};
}

plain_outcomes!(
    (): |_| (),
    u32: |_| 0,
    u64: |_| 0,
    vk::PFN_vkVoidFunction: |_| None,
    vk::Result: std::convert::identity
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_stops_at_the_entry_point() {
        let faulty = |_: &mut Call| -> Result<()> { panic!("a fault of the driver") };
        assert_eq!(guard("vkAnything", faulty), vk::Result::ERROR_UNKNOWN);
    }
}
