//! Runs task and mesh shaders. A batch has the meshes of several workgroups, end to end.

use std::ops::Range;

use super::batch::{Batch, Primitives, Vertices, grow};
use super::{Producer, Shading};
use crate::exec::Workgroups;
use crate::raster::front::MeshPlan;
use crate::raster::geometry::jobs::Job;
use crate::raster::kinds::{MeshArguments, MeshPrimitive};
use crate::raster::records::address_of_mut;
use crate::raster::{Draw, ShaderStage, Statistics};

/// A batch has room for so many vertices and primitives, or else for those of one workgroup. That is never
/// more than a `u16` can number.
const BATCH_OUTPUTS: u32 = 1024;

#[derive(Default)]
pub struct Meshes {
    /// The workgroups that have not run.
    tasks: Grid,
    meshes: Grid,
    /// That of the latest task.
    payload: Vec<u32>,
    /// The latest batch.
    vertices: Vertices,
    primitives: Primitives,
    written: Vec<MeshPrimitive>,
}

/// Some columns of some rows of workgroups. Rows are counted along y, and then z.
#[derive(Default)]
struct Grid {
    size: [u32; 3],
    columns: Range<u32>,
    rows: Range<u64>,
    next_column: u32,
}

pub struct MeshProducer<'a> {
    pub own: &'a mut Meshes,
    pub plan: &'a MeshPlan,
    pub shading: Shading<'a>,
}

impl Meshes {
    pub fn begin(&mut self, job: &Job, draw: &Draw, plan: &MeshPlan, has_tasks: bool) {
        let (height, rows) =
            (draw.mesh_height.max(1), job.instances.start.into()..job.instances.end.into());
        let given = Grid::new(
            [draw.count, height, draw.instance_count / height],
            job.positions.clone(),
            rows,
        );
        (self.tasks, self.meshes) =
            if has_tasks { (given, Grid::default()) } else { (Grid::default(), given) };
        self.payload.clear();
        self.payload.resize(plan.payload_bytes as usize / 4, 0);
    }

    /// False if none is left.
    fn run_task(&mut self, shading: Shading, statistics: &mut Statistics) -> bool {
        let Some(workgroup) = self.tasks.take(1) else { return false };
        let mut size = [0; 3];
        let arguments = MeshArguments {
            payload: address_of_mut(&mut self.payload),
            counts: address_of_mut(&mut size),
            group_count: self.tasks.size,
            view: shading.view,
            ..MeshArguments::default()
        };
        // SAFETY: the payload is as large as that of either shader.
        unsafe {
            shading.run_row(
                (ShaderStage::Task, &shading.draw.pipeline.kernels.task),
                &arguments,
                workgroup,
            )
        };
        statistics.task_invocations += shading.width(ShaderStage::Task) as u64;
        self.meshes = Grid::new(size, 0..size[0], 0..u64::from(size[1]) * u64::from(size[2]));
        true
    }

    /// Keeps those of the first `count` written primitives that are not culled.
    fn list_primitives(&mut self, count: usize) {
        let Primitives { places, ids, .. } = &mut self.primitives;
        let (corners, all_ids) = (grow(places, 3 * count).as_chunks_mut().0, grow(ids, count));
        let mut kept = 0;
        for primitive in &self.written[..count] {
            (corners[kept], all_ids[kept]) = (primitive.places, primitive.id);
            kept += usize::from(primitive.is_kept);
        }
        places.truncate(3 * kept);
        ids.truncate(kept);
        self.primitives.stride = 3;
    }
}

impl Producer for MeshProducer<'_> {
    fn advance(&mut self, statistics: &mut Statistics) -> bool {
        let (own, plan, shading) = (&mut *self.own, self.plan, self.shading);
        let room = (BATCH_OUTPUTS / plan.vertices.max(plan.modes.max_primitives).max(1)).max(1);
        let (mut counts, mut left) = ([0u32; 3], room);
        let mut arguments = MeshArguments {
            counts: address_of_mut(&mut counts),
            outputs: own.vertices.prepare([0, (room * plan.vertices) as usize], &plan.layout, None),
            primitives: address_of_mut(grow(
                &mut own.written,
                (room * plan.modes.max_primitives) as usize,
            )),
            view: shading.view,
            ..MeshArguments::default()
        };
        while left > 0 {
            let Some(row) = own.meshes.take(left) else {
                if own.run_task(shading, statistics) { continue } else { break }
            };
            left -= row.x.len() as u32;
            (arguments.payload, arguments.group_count) =
                (address_of_mut(&mut own.payload), own.meshes.size);
            // SAFETY: the arrays have room for the most that all the batch's workgroups may add.
            unsafe {
                shading.run_row(
                    (ShaderStage::Mesh, &shading.draw.pipeline.kernels.mesh),
                    &arguments,
                    row,
                )
            };
        }
        own.vertices.count = counts[0] as usize;
        own.list_primitives(counts[1] as usize);
        statistics.mesh_invocations +=
            u64::from(room - left) * shading.width(ShaderStage::Mesh) as u64;
        statistics.mesh_primitives += u64::from(counts[1]);
        left < room
    }

    fn batch(&self) -> Batch<'_> {
        let Meshes { vertices, primitives, .. } = &*self.own;
        Batch {
            vertices,
            varying_rows: self.plan.layout.varying_rows,
            streams: std::slice::from_ref(primitives),
        }
    }
}

impl Grid {
    fn new(size: [u32; 3], columns: Range<u32>, rows: Range<u64>) -> Self {
        Self { size, next_column: columns.start, columns, rows }
    }

    /// The next workgroups of one row, and at most so many.
    fn take(&mut self, most: u32) -> Option<Workgroups> {
        if self.rows.is_empty() || self.columns.is_empty() {
            return None;
        }
        let (row, height) = (self.rows.start, u64::from(self.size[1]));
        let x = self.next_column..self.next_column.saturating_add(most).min(self.columns.end);
        self.next_column = x.end;
        if x.end == self.columns.end {
            (self.next_column, self.rows.start) = (self.columns.start, row + 1);
        }
        Some(Workgroups { x, y: (row % height) as u32, z: (row / height) as u32 })
    }
}
