"""ggml, llama.cpp's library: matrix products of many shapes, against its CPU back end.

The argument is the folder in which llama.cpp is installed.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from expectations import expect, expect_close, expect_softlane

# As m, n and k. A LoRA adapter gives the thin ones.
SHAPES = (16, 128, 576), (32, 512, 2048), (8, 200, 256), (64, 64, 512), (200, 33, 256), (129, 1, 1024)
# A fault may be a race.
REPEATS = 4
# Of the squared difference, over the result's own square.
TOLERANCE = 5e-4


def build(prefix: Path, program: Path) -> None:
    source, libraries = Path(__file__).with_suffix(".c"), prefix / "lib"
    flags = [f"-I{prefix}/include", f"-L{libraries}", "-Xlinker", f"-rpath={libraries}"]
    flags += ["-lggml", "-lggml-base", "-lggml-cpu", "-lggml-vulkan"]
    subprocess.check_call(["cc", str(source), "-o", str(program), *flags])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "products"
        build(Path(sys.argv[1]).resolve(), program)
        sizes = [str(size) for shape in SHAPES for size in shape * REPEATS]
        log = subprocess.check_output([str(program), *sizes], text=True)
    device = re.search(r"^device (.*)", log, re.MULTILINE)
    expect_softlane(device[1] if device else "")
    errors = [float(error) for error in re.findall(r"^error (\S+)", log, re.MULTILINE)]
    expect(len(errors) == len(SHAPES) * REPEATS, "every product has run")
    for at, shape in enumerate(SHAPES):
        own = errors[at * REPEATS :][:REPEATS]
        expect_close(f"m, n, k = {shape}", own, [0] * REPEATS, TOLERANCE)


if __name__ == "__main__":
    main()
