#version 450
// A tile of veined stone that repeats without a seam.

layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0, rgba8) uniform writeonly image2D stone;

float random(ivec2 cell, int period) {
    uvec2 wrapped = uvec2(cell & (period - 1));
    uint bits = (wrapped.x * 0x9e3779b1u) ^ (wrapped.y * 0x85ebca77u) ^ uint(period);
    bits = (bits ^ (bits >> 15)) * 0x2c1b3c6du;
    bits = (bits ^ (bits >> 12)) * 0x297a2d39u;
    return float(bits >> 8) / 16777216.0;
}

float noise(vec2 uv, int period) {
    ivec2 cell = ivec2(floor(uv * period));
    vec2 blend = smoothstep(0, 1, fract(uv * period));
    float top = mix(random(cell, period), random(cell + ivec2(1, 0), period), blend.x);
    float bottom = mix(random(cell + ivec2(0, 1), period), random(cell + 1, period), blend.x);
    return mix(top, bottom, blend.y);
}

float clouds(vec2 uv) {
    float sum = 0;
    for (int period = 4; period <= 64; period *= 2) sum += noise(uv, period) * 2 / period;
    return sum;
}

void main() {
    ivec2 texel = ivec2(gl_GlobalInvocationID);
    vec2 uv = (vec2(texel) + 0.5) / vec2(imageSize(stone));
    float vein = pow(abs(sin(6.2832 * (uv.x + 2 * uv.y) + 9 * clouds(uv))), 0.35);
    vec3 body = mix(vec3(0.72, 0.7, 0.68), vec3(1, 0.98, 0.95), clouds(uv.yx));
    imageStore(stone, texel, vec4(body * mix(0.55, 1, vein), 1));
}
