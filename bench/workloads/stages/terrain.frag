#version 450
layout(location = 0) in vec2 uv;
layout(location = 1) in vec3 normal;
layout(location = 0) out vec4 colour;
layout(binding = 0) uniform Scene { mat4 toClip; vec4 eye, sun; };
layout(binding = 1) uniform sampler2D map;

void main() {
    float light = 0.3 + 0.7 * clamp(dot(normalize(normal), sun.xyz), 0.0, 1.0);
    colour = vec4(texture(map, uv).rgb * light, 1.0);
}
