//! The workgroups of a compute dispatch, as the items of a loop.

use std::ops::Range;

use super::image::BoundSets;
use super::schedule::{Footprint, Scratch};
use super::{Choice, CompileError, Kernel, Workgroups};
use crate::abi::{Bindings, Dispatch, Span};
use crate::check::Seed;
use crate::host::stop::Stop;

/// The most workgroups that a thread runs without asking whether to stop.
const MAX_ROW: u64 = 1024;

/// `count` workgroups whose ids start at `base`, x fastest.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub kernel: &'a Kernel,
    pub bindings: Bindings<'a>,
    /// As in `Resources`, as is the next.
    pub allocations: Span,
    pub monitor: u64,
    pub base: [u32; 3],
    pub count: [u32; 3],
    pub shuffle: Option<Seed>,
}

impl Launch<'_> {
    pub fn context(&self) -> Dispatch {
        let mut context = Dispatch::default();
        self.write_to(&mut context);
        context
    }

    /// A context is large, and moving it would take as long as a tiny dispatch.
    fn write_to(&self, Dispatch { resources, group_count }: &mut Dispatch) {
        self.bindings.write_to(resources);
        (resources.allocations, *group_count) = (self.allocations, self.count);
        (resources.callee, resources.monitor) = (self.kernel.callee(), self.monitor);
    }

    /// An item is the workgroups that share a vector.
    pub fn items(&self) -> u64 {
        workgroups(self.runs())
    }

    /// In rough instructions, unless the kernel has loops.
    pub fn item_cost(&self) -> Option<u64> {
        Some(u64::from(self.kernel.cost()?) * u64::from(self.kernel.groups_per_run()))
    }

    /// Tells the kernel what is coming.
    ///
    /// # Safety
    /// The sets that are bound must be alive during the call.
    pub unsafe fn prepare(&self) -> Choice {
        self.kernel.expect(workgroups(self.count));
        match self.kernel.has_images() {
            // SAFETY: the sets are alive.
            true => unsafe { self.kernel.choose(&self.context().resources) },
            false => Choice::General,
        }
    }

    /// # Safety
    /// The sets that are bound must be alive during the call.
    pub unsafe fn add_to(&self, footprint: &mut Footprint) {
        let resources = self.bindings.resources(self.allocations);
        // SAFETY: the sets outlive this call, which follows no descriptor.
        self.kernel.reach().add_to(footprint, unsafe { BoundSets::new(&resources) });
    }

    /// Once `stop` is raised, the rest of the items are left out.
    ///
    /// # Safety
    /// The sets that are bound, the memory that the shader uses and the monitor must be alive during the
    /// call. `choice` is from [`Self::prepare`]. No other thread has `worker`'s part of `scratch`, and
    /// this one is in a `FloatState`.
    pub unsafe fn run(
        &self,
        choice: &Choice,
        (scratch, worker): (&Scratch, usize),
        items: Range<u64>,
        stop: Option<&Stop>,
    ) -> Result<(), CompileError> {
        let (&Self { kernel, base, count, .. }, mut context) = (self, Dispatch::default());
        self.write_to(&mut context);
        let id = |run: u32| {
            base[0].saturating_add(run.saturating_mul(kernel.groups_per_run()).min(count[0]))
        };
        let run_rows = |items| {
            for (x, y, z) in
                rows(self.runs(), items).take_while(|_| !stop.is_some_and(Stop::is_raised))
            {
                let x = id(x.start)..id(x.end);
                let row = Workgroups { x, y: base[1].wrapping_add(y), z: base[2].wrapping_add(z) };
                // SAFETY: the memory is alive, the choice was made for it, and the part is this thread's.
                unsafe { kernel.run(choice, &context, &(), |it| scratch.part(worker, it), row) }?;
            }
            Ok(())
        };
        match self.shuffle.map(|seed| seed.permutation(self.items())) {
            Some(order) => {
                items.map(|item| order.of(item)).try_for_each(|item| run_rows(item..item + 1))
            }
            None => run_rows(items),
        }
    }

    fn runs(&self) -> [u32; 3] {
        let [x, y, z] = self.count;
        match self.kernel.groups_per_run() {
            1 => self.count,
            groups => [x.div_ceil(groups), y, z],
        }
    }
}

/// How many workgroups a grid has.
pub fn workgroups(count: [u32; 3]) -> u64 {
    count.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

/// Cuts a batch of flat workgroup numbers into runs along x, each with its y and z.
fn rows(count: [u32; 3], mut batch: Range<u64>) -> impl Iterator<Item = (Range<u32>, u32, u32)> {
    let [width, height, _] = count.map(u64::from);
    std::iter::from_fn(move || {
        if batch.is_empty() {
            return None;
        }
        let (row, x) = divide(batch.start, width);
        let len = (width - x).min(batch.end - batch.start).min(MAX_ROW);
        batch.start += len;
        let (z, y) = divide(row, height);
        Some((x as u32..(x + len) as u32, y as u32, z as u32))
    })
}

/// Most grids are one row, and a division is slow beside a tiny dispatch.
fn divide(number: u64, by: u64) -> (u64, u64) {
    if number < by { (0, number) } else { (number / by, number % by) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_cut_at_the_ends_of_rows() {
        let runs: Vec<_> = rows([4, 2, 3], 3..14).collect();
        assert_eq!(runs, [(3..4, 0, 0), (0..4, 1, 0), (0..4, 0, 1), (0..2, 1, 1)]);
    }
}
