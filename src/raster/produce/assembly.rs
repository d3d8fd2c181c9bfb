//! Finds the primitives of a job and the distinct vertices that they use.

use super::Primitives;
use super::indices::IndexSource;
use crate::raster::geometry::jobs::Job;
use crate::raster::prepared::PreparedDraw;

/// An unused entry of the table.
const VACANT: u16 = u16::MAX;
/// 2^32 over the golden ratio, which spreads consecutive indices evenly.
const HASH_FACTOR: u32 = 0x9E37_79B1;

#[derive(Default)]
pub struct Assembly {
    /// The `VertexIndex` of each corner of each primitive.
    corners: Vec<u32>,
    /// Places among the distinct vertices: by `VertexIndex` if those are close, and otherwise by their hash.
    table: Vec<u16>,
}

impl Assembly {
    /// Lists the `VertexIndex` of each distinct vertex in `vertices`. Returns how many indices there
    /// were, restarts aside.
    pub fn assemble(
        &mut self,
        source: &IndexSource,
        job: &Job,
        draw: &PreparedDraw,
        vertices: &mut Vec<u32>,
        primitives: &mut Primitives,
    ) -> u32 {
        let (topology, is_last_provoking) =
            (draw.topology(), draw.pipeline.fixed.is_last_vertex_provoking);
        let (is_for_shader, mut index_count) = (draw.pipeline.plan.amplifies(), 0);
        self.corners.clear();
        primitives.clear(if is_for_shader { topology.reach as usize } else { 3 });
        let Primitives { stride, continues, .. } = primitives;
        source.for_each_strip(job.strip, job.positions.clone(), topology, |strip, part| {
            index_count += part.end - part.start;
            let numbers = topology.primitives_in(part.start)..topology.primitives_in(part.end);
            if topology.is_list_of(*stride as u32) {
                let [start, end] =
                    [numbers.start, numbers.end].map(|at| strip.start + topology.step * at);
                return source.append(start..end, &mut self.corners);
            }
            let vertex = |position| source.vertex(strip.start + position);
            if is_for_shader {
                let has_position =
                    |position| source.is_in_strip(strip.start.saturating_add(position));
                let positions = numbers
                    .flat_map(|number| topology.inputs(number, is_last_provoking, has_position));
                return self.corners.extend(positions.map(vertex));
            }
            if topology.is_line_strip() {
                continues.extend(numbers.clone().map(|number| number != 0));
            }
            let positions = numbers.flat_map(|number| topology.corners(number, is_last_provoking));
            self.corners.extend(positions.map(vertex));
        });
        let first_id =
            job.strip.first_id + topology.primitives_in(job.positions.start - job.strip.start);
        primitives.ids.extend(first_id..first_id + (self.corners.len() / primitives.stride) as u32);
        self.merge_corners(vertices, &mut primitives.places);
        index_count
    }

    /// Finds the distinct vertices, in the order of their first use.
    fn merge_corners(&mut self, vertices: &mut Vec<u32>, places: &mut Vec<u16>) {
        let Self { corners, table } = self;
        // A list without indices has no vertex twice.
        if corners.is_sorted_by(|a, b| a < b) {
            places.extend(0..corners.len() as u16);
            return std::mem::swap(corners, vertices);
        }
        places.resize(corners.len(), 0);
        vertices.resize(corners.len(), 0);
        let pairs = corners.iter().zip(places);
        let size = (2 * corners.len()).next_power_of_two();
        table.clear();
        table.resize(size, VACANT);

        // Indices within half the table of the first have a slot each, and need no search.
        let lowest = corners.first().map_or(0, |first| first.wrapping_sub(size as u32 / 2));
        let spread = corners.iter().fold(0, |bits, vertex| bits | vertex.wrapping_sub(lowest));
        let mut cache = Cache { table, vertices, count: 0 };
        match (spread as usize) < size {
            true => pairs.for_each(|(&vertex, place)| {
                *place = cache.place_in(vertex.wrapping_sub(lowest), vertex)
            }),
            false => pairs.for_each(|(&vertex, place)| *place = cache.place_of(vertex)),
        }
        let count = cache.count;
        vertices.truncate(count);
    }
}

struct Cache<'a> {
    /// Its length is a power of two, and it never fills.
    table: &'a mut [u16],
    vertices: &'a mut [u32],
    count: usize,
}

impl Cache<'_> {
    /// For a vertex that has this slot to itself. Whether it is new is too erratic for a branch.
    #[inline(always)]
    fn place_in(&mut self, slot: u32, vertex: u32) -> u16 {
        let entry = &mut self.table[slot as usize];
        let is_new = *entry == VACANT;
        *entry = (*entry).min(self.count as u16);
        self.vertices[self.count] = vertex;
        self.count += usize::from(is_new);
        *entry
    }

    #[inline(always)]
    fn place_of(&mut self, vertex: u32) -> u16 {
        let size = self.table.len();
        let mut slot = ((u64::from(vertex.wrapping_mul(HASH_FACTOR)) * size as u64) >> 32) as usize;
        loop {
            match self.table[slot] {
                VACANT => break,
                place if self.vertices[usize::from(place)] == vertex => return place,
                _ => slot = (slot + 1) & (size - 1),
            }
        }
        let place = self.count as u16;
        self.table[slot] = place;
        self.vertices[self.count] = vertex;
        self.count += 1;
        place
    }
}
