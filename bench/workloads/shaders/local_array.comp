#version 450
#extension GL_GOOGLE_include_directive : require
#include "repeat.glsl"
#define SIZE 4096
layout(local_size_x = 64) in;
layout(binding = 0) buffer Results { uint results[]; };

void main() {
    uint id = gl_GlobalInvocationID.x;
    uint table[SIZE];
#define STORE(i) table[i] = uint(i * 40503);
    REPEAT(SIZE, STORE)
    results[id] = table[id * 7 % SIZE];
}
