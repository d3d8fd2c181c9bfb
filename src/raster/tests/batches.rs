//! Quads that share a vector, and fragments that are never shaded because later ones hide them.

use super::*;

/// Writes depth, and passes by this comparison.
fn depth_state(samples: u32, depth_compare: vk::CompareOp, blend: Option<Blend>) -> FixedState {
    let mut fixed = fixed_state();
    fixed.multisample.samples = samples;
    fixed.colors[0].as_mut().unwrap().blend = blend.map(|blend| [blend; 2]);
    let tests = DepthStencil::default();
    fixed.depth_stencil =
        Some(DepthStencil { tests_depth: true, writes_depth: true, depth_compare, ..tests });
    fixed
}

/// Triangles of all sizes, with the small ones heaped where four tiles meet. Each has one depth.
fn heap(random: &mut fastrand::Rng, count: u32) -> Vec<Vertex> {
    let mut vertices = Vec::new();
    for number in 1..=count {
        let reach = [2, 5, 5, 9, 120][random.usize(..5)];
        let centre = [(); 2].map(|()| random.i32(8 * 58..8 * 70));
        let depth = random.u8(1..8) as f32 / 8.0;
        for _ in 0..3 {
            let at = centre.map(|at| (at + random.i32(-8 * reach..=8 * reach)) as f32 / 8.0);
            vertices.push(vertex_at(at, depth, 1.0, [0.0, 0.0, 0.0, number as f32]));
        }
    }
    vertices
}

/// The samples around the heap, and a scattering of the others.
fn probes(picture: &Picture) -> impl Iterator<Item = usize> {
    let is_near = |index: usize| locate(index)[..2].iter().all(|at| (56..72).contains(at));
    (0..picture.color.len()).filter(move |&index| is_near(index) || index % 61 == 0)
}

#[test]
fn overlapping_fragments_of_one_vector_take_effect_in_order() {
    let mut random = fastrand::Rng::with_seed(8);
    let color = "color = vec4(flat_value.w, 0, 0, 0.5);";
    let by_width = format!("{color} color.y = gl_SubgroupSize;");
    let late = format!("{color} if (mod(flat_value.w, 3.0) == 0.0) discard;");
    for (samples, width, main, compare, blend) in [
        (1, 16, color, vk::CompareOp::ALWAYS, Some(OVER)),
        (4, 16, color, vk::CompareOp::LESS_OR_EQUAL, Some(OVER)),
        (1, 16, color, vk::CompareOp::LESS, None),
        (4, 16, color, vk::CompareOp::NOT_EQUAL, None),
        (1, 16, &late, vk::CompareOp::NOT_EQUAL, None),
        (4, 16, &late, vk::CompareOp::LESS, None),
        (1, 4, &by_width, vk::CompareOp::ALWAYS, Some(OVER)),
        (4, 64, &by_width, vk::CompareOp::LESS, None),
    ] {
        let pipeline = pipeline(&depth_state(samples, compare, blend), width, main);
        let scene = Scene::new(&pipeline, heap(&mut random, 150));
        let picture = scene.render();
        for index in probes(&picture) {
            let (mut red, mut depth) = (0.0, 1.0);
            for fragment in reference::fragments(&scene.vertices, samples, index) {
                let number = fragment.value[3].round() as f32;
                let own = (fragment.depth * 8.0).round() as f32 / 8.0;
                let is_discarded = main == late && number % 3.0 == 0.0;
                if !is_discarded && fragments::passes(compare, own, depth) {
                    red = if blend.is_some() { (red + number) / 2.0 } else { number };
                    depth = own;
                }
            }
            let got = (picture.color[index][0], picture.depth[index]);
            assert_eq!(got, (red, depth), "{:?} {compare:?} {main}", locate(index));
        }
    }
}

#[test]
fn draws_in_one_pass_equal_draws_that_are_flushed_one_by_one() {
    let mut random = fastrand::Rng::with_seed(9);
    let state = |compare, blend| depth_state(4, compare, blend);
    let mut masked = state(vk::CompareOp::ALWAYS, None);
    masked.colors[0].as_mut().unwrap().write_mask = vk::ColorComponentFlags::G;
    let color = "color = vec4(flat_value.w, gl_FragCoord.xy, 0.5);";
    let kinds = [
        (state(vk::CompareOp::LESS_OR_EQUAL, None), ""),
        (state(vk::CompareOp::ALWAYS, None), "color.y = gl_SampleMaskIn[0];"),
        (state(vk::CompareOp::LESS, Some(OVER)), ""),
        (state(vk::CompareOp::LESS, None), "if (mod(color.y, 2.0) < 1.0) discard;"),
        (state(vk::CompareOp::GREATER, None), "atomicAdd(counter, 1);"),
        (state(vk::CompareOp::LESS, None), "color.y = dFdx(float(gl_HelperInvocation));"),
        (masked, ""),
    ];
    let pipelines = kinds.map(|(fixed, rest)| pipeline(&fixed, 16, &format!("{color} {rest}")));
    for _ in 0..4 {
        let mut scene = Scene::new(&pipelines[0], heap(&mut random, 120));
        scene.turns = (0..20).map(|_| random.choice(&pipelines).unwrap().clone()).collect();
        let together = scene.render();
        let apart = Scene { flushes_each_draw: true, ..scene }.render();
        assert!(together.bits() == apart.bits());
        assert_eq!((together.counter, together.statistics), (apart.counter, apart.statistics));
    }
}

#[test]
fn the_input_mask_has_the_samples_that_failed_the_depth_test() {
    let whole = |depth| {
        [[0.0, 0.0], [400.0, 0.0], [0.0, 400.0]].map(|at| vertex_at(at, depth, 1.0, [0.0; 4]))
    };
    // It ends halfway across column 10, and is in front.
    let left =
        [[10.5, -99.0], [10.5, 999.0], [-999.0, 0.0]].map(|at| vertex_at(at, 0.25, 1.0, [0.0; 4]));
    let fixed = depth_state(4, vk::CompareOp::LESS, None);
    let pipeline = pipeline(&fixed, 16, "color = vec4(gl_SampleMaskIn[0]);");
    let picture = Scene::new(&pipeline, [left, whole(0.5)].concat()).render();
    let masks = picture.color.iter().skip(10).step_by((SIZE[0] * SIZE[1]) as usize);
    assert_eq!(masks.map(|color| color[0] as u32).collect::<Vec<_>>(), [0b0101, 15, 0b0101, 15]);
}

#[test]
fn close_and_scattered_indices_give_the_same_picture() {
    let mut random = fastrand::Rng::with_seed(10);
    let pipeline = pipeline(&adding_state(1), 16, "color = value;");
    let vertices = random_triangles(&mut random, 10, 30);
    let indices: Vec<_> = (0..60).map(|_| random.u32(..30)).collect();
    let spread_by = |gap: u32| {
        let padded = vertices.iter().flat_map(|&vertex| vec![vertex; gap as usize]).collect();
        let indices = Some(indices.iter().map(|index| index * gap).collect());
        Scene { indices, ..Scene::new(&pipeline, padded) }.render()
    };
    let (close, scattered) = (spread_by(1), spread_by(100));
    assert!(close.statistics.samples_passed > 0 && close.statistics.vertex_invocations <= 30);
    assert!(close.bits() == scattered.bits());
    assert_eq!(close.statistics, scattered.statistics);
}
