#version 450
#define SIZE 1024
layout(local_size_x = 64) in;
layout(binding = 0) buffer Results { uint results[]; };
layout(binding = 1) uniform Table { uvec4 table[SIZE]; };

void main() {
    uint id = gl_GlobalInvocationID.x;
    uvec4 copy[SIZE] = table;
    uvec4 entry = copy[id * 7 % SIZE];
    results[id] = entry.x + entry.y + entry.z + entry.w;
}
