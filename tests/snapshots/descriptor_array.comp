// An index into an array of descriptors is checked.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint values[]; } buffers[3];
layout(push_constant) uniform Push { uint chosen; };
void main() {
    buffers[chosen].values[gl_GlobalInvocationID.x] = buffers[0].values.length();
}
