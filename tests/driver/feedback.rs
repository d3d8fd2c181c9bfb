//! Transform feedback, its streams and its queries.

use ash::ext::{primitives_generated_query, transform_feedback};
use ash::vk::{self, ShaderStageFlags as Stage};

use crate::canvas::Points;
use crate::gpu::{Buffer, Gpu};
use crate::kernel::stage_spirv;
use crate::queries;

struct Capturing {
    gpu: Gpu,
    api: ash::ext::transform_feedback::DeviceFn,
}

impl Capturing {
    fn new() -> Self {
        let mut feedback = vk::PhysicalDeviceTransformFeedbackFeaturesEXT::default()
            .transform_feedback(true)
            .geometry_streams(true);
        let mut generated = vk::PhysicalDevicePrimitivesGeneratedQueryFeaturesEXT::default()
            .primitives_generated_query(true)
            .primitives_generated_query_with_non_zero_streams(true);
        let extensions = [transform_feedback::NAME, primitives_generated_query::NAME];
        let gpu = Gpu::with(&extensions, &mut [&mut feedback, &mut generated]);
        Self { api: transform_feedback::Device::new(&gpu.instance, &gpu).fp().clone(), gpu }
    }

    fn buffer(&self, words: usize) -> Buffer {
        use vk::BufferUsageFlags as Usage;
        let usage =
            Usage::TRANSFORM_FEEDBACK_BUFFER_EXT | Usage::TRANSFORM_FEEDBACK_COUNTER_BUFFER_EXT;
        self.gpu.buffer_for(words, usage)
    }

    /// Points whose `value` is their index, through a geometry shader.
    fn pipeline(&self, geometry: &str) -> vk::Pipeline {
        let header = "layout(points) in; layout(location = 0) in uint index[];
            layout(location = 0) out uint value;";
        let stage =
            self.gpu.stage(Stage::GEOMETRY, &stage_spirv("geom", &format!("{header}{geometry}")));
        Points::of("gl_VertexIndex").with_info(&self.gpu, |info| {
            let stages = unsafe { [*info.p_stages, stage, *info.p_stages.add(1)] };
            self.gpu.graphics_pipeline(Default::default(), info.stages(&stages))
        })
    }

    fn bind(&self, commands: vk::CommandBuffer, number: u32, buffer: &Buffer) {
        let bind = self.api.cmd_bind_transform_feedback_buffers_ext;
        unsafe { bind(commands, number, 1, &buffer.handle, &0, std::ptr::null()) };
    }

    /// Draws these points into the bound buffers. `counters` are read before, and written after.
    fn capture(
        &self,
        commands: vk::CommandBuffer,
        points: std::ops::Range<u32>,
        counters: [vk::Buffer; 2],
    ) {
        let no_offsets = std::ptr::null();
        unsafe {
            (self.api.cmd_begin_transform_feedback_ext)(commands, 0, 1, &counters[0], no_offsets)
        };
        self.gpu.points(commands, points);
        unsafe {
            (self.api.cmd_end_transform_feedback_ext)(commands, 0, 1, &counters[1], no_offsets)
        };
    }
}

#[test]
fn each_stream_fills_its_buffer_with_whole_primitives_and_counts_the_rest() {
    let this = Capturing::new();
    let (gpu, api) = (&this.gpu, &this.api);
    let pipeline = this.pipeline(
        "layout(points, max_vertices = 3) out;
        layout(location = 1, xfb_buffer = 0, xfb_offset = 4, xfb_stride = 8) out uint first;
        struct Mixed { uint narrow; double wide; };
        layout(location = 2, stream = 2, xfb_buffer = 1, xfb_offset = 0) out Mixed second;
        void main() {
            first = 10 + index[0];
            gl_PointSize = 1.0;
            EmitStreamVertex(0);
            for (uint at = 0; at < index[0]; at++) {
                second = Mixed(20 + index[0], packDouble2x32(uvec2(at, 0x40000000)));
                EmitStreamVertex(2);
            }
        }",
    );
    let (first, second) = (this.buffer(6), this.buffer(11));
    first.write(&[9; 6]);
    let kinds =
        [vk::QueryType::TRANSFORM_FEEDBACK_STREAM_EXT, vk::QueryType::PRIMITIVES_GENERATED_EXT];
    let pools = kinds.map(|kind| queries::pool(gpu, kind, Default::default()));
    gpu.paint(pipeline, |commands| unsafe {
        this.bind(commands, 0, &first);
        this.bind(commands, 1, &second);
        pools.iter().for_each(|&pool| {
            (api.cmd_begin_query_indexed_ext)(commands, pool, 0, Default::default(), 2)
        });
        this.capture(commands, 0..3, Default::default());
        pools.iter().for_each(|&pool| (api.cmd_end_query_indexed_ext)(commands, pool, 0, 2));
    });
    assert_eq!(first.read(), [9, 10, 9, 11, 9, 12]);
    assert_eq!(second.read(), [21, 0, 0, 0x4000_0000, 22, 0, 0, 0x4000_0000, 0, 0, 0]);
    let counts = pools.map(|pool| {
        let mut counts = [[0u32; 2]];
        unsafe { gpu.get_query_pool_results(pool, 0, &mut counts, vk::QueryResultFlags::WAIT) }
            .unwrap();
        counts[0]
    });
    assert_eq!(counts, [[2, 3], [3, 0]]);
}

#[test]
fn a_counter_resumes_a_capture_and_sizes_a_draw() {
    let this = Capturing::new();
    let pipeline = this.pipeline(
        "layout(line_strip, max_vertices = 3) out;
        layout(location = 1, xfb_offset = 0) out uint captured;
        layout(location = 2, xfb_buffer = 1, xfb_offset = 0) out uint unwritten;
        void main() {
            for (uint at = 0; at < 3; at++) {
                captured = 10 * index[0] + at;
                EmitVertex();
            }
        }",
    );
    let (gpu, data, counter) = (&this.gpu, this.buffer(5), this.buffer(1));
    // An output that is never written takes room too: here, for only one of the two lines.
    let small = this.buffer(3);
    for (points, resumed) in [(1..2, vk::Buffer::null()), (5..6, counter.handle)] {
        gpu.paint(pipeline, |commands| {
            this.bind(commands, 0, &data);
            this.bind(commands, 1, &small);
            this.capture(commands, points, [resumed, counter.handle]);
        });
    }
    assert_eq!((data.read(), counter.read()), (vec![10, 11, 50, 51, 0], vec![16]));
    let texels = gpu.paint(Points::of("7").build(gpu), |commands| unsafe {
        (this.api.cmd_draw_indirect_byte_count_ext)(commands, 1, 0, counter.handle, 0, 4, 4);
    });
    assert_eq!(texels, [7, 7, 7, 0]);
}
