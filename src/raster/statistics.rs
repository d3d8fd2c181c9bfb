//! What queries count.

use std::ops::AddAssign;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use super::MAX_STREAMS;
use super::records::FragmentCounts;

/// What the draws between two query commands have counted. Any thread adds to it.
#[derive(Default)]
pub struct Tally {
    fragment_invocations: AtomicU64,
    samples_passed: AtomicU64,
    others: OnceLock<Box<Mutex<Statistics>>>,
}

impl Tally {
    pub fn add(&self, statistics: Statistics) {
        *self.others.get_or_init(Box::default).lock().unwrap() += statistics;
    }

    pub fn add_fragments(&self, FragmentCounts { invocations, samples }: FragmentCounts) {
        if invocations != 0 {
            self.fragment_invocations.fetch_add(invocations, Relaxed);
        }
        if samples != 0 {
            self.samples_passed.fetch_add(samples, Relaxed);
        }
    }

    /// The invocations of fragment shaders, and the samples that have passed.
    pub fn fragments(&self) -> [u64; 2] {
        [&self.fragment_invocations, &self.samples_passed].map(|count| count.load(Relaxed))
    }

    /// All else, if the draws have counted that.
    pub fn others(&self) -> Option<Statistics> {
        self.others.get().map(|others| *others.lock().unwrap())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub input_vertices: u64,
    pub input_primitives: u64,
    pub vertex_invocations: u64,
    pub control_patches: u64,
    pub evaluation_invocations: u64,
    pub geometry_invocations: u64,
    pub geometry_primitives: u64,
    pub task_invocations: u64,
    pub mesh_invocations: u64,
    pub mesh_primitives: u64,
    pub clipping_invocations: u64,
    pub clipping_primitives: u64,
    pub fragment_invocations: u64,
    pub samples_passed: u64,
    /// By stream: those that the last stage made, those of them that transform feedback was given,
    /// and those that it had room for.
    pub primitives_generated: [u64; MAX_STREAMS],
    pub primitives_needed: [u64; MAX_STREAMS],
    pub primitives_written: [u64; MAX_STREAMS],
}

impl AddAssign for Statistics {
    fn add_assign(&mut self, other: Self) {
        self.input_vertices += other.input_vertices;
        self.input_primitives += other.input_primitives;
        self.vertex_invocations += other.vertex_invocations;
        self.control_patches += other.control_patches;
        self.evaluation_invocations += other.evaluation_invocations;
        self.geometry_invocations += other.geometry_invocations;
        self.geometry_primitives += other.geometry_primitives;
        self.task_invocations += other.task_invocations;
        self.mesh_invocations += other.mesh_invocations;
        self.mesh_primitives += other.mesh_primitives;
        self.clipping_invocations += other.clipping_invocations;
        self.clipping_primitives += other.clipping_primitives;
        self.fragment_invocations += other.fragment_invocations;
        self.samples_passed += other.samples_passed;
        for stream in 0..MAX_STREAMS {
            self.primitives_generated[stream] += other.primitives_generated[stream];
            self.primitives_needed[stream] += other.primitives_needed[stream];
            self.primitives_written[stream] += other.primitives_written[stream];
        }
    }
}
