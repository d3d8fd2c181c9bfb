"""RenderDoc: a frame of vkcube is captured with no screen, and a pixel's history and shader are replayed.

RenderDoc's module is the distribution's, so this runs under the distribution's Python.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import renderdoc as rd  # type: ignore[import-not-found]
from expectations import expect, expect_close, expect_softlane
from x_server import x_server

SIDE = 200
# It only turns a hang into a failure.
PATIENCE_SECONDS = 120


def capture(folder: Path) -> str:
    """The path of a capture of one frame."""
    options = rd.GetDefaultCaptureOptions()
    arguments = f"--width {SIDE} --height {SIDE}"
    started = rd.ExecuteAndInject("/usr/bin/vkcube", "", arguments, [], str(folder / "frame"), options, False)
    expect(started.ident != 0, "vkcube starts under RenderDoc")
    target = rd.CreateTargetControl("", started.ident, "softlane", True)
    try:
        target.TriggerCapture(1)
        end = time.monotonic() + PATIENCE_SECONDS
        while target.Connected() and time.monotonic() < end:
            message = target.ReceiveMessage(None)
            if message.type == rd.TargetControlMessageType.NewCapture:
                return str(message.newCapture.path)
    finally:
        subprocess.run(["kill", str(target.GetPID())], check=False)
        target.Shutdown()
    raise SystemExit("WRONG no frame was captured")


def examine(replay: Any) -> None:
    [draw] = [it for it in replay.GetRootActions() if it.flags & rd.ActionFlags.Drawcall]
    replay.SetFrameEvent(draw.eventId, True)
    place = draw.outputs[0], SIDE // 2, SIDE // 2, rd.Subresource(), rd.CompType.Typeless
    shown = replay.PickPixel(*place).floatValue[:3]
    cleared, *fragments = replay.PixelHistory(*place)
    expect_close("the colour after the clear", cleared.postMod.col.floatValue[:3], [0.2] * 3, 0.01)
    [passed] = [it for it in fragments if it.Passed()]
    expect(passed.eventId == draw.eventId, "one fragment of the draw passes")
    expect_close("its output and the frame", passed.shaderOut.col.floatValue[:3], shown, 0.01)

    trace = replay.DebugPixel(SIDE // 2, SIDE // 2, rd.ReplayController.NoPreference, passed.primitiveID)
    steps = []
    while more := replay.ContinueDebug(trace.debugger):
        steps += more
    variables = [it.variables[0] for it in trace.sourceVars if it.signatureIndex == 0]
    [output] = [it.name for it in variables if it.type == rd.DebugVariableType.Variable]
    colours = [it.after for step in steps for it in step.changes if it.after.name == output]
    expect(len(steps) > 10 and bool(colours), f"its shader is stepped through in {len(steps)} steps")
    expect_close("the stepped output and the frame", colours[-1].value.f32v[:3], shown, 0.01)
    replay.FreeTrace(trace)


def main() -> None:
    rd.InitialiseReplay(rd.GlobalEnvironment(), [])
    with tempfile.TemporaryDirectory() as name, x_server(Path(name), SIDE, SIDE) as display:
        os.environ["DISPLAY"] = display
        file = rd.OpenCaptureFile()
        expect(file.OpenFile(capture(Path(name)), "", None).OK(), "the capture opens")
        result, replay = file.OpenCapture(rd.ReplayOptions(), None)
        expect(result.OK(), "the capture replays")
        chunks = replay.GetStructuredFile().chunks
        [device] = [it for it in chunks if it.name == "vkEnumeratePhysicalDevices"]
        expect_softlane(device.FindChild("physProps").FindChild("deviceName").AsString())
        examine(replay)
        replay.Shutdown()
        file.Shutdown()
    rd.ShutdownReplay()


if __name__ == "__main__":
    main()
