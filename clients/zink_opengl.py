"""Zink: the version of OpenGL that it offers, and glmark2's scenes against its reference pixels."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from expectations import expect, expect_softlane
from x_server import x_server

LEAST_VERSION = 4, 5
# Between them: depth, mip levels, lighting, blending, and drawing into a texture.
SCENES = "build", "texture:texture-filter=mipmap", "shading:shading=phong", "pulsar", "desktop"


def output(display: str, *command: str) -> str:
    variables = {**os.environ, "DISPLAY": display}
    return subprocess.check_output(command, env=variables, text=True)


def check_versions(report: str) -> None:
    renderer = re.search(r"OpenGL renderer string: zink[^(]*\((.*)", report)
    expect_softlane(renderer[1] if renderer else "")
    for profile in "core", "compat":
        found = re.search(rf"Max {profile} profile version: (\d+)\.(\d+)", report)
        version = (int(found[1]), int(found[2])) if found else (0, 0)
        expect(version >= LEAST_VERSION, f"the {profile} profile is OpenGL {version[0]}.{version[1]}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, x_server(Path(folder), 800, 600) as display:
        check_versions(output(display, "glxinfo", "-B"))
        scenes = [word for scene in SCENES for word in ("--benchmark", scene)]
        matches = output(display, "glmark2", "--validate", *scenes).count("Validation: Success")
    expect(matches == len(SCENES), f"{matches} of {len(SCENES)} scenes have the right pixels")


if __name__ == "__main__":
    main()
