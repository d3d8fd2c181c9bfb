// Invocations read one another's outputs after a barrier.
#version 450
layout(vertices = 2) out;
layout(location = 0) out float heights[];
layout(location = 1) patch out float total;
void main() {
    heights[gl_InvocationID] = gl_PrimitiveID;
    barrier();
    total = heights[0] + heights[1];
}
