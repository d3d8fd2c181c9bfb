// Lanes leave a loop at different times.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint data[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    uint x = data[i], steps = 0;
    while (x > 1) {
        x >>= 1;
        if (x % 2 == 0) continue;
        if (++steps == 9) break;
    }
    data[i] = steps;
}
