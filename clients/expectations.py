"""Comparisons that print their verdict, and end the check if it is bad."""

import os
import sys

import numpy as np
from numpy.typing import ArrayLike


def expect(holds: bool, what: str) -> None:
    print(("ok    " if holds else "WRONG ") + what, flush=True)
    if not holds:
        sys.exit(1)


def expect_softlane(device_name: str) -> None:
    """A benchmark of other drivers gives the start of their names in CLIENT_DEVICE."""
    wanted = os.environ.get("CLIENT_DEVICE", "Softlane")
    expect(bool(device_name) and device_name.startswith(wanted), f"the client runs on {device_name!r}")


def expect_close(what: str, got: ArrayLike, wanted: ArrayLike, tolerance: float = 0) -> None:
    """The largest difference is within the tolerance, which a NaN never is."""
    left, right = np.asarray(got, np.float64), np.asarray(wanted, np.float64)
    error = float(np.abs(left - right).max()) if left.shape == right.shape else np.inf
    expect(error <= tolerance, f"{what}: largest error {error:.3g}, allowed {tolerance:.3g}")
