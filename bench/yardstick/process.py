"""One process on one driver: its environment and its verdict."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

# The second lets Zink take a device that is a CPU.
ZINK = {"MESA_LOADER_DRIVER_OVERRIDE": "zink", "LIBGL_ALWAYS_SOFTWARE": "1"}


@dataclass
class Result:
    status: str  # ok, wrong, error, crash, timeout or stopped
    value: float | None = None
    cpu: float | None = None  # only from a process that is told its number of runs
    detail: str = ""
    notes: dict[str, str] = field(default_factory=dict)


def execute(command: Sequence[str | Path], env: dict[str, str], timeout: float) -> Result:
    """Run one workload process and read its verdict. Other output goes to stderr."""
    try:
        done = subprocess.run(command, env=env, timeout=timeout, text=True, errors="replace",
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
    except subprocess.TimeoutExpired:
        return Result("timeout", detail=f"no result after {timeout:g} s")
    return read_verdict(done.stdout, done.returncode)


def execute_together(command: Sequence[str | Path], env: dict[str, str], timeout: float, copies: int) -> list[Result]:
    """With YARDSTICK_WARM_RUNS, the copies start their timed runs together: when all have closed a pipe."""
    reader, writer = os.pipe()
    deadline = time.monotonic() + timeout
    with ExitStack() as stack:
        children = []
        for _ in range(copies):
            child = subprocess.Popen(command, env=env | {"YARDSTICK_READY": str(writer)}, pass_fds=[writer],
                                     stdin=reader, stdout=subprocess.PIPE, text=True, errors="replace")
            children.append(stack.enter_context(child))
            stack.callback(child.kill)
        os.close(reader)
        os.close(writer)
        try:
            return [read_verdict(child.communicate(timeout=deadline - time.monotonic())[0], child.returncode)
                    for child in children]
        except subprocess.TimeoutExpired:
            return [Result("timeout", detail=f"no result after {timeout:g} s")]


def read_verdict(output: str, status: int) -> Result:
    verdict, notes = None, {}
    for line in output.splitlines():
        if match := re.fullmatch(r"yardstick (ok|wrong|error) (.*)", line):
            verdict = match
        elif match := re.fullmatch(r"yardstick note (\w+) (.*)", line):
            notes[match[1]] = match[2]
        elif line:
            print(line, file=sys.stderr)
    if status == -signal.SIGALRM:
        return Result("stopped", detail="it passed its limit")
    if status < 0:
        return Result("crash", detail=signal.strsignal(-status) or "")
    if verdict and verdict[1] != "ok":
        return Result(verdict[1], detail=verdict[2])
    if verdict and status == 0:
        value, *cpu = map(float, verdict[2].split())
        return Result("ok", value, cpu[0] if cpu else None, notes=notes)
    return Result("crash", detail=f"exit status {status}")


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
