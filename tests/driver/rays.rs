//! Acceleration structures as a program builds, moves and damages them.

use ash::vk::{self, BuildAccelerationStructureModeKHR as Mode};

use crate::ray_rig::{MISS, Rig, SIDE};

fn expected(distance: u32) -> Vec<[u32; 2]> {
    let of_ray = |at: u32| {
        let (x, primitive) = (at % SIDE, at / SIDE * 4 + at % 4);
        [100 * if x < 4 { distance } else { 9 } + primitive, primitive]
    };
    (0..SIDE * SIDE).map(of_ray).collect()
}

#[test]
fn an_update_moves_the_triangles() {
    let rig = Rig::new();
    let scene = rig.built_scene(3.0);
    assert_eq!(rig.trace(scene.levels[2]), expected(3));
    scene.vertices.write(0, &rig.scene(20.0).vertices.read());
    [0, 2].into_iter().for_each(|level| rig.build(&scene, level, Mode::UPDATE, false).unwrap());
    assert_eq!(rig.trace(scene.levels[2]), expected(20));
}

#[test]
fn the_host_builds_the_bytes_that_the_device_does() {
    let rig = Rig::new();
    let (built, other) = (rig.built_scene(3.0), rig.scene(3.0));
    for level in 0..2 {
        rig.build(&other, level, Mode::BUILD, true).unwrap();
        assert_eq!(other.levels[level].memory.read(), built.levels[level].memory.read());
    }
}

#[test]
fn compact_and_serialised_copies_give_the_same_hits() {
    let rig = Rig::new();
    let (top, [compact, restored]) =
        (rig.built_scene(3.0).levels[2], [(); 2].map(|()| rig.structure()));
    let mode = vk::CopyAccelerationStructureModeKHR::COMPACT;
    let info = vk::CopyAccelerationStructureInfoKHR::default()
        .src(top.handle)
        .dst(compact.handle)
        .mode(mode);
    rig.run(|commands| unsafe { rig.structures.cmd_copy_acceleration_structure(commands, &info) });
    rig.transfer(top, rig.memory(&[0; 4096]), restored);
    top.memory.write(0, &[0; 4096]);
    assert_eq!([compact, restored].map(|it| rig.trace(it)), [expected(3), expected(3)]);
}

#[test]
fn a_structure_that_is_freed_or_was_never_built_gives_a_miss() {
    let rig = Rig::new();
    let scene = rig.built_scene(3.0);
    unsafe { rig.device.free_memory(scene.levels[0].memory.memory, None) };
    let rest = expected(3).into_iter().map(|it| if it[0] < 900 { [MISS; 2] } else { it });
    assert_eq!(rig.trace(scene.levels[2]), Vec::from_iter(rest));
    assert_eq!(rig.trace(rig.structure()), [[MISS; 2]; 64]);
}

#[test]
fn a_record_that_names_no_shader_gives_a_miss() {
    let rig = Rig::new();
    let scene = rig.built_scene(3.0);
    rig.table.write(192, &[0x5A; 32]);
    assert!(rig.trace(scene.levels[2]).iter().all(|it| it[0] == MISS));
}

#[test]
fn damage_to_structures_and_tables_leaves_the_device_whole() {
    let (rig, mut random) = (Rig::new(), fastrand::Rng::with_seed(5));
    let (scene, room) = (rig.built_scene(3.0), (rig.memory(&[0; 4096]), rig.structure()));
    for round in 0..300 {
        let mut patch = |_| {
            let word =
                [random.u32(..), random.u32(..64), f32::NAN.to_bits(), !0][random.usize(..4)];
            [&[random.u8(..), random.u8(..), random.u8(..4)][..], &word.to_le_bytes()].concat()
        };
        rig.use_damaged(&scene, room, &Vec::from_iter((0..1 + round).flat_map(&mut patch)));
    }
    assert_eq!(rig.trace(scene.levels[2]), expected(3));
}
