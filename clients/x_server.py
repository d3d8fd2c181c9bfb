"""An X server with no monitor, for the clients that open a window."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def x_server(folder: Path, width: int, height: int) -> Iterator[str]:
    """Yields the name of a display whose screen is a file in the folder."""
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-fbdir", str(folder)]
    command += ["-screen", "0", f"{width}x{height}x24"]
    with subprocess.Popen(command, text=True, stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            yield ":" + server.stdout.readline().strip()
        finally:
            server.terminate()
