#version 450
// One step of a recurrent network, in one workgroup.
const uint WIDTH = 256;
layout(local_size_x = WIDTH) in;
layout(binding = 0) readonly buffer Weights { float weights[]; };
layout(binding = 1) readonly buffer Inputs { float inputs[]; };
layout(binding = 2) buffer States { float states[]; };
layout(push_constant) uniform Push { uint step; };

void main() {
    uint i = gl_LocalInvocationID.x, at = step * WIDTH;
    float sum = inputs[at + i];
    if (step > 0)
        for (uint k = 0; k < WIDTH; k++) sum += states[at - WIDTH + k] * weights[k * WIDTH + i];
    states[at + i] = sum / (1.0 + abs(sum));
}
