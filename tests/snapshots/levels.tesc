// Each invocation copies a vertex, and the first sets the levels.
#version 450
layout(vertices = 3) out;
layout(location = 0) in float heights[];
layout(location = 0) out float copies[];
void main() {
    copies[gl_InvocationID] = heights[gl_InvocationID];
    if (gl_InvocationID == 0) {
        gl_TessLevelInner[0] = 2.0;
        gl_TessLevelOuter[0] = 3.0;
    }
}
