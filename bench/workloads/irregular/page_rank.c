// One step of PageRank, which is a product with a sparse matrix whose rows differ in length.
// yardstick: own
#include "compute.h"

enum { PAGES = 1 << 16, MOST_LINKS = 48 };
static Buffer starts, links, shares, ranks;
static float expected[PAGES];

// Most links come from nearby pages. Shares are in 256ths, so every sum is exact.
void setup(void) {
    starts = storage_buffer((PAGES + 1) * 4);
    links = storage_buffer(PAGES * MOST_LINKS * 4);
    shares = storage_buffer(PAGES * 4);
    uint32_t total = 0;
    for (uint32_t page = 0; page < PAGES; page++) {
        starts.u[page] = total;
        shares.f[page] = (random_u32() >> 24) / 256.0f;
        for (uint32_t left = random_u32() % (random_u32() % MOST_LINKS + 1); left; left--)
            links.u[total++] = (random_u32() % 4 ? page + random_u32() % 512 : random_u32()) % PAGES;
    }
    starts.u[PAGES] = total;
    ranks = output_buffer(sizeof expected);
}

void native(void) {
#pragma omp parallel for
    for (int page = 0; page < PAGES; page++) {
        float sum = 0;
        for (uint32_t i = starts.u[page]; i < starts.u[page + 1]; i++) sum += shares.f[links.u[i]];
        expected[page] = 0.125f + 0.875f * sum;
    }
}

void record(VkCommandBuffer cmd) {
    dispatch(cmd, KERNEL("page_rank.comp", 0, starts, links, shares, ranks), NULL, PAGES / 64, 1);
}

void verify(void) { expect_floats(ranks, expected, (Tolerance){.absolute = 1e-6}); }
