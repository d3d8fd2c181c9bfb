//! Draws through the whole rasteriser, and compares with what the specification asks for.

mod batches;
mod coverage;
mod destinations;
mod fragments;
mod lines;
mod reference;
mod rounds;
mod sharing;
mod stages;

use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use ash::vk;
use smallvec::smallvec;

use super::records::{address_of, address_of_mut};
use super::*;
use crate::abi::{Bindings, Layout, Span};
use crate::exec::{Codegen, Cpu, Pool, Scratch, Surroundings, Timing};
use crate::host::FloatState;
use crate::spirv_parse::Specialization;
use crate::spirv_parse::test_modules::compile_glsl;

/// Neither a multiple of a tile nor of a stamp.
const SIZE: [u32; 2] = [150, 107];
const WHOLE: vk::Rect2D = vk::Rect2D {
    offset: vk::Offset2D { x: 0, y: 0 },
    extent: vk::Extent2D { width: SIZE[0], height: SIZE[1] },
};
const ADD: Blend =
    Blend { source: vk::BlendFactor::ONE, destination: vk::BlendFactor::ONE, op: vk::BlendOp::ADD };
const OVER: Blend = Blend {
    source: vk::BlendFactor::SRC_ALPHA,
    destination: vk::BlendFactor::ONE_MINUS_SRC_ALPHA,
    ..ADD
};

/// A position in clip coordinates, and four numbers for the fragment shader.
type Vertex = [[f32; 4]; 2];

fn glsl(file_name: &str, body: &str) -> Vec<u8> {
    let header = "#version 460
        #extension GL_KHR_shader_subgroup_ballot : enable
        #extension GL_EXT_demote_to_helper_invocation : enable
        #extension GL_ARB_fragment_shader_interlock : enable
        #extension GL_ARB_post_depth_coverage : enable
        #extension GL_ARB_shader_stencil_export : enable\n";
    compile_glsl(file_name, &["--target-env", "vulkan1.1"], &format!("{header}{body}"))
}

/// Triangles into four floats and a float depth, with no test and no blending.
fn fixed_state() -> FixedState {
    let format = vk::Format::R32G32B32A32_SFLOAT;
    let attribute =
        |at| Attribute { location: at, binding: 0, format, offset: 16 * at, divisor: None };
    let mut fixed = FixedState {
        attributes: vec![attribute(0), attribute(1)],
        topology: vk::PrimitiveTopology::TRIANGLE_LIST,
        depth_format: vk::Format::D32_SFLOAT,
        has_stencil: true,
        depth_stencil: Some(DepthStencil::default()),
        ..FixedState::default()
    };
    fixed.colors[0] = Some(ColorOutput {
        format,
        write_mask: vk::ColorComponentFlags::RGBA,
        ..Default::default()
    });
    fixed
}

/// The same, but each fragment is added to what is there.
fn adding_state(samples: u32) -> FixedState {
    let mut fixed = fixed_state();
    fixed.colors[0].as_mut().unwrap().blend = Some([ADD; 2]);
    fixed.multisample.samples = samples;
    fixed
}

/// `main` is the body of a fragment shader that has `value`, `flat_value` and `color`.
fn pipeline(fixed: &FixedState, subgroup_size: u32, main: &str) -> Arc<Pipeline> {
    pipeline_declaring("", fixed, subgroup_size, main)
}

fn pipeline_declaring(
    modes: &str,
    fixed: &FixedState,
    subgroup_size: u32,
    main: &str,
) -> Arc<Pipeline> {
    pipeline_with(modes, &[], fixed, subgroup_size, main)
}

/// `between` is the GLSL of stages between the vertex shader and the fragment shader.
fn pipeline_with(
    modes: &str,
    between: &[(ShaderStage, &str)],
    fixed: &FixedState,
    subgroup_size: u32,
    main: &str,
) -> Arc<Pipeline> {
    static VERTEX: LazyLock<Vec<u8>> = LazyLock::new(|| {
        glsl(
            "test.vert",
            "layout(location = 0) in vec4 position;
             layout(location = 1) in vec4 given;
             layout(location = 0) out vec4 value;
             layout(location = 1) out vec4 flat_value;
             void main() { gl_Position = position; gl_PointSize = given.x; value = flat_value = given; }",
        )
    });
    let fragment = glsl(
        "test.frag",
        &format!(
            "layout(location = 0) in vec4 value;
             layout(location = 1) flat in vec4 flat_value;
             layout(location = 0) out vec4 color;
             layout(binding = 0) buffer Counter {{ uint counter; }};
             {modes}
             void main() {{ {main} }}"
        ),
    );
    let ty = vk::DescriptorType::STORAGE_BUFFER;
    let binding =
        crate::abi::Binding { number: 0, ty, count: 1, offset: 0, is_partly_bound: false };
    let specialization = &Specialization::new();
    let shader = |spirv| Shader {
        spirv,
        entry_point: "main",
        specialization,
        subgroup_size,
        own_layout: None,
    };
    let mut shaders = ByStage::default();
    shaders[ShaderStage::Vertex] = Some(shader(&VERTEX));
    shaders[ShaderStage::Fragment] = Some(shader(&fragment));
    let file_name = |stage| {
        ["test.tesc", "test.tese", "test.geom"][stage as usize - ShaderStage::Control as usize]
    };
    let between: Vec<_> =
        between.iter().map(|&(stage, text)| (stage, glsl(file_name(stage), text))).collect();
    between.iter().for_each(|(stage, spirv)| shaders[*stage] = Some(shader(spirv)));
    let description = Description {
        reusable: &Default::default(),
        checks: Default::default(),
        shaders,
        layout: &Layout { sets: vec![vec![binding]], mappings: None },
        codegen: Codegen::plain(Cpu::Native, Timing::Eager),
        fixed,
    };
    Arc::new(Pipeline::compile(&description).unwrap())
}

/// Triangles in a pass of their own, which clears colour and stencil to 0 and depth to 1.
struct Scene {
    pipeline: Arc<Pipeline>,
    state: DrawState,
    vertices: Vec<Vertex>,
    indices: Option<Vec<u32>>,
    area: vk::Rect2D,
    layers: u32,
    threads: usize,
    /// If there are any, each of these draws an equal share in the place of `pipeline`.
    turns: Vec<Arc<Pipeline>>,
    flushes_each_draw: bool,
    feedback: Option<Feedback>,
}

/// By layer, sample, row and column. What the pass did not write is NaN.
struct Picture {
    color: Vec<[f32; 4]>,
    depth: Vec<f32>,
    stencil: Vec<u8>,
    /// What the shader left in its buffer.
    counter: u32,
    statistics: Statistics,
}

impl Scene {
    fn new(pipeline: &Arc<Pipeline>, vertices: Vec<Vertex>) -> Self {
        let viewport =
            Viewport { origin: [0.0; 2], size: SIZE.map(|side| side as f32), depths: [0.0, 1.0] };
        let state = DrawState {
            topology: pipeline.fixed.topology,
            viewports: smallvec![viewport],
            scissors: smallvec![WHOLE],
            line_width: 1.0,
            ..DrawState::default()
        };
        Self {
            pipeline: pipeline.clone(),
            state,
            vertices,
            indices: None,
            area: WHOLE,
            layers: 1,
            threads: 1,
            turns: Vec::new(),
            flushes_each_draw: false,
            feedback: None,
        }
    }

    fn render(&self) -> Picture {
        self.render_in(&Arc::new(Workspace::new(self.threads)))
    }

    fn render_in(&self, workspace: &Arc<Workspace>) -> Picture {
        let samples = self.pipeline.fixed.multisample.samples;
        let count = (SIZE[0] * SIZE[1] * samples * self.layers) as usize;
        let (mut color, mut depth) = (vec![[f32::NAN; 4]; count], vec![f32::NAN; count]);
        let (mut stencil, mut counter) = (vec![0u8; count], [0u32]);
        let attachment = |format, address, bytes: u32, clear: f32| {
            let row_pitch = u64::from(SIZE[0] * bytes);
            let sample_pitch = row_pitch * u64::from(SIZE[1]);
            let layer_pitch = sample_pitch * u64::from(samples);
            let surface = Surface {
                format,
                address,
                row_pitch,
                sample_pitch,
                layer_pitch,
                samples,
                decoded_copies: [None; 2],
            };
            Some(Attachment {
                addresses_of_views: Some([0; 2]),
                surface,
                clear: Some([clear.to_bits(); 4]),
                is_discarded: false,
                is_stand_in: false,
                resolve: None,
            })
        };
        let mut target = RenderTarget {
            area: self.area,
            layers: self.layers,
            depth: attachment(self.pipeline.fixed.depth_format, address_of_mut(&mut depth), 4, 1.0),
            stencil: attachment(vk::Format::S8_UINT, address_of_mut(&mut stencil), 1, 0.0),
            ..RenderTarget::default()
        };
        target.colors[0] =
            attachment(vk::Format::R32G32B32A32_SFLOAT, address_of_mut(&mut color), 16, 0.0);

        let set = [Span { base: address_of_mut(&mut counter), size: 4 }];
        let sets = [[span_of(&set), Span::default()]];
        let buffer =
            VertexBuffer { bytes: span_of(&self.vertices), stride: size_of::<Vertex>() as u32 };
        let state = DrawState { vertex_buffers: smallvec![buffer], ..self.state.clone() };
        let indices = self.indices.as_deref();
        let draw = Draw {
            indices: indices.map(|all| Indices {
                bytes: span_of(all),
                index_bytes: 4,
                vertex_offset: 0,
                restart: u32::MAX,
            }),
            count: indices.map_or(self.vertices.len(), <[_]>::len) as u32,
            instance_count: 1,
            ..Draw::default()
        };

        let _float_state = FloatState::enter();
        let pool = Pool::shared(NonZeroUsize::new(self.threads).unwrap());
        let turns =
            if self.turns.is_empty() { std::slice::from_ref(&self.pipeline) } else { &self.turns };
        let bytes = turns.iter().map(|pipeline| pipeline.scratch_bytes()).max().unwrap();
        let scratch = Arc::new(Scratch::new(&pool, bytes).unwrap());
        let surroundings = Surroundings { scratch, stop: Default::default() };
        let mut renderer = Renderer::begin(
            &target,
            workspace.clone(),
            surroundings,
            Span::default(),
            Arc::default(),
        );
        renderer.count(Counting::All);
        renderer.replace_feedback(self.feedback);
        let (count, mut statistics) = (draw.count / turns.len() as u32, Statistics::default());
        for (number, pipeline) in (0..).zip(turns) {
            let given = GivenDraw {
                pipeline,
                state: &state,
                bindings: Bindings { sets: &sets, push_constants: &[] },
                parameters: Draw { first: number * count, count, ..draw },
                monitor: 0,
                pixel: None,
                profile_id: Default::default(),
            };
            // SAFETY: all the memory above outlives the pass.
            unsafe {
                renderer.draw(std::mem::transmute::<GivenDraw<'_>, GivenDraw<'static>>(given))
            };
            let ends_pass = number as usize + 1 == turns.len();
            if let Some(flushed) =
                (ends_pass || self.flushes_each_draw).then(|| renderer.flush(ends_pass)).flatten()
            {
                run_flush(&pool, &flushed);
                for tally in flushed.flush.tallies() {
                    let [fragment_invocations, samples_passed] = tally.fragments();
                    statistics += Statistics {
                        fragment_invocations,
                        samples_passed,
                        ..tally.others().unwrap_or_default()
                    };
                }
            }
        }
        Picture { color, depth, stencil, counter: counter[0], statistics }
    }
}

fn run_flush(pool: &Pool, Flushed { flush, geometry, .. }: &Flushed) {
    // SAFETY: the memory is the test's own, and so are the workspace and the scratch.
    pool.run(|worker, done| unsafe {
        flush.start_painting(worker, done);
        if geometry.is_some() {
            flush.start_geometry(worker, Box::new(|_| ()));
        }
    });
    assert!(!flush.failure.is_set());
}

impl Picture {
    fn bits(&self) -> [&[u8]; 3] {
        [bytemuck::cast_slice(&self.color), bytemuck::cast_slice(&self.depth), &self.stencil]
    }
}

fn span_of<T>(items: &[T]) -> Span {
    Span { base: address_of(items), size: size_of_val(items) as u32 }
}

/// The column, row and sample at a place in a [`Picture`].
fn locate(index: usize) -> [u32; 3] {
    let index = index as u32;
    [index % SIZE[0], index / SIZE[0] % SIZE[1], index / (SIZE[0] * SIZE[1])]
}

/// A vertex that lands on these framebuffer coordinates.
fn vertex_at([x, y]: [f32; 2], depth: f32, w: f32, value: [f32; 4]) -> Vertex {
    let normalized = |at: f32, axis: usize| (2.0 * at / SIZE[axis] as f32 - 1.0) * w;
    [[normalized(x, 0), normalized(y, 1), depth * w, w], value]
}

/// Triangles up to `reach` pixels across, on a grid of eighths of a pixel so that many edges pass
/// through samples. The last value is the number of the triangle, from 1.
fn random_triangles(random: &mut fastrand::Rng, count: u32, reach: i32) -> Vec<Vertex> {
    let mut vertices = Vec::new();
    for number in 1..=count {
        let centre = SIZE.map(|side| random.i32(0..8 * side as i32));
        for _ in 0..3 {
            let step = [1, 4][random.usize(..2)];
            let at = centre
                .map(|at| ((at + random.i32(-4 * reach..=4 * reach)) / step * step) as f32 / 8.0);
            let value = [random.f32(), random.f32(), random.f32(), number as f32];
            vertices.push(vertex_at(at, random.f32(), 0.5 + 2.0 * random.f32(), value));
        }
    }
    vertices
}
