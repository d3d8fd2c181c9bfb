//! Shares the time that a kernel was measured to take among its lines, by what its samples counted.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::recording::Kernel;
use crate::profile::entries::{LineCount, Sample, shortened};
use crate::spirv_parse::Binary;

/// What an access costs besides when it goes lane by lane, in rough instructions.
const BY_LANE_COST: f32 = 20.0;
/// A line is said to gather or scatter if more than this part of its accesses were seen to.
const LEAST_SCATTERED: f32 = 0.1;
const DRIVER_CODE: &str = "(inputs, outputs and tests)";

/// A line of a shader's source, or an instruction if its module has no lines.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Line {
    /// As in `blur.comp:14` or `OpLoad (word 310)`.
    pub place: String,
    /// The source, if the module has it.
    pub text: Option<String>,
    /// An estimate of its CPU time.
    pub estimated_ms: f64,
    /// The part of the lanes, in the vectors that ran it, that were active: from 0 to 1.
    pub busy_lanes: f64,
    /// Whether it has a load whose lanes go to unrelated places.
    pub gathers: bool,
    /// Whether it has such a store or atomic.
    pub scatters: bool,
}

/// A line for each position that a sample came to.
pub fn estimate(kernel: &Kernel, running_ms: f64) -> Vec<Line> {
    let Ok(binary) = Binary::parse(&kernel.spirv) else { return Vec::new() };
    let sources = binary.sources();
    let mut sums = BTreeMap::<u32, LineCount>::new();
    for &count in telling(&kernel.samples).flat_map(|sample| &sample.lines) {
        *sums.entry(count.position).or_default() += count;
    }
    let compiled = [&kernel.gathers, &kernel.scatters].map(FxHashSet::from_iter);
    let line = |(position, count): (u32, LineCount)| {
        let [gathers, scatters] = compiled.each_ref().map(|it| it.contains(&position));
        let by_lane =
            if gathers || scatters { count.accesses } else { count.gathers + count.scatters };
        let is_common = |seen| seen > LEAST_SCATTERED * count.accesses;
        let is_in_function = binary.functions.first().is_some_and(|it| it.position <= position);
        let source = binary.line(position).filter(|_| is_in_function);
        let text = source.and_then(|line| sources.line(&line.file, line.number));
        Line {
            place: if is_in_function { binary.place(position) } else { DRIVER_CODE.into() },
            text: text.map(|text| shortened(text.trim()).into()),
            estimated_ms: (count.cost + BY_LANE_COST * by_lane).into(),
            busy_lanes: (count.busy_cost / count.cost).into(),
            gathers: gathers || is_common(count.gathers),
            scatters: scatters || is_common(count.scatters),
        }
    };
    let mut lines: Vec<_> = sums.into_iter().map(line).collect();
    let total: f64 = lines.iter().map(|line| line.estimated_ms).sum();
    lines.iter_mut().for_each(|line| line.estimated_ms *= running_ms / total);
    lines
}

/// One that was cut short lacks the last lines, so it counts only if none that is whole did more.
/// If none is whole, only the longest counts.
fn telling(samples: &[Sample]) -> impl Iterator<Item = &Sample> {
    let cost = |sample: &Sample| sample.lines.iter().map(|line| line.cost).sum::<f32>();
    let longest_whole = samples.iter().filter(|it| it.is_whole).map(cost).reduce(f32::max);
    let least = longest_whole.or(samples.iter().map(cost).reduce(f32::max)).unwrap_or(0.0);
    samples.iter().filter(move |sample| sample.is_whole || cost(sample) >= least)
}

/// Leaves one line for each place, and the costliest first.
pub fn merge(lines: Vec<Line>) -> Vec<Line> {
    let mut merged = BTreeMap::<String, Line>::new();
    for line in lines.into_iter().filter(|line| line.estimated_ms > 0.0) {
        let sum = merged.entry(line.place.clone()).or_default();
        let estimated_ms = sum.estimated_ms + line.estimated_ms;
        let busy_ms = sum.busy_lanes * sum.estimated_ms + line.busy_lanes * line.estimated_ms;
        *sum = Line {
            estimated_ms,
            busy_lanes: busy_ms / estimated_ms,
            gathers: sum.gathers || line.gathers,
            scatters: sum.scatters || line.scatters,
            ..line
        };
    }
    let mut lines = Vec::from_iter(merged.into_values());
    lines.sort_by(|a, b| b.estimated_ms.total_cmp(&a.estimated_ms));
    lines
}
