//! Loads and stores, each by the cheapest way that the shape of its address allows:
//!
//! - a uniform address is one scalar access (`uniform`);
//! - a linear one is one range check and plain vector accesses (`linear`);
//! - one that is probably linear is tested for that first;
//! - one within a few registers' worth of memory is a permutation (`tables`);
//! - anything else, and whatever fails a test, is a gather (`varying`), a `scatter` or a loop over
//!   the lanes (`by_lane`).
//!
//! Every way gives the same result: each scalar is inside its span, or reads 0 and is not written.

mod atomic;
mod blends;
mod by_lane;
mod by_run;
mod clamped;
mod ledger;
mod linear;
mod narrow;
mod peek;
mod prefetch;
mod rows;
mod runs;
mod scatter;
mod structures;
mod sums;
mod tables;
mod uniform;
mod varying;
mod windows;

pub(super) use blends::Blends;
pub(super) use ledger::Ledger;
pub(super) use prefetch::Prefetches;

use super::{Analyses, Emitter, RemarkKind, Simd};
use crate::ir::{Address, Op, Space, Value};
use crate::llvm_wrap as llvm;

/// Accesses at constant distances from each other.
struct Site<'m> {
    /// That of the lowest member.
    address: Address,
    /// Never for a buffer: what other threads write needs only a fence at the head of each loop.
    volatile: bool,
    /// The bytes of one scalar.
    bytes: u32,
    members: Vec<SiteMember>,
    /// The lowest offset plus the uniform terms, in 64 bits.
    start: llvm::Value<'m>,
    /// The terms that are not uniform, each an index and its stride.
    terms: Vec<(Value, u32)>,
    /// Whether every lane, active or not, is known to be inside.
    is_inside: bool,
    /// Whether the members have indices of their own, as `a[i]` and `a[i + 1]` do. Their distances
    /// then hold only where all are inside.
    may_wrap: bool,
}

/// One access of a site.
#[derive(Clone, Copy)]
struct SiteMember {
    access: Value,
    /// The bytes from the lowest member to this one.
    distance: u32,
}

impl<'m> Emitter<'m> {
    pub(super) fn load(&mut self, load: Value) {
        if self.analyses.is_uniform(load) {
            let result = self.load_uniform(load);
            return self.define(load, result);
        }
        // It may have been done together with an earlier one.
        let members = self.analyses.groups.led_by(load);
        let Some(members) = members.filter(|_| !self.residences.is_defined(load)) else { return };
        let site = self.site(&members);
        let results = if site.address.space == Space::Private && site.terms.is_empty() {
            vec![self.load_private(&site)]
        } else if let Some(results) = self.load_butterfly(&site) {
            results
        } else if let Some(results) = self.load_linear(&site) {
            results
        } else if let Some(results) = self.look_up(&site) {
            results
        } else {
            self.remark(RemarkKind::Gather, load);
            self.load_scattered(&site)
        };
        self.define_members(&site, &mut results.into_iter());
    }

    fn define_members(&mut self, site: &Site, results: &mut impl Iterator<Item = llvm::Value<'m>>) {
        for (&SiteMember { access, .. }, bits) in site.members.iter().zip(results) {
            let ty = self.simd.scalar_type(self.function[access].ty).vector(self.simd.lanes);
            self.define(access, self.b.bitcast(bits, ty));
        }
    }

    pub(super) fn store(&mut self, store: Value) {
        let Some(members) = self.analyses.groups.led_by(store) else { return };
        let site = self.site(&members);
        if site.address.space == Space::Private && site.terms.is_empty() {
            self.store_private(&site);
        } else if self.analyses.is_one_place(&site) {
            self.store_uniform(&site);
        } else if self.store_linear(&site).is_none() {
            self.remark(RemarkKind::Scatter, store);
            self.store_scattered(&site);
        }
    }

    fn site(&mut self, accesses: &[Value]) -> Site<'m> {
        let function = self.function;
        let position = |access: &Value| self.analyses.groups.position(*access);
        let first = accesses.iter().copied().min_by_key(position).expect("a member");
        let member = |&access: &Value| SiteMember {
            access,
            distance: (position(&access) - position(&first)) as u32,
        };
        let members = accesses.iter().map(member).collect();
        let address = function.address(first);
        let has_steps = accesses.iter().any(|&it| function.address(it).terms != address.terms);
        // The index of a later load is a sum with a constant, which may not have been reached yet.
        for &access in accesses.iter().filter(|_| has_steps) {
            let (index, _) = *function.address(access).terms.last().expect("an index");
            if !self.residences.is_defined(index) {
                self.instruction(index);
            }
        }
        let bytes = function.accessed_type(accesses[0]).bytes();

        let (start, terms) = self.split_terms(&address);
        let volatile = address.space != Space::Buffer
            && matches!(function[first].op, Op::Load(kind) | Op::Store(kind) if kind.volatile);
        let (is_inside, may_wrap) = (false, false);
        let site = Site { address, volatile, bytes, members, start, terms, is_inside, may_wrap };
        let is_inside = self.analyses.always_fits(&site, site.extent());
        Site { is_inside, may_wrap: has_steps && !is_inside, ..site }
    }

    /// The `start` and the `terms` of a site.
    fn split_terms(&mut self, address: &Address) -> (llvm::Value<'m>, Vec<(Value, u32)>) {
        let (b, mut sum, mut terms) = (self.b, None, Vec::new());
        for &(index, stride) in &address.terms {
            if self.analyses.is_uniform(index) {
                let index = self.get(index);
                let term = self.simd.scale(index, stride);
                sum = Some(sum.map_or(term, |sum| b.add(term, sum)));
            } else {
                terms.push((index, stride));
            }
        }
        // The constant comes last, so that accesses which differ only in it share the rest.
        let offset = b.u64(address.offset.into());
        (sum.map_or(offset, |sum| b.add(sum, offset)), terms)
    }

    /// A site for each member.
    fn take_apart(&mut self, site: &Site<'m>) -> Vec<Site<'m>> {
        site.members.iter().map(|member| self.site(&[member.access])).collect()
    }

    /// The base of a site that has one span.
    fn base(&mut self, site: &Site) -> llvm::Value<'m> {
        match self.memory.local(site.address.base) {
            Some(local) => local.element(self.b, self.phases.subgroup()),
            None => {
                let address = self.get(site.address.base);
                self.simd.pointer_at(address)
            }
        }
    }

    /// The type in which a site's scalars are moved. Floats stay floats, to stay in their registers.
    fn element_type(&self, site: &Site) -> llvm::Type<'m> {
        self.simd.scalar_type(self.function.accessed_type(site.members[0].access))
    }

    /// What a store writes, as a vector of the site's element type.
    fn stored_vector(&mut self, site: &Site, store: Value) -> llvm::Value<'m> {
        let value = self.vector(self.function[store].args[0]);
        self.b.bitcast(value, self.element_type(site).vector(self.simd.lanes))
    }
}

impl Analyses<'_> {
    /// Whether `bytes` from the lowest member are known to be inside in every lane.
    fn always_fits(&self, site: &Site, bytes: u32) -> bool {
        let reach = |&(index, stride): &(Value, u32)| {
            u128::from(self.ranges.max(index) * u64::from(stride))
        };
        let end = site.address.terms.iter().map(reach).sum::<u128>()
            + u128::from(site.address.offset)
            + u128::from(bytes);
        self.function.constant(site.address.size).is_some_and(|size| end <= size.into())
    }

    /// Whether all lanes have one base and size.
    fn has_one_span(&self, site: &Site) -> bool {
        let Address { space, base, size, .. } = site.address;
        space == Space::Private || self.is_uniform(base) && self.is_uniform(size)
    }

    fn is_one_place(&self, site: &Site) -> bool {
        site.terms.is_empty() && self.has_one_span(site)
    }
}

impl<'m> Simd<'m> {
    /// `index × stride` in 64 bits, cut to where sums of them cannot wrap but are still outside.
    fn scale(&self, index: llvm::Value<'m>, stride: u32) -> llvm::Value<'m> {
        let b = self.b;
        let product = b.mul(b.resize(index, 64, false), b.u64(stride.into()));
        if stride < 1 << 16 { product } else { b.generic("llvm.umin", &[product, b.u64(1 << 32)]) }
    }

    fn pointer_at(&self, address: llvm::Value<'m>) -> llvm::Value<'m> {
        self.b.cast(llvm::Opcode::LLVMIntToPtr, address, self.b.module.pointer_type())
    }

    /// Whether `bytes` from the 64-bit `offset` lie within the 32-bit `size`.
    fn fits(&self, offset: llvm::Value<'m>, bytes: u32, size: llvm::Value<'m>) -> llvm::Value<'m> {
        let b = self.b;
        b.slt(offset, b.sub(b.resize(size, 64, false), b.u64(u64::from(bytes) - 1)))
    }
}

impl Site<'_> {
    /// Whether its members leave no gap.
    fn is_solid(&self) -> bool {
        self.extent() == self.members.len() as u32 * self.bytes
    }

    /// The bytes from the start of the lowest member to the end of the highest.
    fn extent(&self) -> u32 {
        self.members.iter().map(|member| member.distance).max().unwrap_or(0) + self.bytes
    }
}
