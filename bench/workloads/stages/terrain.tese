#version 450
layout(quads, fractional_even_spacing, ccw) in;
layout(location = 0) in vec2 corner[];
layout(location = 0) out vec2 uv;
layout(location = 1) out vec3 normal;
layout(binding = 0) uniform Scene { mat4 toClip; vec4 eye, sun; };
layout(binding = 1) uniform sampler2D map;

const float EXTENT = 32.0, HEIGHT_SCALE = 1.5, STEP = 1.0 / 64.0;

float height(vec2 at) {
    return HEIGHT_SCALE * textureLod(map, at, 0.0).a;
}

void main() {
    uv = mix(mix(corner[0], corner[1], gl_TessCoord.x), mix(corner[2], corner[3], gl_TessCoord.x), gl_TessCoord.y);
    vec2 across = vec2(STEP, 0.0), along = vec2(0.0, STEP), ground = (uv - 0.5) * EXTENT;
    normal = vec3(height(uv - across) - height(uv + across), 2.0 * STEP * EXTENT, height(uv - along) - height(uv + along));
    gl_Position = toClip * vec4(ground.x, height(uv), ground.y, 1.0);
}
