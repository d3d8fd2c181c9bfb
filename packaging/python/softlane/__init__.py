"""Softlane, a Vulkan driver for machines with no GPU.

Call `select()` before anything starts Vulkan.
"""

import ctypes
import json
import os
import subprocess
from pathlib import Path

__all__ = ["COMMAND", "select"]

COMMAND = Path(__file__).resolve().parent / "native" / "bin" / "softlane"


def select() -> None:
    """Make Softlane the only Vulkan driver of this process and its children, as `softlane exec` does.

    Raises RuntimeError, and changes nothing, if that cannot work.
    """
    try:
        ctypes.CDLL("libvulkan.so.1")
    except OSError as error:
        raise RuntimeError(
            "Softlane needs the Vulkan loader: install libvulkan1 (Debian, Ubuntu) or vulkan-loader (Fedora, RHEL)"
        ) from error
    done = subprocess.run([COMMAND, "env", "--format", "json"], capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.strip())
    for name, value in json.loads(done.stdout).items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
