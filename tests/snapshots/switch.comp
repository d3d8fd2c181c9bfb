// A case falls through to the next.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint data[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    uint x = data[i];
    switch (x) {
        case 0: x += 5;
        case 1: x *= 3; break;
        default: x = 7;
    }
    data[i] = x;
}
