#version 450
#extension GL_GOOGLE_include_directive : require
#include "repeat.glsl"
#define SIZE 4096
layout(local_size_x = 64) in;
layout(binding = 0) buffer Results { uint results[]; };

void main() {
    uint id = gl_GlobalInvocationID.x, x = id;
    switch (int(id * 7 % SIZE)) {
#define CASE(i) case i: x = (x ^ x >> i % 13 + 1) * uint(2 * i + 3) + uint(i); break;
    REPEAT(SIZE, CASE)
    }
    results[id] = x;
}
