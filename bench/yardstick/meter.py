"""Runs any command on a driver, and tells the time in the driver from the command's own."""

import hashlib
import json
import os
import resource
import signal
import struct
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .process import client_variables, library_of
from .suites import BENCH, C_FLAGS, CACHE, tool

SOURCES = BENCH / "meter"
# As `Totals` in meter.c.
TOTALS = struct.Struct("3q")
SHOWN_LINES = 10


@dataclass
class Reading:
    """The times are in milliseconds."""

    driver_wall: float
    driver_cpu: float
    calls: int
    wall: float
    cpu: float
    failure: str


def run_metered(command: list[str], manifest: str, variables: dict[str, str], timeout: float) -> Reading:
    """`{manifest}` in the command becomes the manifest that leads to the driver through the meter."""
    built = build_meter()
    with tempfile.TemporaryDirectory(prefix="yardstick-") as folder:
        totals, metered = Path(folder, "totals"), Path(folder, "manifest.json")
        totals.write_bytes(bytes(TOTALS.size))
        contents = json.loads(Path(manifest).read_text())
        contents["ICD"]["library_path"] = str(built / "driver.so")
        metered.write_text(json.dumps(contents))
        env = client_variables(manifest) | variables
        env.update(VK_DRIVER_FILES=str(metered), VK_ICD_FILENAMES=str(metered), METER_TOTALS=str(totals),
                   METER_DRIVER=str(library_of(manifest)), LD_PRELOAD=f"{built}/meter.so {env['LD_PRELOAD']}")

        start, cpu_before = time.monotonic(), children_cpu_seconds()
        failure = run([word.replace("{manifest}", str(metered)) for word in command], env, timeout)
        wall, cpu = time.monotonic() - start, children_cpu_seconds() - cpu_before
        wall_ns, cpu_ns, calls = TOTALS.unpack(totals.read_bytes())
    failure = failure or ("" if calls else "it never called the driver")
    return Reading(wall_ns / 1e6, cpu_ns / 1e6, calls, wall * 1e3, cpu * 1e3, failure)


def run(command: list[str], env: dict[str, str], timeout: float) -> str:
    """Returns what went wrong, if anything did."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            child = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                     start_new_session=True)
        except OSError as error:
            return str(error)
        try:
            failure = f"exit status {child.returncode}" if child.wait(timeout) else ""
        except subprocess.TimeoutExpired:
            failure = f"no result after {timeout:g} s"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGTERM)
            child.wait()
        log.seek(0)
        return failure and "\n    ".join([failure, *log.read().splitlines()[-SHOWN_LINES:]])


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def build_meter() -> Path:
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(SOURCES.iterdir())))
    out = CACHE / f"meter-{digest.hexdigest()[:16]}"
    if not (out / "built").exists():
        out.mkdir(parents=True, exist_ok=True)
        shared = [os.environ.get("CC", "gcc"), *C_FLAGS, "-O2", "-shared", "-fPIC", "-pthread",
                  "-Wl,-Bsymbolic,-z,nodelete"]
        tool(*shared, SOURCES / "meter.c", "-ldl", "-o", out / "meter.so")
        tool(*shared, SOURCES / "driver.c", out / "meter.so", "-ldl", "-o", out / "driver.so")
        (out / "built").touch()
    return out
