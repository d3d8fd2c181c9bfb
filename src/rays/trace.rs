//! Takes rays from their start to their closest-hit or miss shader.
//!
//! They go in rounds. In each, every ray that has a candidate shows it to an any-hit or an intersection
//! shader, and then moves on to its next.

use rspirv::spirv::RayFlags;

use super::run::{Calls, Numbers, Run};
use super::{Handle, MAX_RECURSION, Stage};
use crate::abi::{CallFrame, Hit, MAX_ATTRIBUTE_BYTES, Ray, RayRecord, status, verdict};
use crate::acceleration::{GROUP, Hits, Scene};
use crate::host::bits::Bits;

const FRONT_FACING: u32 = 0xFE;
const BACK_FACING: u32 = 0xFF;

/// A ray under way.
#[derive(Clone, Default)]
pub struct Flight {
    /// It has the pipeline's flags too, and ends at the committed hit.
    ray: Ray,
    hits: Hits,
    candidate: Hit,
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
            let (record, flight) = (&mut records[number as usize], &flights[number as usize]);
            let t = f32::from_bits(t);
            frame.results[0][lane] = verdict::IGNORE;
            if flight.ray.t_min <= t && t <= flight.ray.t_max {
                (record.hit.place.t, record.hit_kind, record.verdict) = (t, kind, verdict::ACCEPT);
                calls.extend(flight.any_hit.map(|shader| (shader, number)));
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
            let number = frame.words[1][lane] as usize;
            frame.results[0][lane] = flights[number].follow_verdict(&records[number]);
        }
    }

    /// Gives the rays that have a candidate.
    fn start(&self, scene: &mut Scene, numbers: &[u32]) -> Numbers {
        let (records, mut flights) = (self.level.records.borrow(), self.level.flights.borrow_mut());
        flights.resize_with(records.len(), Flight::default);
        let (mut waiting, mut rays) = (Numbers::new(), [Ray::default(); GROUP]);
        for group in numbers.chunks(GROUP) {
            for (ray, &number) in rays.iter_mut().zip(group) {
                *ray = records[number as usize].ray;
                ray.flags |= self.tracer.launch.pipeline.ray_flags;
            }
            scene.start(&rays, u32::MAX >> (GROUP - group.len()), |at, hits| {
                let flight = &mut flights[group[at] as usize];
                (flight.ray, flight.committed.status, flight.is_over) = (rays[at], 0, false);
                if flight.meet(hits.take(rays[at].t_max)) {
                    std::mem::swap(&mut flight.hits, hits);
                    waiting.push(group[at]);
                }
            });
        }
        // The order of the shaders' lanes then does not depend on how the rays were walked.
        waiting.sort_unstable();
        waiting
    }

    fn show_candidates(&self, scene: &mut Scene, waiting: &[u32]) {
        let (mut records, mut flights) =
            (self.level.records.borrow_mut(), self.level.flights.borrow_mut());
        let (pipeline, mut calls) = (self.tracer.launch.pipeline, Calls::new());
        for &number in waiting {
            let (record, flight) = (&mut records[number as usize], &mut flights[number as usize]);
            let hit = flight.candidate;
            let handle = self.hit_group(scene, &hit, record).unwrap_or_default();
            let any_hit = (hit.status & status::OPAQUE == 0).then_some(handle.any_hit);
            flight.any_hit = any_hit.and_then(|id| pipeline.find(id, Stage::AnyHit));
            let shader = if hit.is_box() {
                (record.hit, record.hit.place.t) = (hit, flight.ray.t_max);
                pipeline.find(handle.intersection, Stage::Intersection)
            } else {
                (record.hit, record.verdict) = (hit, verdict::ACCEPT);
                (record.hit_kind, record.attributes) = of_triangle(&hit);
                flight.any_hit
            };
            calls.extend(shader.map(|shader| (shader, number)));
        }
        drop((records, flights));
        self.run_all(&mut calls, self.tracer.hits, self.level, self.recursion + 1);
    }

    /// Keeps the rays that have another candidate.
    fn move_on(&self, scene: &mut Scene, waiting: &mut Numbers) {
        let (records, mut flights) = (self.level.records.borrow(), self.level.flights.borrow_mut());
        waiting.retain(|&mut number| {
            let flight = &mut flights[number as usize];
            // Hits come nearest first, so none is left that could replace a triangle.
            if !flight.candidate.is_box() {
                flight.is_over =
                    flight.follow_verdict(&records[number as usize]) != verdict::IGNORE;
            }
            let next =
                if flight.is_over { None } else { scene.next(&flight.ray, &mut flight.hits) };
            flight.meet(next)
        });
    }

    fn end(&self, scene: &mut Scene, numbers: &[u32]) {
        let (mut records, flights) = (self.level.records.borrow_mut(), self.level.flights.borrow());
        let (tracer, pipeline) = (self.tracer, self.tracer.launch.pipeline);
        let (mut hits, mut misses) = (Calls::new(), Calls::new());
        for &number in numbers {
            let (record, flight) = (&mut records[number as usize], &flights[number as usize]);
            if flight.committed.status != 0 {
                if flight.has(RayFlags::SKIP_CLOSEST_HIT_SHADER_KHR) {
                    continue;
                }
                (record.hit, record.hit_kind, record.attributes) =
                    (flight.committed, flight.hit_kind, flight.attributes);
                // An entry that names no shader of the pipeline is damaged, and gives a miss.
                match self.hit_group(scene, &flight.committed, record).map(|it| it.closest_hit) {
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

impl Flight {
    /// Takes the ray's next hit. Returns whether that is a candidate.
    #[inline]
    fn meet(&mut self, hit: Option<Hit>) -> bool {
        match hit {
            Some(hit) if hit.is_candidate() => self.candidate = hit,
            Some(hit) => {
                (self.committed, (self.hit_kind, self.attributes)) = (hit, of_triangle(&hit))
            }
            None => {}
        }
        hit.is_some_and(|hit| hit.is_candidate())
    }

    /// Commits the hit in the record unless it is to be ignored, and says what has become of the ray.
    fn follow_verdict(&mut self, record: &RayRecord) -> u32 {
        if record.verdict == verdict::IGNORE {
            return verdict::IGNORE;
        }
        (self.committed, self.hit_kind, self.attributes) =
            (record.hit, record.hit_kind, record.attributes);
        self.ray.t_max = record.hit.place.t;
        self.is_over =
            record.verdict == verdict::TERMINATE || self.has(RayFlags::TERMINATE_ON_FIRST_HIT_KHR);
        if self.is_over { verdict::TERMINATE } else { verdict::ACCEPT }
    }

    fn has(&self, flag: RayFlags) -> bool {
        self.ray.flags & flag.bits() != 0
    }
}

/// Its hit kind and its attributes.
fn of_triangle(hit: &Hit) -> (u32, [u32; MAX_ATTRIBUTE_BYTES / 4]) {
    let mut attributes = [0; _];
    attributes[..2].copy_from_slice(&hit.barycentrics.map(f32::to_bits));
    (if hit.status & status::FRONT != 0 { FRONT_FACING } else { BACK_FACING }, attributes)
}
