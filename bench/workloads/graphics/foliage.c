// Alpha-tested leaves in no order of depth, in front of opaque walls drawn back to front: overdraw as in a game.
// yardstick: own
#include "pixels.h"

enum { WALLS = 6, LEAVES = 1500, CARDS = WALLS + LEAVES };
typedef struct { float x, y, u, v, tint[3], depth; } Vertex;

const Scene scene = {.depth = true, .tolerance = 4};
static Texture leaf;
static DrawState state = {.attributes = {2, 2, 4}, .push_bytes = sizeof to_clip, .texture = &leaf};
static Buffer vertices, indices;

static vec4 paint(float u, float v) {
    float x = 2 * u - 1, y = 2 * v - 1, veins = 0.5f + 0.2f * sinf(TAU * 4 * v) * cosf(TAU * u);
    return (vec4){veins, 0.9f - 0.3f * x * x, 1 - veins, 4 * (0.8f - hypotf(1.4f * x, y))};
}

static void place_card(int card, float x, float y, float size, float angle, float repeats, float depth) {
    Vertex *vertex = (Vertex *)vertices.data + 4 * card;
    float c = size * cosf(angle), s = size * sinf(angle), shade = random_in(0.4f, 1);
    for (int i = 0; i < 4; i++) {
        float across = i % 2 - 0.5f, down = i / 2 - 0.5f;
        vertex[i] = (Vertex){snap(x + across * c - down * s), snap(y + across * s + down * c),
                             i % 2 * repeats, i / 2 * repeats, {shade, 1, 1 - shade / 2}, depth};
    }
    grid_indices(&indices.u[6 * card], 4 * card, 1, 1);
}

void setup(void) {
    leaf = make_texture(256, true, paint);
    vertices = geometry_buffer(4 * CARDS * sizeof(Vertex));
    indices = geometry_buffer(6 * CARDS * 4);
    for (int i = 0; i < WALLS; i++) place_card(i, WIDTH / 2, HEIGHT / 2, 2400 - 200 * i, 0.2f * i, 12, 0.9f - 0.02f * i);
    for (int i = WALLS; i < CARDS; i++) {
        float x = random_in(0, WIDTH), y = random_in(0, HEIGHT), size = random_in(32, 96);
        place_card(i, x, y, size, random_in(0, TAU), 1, 0.1f + 0.6f * (i * 617 % LEAVES) / LEAVES);
    }
}

static void draw(VkCommandBuffer cmd, const char *fragment, int first_card, int cards) {
    state.vertex = read_spirv("foliage.vert");
    state.fragment = read_spirv(fragment);
    Pipeline pipeline = graphics_pipeline(&state);
    bind_draw(cmd, pipeline, &vertices, &indices);
    push_constants(cmd, pipeline, &to_clip);
    vkCmdDrawIndexed(cmd, 6 * cards, 1, 6 * first_card, 0, 0);
}

void record(VkCommandBuffer cmd) {
    draw(cmd, "sprites.frag", 0, WALLS);
    draw(cmd, "foliage.frag", WALLS, LEAVES);
}

static vec4 shade_wall(Fragment *f) { return reference_texture(&leaf, f, 0) * f->in[1]; }

static vec4 shade_leaf(Fragment *f) {
    vec4 colour = shade_wall(f);
    f->discard = colour[3] < 0.5f;
    return with_w(colour, 1);
}

static Corner corner(uint32_t index) {
    const Vertex *v = (const Vertex *)vertices.data + index;
    vec4 position = pixel_to_clip(v->x, v->y);
    position[2] = v->depth;
    return (Corner){position, {{v->u, v->v}, load3(v->tint, 1)}};
}

void reference(void) {
    reference_indexed(&state, indices.u, 6 * WALLS, corner, shade_wall);
    reference_indexed(&state, &indices.u[6 * WALLS], 6 * LEAVES, corner, shade_leaf);
}
