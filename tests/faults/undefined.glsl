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
// case: a NaN is blamed on the line that made it
// kinds: 1,nan
void main() {
  float x = float(data[GLOBAL]) - EITHER(1, 0);
  float root = sqrt(x); // <- nan: the result is a NaN, and reaches 'data' at index 0 of 64
  float more = root * 2 + 1;
  data[GLOBAL] = floatBitsToUint(more); // <- reaches 'data'
}
// case: harmless ones come first
// kinds: nan
void main() {
  float x = float(data[GLOBAL]);
  float unused = x > 0 ? log(x) : 0, limited = min(1 / x, 9), weight = exp(-1 / x);
  float ratio = weight / EITHER(x, 1); // <- the result is a NaN
  data[GLOBAL] = floatBitsToUint(unused + limited + ratio); // <- reaches
}
// case: a half that overflows
// kinds: nan
void main() {
  float16_t x = float16_t(data[GLOBAL] + EITHER(300, 200));
  x *= x; // <- the result is an infinity
  data[GLOBAL] = packFloat2x16(f16vec2(x, 1)); // <- reaches
}
// case: through a loop, an array and workgroup memory
// kinds: nan
shared float tile[32];
void main() {
  float x = float(data[GLOBAL]) + EITHER(0, 1), parts[40];
  for (uint k = 0; k < 40 + data[GLOBAL]; k++) parts[k] = k;
  if (LOCAL == 3) parts[LOCAL] = log(x); // <- the result is an infinity
  float sum = 0;
  for (uint k = 0; k <= LOCAL; k++) sum += parts[k];
  tile[LOCAL] = sum;
  barrier();
  data[GLOBAL] = floatBitsToUint(tile[31 - LOCAL] - tile[31 - LOCAL]); // <- reaches
}
// case: an infinity that the program means is harmless until it makes a NaN
// kinds: nan
void main() {
  float masked = float(data[GLOBAL]) + uintBitsToFloat(0xff800000u);
  float shifted = masked - EITHER(masked, 1); // <- the program gave an operand that is not finite
  data[GLOBAL] = floatBitsToUint(shifted); // <- reaches
}
// case: a double may be too large for a float
// kinds: nan
layout(binding = 0) buffer Doubles { double doubles[]; };
void main() {
  double x = double(GLOBAL) + 1e100lf;
  x = x * x;
  x = x * EITHER(x, 2); // <- the result is an infinity
  if (GLOBAL < 32) doubles[GLOBAL] = x; // <- reaches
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
