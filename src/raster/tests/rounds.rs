//! Draws that are cut into many jobs and several rounds.

use super::*;

#[test]
fn a_huge_draw_takes_bounded_memory_and_gives_the_same_bits_on_any_threads() {
    let mut fixed = fixed_state();
    fixed.colors[0].as_mut().unwrap().blend = Some([OVER; 2]);
    let pipeline = pipeline(&fixed, 16, "color = vec4(value.xyz, 0.01);");
    let mut random = fastrand::Rng::with_seed(6);
    let mut scene = Scene::new(&pipeline, random_triangles(&mut random, 1000, 8));
    let triangles = (0..250_000).map(|_| 3 * random.u32(..1000));
    scene.indices = Some(triangles.flat_map(|first| first..first + 3).collect());

    let workspace = Arc::new(Workspace::new(1));
    let alone = scene.render_in(&workspace);
    assert_eq!(alone.statistics.input_primitives, 250_000);
    let unbounded = 250_000 * size_of::<records::Primitive>();
    assert!(workspace.chunk_bytes() < (ROUND_BYTES * 5 / 4).min(unbounded));
    let together = Scene { threads: 3, ..scene }.render();
    assert!(together.bits() == alone.bits());
    assert_eq!(together.statistics, alone.statistics);
}

#[test]
fn restarted_strips_equal_the_list_of_their_triangles() {
    let mut random = fastrand::Rng::with_seed(7);
    let pipeline = pipeline(
        &adding_state(1),
        16,
        "color = vec4(flat_value.xy, gl_FrontFacing, gl_PrimitiveID);",
    );
    let (mut strips, mut list) = (Vec::new(), Vec::new());
    for _ in 0..60 {
        let length = [random.u32(0..5), random.u32(0..1500)][usize::from(random.u8(..8) == 0)];
        let strip: Vec<_> = (0..length).map(|_| random.u32(..12)).collect();
        for (number, three) in strip.windows(3).enumerate() {
            list.extend([three[0], three[1 + number % 2], three[2 - number % 2]]);
        }
        strips.extend(strip.into_iter().chain([u32::MAX]));
    }
    let mut scene = Scene::new(&pipeline, random_triangles(&mut random, 4, 20));
    scene.indices = Some(list);
    let expected = scene.render();
    scene.indices = Some(strips);
    (scene.state.topology, scene.state.restarts_primitives) =
        (vk::PrimitiveTopology::TRIANGLE_STRIP, true);
    let picture = scene.render();
    assert!(picture.bits() == expected.bits());

    let Statistics { input_primitives, vertex_invocations, .. } = expected.statistics;
    assert!(input_primitives > 2048 && picture.statistics.input_primitives == input_primitives);
    assert!(
        vertex_invocations <= 12 * input_primitives.div_ceil(1024),
        "each is shaded once a run"
    );
}
