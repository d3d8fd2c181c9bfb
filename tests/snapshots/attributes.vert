// Attributes become a position and a varying.
#version 450
layout(location = 0) in vec2 position;
layout(location = 1) in float shade;
layout(location = 0) out float brightness;
void main() {
    gl_Position = vec4(position, 0.0, 1.0);
    brightness = shade * 0.5;
}
