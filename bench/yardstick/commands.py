"""Real programs from an empty cache, by the time that they spend in each driver."""

import argparse
import json
import shlex
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from . import clients
from .meter import Reading, run_metered
from .options import choose, die
from .process import empty_caches
from .table import figure, print_rows

# The driver under test must be this many times as fast as its fastest peer, by both of its times.
BAR = 2


@dataclass
class Line:
    command: list[str]
    readings: dict[str, Reading] = field(default_factory=dict)

    def note(self, driver: str, reading: Reading) -> None:
        """Keeps the round with the least wall time in the driver, which any failure replaces."""
        old = self.readings.get(driver)
        if old is None or reading.failure or (not old.failure and reading.driver_wall < old.driver_wall):
            self.readings[driver] = reading

    def ratios(self) -> tuple[float, float] | None:
        """Of the fastest peer's wall and CPU time in the driver, to those of the first driver."""
        subject, *others = self.readings.values()
        peers = [peer for peer in others if not peer.failure]
        if subject.failure or not peers:
            return None
        return (min(peer.driver_wall for peer in peers) / subject.driver_wall,
                min(peer.driver_cpu for peer in peers) / subject.driver_cpu)

    def passes(self) -> bool:
        subject, *_ = self.readings.values()
        return not subject.failure and min(self.ratios() or (BAR,)) >= BAR


def compare_clients(args: argparse.Namespace) -> bool:
    return compare({name: Line(clients.install(name)) for name in choose(list(clients.ALL), args.only)}, args)


def compare_commands(args: argparse.Namespace) -> bool:
    lines: dict[str, Line] = {}
    for text in args.commands:
        try:
            command = shlex.split(text)
        except ValueError as error:
            die(f"{text}: {error}")
        name = Path(command[0]).name if command else die("a command is empty")
        lines[text if name in lines else name] = Line(command)
    return compare({name: lines[name] for name in choose(list(lines), args.only)}, args)


def compare(lines: dict[str, Line], args: argparse.Namespace) -> bool:
    for _ in range(args.rounds or 1):
        for name, line in lines.items():
            for driver, manifest in args.drivers.items():
                print(f"{name} on {driver}", file=sys.stderr)
                with empty_caches() as caches:
                    if args.warm:
                        run_metered(line.command, manifest, caches, args.timeout)
                    line.note(driver, run_metered(line.command, manifest, caches, args.timeout))

    passed = all(line.passes() for line in lines.values())
    if args.json:
        subject, *peers = args.drivers
        print(json.dumps({"driver": subject, "peers": peers, "cpus": args.cpus, "passed": passed,
                          "lines": [describe(name, line) for name, line in lines.items()]}, indent=2))
    else:
        print_table(lines)
    return passed


def describe(name: str, line: Line) -> dict[str, object]:
    wall, cpu = line.ratios() or (None, None)
    return {"name": name, "wall_vs_peer": wall, "cpu_vs_peer": cpu,
            "results": {driver: asdict(reading) for driver, reading in line.readings.items()}}


def print_table(lines: dict[str, Line]) -> None:
    rows = [["ms", "driver", "whole", "CPU", "calls", "in driver", "CPU", "peer/this", "CPU", ""]]
    failures = []
    for name, line in lines.items():
        verdict = [*map(figure, line.ratios() or (None, None)), "" if line.passes() else "FAIL"]
        for driver, reading in line.readings.items():
            rows.append([name, driver, figure(reading.wall), figure(reading.cpu), str(reading.calls),
                         figure(reading.driver_wall), figure(reading.driver_cpu), *verdict])
            verdict = [""] * len(verdict)
            if reading.failure:
                failures.append(f"{name} on {driver}: {reading.failure}")
    print_rows(rows)
    for failure in failures:
        print(failure)
