// Inputs are smooth, linear and flat.
#version 450
layout(location = 0) in float smoothed;
layout(location = 1) noperspective in float linear;
layout(location = 2) flat in int level;
layout(location = 0) out float colour;
void main() {
    colour = smoothed + linear * level;
}
