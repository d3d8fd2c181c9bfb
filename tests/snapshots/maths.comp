// Maths functions are plain arithmetic.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    data[i] = exp2(clamp(data[i], -4.0, 4.0));
}
