// Built-in outputs beside the position.
#version 450
layout(location = 0) in vec4 position;
out float gl_ClipDistance[1];
void main() {
    gl_Position = position;
    gl_PointSize = 2.0;
    gl_ClipDistance[0] = position.x;
}
