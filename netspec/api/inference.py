"""Using a finished run."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from netspec.analysis import Analysis
from netspec.api.devices import Location, check_choice, running, unheard, watcher
from netspec.data.readers.arrays import Arrays
from netspec.data.sources import Source, is_there, name_of, source_of
from netspec.diagnostics import DataError, TrainingError
from netspec.inference.queries import Asked, Wishes, check_targets, queries
from netspec.inference.test_data import TestData, load_test_data
from netspec.limits import own_recursion_limit
from netspec.runs.folder import Run
from netspec.runs.matching import match
from netspec.runs.results import Evaluation
from netspec.runs.weight_files import read_weights
from netspec.tasks import Task, main_task
from netspec.tasks.scores import Prediction
from netspec.training.engines import Engine, Request, start_engine
from netspec.training.events import Event, Listener, Note, Predicting, Unreadable
from netspec.training.hardware import DEVICES

if TYPE_CHECKING:
    from netspec.inference.predictor import Predictor

_A_REPORT = 100


@own_recursion_limit()
def evaluate(
    run: Location,
    /,
    *,
    data: Location | Arrays | None = None,
    label_column: str | None = None,
    unseen: bool = False,
    device: str = "auto",
    progress: Listener = unheard,
    own_process: bool = False,
) -> Evaluation:
    """Score a finished run on the test part of its own data, or of `data`.

    Other data that has no parts is scored whole, but for what the model has met in training.
    `unseen` vouches for the data, where a run of format 1 can no longer tell what it has met.
    """
    finished = _finished(run, device)
    source = None if data is None else source_of(data)
    test = scored_data(finished, source, label_column, progress, unseen)
    name = finished.record.data if source is None else name_of(source)
    request = Request(device, own_process=own_process)
    with _predicting(finished, test.tasks, request) as (predictor, engine):
        from netspec.inference import evaluation

        return evaluation.evaluate(predictor, engine, test.part, name, test.left_out)


def scored_data(
    run: Run,
    source: Source | None,
    label_column: str | None,
    progress: Listener,
    unseen: bool = False,
) -> TestData:
    """Of `source`, or else of the run's own data."""
    record = run.record
    if source is None and not is_there(record.data):
        message = f"the run's data is no longer at {record.data}"
        raise DataError(message, help="give its new place, or other data, with --data")
    if label_column is None and (source is None or name_of(source) == record.data):
        label_column = record.options.label_column
    test = load_test_data(
        run, record.data if source is None else source, label_column, watcher(progress), unseen
    )
    for note in test.notes:
        progress(Note(note))
    return test


@own_recursion_limit()
def predict(
    run: Location,
    files: Asked,
    /,
    *,
    top: int = 3,
    out: Location | None = None,
    heatmap: Location | None = None,
    device: str = "auto",
    force: bool = False,
    progress: Listener = unheard,
    own_process: bool = False,
) -> list[Prediction]:
    """A finished run's answers for image files, folders of them, tables or arrays.

    Masks are written to the folder `out`, and Grad-CAM pictures to `heatmap`. A file that cannot
    be read is left out with a warning.
    """

    def listener(event: Event) -> None:
        if isinstance(event, Unreadable):
            warnings.warn(f"{event.message}; it is left out", stacklevel=4)
        progress(event)

    return [*Asking(run, files, top, out, heatmap, device, force).answers(listener, own_process)]


class Asking:
    """A call of `predict`, checked as far as that needs no framework."""

    def __init__(
        self,
        run: Location,
        asked: Asked,
        top: int,
        out: Location | None,
        heatmap: Location | None,
        device: str,
        force: bool,
    ) -> None:
        self._run, self._device = _finished(run, device), device
        self.task = self._run.tasks[main_task(self._run.tasks)]
        if top < 1:
            raise TrainingError(f"`top` must be at least 1, not {top}")
        if out is not None and not self.task.makes_masks:
            help = "for a table of its answers, use --format csv"
            raise TrainingError(f"the run in {self._run.folder} makes no masks to write", help=help)
        self._wishes = Wishes(
            top, *(None if each is None else Path(each) for each in (out, heatmap))
        )
        self.queries = queries(self._run, asked)
        check_targets(self.queries, self._wishes, force)

    def answers(self, progress: Listener, own_process: bool) -> Iterator[Prediction]:
        """As they come. Raises DataError at the end if no file at all could be read."""
        run, total = self._run, sum(query.size for query in self.queries)
        faults = 0
        request = Request(self._device, own_process=own_process)
        with _predicting(run, run.tasks, request) as (predictor, engine):
            from netspec.inference.prediction import Answerer

            answerer = Answerer(predictor, engine, run.preprocessing.inputs, self._wishes)
            answers = (answer for query in self.queries for answer in answerer.answers(query))
            for done, answer in enumerate(answers, 1):
                if not isinstance(answer, DataError):
                    yield answer
                elif (faults := faults + 1) == total:
                    raise answer
                else:
                    progress(Unreadable(answer.diagnostics[0].message))
                if done % _A_REPORT == 0 or done == total or answerer.is_slow:
                    progress(Predicting(done, total))


def _finished(run: Location, device: str) -> Run:
    check_choice("device", device, DEVICES)
    found = Run(run)
    found.require_finished()
    return found


@contextmanager
def _predicting(
    run: Run, tasks: Sequence[Task], request: Request
) -> Iterator[tuple[Predictor, Engine]]:
    weights = match(read_weights(run), run.graph).weights
    batch = min(run.recipe.batch, run.record.examples["train"])
    with running(engine := start_engine(request), "while scoring", "try --device cpu"):
        from netspec.inference.predictor import Predictor

        yield (
            Predictor(Analysis(run.graph), weights, tasks, run.preprocessing, batch, engine),
            engine,
        )
