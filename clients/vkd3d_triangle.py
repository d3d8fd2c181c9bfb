"""vkd3d: the Direct3D 12 triangle demo in an X window, with its interpolated colours checked."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from expectations import expect, expect_close, expect_softlane
from numpy.typing import NDArray
from x_server import x_server

# Of the demo's window, and so of the screen.
WIDTH, HEIGHT = 640, 480
# It only turns a hang into a failure.
PATIENCE_SECONDS = 120


def screen(folder: Path) -> NDArray[np.uint8]:
    """Rows of RGB pixels."""
    pixels = (folder / "Xvfb_screen0").read_bytes()[-WIDTH * HEIGHT * 4 :]
    return np.frombuffer(pixels, np.uint8).reshape(HEIGHT, WIDTH, 4)[..., 2::-1]


def first_frame(folder: Path) -> NDArray[np.uint8]:
    log_path = folder / "log"
    with x_server(folder, WIDTH, HEIGHT) as display, log_path.open("w") as log:
        variables = {**os.environ, "DISPLAY": display, "VKD3D_DEBUG": "trace"}
        with subprocess.Popen(["vkd3d-triangle"], env=variables, stderr=log) as demo:
            end = time.monotonic() + PATIENCE_SECONDS
            while (
                not screen(folder)[-1, -1].any() and demo.poll() is None and time.monotonic() < end
            ):
                time.sleep(0.1)
            frame, is_running = screen(folder), demo.poll() is None
            demo.kill()
    lines = log_path.read_text(errors="replace").splitlines()
    if not is_running:
        print(*lines[-15:], sep="\n")
    expect(is_running, "the demo keeps running")
    names = (line.split("Device name: ")[1] for line in lines if "Device name: " in line)
    expect_softlane(next(names, ""))
    return frame


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        frame = first_frame(Path(folder))
    for x, y in (5, 5), (634, 474), (260, 200), (380, 200), (320, 325):
        expect_close(f"background at {x},{y}", frame[y, x], (0, 51, 102), 1)
    # The corners are red at 320,160, green at 400,320 and blue at 240,320.
    for x, y in (320, 170), (320, 240), (255, 312), (385, 312):
        down, across = (y + 0.5 - 160) / 160, (x + 0.5 - 320) / 160
        weights = 1 - down, down / 2 + across, down / 2 - across
        expect_close(f"triangle at {x},{y}", frame[y, x], [255 * weight for weight in weights], 2)


if __name__ == "__main__":
    main()
