// Helper lanes do not store.
#version 450
layout(binding = 0) buffer Data { uint data[]; };
layout(location = 0) out float colour;
void main() {
    data[uint(gl_FragCoord.x)] = 1;
    colour = fwidth(gl_FragCoord.y);
}
