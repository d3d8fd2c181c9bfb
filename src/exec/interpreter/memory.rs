//! Steps for loads, stores, atomics and calls, and the journal that lets stores be undone.

use std::mem::MaybeUninit;
use std::ptr::with_exposed_provenance_mut as pointer_at;
use std::sync::atomic;
use std::sync::atomic::Ordering::SeqCst;

use super::machine::{Chunk, LANES, Machine, lanes};
use super::registers::{Register, Registers, call_results};
use super::{Step, Writer, step};
use crate::abi::{CallFrame, CallRow, Resources};
use crate::exec::scalars::{change, read, update, write};
use crate::ir::{Atomic, Function, Op, Space, Value};

/// Where a lane that is outside reads.
static ZEROS: u64 = 0;

/// The registers and constants of an address.
pub struct Place {
    base: Register,
    size: Register,
    offset: u32,
    terms: Box<[(Register, u32)]>,
    bytes: u32,
}

impl Place {
    pub fn new(function: &Function, registers: &Registers, access: Value) -> Self {
        let address = function.address(access);
        let term = |&(index, stride): &(Value, u32)| (registers.of(index), stride);
        Self {
            base: registers.of(address.base),
            size: registers.of(address.size),
            offset: address.offset,
            terms: address.terms.iter().map(term).collect(),
            bytes: function.accessed_type(access).bytes(),
        }
    }

    /// Those of the first chunk that has active lanes, with 0 for a lane that is inactive or outside.
    /// `None` if all lanes have the same.
    pub fn first_addresses(&self, machine: &Machine) -> Option<Chunk<u64>> {
        let chunk = machine.span().start;
        self.varies(machine).then(|| self.addresses(machine, chunk, machine.mask[chunk], 0))
    }

    #[inline(always)]
    fn varies(&self, machine: &Machine) -> bool {
        self.span_varies(machine) || self.terms.iter().any(|term| machine.varies(term.0))
    }

    #[inline(always)]
    fn span_varies(&self, machine: &Machine) -> bool {
        machine.varies(self.base) | machine.varies(self.size)
    }

    /// One invocation's address, if it is inside.
    #[inline(always)]
    fn address(&self, machine: &Machine, invocation: usize) -> Option<u64> {
        let mut offset = u64::from(self.offset);
        for &(index, stride) in &self.terms {
            offset += (machine.lane(index, invocation) * u64::from(stride)).min(1 << 32);
        }
        (offset + u64::from(self.bytes) <= machine.lane(self.size, invocation))
            .then(|| machine.lane(self.base, invocation) + offset)
    }

    /// Each lane's address, or `otherwise` if it is outside or not among the `chosen`.
    #[inline(always)]
    fn addresses(
        &self,
        machine: &Machine,
        chunk: usize,
        chosen: u16,
        otherwise: u64,
    ) -> Chunk<u64> {
        let mut offsets = [i64::from(self.offset); LANES];
        for &(index, stride) in &self.terms {
            // Past this an index is outside whatever else is added, and sums cannot wrap.
            let (indices, most) =
                (machine.get::<u32>(index, chunk), (u32::MAX / stride).saturating_add(1));
            let scaled = |lane: usize| u64::from(indices[lane].min(most)) * u64::from(stride);
            offsets = lanes(|lane| offsets[lane] + scaled(lane) as i64);
        }
        let (bases, sizes) =
            (machine.get::<u64>(self.base, chunk), machine.get::<u32>(self.size, chunk));
        lanes(|lane| {
            let is_inside = offsets[lane] + i64::from(self.bytes) <= i64::from(sizes[lane]);
            let address = bases[lane].wrapping_add(offsets[lane] as u64);
            let is_chosen = u64::from(chosen) & 1 << lane != 0;
            std::hint::select_unpredictable(is_inside & is_chosen, address, otherwise)
        })
    }
}

impl Writer<'_> {
    pub(super) fn load(&self, load: Value) -> Step {
        match self.function[load].ty.bytes() {
            1 => self.load_of::<1>(load),
            2 => self.load_of::<2>(load),
            4 => self.load_of::<4>(load),
            _ => self.load_of::<8>(load),
        }
    }

    fn load_of<const BYTES: u32>(&self, load: Value) -> Step {
        let (place, row) = (self.place(load), self.registers.of(load).row);
        step(
            #[inline(always)]
            move |machine| {
                let result = Register { row, is_wide: BYTES == 8 };
                let zeros = std::ptr::from_ref(&ZEROS).expose_provenance() as u64;
                if !place.varies(machine) {
                    // SAFETY: the address is inside an active lane's span.
                    let bits = unsafe { read(place.address(machine, 0).unwrap_or(zeros), BYTES) };
                    return machine.fill(result, bits);
                }
                // As in machine code, inactive lanes load too, unless their span may be garbage.
                let all = if place.span_varies(machine) { 0 } else { u16::MAX };
                machine.define_bits(
                    result,
                    true,
                    #[inline(always)]
                    |machine, chunk| {
                        let addresses =
                            place.addresses(machine, chunk, machine.mask[chunk] | all, zeros);
                        // SAFETY: each address is inside its span, or else is that of the zeros.
                        lanes(|lane| unsafe { read(addresses[lane], BYTES) })
                    },
                );
            },
        )
    }

    pub(super) fn store(&self, store: Value) -> Step {
        match self.function.accessed_type(store).bytes() {
            1 => self.store_of::<1>(store),
            2 => self.store_of::<2>(store),
            4 => self.store_of::<4>(store),
            _ => self.store_of::<8>(store),
        }
    }

    fn store_of<const BYTES: u32>(&self, store: Value) -> Step {
        let (place, [source]) = (self.place(store), self.operands(store));
        let is_seen = matches!(self.function.address(store).space, Space::Buffer | Space::Tile);
        step(
            #[inline(always)]
            move |machine| {
                for chunk in machine.span() {
                    let addresses = place.addresses(machine, chunk, machine.mask[chunk], 0);
                    let values = machine.get_bits(source, chunk);
                    for (address, bits) in addresses.into_iter().zip(values) {
                        if address == 0 {
                            continue;
                        }
                        // SAFETY: the address is inside an active lane's span.
                        unsafe {
                            if is_seen {
                                machine.journal.note(address, BYTES);
                            }
                            write(address, BYTES, bits);
                        }
                    }
                }
            },
        )
    }

    pub(super) fn atomic(&self, access: Value, atomic: Atomic) -> Step {
        let (place, [source, comparator]) = (self.place(access), self.operands(access));
        let (ty, result) = (self.function.accessed_type(access), self.registers.find(access));
        Box::new(move |machine| {
            let apply = |machine: &mut Machine, chunk: usize| {
                lanes(|lane| {
                    let at = chunk * LANES + lane;
                    let Some(address) =
                        machine.is_active(at).then(|| place.address(machine, at)).flatten()
                    else {
                        return 0;
                    };
                    let operands = [source, comparator].map(|it| machine.lane(it, at));
                    // SAFETY: the address is inside an active lane's span.
                    unsafe { update(address, place.bytes, |old| change(atomic, ty, operands, old)) }
                })
            };
            match result {
                Some(result) => machine.define_bits(result, true, apply),
                None => machine.span().for_each(|chunk| _ = apply(machine, chunk)),
            }
        })
    }

    pub(super) fn clear_local(&self, local: Value, bytes: u32) -> Step {
        let bases = self.registers.of(local);
        Box::new(move |machine| {
            let (first, count) = (machine.lane(bases, 0), machine.chunks * LANES);
            for invocation in (0..count).filter(|&at| machine.is_active(at)) {
                let copy = pointer_at::<u8>(first as usize + invocation * bytes as usize);
                // SAFETY: each invocation has its own copy, in the run's memory.
                unsafe { copy.write_bytes(0, bytes as usize) };
            }
        })
    }

    pub(super) fn call(&self, call: Value) -> Step {
        const CHUNKS_PER_CALL: usize = size_of::<CallRow>() / size_of::<Chunk<u32>>();
        let words: Box<[_]> =
            self.function[call].args.iter().map(|&it| self.registers.of(it)).collect();
        assert!(words.len() <= CallFrame::MAX_WORDS);
        let result = |value: Value| match self.function[value].op {
            Op::Result(index) => Some((usize::from(index), self.registers.of(value))),
            _ => None,
        };
        let results: Box<[_]> = call_results(self.function, call).filter_map(result).collect();
        Box::new(move |machine| {
            let mut storage = MaybeUninit::<CallFrame>::uninit();
            let (frame, resources) = (storage.as_mut_ptr(), machine.context.cast::<Resources>());
            let span = machine.span();
            results
                .iter()
                .for_each(|&(_, register)| machine.define(register, true, |_, _| [0u32; _]));
            for first in span.clone().step_by(CHUNKS_PER_CALL) {
                let chunks = || (first..span.end.min(first + CHUNKS_PER_CALL)).enumerate();
                let active =
                    chunks().map(|(at, chunk)| u64::from(machine.mask[chunk]) << (at * LANES));
                let active: u64 = active.sum();
                if active == 0 {
                    continue;
                }
                // SAFETY: the frame is ours, and a chunk is read only after it was written. Code
                // that calls has a callee in its context.
                unsafe {
                    let part = |row: *mut CallRow, at: usize| row.cast::<Chunk<u32>>().add(at);
                    (&raw mut (*frame).results).write([[0; _]; _]);
                    for (at, chunk) in chunks() {
                        for (number, &word) in words.iter().enumerate() {
                            part(&raw mut (*frame).words[number], at)
                                .write(machine.get(word, chunk));
                        }
                    }
                    (*resources).callee.function.expect("a callee")(resources, frame, active);
                    for (at, chunk) in chunks() {
                        for &(number, register) in &results {
                            machine.put(
                                register,
                                chunk,
                                part(&raw mut (*frame).results[number], at).read(),
                            );
                        }
                    }
                }
            }
        })
    }

    fn place(&self, access: Value) -> Place {
        Place::new(self.function, self.registers, access)
    }
}

pub fn fence() -> Step {
    Box::new(|_| atomic::fence(SeqCst))
}
