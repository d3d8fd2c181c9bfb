#version 450
// Plain code, and so much of it that LLVM takes seconds.
#extension GL_GOOGLE_include_directive : require
#include "repeat.glsl"
#define SIZE 8192
layout(local_size_x = 64) in;
layout(binding = 0) buffer Results { uint results[]; };

void main() {
    uint x = gl_GlobalInvocationID.x, y = 1;
#define ROUND(i) x = (x ^ x >> 15) * 0x2c1b3c6du + y; y += x > uint(i) << 19 ? x >> 3 : uint(i);
    REPEAT(SIZE, ROUND)
    results[gl_GlobalInvocationID.x] = x ^ y;
}
