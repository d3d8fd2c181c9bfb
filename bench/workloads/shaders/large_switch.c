// A switch has thousands of different cases.
#include "words.h"

enum { CASES = 4096 };

static uint32_t expect(uint32_t id) {
    uint32_t i = id * 7 % CASES;
    return (id ^ id >> (i % 13 + 1)) * (2 * i + 3) + i;
}

double measure(void) { return compute_words("large_switch.comp", 16384, expect); }
