// A dispatch that takes far less time than an optimising compiler takes for its shader.
#include "words.h"

enum { ROUNDS = 8192 };

static uint32_t expect(uint32_t x) {
    uint32_t y = 1;
    for (uint32_t i = 0; i < ROUNDS; i++) {
        x = (x ^ x >> 15) * 0x2c1b3c6d + y;
        y += x > i << 19 ? x >> 3 : i;
    }
    return x ^ y;
}

double measure(void) { return compute_words("long.comp", 65536, expect); }
