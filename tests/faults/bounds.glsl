// case: a write past a buffer
void main() {
  data[GLOBAL + EITHER(3, 0)] = 1; // <- a write to 'data' is out of bounds: index 64, size 64
}
// case: a read before a buffer, whose value is not used
void main() {
  uint unused = data[int(GLOBAL) - EITHER(1, 0)]; // <- a read of 'data' is out of bounds: index -1, size 64
}
// case: an atomic
void main() {
  atomicAdd(data[EITHER(64, 63)], 1); // <- an access to 'data' is out of bounds: index 64, size 64
}
// case: a vector of which a part is outside
layout(binding = 0) buffer Shifted { uint first; layout(offset = 16) uvec4 items[]; } shifted;
void main() {
  data[GLOBAL] = 0;
  barrier();
  if (GLOBAL == 63) data[63] = shifted.items[EITHER(15, 14)].w; // <- 'shifted.items' is out of bounds: index 15, size 15
}
// case: a row of a workgroup array, though the variable goes on
shared uint tile[8][4];
void main() {
  tile[LOCAL / 4][LOCAL % 4] = 1;
  barrier();
  data[GLOBAL] = tile[0][LOCAL % EITHER(5, 4)]; // <- a read of 'tile' is out of bounds: index 4, size 4
}
// case: a private array in a loop that is unrolled
void main() {
  uint sums[4];
  for (uint i = 0; i < EITHER(5, 4); i++)
    sums[i] = GLOBAL; // <- a write to 'sums' is out of bounds: index 4, size 4
  data[GLOBAL] = sums[3];
}
// case: a constant table
const uint primes[3] = uint[](2, 3, 5);
void main() {
  data[GLOBAL] = primes[LOCAL % EITHER(4, 3)]; // <- is out of bounds: index 3, size 3
}
// case: an arm that becomes a select
// with: -p weights=1,2
layout(push_constant) uniform Push { uint weights[2]; };
void main() {
  uint weight = 0;
  if (LOCAL < EITHER(3, 2))
    weight = weights[LOCAL]; // <- a read of 'weights' is out of bounds: index 2, size 2
  data[GLOBAL] = weight;
}
// case: a storage image
// with: -i picture=zeros:32x2
layout(binding = 1, rgba8) uniform image2D picture;
void main() {
  ivec2 at = ivec2(LOCAL, gl_WorkGroupID.x + EITHER(1, 0));
  imageStore(picture, at, vec4(1)); // <- a write to 'picture' is out of bounds: texel (0, 2), size (32, 2)
  data[GLOBAL] = 1;
}
// case: a level of a sampled image, whose samples may fall anywhere
// with: -i photo=zeros:4x4
layout(binding = 1) uniform sampler2D photo;
void main() {
  vec4 texel = texelFetch(photo, ivec2(0), EITHER(1, 0)); // <- 'photo' is out of bounds: level 1 of 1
  data[GLOBAL] = uint(texel.x + textureLod(photo, vec2(-7), 9).x);
}
// case: a null device address
layout(buffer_reference) buffer Node { uint value; };
void main() {
  Node node = Node(uint64_t(data[GLOBAL]));
  if (EITHER(true, uint64_t(node) != 0))
    data[GLOBAL] = node.value; // <- address: a read of 'node.value' is through a device address that is null
}
