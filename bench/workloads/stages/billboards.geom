#version 450
layout(points) in;
layout(triangle_strip, max_vertices = 4) out;
layout(location = 0) in float halfSide[];
layout(location = 1) in vec3 tint[];
layout(location = 0) out vec3 shade;
layout(location = 1) out vec2 offset;

void main() {
    for (int i = 0; i < 4; i++) {
        offset = vec2(i % 2, i / 2) * 2.0 - 1.0;
        shade = tint[0];
        gl_Position = gl_in[0].gl_Position + vec4(offset * vec2(1.0, 1920.0 / 1080.0) * halfSide[0], 0.0, 0.0);
        EmitVertex();
    }
}
