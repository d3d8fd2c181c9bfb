// A fragment is discarded, or sets its depth.
#version 450
layout(location = 0) out float colour;
void main() {
    if (!gl_FrontFacing) discard;
    gl_FragDepth = gl_FragCoord.z * 0.5;
    colour = 1.0;
}
