// The frame of `draws`, with a precise occlusion query around each draw.
// yardstick: own
#include "cubes.h"

// A cube covers about 300 pixels. Vertices may snap to 1/16 pixel, which can move a whole row of those on
// its outline, and on the outlines of the cubes before it, in or out. Over all cubes that evens out.
enum { SAMPLES_OFF = 32 };
#define TOTAL_OFF 0.002

static VkQueryPool pool;

static void reset_queries(VkCommandBuffer cmd) {
    VkQueryPoolCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
        .queryType = VK_QUERY_TYPE_OCCLUSION,
        .queryCount = DRAWS,
    };
    VK(vkCreateQueryPool(vk.device, &info, NULL, &pool));
    OWN(vkDestroyQueryPool, pool);
    vkCmdResetQueryPool(cmd, pool, 0, DRAWS);
}

void record(VkCommandBuffer cmd) {
    Pipeline pipeline = bind_cubes(cmd);
    for (int i = 0; i < DRAWS; i++) {
        vkCmdBeginQuery(cmd, pool, i, VK_QUERY_CONTROL_PRECISE_BIT);
        draw_cube(cmd, pipeline, i);
        vkCmdEndQuery(cmd, pool, i);
    }
}

// In pixels and depth. No cube reaches the near or the far plane.
static vec4 on_screen(uint32_t index) {
    vec4 clip = corner(index).position;
    return (clip / clip[3] + (vec4){1, 1}) * (vec4){WIDTH / 2, HEIGHT / 2, 1};
}

static double twice_area(vec4 a, vec4 b, vec4 c) { return cross3(c - a, b - a)[2]; }

// Draws a triangle into `depths`, and returns how many pixels have passed the test.
static int count_passing(const uint32_t *triangle, double *depths) {
    vec4 a = on_screen(triangle[0]), b = on_screen(triangle[1]), c = on_screen(triangle[2]);
    double area = twice_area(a, b, c);
    if (area <= 0) return 0;
    int left = fmaxf(fminf(a[0], fminf(b[0], c[0])), 0), right = fminf(fmaxf(a[0], fmaxf(b[0], c[0])), WIDTH - 1);
    int top = fmaxf(fminf(a[1], fminf(b[1], c[1])), 0), bottom = fminf(fmaxf(a[1], fmaxf(b[1], c[1])), HEIGHT - 1);
    int count = 0;
    for (int y = top; y <= bottom; y++)
        for (int x = left; x <= right; x++) {
            vec4 p = {x + 0.5f, y + 0.5f};
            double u = twice_area(b, c, p), v = twice_area(c, a, p), w = twice_area(a, b, p);
            double depth = (u * a[2] + v * b[2] + w * c[2]) / (u + v + w);
            if (u < 0 || v < 0 || w < 0 || depth >= depths[y * WIDTH + x]) continue;
            depths[y * WIDTH + x] = depth;
            count++;
        }
    return count;
}

static const int *expected_counts(void) {
    static int *counts;
    if (counts) return counts;
    counts = allocate(DRAWS * sizeof *counts);
    double *depths = allocate(WIDTH * HEIGHT * sizeof *depths);
    for (int i = 0; i < WIDTH * HEIGHT; i++) depths[i] = 1;
    for (cube = cubes; cube < cubes + DRAWS; cube++)
        for (int i = 0; i < INDICES; i += 3) counts[cube - cubes] += count_passing(&indices.u[i], depths);
    free(depths);
    return counts;
}

static void check_counts(void) {
    static uint32_t got[DRAWS];
    VK(vkGetQueryPoolResults(vk.device, pool, 0, DRAWS, sizeof got, got, sizeof *got, 0));
    const int *expected = expected_counts();
    double total = 0, expected_total = 0;
    for (int i = 0; i < DRAWS; i++) {
        if (fabs((double)got[i] - expected[i]) > SAMPLES_OFF)
            wrong("query %d counts %u samples, expected %d", i, got[i], expected[i]);
        total += got[i], expected_total += expected[i];
    }
    if (fabs(total - expected_total) > TOTAL_OFF * expected_total)
        wrong("the queries count %.0f samples, expected %.0f", total, expected_total);
}

const Scene scene = {
    .depth = true,
    .tolerance = 2,
    .features.occlusionQueryPrecise = VK_TRUE,
    .before_pass = reset_queries,
    .check = check_counts,
};
