//! Atomics and fences. Workgroup memory belongs to one thread, so its atomics are plain operations.

use super::{Emitter, RemarkKind, Simd, Site};
use crate::ir::{Atomic, Binary, Ordering, Scan, Space, Value};
use crate::llvm_wrap::AtomicOp::*;
use crate::llvm_wrap::AtomicOrdering::{self, *};
use crate::llvm_wrap::{self as llvm};
use crate::translate::vector::kernel_memory::Temporary;

/// One atomic on scalars.
#[derive(Clone, Copy)]
struct Operation<'m> {
    atomic: Atomic,
    ordering: Ordering,
    value: llvm::Value<'m>,
    comparator: llvm::Value<'m>,
}

impl<'m> Emitter<'m> {
    pub(in super::super) fn atomic(
        &mut self,
        access: Value,
        atomic: Atomic,
        ordering: Ordering,
    ) -> llvm::Value<'m> {
        let (b, inst) = (self.b, &self.function[access]);
        let site = self.site(&[access]);
        let (address, first) = self.lane_address(&site);
        if let Atomic::Update(op) = atomic
            && inst.ty.is_int()
            && self.analyses.is_one_place(&site)
        {
            // One update does for all lanes, and each gets what it would have seen in its turn.
            let combine = if op == Binary::Sub { Binary::Add } else { op };
            let total = self.scan_of(inst.args[0], combine, Scan::Reduce(self.simd.lanes));
            let value = b.extract(total, b.u32(0));
            let (pointer, inside) = self.member_places(&site, &address, b.u64(0))[0];
            let old = self.checked(
                &site,
                pointer,
                inside,
                Operation { atomic, ordering, value, comparator: value },
            );
            let before = self.scan_of(inst.args[0], combine, Scan::Exclusive);
            return b.select(
                inside,
                self.simd.binary(op, b.splat(old, self.simd.lanes), before),
                before.like(0),
            );
        }

        let is_buffer = site.address.space == Space::Buffer;
        if atomic == Atomic::Update(Binary::FAdd) && is_buffer && self.analyses.is_one_place(&site)
        {
            let place = self.member_places(&site, &address, b.u64(0))[0];
            return self.add_floats(inst.args[0], place, ordering);
        }

        self.remark(RemarkKind::Scatter, access);
        // A locked instruction waits for its line alone, while prefetches wait together.
        if is_buffer && atomic != Atomic::Load && !is_often_idle(atomic) && !site.terms.is_empty() {
            self.for_each_lane(false, |this, lane| {
                this.simd.prefetch_to_write(this.member_places(&site, &address, lane)[0].0);
            });
        }
        let element = self.element_type(&site);
        let (values, comparators) =
            (self.per_lane(inst.args[0], first), self.per_lane(inst.args[1], first + 1));
        let results =
            self.memory.temporary(element.vector(self.simd.lanes), Temporary::Operand(first + 2));
        let is_used = self.analyses.use_count(access) > 0;
        let is_tiny = site.is_inside && site.address.space == Space::Shared;
        self.for_each_lane(is_tiny, |this, lane| {
            let (pointer, inside) = this.member_places(&site, &address, lane)[0];
            let (value, comparator) =
                (this.simd.in_lane(values, lane), this.simd.in_lane(comparators, lane));
            let old = this.checked(
                &site,
                pointer,
                inside,
                Operation { atomic, ordering, value, comparator },
            );
            if is_used {
                b.store(old, this.simd.lane_of(results, element, lane));
            }
        });
        b.load(element.vector(self.simd.lanes), results)
    }

    /// Adds the lanes in turn to the float at one place, and exchanges only the last sum.
    fn add_floats(
        &mut self,
        addends: Value,
        (pointer, inside): (llvm::Value<'m>, llvm::Value<'m>),
        ordering: Ordering,
    ) -> llvm::Value<'m> {
        let (b, simd, addends) = (self.b, self.simd, self.vector(addends));
        // Adding -0 changes no bit.
        let nothing = b.fneg(addends.ty().zero());
        let addends =
            self.control.active_lanes().map_or(addends, |it| b.select(it, addends, nothing));
        let add_all = |old| {
            (0..simd.lanes).fold((old, nothing), |(sum, seen), lane| {
                (
                    simd.binary(Binary::FAdd, sum, b.extract(addends, b.u32(lane))),
                    b.insert(seen, sum, lane),
                )
            })
        };
        let update = |_: &mut Self| {
            vec![simd.exchange_until_done(pointer, addends.ty().element(), ordering, add_all)]
        };
        self.usually(inside, update, |_| vec![addends.ty().zero()])[0]
    }

    fn checked(
        &mut self,
        site: &Site<'m>,
        pointer: llvm::Value<'m>,
        inside: llvm::Value<'m>,
        operation: Operation<'m>,
    ) -> llvm::Value<'m> {
        let apply = |this: &mut Self| match site.address.space {
            Space::Shared => vec![this.simd.plain(pointer, operation)],
            // With a fence, even an update that changes nothing orders other accesses.
            _ if operation.ordering == Ordering::Relaxed && !this.analyses.has_fences => {
                vec![this.locked_if_needed(pointer, operation)]
            }
            _ => vec![this.simd.locked(pointer, operation)],
        };
        self.usually(inside, apply, |_| vec![operation.value.like(0)])[0]
    }

    /// Threads can share a line that they only read.
    fn locked_if_needed(
        &mut self,
        pointer: llvm::Value<'m>,
        operation: Operation<'m>,
    ) -> llvm::Value<'m> {
        let (Atomic::Update(op), true) = (operation.atomic, is_often_idle(operation.atomic)) else {
            return self.simd.locked(pointer, operation);
        };
        let old = self.simd.locked(pointer, Operation { atomic: Atomic::Load, ..operation });
        let stays = self.b.eq(self.simd.binary(op, old, operation.value), old);
        self.usually(stays, |_| vec![old], |this| vec![this.simd.locked(pointer, operation)])[0]
    }
}

impl<'m> Simd<'m> {
    pub(in super::super) fn fence(&self, ordering: Ordering) {
        if ordering != Ordering::Relaxed {
            self.b.fence(llvm_ordering(ordering, true, true));
        }
    }

    fn plain(&self, pointer: llvm::Value<'m>, operation: Operation<'m>) -> llvm::Value<'m> {
        let (b, Operation { value, comparator, .. }) = (self.b, operation);
        let old = b.load(value.ty(), pointer);
        let new = match operation.atomic {
            Atomic::Load => return old,
            Atomic::Store | Atomic::Exchange => value,
            Atomic::CompareExchange => b.select(b.eq(old, comparator), value, old),
            Atomic::Update(op) => self.binary(op, old, value),
        };
        b.store(new, pointer);
        old
    }

    fn locked(&self, pointer: llvm::Value<'m>, operation: Operation<'m>) -> llvm::Value<'m> {
        let (b, Operation { ordering, value, comparator, .. }) = (self.b, operation);
        let word = self.whole_word(pointer, value.ty());
        let order = |reads, writes| llvm_ordering(ordering, reads, writes);
        let op = match operation.atomic {
            Atomic::Load => return b.atomic_load(value.ty(), word, order(true, false)),
            Atomic::Store => {
                b.atomic_store(value, word, order(false, true));
                return value.like(0);
            }
            Atomic::CompareExchange => {
                return b.compare_exchange(
                    word,
                    comparator,
                    value,
                    [order(true, true), order(true, false)],
                );
            }
            Atomic::Exchange => LLVMAtomicRMWBinOpXchg,
            Atomic::Update(Binary::Add) => LLVMAtomicRMWBinOpAdd,
            Atomic::Update(Binary::Sub) => LLVMAtomicRMWBinOpSub,
            Atomic::Update(Binary::And) => LLVMAtomicRMWBinOpAnd,
            Atomic::Update(Binary::Or) => LLVMAtomicRMWBinOpOr,
            Atomic::Update(Binary::Xor) => LLVMAtomicRMWBinOpXor,
            Atomic::Update(Binary::UMin) => LLVMAtomicRMWBinOpUMin,
            Atomic::Update(Binary::UMax) => LLVMAtomicRMWBinOpUMax,
            Atomic::Update(Binary::SMin) => LLVMAtomicRMWBinOpMin,
            Atomic::Update(Binary::SMax) => LLVMAtomicRMWBinOpMax,
            Atomic::Update(op) => {
                let update = |old| (self.binary(op, old, value), old);
                return self.exchange_until_done(pointer, value.ty(), ordering, update);
            }
        };
        b.atomic_update(op, word, value, order(true, true))
    }

    /// `update` gives the new contents for the old ones, and the result.
    fn exchange_until_done(
        &self,
        pointer: llvm::Value<'m>,
        ty: llvm::Type<'m>,
        ordering: Ordering,
        update: impl FnOnce(llvm::Value<'m>) -> (llvm::Value<'m>, llvm::Value<'m>),
    ) -> llvm::Value<'m> {
        let (b, word, bits) =
            (self.b, self.whole_word(pointer, ty), ty.with_int(ty.element_bits()));
        let first = b.atomic_load(bits, word, LLVMAtomicOrderingMonotonic);
        let (before, retry, done) = (b.block(), b.new_block(), b.new_block());
        b.jump(retry);
        b.continue_in(retry);
        let expected = b.phi(&[(first, before)]);
        let (new, result) = update(b.bitcast(expected, ty));
        let orders = [true, false].map(|writes| llvm_ordering(ordering, true, writes));
        let found = b.compare_exchange(word, expected, b.bitcast(new, bits), orders);
        b.add_input(expected, found, retry);
        b.branch(b.eq(found, expected), done, retry);
        b.continue_in(done);
        result
    }

    /// An address that a shader made up may be misaligned, and a locked access across two cache lines
    /// kills the process on some kernels. Spans start aligned, so this stays inside.
    fn whole_word(&self, pointer: llvm::Value<'m>, ty: llvm::Type<'m>) -> llvm::Value<'m> {
        let b = self.b;
        let address = b.cast(llvm::Opcode::LLVMPtrToInt, pointer, b.module.int_type(64));
        self.pointer_at(b.and(address, b.u64(!u64::from(ty.bytes() - 1))))
    }
}

/// Most minima, maxima and flags change nothing.
fn is_often_idle(atomic: Atomic) -> bool {
    use Binary::*;
    matches!(atomic, Atomic::Update(And | Or | UMin | UMax | SMin | SMax))
}

/// As much of `ordering` as applies to an operation that `reads` and `writes`.
fn llvm_ordering(ordering: Ordering, reads: bool, writes: bool) -> AtomicOrdering {
    let acquires = reads && matches!(ordering, Ordering::Acquire | Ordering::AcquireRelease);
    let releases = writes && matches!(ordering, Ordering::Release | Ordering::AcquireRelease);
    match (ordering, acquires, releases) {
        (Ordering::SequentiallyConsistent, ..) => LLVMAtomicOrderingSequentiallyConsistent,
        (_, true, true) => LLVMAtomicOrderingAcquireRelease,
        (_, true, false) => LLVMAtomicOrderingAcquire,
        (_, false, true) => LLVMAtomicOrderingRelease,
        (_, false, false) => LLVMAtomicOrderingMonotonic,
    }
}
