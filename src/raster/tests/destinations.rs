//! Primitives of one draw that go to different layers and viewports.

use super::*;

/// The values of a vertex are its clip distance, its viewport, its layer and its primitive's number.
const ROUTE: &str = "layout(triangles) in;
    layout(triangle_strip, max_vertices = 3) out;
    layout(location = 0) in vec4 given[];
    layout(location = 0) out vec4 value;
    layout(location = 1) out vec4 flat_value;
    void main() {
        for (int at = 0; at < 3; at++) {
            gl_Position = gl_in[at].gl_Position;
            gl_ClipDistance[0] = given[at].x;
            gl_ViewportIndex = int(given[at].y);
            gl_Layer = int(given[at].z);
            value = flat_value = given[at];
            EmitVertex();
        }
    }";

const LAYERS: usize = 3;

#[test]
fn each_layer_is_as_if_its_primitives_were_drawn_alone() {
    for polygon_mode in [vk::PolygonMode::FILL, vk::PolygonMode::LINE] {
        let mut fixed = FixedState { polygon_mode, ..fixed_state() };
        fixed.colors[0].as_mut().unwrap().blend = Some([OVER; 2]);
        let main = "color = vec4(value.x, gl_ViewportIndex, flat_value.w, 0.5);";
        let pipeline = pipeline_with("", &[(ShaderStage::Geometry, ROUTE)], &fixed, 16, main);
        let render = |vertices, layers: usize| {
            let mut scene =
                Scene { layers: layers as u32, threads: 2, ..Scene::new(&pipeline, vertices) };
            let small = Viewport { origin: [70.0, 10.0], size: [60.0, 50.0], depths: [0.0, 1.0] };
            scene.state.viewports.push(small);
            scene.state.scissors.push(WHOLE);
            scene.render().color
        };

        // Only the provoking vertex counts. The others may name anything, even what does not exist.
        let mut random = fastrand::Rng::with_seed(12);
        let mut mixed = random_triangles(&mut random, 2500, 12);
        let mut choose = || [0, 0, 1, 1, 2, 3, 20, 5000][random.usize(..8)] as f32;
        for (number, triangle) in mixed.chunks_mut(3).enumerate() {
            let shared = [choose(), choose()];
            for [_, value] in triangle {
                let [viewport, layer] = if number % 4 == 0 { [choose(), choose()] } else { shared };
                *value = [value[0] - 0.1, viewport, layer, value[3]];
            }
        }

        let together = render(mixed.clone(), LAYERS);
        for (layer, found) in together.chunks(together.len() / LAYERS).enumerate() {
            let is_own = |triangle: &&[Vertex]| {
                let [_, viewport, named, _] = triangle[0][1];
                viewport < 2.0 && named == layer as f32
            };
            let own = mixed.chunks(3).filter(is_own).flat_map(|triangle| {
                let viewport = triangle[0][1][1];
                triangle.iter().map(move |&[at, value]| [at, [value[0], viewport, 0.0, value[3]]])
            });
            assert!(found == render(own.collect(), 1), "{polygon_mode:?}, layer {layer}");
            let columns = (0..found.len()).filter(|&at| found[at][1] > 0.0).map(|at| locate(at)[0]);
            let (first, last) = (columns.clone().min().unwrap(), columns.max().unwrap());
            assert!(first >= 70 && last < 130, "the second viewport is from {first} to {last}");
        }
    }
}
