#version 450
layout(vertices = 4) out;
layout(location = 0) in vec2 uv[];
layout(location = 0) out vec2 corner[];
layout(binding = 0) uniform Scene { mat4 toClip; vec4 eye, sun; };

const float EXTENT = 32.0;

// Both patches at an edge find the same level for it.
float level(int from, int to) {
    vec2 middle = ((uv[from] + uv[to]) / 2.0 - 0.5) * EXTENT;
    return clamp(160.0 / distance(eye.xyz, vec3(middle.x, 0.0, middle.y)), 2.0, 64.0);
}

void main() {
    corner[gl_InvocationID] = uv[gl_InvocationID];
    if (gl_InvocationID == 0) {
        gl_TessLevelOuter[0] = level(0, 2);
        gl_TessLevelOuter[1] = level(0, 1);
        gl_TessLevelOuter[2] = level(1, 3);
        gl_TessLevelOuter[3] = level(2, 3);
        gl_TessLevelInner[0] = max(gl_TessLevelOuter[1], gl_TessLevelOuter[3]);
        gl_TessLevelInner[1] = max(gl_TessLevelOuter[0], gl_TessLevelOuter[2]);
    }
}
