// A shader of a few kilobytes makes a million calls.
#include "words.h"

static uint32_t level(uint32_t n, uint32_t x) {
    if (n == 0) return (x ^ x >> 15) * 0x2c1b3c6d + 1;
    return level(n - 1, level(n - 1, level(n - 1, level(n - 1, x)))) + x;
}

static uint32_t expect(uint32_t id) { return level(10, id); }

double measure(void) { return compute_words("nested_calls.comp", 64, expect); }
