// A hundred pipelines from two shaders, each with a blend state of its own, and a draw with one.
// yardstick: cold-and-warm
#include "first_draw.h"

double measure(void) { return first_draw(99); }
