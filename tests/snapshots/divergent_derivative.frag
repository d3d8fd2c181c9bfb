// A derivative under a branch reads lanes that may be inactive.
#version 450
layout(binding = 0) readonly buffer Data { float data[]; };
layout(location = 0) in float height;
layout(location = 0) out float colour;
void main() {
    colour = 0.0;
    if (height > 0.0) colour = dFdx(data[int(height)]);
}
