"""The suites of workloads, and how they are built."""

import fcntl
import hashlib
import os
import platform
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .options import die

BENCH = Path(__file__).resolve().parent.parent
HOST = BENCH / "host"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "yardstick"
SHADER_SUFFIXES = (".comp", ".vert", ".tesc", ".tese", ".geom", ".mesh", ".frag",
                   ".rgen", ".rchit", ".rmiss", ".rahit", ".rint")
C_FLAGS = ["-std=gnu11", "-Wall", "-Wextra", "-Wno-missing-field-initializers"]
# Never used for linking, where -ffast-math would turn on flush-to-zero under the driver.
NATIVE_FLAGS = ["-O3", "-march=native", "-ffast-math", "-fopenmp"]


@dataclass
class Suite:
    harness: str  # host/main_HARNESS.c
    rounds: int = 3
    has_native: bool = False
    target: str = "vulkan1.1"
    # The files of host/ that no other suite compiles, and the libraries that they need.
    sources: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()


SUITES = {
    "compute": Suite("compute", has_native=True),
    "irregular": Suite("compute", has_native=True),
    "graphics": Suite("graphics"),
    "stages": Suite("stages"),
    "images": Suite("images"),
    "textures": Suite("images"),
    "rays": Suite("rays", has_native=True, target="vulkan1.2", sources=("rays.c",), libraries=("-lembree3",)),
    "latency": Suite("latency", rounds=5),
    "shaders": Suite("latency", rounds=1),
}


def tags(source: Path) -> list[str]:
    return " ".join(re.findall(r"^// yardstick: (.*)$", source.read_text(), re.MULTILINE)).split()


def is_own(source: Path) -> bool:
    return "own" in tags(source)


def for_means(sources: list[Path]) -> list[Path]:
    """The project's own workloads count only where there are no others."""
    return [source for source in sources if not is_own(source)] or sources


def build(suite: str, folder: Path) -> Path:
    """Build the programs and shaders of one suite, once, and return their folder."""
    compiler = os.environ.get("CC", "gcc")
    digest = hashlib.sha256(repr((suite, C_FLAGS, NATIVE_FLAGS, platform.machine())).encode())
    digest.update(tool(compiler, "-march=native", "-dM", "-E", "-xc", os.devnull).encode())
    digest.update(tool("glslangValidator", "--version").encode())
    for path in sorted(HOST.iterdir()) + sorted(folder.iterdir()):
        if path.is_file():
            digest.update(path.name.encode() + b"\0" + path.read_bytes())
    out = CACHE / f"{suite}-{digest.hexdigest()[:16]}"
    (out / "obj").mkdir(parents=True, exist_ok=True)

    foreign = {name for other in SUITES.values() for name in other.sources} - set(SUITES[suite].sources)
    library = [path for path in sorted(HOST.glob("*.c")) if not path.name.startswith("main_") and path.name not in foreign]
    main = HOST / f"main_{SUITES[suite].harness}.c"
    archive = out / "obj" / "host.a"

    def compile_c(source: Path, flags: list[str]) -> Path:
        target = out / "obj" / f"{source.parent.name}-{source.stem}.o"
        sys.stderr.write(tool(compiler, *C_FLAGS, *flags, f"-I{HOST}", "-c", source, "-o", target))
        return target

    def program(source: Path) -> None:
        code = compile_c(source, NATIVE_FLAGS if SUITES[suite].has_native else ["-O2"])
        threads = ["-fopenmp"] if SUITES[suite].has_native else []
        tool(compiler, code, archive, *threads, *SUITES[suite].libraries, "-lvulkan", "-lm", "-o", out / source.stem)

    def shader(source: Path) -> None:
        target = "vulkan1.2" if source.suffix == ".mesh" else SUITES[suite].target
        tool("glslangValidator", "--target-env", target, source, "-o", out / f"{source.name}.spv")

    with open(out / "lock", "w") as lock, ThreadPoolExecutor(os.cpu_count()) as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (out / "built").exists():
            print(f"building the {suite} suite", file=sys.stderr)
            tool("ar", "rcs", archive, *pool.map(lambda c: compile_c(c, ["-O2"]), [main, *library]))
            list(pool.map(program, folder.glob("*.c")))
            list(pool.map(shader, (p for p in folder.iterdir() if p.suffix in SHADER_SUFFIXES)))
            (out / "built").touch()
    return out


def tool(*command: str | Path) -> str:
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                              check=False)
    except FileNotFoundError:
        die(f"{command[0]} is not installed")
    if done.returncode:
        die(f"{' '.join(map(str, command))} failed:\n{done.stdout}")
    return done.stdout
