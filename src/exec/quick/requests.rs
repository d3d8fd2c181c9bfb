//! Does what quick code has no instructions for.

use std::ptr::with_exposed_provenance;

use super::Run;
use crate::abi::{CallFrame, Resources};
use crate::exec::journal::{Journal, Pause};
use crate::exec::scalars::{change, read, update, write};
use crate::ir::evaluate::evaluate;
use crate::ir::{Atomic, Binary, Type};
use crate::translate::quick::protocol::{Access, Request};

impl<F: FnMut(Pause) -> bool> Run<'_, F> {
    /// # Safety
    /// The code has just asked for this, in a run whose memory is alive.
    pub(super) unsafe fn serve(&mut self, request: Request) {
        // SAFETY: both lie apart in the scratch memory, and the code is not running. Any bits are valid.
        let (header, frame) =
            unsafe { (&mut *self.header, &mut *self.scratch.cast::<CallFrame>()) };
        let active = u64::from(header.active[0]) | u64::from(header.active[1]) << 32;
        match request {
            Request::Finish | Request::Barrier | Request::Pause => {}
            Request::Call => {
                let resources = with_exposed_provenance::<Resources>(header.context as usize);
                // SAFETY: code that calls has a callee in its context, and has filled the frame.
                let has_effect = unsafe {
                    (*resources).callee.function.expect("a callee")(resources, frame, active)
                };
                if has_effect {
                    header.commit();
                }
            }
            Request::Clock => set_result(frame, 0, Type::I64, clock()),
            Request::Evaluate { op, ty, from, lanes } => {
                for lane in 0..lanes as usize {
                    let operands =
                        [0, 1, 2].map(|number| operand(frame, number, lane) & from.mask());
                    set_result(
                        frame,
                        lane,
                        ty,
                        evaluate(op, ty, from, &operands).expect("arithmetic"),
                    );
                }
            }
            // SAFETY: the spans of the active lanes are alive.
            Request::Access(access, ty) => unsafe {
                access_lanes(frame, active, access, ty, &mut self.journal);
                if self.journal.is_full() {
                    header.fuel = -1;
                }
            },
        }
    }
}

/// # Safety
/// The operands in the `active` lanes are those of the request, and their spans are alive for as long
/// as the journal is used.
unsafe fn access_lanes(
    frame: &mut CallFrame,
    active: u64,
    access: Access,
    ty: Type,
    journal: &mut Journal,
) {
    const COUNT: Atomic = Atomic::Update(Binary::Add);
    // The commonest get a loop of their own.
    macro_rules! each {
        ($access:expr, $ty:expr) => {
            // SAFETY: the operands are those of the request, and their spans are alive.
            unsafe { for_each_lane(frame, active, $access, $ty, journal) }
        };
    }
    match (access, ty) {
        (Access::SharedAtomic(COUNT), Type::I32) => each!(Access::SharedAtomic(COUNT), Type::I32),
        (_, Type::I32) => each!(access, Type::I32),
        (_, Type::F32) => each!(access, Type::F32),
        _ => each!(access, ty),
    }
}

/// # Safety
/// The operands in the `active` lanes are those of the request, and their spans are alive for as long
/// as the journal is used.
#[inline(always)]
unsafe fn for_each_lane(
    frame: &mut CallFrame,
    mut active: u64,
    access: Access,
    ty: Type,
    journal: &mut Journal,
) {
    let bytes = ty.bytes();
    while active != 0 {
        let lane = active.trailing_zeros() as usize;
        active &= active - 1;
        let operand = |number, ty: Type| operand(frame, number, lane) & ty.mask();
        let (size, offset) = (operand(1, Type::I32), operand(2, Type::I32));
        let (address, data) =
            (operand(0, Type::I64).wrapping_add(offset), [operand(3, ty), operand(4, ty)]);
        let mut result = 0;
        // SAFETY: the bytes are inside the lane's span, which is this thread's own if it is shared.
        unsafe {
            match access {
                _ if offset + u64::from(bytes) > size => {}
                Access::Load => result = read(address, bytes),
                Access::Store => write(address, bytes, data[0]),
                Access::Note => journal.note(address, bytes),
                Access::Atomic(atomic) => {
                    result = update(address, bytes, |old| change(atomic, ty, data, old))
                }
                Access::SharedAtomic(atomic) => {
                    result = read(address, bytes);
                    write(address, bytes, change(atomic, ty, data, result).unwrap_or(result));
                }
            }
        }
        set_result(frame, lane, ty, result);
    }
}

/// Its high word is anything, unless its type has 64 bits.
#[inline(always)]
fn operand(frame: &CallFrame, number: usize, lane: usize) -> u64 {
    u64::from(frame.words[2 * number][lane]) | u64::from(frame.words[2 * number + 1][lane]) << 32
}

#[inline(always)]
fn set_result(frame: &mut CallFrame, lane: usize, ty: Type, bits: u64) {
    let bits = if ty == Type::Bool { bits.wrapping_neg() } else { bits };
    (frame.results[0][lane], frame.results[1][lane]) = (bits as u32, (bits >> 32) as u32);
}

/// The counter that optimised code reads.
fn clock() -> u64 {
    cfg_select! {
        // SAFETY: every x86-64 CPU has the instruction.
        target_arch = "x86_64" => unsafe { std::arch::x86_64::_rdtsc() },
        _ => unreachable!("there is no quick code for this CPU"),
    }
}
