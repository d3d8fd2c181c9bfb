"""The simulator, on traces small enough to follow by hand."""

import json
import random
import subprocess
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

from yardstick.simulator import Costs, predict
from yardstick.suites import BENCH
from yardstick.trace import Graph, Loop, TraceError, read_trace, span, work

FREE = Costs(steal=0, wake=0, wake_call=0)
# Strand, loop, strand, loop: the shape of two dependent dispatches.
TWO_DISPATCHES = {1: Loop([1], []), 2: Loop([10] * 4, [1]), 3: Loop([2], [2]), 4: Loop([5, 7], [3])}


def time(graph: Graph, cores: int, costs: Costs = FREE) -> float:
    return predict(graph, cores, costs).time


class Bounds(unittest.TestCase):
    def test_work_is_all_batches_and_span_the_longest_of_each_loop_in_a_chain(self) -> None:
        self.assertEqual((work(TWO_DISPATCHES), span(TWO_DISPATCHES)), (55, 20))
        self.assertEqual([time(TWO_DISPATCHES, cores) for cores in (1, 2, 3, 4, 64)], [55, 30, 30, 20, 20])

    def test_a_loop_waits_for_all_before_it_and_independent_ones_overlap(self) -> None:
        diamond = {1: Loop([1], []), 2: Loop([10], [1]), 3: Loop([4], [1, 1]), 4: Loop([1], [2, 3])}
        self.assertEqual((span(diamond), time(diamond, 2), time(diamond, 1)), (12, 12, 16))

    def test_a_missing_loop_has_ended_and_an_empty_one_still_orders(self) -> None:
        self.assertEqual(time({5: Loop([3], [4]), 6: Loop([], [5]), 7: Loop([2], [6])}, 2), 5)

    def test_loops_that_wait_for_each_other_are_refused(self) -> None:
        with self.assertRaisesRegex(TraceError, "wait for each other"):
            time({1: Loop([1], [2]), 2: Loop([1], [1])}, 2)

    def test_without_costs_no_core_idles_while_there_is_work(self) -> None:
        for seed in range(200):
            rng = random.Random(seed)
            graph = {number: Loop([rng.randint(1, 99) for _ in range(rng.randint(1, 20))],
                                  rng.sample(range(number), min(number, rng.randint(0, 2))))
                     for number in range(12)}
            cores = rng.choice([1, 2, 3, 16, 64])
            least = max(work(graph) / cores, span(graph))
            self.assertGreaterEqual(time(graph, cores), least, seed)
            # Graham's bound for any greedy schedule.
            self.assertLessEqual(time(graph, cores), work(graph) / cores + span(graph), seed)
            self.assertGreater(time(graph, cores, Costs()), least, seed)


class HandOver(unittest.TestCase):
    def test_each_halving_takes_a_steal(self) -> None:
        # One to take the loop, and three to reach the last of eight batches.
        self.assertEqual(time({1: Loop([100] * 8, [])}, 8, replace(FREE, steal=1, fan_out=8)), 104)

    def test_a_chain_stays_on_its_core(self) -> None:
        chain = {number: Loop([1], [number - 1]) for number in range(10)}
        self.assertEqual(time(chain, 4, replace(FREE, steal=1)), 11)

    def test_the_first_core_is_woken_and_so_is_a_program_that_has_waited_long(self) -> None:
        costs = replace(FREE, wake=30)
        self.assertEqual([time({1: Loop([length], [])}, 1, costs) for length in (10, 100)], [40, 160])

    def test_sleepers_are_woken_as_a_tree(self) -> None:
        def rounds(cores: int) -> float:
            graph = {number: Loop([1000], []) for number in range(cores)}
            return (time(graph, cores, replace(FREE, wake=30, fan_out=2)) - 1000 - 30) / 30

        self.assertEqual([rounds(cores) for cores in (1, 3, 4, 7, 8)], [1, 2, 3, 3, 4])

    def test_waking_costs_the_waker_even_if_the_sleeper_comes_too_late(self) -> None:
        graph, costs = {1: Loop([5, 5], [])}, replace(FREE, wake=30, wake_call=2)
        self.assertEqual([time(graph, cores, costs) for cores in (1, 2)], [40, 42])

    def test_a_core_sleeps_only_through_a_long_serial_stretch(self) -> None:
        def lost(stretch: float) -> float:
            graph = {1: Loop([130, 100], []), 2: Loop([stretch], [1]), 3: Loop([100, 100], [2])}
            return time(graph, 2, replace(FREE, wake=30)) - (30 + 130 + stretch + 100 + 30)

        self.assertEqual([lost(59), lost(61)], [0, 30])


def loop_event(process: int, number: int, after: list[int], submission: int) -> object:
    return {"ph": "i", "cat": "loop", "pid": process,
            "args": {"loop": number, "after": after, "submission": submission}}


def task_event(process: int, number: int, first: int, cpu: float) -> object:
    return {"ph": "X", "cat": "task", "pid": process, "dur": 1e9,
            "args": {"loop": number, "items": [first, first + 1], "cpu": cpu}}


class Files(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name, "trace.json")
        self.path.write_text(json.dumps({"traceEvents": [
            {"ph": "M", "pid": 7}, task_event(7, 1, 10, 3000), task_event(7, 1, 9, 1000), loop_event(7, 1, [], 1),
            loop_event(7, 2, [], 2), task_event(7, 2, 0, 2000), task_event(7, 99, 0, 5),
            loop_event(8, 1, [4], 1), task_event(8, 1, 0, 6)]}))

    def simulate(self, *options: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([BENCH / "simulate", self.path, "--cores", "4", *options],
                              capture_output=True, text=True, check=False)

    def test_batches_are_sorted_into_the_loops_of_their_process(self) -> None:
        self.assertEqual(read_trace(self.path), {7: {1: Loop([1000, 3000], [], 1), 2: Loop([2000], [], 2)},
                                                 8: {1: Loop([6], [4], 1)}})

    def test_submissions_can_be_chosen_and_run_in_turn(self) -> None:
        for options, expected in [((), (6, 3, 2)), (("--in-turn",), (6, 5, 1.2)),
                                  (("--submissions", "1"), (4, 3, 1.3)), (("--submissions", "2-"), (2, 2, 1))]:
            line, = json.loads(self.simulate("--json", *options).stdout)["processes"]["7"]
            self.assertEqual((line["work_ms"], line["span_ms"], round(line["speed_up"], 1)), expected)

    def test_the_table_says_what_it_assumes_and_leaves_out(self) -> None:
        self.assertRegex(self.simulate().stdout, r"(?s)speed-up.*a steal takes 0\.5.*memory bandwidth")

    def test_a_bad_trace_or_range_is_an_error(self) -> None:
        self.assertIn("none of these submissions", self.simulate("--submissions", "3-9").stderr)
        for text, complaint in [("[", "cannot be read"), ('{"traceEvents": [{"cat": "loop"}]}', "cannot be read"),
                                ('{"traceEvents": []}', "has no loops")]:
            self.path.write_text(text)
            done = self.simulate()
            self.assertEqual(done.returncode, 2)
            self.assertIn(complaint, done.stderr)
