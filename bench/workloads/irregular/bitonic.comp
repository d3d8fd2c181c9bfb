#version 450
// Each invocation compares one pair in each step.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Keys { uint keys[]; };
layout(binding = 1) writeonly buffer Sorted { uint sorted[]; };

const uint TILE = 2 * gl_WorkGroupSize.x;
shared uint tile[TILE];

void main() {
    uint lane = gl_LocalInvocationID.x, base = gl_WorkGroupID.x * TILE;
    for (uint part = 0; part < TILE; part += TILE / 2) tile[part + lane] = keys[base + part + lane];
    for (uint size = 2; size <= TILE; size *= 2)
        for (uint stride = size / 2; stride > 0; stride /= 2) {
            barrier();
            uint low = 2 * lane - (lane & (stride - 1)), a = tile[low], b = tile[low + stride];
            if ((a > b) == ((low & size) == 0)) {
                tile[low] = b;
                tile[low + stride] = a;
            }
        }
    barrier();
    for (uint part = 0; part < TILE; part += TILE / 2) sorted[base + part + lane] = tile[part + lane];
}
