//! Finds the primitives of a job and the distinct vertices that they use.

use super::indices::IndexSource;
use super::jobs::Job;
use crate::raster::topology::Topology;

/// An unused entry of the table.
const VACANT: u16 = u16::MAX;
/// 2^32 over the golden ratio, which spreads consecutive indices evenly.
const HASH_FACTOR: u32 = 0x9E37_79B1;

#[derive(Default)]
pub struct Assembly {
    /// The `VertexIndex` of each distinct vertex.
    pub vertices: Vec<u32>,
    /// Places in `vertices`. Their ids count up from `first_id`.
    pub primitives: Vec<[u16; 3]>,
    pub first_id: u32,
    /// How many indices there were, restarts aside.
    pub index_count: u32,
    /// A hash table of places in `vertices`, with open addressing.
    table: Vec<u16>,
}

impl Assembly {
    pub fn assemble(
        &mut self,
        source: &IndexSource,
        job: &Job,
        topology: Topology,
        is_last_provoking: bool,
    ) {
        let most_primitives = job.positions.len() / topology.step as usize + 1;
        let most_vertices = 3 * most_primitives;
        self.table.clear();
        self.table.resize((2 * most_vertices).next_power_of_two(), VACANT);
        self.vertices.resize(most_vertices, 0);
        self.primitives.clear();
        self.index_count = 0;
        let in_first_strip = topology.primitives_in(job.positions.start - job.strip.start);
        self.first_id = job.strip.first_id + in_first_strip;

        let mut cache = Cache { table: &mut self.table, vertices: &mut self.vertices, count: 0 };
        source.for_each_strip(job, topology, |strip, part| {
            self.index_count += part.end - part.start;
            let numbers = topology.primitives_in(part.start)..topology.primitives_in(part.end);
            self.primitives.extend(numbers.map(|number| {
                let [a, b, c] = match topology.is_triangle_list() {
                    true => [3 * number, 3 * number + 1, 3 * number + 2],
                    false => topology.corners(number, is_last_provoking),
                };
                let a = cache.place_of(source.vertex(strip.start + a));
                let b = cache.place_of(source.vertex(strip.start + b));
                [a, b, cache.place_of(source.vertex(strip.start + c))]
            }));
        });
        let count = cache.count;
        self.vertices.truncate(count);
    }
}

struct Cache<'a> {
    /// Its length is a power of two, and it never fills.
    table: &'a mut [u16],
    vertices: &'a mut [u32],
    count: usize,
}

impl Cache<'_> {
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
