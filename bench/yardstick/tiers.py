"""Workloads in cold processes: the default against `SOFTLANE_COMPILE=never` and `eager`, and the peers."""

import argparse
import json
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .options import choose
from .process import Result, empty_caches, execute, workload_variables
from .suites import BENCH, SUITES, build, tags
from .table import figure, print_rows

DEFAULT, NEVER, EAGER = "default", "never", "eager"
# The default may take this many times the better of the other two, and this much more.
BAR_FACTOR, BAR_MS = 1.5, 20


@dataclass
class Line:
    program: Path
    runs: int
    results: dict[str, Result] = field(default_factory=dict)

    def note(self, column: str, result: Result) -> None:
        """Keeps the best time, which any failure replaces."""
        old = self.results.get(column)
        if (old is None or old.status == "stopped" or has_failed(result)
                or (result.value and old.value and result.value < old.value)):
            self.results[column] = result

    def best(self, *columns: str) -> float | None:
        return min(filter(None, (self.results[c].value for c in columns if c in self.results)), default=None)

    def share_of_bar(self) -> float | None:
        """At most 1 if the default meets the bar."""
        default, other = self.best(DEFAULT), self.best(NEVER, EAGER)
        return default / (BAR_FACTOR * other + BAR_MS) if default and other else None

    def vs_peer(self, peers: list[str]) -> float | None:
        default, peer = self.best(DEFAULT), self.best(*peers)
        return peer / default if default and peer else None

    def passes(self) -> bool:
        share = self.share_of_bar()
        return share is not None and share <= 1 and not any(
            self.results[column].status in ("wrong", "crash") for column in (NEVER, EAGER))


def has_failed(result: Result) -> bool:
    return result.status not in ("ok", "stopped")


def compare_tiers(args: argparse.Namespace) -> bool:
    programs = find_programs([suite for suite in args.suite or SUITES if suite != "shaders"], args.only)
    return compare([Line(program, runs) for program in programs for runs in args.runs], (EAGER, NEVER), args)


def compare_shaders(args: argparse.Namespace) -> bool:
    return compare([Line(program, 1) for program in find_programs(["shaders"], args.only)], (NEVER, EAGER), args)


def find_programs(suites: list[str], only: str) -> list[Path]:
    folders = {suite: BENCH / "workloads" / suite for suite in suites}
    suite_of = {source.stem: suite for suite, folder in folders.items()
                for source in sorted(folder.glob("*.c")) if "no-runs" not in tags(source)}
    names = choose(list(suite_of), only)
    binaries = {suite: build(suite, folders[suite]) for suite in {suite_of[name] for name in names}}
    return [binaries[suite_of[name]] / name for name in names]


def compare(lines: list[Line], order: tuple[str, str], args: argparse.Namespace) -> bool:
    """`order` has the setting that is likely to win first. The other is stopped once it has lost."""
    subject, *peers = args.drivers
    for _ in range(args.rounds or 1):
        for line in lines:
            print(f"{line.program.name} x{line.runs}", file=sys.stderr)
            for setting in order:
                line.note(setting, measure(line, args.drivers[subject], setting, args.timeout))
            line.note(DEFAULT, measure(line, args.drivers[subject], DEFAULT, args.timeout))
            for peer in peers:
                line.note(peer, measure(line, args.drivers[peer], DEFAULT, args.timeout))

    passed = all(line.passes() for line in lines)
    if args.json:
        print(json.dumps({"driver": subject, "peers": peers, "cpus": args.cpus, "passed": passed,
                          "lines": [describe(line, peers) for line in lines]}, indent=2))
    else:
        print_table(lines, peers)
    return passed


def measure(line: Line, manifest: str, setting: str, timeout: float) -> Result:
    env = dict(workload_variables(manifest, line.program.parent), YARDSTICK_RUNS=str(line.runs))
    env.pop("SOFTLANE_COMPILE", None)
    if setting != DEFAULT:
        env["SOFTLANE_COMPILE"] = setting
        if limit := line.best(NEVER, EAGER):
            env["YARDSTICK_LIMIT_MS"] = str(limit)
    with empty_caches() as caches:
        return execute([line.program], env | caches, timeout)


def describe(line: Line, peers: list[str]) -> dict[str, object]:
    return {"name": line.program.name, "runs": line.runs, "share_of_bar": line.share_of_bar(),
            "vs_peer": line.vs_peer(peers),
            "results": {column: asdict(result) for column, result in line.results.items()}}


def cell(result: Result) -> str:
    if result.status == "ok":
        return f"{figure(result.value)} ({figure(result.cpu)})"
    return result.status.upper() if has_failed(result) else "slower"


def print_table(lines: list[Line], peers: list[str]) -> None:
    columns = [DEFAULT, NEVER, EAGER, *peers]
    print_rows([["ms (CPU ms)", "runs", *columns, "peer/default", "default/bar", ""]] + [
        [line.program.name, str(line.runs), *(cell(line.results[column]) for column in columns),
         figure(line.vs_peer(peers)), figure(line.share_of_bar()), "" if line.passes() else "FAIL"]
        for line in lines])
    for line in lines:
        for column, result in line.results.items():
            if has_failed(result):
                print(f"{line.program.name} x{line.runs} on {column}: {result.status}: {result.detail}")
    print(f"{sum(line.passes() for line in lines)} of {len(lines)} lines are within"
          f" {BAR_FACTOR} times the better of never and eager, plus {BAR_MS} ms")
