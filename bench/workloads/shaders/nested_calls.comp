#version 450
// Each function calls the one below four times.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Results { uint results[]; };

uint level0(uint x) { return (x ^ x >> 15) * 0x2c1b3c6du + 1; }

#define LEVEL(name, below) uint name(uint x) { return below(below(below(below(x)))) + x; }
LEVEL(level1, level0)
LEVEL(level2, level1)
LEVEL(level3, level2)
LEVEL(level4, level3)
LEVEL(level5, level4)
LEVEL(level6, level5)
LEVEL(level7, level6)
LEVEL(level8, level7)
LEVEL(level9, level8)
LEVEL(level10, level9)

void main() {
    results[gl_GlobalInvocationID.x] = level10(gl_GlobalInvocationID.x);
}
