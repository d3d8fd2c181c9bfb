#version 450
#extension GL_GOOGLE_include_directive : require
// Tinted stone under a low sun, with shadows, the light of the sky, and haze.

#include "terrain.glsl"

layout(binding = 0) uniform sampler2D stone;

layout(location = 0) in vec3 world;
layout(location = 1) in vec3 worldNormal;
layout(location = 2) in vec2 stoneUv;
layout(location = 3) flat in vec2 column;

layout(location = 0) out vec4 color;

const vec3 SUNLIGHT = vec3(3.0, 2.3, 1.55), SKY = vec3(0.3, 0.44, 0.7), HAZE = vec3(1.1, 0.9, 0.75);

// Water, sand, clay and snow, from the lowest columns to the highest.
vec3 tint(float level) {
    vec3 water = mix(vec3(0.01, 0.17, 0.3), vec3(0.03, 0.5, 0.5), smoothstep(0, 0.25, level));
    vec3 shore = mix(water, vec3(0.9, 0.68, 0.36), smoothstep(0.25, 0.7, level));
    vec3 slope = mix(shore, vec3(0.72, 0.17, 0.07), smoothstep(1, 2.3, level));
    return mix(slope, vec3(0.95, 0.9, 0.85), smoothstep(3.1, 3.7, level));
}

// How much of the sun is seen from `point`, found by stepping toward it over the columns.
float sunshine(vec3 point, vec3 sun) {
    float seen = 1;
    for (float travelled = 0.04; travelled < 7; travelled += 0.03 + 0.07 * travelled) {
        vec3 ray = point + travelled * sun;
        seen = min(seen, 0.5 + 6 * (ray.y - height(nearestColumn(ray.xz))) / travelled);
    }
    return smoothstep(0, 1, seen);
}

// A wall is darker toward the top of the column that it faces.
float openness(vec3 normal) {
    float above = world.y - height(nearestColumn(column + normal.xz));
    return mix(mix(0.25, 1, smoothstep(-0.2, 0.9, above)), 1, normal.y);
}

void main() {
    vec3 normal = normalize(worldNormal), sun = normalize(scene.sun);
    vec3 toEye = normalize(scene.eye - world);
    vec3 albedo = texture(stone, stoneUv).rgb * tint(height(column));

    vec3 direct = SUNLIGHT * max(dot(normal, sun), 0) * sunshine(world + 0.03 * normal, sun);
    vec3 ambient = SKY * (0.75 + 0.25 * normal.y) * openness(normal);
    float gloss = 0.5 * pow(max(dot(normal, normalize(sun + toEye)), 0), 40);
    vec3 light = albedo * (direct + ambient) + gloss * direct;

    float haze = smoothstep(20, 70, distance(scene.eye, world));
    color = vec4(1 - exp(-1.3 * mix(light, HAZE, haze)), 1);
}
