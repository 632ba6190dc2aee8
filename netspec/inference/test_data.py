"""The examples of some data that a finished run may be scored on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from netspec.data.digests import digest, group_digests
from netspec.data.examples import Array, Examples, Found, are_files, reading
from netspec.data.file_cache import Watcher
from netspec.data.ledger import Ledger, among, seen_help, seen_in
from netspec.data.parts import Part
from netspec.data.pools import Pool
from netspec.data.sources import Source, name_of, read_source
from netspec.data.splitting import Choice
from netspec.diagnostics import DataError
from netspec.runs.folder import Run
from netspec.tasks import Task, main_task
from netspec.training.lineage import Past, past_of
from netspec.training.loading import Inherited, named_tasks
from netspec.training.opening import Opened, wanted_for


class TestData(NamedTuple):
    part: Part
    tasks: tuple[Task, ...]
    left_out: int
    notes: tuple[str, ...]


def load_test_data(
    run: Run,
    data: Source,
    label_column: str | None = None,
    watch: Watcher | None = None,
    unseen: bool = False,
) -> TestData:
    """The source's test part; or else the run's own test examples; or its validation part; or all.

    What the model was trained on is always left out. Raises DataError.
    """
    found, source = read_source(data, wanted_for(run, label_column)), name_of(data)
    past = past_of(run, found, source, watch, unseen)
    found = found.with_labels_as(past.tasks[main_task(past.tasks)].class_names)
    if (
        found.class_names and not found.is_text
    ):  # a named set, whose numbers must stand for the same classes
        named_tasks(found, past.tasks, Inherited((), {t.name: t.class_names for t in past.tasks}))
    keys = [key for key in ("test", "train", "validation") if key in found.parts]
    key = keys[0]
    opened, rows = _unseen(found.parts[key], key, run, past, watch)
    was_split = bool(opened and among(opened.pools[key].ids, past.ledger.tested).any())
    if keys[:2] == ["train", "validation"] and not was_split:
        key = "validation"
        opened, rows = _unseen(found.parts[key], key, run, past, watch)
    examples = found.parts[key]
    if not (opened and rows.size):
        raise DataError(
            f"the run in {run.folder} has met all of {examples.name} in training",
            help=seen_help(examples.groups),
        )
    fittings, pool = run.preprocessing.inputs, opened.pools[key]
    if not among(pool.ids[rows, :1], past.ledger.tested).all():
        opened.check(Choice(key, rows), fittings, same_source=False)
    notes = (*past.notes, *found.notes)
    if key == "train" and len(rows) == examples.size:
        notes += (f"{source} has no test part, so all of it is scored",)
    part = opened.part(Choice(key, rows), fittings)
    return TestData(part, past.tasks, examples.size - len(rows), notes)


def _unseen(
    examples: Examples, key: str, run: Run, past: Past, watch: Watcher | None
) -> tuple[Opened | None, Array]:
    """Opens them, but for the files that the model is known to have been trained on."""
    ledger, count = past.ledger, examples.size
    if are_files(paths := examples.inputs[0]):
        groups = None if examples.groups is None else group_digests(examples.groups)
        seen = seen_in(_file_digests(paths), groups, ledger.trained)
        examples = examples.take(np.flatnonzero(~seen))
    if not examples.size:
        return None, np.zeros(0, int)
    opened = Opened(Found({key: examples}), run.graph, past.tasks, run.preprocessing.inputs, watch)
    return opened, _rows(opened.pools[key], ledger, key, had_trained=examples.size < count)


def _rows(pool: Pool, ledger: Ledger, key: str, had_trained: bool) -> Array:
    ids = pool.ids
    seen = seen_in(ids, pool.groups, ledger.trained)
    if key != "train":
        return np.flatnonzero(~seen)
    # In a copy of the run's own data, those that steered the training are no test either.
    if had_trained or seen.any():
        seen |= among(ids, ledger.validated)
    rows = ledger.in_test_order(ids)
    return rows[~seen[rows]]


def _file_digests(paths: Array) -> Array:
    def of(path: str) -> int:
        with reading(path):
            return digest(Path(path).read_bytes())

    return np.array([*map(of, paths)], np.uint64)[:, None]
