// A uniform array is copied to a local one, which glslang writes element by element below SPIR-V 1.4.
#include "words.h"

enum { ENTRIES = 1024 };

static uint32_t expect(uint32_t id) { return 3 * (16 * (id * 7 % ENTRIES) + 6); }

double measure(void) { return compute_words("uniform_array.comp", 16384, expect); }
