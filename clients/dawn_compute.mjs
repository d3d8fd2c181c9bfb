// Dawn under Node.js squares some numbers, on the driver that Softlane's npm package selects.
import assert from "node:assert/strict";
import { select } from "softlane";
import { create, globals } from "webgpu";

const COUNT = 256;
const CODE = `@group(0) @binding(0) var<storage, read_write> squares: array<u32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { squares[id.x] = id.x * id.x; }`;

select();
Object.assign(globalThis, globals);
const gpu = create([]);
const adapter = await gpu.requestAdapter();
assert.ok(adapter, "Dawn found no adapter");
assert.match(adapter.info.device, /^softlane/);
const device = await adapter.requestDevice();

const size = 4 * COUNT;
const squares = device.createBuffer({ size, usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC });
const copy = device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
const pipeline = device.createComputePipeline({ layout: "auto", compute: { module: device.createShaderModule({ code: CODE }) } });
const entries = [{ binding: 0, resource: { buffer: squares } }];
const encoder = device.createCommandEncoder();
const pass = encoder.beginComputePass();
pass.setPipeline(pipeline);
pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
pass.dispatchWorkgroups(COUNT / 64);
pass.end();
encoder.copyBufferToBuffer(squares, 0, copy, 0, size);
device.queue.submit([encoder.finish()]);
await copy.mapAsync(GPUMapMode.READ);

assert.deepEqual([...new Uint32Array(copy.getMappedRange())], Array.from({ length: COUNT }, (_, at) => at * at));
console.log(`Dawn ran on ${adapter.info.device}`);
// Dawn keeps the event loop alive.
process.exit(0);
