//! Query pools.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ash::vk::{self, QueryPipelineStatisticFlags as Statistic, QueryResultFlags as Flags};

use super::device::Device;
use super::error::{Error, Result};
use super::ffi::{Allocator, Count, Object, Out, OutData, Ref, Valid};
use crate::host::memory::MemoryBlock;
use crate::raster::{Counting, MAX_STREAMS, Tally};

/// How many pipeline statistics there are.
const STATISTICS: usize = 13;
const SAMPLES_PASSED: usize = STATISTICS;
const MESH_PRIMITIVES: usize = SAMPLES_PASSED + 1;
/// The first of each of these three, which are kept for each vertex stream.
const GENERATED: usize = MESH_PRIMITIVES + 1;
const WRITTEN: usize = GENERATED + MAX_STREAMS;
const NEEDED: usize = WRITTEN + MAX_STREAMS;
/// Stands for a result that is not a count, such as a time.
const WRITTEN_WHOLE: usize = NEEDED + MAX_STREAMS;

/// Running totals: each statistic at the number of its bit, then the other sources of results.
#[derive(Default)]
pub struct Counters([u64; WRITTEN_WHOLE + 1]);

impl Counters {
    pub fn add(&mut self, statistic: Statistic, count: u64) {
        let counter = &mut self.0[statistic.as_raw().trailing_zeros() as usize];
        *counter = counter.wrapping_add(count);
    }

    pub fn add_drawn(&mut self, tally: &Tally) {
        let [invocations, samples] = tally.fragments();
        self.add(Statistic::FRAGMENT_SHADER_INVOCATIONS, invocations);
        self.0[SAMPLES_PASSED] = self.0[SAMPLES_PASSED].wrapping_add(samples);
        let Some(drawn) = tally.others() else { return };
        self.add(Statistic::INPUT_ASSEMBLY_VERTICES, drawn.input_vertices);
        self.add(Statistic::INPUT_ASSEMBLY_PRIMITIVES, drawn.input_primitives);
        self.add(Statistic::VERTEX_SHADER_INVOCATIONS, drawn.vertex_invocations);
        self.add(Statistic::CLIPPING_INVOCATIONS, drawn.clipping_invocations);
        self.add(Statistic::CLIPPING_PRIMITIVES, drawn.clipping_primitives);
        self.add(Statistic::TESSELLATION_CONTROL_SHADER_PATCHES, drawn.control_patches);
        self.add(
            Statistic::TESSELLATION_EVALUATION_SHADER_INVOCATIONS,
            drawn.evaluation_invocations,
        );
        self.add(Statistic::GEOMETRY_SHADER_INVOCATIONS, drawn.geometry_invocations);
        self.add(Statistic::GEOMETRY_SHADER_PRIMITIVES, drawn.geometry_primitives);
        self.add(Statistic::TASK_SHADER_INVOCATIONS_EXT, drawn.task_invocations);
        self.add(Statistic::MESH_SHADER_INVOCATIONS_EXT, drawn.mesh_invocations);
        self.0[MESH_PRIMITIVES] = self.0[MESH_PRIMITIVES].wrapping_add(drawn.mesh_primitives);
        for (first, counts) in [
            (GENERATED, &drawn.primitives_generated),
            (WRITTEN, &drawn.primitives_written),
            (NEEDED, &drawn.primitives_needed),
        ] {
            for (counter, &count) in self.0[first..].iter_mut().zip(counts) {
                *counter = counter.wrapping_add(count);
            }
        }
    }
}

pub struct QueryPool {
    /// The indices into [`Counters`] of one query's results, for stream 0.
    sources: Vec<usize>,
    /// For each query, its availability and then its results.
    words: MemoryBlock,
}

impl Object for QueryPool {
    type Handle = vk::QueryPool;
}

/// Which results to fetch, and how to lay them out.
pub struct Request {
    pub queries: Range<u32>,
    pub stride: u64,
    pub flags: Flags,
}

impl QueryPool {
    pub fn reset(&self, queries: Range<u32>) {
        queries.for_each(|query| self.query(query).0.store(0, Release));
    }

    /// What draws must count while one of its queries is active.
    pub fn counting(&self) -> Counting {
        if self.sources == [SAMPLES_PASSED] { Counting::Fragments } else { Counting::All }
    }

    /// Checks the index of a query command.
    pub fn stream(&self, index: u32) -> Result<usize> {
        let has_streams = matches!(self.sources.first(), Some(&(GENERATED | WRITTEN)));
        let streams = if has_streams { MAX_STREAMS } else { 1 };
        let stream = Some(index as usize).filter(|&stream| stream < streams);
        stream.ok_or(Error::Usage("the index of a query is not a stream that its type has"))
    }

    /// Until the query ends, its results hold the totals at its start.
    pub fn begin(&self, query: u32, stream: usize, counters: &Counters) {
        for (result, &source) in self.query(query).1.iter().zip(&self.sources) {
            result.store(counters.0[source + stream], Relaxed);
        }
    }

    /// With multiview there is a query for each view. The first gets the sum, as Vulkan allows.
    pub fn end(&self, queries: Range<u32>, stream: usize, counters: &Counters) {
        for query in queries.clone() {
            let (available, results) = self.query(query);
            for (result, &source) in results.iter().zip(&self.sources) {
                let count = counters.0[source + stream].wrapping_sub(result.load(Relaxed));
                result.store(if query == queries.start { count } else { 0 }, Relaxed);
            }
            available.store(1, Release);
        }
    }

    pub fn write_timestamp(&self, query: u32) {
        self.write(query, super::clock::now());
    }

    /// For a query whose one result is not a count.
    pub fn write(&self, query: u32, result: u64) {
        let (available, results) = self.query(query);
        results[0].store(result, Relaxed);
        available.store(1, Release);
    }

    /// Whether [`Self::fetch`] would not have to wait.
    pub fn is_ready_for(&self, request: &Request) -> bool {
        !request.flags.contains(Flags::WAIT)
            || request.queries.clone().all(|query| self.query(query).0.load(Acquire) != 0)
    }

    /// Calls `write(offset, bytes)` for each value. Returns whether every query was available.
    /// `wait` is given the condition to wait for, if the request says to wait.
    pub fn fetch(
        &self,
        request: &Request,
        wait: impl Fn(&dyn Fn() -> bool),
        mut write: impl FnMut(u64, &[u8]),
    ) -> bool {
        let width = if request.flags.contains(Flags::TYPE_64) { 8 } else { 4 };
        let mut all_ready = true;
        for (row, query) in (0..).zip(request.queries.clone()) {
            let (available, results) = self.query(query);
            let is_ready = || available.load(Acquire) != 0;
            if request.flags.contains(Flags::WAIT) {
                wait(&is_ready);
            }
            let ready = is_ready();
            all_ready &= ready;
            let mut put = |column: usize, value: u64| {
                write(
                    row * request.stride + (column * width) as u64,
                    &value.to_le_bytes()[..width],
                );
            };
            if ready || request.flags.contains(Flags::PARTIAL) {
                for (column, result) in results.iter().enumerate() {
                    put(column, if ready { result.load(Relaxed) } else { 0 });
                }
            }
            if request.flags.contains(Flags::WITH_AVAILABILITY) {
                put(results.len(), ready.into());
            }
        }
        all_ready
    }

    fn query(&self, query: u32) -> (&AtomicU64, &[AtomicU64]) {
        let words = &self.words.words()[query as usize * (1 + self.sources.len())..];
        (&words[0], &words[1..=self.sources.len()])
    }
}

pub fn create_pool(
    _: Ref<Device>,
    info: Valid<vk::QueryPoolCreateInfo>,
    _: Allocator,
    out: Out<vk::QueryPool>,
) -> Result<()> {
    let sources = match info.query_type {
        vk::QueryType::OCCLUSION => vec![SAMPLES_PASSED],
        vk::QueryType::TIMESTAMP
        | vk::QueryType::ACCELERATION_STRUCTURE_COMPACTED_SIZE_KHR
        | vk::QueryType::ACCELERATION_STRUCTURE_SIZE_KHR
        | vk::QueryType::ACCELERATION_STRUCTURE_SERIALIZATION_SIZE_KHR
        | vk::QueryType::ACCELERATION_STRUCTURE_SERIALIZATION_BOTTOM_LEVEL_POINTERS_KHR => {
            vec![WRITTEN_WHOLE]
        }
        vk::QueryType::TRANSFORM_FEEDBACK_STREAM_EXT => vec![WRITTEN, NEEDED],
        vk::QueryType::PRIMITIVES_GENERATED_EXT => vec![GENERATED],
        vk::QueryType::MESH_PRIMITIVES_GENERATED_EXT => vec![MESH_PRIMITIVES],
        vk::QueryType::PIPELINE_STATISTICS => (0..STATISTICS)
            .filter(|bit| info.pipeline_statistics.as_raw() >> bit & 1 != 0)
            .collect(),
        _ => {
            return Err(Error::Usage("the query type belongs to an extension that is not enabled"));
        }
    };
    let bytes = u64::from(info.query_count) * size_of::<u64>() as u64 * (1 + sources.len() as u64);
    let words =
        MemoryBlock::sparse(bytes).map_err(|error| Error::DeviceMemory("a query pool", error))?;
    out.create(QueryPool { sources, words });
    Ok(())
}

pub fn reset(_: Ref<Device>, pool: Ref<QueryPool>, first: u32, count: u32) {
    pool.reset(first..first + count);
}

#[expect(clippy::too_many_arguments, reason = "the prototype is Vulkan's")]
pub fn get_results(
    device: Ref<Device>,
    pool: Ref<QueryPool>,
    first: u32,
    count: u32,
    _: Count<usize>,
    mut data: OutData,
    stride: u64,
    flags: Flags,
) -> vk::Result {
    let request = Request { queries: first..first + count, stride, flags };
    let wait = |is_ready: &dyn Fn() -> bool| _ = device.progress.wait(u64::MAX, is_ready);
    let all_ready = pool.fetch(&request, wait, |offset, bytes| data.write(offset as usize, bytes));
    device.progress.status(all_ready, vk::Result::NOT_READY)
}
