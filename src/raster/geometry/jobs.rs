//! Cuts draws into *jobs*, which are runs of primitives, and puts those on *tickets* that workers take in
//! order. Any ticket can be found from its number, so taking one is a single addition.
//!
//! The cuts depend on the draws and the size of the frame, never on the threads.

use std::ops::Range;
use std::sync::OnceLock;

use crate::raster::Pipeline;
use crate::raster::frame::Frame;
use crate::raster::kinds::Row;
use crate::raster::prepared::{GivenDraw, PreparedDraw, PreparedState};
use crate::raster::produce::indices::IndexSource;
use crate::raster::records::Primitive;
use crate::raster::runner::Runner;

/// Few enough for their vertices to stay in cache, and enough for few to be shaded twice.
pub const MAX_RUN_PRIMITIVES: u32 = 1024;
/// One patch may become thousands of triangles.
const MAX_RUN_PATCHES: u32 = 8;
/// A run is shortened so that a geometry shader may emit this many vertices, but not below a vector.
const MAX_RUN_EMISSIONS: u32 = 1 << 14;
const MIN_RUN_INVOCATIONS: u32 = 16;
/// No mesh has more.
const MAX_RUN_MESH_PRIMITIVES: u32 = 1024;
/// Small draws share a ticket until they have this many indices, and each counts as so many more.
const TICKET_INDICES: u64 = 1500;
const INDICES_PER_DRAW: u64 = 100;

/// A part of one instance of a draw, or several whole ones.
pub struct Job {
    /// Counts up through the flush.
    pub order: u64,
    pub view: u32,
    /// Counted from the draw's first.
    pub instances: Range<u32>,
    /// Into the draw's indices. The job has the primitives that are completed here.
    pub positions: Range<u32>,
    pub strip: Strip,
    /// Whether the stipple counter goes on from the job before, which is on the same ticket.
    pub continues_stipple: bool,
}

/// Where the latest primitive restart left off.
#[derive(Clone, Copy, Default)]
pub struct Strip {
    /// The position of its first index.
    pub start: u32,
    /// The `PrimitiveId` of its first primitive.
    pub first_id: u32,
}

/// Those of one flush.
#[derive(Default)]
pub struct Tickets {
    series: Vec<Series>,
    count: u64,
    jobs: u64,
    /// Those of the last ticket, if more draws may join it.
    open_indices: Option<u64>,
    most_bytes: usize,
}

/// Either the tickets of one draw, or one ticket with several.
struct Series {
    first_ticket: u64,
    first_job: u64,
    first_draw: usize,
    jobs_per_ticket: u64,
    /// With primitive restart: that of each part of an instance, as far as the index buffer goes.
    strips: OnceLock<Vec<Strip>>,
}

/// The jobs of a ticket that have not been finished.
pub struct Ticket {
    pub jobs: Range<u64>,
    /// That of the first, or an earlier one.
    pub draw: usize,
    series: usize,
}

/// How one draw is cut.
struct Cuts {
    /// The indices of a job, and how many jobs an instance takes.
    length: u32,
    parts: u32,
    instances_per_job: u32,
    jobs_per_view: u64,
}

impl Tickets {
    pub fn count(&self) -> u64 {
        self.count
    }

    /// What the bins would take if no primitive were culled, and each touched every tile.
    pub fn most_bytes(&self) -> usize {
        self.most_bytes
    }

    /// Adds the draw with this number, which must not be empty. Returns its first job.
    #[inline]
    pub fn add(&mut self, number: usize, draw: &GivenDraw, frame: &Frame) -> u64 {
        let (cuts, views) = (Cuts::new(draw, frame), u64::from(frame.views().count_ones()));
        let (first_job, jobs) = (self.jobs, cuts.jobs_per_view.saturating_mul(views));
        let indices = u64::from(draw.parameters.count) * u64::from(draw.parameters.instance_count);
        let indices = indices.saturating_mul(views);
        self.jobs = first_job.saturating_add(jobs);
        self.most_bytes = self.most_bytes.saturating_add(most_bytes(draw, indices, frame));

        let is_small =
            indices < TICKET_INDICES && cuts.parts == 1 && !draw.pipeline.plan.amplifies();
        let joined = self.open_indices.filter(|&open| is_small && open < TICKET_INDICES);
        self.open_indices = is_small.then(|| joined.unwrap_or(0) + indices + INDICES_PER_DRAW);
        if let Some(last) = self.series.last_mut().filter(|_| joined.is_some()) {
            last.jobs_per_ticket += jobs;
            return first_job;
        }
        let jobs_per_ticket = match is_small {
            true => jobs,
            false if has_stippled_strips(draw) => cuts.parts.into(),
            false => 1,
        };
        let (first_ticket, strips) = (self.count, OnceLock::new());
        self.series.push(Series {
            first_ticket,
            first_job,
            first_draw: number,
            jobs_per_ticket,
            strips,
        });
        self.count = first_ticket.saturating_add(jobs / jobs_per_ticket);
        first_job
    }

    pub fn get(&self, number: u64) -> Ticket {
        let at = self.series.partition_point(|series| series.first_ticket <= number) - 1;
        let Series { first_ticket, first_job, first_draw, jobs_per_ticket, .. } = self.series[at];
        let start = first_job + (number - first_ticket) * jobs_per_ticket;
        Ticket { jobs: start..start + jobs_per_ticket, draw: first_draw, series: at }
    }

    /// The first job of a ticket. It is of this draw, whose jobs start at `first_job`.
    pub fn job(
        &self,
        ticket: &Ticket,
        (given, first_job): (&GivenDraw, u64),
        draw: &PreparedDraw,
        frame: &Frame,
        runner: Runner,
    ) -> Job {
        let (cuts, order) = (Cuts::new(given, frame), ticket.jobs.start);
        let (view, job) =
            ((order - first_job) / cuts.jobs_per_view, (order - first_job) % cuts.jobs_per_view);
        let (group, part) =
            ((job / u64::from(cuts.parts)) as u32, (job % u64::from(cuts.parts)) as u32);
        let later_views = (0..view).fold(frame.views(), |views, _| views & (views - 1));
        let first_instance = group * cuts.instances_per_job;
        let instances =
            cuts.instances_per_job.min(given.parameters.instance_count - first_instance);
        let strips = || self.series[ticket.series].strips.get_or_init(|| cuts.strips(draw, runner));
        let strips = (part > 0 && given.state.restarts_primitives).then(strips);
        Job {
            order,
            view: later_views.trailing_zeros(),
            instances: first_instance..first_instance + instances,
            positions: cuts.positions(part, given.parameters.count),
            strip: strips
                .map_or_else(Strip::default, |all| all[(part as usize).min(all.len() - 1)]),
            continues_stipple: part > 0 && has_stippled_strips(given),
        }
    }
}

impl Cuts {
    #[inline]
    fn new(draw: &GivenDraw, frame: &Frame) -> Self {
        let (count, instances) = (draw.parameters.count, draw.parameters.instance_count);
        let length = run_primitives(draw.pipeline, frame) * draw.pipeline.topology(draw.state).step;
        if count <= length && instances == 1 {
            return Self { length, parts: 1, instances_per_job: 1, jobs_per_view: 1 };
        }
        let (parts, instances_per_job) = (count.div_ceil(length), (length / count).max(1));
        let jobs_per_view = u64::from(instances.div_ceil(instances_per_job)) * u64::from(parts);
        Self { length, parts, instances_per_job, jobs_per_view }
    }

    fn positions(&self, part: u32, count: u32) -> Range<u32> {
        part * self.length..(part + 1).saturating_mul(self.length).min(count)
    }

    /// One worker reads all the indices for this, which takes a small part of the time that they do later.
    fn strips(&self, draw: &PreparedDraw, runner: Runner) -> Vec<Strip> {
        let (source, mut strips) = (IndexSource::new(draw, runner), vec![Strip::default()]);
        let parts = (0..self.parts - 1).map(|part| self.positions(part, draw.parameters.count));
        for positions in parts.take_while(|it| source.may_restart_from(it.start)) {
            let strip = strips[strips.len() - 1];
            strips.push(source.for_each_strip(strip, positions, draw.topology(), |_, _| {}));
        }
        strips
    }
}

fn has_stippled_strips(GivenDraw { pipeline, state, .. }: &GivenDraw) -> bool {
    state.stipples_lines && pipeline.topology(state).is_line_strip() && !pipeline.plan.amplifies()
}

fn most_bytes(draw: &GivenDraw, indices: u64, frame: &Frame) -> usize {
    if draw.pipeline.plan.amplifies() {
        return usize::MAX;
    }
    let vertex = draw.pipeline.layout.varying_rows * size_of::<Row>();
    let each = size_of::<Primitive>() + vertex + frame.tile_count() * size_of::<u32>();
    let bytes = (indices as usize).saturating_mul(each);
    bytes.saturating_add(size_of::<PreparedDraw>() + size_of::<PreparedState>())
}

fn run_primitives(Pipeline { plan, kernels, .. }: &Pipeline, frame: &Frame) -> u32 {
    if let Some(mesh) = &plan.mesh {
        // Any task may launch many meshes.
        let meshes = MAX_RUN_MESH_PRIMITIVES / mesh.modes.max_primitives.max(MIN_RUN_INVOCATIONS);
        return if kernels.task.is_some() { 1 } else { meshes };
    }
    let most = match (&plan.tessellation, &plan.geometry) {
        (Some(_), _) => MAX_RUN_PATCHES,
        (None, Some(geometry)) => {
            let invocations = MAX_RUN_EMISSIONS / geometry.modes.max_vertices.max(1);
            invocations.max(MIN_RUN_INVOCATIONS).div_ceil(geometry.modes.invocations)
        }
        (None, None) => frame.most_primitives(),
    };
    most.min(MAX_RUN_PRIMITIVES)
}
