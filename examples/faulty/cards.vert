#version 450
// Three cards that cover the picture, each in front of the one before. But the depths are the wrong
// way round, and the last card faces away.
layout(location = 0) out vec3 tint;

void main() {
    int card = gl_VertexIndex / 3, corner = gl_VertexIndex % 3;
    vec2 place = vec2(corner == 2 ? 3 : -1, corner == 1 ? 3 : -1);
    tint = vec3(card == 0, card == 1, card == 2);
    gl_Position = vec4(card == 2 ? place.yx : place, 0.25 * (card + 1), 1);
}
