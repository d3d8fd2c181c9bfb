#version 450
// A 3x3 convolution with a rectifier. Channels are packed in fours, and an invocation makes one
// such pack of one output pixel.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer Image { vec4 image[]; };
layout(binding = 1) readonly buffer Weights { mat4 weights[]; };
layout(binding = 2) writeonly buffer Results { vec4 results[]; };
layout(push_constant) uniform Push { int side, packs; };

void main() {
    int x = int(gl_GlobalInvocationID.x), y = int(gl_GlobalInvocationID.y) % side;
    int pack = int(gl_WorkGroupID.y * gl_WorkGroupSize.y) / side, padded = side + 2;
    vec4 sum = vec4(0);
    for (int from = 0; from < packs; from++)
        for (int row = 0; row < 3; row++)
            for (int column = 0; column < 3; column++)
                sum += weights[((pack * packs + from) * 3 + row) * 3 + column]
                    * image[(from * padded + y + row) * padded + x + column];
    results[(pack * side + y) * side + x] = max(sum, 0.0);
}
