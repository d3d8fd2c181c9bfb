// A loop emits a strip.
#version 450
layout(lines) in;
layout(line_strip, max_vertices = 2) out;
layout(location = 0) in float heights[];
void main() {
    for (int k = 0; k < 2; k++) {
        gl_Position = vec4(k, heights[k], 0.0, 1.0);
        EmitVertex();
    }
    EndPrimitive();
}
