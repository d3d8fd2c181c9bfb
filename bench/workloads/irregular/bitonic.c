// Sorts each tile by a bitonic network, as the first pass of a depth sort of particles does.
// yardstick: own
#include "compute.h"

enum { TILE = 512, TILES = 512, N = TILE * TILES };
static Buffer keys, sorted;
static uint32_t expected[N];

void setup(void) {
    fill_words(keys = storage_buffer(N * 4));
    sorted = output_buffer(N * 4);
}

// The same network, with the tiles of a batch side by side in the lanes.
void native(void) {
    enum { LANES = 16 };
#pragma omp parallel for
    for (int first = 0; first < TILES; first += LANES) {
        uint32_t rows[TILE][LANES];
        for (int i = 0; i < TILE * LANES; i++) rows[i % TILE][i / TILE] = keys.u[first * TILE + i];
        for (int size = 2; size <= TILE; size *= 2)
            for (int stride = size / 2; stride; stride /= 2)
                for (int pair = 0; pair < TILE / 2; pair++) {
                    int low = 2 * pair - (pair & (stride - 1)), flip = low & size ? stride : 0;
                    uint32_t *least = rows[low + flip], *greatest = rows[low + stride - flip];
#pragma omp simd
                    for (int l = 0; l < LANES; l++) {
                        uint32_t a = least[l], b = greatest[l];
                        least[l] = a < b ? a : b, greatest[l] = a < b ? b : a;
                    }
                }
        for (int i = 0; i < TILE * LANES; i++) expected[first * TILE + i] = rows[i % TILE][i / TILE];
    }
}

void record(VkCommandBuffer cmd) { dispatch(cmd, KERNEL("bitonic.comp", 0, keys, sorted), NULL, TILES, 1); }

void verify(void) { expect_words(sorted, expected, 0); }
