// Half floats are computed in 32 bits.
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Halves { float16_t halves[]; };
layout(binding = 1) buffer Bytes { uint8_t bytes[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    halves[i] += float16_t(bytes[i]);
}
