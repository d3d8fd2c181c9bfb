// A product is fused into its one sum, unless it is precise.
#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { float fused, x, y, kept; };
void main() {
    fused = x * 3.0 + 1.0;
    precise float exact = y * 5.0 + 2.0;
    kept = exact;
}
