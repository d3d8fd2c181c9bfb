// A grid of a million triangles of about two pixels: all of a workload but `scene` and record().
#include "pixels.h"

enum { COLUMNS = 1000, ROWS = 500, INDICES = 6 * COLUMNS * ROWS };
typedef struct { float x, y, colour[4]; } Vertex;

static DrawState state = {.attributes = {2, 4}, .cull = true, .push_bytes = sizeof to_clip};
static Buffer vertices, indices;

void setup(void) {
    vertices = buffer_for(VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,
                          (COLUMNS + 1) * (ROWS + 1) * sizeof(Vertex));
    Vertex *vertex = vertices.data;
    for (int row = 0; row <= ROWS; row++)
        for (int column = 0; column <= COLUMNS; column++, vertex++) {
            vertex->x = snap((column + random_in(-0.2f, 0.2f)) * WIDTH / COLUMNS);
            vertex->y = snap((row + random_in(-0.2f, 0.2f)) * HEIGHT / ROWS);
            for (int c = 0; c < 4; c++) vertex->colour[c] = c < 3 ? random_in(0, 1) : 1;
        }
    indices = geometry_buffer(INDICES * 4);
    grid_indices(indices.u, 0, COLUMNS, ROWS);
}

static vec4 shade(Fragment *f) { return f->in[0]; }

static Corner corner(uint32_t index) {
    const Vertex *v = (const Vertex *)vertices.data + index;
    return (Corner){pixel_to_clip(v->x, v->y), {load3(v->colour, 1)}};
}

void reference(void) { reference_indexed(&state, indices.u, INDICES, corner, shade); }
