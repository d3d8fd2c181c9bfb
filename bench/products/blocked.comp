#version 450
// 4 x 4 accumulators for each subgroup, with their factors straight from the buffers.
#extension GL_GOOGLE_include_directive : require
#include "interface.glsl"
layout(local_size_x = SUBGROUP) in;

void main() {
    uint row = 64 * gl_WorkGroupID.y, column = 64 * gl_WorkGroupID.x;
    MatrixC sums[4][4];
    for (uint i = 0; i < 4; i++)
        for (uint j = 0; j < 4; j++) sums[i][j] = MatrixC(0);
    for (uint k = 0; k < n; k += 16) {
        MatrixA left[4];
        for (uint i = 0; i < 4; i++) coopMatLoad(left[i], a, (row + 16 * i) * n + k, n, BY_ROWS);
        for (uint j = 0; j < 4; j++) {
            MatrixB right;
            coopMatLoad(right, b, k * n + column + 16 * j, n, BY_ROWS);
            for (uint i = 0; i < 4; i++) sums[i][j] = coopMatMulAdd(left[i], right, sums[i][j]);
        }
    }
    for (uint i = 0; i < 4; i++)
        for (uint j = 0; j < 4; j++)
            coopMatStore(sums[i][j], c, (row + 16 * i) * n + column + 16 * j, n, BY_ROWS);
}
