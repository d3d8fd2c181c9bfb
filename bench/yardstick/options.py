"""The options that every comparison of drivers has."""

import argparse
import fnmatch
import os
import sys
from pathlib import Path
from typing import NoReturn


def add_options(parser: argparse.ArgumentParser, timeout: float = 60) -> None:
    parser.add_argument("--icd", action="append", required=True, metavar="NAME=MANIFEST")
    parser.add_argument("--only", default="", metavar="NAME,...",
                        help="lines to run; * is a wildcard and ^NAME leaves one out")
    parser.add_argument("--cpus", type=int, metavar="N", help="confine every process to N CPUs")
    parser.add_argument("--rounds", type=int, metavar="N", help="processes per line and driver")
    parser.add_argument("--timeout", type=float, default=timeout, metavar="SECONDS", help="per process")
    parser.add_argument("--json", action="store_true", help="print JSON instead of the table")


def parse_options(parser: argparse.ArgumentParser, taken_names: tuple[str, ...] = ()) -> argparse.Namespace:
    """Adds `drivers`, the manifests by name. With --cpus, it confines this process and its children."""
    args = parser.parse_args()
    args.drivers = {}
    for entry in args.icd:
        name, _, manifest = entry.partition("=")
        if not name or not Path(manifest).is_file():
            parser.error(f"--icd {entry}: expected NAME=MANIFEST with an existing manifest")
        if name in taken_names or name in args.drivers:
            parser.error(f"--icd {entry}: the name {name!r} is taken")
        args.drivers[name] = os.path.abspath(manifest)
    if args.rounds is not None and args.rounds < 1:
        parser.error("--rounds must be at least 1")

    available = sorted(os.sched_getaffinity(0))
    if args.cpus is not None:
        if not 1 <= args.cpus <= len(available):
            parser.error(f"--cpus must be between 1 and {len(available)}")
        os.sched_setaffinity(0, available[:args.cpus])
        os.environ["LP_NUM_THREADS"] = str(args.cpus)
    args.cpus = args.cpus or len(available)
    return args


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("a count must be at least 1")
    return int(text)


def counts(text: str) -> list[int]:
    return [count(word) for word in text.split(",")]


def choose(names: list[str], only: str) -> list[str]:
    """The names that --only leaves."""
    patterns = [pattern for pattern in only.split(",") if pattern]
    for pattern in patterns:
        if not fnmatch.filter(names, pattern.removeprefix("^")):
            die(f"nothing matches {pattern!r}; there are {', '.join(names)}")
    wanted = [p for p in patterns if not p.startswith("^")] or ["*"]
    unwanted = [p[1:] for p in patterns if p.startswith("^")]
    chosen = [name for name in names
              if any(fnmatch.fnmatch(name, p) for p in wanted)
              and not any(fnmatch.fnmatch(name, p) for p in unwanted)]
    return chosen or die("--only leaves nothing")


def die(message: str) -> NoReturn:
    print(f"{Path(sys.argv[0]).name}: {message}", file=sys.stderr)
    sys.exit(2)
