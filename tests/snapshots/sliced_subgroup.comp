// A subgroup with one reduction is cut into slices.
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer Data { float data[]; };
layout(push_constant) uniform Push { uint count; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    float sum = 0.0;
    for (uint k = 0; k < count; k++) sum += data[i + 32 * k];
    data[i] = subgroupAdd(sum);
}
