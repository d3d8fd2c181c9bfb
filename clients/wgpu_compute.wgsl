// A tiled matrix product, and a histogram of the first matrix.

@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> product: array<f32>;
@group(0) @binding(3) var<storage, read_write> bins: array<atomic<u32>, 64>;
const N = 256u;
var<workgroup> tile_a: array<array<f32, 16>, 16>;
var<workgroup> tile_b: array<array<f32, 16>, 16>;
var<workgroup> local_bins: array<atomic<u32>, 64>;

@compute @workgroup_size(16, 16)
fn multiply(@builtin(global_invocation_id) g: vec3u, @builtin(local_invocation_id) l: vec3u) {
    var sum = 0.0;
    for (var k0 = 0u; k0 < N; k0 += 16u) {
        tile_a[l.y][l.x] = a[g.y * N + k0 + l.x];
        tile_b[l.y][l.x] = b[(k0 + l.y) * N + g.x];
        workgroupBarrier();
        for (var k = 0u; k < 16u; k++) { sum += tile_a[l.y][k] * tile_b[k][l.x]; }
        workgroupBarrier();
    }
    product[g.y * N + g.x] = sum;
}

@compute @workgroup_size(256)
fn count(@builtin(global_invocation_id) g: vec3u, @builtin(local_invocation_index) i: u32) {
    if i < 64u { atomicStore(&local_bins[i], 0u); }  // this wgpu build leaves workgroup memory as it finds it
    workgroupBarrier();
    atomicAdd(&local_bins[u32(a[g.x] * 64.0)], 1u);
    workgroupBarrier();
    if i < 64u { atomicAdd(&bins[i], atomicLoad(&local_bins[i])); }
}
