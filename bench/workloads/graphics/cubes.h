// 5,000 small cubes, each its own draw with its own push constants: all of a workload but `scene` and record().
#include "scene.h"

enum { DRAWS = 5000, INDICES = 36 };
typedef struct { mat4 to_clip; vec4 tint; } Push;

static DrawState state = {.attributes = {3, 1}, .cull = true, .push_bytes = sizeof(Push)};
static Buffer vertices, indices;
static Push cubes[DRAWS];
static const Push *cube;

void setup(void) {
    vertices = geometry_buffer(24 * 16);
    indices = geometry_buffer(INDICES * 4);
    for (int face = 0; face < 6; face++) {
        int axis = face / 2;
        float side = face % 2 ? 1 : -1;
        for (int i = 0; i < 4; i++) {
            float *vertex = &vertices.f[16 * face + 4 * i];
            vertex[axis] = side;
            vertex[(axis + 1) % 3] = i / 2 ? 1 : -1;
            vertex[(axis + 2) % 3] = i % 2 ? side : -side;
            vertex[3] = 0.5f + 0.1f * face;
        }
        grid_indices(&indices.u[6 * face], 4 * face, 1, 1);
    }
    mat4 view = camera((vec4){0, 0, 30}, (vec4){0}, (float)WIDTH / HEIGHT);
    for (int i = 0; i < DRAWS; i++) {
        float x = random_in(-25, 25), y = random_in(-14, 14), z = random_in(-5, 5);
        float turn = random_in(0, TAU), tilt = random_in(0, TAU);
        cubes[i].to_clip = multiply(view, placement((vec4){x, y, z}, turn, tilt, 0.2f));
        for (int c = 0; c < 3; c++) cubes[i].tint[c] = random_in(0.2f, 1);
    }
}

static inline Pipeline bind_cubes(VkCommandBuffer cmd) {
    state.vertex = read_spirv("draws.vert");
    state.fragment = read_spirv("draws.frag");
    Pipeline pipeline = graphics_pipeline(&state);
    bind_draw(cmd, pipeline, &vertices, &indices);
    return pipeline;
}

static void draw_cube(VkCommandBuffer cmd, Pipeline pipeline, int index) {
    push_constants(cmd, pipeline, &cubes[index]);
    vkCmdDrawIndexed(cmd, INDICES, 1, 0, 0, 0);
}

static vec4 shade(Fragment *f) { return with_w(cube->tint * f->in[0][0], 1); }

static Corner corner(uint32_t index) {
    const float *vertex = &vertices.f[4 * index];
    return (Corner){transform(cube->to_clip, load3(vertex, 1)), {{vertex[3]}}};
}

void reference(void) {
    for (cube = cubes; cube < cubes + DRAWS; cube++) reference_indexed(&state, indices.u, INDICES, corner, shade);
}
