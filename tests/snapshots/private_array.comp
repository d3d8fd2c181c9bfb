// An array with a computed index stays in private memory.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint data[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    uint counts[40];
    counts[data[i] % 40] = i;
    data[i] = counts[data[i + 1] % 40];
}
