//! The shaders of a pipeline, and the handles by which a binding table names them.

use std::sync::{Arc, Mutex};

use bytemuck::{Pod, Zeroable};
use rspirv::spirv::RayFlags;
use rustc_hash::FxHashMap;

use super::level::Level;
use super::{Shader, Stage};
use crate::exec::schedule::Pace;

/// `maxRayRecursionDepth`.
pub const MAX_RECURSION: u32 = 31;

/// The id of each shader of a group, or 0. An id is a hash of the shader, so it is the same in every
/// pipeline that has it, and is never followed.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub struct Handle {
    pub general: u64,
    pub closest_hit: u64,
    pub any_hit: u64,
    pub intersection: u64,
}

#[derive(Default)]
pub struct Pipeline {
    pub(super) shaders: Vec<(Stage, Arc<Shader>)>,
    /// Each shader's place in that list, by its id.
    numbers: FxHashMap<u64, u32>,
    pub groups: Vec<Handle>,
    pub max_recursion: u32,
    /// Those that every trace has, besides its own.
    pub ray_flags: u32,
    pub(super) payload_words: u32,
    /// That of its tiles.
    pub(super) pace: Pace,
    /// The memory of threads that have traced with it before.
    #[expect(clippy::vec_box, reason = "generated code holds their addresses")]
    pub(super) spare_levels: Mutex<Vec<Box<Level>>>,
}

impl Pipeline {
    pub fn new(max_recursion: u32, ray_flags: RayFlags) -> Self {
        Self { max_recursion, ray_flags: ray_flags.bits(), ..Self::default() }
    }

    pub fn add_shader(&mut self, id: u64, stage: Stage, shader: Arc<Shader>) {
        self.payload_words = self.payload_words.max(shader.payload_bytes.next_multiple_of(8) / 4);
        self.numbers.entry(id).or_insert_with(|| {
            self.shaders.push((stage, shader));
            self.shaders.len() as u32 - 1
        });
    }

    /// Its groups follow those that there are.
    pub fn add_library(&mut self, library: &Self) {
        let mut numbers = Vec::from_iter(&library.numbers);
        numbers.sort_by_key(|&(_, number)| number);
        for ((&id, _), (stage, shader)) in numbers.into_iter().zip(&library.shaders) {
            self.add_shader(id, *stage, shader.clone());
        }
        self.groups.extend(&library.groups);
    }

    pub fn shaders(&self) -> impl Iterator<Item = &Shader> {
        self.shaders.iter().map(|(_, shader)| &**shader)
    }

    /// The number of the shader with this id, if it has one of this stage.
    #[inline]
    pub(super) fn find(&self, id: u64, stage: Stage) -> Option<u32> {
        let number = *self.numbers.get(&Some(id).filter(|&id| id != 0)?)?;
        (self.shaders[number as usize].0 == stage).then_some(number)
    }
}
