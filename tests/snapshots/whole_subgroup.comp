// A subgroup with a prefix sum stays whole.
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint data[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    data[i] = subgroupExclusiveAdd(data[i]) + subgroupBallot(data[i] > 3).x;
}
