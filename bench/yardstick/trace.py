"""The loops in a trace of `softlane exec --profile-trace`. Times are in microseconds."""

import json
from collections import defaultdict
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path


class TraceError(Exception):
    pass


@dataclass
class Loop:
    batches: list[float]  # the CPU time of each, in the order of their items
    after: list[int]  # the loops that must end first; one that is missing has ended
    submission: int = 0


Graph = dict[int, Loop]


def read_trace(path: Path) -> dict[int, Graph]:
    """The loops of each process, by its id."""
    graphs: dict[int, Graph] = defaultdict(dict)
    try:
        events = json.loads(path.read_bytes())["traceEvents"]
        for event in events:
            if event.get("cat") == "loop":
                args = event["args"]
                graphs[event["pid"]][args["loop"]] = Loop([], list(args["after"]), int(args["submission"]))
        tasks = [event for event in events if event.get("cat") == "task"]
        for task in sorted(tasks, key=lambda task: task["args"]["items"]):
            # A recording that has run out of room may have a batch without its loop.
            if loop := graphs.get(task["pid"], {}).get(task["args"]["loop"]):
                loop.batches.append(float(task["args"]["cpu"]))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise TraceError(f"{path} cannot be read as a trace of Softlane's: {error!r}") from error
    if not graphs:
        raise TraceError(f"{path} has no loops")
    return dict(graphs)


def by_submission(graph: Graph) -> dict[int, Graph]:
    parts: dict[int, Graph] = defaultdict(dict)
    for number, loop in graph.items():
        parts[loop.submission][number] = loop
    return dict(sorted(parts.items()))


def predecessors(graph: Graph) -> dict[int, set[int]]:
    return {number: {other for other in loop.after if other in graph} for number, loop in graph.items()}


def work(graph: Graph) -> float:
    """The time on one core, with nothing but the batches."""
    return sum(sum(loop.batches) for loop in graph.values())


def span(graph: Graph) -> float:
    """The time on as many cores as there are batches, with nothing but the batches."""
    before = predecessors(graph)
    ends: dict[int, float] = {}
    try:
        for number in TopologicalSorter(before).static_order():
            start = max((ends[other] for other in before[number]), default=0)
            ends[number] = start + max(graph[number].batches, default=0)
    except CycleError as error:
        raise TraceError(f"these loops wait for each other: {error.args[1]}") from error
    return max(ends.values(), default=0)
