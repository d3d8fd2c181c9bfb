#version 450
// Two neighbouring invocations share a block of 32 four-bit weights and their scale.
layout(local_size_x = 32) in;
struct Block { float scale; uint nibbles[4]; };
layout(binding = 0) readonly buffer Weights { Block blocks[]; };
layout(binding = 1) readonly buffer Activations { vec4 activations[]; };
layout(binding = 2) writeonly buffer Results { float results[]; };
layout(push_constant) uniform Push { uint blocksPerRow; };

shared float partial[gl_WorkGroupSize.x];

vec4 unpack(uint word) { return vec4((uvec4(word) >> uvec4(0, 4, 8, 12)) & 15) - 8; }

void main() {
    uint row = gl_WorkGroupID.x, lane = gl_LocalInvocationID.x, part = lane % 2;
    float sum = 0.0;
    for (uint column = lane / 2; column < blocksPerRow; column += gl_WorkGroupSize.x / 2) {
        uint block = row * blocksPerRow + column, first = column * 8 + part * 4;
        float products = 0.0;
        for (uint k = 0; k < 2; k++) {
            uint word = blocks[block].nibbles[part * 2 + k];
            products += dot(unpack(word), activations[first + 2 * k]);
            products += dot(unpack(word >> 16), activations[first + 2 * k + 1]);
        }
        sum += products * blocks[block].scale;
    }
    partial[lane] = sum;
    barrier();
    for (uint stride = gl_WorkGroupSize.x / 2; stride > 0; stride >>= 1) {
        if (lane < stride) partial[lane] += partial[lane + stride];
        barrier();
    }
    if (lane == 0) results[row] = partial[0];
}
