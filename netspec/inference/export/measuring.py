"""The figures of an exported file."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import NamedTuple

from netspec.inference.export.examples import batches
from netspec.inference.export.formats import Batch, Runner
from netspec.inference.test_data import TestData
from netspec.runs.folder import Run
from netspec.tasks import main_task
from netspec.tasks.scores import Score
from netspec.tasks.sheets import Sheet

_FEWEST_CALLS, _MOST_CALLS, _SECONDS = 3, 200, 0.2


class Export(NamedTuple):
    """An exported file, as it did in its runtime."""

    path: Path
    runtime: str
    dtype: str
    bytes: int
    max_difference: float
    """From the source model, over all outputs."""
    latency_ms: float
    """The median time for one example, on this machine's CPU."""
    score: Score | None
    """On the test part, if there is one."""
    source_score: Score | None
    test_examples: int
    calibration_examples: int
    description: Path
    """The file that holds the class names and the preprocessing."""
    notes: tuple[str, ...]

    @property
    def accuracy(self) -> float | None:
        """None also for a regression."""
        return self.score.accuracy if self.score else None

    @property
    def source_accuracy(self) -> float | None:
        return self.source_score.accuracy if self.source_score else None


def latency_ms(runner: Runner, batch: Batch) -> float:
    one = [each[:1] for each in batch]
    runner(one)  # a runtime sets itself up for a new size
    times: list[float] = []
    while len(times) < _FEWEST_CALLS or (len(times) < _MOST_CALLS and sum(times) < _SECONDS):
        start = perf_counter()
        runner(one)
        times.append(perf_counter() - start)
    return 1000 * median(times)


def scores(runners: Sequence[Runner], run: Run, test: TestData) -> list[Score]:
    """Of each runner's main output."""
    tasks, main = [task.as_saved() for task in test.tasks], main_task(test.tasks)
    sheets = [Sheet(tasks[main]) for _ in runners]
    for inputs, labels in batches(run, test.part, tasks):
        for runner, sheet in zip(runners, sheets, strict=True):
            sheet.add(tasks[main].scores(runner(inputs)[main]), labels[main])
    return [sheet.score() for sheet in sheets]
