// A matrix of quantised blocks times a vector of floats, as when a language model makes one token.
// yardstick: own
#include "compute.h"

enum { ROWS = 4096, COLUMNS = 4096, BLOCKS = COLUMNS / 32 };
typedef struct {
    float scale;
    uint32_t nibbles[4];
} Block;
static Buffer weights, activations, results;
static float expected[ROWS];

void setup(void) {
    fill_words(weights = storage_buffer(ROWS * BLOCKS * sizeof(Block)));
    for (int i = 0; i < ROWS * BLOCKS; i++) ((Block *)weights.data)[i].scale = random_in(0.005f, 0.015f);
    fill_floats(activations = storage_buffer(COLUMNS * 4), -1, 1);
    results = output_buffer(sizeof expected);
}

void native(void) {
    typedef int32_t Words __attribute__((vector_size(32)));
    typedef float Floats __attribute__((vector_size(32)));
    const Words shifts = {0, 4, 8, 12, 16, 20, 24, 28};
#pragma omp parallel for
    for (int row = 0; row < ROWS; row++) {
        Floats sums = {0};
        for (int column = 0; column < BLOCKS; column++) {
            const Block *block = &((const Block *)weights.data)[row * BLOCKS + column];
            Floats products = {0}, x;
            for (int k = 0; k < 4; k++) {
                memcpy(&x, &activations.f[column * 32 + k * 8], sizeof x);
                products += __builtin_convertvector(((int32_t)block->nibbles[k] >> shifts & 15) - 8, Floats) * x;
            }
            sums += products * block->scale;
        }
        expected[row] = 0;
        for (int lane = 0; lane < 8; lane++) expected[row] += sums[lane];
    }
}

void record(VkCommandBuffer cmd) {
    Pipeline kernel = KERNEL("block_matvec.comp", 4, weights, activations, results);
    dispatch(cmd, kernel, &(uint32_t){BLOCKS}, ROWS, 1);
}

// Some hundreds of roundings of sums below 8.
void verify(void) { expect_floats(results, expected, (Tolerance){.absolute = 5e-5}); }
