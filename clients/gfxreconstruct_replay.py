"""GFXReconstruct: a frame that uses device addresses is captured, and replays to the same pixels."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from expectations import expect, expect_close, expect_softlane

SIDE = 64
SHADERS = {
    "frame.vert": """#version 450
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) readonly buffer Corners { vec4 values[6]; };
        layout(buffer_reference) readonly buffer Root { Corners corners; };
        layout(push_constant) uniform Push { Root root; };
        layout(location = 0) out vec4 shade;
        void main() {
            gl_Position = root.corners.values[2 * gl_VertexIndex];
            shade = root.corners.values[2 * gl_VertexIndex + 1];
        }""",
    "frame.frag": """#version 450
        layout(location = 0) in vec4 shade;
        layout(location = 0) out vec4 colour;
        void main() { colour = shade; }""",
}
CAPTURE = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_LUNARG_gfxreconstruct",
    "GFXRECON_CAPTURE_FILE": "capture.gfxr",
    "GFXRECON_CAPTURE_FRAMES": "2",
    "GFXRECON_MEMORY_TRACKING_MODE": "unassisted",
}


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def run(*command: str | Path, **variables: str) -> str:
            return subprocess.check_output(command, cwd=folder, env=os.environ | variables, text=True)

        run("cc", Path(__file__).resolve().with_name("gfxreconstruct_frame.c"), "-lvulkan", "-o", "frame")
        for file, text in SHADERS.items():
            (folder / file).write_text(text)
            run("glslangValidator", "--target-env", "vulkan1.2", file, "-o", f"{file}.spv")
        lines = run("./frame", *(f"{file}.spv" for file in SHADERS), "pixels", **CAPTURE).splitlines()
        expect_softlane(next((it.removeprefix("device ") for it in lines if it.startswith("device ")), ""))
        [capture] = folder.glob("*.gfxr")
        run("gfxrecon-replay", "--wsi", "headless", "--screenshot-all", capture)
        [screenshot] = folder.glob("*.bmp")
        drawn = np.fromfile(folder / "pixels", np.uint8).reshape(SIDE, SIDE, 4)
        # The rows of a BMP end the file, from the bottom up.
        replayed = np.fromfile(screenshot, np.uint8)[-drawn.size :].reshape(drawn.shape)[::-1]
    expect(drawn[0, 0, 2] > 240 and drawn[0, -2, 1] > 240 and drawn[-2, 0, 0] > 240, "the triangle is drawn")
    expect_close("the replayed frame", replayed[..., :3], drawn[..., :3])


if __name__ == "__main__":
    main()
