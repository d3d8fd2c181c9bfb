use std::collections::BTreeSet;

use super::*;

const SPACINGS: [Spacing; 3] = [Spacing::Equal, Spacing::FractionalEven, Spacing::FractionalOdd];

fn mesh(domain: Domain, spacing: Spacing, levels: Levels) -> Mesh {
    let mut mesh = Mesh::default();
    mesh.make(Pattern { domain, spacing, makes_points: false }, levels);
    mesh
}

fn random_levels(random: &mut fastrand::Rng) -> Levels {
    let mut level = |()| match random.u8(..4) {
        0 => 1.0,
        1 => f32::from(random.u8(1..6)).next_up(),
        2 => 0.01 + 5.0 * random.f32(),
        _ => 0.01 + 70.0 * random.f32(),
    };
    Levels { outer: [(); 4].map(&mut level), inner: [(); 2].map(&mut level) }
}

#[test]
fn triangles_cover_the_domain_once_and_meet_edge_to_edge() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..240 {
        let (domain, area) = [(Domain::Triangles, 1.0), (Domain::Quads, 2.0)][round % 2];
        let (spacing, levels) = (SPACINGS[round % 3], random_levels(&mut random));
        let Mesh { coordinates, primitives, .. } = mesh(domain, spacing, levels);
        let case = format!("{domain:?} {spacing:?} {levels:?}");
        let (mut sum, mut edges) = (0.0, BTreeSet::new());
        for &[a, b, c] in &primitives {
            let [p, q, r] = [a, b, c].map(|at| coordinates[usize::from(at)].map(f64::from));
            let doubled = (q[0] - p[0]) * (r[1] - p[1]) - (r[0] - p[0]) * (q[1] - p[1]);
            let has_flat_ring =
                spacing == Spacing::FractionalOdd && levels.inner.iter().any(|&it| it <= 1.0);
            assert!(doubled > 0.0 || doubled == 0.0 && has_flat_ring, "{case}");
            sum += doubled;
            assert!([(a, b), (b, c), (c, a)].into_iter().all(|edge| edges.insert(edge)), "{case}");
        }
        assert!((sum - area).abs() < 1e-9, "{case}");
        let sides = if domain == Domain::Quads { 4 } else { 3 };
        let outline = levels.outer[..sides].iter().map(|&it| Division::new(it, spacing).segments);
        let unpaired = edges.iter().filter(|&&(from, to)| !edges.contains(&(to, from))).count();
        assert_eq!(unpaired, usize::from(outline.sum::<u16>()), "{case}");
        let used: BTreeSet<_> = primitives.as_flattened().iter().collect();
        assert_eq!(used.len(), coordinates.len(), "{case}");
    }
}

#[test]
fn an_edge_depends_on_its_own_level_alone_and_is_symmetric() {
    let mut random = fastrand::Rng::with_seed(2);
    for round in 0..120 {
        let (spacing, level) = (SPACINGS[round % 3], random_levels(&mut random).outer[0]);
        let mut on_edge = |domain, edge: usize, along: fn([f32; 2]) -> Option<f32>| {
            let mut levels = random_levels(&mut random);
            levels.outer[edge] = level;
            levels.inner = levels.inner.map(|level| level + 1.0);
            let found = mesh(domain, spacing, levels).coordinates.into_iter().filter_map(along);
            found.map(f32::to_bits).collect::<BTreeSet<_>>()
        };
        let expected = on_edge(Domain::Quads, 0, |[u, v]| (u == 0.0).then_some(v));
        for other in [
            on_edge(Domain::Quads, 1, |[u, v]| (v == 0.0).then_some(1.0 - u)),
            on_edge(Domain::Quads, 2, |[u, v]| (u == 1.0).then_some(v)),
            on_edge(Domain::Quads, 3, |[u, v]| (v == 1.0).then_some(u)),
            on_edge(Domain::Triangles, 0, |[u, v]| (u == 0.0).then_some(v)),
            on_edge(Domain::Triangles, 1, |[u, v]| (v == 0.0).then_some(u)),
            on_edge(Domain::Triangles, 2, |[u, v]| (1.0 - u - v == 0.0).then_some(u)),
        ] {
            assert_eq!(other, expected, "{spacing:?} {level}");
        }
    }
}

#[test]
fn the_corners_of_a_triangle_come_in_the_usual_order() {
    let mesh = mesh(Domain::Triangles, Spacing::Equal, Levels { outer: [1.0; 4], inner: [1.0; 2] });
    assert_eq!(mesh.coordinates, [[0.0, 1.0], [0.0, 0.0], [1.0, 0.0]]);
}

#[test]
fn an_undivided_quad_has_the_usual_diagonal() {
    let mesh = mesh(Domain::Quads, Spacing::Equal, Levels { outer: [1.0; 4], inner: [1.0; 2] });
    let places = mesh.primitives.as_flattened().iter();
    assert_eq!(
        Vec::from_iter(places.map(|&at| mesh.coordinates[usize::from(at)])),
        [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
    );
}

#[test]
fn levels_are_clamped_and_rounded_as_their_spacing_says() {
    let segments = |level| SPACINGS.map(|spacing| Division::new(level, spacing).segments);
    assert_eq!(segments(f32::NAN), [1, 2, 1]);
    assert_eq!(segments(1.5), [2, 2, 3]);
    assert_eq!(segments(3.0), [3, 4, 3]);
    assert_eq!(segments(f32::INFINITY), [64, 64, 63]);
    let division = Division::new(2.0, Spacing::FractionalOdd);
    assert_eq!(
        [0, 1, 2, 3].map(|at| division.at(at)),
        [0.0, snap(1.0 / 6.0), 1.0 - snap(1.0 / 6.0), 1.0]
    );
}

#[test]
fn only_the_outer_levels_of_its_domain_discard_a_patch() {
    let count = |domain, outer| {
        mesh(domain, Spacing::Equal, Levels { outer, inner: [-1.0, f32::NAN] }).primitives.len()
    };
    assert_eq!(count(Domain::Quads, [1.0; 4]), 2);
    assert_eq!(count(Domain::Quads, [1.0, 1.0, 1.0, f32::NAN]), 0);
    assert_eq!(count(Domain::Triangles, [1.0, 1.0, 1.0, 0.0]), 1);
    assert_eq!(count(Domain::Triangles, [1.0, 1.0, 0.0, 1.0]), 0);
    assert_eq!(count(Domain::Isolines, [3.0, 5.0, 0.0, -1.0]), 15);
}
