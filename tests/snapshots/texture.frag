// Sampling takes its level from derivatives.
#version 450
layout(binding = 0) uniform sampler2D picture;
layout(location = 0) in vec2 place;
layout(location = 0) out float colour;
void main() {
    colour = texture(picture, place).r;
}
