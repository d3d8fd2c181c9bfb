"""One process on one driver: its environment and its verdict."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# The second lets Zink take a device that is a CPU.
ZINK = {"MESA_LOADER_DRIVER_OVERRIDE": "zink", "LIBGL_ALWAYS_SOFTWARE": "1"}


@dataclass
class Result:
    status: str  # ok, wrong, error, crash, timeout or stopped
    value: float | None = None
    cpu: float | None = None  # only from a cold process
    detail: str = ""


def execute(command: Sequence[str | Path], env: dict[str, str], timeout: float) -> Result:
    """Run one workload process and read its verdict. Other output goes to stderr."""
    try:
        done = subprocess.run(command, env=env, timeout=timeout, text=True, errors="replace",
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
    except subprocess.TimeoutExpired:
        return Result("timeout", detail=f"no result after {timeout:g} s")
    verdict = None
    for line in done.stdout.splitlines():
        if match := re.fullmatch(r"yardstick (ok|wrong|error) (.*)", line):
            verdict = match
        elif line:
            print(line, file=sys.stderr)
    if done.returncode == -signal.SIGALRM:
        return Result("stopped", detail="it passed its limit")
    if done.returncode < 0:
        return Result("crash", detail=signal.strsignal(-done.returncode) or "")
    if verdict and verdict[1] != "ok":
        return Result(verdict[1], detail=verdict[2])
    if verdict and done.returncode == 0:
        value, *cpu = map(float, verdict[2].split())
        return Result("ok", value, cpu[0] if cpu else None)
    return Result("crash", detail=f"exit status {done.returncode}")


def driver_variables(manifest: str) -> dict[str, str]:
    """This process's variables, with only that driver in sight."""
    return dict(os.environ, VK_DRIVER_FILES=manifest, VK_ICD_FILENAMES=manifest,
                VK_LOADER_LAYERS_DISABLE="~implicit~")


def library_of(manifest: str) -> Path:
    """A bare name is left to the dynamic linker."""
    named = json.loads(Path(manifest).read_text())["ICD"]["library_path"]
    return Path(manifest).parent / named if "/" in named else Path(named)


def client_variables(manifest: str) -> dict[str, str]:
    """Mesa's GLX loads the system's xcb first, so a driver that brings a newer one needs it preloaded."""
    own = [library_of(manifest).with_name(name) for name in ("libxcb-dri3.so.0", "libxcb-present.so.0")]
    preloaded = [str(library) for library in own if library.exists()]
    return dict(driver_variables(manifest), LD_PRELOAD=" ".join([*preloaded, os.environ.get("LD_PRELOAD", "")]))


def workload_variables(manifest: str, binaries: Path) -> dict[str, str]:
    # The threads that compute the expected result must neither spin nor pin the driver's.
    return dict(driver_variables(manifest), YARDSTICK_SHADERS=str(binaries),
                OMP_WAIT_POLICY="passive", OMP_PROC_BIND="false")


@contextmanager
def empty_caches() -> Iterator[dict[str, str]]:
    """Yields the variables that turn the drivers' disk caches on, in a new folder."""
    with tempfile.TemporaryDirectory(prefix="yardstick-") as folder:
        yield {"MESA_SHADER_CACHE_DISABLE": "false", "MESA_SHADER_CACHE_DIR": folder,
               "SOFTLANE_CACHE": folder, "XDG_STATE_HOME": folder}
