// Graphics pipeline creation and first draw: a lit, textured triangle on a small target.
#include "latency.h"
#include "reference.h"

static const float corners[3][5] = {{-3, 0, 2, 0, 0}, {3, 0, 2, 1, 0}, {0, 0, -4, 0.5f, 1}};
static struct { mat4 camera; vec4 lamp; } push = {.lamp = {0, 2, 0, 0}};
static Texture surface;
static DrawState state = {.attributes = {3, 2}, .push_bytes = sizeof push, .texture = &surface};

static vec4 paint(float u, float v) { return (vec4){u, v, 0.5f + 0.5f * sinf(4 * TAU * (u + v)), 1}; }

static vec4 shade(Fragment *f) {
    float facing = fmaxf(normalize3(push.lamp - f->in[0])[1], 0);
    return with_w(reference_texture(&surface, f, 1) * (0.2f + 0.5f * facing) + 0.3f * powf(facing, 16), 1);
}

static void reference(void) {
    Corner triangle[3];
    for (int i = 0; i < 3; i++) {
        vec4 world = load3(corners[i], 1);
        triangle[i] = (Corner){transform(push.camera, world), {world, {corners[i][3], corners[i][4]}}};
    }
    reference_triangle(&state, triangle, shade);
}

static double first_draw(int unused_variants) {
    open_device(VK_QUEUE_GRAPHICS_BIT);
    open_target((Target){240, 240, .depth = true, .clear = {0, 0, 0, 1}});
    surface = make_texture(128, true, paint);
    Buffer vertices = geometry_buffer(sizeof corners);
    memcpy(vertices.data, corners, sizeof corners);
    push.camera = camera((vec4){0, 4, 4}, (vec4){0}, 1);
    state.vertex = read_spirv("draw.vert");
    state.fragment = read_spirv("draw.frag");
    state.unused_variants = unused_variants;
    render_reference(reference);
    poison_frame();

    start_clock();
    Pipeline pipeline = graphics_pipeline(&state);
    VkCommandBuffer cmd = begin_frame();
    bind_draw(cmd, pipeline, &vertices, NULL);
    push_constants(cmd, pipeline, &push);
    vkCmdDraw(cmd, 3, 1, 0, 0);
    end_frame(cmd);
    submit_each_run(cmd);
    double elapsed = stop_clock();

    expect_frame(3);
    return elapsed;
}
