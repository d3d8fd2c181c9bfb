// case: a missing barrier
shared uint tile[32] = {};
void main() {
  tile[LOCAL] = LOCAL; // <- race
  EITHER(memoryBarrierShared(), barrier());
  data[GLOBAL] = tile[31 - LOCAL]; // <- race
}
// case: a missing barrier at the end of a loop
shared uint tile[32];
void main() {
  uint sum = 0;
  for (uint i = 0; i < data[GLOBAL] + 3; i++) {
    tile[LOCAL] = i; // <- race
    barrier();
    sum += tile[LOCAL ^ 1]; // <- race
    EITHER(, barrier());
  }
  data[GLOBAL] = sum;
}
// case: the last reader writes
shared uint value = {};
void main() {
  data[GLOBAL] = value; // <- race
  EITHER(, barrier());
  if (LOCAL == 31) value = 1; // <- race: a write to 'value' races with another access
}
// case: a subgroup barrier orders only its subgroup
layout(local_size_y = 2) in;
shared uint tile[64] = {};
void main() {
  uint own = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
  tile[own] = 1; // <- race
  subgroupBarrier();
  uint other = tile[own ^ EITHER(32, 16)]; // <- race
  if (own < 32) data[GLOBAL] = other;
}
// case: a sum with no atomic
void main() {
  EITHER(data[0] += 1, atomicAdd(data[0], 1)); // <- 'data' at index 0 of 64 races
}
// case: a barrier does not order workgroups
void main() {
  data[GLOBAL] = 1; // <- race
  memoryBarrierBuffer();
  barrier();
  uint next = data[GLOBAL ^ EITHER(32, 1)]; // <- race
  if (next > 1) data[0] = 0;
}
// case: two variables on one buffer
layout(binding = 0) readonly buffer Source { uint source[]; };
void main() {
  uint next = source[GLOBAL ^ EITHER(1, 0)]; // <- race
  data[GLOBAL] = next + 1; // <- race
}
// case: writes of the same value
shared uint found;
void main() {
  found = EITHER(LOCAL, 7); // <- race
  EITHER(barrier(), );
  data[5] = found * 0 + 1;
  if (found > 99) data[6] = 1;
}
// case: neighbouring bytes
shared uint8_t bytes[32];
void main() {
  bytes[LOCAL / EITHER(2, 1)] = uint8_t(LOCAL); // <- 'bytes' at index 0 of 32 races
  data[GLOBAL] = 1;
}
// case: the last workgroup to finish adds up
layout(binding = 0) coherent buffer Parts { uint done, total, parts[]; };
void main() {
  if (LOCAL != 0) return;
  parts[gl_WorkGroupID.x] = 1; // <- race
  EITHER(, memoryBarrierBuffer());
  if (atomicAdd(done, 1) == 1)
    total = parts[0] + parts[1]; // <- race
}
// case: release and acquire within a workgroup
shared uint message = {}, flag = {};
void main() {
  if (LOCAL == 0) {
    message = 5; // <- race
    atomicStore(flag, 1u, gl_ScopeWorkgroup, EITHER(0, gl_StorageSemanticsShared), EITHER(0, gl_SemanticsRelease));
  }
  if (atomicLoad(flag, gl_ScopeWorkgroup, gl_StorageSemanticsShared, gl_SemanticsAcquire) == 1)
    data[GLOBAL] = message; // <- race
}
// case: a volatile flag
layout(binding = 0) volatile buffer Flags { uint flags[]; };
void main() {
  if (GLOBAL == 0) flags[0] = 1;
  if (GLOBAL == 32) while (flags[0] == 0) {}
}
// case: a barrier in a branch
void main() {
  if (LOCAL < EITHER(20, 32) + data[GLOBAL])
    barrier(); // <- barrier: only 20 of the workgroup's 32 invocations reach this barrier
  data[GLOBAL] = 1;
}
// case: a return before a barrier
void main() {
  if (GLOBAL >= EITHER(40, 32)) return;
  barrier(); // <- only 8 of the workgroup's 32
  data[GLOBAL] = 1;
}
// case: a barrier in a loop whose count is in memory
shared uint count;
void main() {
  if (LOCAL == 0) count = 3;
  barrier();
  for (uint i = EITHER(LOCAL / 31, 0); i < count; i++) {
    barrier(); // <- only 31 of the workgroup's 32
  }
  data[GLOBAL] = 1;
}
// case: vectors that overlap
layout(binding = 0) buffer Vectors { uvec4 vectors[]; };
void main() {
  if (GLOBAL < 16) vectors[GLOBAL] = uvec4(1, 2, 3, GLOBAL); // <- race
  if (GLOBAL < 16 && data[4 * GLOBAL + EITHER(7, 3) & 63] > 99) data[0] = 0; // <- race
}
// case: an atomic beside a plain read
void main() {
  atomicAdd(data[0], 1); // <- race
  data[1 + GLOBAL % 32] = EITHER(data[0], atomicOr(data[0], 0)) / 100; // <- race
}
// case: texels of an image
// with: --image picture=zeros:64x1
layout(binding = 1, r32ui) uniform uimage2D picture;
void main() {
  uint next = imageLoad(picture, ivec2(GLOBAL ^ EITHER(1, 0), 0)).x; // <- race
  imageStore(picture, ivec2(GLOBAL, 0), uvec4(next + 1)); // <- race
  data[GLOBAL] = 1;
}
// case: neighbouring texels of a byte each
// with: --image picture=zeros:64x1
layout(binding = 1, r8ui) uniform uimage2D picture;
void main() {
  imageStore(picture, ivec2(GLOBAL / EITHER(2, 1), 0), uvec4(GLOBAL)); // <- a write to 'picture' races
  data[GLOBAL] = 1;
}
