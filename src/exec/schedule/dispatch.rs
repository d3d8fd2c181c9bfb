//! Runs the workgroups of a compute dispatch on the pool.

use std::ops::Range;
use std::sync::OnceLock;

use crate::abi::Dispatch;
use crate::exec::{CompileError, Kernel, Pool, Scratch, Workgroups};
use crate::host::stop::Stop;

/// The most workgroups that a thread runs without asking whether to stop.
const MAX_ROW: u64 = 1024;

/// Runs `context.group_count` workgroups whose ids start at `base`, x fastest. Once `stop` is
/// raised, the rest are left out.
///
/// # Safety
/// The spans in `context` must be alive and laid out as the kernel's layout says. Nothing else may
/// use `scratch`, which must have been made for `pool`. The thread must be in a `FloatState`.
pub unsafe fn dispatch(
    pool: &Pool,
    scratch: &Scratch,
    kernel: &Kernel,
    context: &Dispatch,
    base: [u32; 3],
    stop: Option<&Stop>,
) -> Result<(), CompileError> {
    let mut context = *context;
    context.resources.callee = kernel.callee();
    // SAFETY: the sets are among the spans in `context`, which are alive.
    let choice = unsafe { kernel.choose(&context.resources) };
    let (count, failure) = (context.group_count, OnceLock::new());
    kernel.expect(workgroups(count));
    // No batch ends among workgroups that share a vector.
    let together = kernel.groups_per_run();
    let runs = [count[0].div_ceil(together), count[1], count[2]];
    let id = |run: u32| base[0].saturating_add(run.saturating_mul(together).min(count[0]));
    let run = |thread, batch| {
        for (x, y, z) in rows(runs, batch).take_while(|_| !stop.is_some_and(Stop::is_raised)) {
            let x = id(x.start)..id(x.end);
            let row = Workgroups { x, y: base[1].wrapping_add(y), z: base[2].wrapping_add(z) };
            // SAFETY: the spans are alive, the choice was made for them, and the pool gives each thread
            // a number of its own and a `FloatState`.
            let result =
                unsafe { kernel.run(&choice, &context, &(), |it| scratch.part(thread, it), row) };
            result.unwrap_or_else(|error| _ = failure.set(error));
        }
    };
    match kernel.cost().map(|cost| u64::from(cost) * u64::from(together)) {
        Some(cost) => pool.for_each(workgroups(runs), Some(cost), run),
        None => kernel.pace.for_each(pool, workgroups(runs), run),
    }
    failure.into_inner().map_or(Ok(()), Err)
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
        let (row, x) = (batch.start / width, batch.start % width);
        let len = (width - x).min(batch.end - batch.start).min(MAX_ROW);
        batch.start += len;
        Some((x as u32..(x + len) as u32, (row % height) as u32, (row / height) as u32))
    })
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
