// Hills from a height map, on patches that are tessellated more finely the nearer they are.
#include "scene.h"

enum { SIDE = 64, PATCHES = SIDE * SIDE, REFERENCE_STEPS = 6 };
typedef struct { mat4 to_clip; vec4 eye, sun; } Uniforms;

// Tessellators may cut a patch into different triangles, so the reference is the smooth surface
// that they all come close to. The tolerance allows for the difference.
const Scene scene = {.depth = true, .tolerance = 6};
static const float EXTENT = 32, HEIGHT_SCALE = 1.5f, STEP = 1.0f / 64; // as in the shaders
static Texture map;
static Buffer uniforms, vertices, indices;
static Spirv tessellation[2];
static DrawState state = {
    .tessellation = tessellation, .attributes = {2}, .cull = true, .uniforms = &uniforms, .texture = &map};

// A colour, and the height in alpha.
static vec4 paint(float u, float v) {
    float height = 0.5f + 0.3f * sinf(TAU * 2 * u) * cosf(TAU * 3 * v) + 0.15f * sinf(TAU * (4 * u + 3 * v));
    return (vec4){0.3f + 0.6f * height, 0.8f - 0.3f * height, 0.4f + 0.3f * sinf(TAU * 5 * v), height};
}

void setup(void) {
    map = make_texture(512, false, paint);
    uniforms = geometry_buffer(sizeof(Uniforms));
    vec4 eye = {0, 9, 15, 1};
    *(Uniforms *)uniforms.data = (Uniforms){
        camera(eye, (vec4){0, 0, 4, 1}, (float)WIDTH / HEIGHT), eye, normalize3((vec4){0.5f, 0.7f, 0.3f, 0})};
    vertices = geometry_buffer((SIDE + 1) * (SIDE + 1) * 8);
    for (int i = 0; i < (SIDE + 1) * (SIDE + 1); i++) {
        vertices.f[2 * i] = (float)(i % (SIDE + 1)) / SIDE;
        vertices.f[2 * i + 1] = (float)(i / (SIDE + 1)) / SIDE;
    }
    indices = geometry_buffer(4 * PATCHES * 4);
    for (uint32_t i = 0; i < PATCHES; i++) {
        uint32_t first = i / SIDE * (SIDE + 1) + i % SIDE;
        memcpy(&indices.u[4 * i], (uint32_t[]){first, first + 1, first + SIDE + 1, first + SIDE + 2}, 16);
    }
}

void record(VkCommandBuffer cmd) {
    state.vertex = read_spirv("terrain.vert");
    tessellation[0] = read_spirv("terrain.tesc");
    tessellation[1] = read_spirv("terrain.tese");
    state.fragment = read_spirv("terrain.frag");
    bind_draw(cmd, graphics_pipeline(&state), &vertices, &indices);
    vkCmdDrawIndexed(cmd, 4 * PATCHES, 1, 0, 0, 0);
}

static float height_at(float u, float v) {
    return HEIGHT_SCALE * reference_texture(&map, &(Fragment){.in = {{u, v}}}, 0)[3];
}

static Corner corner(int column, int row) {
    float u = (float)column / (SIDE * REFERENCE_STEPS), v = (float)row / (SIDE * REFERENCE_STEPS);
    vec4 world = {(u - 0.5f) * EXTENT, height_at(u, v), (v - 0.5f) * EXTENT, 1};
    vec4 normal = {height_at(u - STEP, v) - height_at(u + STEP, v), 2 * STEP * EXTENT,
                   height_at(u, v - STEP) - height_at(u, v + STEP)};
    return (Corner){transform(((Uniforms *)uniforms.data)->to_clip, world), {{u, v}, normal}};
}

static vec4 shade(Fragment *f) {
    float light = 0.3f + 0.7f * saturate(dot3(normalize3(f->in[1]), ((Uniforms *)uniforms.data)->sun));
    return with_w(reference_texture(&map, f, 0) * light, 1);
}

void reference(void) {
    for (int row = 0; row < SIDE * REFERENCE_STEPS; row++)
        for (int column = 0; column < SIDE * REFERENCE_STEPS; column++) {
            Corner here = corner(column, row), right = corner(column + 1, row);
            Corner below = corner(column, row + 1), across = corner(column + 1, row + 1);
            reference_triangle(&state, (Corner[]){here, below, right}, shade);
            reference_triangle(&state, (Corner[]){right, below, across}, shade);
        }
}
