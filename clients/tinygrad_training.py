"""tinygrad, on Dawn: training steps of a small network, against NumPy."""

import os
import platform
import sysconfig
from itertools import pairwise
from pathlib import Path

import numpy as np
from expectations import expect_close, expect_softlane
from numpy.typing import NDArray

BATCH = 256
WIDTHS = 784, 1024, 512, 16
STEPS = 20
RATE = 0.1

Matrix = NDArray[np.float32]


def train_with_numpy(inputs: Matrix, targets: Matrix, start: list[Matrix]) -> list[Matrix]:
    weights = [layer.copy() for layer in start]
    for _ in range(STEPS):
        activations = [inputs]
        for layer in weights[:-1]:
            activations.append(np.maximum(activations[-1] @ layer, 0))
        error = (activations[-1] @ weights[-1] - targets) * np.float32(2 / targets.size)
        for layer, activation in zip(weights[::-1], activations[::-1]):
            gradient, error = activation.T @ error, error @ layer.T * (activation > 0)
            layer -= RATE * gradient
    return weights


def train_with_tinygrad(inputs: Matrix, targets: Matrix, start: list[Matrix]) -> list[Matrix]:
    # It reads its settings when it is imported.
    dawn = Path(sysconfig.get_path("purelib"), "pydawn/lib", f"libwebgpu_dawn_{platform.machine()}.so")
    os.environ.update(DEV="WEBGPU", WEBGPU_BACKEND="WGPUBackendType_Vulkan", WEBGPU_PATH=str(dawn))
    from tinygrad import nn
    from tinygrad.engine.jit import TinyJit
    from tinygrad.helpers import Context
    from tinygrad.tensor import Tensor

    expect_softlane(device_name())
    x, y, *weights = (Tensor(array).realize() for array in (inputs, targets, *start))
    optimizer = nn.optim.SGD(weights, RATE)

    def step() -> None:
        activation = x
        for layer in weights[:-1]:
            activation = (activation @ layer).relu()
        optimizer.zero_grad()
        (activation @ weights[-1] - y).square().mean().backward()
        optimizer.step()

    replayed = TinyJit(step)
    with Context(TRAINING=1):  # type: ignore[no-untyped-call]
        for _ in range(STEPS):
            replayed()
    return [layer.numpy() for layer in weights]


def device_name() -> str:
    from tinygrad.runtime import ops_webgpu
    from tinygrad.runtime.autogen import webgpu

    options = webgpu.WGPURequestAdapterOptions(  # type: ignore[no-untyped-call]
        powerPreference=webgpu.WGPUPowerPreference_HighPerformance, backendType=webgpu.WGPUBackendType_Vulkan)
    info = webgpu.WGPUAdapterInfo()  # type: ignore[no-untyped-call]
    webgpu.wgpuAdapterGetInfo(ops_webgpu.InstanceRequestAdapter(ops_webgpu.instance, options), info)
    return str(ops_webgpu.from_wgpu_str(info.device))


def main() -> None:
    random = np.random.default_rng(1)
    inputs, targets = (random.standard_normal((BATCH, WIDTHS[at]), np.float32) for at in (0, -1))
    start = [random.standard_normal(shape, np.float32) * np.float32(shape[0] ** -0.5)
             for shape in pairwise(WIDTHS)]
    got, wanted = (train(inputs, targets, start) for train in (train_with_tinygrad, train_with_numpy))
    for number, (first, result, reference) in enumerate(zip(start, got, wanted)):
        # A unit that rounding switches on or off moves a few weights by more than rounding does.
        expect_close(f"layer {number}", result, reference, 0.05 * float(np.abs(reference - first).max()))


if __name__ == "__main__":
    main()
