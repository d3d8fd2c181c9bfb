#version 450
// It lacks a barrier.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Values { float values[]; };

shared float tile[64];

void main() {
    uint i = gl_LocalInvocationID.x;
    tile[i] = values[i];
    values[i] = tile[63 - i];
}
