// One layer of a convolutional network, laid out as inference libraries for phones do it.
// yardstick: own
#include "compute.h"

enum { SIDE = 112, PADDED = SIDE + 2, PACKS = 8 };
static Buffer image, weights, results;
static float expected[PACKS][SIDE][SIDE][4];

void setup(void) {
    fill_floats(image = storage_buffer(PACKS * PADDED * PADDED * 16), -1, 1);
    fill_floats(weights = storage_buffer(PACKS * PACKS * 9 * 64), -0.1f, 0.1f);
    results = output_buffer(sizeof expected);
}

void native(void) {
    // Unpacked, so that a row of pixels is a vector.
    static float planes[4 * PACKS][PADDED * PADDED];
#pragma omp parallel for
    for (int channel = 0; channel < 4 * PACKS; channel++)
        for (int i = 0; i < PADDED * PADDED; i++)
            planes[channel][i] = image.f[(channel / 4 * PADDED * PADDED + i) * 4 + channel % 4];

#pragma omp parallel for
    for (int y = 0; y < SIDE; y++)
        for (int to = 0; to < 4 * PACKS; to++) {
            float sums[SIDE] = {0};
            for (int from = 0; from < 4 * PACKS; from++) {
                const float *taps = &weights.f[(to / 4 * PACKS + from / 4) * 144 + from % 4 * 4 + to % 4];
                for (int row = 0; row < 3; row++) {
                    const float *in = &planes[from][(y + row) * PADDED], *w = &taps[48 * row];
#pragma omp simd
                    for (int x = 0; x < SIDE; x++) sums[x] += w[0] * in[x] + w[16] * in[x + 1] + w[32] * in[x + 2];
                }
            }
            for (int x = 0; x < SIDE; x++) expected[to / 4][y][x][to % 4] = fmaxf(sums[x], 0);
        }
}

void record(VkCommandBuffer cmd) {
    Pipeline kernel = KERNEL("convolution.comp", 8, image, weights, results);
    dispatch(cmd, kernel, (int32_t[]){SIDE, PACKS}, SIDE / 8, PACKS * SIDE / 8);
}

// Each result is 288 roundings of sums below 4.
void verify(void) { expect_floats(results, &expected[0][0][0][0], (Tolerance){.absolute = 2e-5}); }
