//! Takes rays from their start to their closest-hit or miss shader.
//!
//! They go in rounds. In each, every ray that has a candidate shows it to an any-hit or an intersection
//! shader, and then moves on to its next.

use rspirv::spirv::RayFlags;

use super::run::{Calls, Numbers, Run};
use super::{Handle, MAX_RECURSION, Stage};
use crate::abi::{CallFrame, Hit, MAX_ATTRIBUTE_BYTES, RayRecord, status, verdict};
use crate::acceleration::{Scene, Search};
use crate::host::bits::Bits;

const FRONT_FACING: u32 = 0xFE;
const BACK_FACING: u32 = 0xFF;

/// The rays under way, by the numbers of their records.
#[derive(Default)]
pub struct Flights {
    /// Each ray has the pipeline's flags too, and ends at its committed hit.
    searches: Vec<Search>,
    outcomes: Vec<Outcome>,
}

/// What has become of a ray so far.
#[derive(Clone, Default)]
struct Outcome {
    /// That of the candidate's group.
    any_hit: Option<u32>,
    is_over: bool,
    /// It is none if its status is 0.
    committed: Hit,
    hit_kind: u32,
    attributes: [u32; MAX_ATTRIBUTE_BYTES / 4],
}

impl Run<'_> {
    /// Traces the rays of these records of its own level.
    pub fn trace(&self, numbers: &[u32]) {
        let (recursion, allowed) = (self.recursion + 1, self.tracer.launch.pipeline.max_recursion);
        // GPUs often have stack to spare, so programs get away with more than they have asked for.
        if recursion > allowed {
            let mut records = self.level.records.borrow_mut();
            numbers.iter().for_each(|&it| records[it as usize].bad_depth = [recursion, allowed]);
        }
        if numbers.is_empty() {
            return;
        } else if recursion > MAX_RECURSION {
            return self.refuse();
        }
        let mut scene = Scene::new(self.tracer.addresses);
        let mut waiting = self.start(&mut scene, numbers);
        while !waiting.is_empty() && self.tracer.goes_on() {
            self.show_candidates(&mut scene, &waiting);
            self.move_on(&mut scene, &mut waiting);
        }
        self.end(&mut scene, numbers);
    }

    /// Serves `OpReportIntersectionKHR`, for an intersection shader.
    pub fn report(&self, frame: &mut CallFrame, active: u64) {
        let (mut records, mut flights) =
            (self.incoming.records.borrow_mut(), self.incoming.flights.borrow_mut());
        let (mut calls, mut in_range) = (Calls::new(), 0u64);
        for lane in Bits(active) {
            let [number, t, kind] = [1, 2, 3].map(|row| frame.words[row][lane]);
            let (record, (search, outcome)) = (&mut records[number as usize], flights.get(number));
            let t = f32::from_bits(t);
            frame.results[0][lane] = verdict::IGNORE;
            if search.ray.t_min <= t && t <= search.ray.t_max {
                (record.hit.place.t, record.hit_kind, record.verdict) = (t, kind, verdict::ACCEPT);
                calls.extend(outcome.any_hit.map(|shader| (shader, number)));
                in_range |= 1 << lane;
            }
        }
        if !calls.is_empty() {
            drop((records, flights));
            self.run_all(&mut calls, self.tracer.hits, self.incoming, self.recursion);
            (records, flights) =
                (self.incoming.records.borrow_mut(), self.incoming.flights.borrow_mut());
        }
        for lane in Bits(in_range) {
            let number = frame.words[1][lane];
            frame.results[0][lane] = flights.follow_verdict(number, &records[number as usize]);
        }
    }

    /// Gives the rays that have a candidate.
    fn start(&self, scene: &mut Scene, numbers: &[u32]) -> Numbers {
        let (records, mut flights) = (self.level.records.borrow(), self.level.flights.borrow_mut());
        flights.searches.resize_with(records.len(), Search::default);
        flights.outcomes.resize_with(records.len(), Outcome::default);
        for &number in numbers {
            let (mut ray, (search, outcome)) = (records[number as usize].ray, flights.get(number));
            ray.flags |= self.tracer.launch.pipeline.ray_flags;
            search.begin(ray);
            (outcome.committed.status, outcome.is_over) = (0, false);
        }
        let mut waiting = Numbers::from_slice(numbers);
        flights.advance(scene, &mut waiting);
        waiting
    }

    fn show_candidates(&self, scene: &mut Scene, waiting: &[u32]) {
        let (mut records, mut flights) =
            (self.level.records.borrow_mut(), self.level.flights.borrow_mut());
        let (pipeline, mut calls) = (self.tracer.launch.pipeline, Calls::new());
        for &number in waiting {
            let (record, (search, outcome)) = (&mut records[number as usize], flights.get(number));
            let hit = search.hit;
            let handle = self.hit_group(scene, &hit, record).unwrap_or_default();
            let any_hit = (hit.status & status::OPAQUE == 0).then_some(handle.any_hit);
            outcome.any_hit = any_hit.and_then(|id| pipeline.find(id, Stage::AnyHit));
            let shader = if hit.is_box() {
                (record.hit, record.hit.place.t) = (hit, search.ray.t_max);
                pipeline.find(handle.intersection, Stage::Intersection)
            } else {
                (record.hit, record.verdict) = (hit, verdict::ACCEPT);
                (record.hit_kind, record.attributes) = of_triangle(&hit);
                outcome.any_hit
            };
            calls.extend(shader.map(|shader| (shader, number)));
        }
        drop((records, flights));
        self.run_all(&mut calls, self.tracer.hits, self.level, self.recursion + 1);
    }

    /// Keeps the rays that have another candidate.
    fn move_on(&self, scene: &mut Scene, waiting: &mut Numbers) {
        let (records, mut flights) = (self.level.records.borrow(), self.level.flights.borrow_mut());
        waiting.retain(|&mut number| match flights.get(number) {
            (search, outcome) if search.hit.is_box() => !outcome.is_over,
            // Hits come nearest first, so none is left that could replace a triangle.
            _ => flights.follow_verdict(number, &records[number as usize]) == verdict::IGNORE,
        });
        flights.advance(scene, waiting);
    }

    fn end(&self, scene: &mut Scene, numbers: &[u32]) {
        let (mut records, mut flights) =
            (self.level.records.borrow_mut(), self.level.flights.borrow_mut());
        let (tracer, pipeline) = (self.tracer, self.tracer.launch.pipeline);
        let (mut hits, mut misses) = (Calls::new(), Calls::new());
        for &number in numbers {
            let (record, (search, outcome)) = (&mut records[number as usize], flights.get(number));
            if outcome.committed.status != 0 {
                if search.has(RayFlags::SKIP_CLOSEST_HIT_SHADER_KHR) {
                    continue;
                }
                (record.hit, record.hit_kind, record.attributes) =
                    (outcome.committed, outcome.hit_kind, outcome.attributes);
                // An entry that names no shader of the pipeline is damaged, and gives a miss.
                match self.hit_group(scene, &outcome.committed, record).map(|it| it.closest_hit) {
                    Some(0) => continue,
                    Some(id) if let Some(shader) = pipeline.find(id, Stage::ClosestHit) => {
                        hits.push((shader, number));
                        continue;
                    }
                    _ => {}
                }
            }
            record.hit.place.t = record.ray.t_max;
            let handle = tracer.misses.select(record.record_index, record).unwrap_or_default();
            misses
                .extend(pipeline.find(handle.general, Stage::Miss).map(|shader| (shader, number)));
        }
        drop((records, flights));
        self.run_all(&mut hits, tracer.hits, self.level, self.recursion + 1);
        self.run_all(&mut misses, tracer.misses, self.level, self.recursion + 1);
    }

    #[inline]
    fn hit_group(&self, scene: &mut Scene, hit: &Hit, record: &mut RayRecord) -> Option<Handle> {
        let first =
            scene.instance(&record.ray, hit)?.record_offset.saturating_add(record.record_offset);
        let index = hit.place.geometry.saturating_mul(record.record_stride).saturating_add(first);
        self.tracer.hits.select(index, record)
    }
}

impl Flights {
    #[inline]
    fn get(&mut self, number: u32) -> (&mut Search, &mut Outcome) {
        (&mut self.searches[number as usize], &mut self.outcomes[number as usize])
    }

    /// Moves rays on to their next hits, and keeps those for which that is a candidate.
    fn advance(&mut self, scene: &mut Scene, numbers: &mut Numbers) {
        scene.advance(&mut self.searches, numbers);
        numbers.retain(|&mut number| {
            let (Search { hit, .. }, outcome) = self.get(number);
            if hit.status != 0 && !hit.is_candidate() {
                (outcome.committed, (outcome.hit_kind, outcome.attributes)) =
                    (*hit, of_triangle(hit));
            }
            hit.is_candidate()
        });
    }

    /// Commits the hit in the record unless it is to be ignored, and says what has become of the ray.
    fn follow_verdict(&mut self, number: u32, record: &RayRecord) -> u32 {
        if record.verdict == verdict::IGNORE {
            return verdict::IGNORE;
        }
        let (search, outcome) = self.get(number);
        (outcome.committed, outcome.hit_kind, outcome.attributes) =
            (record.hit, record.hit_kind, record.attributes);
        search.ray.t_max = record.hit.place.t;
        outcome.is_over = record.verdict == verdict::TERMINATE
            || search.has(RayFlags::TERMINATE_ON_FIRST_HIT_KHR);
        if outcome.is_over { verdict::TERMINATE } else { verdict::ACCEPT }
    }
}

/// Its hit kind and its attributes.
fn of_triangle(hit: &Hit) -> (u32, [u32; MAX_ATTRIBUTE_BYTES / 4]) {
    let mut attributes = [0; _];
    attributes[..2].copy_from_slice(&hit.barycentrics.map(f32::to_bits));
    (if hit.status & status::FRONT != 0 { FRONT_FACING } else { BACK_FACING }, attributes)
}
