#version 450
// The same as direct.comp, but B is stored column by column, as the weights of a network are.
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
        coopMatLoad(right, b, column * n + k, n, BY_COLUMNS);
        sum = coopMatMulAdd(left, right, sum);
    }
    coopMatStore(sum, c, row * n + column, n, BY_ROWS);
}
