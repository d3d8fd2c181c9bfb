//! Walks, updates and copies of damaged acceleration structures, and damaged binding tables.

#![no_main]

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/shared/ray_rig.rs"]
mod ray_rig;

use std::sync::LazyLock;

use ray_rig::{Memory, Rig, Scene, Structure};

static WORLD: LazyLock<(Rig, Scene, (Memory, Structure))> = LazyLock::new(|| {
    let rig = Rig::new();
    let (scene, room) = (rig.built_scene(3.0), (rig.memory(&[0; 4096]), rig.structure()));
    (rig, scene, room)
});

libfuzzer_sys::fuzz_target!(|damage: &[u8]| WORLD.0.use_damaged(&WORLD.1, WORLD.2, damage));
