#version 450
#extension GL_EXT_nonuniform_qualifier : require
layout(binding = 0) uniform sampler2D textures[64];
layout(location = 0) in vec2 uv;
layout(location = 1) flat in int which;
layout(location = 0) out vec4 colour;

void main() { colour = texture(textures[nonuniformEXT(which)], uv); }
