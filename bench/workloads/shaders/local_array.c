// A local array is filled by thousands of separate stores of constants, and then indexed by a variable.
#include "words.h"

enum { ENTRIES = 4096 };

static uint32_t expect(uint32_t id) { return id * 7 % ENTRIES * 40503; }

double measure(void) { return compute_words("local_array.comp", 16384, expect); }
