// A position comes from the indices alone.
#version 450
void main() {
    gl_Position = vec4(gl_VertexIndex & 1, gl_InstanceIndex, 0.0, 1.0);
}
