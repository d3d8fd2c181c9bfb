"""SlangPy: a ray tracing pipeline and a ray query over instances of random triangles, against NumPy."""

from pathlib import Path
from typing import Any

import numpy as np
import slangpy as spy  # type: ignore[import-untyped]
from expectations import expect, expect_close, expect_softlane
from numpy.typing import NDArray

SIDE = 64
TRIANGLES = 300
SHIFTS = np.array([[0, 0, 0], [0.3, -0.2, 0.5]], np.float32)
Floats = NDArray[np.float32]


def build(device: spy.Device, inputs: dict[str, Any]) -> spy.AccelerationStructure:
    description = spy.AccelerationStructureBuildDesc()
    description.inputs = [inputs["input"]]
    sizes = device.get_acceleration_structure_sizes(description)
    scratch = device.create_buffer(size=sizes.scratch_size, usage=spy.BufferUsage.unordered_access)
    structure = device.create_acceleration_structure(kind=inputs["kind"], size=sizes.acceleration_structure_size)
    encoder = device.create_command_encoder()
    encoder.build_acceleration_structure(description, structure, None, scratch)
    device.submit_command_buffer(encoder.finish())
    return structure


def scene_of(device: spy.Device, corners: Floats) -> tuple[spy.AccelerationStructure, spy.AccelerationStructure]:
    triangles = spy.AccelerationStructureBuildInputTriangles()
    vertices = device.create_buffer(data=corners, usage=spy.BufferUsage.acceleration_structure_build_input)
    triangles.vertex_buffers = [spy.BufferOffsetPair(vertices)]
    triangles.vertex_format = spy.Format.rgb32_float
    triangles.vertex_count, triangles.vertex_stride = 3 * TRIANGLES, 12
    triangles.flags = spy.AccelerationStructureGeometryFlags.opaque
    bottom = build(device, {"input": triangles, "kind": spy.AccelerationStructureKind.bottom_level})
    instances = device.create_acceleration_structure_instance_list(len(SHIFTS))
    for number, shift in enumerate(SHIFTS):
        instance = spy.AccelerationStructureInstanceDesc()
        instance.transform = spy.float3x4(np.column_stack([np.eye(3), shift]).astype(np.float32))
        instance.instance_id, instance.instance_mask = number, 0xFF
        instance.acceleration_structure = bottom.handle
        instances.write(number, instance)
    top = {"input": instances.build_input_instances(), "kind": spy.AccelerationStructureKind.top_level}
    return build(device, top), bottom


def nearest_hits(corners: Floats) -> NDArray[np.float64]:
    """The distance and the triangle for each ray along z. A miss has 100 and -1."""
    a, b, c = np.moveaxis((corners[None] + SHIFTS[:, None, None]).reshape(-1, 3, 3).astype(float), 1, 0)
    y, x = (np.mgrid[:SIDE, :SIDE, :1][:2] + 0.5) / SIDE
    u, v, w = ((p[:, 0] - x) * (q[:, 1] - y) - (p[:, 1] - y) * (q[:, 0] - x) for p, q in ((b, c), (c, a), (a, b)))
    inside = (u * v > 0) & (u * w > 0)
    distances = np.where(inside, (u * a[:, 2] + v * b[:, 2] + w * c[:, 2]) / (u + v + w), 100)
    return np.stack([distances.min(2), np.where(inside.any(2), distances.argmin(2), -1)], 2)


def main() -> None:
    device = spy.Device(spy.DeviceType.vulkan, compiler_options={"include_paths": [Path(__file__).parent]})
    expect_softlane(device.info.adapter_name)
    random = np.random.default_rng(1)
    corners = (random.random((TRIANGLES, 1, 3)) + random.normal(0, 0.04, (TRIANGLES, 3, 3)) + [0, 0, 1]).astype(np.float32)
    top, _bottom = scene_of(device, corners)
    wanted = nearest_hits(corners)
    expect(0.3 < float((wanted[..., 1] >= 0).mean()) < 0.9, "some rays hit and some miss")

    def check(what: str, hits: spy.Buffer) -> None:
        expect_close(what, hits.to_numpy().view(np.float32).reshape(wanted.shape), wanted, 1e-3)

    queried, traced = (device.create_buffer(size=8 * SIDE * SIDE, usage=spy.BufferUsage.unordered_access) for _ in range(2))
    kernel = device.create_compute_kernel(device.load_program("slangpy_rays.slang", ["query"]))
    kernel.dispatch(spy.uint3(SIDE, SIDE, 1), vars={"scene": top, "hits": queried})
    check("ray query", queried)

    program = device.load_program("slangpy_rays.slang", ["generate", "missed", "closest"])
    groups = [spy.HitGroupDesc("triangles", closest_hit_entry_point="closest")]
    pipeline = device.create_ray_tracing_pipeline(program, groups, max_recursion=1, max_ray_payload_size=8)
    table = device.create_shader_table(program, ["generate"], ["missed"], ["triangles"])
    encoder = device.create_command_encoder()
    rays = encoder.begin_ray_tracing_pass()
    cursor = spy.ShaderCursor(rays.bind_pipeline(pipeline, table))
    cursor["scene"], cursor["hits"] = top, traced
    rays.dispatch_rays(0, spy.uint3(SIDE, SIDE, 1))
    rays.end()
    device.submit_command_buffer(encoder.finish())
    check("ray tracing pipeline", traced)


if __name__ == "__main__":
    main()
