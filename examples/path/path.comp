// Path-traces a mesh of brushed copper on a chequered floor, with ray queries. `scene` and
// `corners` get the same file. `make demo` runs it.
#version 460
#extension GL_EXT_ray_query : require
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1, scalar) readonly buffer Mesh { vec3 corners[]; };
layout(binding = 2, rgba8) writeonly uniform image2D picture;
layout(constant_id = 0) const int SAMPLES = 32;

const int BOUNCES = 5;
const vec3 EYE = vec3(1.7, 1.6, 4.0);
const vec3 TARGET = vec3(0.0, 0.85, 0.0);
const vec3 SUN = normalize(vec3(-0.6, 0.7, 0.45));
const vec3 COPPER = vec3(0.95, 0.55, 0.35);
const float FAR = 100.0;

uint state;

float random() {
    state = state * 747796405u + 2891336453u;
    return float(((state ^ state >> 16) * 2246822519u) >> 8) / 16777216.0;
}

vec3 on_sphere() {
    float z = 2.0 * random() - 1.0, angle = 6.2831853 * random();
    return vec3(sqrt(1.0 - z * z) * vec2(cos(angle), sin(angle)), z);
}

// The first triangle before `t`, which becomes its distance, or -1.
int trace(vec3 origin, vec3 direction, uint flags, inout float t) {
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, flags, 0xFF, origin, 1e-3, direction, t);
    while (rayQueryProceedEXT(query)) {}
    if (rayQueryGetIntersectionTypeEXT(query, true) == gl_RayQueryCommittedIntersectionNoneEXT)
        return -1;
    t = rayQueryGetIntersectionTEXT(query, true);
    return rayQueryGetIntersectionPrimitiveIndexEXT(query, true);
}

vec3 sky(vec3 direction) {
    return mix(vec3(0.75, 0.72, 0.7), vec3(0.2, 0.36, 0.7), sqrt(max(direction.y, 0.0)));
}

vec3 light_along(vec3 origin, vec3 direction) {
    vec3 light = vec3(0.0), weight = vec3(1.0);
    for (int bounce = 0; bounce < BOUNCES; bounce++) {
        float t = direction.y < 0.0 ? clamp(-origin.y / direction.y, 1e-3, FAR) : FAR;
        int triangle = trace(origin, direction, 0u, t);
        if (t == FAR)
            return light + weight * sky(direction);
        origin += t * direction;
        vec3 normal = vec3(0.0, 1.0, 0.0);
        float shine = 0.0;
        if (triangle >= 0) {
            vec3 a = corners[3 * triangle], b = corners[3 * triangle + 1], c = corners[3 * triangle + 2];
            normal = normalize(cross(b - a, c - a));
            normal = faceforward(normal, direction, normal);
            weight *= COPPER;
            shine = 0.7;
        } else {
            ivec2 square = ivec2(floor(origin.xz));
            weight *= ((square.x ^ square.y) & 1) == 0 ? 0.55 : 0.3;
        }
        if (random() < shine) {
            direction = normalize(reflect(direction, normal) + 0.08 * on_sphere());
            continue;
        }
        vec3 to_sun = normalize(SUN + 0.06 * on_sphere());
        float facing = dot(normal, to_sun), reach = FAR;
        if (facing > 0.0 && trace(origin, to_sun, gl_RayFlagsTerminateOnFirstHitEXT, reach) < 0)
            light += weight * facing * vec3(1.5, 1.35, 1.1);
        direction = normalize(normal + 0.999 * on_sphere());
    }
    return light;
}

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy), size = imageSize(picture);
    if (any(greaterThanEqual(pixel, size)))
        return;
    state = uint(pixel.y * size.x + pixel.x) * 2654435761u;
    vec3 forward = normalize(TARGET - EYE), right = normalize(cross(forward, vec3(0.0, 1.0, 0.0)));
    vec3 sum = vec3(0.0);
    for (int at = 0; at < SAMPLES; at++) {
        vec2 place = (vec2(pixel) + vec2(random(), random()) - 0.5 * vec2(size)) / float(size.y);
        sum += light_along(EYE, normalize(1.7 * forward + place.x * right + place.y * cross(forward, right)));
    }
    imageStore(picture, pixel, vec4(pow(sum / float(SAMPLES), vec3(1.0 / 2.2)), 1.0));
}
