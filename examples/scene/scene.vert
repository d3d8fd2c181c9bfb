#version 450
#extension GL_GOOGLE_include_directive : require
// Puts each instance of the column in its place, and looks at the origin from `scene.eye`.

#include "terrain.glsl"

// The instances make a square of this many columns a side.
const int SIDE = 64;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;

layout(location = 0) out vec3 world;
layout(location = 1) out vec3 worldNormal;
layout(location = 2) out vec2 stoneUv;
layout(location = 3) flat out vec2 column;

void main() {
    // The nearest rows come first, so that the depth test saves shading what they hide.
    ivec2 cell = ivec2(gl_InstanceIndex % SIDE - SIDE / 2, SIDE / 4 - gl_InstanceIndex / SIDE);
    column = vec2(cell.x + 0.5 * (cell.y & 1), cell.y * ROW);
    world = position + vec3(column.x, height(column), column.y);
    worldNormal = normal;
    stoneUv = 0.45 * uv + random(column) * vec2(7, 13);

    const float ZOOM = 3.2, NEAR = 0.5;
    vec3 forward = normalize(-scene.eye);
    vec3 right = normalize(cross(forward, vec3(0, 1, 0)));
    vec3 view = (world - scene.eye) * mat3(right, cross(forward, right), forward);
    gl_Position = vec4(ZOOM * view.x / scene.aspect, ZOOM * view.y, view.z - NEAR, view.z);
}
