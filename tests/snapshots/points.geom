// One vertex goes to a layer for each invocation.
#version 450
layout(points, invocations = 2) in;
layout(points, max_vertices = 1) out;
void main() {
    gl_Position = gl_in[0].gl_Position;
    gl_Layer = gl_InvocationID;
    EmitVertex();
}
