// Workgroups of one invocation share a vector.
#version 450
layout(binding = 0) buffer Data { uint data[]; };
void main() {
    data[gl_WorkGroupID.x] += gl_NumWorkGroups.x;
}
