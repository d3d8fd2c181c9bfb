#version 450
layout(location = 0) in vec4 placeAndSize;
layout(location = 1) in vec3 givenTint;
layout(location = 0) out float halfSide;
layout(location = 1) out vec3 tint;

void main() {
    gl_Position = vec4(placeAndSize.xyz, 1.0);
    halfSide = placeAndSize.w;
    tint = givenTint;
}
