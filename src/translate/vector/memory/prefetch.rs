//! Prefetches: those that linear accesses make, and those that the IR asks for.

use super::rows::ROW_BYTES;
use super::runs::Run;
use super::{Emitter, Site};
use crate::ir::{Hint, Space, Value};
use crate::llvm_wrap as llvm;

const CACHE_LINE: usize = 64;
const PREFETCH_BYTES: u32 = 512;
/// Two of LLVM's localities. Lines that are a power of two apart would evict each other from the
/// first level before they are used.
const INTO_EVERY_CACHE: u32 = 3;
const INTO_SECOND_LEVEL: u32 = 2;

impl<'m> Emitter<'m> {
    /// Asks for the memory that a later subgroup will want. The CPU does not foresee that when a
    /// workgroup walks down a tile, or a subgroup takes long strides through a loop.
    pub(super) fn prefetch(&mut self, site: &Site<'m>, runs: &[Run<'m>]) {
        if self.memory.kept_loop == Some(self.regions.parent(site.members[0].0)) {
            return;
        }
        let (b, base) = (self.b, self.base(site));
        let bytes = |run: &Run| run.last() + site.extent();
        let is_dense = |run: &&Run| bytes(run) <= ROW_BYTES * run.distances.len() as u32;
        for run in runs.iter().filter(is_dense).filter(|_| site.address.space == Space::Buffer) {
            for line in (0..bytes(run)).step_by(CACHE_LINE) {
                let ahead =
                    b.offset(b.offset(base, run.start), b.u64((PREFETCH_BYTES + line).into()));
                self.prefetch_line(ahead, INTO_EVERY_CACHE);
            }
        }
    }

    pub(in super::super) fn hint(&mut self, value: Value, hint: Hint) {
        match hint {
            Hint::KeepLoop => self.memory.kept_loop = Some(self.regions.parent(value)),
            // Its address was made in a region that has ended, so it is not known here.
            Hint::Prefetch if self.function.constant(self.function[value].args[0]).is_some() => {}
            Hint::Prefetch => {
                let address = self.get(self.function[value].args[0]);
                let first = address
                    .ty()
                    .lanes()
                    .map_or(address, |_| self.b.extract(address, self.b.u32(0)));
                self.prefetch_line(self.pointer_at(first), INTO_SECOND_LEVEL);
            }
        }
    }

    fn prefetch_line(&self, pointer: llvm::Value<'m>, locality: u32) {
        let (b, to_read, as_data) = (self.b, self.b.u32(0), self.b.u32(1));
        b.generic("llvm.prefetch", &[pointer, to_read, b.u32(locality), as_data]);
    }
}
