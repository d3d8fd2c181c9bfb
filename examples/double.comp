// softlane run examples/double.comp --buffer values=1,2,3,4
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Values { float values[]; };

void main() {
    uint id = gl_GlobalInvocationID.x;
    if (id < values.length()) values[id] *= 2.0;
}
