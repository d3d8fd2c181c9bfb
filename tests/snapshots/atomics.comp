// Atomics act on buffers and on workgroup memory.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint data[]; };
shared uint largest;
void main() {
    uint place = atomicAdd(data[0], 1);
    atomicCompSwap(data[place], 0, atomicMax(largest, place));
}
