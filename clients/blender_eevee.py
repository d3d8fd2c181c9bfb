"""Blender: a small frame from EEVEE on the Vulkan back end, checked at known pixels."""

import ctypes
import math
import os
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from expectations import expect, expect_close, expect_softlane
from numpy.typing import NDArray

# The camera looks down on a square of 8 units.
SIDE = 128
FLOOR, CUBE = (0.8, 0.8, 0.8), (0.8, 0.0, 0.0)
# Of Blender's `GPUBackendType`.
VULKAN = 1 << 3


def choose_vulkan(library: Path) -> None:
    """As a module, Blender takes no `--gpu-backend` and starts with the factory's preferences.

    So this calls the functions behind that option, which only its table of symbols names.
    """
    symbols = subprocess.check_output(["nm", "--no-sort", "--defined-only", library])

    def offset(name: str) -> int:
        end = symbols.index(f" {name}\n".encode())
        return int(symbols[symbols.rfind(b"\n", 0, end) + 1 : end].split()[0], 16)

    entry = ctypes.cast(ctypes.CDLL(str(library)).PyInit_bpy, ctypes.c_void_p).value or 0
    for name in "GPU_backend_type_selection_set_override", "GPU_backend_type_selection_set":
        address = entry - offset("PyInit_bpy") + offset(f"_Z{len(name)}{name}14GPUBackendType")
        ctypes.CFUNCTYPE(None, ctypes.c_int)(address)(VULKAN)


def build_scene(bpy: Any) -> None:
    """A red cube on a white floor, under a sun that casts its shadow to the right."""

    def paint(colour: tuple[float, float, float]) -> None:
        material = bpy.data.materials.new("paint")
        inputs = material.node_tree.nodes["Principled BSDF"].inputs
        inputs["Base Color"].default_value = (*colour, 1)
        inputs["Specular IOR Level"].default_value = 0
        bpy.context.object.data.materials.append(material)

    for thing in list(bpy.data.objects):
        bpy.data.objects.remove(thing)
    bpy.ops.mesh.primitive_plane_add(size=7)
    paint(FLOOR)
    bpy.ops.mesh.primitive_cube_add(size=2, location=(0, 0, 1))
    paint(CUBE)
    bpy.ops.object.light_add(type="SUN", rotation=(0, -math.pi / 4, 0))
    bpy.context.object.data.energy = math.pi
    bpy.ops.object.camera_add(location=(0, 0, 10))
    scene = bpy.context.scene
    scene.camera = bpy.context.object
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 8
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (0, 0, 0.1, 1)


def render(folder: Path) -> NDArray[np.float32]:
    """Rows of linear RGB pixels."""
    os.environ.update(BLENDER_USER_RESOURCES=str(folder), XDG_CACHE_HOME=str(folder))
    import bpy  # type: ignore[import-not-found]
    import gpu  # type: ignore[import-not-found]

    choose_vulkan(Path(sysconfig.get_path("platlib"), "bpy", "__init__.so"))
    build_scene(bpy)
    scene = bpy.context.scene
    scene.render.engine, scene.eevee.taa_render_samples = "BLENDER_EEVEE", 1
    scene.render.resolution_x = scene.render.resolution_y = SIDE
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.render.filepath = str(folder / "frame.exr")
    bpy.ops.render.render(write_still=True)
    expect(gpu.platform.backend_type_get() == "VULKAN", "Blender draws with Vulkan")
    expect_softlane(gpu.platform.renderer_get())
    pixels = bpy.data.images.load(scene.render.filepath).pixels[:]
    return np.array(pixels, np.float32).reshape(SIDE, SIDE, 4)[..., :3]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        row = render(Path(folder))[SIDE // 2]
    sky, sun = np.array([0, 0, 0.1]), math.cos(math.pi / 4)
    expect_close("the sky", row[2], sky, 0.01)
    expect_close("the floor", row[24], (sun + sky) * FLOOR, 0.04)
    expect_close("the cube", row[64], (sun + sky) * CUBE, 0.04)
    expect_close("the shadow", row[96], sky * FLOOR, 0.04)


if __name__ == "__main__":
    main()
