// A gyroid lantern on a polished floor at dusk, by ray marching. One invocation makes one pixel,
// so the picture is as large as the dispatch. `make demo` runs it.
#version 450
layout(local_size_x = 16, local_size_y = 8) in;
layout(binding = 0) writeonly buffer Picture { uint pixels[]; };

const vec3 CENTRE = vec3(0.0, 1.0, 0.0);
const vec3 SUN = normalize(vec3(-0.75, 0.5, 0.35));
const vec3 FLAME = vec3(1.0, 0.36, 0.07);
const float MISS = 1e9;

// A lower bound on the distance to the lantern: a gyroid sheet cut to a hollow ball.
float lantern(vec3 p) {
    p -= CENTRE;
    vec3 q = p * 8.0 + vec3(0.6, 1.9, 0.3);
    float sheet = abs(dot(sin(q), cos(q.yzx))) / 14.0 - 0.018;
    float shell = abs(length(p) - 0.9) - 0.06;
    return length(max(vec2(sheet, shell), 0.0)) + min(max(sheet, shell), 0.0) - 0.018;
}

// Where a ray enters and leaves the lantern's bounding sphere. It misses if the two are equal.
vec2 bounds(vec3 origin, vec3 direction) {
    float middle = dot(CENTRE - origin, direction);
    vec3 nearest = origin + middle * direction - CENTRE;
    float reach = sqrt(max(1.1 - dot(nearest, nearest), 0.0));
    return max(vec2(middle - reach, middle + reach), 0.0);
}

float march(vec3 origin, vec3 direction) {
    vec2 span = bounds(origin, direction);
    for (float t = span.x; t < span.y;) {
        float gap = lantern(origin + t * direction);
        if (gap < 0.001) return t;
        t += gap;
    }
    return MISS;
}

// How much light passes along a ray, with a soft edge where it nearly hits.
float visibility(vec3 origin, vec3 direction, float limit) {
    vec2 span = bounds(origin, direction);
    float light = 1.0;
    for (float t = max(span.x, 0.02); t < min(span.y, limit) && light > 0.0;) {
        float gap = lantern(origin + t * direction);
        light = min(light, 40.0 * gap / t);
        t += max(gap, 0.02);
    }
    return smoothstep(0.0, 1.0, light);
}

vec3 sky(vec3 direction) {
    float height = abs(direction.y);
    vec3 blue = mix(vec3(0.05, 0.08, 0.2), vec3(0.004, 0.01, 0.04), sqrt(height));
    float facing = max(dot(direction, SUN), 0.0);
    return blue + vec3(0.55, 0.17, 0.1) * exp(-16.0 * height) + 5.0 * pow(facing, 14.0);
}

vec3 flameLight(vec3 p, vec3 normal) {
    float range = distance(p, CENTRE);
    vec3 toFlame = (CENTRE - p) / range;
    return 5.0 * FLAME * max(dot(normal, toFlame), 0.0) * visibility(p, toFlame, range) / (range * range);
}

vec3 metal(vec3 p, vec3 direction) {
    vec2 e = vec2(0.002, 0.0);
    vec3 normal = normalize(vec3(lantern(p + e.xyy), lantern(p + e.yxy), lantern(p + e.yyx)) - lantern(p));
    p += 0.004 * normal;
    float sun = max(dot(normal, SUN), 0.0) * visibility(p, SUN, MISS);
    float rim = pow(1.0 - abs(dot(normal, direction)), 3.0);
    float outside = smoothstep(0.8, 0.97, distance(p, CENTRE));
    return vec3(0.05, 0.3, 0.36) * (sun + 0.15 + 0.1 * normal.y) + 0.5 * flameLight(p, normal) +
           FLAME * 0.12 * (1.0 - outside) + sky(reflect(direction, normal)) * mix(0.3, 1.0, rim) * outside;
}

vec3 glow(vec3 origin, vec3 direction, float limit) {
    float gap = distance(origin + clamp(dot(CENTRE - origin, direction), 0.0, limit) * direction, CENTRE);
    return FLAME * (12.0 * exp(-30.0 * gap * gap) + 0.5 * exp(-3.0 * gap * gap));
}

vec3 trace(vec3 origin, vec3 direction) {
    vec3 colour = vec3(0.0);
    float weight = 1.0;
    for (int bounce = 0; bounce < 2; bounce++) {
        float hit = march(origin, direction);
        colour += weight * glow(origin, direction, hit);
        if (hit < MISS) return colour + weight * metal(origin + hit * direction, direction);
        if (direction.y >= 0.0) break;

        float range = -origin.y / direction.y;
        origin += range * direction;
        direction.y = -direction.y;
        vec3 light = flameLight(origin, vec3(0.0, 1.0, 0.0)) + vec3(0.02, 0.035, 0.06) * (0.4 + visibility(origin, SUN, MISS));
        weight = mix(0.12, 1.0, pow(1.0 - direction.y, 9.0));
        colour += (1.0 - weight) * 0.4 * light;
    }
    return colour + weight * sky(direction);
}

void main() {
    uvec2 size = gl_NumWorkGroups.xy * gl_WorkGroupSize.xy;
    uvec2 pixel = gl_GlobalInvocationID.xy;
    vec3 eye = vec3(0.0, 1.55, 4.6);
    vec3 forward = normalize(vec3(0.0, 0.72, 0.0) - eye);
    vec3 right = vec3(1.0, 0.0, 0.0), down = cross(forward, right);

    vec3 sum = vec3(0.0);
    for (int i = 0; i < 4; i++) {
        vec2 at = (vec2(pixel) + 0.25 + 0.5 * vec2(i & 1, i >> 1) - 0.5 * vec2(size)) / float(size.y);
        sum += 1.0 - exp(-1.5 * trace(eye, normalize(1.45 * forward + at.x * right + at.y * down)));
    }
    pixels[pixel.y * size.x + pixel.x] = packUnorm4x8(vec4(pow(sum / 4.0, vec3(1.0 / 2.2)), 1.0));
}
