#version 450
layout(location = 0) in vec2 position;
layout(location = 1) in vec3 place;
layout(location = 0) out vec2 uv;
layout(location = 1) flat out int which;
layout(push_constant) uniform Push { mat4 toClip; };

void main() {
    uv = place.xy;
    which = int(place.z);
    gl_Position = toClip * vec4(position, 0.0, 1.0);
}
