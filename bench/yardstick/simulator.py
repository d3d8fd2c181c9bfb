"""Replays loops on simulated cores that steal work as the driver's do. Times are in microseconds."""

import heapq
import itertools
from collections import defaultdict, deque
from dataclasses import dataclass, field

from .trace import Graph, predecessors, span, work

LEFT_OUT = "memory bandwidth, shared caches and hyper-threads, contention, and the program's own time"


@dataclass(frozen=True)
class Costs:
    steal: float = 0.5  # to take work that another core has left
    spin: float = 60  # how long an idle core looks for work before it sleeps
    wake: float = 30  # until a sleeper runs again
    wake_call: float = 2  # what the core that wakes it loses
    fan_out: int = 8  # how many sleepers a core wakes before it goes on with its own batch

    def __str__(self) -> str:
        return (f"a steal takes {self.steal:g} µs; an idle core sleeps after {self.spin:g} µs; waking takes"
                f" {self.wake:g} µs, costs the waker {self.wake_call:g} µs, and fans out by {self.fan_out}")


@dataclass(frozen=True)
class Prediction:
    work: float
    span: float
    time: float

    def then(self, other: "Prediction") -> "Prediction":
        return Prediction(self.work + other.work, self.span + other.span, self.time + other.time)


def predict(graph: Graph, cores: int, costs: Costs) -> Prediction:
    """From a program that submits to sleeping cores, until it hears that all has ended."""
    longest = span(graph)
    end = Machine(graph, cores, costs).run()
    # The program waits as an idle core does.
    return Prediction(work(graph), longest, end + (costs.wake if end > costs.spin else 0))


@dataclass
class Part:
    """Some batches of a loop."""

    loop: int
    batches: range


@dataclass
class Core:
    left: deque[Part] = field(default_factory=deque)  # it takes the newest itself, and a thief the oldest
    stolen: Part | None = None
    running: int | None = None  # the loop of its batch
    is_called: bool = False  # it has been told of work, and has not looked yet


class Machine:
    """Each core is idle, or has one event: the time at which it next acts."""

    def __init__(self, graph: Graph, cores: int, costs: Costs) -> None:
        self.costs = costs
        self.batches = {number: loop.batches or [0] for number, loop in graph.items()}
        self.unfinished = {number: len(batches) for number, batches in self.batches.items()}
        self.awaited = predecessors(graph)
        self.successors: dict[int, list[int]] = defaultdict(list)
        for number in sorted(graph):
            for other in self.awaited[number]:
                self.successors[other].append(number)
        # Loops that are ready, and that no core has.
        self.shared = deque(self.whole(number) for number in sorted(graph) if not self.awaited[number])
        self.on_offer = len(self.shared)  # parts there, and parts that cores have left
        self.called = 0
        self.cores = [Core() for _ in range(cores)]
        # With the time at which each falls asleep. The one that does so last is last.
        self.idle = [(0.0, index) for index in reversed(range(cores))]
        self.events: list[tuple[float, int, int]] = []
        self.serial = itertools.count()
        self.end = 0.0

    def run(self) -> float:
        """Returns when the last batch ends."""
        self.call_next_idle(self.costs.wake)
        while self.events:
            now, _, index = heapq.heappop(self.events)
            self.act(index, now)
        return self.end

    def act(self, index: int, now: float) -> None:
        core = self.cores[index]
        self.called -= core.is_called
        core.is_called = False
        if core.running is not None:
            self.end_batch(core, core.running)
            core.running, self.end = None, now
        if core.stolen:
            part, core.stolen = core.stolen, None
            self.begin_batch(index, part, now)
        elif core.left:
            self.on_offer -= 1
            self.begin_batch(index, core.left.pop(), now)
        elif self.on_offer:
            core.stolen = self.steal(index)
            self.schedule(index, now + self.costs.steal)
        else:
            self.idle.append((now + self.costs.spin, index))

    def begin_batch(self, index: int, part: Part, now: float) -> None:
        """Runs the first batch, and leaves the upper half of the part, of what remains, and so on."""
        core, batches = self.cores[index], part.batches
        while len(batches) > 1:
            middle = (len(batches) + 1) // 2
            core.left.append(Part(part.loop, batches[middle:]))
            self.on_offer += 1
            batches = batches[:middle]
        core.running = part.loop
        self.schedule(index, self.call_for_help(now) + self.batches[part.loop][batches[0]])

    def end_batch(self, core: Core, loop: int) -> None:
        """Whoever ends a loop goes on with the first loop that this makes ready."""
        self.unfinished[loop] -= 1
        if self.unfinished[loop]:
            return
        for successor in self.successors[loop]:
            self.awaited[successor].remove(loop)
            if not self.awaited[successor]:
                (self.shared if core.left else core.left).append(self.whole(successor))
                self.on_offer += 1

    def steal(self, thief: int) -> Part:
        """A loop that has begun comes before a new one."""
        victims = (core.left for core in self.cores[thief:] + self.cores[:thief] if core.left)
        self.on_offer -= 1
        return next(victims, self.shared).popleft()

    def call_for_help(self, now: float) -> float:
        """Calls a core for each part on offer, those that spin first. Returns when the caller can go on."""
        woken = 0
        while self.idle and self.called < self.on_offer:
            sleeps_from, _ = self.idle[-1]
            if now < sleeps_from:
                self.call_next_idle(now)
            elif woken < self.costs.fan_out:
                self.call_next_idle(now + self.costs.wake)
                now, woken = now + self.costs.wake_call, woken + 1
            else:
                break
        return now

    def call_next_idle(self, arrival: float) -> None:
        _, index = self.idle.pop()
        self.cores[index].is_called = True
        self.called += 1
        self.schedule(index, arrival)

    def schedule(self, index: int, time: float) -> None:
        heapq.heappush(self.events, (time, next(self.serial), index))

    def whole(self, loop: int) -> Part:
        return Part(loop, range(len(self.batches[loop])))
