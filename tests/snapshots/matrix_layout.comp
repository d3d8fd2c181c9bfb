// A row-major matrix in a uniform buffer is split into scalars.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Points { vec2 points[]; };
layout(binding = 1, row_major) uniform Transform { mat2 matrix; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    points[i] = matrix * points[i];
}
