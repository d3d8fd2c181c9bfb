// Particles: a geometry shader turns each point into a small square that faces the screen.
#include "scene.h"

enum { POINTS = 200000 };
typedef struct { float x, y, depth, half_side, tint[3]; } Point;

const Scene scene = {.depth = true, .tolerance = 2};
static Buffer points;
static Spirv geometry;
static DrawState state = {.geometry = &geometry, .attributes = {4, 3}};

void setup(void) {
    points = geometry_buffer(POINTS * sizeof(Point));
    for (int i = 0; i < POINTS; i++) {
        Point *p = (Point *)points.data + i;
        p->x = random_in(-1, 1), p->y = random_in(-1, 1), p->depth = random_in(0.1f, 0.9f);
        p->half_side = random_in(2, 8) / WIDTH;
        for (int c = 0; c < 3; c++) p->tint[c] = random_in(0.2f, 1);
    }
}

void record(VkCommandBuffer cmd) {
    state.vertex = read_spirv("billboards.vert");
    geometry = read_spirv("billboards.geom");
    state.fragment = read_spirv("billboards.frag");
    bind_draw(cmd, graphics_pipeline(&state), &points, NULL);
    vkCmdDraw(cmd, POINTS, 1, 0, 0);
}

static vec4 shade(Fragment *f) { return with_w(f->in[0] * (1 - 0.1f * dot3(f->in[1], f->in[1])), 1); }

void reference(void) {
    for (const Point *p = points.data; p < (const Point *)points.data + POINTS; p++) {
        Corner strip[4];
        for (int i = 0; i < 4; i++) {
            vec4 offset = {i % 2 * 2 - 1, i / 2 * 2 - 1};
            vec4 reach = offset * (vec4){1, (float)WIDTH / HEIGHT} * p->half_side;
            strip[i] = (Corner){(vec4){p->x, p->y, p->depth, 1} + reach, {load3(p->tint, 1), offset}};
        }
        reference_triangle(&state, strip, shade);
        reference_triangle(&state, strip + 1, shade);
    }
}
