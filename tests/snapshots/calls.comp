// Calls are inlined, with their early returns and output parameters.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float data[]; };
float limit(float x, out float excess) {
    excess = 0.0;
    if (x <= 1.0) return x;
    excess = x - 1.0;
    return 1.0;
}
void main() {
    uint i = gl_GlobalInvocationID.x;
    float excess;
    float limited = limit(data[i], excess);
    data[i] = limit(limited + excess, excess);
}
