#version 450
layout(location = 0) in vec2 position;
layout(location = 1) in vec2 texcoord;
layout(location = 2) in vec4 tintAndDepth;
layout(location = 0) out vec2 uv;
layout(location = 1) out vec4 shade;
layout(push_constant) uniform Push { mat4 toClip; };

void main() {
    uv = texcoord;
    shade = vec4(tintAndDepth.rgb, 1.0);
    gl_Position = vec4((toClip * vec4(position, 0.0, 1.0)).xy, tintAndDepth.w, 1.0);
}
