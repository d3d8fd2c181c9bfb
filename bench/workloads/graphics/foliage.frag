#version 450
layout(location = 0) in vec2 uv;
layout(location = 1) in vec4 shade;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform sampler2D leaf;

void main() {
    vec4 texel = texture(leaf, uv) * shade;
    if (texel.a < 0.5) discard;
    colour = vec4(texel.rgb, 1.0);
}
