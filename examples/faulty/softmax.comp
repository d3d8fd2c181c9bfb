#version 450
// It forgets to subtract the greatest score first.
layout(local_size_x = 4) in;
layout(binding = 0) buffer Scores { float scores[4]; };

shared float weights[4];

void main() {
    uint i = gl_LocalInvocationID.x;
    weights[i] = exp(scores[i]);
    barrier();
    float total = weights[0] + weights[1] + weights[2] + weights[3];
    scores[i] = weights[i] / total;
}
