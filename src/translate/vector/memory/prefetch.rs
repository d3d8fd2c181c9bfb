//! Prefetches: those that linear accesses make, and those that the IR asks for.

use rustc_hash::FxHashSet;

use super::rows::ROW_BYTES;
use super::runs::Run;
use super::{Analyses, Emitter, Simd, Site};
use crate::ir::{Address, Binary, Hint, Op, Scan, Space, Value};
use crate::llvm_wrap as llvm;

const CACHE_LINE: usize = 64;
const PREFETCH_BYTES: u32 = 512;
const LATER_ROW_BYTES: u32 = 16 << 10;
const NARROW_WORKGROUP: u32 = 64;
/// Two of LLVM's localities. Lines that are a power of two apart would evict each other from the
/// first level before they are used.
const INTO_EVERY_CACHE: u32 = 3;
const INTO_SECOND_LEVEL: u32 = 2;

/// Decides which accesses prefetch.
pub(in super::super) struct Prefetches<'m> {
    analyses: &'m Analyses<'m>,
    /// The latest loop that is not to prefetch.
    kept_loop: Option<Value>,
    /// The addresses that have a prefetch, each with its region.
    done: FxHashSet<(Value, Address)>,
    /// Whether the function has a subgroup reduction, once that is known.
    reduces: Option<bool>,
}

impl<'m> Emitter<'m> {
    /// Asks for the memory that a later subgroup will want. The CPU does not foresee that when a
    /// workgroup walks down a tile, or a subgroup takes long strides through a loop.
    pub(super) fn prefetch(&mut self, site: &Site<'m>, runs: &[Run<'m>]) {
        if !self.prefetches.admit(site) {
            return;
        }
        let (b, base) = (self.b, self.base(site));
        // The runs along a row lie side by side, so the first stands for all.
        let (runs, distance) = match self.prefetches.is_reducing_a_row(site) {
            true => (&runs[..1], LATER_ROW_BYTES),
            false => (runs, PREFETCH_BYTES),
        };
        let bytes = |run: &Run| run.last() + site.extent();
        let is_dense = |run: &&Run| bytes(run) <= ROW_BYTES * run.distances.len() as u32;
        for run in runs.iter().filter(is_dense) {
            for line in (0..bytes(run)).step_by(CACHE_LINE) {
                let ahead = b.offset(b.offset(base, run.start), b.u64((distance + line).into()));
                self.simd.prefetch_line(ahead, INTO_EVERY_CACHE);
            }
        }
    }

    /// Asks for the lines on both sides of a lane's texel. A walk across a turned texture changes rows
    /// too often for the CPU to foresee. Only a filter's loads are known to be inside their buffer.
    pub(super) fn prefetch_texels(&self, site: &Site<'m>, place: impl FnOnce() -> llvm::Value<'m>) {
        if site.is_inside && site.address.space == Space::Buffer {
            let (b, texel, line) = (self.b, place(), CACHE_LINE as u64);
            for distance in [line, line.wrapping_neg()] {
                self.simd.prefetch_line(b.offset(texel, b.u64(distance)), INTO_EVERY_CACHE);
            }
        }
    }

    pub(in super::super) fn hint(&mut self, value: Value, hint: Hint) {
        match hint {
            Hint::KeepLoop => self.prefetches.kept_loop = Some(self.analyses.regions.parent(value)),
            // Its address was made in a region that has ended, so it is not known here.
            Hint::Prefetch if self.function.constant(self.function[value].args[0]).is_some() => {}
            Hint::Prefetch => {
                let address = self.get(self.function[value].args[0]);
                let first = address
                    .ty()
                    .lanes()
                    .map_or(address, |_| self.b.extract(address, self.b.u32(0)));
                self.simd.prefetch_line(self.simd.pointer_at(first), INTO_SECOND_LEVEL);
            }
        }
    }
}

impl<'m> Prefetches<'m> {
    pub fn new(analyses: &'m Analyses<'m>) -> Self {
        Self { analyses, kept_loop: None, done: FxHashSet::default(), reduces: None }
    }

    /// Whether a site is to prefetch. If so, its neighbours are not.
    fn admit(&mut self, site: &Site<'m>) -> bool {
        self.kept_loop != Some(self.analyses.regions.parent(site.members[0].access))
            && site.address.space == Space::Buffer
            && !self.has_prefetched_beside(site)
    }

    /// Whether this is `a[i + 1]` or the like, after `a[i]` in the same region.
    fn has_prefetched_beside(&mut self, site: &Site<'m>) -> bool {
        let (function, region) =
            (self.analyses.function, self.analyses.regions.parent(site.members[0].access));
        let offset = site.address.offset / CACHE_LINE as u32;
        let mut address = Address { offset, ..site.address.clone() };
        for (index, stride) in &mut address.terms {
            let inst = &function[*index];
            let is_near = |step| step * u64::from(*stride) < u64::from(ROW_BYTES);
            if inst.op == Op::Binary(Binary::Add)
                && function.constant(inst.args[1]).is_some_and(is_near)
            {
                *index = inst.args[0];
            }
        }
        !self.done.insert((region, address))
    }

    /// A narrow workgroup that sums what it reads in a loop has rows of its own, and its vectors
    /// each go along the whole of them. What is worth asking for then is a later workgroup's.
    fn is_reducing_a_row(&mut self, site: &Site<'m>) -> bool {
        let function = self.analyses.function;
        let reduces =
            || function.iter().any(|(_, it)| matches!(it.op, Op::Scan(_, Scan::Reduce(_))));
        function.invocations <= NARROW_WORKGROUP
            && self.analyses.regions.is_in_loop(site.members[0].access)
            && *self.reduces.get_or_insert_with(reduces)
    }
}

impl<'m> Simd<'m> {
    pub(super) fn prefetch_to_write(&self, pointer: llvm::Value<'m>) {
        let (b, to_write, as_data) = (self.b, self.b.u32(1), self.b.u32(1));
        b.generic("llvm.prefetch", &[pointer, to_write, b.u32(INTO_EVERY_CACHE), as_data]);
    }

    fn prefetch_line(&self, pointer: llvm::Value<'m>, locality: u32) {
        let (b, to_read, as_data) = (self.b, self.b.u32(0), self.b.u32(1));
        b.generic("llvm.prefetch", &[pointer, to_read, b.u32(locality), as_data]);
    }
}
