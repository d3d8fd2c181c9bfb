// The landscape that both stages need: columns on a hexagonal grid, and how high each one stands.

layout(push_constant) uniform Scene {
    vec3 eye;
    float aspect;
    vec3 sun;
} scene;

// The distance between rows of columns, whose centres are one unit apart.
const float ROW = 0.8660254;

// The centre of the column that stands at `ground`.
vec2 nearestColumn(vec2 ground) {
    const vec2 PERIOD = vec2(1, 2 * ROW);
    vec2 even = round(ground / PERIOD) * PERIOD;
    vec2 odd = (floor(ground / PERIOD) + 0.5) * PERIOD;
    return distance(ground, even) < distance(ground, odd) ? even : odd;
}

// From 0 to 1, and the same for all of one column.
float random(vec2 column) {
    uvec2 cell = uvec2(ivec2(round(column / vec2(0.5, ROW))));
    uint bits = (cell.x * 0x9e3779b1u) ^ (cell.y * 0x85ebca77u);
    return float(((bits ^ (bits >> 15)) * 0x2c1b3c6du) >> 8) / 16777216.0;
}

float height(vec2 column) {
    float hills = sin(0.31 * column.x + 0.9 * sin(0.23 * column.y) + 2.2) * cos(0.27 * column.y + 0.6);
    float land = max(2.6 * hills + 0.9, 0);
    return land + random(column) * (0.08 + 0.55 * min(land, 1));
}
