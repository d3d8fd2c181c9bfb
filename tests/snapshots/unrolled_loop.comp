// A short counted loop is unrolled, and its array becomes values.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    float weights[3] = {0.25, 0.5, 0.25};
    float sum = 0.0;
    for (int k = 0; k < 3; k++) sum += weights[k] * data[i + k];
    data[i] = sum;
}
