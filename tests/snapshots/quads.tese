// An input belongs to the whole patch.
#version 450
layout(quads) in;
layout(location = 0) patch in float depth;
void main() {
    gl_Position = vec4(gl_TessCoord.xy, depth, gl_TessLevelOuter[0]);
}
