"""wgpu-py: workgroup memory, barriers, atomics and an indirect dispatch, against NumPy."""

from pathlib import Path

import numpy as np
import wgpu  # type: ignore[import-untyped]
from expectations import expect_close, expect_softlane

SIDE = 256
TILE = 16
BINS = 64


def main() -> None:
    adapter = wgpu.gpu.request_adapter_sync()
    expect_softlane(adapter.info["device"])
    device = adapter.request_device_sync()

    a, b = np.random.default_rng(1).random((2, SIDE, SIDE), np.float32)
    contents = a, b, np.zeros_like(a), np.zeros(BINS, np.uint32)
    buffers = [
        device.create_buffer_with_data(data=data, usage="STORAGE|COPY_SRC") for data in contents
    ]
    groups = device.create_buffer_with_data(
        data=np.array([SIDE, 1, 1], np.uint32), usage="INDIRECT"
    )
    module = device.create_shader_module(code=Path(__file__).with_suffix(".wgsl").read_text())
    encoder = device.create_command_encoder()
    work = encoder.begin_compute_pass()

    def bind(entry_point: str, bindings: list[int]) -> None:
        pipeline = device.create_compute_pipeline(
            layout="auto", compute={"module": module, "entry_point": entry_point}
        )
        group = device.create_bind_group(
            layout=pipeline.get_bind_group_layout(0),
            entries=[{"binding": at, "resource": {"buffer": buffers[at]}} for at in bindings],
        )
        work.set_pipeline(pipeline)
        work.set_bind_group(0, group)

    bind("multiply", [0, 1, 2])
    work.dispatch_workgroups(SIDE // TILE, SIDE // TILE)
    bind("count", [0, 3])
    work.dispatch_workgroups_indirect(groups, 0)
    work.end()
    device.queue.submit([encoder.finish()])

    product = np.frombuffer(device.queue.read_buffer(buffers[2]), np.float32)
    expect_close("matrix product", product, (a.astype(float) @ b).ravel(), 1e-3)
    histogram = np.frombuffer(device.queue.read_buffer(buffers[3]), np.uint32)
    expect_close("histogram", histogram, np.bincount((a * BINS).astype(int).ravel()))


if __name__ == "__main__":
    main()
