"""The figures that `scaling` derives, and how it runs processes together."""

import runpy
import sys
import tempfile
import unittest

from yardstick.process import execute_together
from yardstick.simulator import Prediction
from yardstick.suites import BENCH

SCALING = runpy.run_path(str(BENCH / "scaling"))


def line(name: str, **figures: object) -> object:
    return SCALING["Line"](BENCH / "workloads" / "graphics" / f"{name}.c", **figures)


class Figures(unittest.TestCase):
    def test_a_speed_up_is_against_one_core_and_cpu_time_against_the_plain_run(self) -> None:
        lit = line("lit", real={1: 8, 2: 4}, cpu={"plain": 2, "64 threads": 8},
                   predicted={1: Prediction(8, 8, 8), 16: Prediction(12, 1, 1)})
        means = SCALING["geometric_means"]([lit])
        self.assertEqual({column: round(mean, 9) for column, mean in means.items()},
                         {"real 2": 2, "predicted 16": 8, "CPU, 64 threads": 4})

    def test_a_mean_leaves_out_the_projects_own_workloads_and_needs_all_others(self) -> None:
        lines = [line("lit", real={1: 2, 2: 1}), line("draws", real={1: 8, 2: 1}), line("queries", real={1: 1, 2: 1})]
        self.assertAlmostEqual(SCALING["geometric_means"](lines)["real 2"], 4)
        self.assertEqual(SCALING["geometric_means"]([*lines, line("fill", error="crash")]), {})

    def test_the_cost_of_queries_needs_both_workloads(self) -> None:
        draws, queries = line("draws", real={1: 8, 2: 4}), line("queries", real={1: 10, 2: 6})
        self.assertEqual([SCALING["cost_of_queries"](lines) for lines in ([draws, queries], [draws], [queries])],
                         [{1: 1.25, 2: 1.5}, {}, {}])


class Together(unittest.TestCase):
    def test_no_process_goes_on_until_all_are_ready(self) -> None:
        program = ("import os; open(f'{os.environ[\"FOLDER\"]}/{os.getpid()}', 'w');"
                   "os.close(int(os.environ['YARDSTICK_READY'])); os.read(0, 1);"
                   "print('yardstick note bits ab\\nyardstick ok', len(os.listdir(os.environ['FOLDER'])), 5)")
        with tempfile.TemporaryDirectory() as folder:
            results = execute_together([sys.executable, "-c", program], {"FOLDER": folder}, 60, 3)
        self.assertEqual([(it.value, it.cpu, it.notes) for it in results], [(3, 5, {"bits": "ab"})] * 3)
