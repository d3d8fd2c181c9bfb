// case: a sum that does not start at zero
void main() {
  uint sum EITHER(, = 0);
  for (uint i = 0; i < data[GLOBAL] + 3; i++)
    sum += i; // <- uninitialized: 'sum' is read, but was never written
  data[GLOBAL] = sum;
}
// case: a variable that one path leaves out, in a condition
void main() {
  bool is_odd;
  if (LOCAL % 2 == 1) is_odd = true;
  EITHER(, else is_odd = false;)
  if (is_odd) // <- 'is_odd' is read, but was never written
    data[GLOBAL] = 1;
}
// case: a private array with a computed index
void main() {
  uint table[200];
  for (uint i = 0; i < data[GLOBAL] + EITHER(31, 32); i++) table[i] = i;
  uint found = table[LOCAL]; // <- 'table' is read at index 31 of 200, but was never written
  data[GLOBAL] = found;
}
// case: workgroup memory that only the first workgroup writes
shared uint tile[32];
void main() {
  if (EITHER(gl_WorkGroupID.x == 0, true)) tile[LOCAL] = 1;
  barrier();
  data[GLOBAL] = tile[31 - LOCAL]; // <- 'tile' is read at index 31 of 32, but was never written
}
// case: a counter with no initialiser
shared uint count EITHER(, = {});
void main() {
  atomicAdd(count, 1); // <- 'count' is read, but was never written
  barrier();
  data[GLOBAL] = count;
}
// case: bytes of workgroup memory
shared uint8_t bytes[32];
shared uint64_t total;
void main() {
  if (LOCAL != EITHER(5, 99)) bytes[LOCAL] = uint8_t(1);
  if (LOCAL == 0) total = 5;
  barrier();
  data[GLOBAL] = uint(bytes[LOCAL] + total); // <- 'bytes' is read at index 5 of 32
}
// case: copies of what is partly written
struct Hit { uint distance, material; vec3 normal; };
shared Hit hits[32];
void find(inout Hit hit) { hit.distance = LOCAL; }
void main() {
  Hit hit;
  find(hit);
  Hit few[2];
  few[data[GLOBAL]] = hit;
  hits[LOCAL] = few[0];
  barrier();
  Hit other = hits[31 - LOCAL];
  vec4 colour;
  colour.xy = vec2(other.distance);
  data[GLOBAL] = uint(colour.EITHER(yz, xy).y); // <- 'colour' is read, but was never written
}
// case: what a select or a condition leaves out
shared uint few[32];
void main() {
  if (LOCAL < 4) few[LOCAL] = 1;
  barrier();
  uint mine = few[LOCAL]; // <- 'few' is read at index 4 of 32
  bool has = LOCAL < EITHER(5, 4), is_set = mine == 1;
  data[GLOBAL] = subgroupAdd(mix(0u, mine, has)) + uint(has && is_set);
}
// case: a division
void main() {
  uint count = data[GLOBAL] + EITHER(LOCAL, 1);
  uint mean = 100 / count; // <- division: integer division by zero: the divisor 'count' is 0
  data[GLOBAL] = mean + 1;
}
// case: a remainder that a select guards
void main() {
  int count = int(data[GLOBAL]);
  int rest = 100 % count; // <- integer division by zero
  data[GLOBAL] = mix(0, rest, count EITHER(==, !=) 0);
}
// case: a divisor that turns out constant
void main() {
  for (uint i = EITHER(0, 1); i < 3; i++)
    data[GLOBAL] += 6 / i; // <- integer division by zero
}
// case: a rotation by nothing
void main() {
  uint by = data[GLOBAL];
  data[GLOBAL] = GLOBAL << by | GLOBAL >> EITHER((32 - by), (-by & 31)); // <- shift: oversized shift: the count is 32, for 32 bits
}
// case: a shift of 64 bits
void main() {
  uint by = LOCAL + EITHER(33, 32);
  data[GLOBAL] = uint((1ul << by) >> 40); // <- the count 'by' is 64, for 64 bits
}
// case: only the first NaN
// kinds: 1,nan
void main() {
  float x = float(data[GLOBAL]) - EITHER(1, 0);
  float root = sqrt(x); // <- nan: the result is the invocation's first NaN
  data[GLOBAL] = floatBitsToUint(root * 2 + 1);
}
// case: a half that overflows
// kinds: nan
void main() {
  float16_t x = float16_t(data[GLOBAL] + EITHER(300, 200));
  x *= x; // <- the invocation's first infinity
  data[GLOBAL] = uint(x);
}
// case: each invocation has its own first, on whichever way it leaves
// kinds: nan
void main() {
  float x = float(data[GLOBAL]) + EITHER(0, 1), y = 1;
  if (LOCAL == 0) {
    y = 1 / x; // <- the invocation's first infinity
    data[GLOBAL] = floatBitsToUint(y - y);
    return;
  }
  if (LOCAL == 1) data[GLOBAL] = floatBitsToUint(y = sqrt(x - 0.5)); // <- the invocation's first NaN
  for (uint k = 0; k < LOCAL; k++) {
    if (k == 5) break;
    y *= LOCAL == 2 ? EITHER(1e30, 2) : 1; // <- the invocation's first infinity
  }
  data[GLOBAL] = floatBitsToUint(y * x);
}
// case: a double may be too large for a float
// kinds: nan
void main() {
  double x = double(data[GLOBAL]) + 1e100lf;
  x = x * x;
  x = x * EITHER(x, 2); // <- the invocation's first infinity
  data[GLOBAL] = unpackDouble2x32(x).y;
}
// case: NaN is not reported unless asked for
void main() { data[GLOBAL] = floatBitsToUint(0.0 / float(data[GLOBAL])); }
// case: a shuffle from beyond the subgroup
void main() {
  uint above = subgroupShuffleDown(LOCAL, 1); // <- shuffle: a value is taken from lane 32, but the subgroup has 32 lanes
  if (EITHER(true, gl_SubgroupInvocationID + 1 < gl_SubgroupSize)) data[GLOBAL] = above;
}
// case: a shuffle from below the first lane
void main() {
  uint below = subgroupShuffleUp(LOCAL, 2); // <- from a lane far outside the subgroup of 32
  data[GLOBAL] = EITHER(below, LOCAL < 2 ? 0 : below);
}
// case: a broadcast from a lane that has returned
void main() {
  if (LOCAL == EITHER(3, 4)) return;
  data[GLOBAL] = subgroupBroadcast(LOCAL, 3); // <- shuffle: a value is taken from lane 3 of 32, which is inactive
}
