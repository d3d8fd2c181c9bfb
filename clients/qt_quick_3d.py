"""Qt Quick 3D: one frame with shadows and ambient occlusion, checked at known pixels."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from expectations import expect, expect_close, expect_softlane
from numpy.typing import NDArray
from x_server import x_server

WIDTH, HEIGHT = 640, 480


def draw() -> NDArray[np.int64]:
    """Rows of RGB pixels. A window that is never shown draws exactly one frame when it is grabbed."""
    from PySide6 import QtCore, QtGui, QtQuick  # type: ignore[import-not-found]

    log: list[str] = []
    QtCore.qInstallMessageHandler(lambda kind, context, text: log.append(text))
    application = QtGui.QGuiApplication([])
    view = QtQuick.QQuickView(QtCore.QUrl.fromLocalFile(Path(__file__).with_suffix(".qml")))
    image = view.grabWindow().convertToFormat(QtGui.QImage.Format.Format_RGB888)
    del view
    application.shutdown()
    if image.isNull():
        print(*log, sep="\n")
    expect(not image.isNull(), "Qt draws a frame")
    names = (line.split("'")[1] for line in log if line.startswith("Physical device 0"))
    expect_softlane(next(names, ""))
    return np.frombuffer(image.constBits(), np.uint8).reshape(HEIGHT, WIDTH, 3).astype(np.int64)


def check(frame: NDArray[np.int64]) -> None:
    background, floor, shadow = frame[10, 10], frame[380, 480], frame[240, 430]
    cube, sphere = frame[240, 320], frame[124, 141]
    expect_close("the background is blue", background, (0, 0, 255), 1)
    expect(floor.min() > 180 and np.ptp(floor) < 3, f"the floor is light grey: {floor}")
    expect(cube[0] > 180 and cube[1:].max() < 60, f"the cube is red: {cube}")
    expect(sphere[1] > 150 and sphere[::2].max() < 100, f"the sphere is green: {sphere}")
    expect(0 < shadow.max() < floor.min() / 2, f"the cube casts a shadow: {shadow}")
    foot = frame[350, 196:210, 1].min()
    expect(foot < floor[1] - 40, f"the floor is darker at the foot of the step: {foot}")


def main() -> None:
    if sys.argv[1:] == ["draw"]:
        check(draw())
        return
    # Qt must let go of the X server before that ends.
    with tempfile.TemporaryDirectory() as folder, x_server(Path(folder), WIDTH, HEIGHT) as display:
        variables = {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb", "XDG_CACHE_HOME": folder}
        variables |= {"QSG_RHI_BACKEND": "vulkan", "QSG_INFO": "1"}
        sys.exit(subprocess.call([sys.executable, __file__, "draw"], env=os.environ | variables))


if __name__ == "__main__":
    main()
