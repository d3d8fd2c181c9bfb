#version 450
// Four subgroups copy tiles to workgroup memory, and each has 2 x 2 accumulators.
#extension GL_GOOGLE_include_directive : require
#include "interface.glsl"
layout(local_size_x = 4 * SUBGROUP) in;

const uint SIDE = 64, DEPTH = 32;
shared FACTOR tile_a[SIDE * DEPTH], tile_b[DEPTH * SIDE];

void main() {
    uint row = SIDE * gl_WorkGroupID.y, column = SIDE * gl_WorkGroupID.x;
    uint own_row = 32 * (gl_SubgroupID / 2), own_column = 32 * (gl_SubgroupID % 2);
    MatrixC sums[2][2];
    for (uint i = 0; i < 2; i++)
        for (uint j = 0; j < 2; j++) sums[i][j] = MatrixC(0);
    for (uint k = 0; k < n; k += DEPTH) {
        for (uint at = gl_LocalInvocationIndex; at < SIDE * DEPTH; at += gl_WorkGroupSize.x) {
            tile_a[at] = a[(row + at / DEPTH) * n + k + at % DEPTH];
            tile_b[at] = b[(k + at / SIDE) * n + column + at % SIDE];
        }
        barrier();
        for (uint step = 0; step < DEPTH; step += 16) {
            for (uint i = 0; i < 2; i++) {
                MatrixA left;
                coopMatLoad(left, tile_a, (own_row + 16 * i) * DEPTH + step, DEPTH, BY_ROWS);
                for (uint j = 0; j < 2; j++) {
                    MatrixB right;
                    coopMatLoad(right, tile_b, step * SIDE + own_column + 16 * j, SIDE, BY_ROWS);
                    sums[i][j] = coopMatMulAdd(left, right, sums[i][j]);
                }
            }
        }
        barrier();
    }
    for (uint i = 0; i < 2; i++)
        for (uint j = 0; j < 2; j++)
            coopMatStore(sums[i][j], c, (row + own_row + 16 * i) * n + column + own_column + 16 * j, n, BY_ROWS);
}
