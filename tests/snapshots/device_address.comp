// A buffer device address is looked up in a table.
#version 450
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 64) in;
layout(buffer_reference) buffer Words { uint words[]; };
layout(push_constant) uniform Push { Words target; };
void main() {
    target.words[gl_GlobalInvocationID.x] = 1;
}
