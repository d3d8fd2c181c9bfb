#version 450
// One invocation per page. The buffers are coherent, as Tint makes all that a WGSL shader may write.
layout(local_size_x = 64) in;
layout(binding = 0) coherent buffer Starts { uint starts[]; };
layout(binding = 1) coherent buffer Links { uint links[]; };
layout(binding = 2) coherent buffer Shares { float shares[]; };
layout(binding = 3) coherent buffer Ranks { float ranks[]; };

void main() {
    uint page = gl_GlobalInvocationID.x;
    float sum = 0.0;
    for (uint i = starts[page]; i < starts[page + 1]; i++) sum += shares[links[i]];
    ranks[page] = 0.125 + 0.875 * sum;
}
