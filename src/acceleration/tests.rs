use ash::vk;
use fastrand::Rng;
use rspirv::spirv::RayFlags;

use super::*;
use crate::abi::{Hit, Ray, Span};
use crate::host::FloatState;
use crate::host::memory::Region;

type Point = [f32; 3];
type Triangle = [Point; 3];

/// Runs the jobs of a loop backwards, on so many threads.
struct Backwards(usize);

impl Threads for Backwards {
    fn for_each(&self, count: usize, body: &(dyn Fn(usize) + Sync)) {
        std::thread::scope(|scope| {
            for first in 0..self.0 {
                scope.spawn(move || {
                    let _float_state = FloatState::enter();
                    (first..count).step_by(self.0).rev().for_each(body);
                });
            }
        });
    }
}

/// Buffers with device addresses.
struct Memory {
    buffers: Vec<Vec<u64>>,
    table: Vec<Span>,
}

impl Memory {
    fn new() -> Self {
        Self { buffers: vec![vec![]], table: vec![Span::default()] }
    }

    fn add(&mut self, bytes: &[u8]) -> u64 {
        let mut words: Vec<u64> = bytemuck::pod_collect_to_vec(bytes);
        self.table.push(Region::new(words.as_mut_ptr().cast(), bytes.len()).span());
        self.buffers.push(words);
        (self.buffers.len() as u64 - 1) << 32
    }

    fn addresses(&self) -> Addresses<'_> {
        let table = Region::new(self.table.as_ptr().cast_mut().cast(), size_of_val(&*self.table));
        // SAFETY: the table and its buffers are borrowed.
        unsafe { Addresses::new(table.span()) }
    }

    fn build(&mut self, geometry: Geometry, count: usize, threads: usize) -> u64 {
        let (contents, _float_state) = (geometry.shapes.contents(), FloatState::enter());
        let sizes = Sizes::of(contents, count as u64);
        let [mut target, mut scratch] =
            [sizes.structure, sizes.scratch].map(|it| vec![0u64; it as usize / 8]);
        let range =
            vk::AccelerationStructureBuildRangeInfoKHR::default().primitive_count(count as u32);
        let (pointers, addresses) = (Pointers::DEVICE, self.addresses());
        let build =
            Build { contents, geometries: &[geometry], ranges: &[range], pointers, addresses };
        let [bytes, scratch] = [&mut target, &mut scratch].map(|it| bytemuck::cast_slice_mut(it));
        build.build(bytes, scratch, &Backwards(threads)).unwrap();
        self.add(&bytes[..copies::properties(bytes).compact_bytes as usize])
    }

    fn bottom(&mut self, triangles: &[Triangle], is_opaque: bool, threads: usize) -> u64 {
        let format = VertexFormat::of(vk::Format::R32G32B32_SFLOAT).unwrap();
        let shapes =
            Shapes::Triangles(Triangles { format, indices: 0, index_bytes: 0, transform: 0 });
        let data = self.add(bytemuck::cast_slice(triangles));
        self.build(Geometry { shapes, data, stride: 12, is_opaque }, triangles.len(), threads)
    }

    /// It has an instance of the bottom level at each of these places.
    fn top(&mut self, bottom: u64, places: &[Point]) -> u64 {
        let instance = |&[x, y, z]: &Point| {
            let rows = [1.0, 0.0, 0.0, x, 0.0, 1.0, 0.0, y, 0.0, 0.0, 1.0, z].map(f32::to_bits);
            [&rows[..], &[0xFF << 24, 0, bottom as u32, (bottom >> 32) as u32]].concat()
        };
        let data =
            self.add(bytemuck::cast_slice(&places.iter().flat_map(instance).collect::<Vec<_>>()));
        let shapes = Shapes::Instances { are_pointers: false };
        self.build(Geometry { shapes, data, stride: 64, is_opaque: false }, places.len(), 1)
    }
}

fn ray(top: u64, origin: Point, direction: Point) -> Ray {
    let structure = bytemuck::cast(top);
    Ray { structure, flags: 0, mask: 0xFF, origin, t_min: 0.0, direction, t_max: 1e6 }
}

/// All the hits of each ray, if none is accepted.
fn hits(mut scene: Scene, rays: &[Ray]) -> Vec<Vec<Hit>> {
    let _float_state = FloatState::enter();
    let (mut searches, mut found) = (vec![Search::default(); rays.len()], vec![vec![]; rays.len()]);
    searches.iter_mut().zip(rays).for_each(|(search, &ray)| search.begin(ray));
    let mut waiting = Vec::from_iter(0..rays.len() as u32);
    while !waiting.is_empty() {
        scene.advance(&mut searches, &waiting);
        waiting.retain(|&number| {
            let hit = searches[number as usize].hit;
            found[number as usize].extend((hit.status != 0).then_some(hit));
            hit.is_candidate()
        });
    }
    found
}

fn point(random: &mut Rng, size: f32) -> Point {
    [(); 3].map(|()| size * (2.0 * random.f32() - 1.0))
}

fn soup(random: &mut Rng, count: usize, size: f32) -> Vec<Triangle> {
    let triangle = |_| {
        let centre = point(random, 1.0);
        [(); 3]
            .map(|()| point(random, size))
            .map(|it| [0, 1, 2].map(|axis| centre[axis] + it[axis]))
    };
    (0..count).map(triangle).collect()
}

/// The distance, and how far inside the triangle the ray passes.
fn exact(ray: &Ray, triangle: &Triangle, place: Point) -> (f64, f64) {
    let [a, b, c] = triangle.map(|it| {
        [0, 1, 2].map(|at| f64::from(it[at]) + f64::from(place[at]) - f64::from(ray.origin[at]))
    });
    let volume = |p: [f64; 3], q: [f64; 3], r: [f64; 3]| {
        (0..3)
            .map(|at| {
                p[at] * (q[(at + 1) % 3] * r[(at + 2) % 3] - q[(at + 2) % 3] * r[(at + 1) % 3])
            })
            .sum::<f64>()
    };
    let weights = [(b, c), (c, a), (a, b)].map(|(p, q)| volume(ray.direction.map(f64::from), p, q));
    let sum: f64 = weights.iter().sum();
    (volume(a, b, c) / sum, weights.map(|it| it / sum).into_iter().fold(1.0, f64::min))
}

/// A camera's rays, which go as packets, and then rays from anywhere.
fn some_rays(random: &mut Rng, top: u64) -> Vec<Ray> {
    let of_camera = |at: u32| {
        ray(top, [0.1, 0.2, -6.0], [(at % 8) as f32 * 0.004, (at / 8) as f32 * 0.004, 1.0])
    };
    let others = (0..160).map(|_| ray(top, point(random, 2.0), point(random, 1.0)));
    (0..96).map(of_camera).chain(others).collect()
}

#[test]
fn a_ray_meets_what_a_test_of_every_triangle_finds_in_order() {
    let (mut random, mut most) = (Rng::with_seed(1), 0);
    for count in [0, 1, 9, 70, 900] {
        let (mut memory, triangles) = (Memory::new(), soup(&mut random, count, 0.3));
        let places = Vec::from_iter((0..11).map(|_| point(&mut random, 1.0)));
        let bottom = memory.bottom(&triangles, false, 1);
        let top = memory.top(bottom, &places);
        let rays = some_rays(&mut random, top);
        for (ray, hits) in rays.iter().zip(hits(Scene::new(memory.addresses()), &rays)) {
            assert!(hits.is_sorted_by_key(|hit| hit.place.t));
            most = most.max(hits.len());
            for (instance, primitive) in
                (0..places.len()).flat_map(|at| (0..count).map(move |it| (at, it)))
            {
                let (t, margin) = exact(ray, &triangles[primitive], places[instance]);
                let is_it = |hit: &&Hit| {
                    (hit.place.instance, hit.place.primitive) == (instance as u32, primitive as u32)
                };
                match hits.iter().filter(is_it).collect::<Vec<_>>()[..] {
                    [] => assert!(margin < 1e-3 || t < 1e-3, "a miss at {t}, {margin} inside"),
                    [hit] => assert!(
                        margin > -1e-3 && (f64::from(hit.place.t) - t).abs() < 1e-2,
                        "{hit:?}"
                    ),
                    _ => panic!("a triangle is met twice"),
                }
            }
        }
    }
    assert!(most > 64, "some ray walks several times");
}

#[test]
fn hits_depend_neither_on_the_other_rays_nor_on_the_cpu() {
    let mut random = Rng::with_seed(2);
    for (is_opaque, flags) in
        [(true, 0), (false, 0), (true, RayFlags::TERMINATE_ON_FIRST_HIT_KHR.bits())]
    {
        let mut memory = Memory::new();
        let bottom = memory.bottom(&soup(&mut random, 2000, 0.2), is_opaque, 1);
        // Two of the instances tie at every hit.
        let top = memory.top(bottom, &[[0.0; 3], [0.5, 0.0, 0.1], [0.0; 3]]);
        let rays =
            Vec::from_iter(some_rays(&mut random, top).into_iter().map(|ray| Ray { flags, ..ray }));
        let scene = || Scene::new(memory.addresses());
        let alone = Vec::from_iter(rays.iter().flat_map(|&ray| hits(scene(), &[ray])));
        assert!(alone.iter().filter(|hits| !hits.is_empty()).count() > 100);
        assert_eq!(hits(scene(), &rays), alone);
        assert_eq!(hits(scene().without_avx2(), &rays), alone);
    }
}

#[test]
fn a_ray_through_an_edge_or_a_vertex_hits_exactly_one_triangle() {
    let mut random = Rng::with_seed(3);
    for roughness in [0.0, 0.02] {
        let shifts = Vec::from_iter((0..400).map(|_| point(&mut random, roughness)));
        let vertex = |x: usize, y: usize| {
            let [dx, dy, z] = shifts[20 * y + x];
            [x as f32 / 4.0 + dx, y as f32 / 4.0 + dy, z]
        };
        let cells = || (0..19).flat_map(|y| (0..19).map(move |x| (x, y)));
        let halves = |(x, y)| {
            [(1, 0), (0, 1)]
                .map(|(a, b)| [vertex(x, y), vertex(x + a, y + b), vertex(x + 1, y + 1)])
        };
        let mut memory = Memory::new();
        let bottom = memory.bottom(&Vec::from_iter(cells().flat_map(halves)), false, 1);
        let (top, mut rays) = (memory.top(bottom, &[[0.0; 3]]), Vec::new());
        for (x, y) in cells().filter(|&(x, y)| x > 0 && y > 0) {
            for other in [vertex(x, y), vertex(x + 1, y), vertex(x, y + 1), vertex(x + 1, y + 1)] {
                let target = [0, 1, 2].map(|axis| (vertex(x, y)[axis] + other[axis]) / 2.0);
                let [dx, dy, _] = point(&mut random, 0.7);
                for along in [[0.0, 0.0, 1.0], [dx, dy, -1.0]] {
                    rays.push(ray(
                        top,
                        [0, 1, 2].map(|axis| target[axis] - 3.0 * along[axis]),
                        along,
                    ));
                }
            }
        }
        assert!(hits(Scene::new(memory.addresses()), &rays).iter().all(|hits| hits.len() == 1));
    }
}

#[test]
fn triangles_and_rays_that_are_not_finite_or_have_no_extent_give_no_hits() {
    let good = [[-1.0, -1.0, 1.0], [1.0, -1.0, 1.0], [0.0, 1.0, 1.0]];
    let line = [[-1.0, 0.0, 1.0], [1.0, 0.0, 1.0], [0.0, 0.0, 1.0]];
    let inactive = [[f32::NAN, -1.0, 1.0], good[1], good[2]];
    let mut memory = Memory::new();
    let bottom = memory.bottom(&[line, inactive, good, [[0.0, 0.0, 1.0]; 3]], false, 1);
    let top = memory.top(bottom, &[[0.0; 3], [f32::NAN; 3]]);
    let directions = [[0.0, 0.0, 1.0], [0.0; 3], [f32::NAN, 0.0, 1.0], [0.0, 0.0, f32::INFINITY]];
    let found = hits(Scene::new(memory.addresses()), &directions.map(|it| ray(top, [0.0; 3], it)));
    let primitives = |hits: &Vec<Hit>| Vec::from_iter(hits.iter().map(|hit| hit.place.primitive));
    assert_eq!(Vec::from_iter(found.iter().map(primitives)), [vec![2], vec![], vec![], vec![]]);
}

#[test]
fn any_number_of_threads_builds_the_same_few_bytes() {
    let (mut memory, triangles) = (Memory::new(), soup(&mut Rng::with_seed(4), 40_000, 0.01));
    let built = [1, 2, 7].map(|threads| memory.bottom(&triangles, true, threads));
    let [one, two, seven] = built.map(|address| memory.addresses().bytes(address));
    assert!(one == two && one == seven);
    assert!(Sizes::of(Contents::Triangles, 40_000).structure < 100 * 40_000);
}

#[test]
fn triangles_that_all_lie_in_one_place_are_each_met_once() {
    let mut memory = Memory::new();
    let bottom =
        memory.bottom(&[[[-1.0, -1.0, 1.0], [1.0, -1.0, 1.0], [0.0, 1.0, 1.0]]; 3000], false, 2);
    let top = memory.top(bottom, &[[0.0; 3]]);
    let found = hits(Scene::new(memory.addresses()), &[ray(top, [0.0; 3], [0.0, 0.0, 1.0])]);
    assert!(found[0].iter().map(|hit| hit.place.primitive).eq(0..3000));
}
