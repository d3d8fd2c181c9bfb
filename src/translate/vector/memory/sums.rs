//! Atomic additions that may wait (see `Sums`) go to the thread's [`Ledger`].

use super::{Emitter, Ledger, RemarkKind, Site, SiteMember};
use crate::ir::{Atomic, Binary, Op, Scan, Value};
use crate::llvm_wrap as llvm;

impl<'m> Emitter<'m> {
    pub(in super::super) fn sum(&mut self, access: Value) {
        let Some(members) = self.analyses.groups.led_by(access) else { return };
        let (b, site) = (self.b, self.site(&members));
        let zeros = b.module.int_type(32).vector(self.simd.lanes).zero();
        let (offsets, mask) = if site.terms.is_empty() {
            (zeros, self.control.mask().like(1))
        } else {
            self.remark(RemarkKind::Scatter, access);
            (self.lane_offsets(&site), self.control.mask())
        };
        let mut columns = [zeros; 4];
        for &SiteMember { access, distance } in &site.members {
            let inside = self.lanes_that_fit(&site, offsets, distance + site.bytes);
            columns[distance as usize / 4] = b.select(inside, self.amounts(&site, access), zeros);
        }
        let start = b.offset(self.base(&site), site.start);
        let ledger = self.ledger.get_or_insert_with(|| Ledger::new(self.simd, &mut self.memory));
        match members.len() {
            1 => ledger.add(start, offsets, &columns[..1], mask),
            _ => ledger.add(start, offsets, &self.simd.transpose(columns), mask),
        }
    }

    /// What each lane adds, or their total if all add to one place.
    fn amounts(&mut self, site: &Site<'m>, access: Value) -> llvm::Value<'m> {
        let inst = &self.function[access];
        let amounts = match site.terms.is_empty() {
            true => self.scan_of(inst.args[0], Binary::Add, Scan::Reduce(self.simd.lanes)),
            false => self.vector(inst.args[0]),
        };
        match inst.op {
            Op::Atomic(_, Atomic::Update(Binary::Sub), _) => self.b.sub(amounts.like(0), amounts),
            _ => amounts,
        }
    }

    /// At the end of the kernel, when all spans are known: opens the ledger at its start, and pays here.
    pub(in super::super) fn settle_sums(&mut self) {
        let (b, Some(ledger)) = (self.b, self.ledger.take()) else { return };
        self.inside(self.entry, |this| {
            let mut may_wait = b.module.int_type(1).ones();
            for pair in &this.analyses.sums.pairs {
                let [(start, end), (other_start, other_end)] = pair.map(|[base, size]| {
                    let start = this.get(base);
                    (start, b.add(start, b.resize(this.get(size), 64, false)))
                });
                let overlap = b.and(b.ult(start, other_end), b.ult(other_start, end));
                may_wait = b.and(b.not(overlap), may_wait);
            }
            ledger.open(may_wait);
        });
        ledger.pay();
    }
}
