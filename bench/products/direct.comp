#version 450
// One accumulator for each subgroup, with its factors straight from the buffers.
#extension GL_GOOGLE_include_directive : require
#include "interface.glsl"
layout(local_size_x = SUBGROUP) in;

void main() {
    uint row = 16 * gl_WorkGroupID.y, column = 16 * gl_WorkGroupID.x;
    MatrixC sum = MatrixC(0);
    for (uint k = 0; k < n; k += 16) {
        MatrixA left;
        MatrixB right;
        coopMatLoad(left, a, row * n + k, n, BY_ROWS);
        coopMatLoad(right, b, k * n + column, n, BY_ROWS);
        sum = coopMatMulAdd(left, right, sum);
    }
    coopMatStore(sum, c, row * n + column, n, BY_ROWS);
}
